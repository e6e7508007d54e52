//! Builtins on strings, and conversions to and from them.

use bstr::ByteSlice;

use super::{Builtin, function};
use crate::value::{self, Fallible, Fault, List, Number, Text, Value, count_chars};
use crate::{budget, json};

pub(super) const BUILTINS: &[Builtin] = &[
    function!("tostring", |input| Ok(input.to_text()?.into())),
    function!("tojson", |input| Ok(json::to_text(&input)?.into())),
    function!("fromjson", |input| {
        json::parse(input.as_text().ok_or_else(|| Fault::about(&input, "only strings can be parsed"))?)
    }),
    function!("tonumber", |input| match input {
        Value::Number(_) => Ok(input),
        _ => (input.as_text().and_then(|text| Number::parse(text)).map(Value::Number))
            .ok_or_else(|| Fault::about(&input, "cannot be parsed as a number")),
    }),
    function!("toboolean", |input| match &input {
        Value::Bool(_) => Ok(input),
        Value::String(text) if *text == *"true" || *text == *"false" => Ok((*text == *"true").into()),
        _ => Err(Fault::about(&input, "cannot be parsed as a boolean")),
    }),
    function!("utf8bytelength", |input| {
        Ok(input
            .as_text()
            .ok_or_else(|| Fault::about(&input, "only strings have UTF-8 byte length"))?
            .len()
            .into())
    }),
    function!("startswith", |input, prefix| Ok(without_prefix(&input, &prefix)?.is_some().into())),
    function!("endswith", |input, suffix| Ok(without_suffix(&input, &suffix)?.is_some().into())),
    function!("ltrimstr", |input, prefix| Ok(trimmed(without_prefix(&input, &prefix)?, &input))),
    function!("rtrimstr", |input, suffix| Ok(trimmed(without_suffix(&input, &suffix)?, &input))),
    function!("trimstr", |input, affix| {
        let left = trimmed(without_prefix(&input, &affix)?, &input);
        Ok(trimmed(without_suffix(&left, &affix)?, &left))
    }),
    function!("trim", |input| trim(&input, str::trim)),
    function!("ltrim", |input| trim(&input, str::trim_start)),
    function!("rtrim", |input| trim(&input, str::trim_end)),
    function!("ascii_downcase", |input| change_case(&input, <[u8]>::make_ascii_lowercase)),
    function!("ascii_upcase", |input| change_case(&input, <[u8]>::make_ascii_uppercase)),
    function!("explode", |input| {
        Ok(text(&input, "explode input must be a string")?
            .chars()
            .map(|c| f64::from(u32::from(c)).into())
            .collect())
    }),
    function!("implode", |input| implode(&input)),
    function!("split", |input, separator| {
        let complaint = "split input and separator must be strings";
        value::split(text(&input, complaint)?, text(&separator, complaint)?)
    }),
    function!("join", |input, separator| join(&input, &separator)),
    function!("_strindices", |input, part| indices(&input, &part)),
];

fn text<'v>(value: &'v Value, complaint: &str) -> Fallible<&'v Text> {
    value.as_text().ok_or_else(|| Fault::new(complaint))
}

fn without_prefix<'v>(input: &'v Value, prefix: &Value) -> Fallible<Option<&'v [u8]>> {
    let complaint = "startswith() requires string inputs";
    Ok(text(input, complaint)?.strip_prefix(&**text(prefix, complaint)?))
}

fn without_suffix<'v>(input: &'v Value, suffix: &Value) -> Fallible<Option<&'v [u8]>> {
    let complaint = "endswith() requires string inputs";
    Ok(text(input, complaint)?.strip_suffix(&**text(suffix, complaint)?))
}

fn trimmed(rest: Option<&[u8]>, whole: &Value) -> Value {
    rest.map_or_else(|| whole.clone(), |rest| Text::copy(rest).into())
}

fn trim(input: &Value, trim: fn(&str) -> &str) -> Fallible {
    Ok(trim(text(input, "trim input must be a string")?.as_str()).into())
}

fn change_case(input: &Value, change: fn(&mut [u8])) -> Fallible {
    let mut bytes = List::copy(text(input, "explode input must be a string")?)?;
    change(&mut bytes);
    Ok(Text::take(bytes).into())
}

fn implode(input: &Value) -> Fallible {
    let mut text = List::new();
    for item in input.as_array().ok_or_else(|| Fault::new("implode input must be an array"))? {
        let Some(code) = item.as_float().filter(|code| !code.is_nan()) else {
            return Err(Fault::about(item, "can't be imploded, unicode codepoint needs to be numeric"));
        };
        let character = u32::try_from(code as i64).ok().and_then(char::from_u32);
        text.extend(character.unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).as_bytes())?;
    }
    Ok(Text::take(text).into())
}

/// Joins by addition, which decides what null does and how the errors read.
fn join(input: &Value, separator: &Value) -> Fallible {
    let mut joined = Value::from("");
    for (position, item) in input.children()?.enumerate() {
        if position > 0 {
            joined = joined.plus(separator.clone())?;
        }
        let is_printed = matches!(item, Value::Bool(_) | Value::Number(_));
        joined = joined.plus(if is_printed { item.to_text()?.into() } else { item.clone() })?;
    }
    Ok(joined)
}

/// The positions, in code points, at which `part` starts. They may overlap.
pub(super) fn indices(input: &Value, part: &Value) -> Fallible {
    let text =
        input.as_text().ok_or_else(|| Fault::about(input, "cannot be searched, as it is not a string"))?;
    let part = part.as_text().ok_or_else(|| Fault::about(part, "is not a string"))?;
    let (text, finder) = (&**text, memchr::memmem::Finder::new(&**part));
    let mut found = List::<Value>::new();
    let (mut from, mut position) = (0, 0);
    while let Some(skipped) = finder.find(&text[from..]).filter(|_| !part.is_empty()) {
        budget::spend(1)?;
        position += count_chars(&text[from..from + skipped]);
        found.push(position.into())?;
        (from, position) = (from + skipped + 1, position + 1);
    }
    Ok(found.into())
}
