//! JSON whose numbers keep their digits.
//!
//! serde_json reads some doubles one step off, and turns long integers into doubles. Its features that change this
//! would change it for the whole program that embeds us. So [`parse`] keeps each such number in the `Value` as a
//! *marked string*, its digits after a random mark, and [`print`] writes that out as a number again. Code that looks
//! at these values must ask [`digits`] before it takes a string for a string.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde::de::IgnoredAny;
use serde_json::{Number, Value};

use super::decimal::Decimal;

/// The prefix of a marked string. It is random so that no real text starts with it.
static MARK: LazyLock<String> = LazyLock::new(|| format!("#{:016x}:", RandomState::new().hash_one(0)));

/// Whether serde_json gives this number back as it is written, whichever features it has.
fn survives(number: &str) -> bool {
    let read = number.parse::<u64>().map(Number::from).or_else(|_| number.parse::<i64>().map(Number::from));
    let read = read.ok().or_else(|| Number::from_f64(serde_json::from_str(number).ok()?));
    read.is_some_and(|read| read.to_string() == number)
}

/// Reads one document.
pub fn parse(text: &[u8]) -> serde_json::Result<Value> {
    // Checked as it was written, so that an error has the right column and what follows sees only valid JSON.
    serde_json::from_slice::<IgnoredAny>(text)?;
    let (mut marked, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some(start) = rest.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9')) {
        let (before, after) = rest.split_at(start);
        marked.extend(before);
        let token;
        (token, rest) = after.split_at(token_length(after));
        if token[0] == b'"' || str::from_utf8(token).is_ok_and(survives) {
            marked.extend(token);
        } else {
            marked.extend([b"\"", MARK.as_bytes(), token, b"\""].concat());
        }
    }
    marked.extend(rest);
    serde_json::from_slice(&marked)
}

/// The length of the string or number that starts `text`.
fn token_length(text: &[u8]) -> usize {
    if text[0] != b'"' {
        return text.iter().take_while(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte)).count();
    }
    let mut is_escaped = true;
    let end = text.iter().position(|&byte| {
        let ends = !is_escaped && byte == b'"';
        is_escaped = !is_escaped && byte == b'\\';
        ends
    });
    end.map_or(text.len(), |end| end + 1)
}

/// Writes a value as compact JSON.
pub fn print(value: &Value) -> String {
    unmark(&value.to_string())
}

/// Turns the marked strings in JSON that serde_json wrote back into numbers.
pub fn unmark(json: &str) -> String {
    let opening = format!("\"{}", *MARK);
    let mut pieces = json.split(&opening);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + &piece.replacen('"', "", 1))
}

/// The digits in a marked string.
pub fn marked(text: &str) -> Option<&str> {
    text.strip_prefix(&**MARK)
}

/// How the value is written, if it is a number.
pub fn digits(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Number(number) => Some(number.to_string().into()),
        Value::String(text) => marked(text).map(Cow::from),
        _ => None,
    }
}

/// The value, if it is a number.
pub fn number(value: &Value) -> Option<Decimal> {
    digits(value).map(|digits| Decimal::new(&digits))
}

/// Equality as JSON Schema has it, in which `1.0` is `1`.
pub fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| equal(left, right)))
        }
        _ => left == right || number(left).is_some_and(|left| Some(left) == number(right)),
    }
}

/// The serde_json number that is exactly `digits`, if there is one. An integer must stay an integer.
fn exact_number(digits: &str) -> Option<Number> {
    let wanted = Decimal::new(digits);
    // This holds any number if the program has serde_json's `arbitrary_precision`.
    let as_read = || digits.parse::<Number>().ok().filter(|read| read.to_string() == digits);
    let as_double = || {
        let double = digits.parse().ok().filter(|_| digits.contains(['.', 'e', 'E']) || digits == "-0")?;
        let shortest = Number::from_f64(double)?;
        // C's `%.17g` is the other usual way to write a double: 0.1 is 0.10000000000000001.
        let spellings = [shortest.to_string(), format!("{double:.16e}")];
        spellings.iter().any(|spelling| Decimal::new(spelling) == wanted).then_some(shortest)
    };
    as_read().or_else(as_double)
}

/// Puts what `convert` gives for each marked string in its place, until it fails.
fn replace_marked<E>(value: &mut Value, convert: &impl Fn(&str) -> Result<Value, E>) -> Result<(), E> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| replace_marked(item, convert)),
        Value::Object(map) => map.values_mut().try_for_each(|item| replace_marked(item, convert)),
        Value::String(text) => {
            if let Some(number) = marked(text).map(convert) {
                *value = number?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Converts marked strings to serde_json's own numbers. Fails with a message if that would alter a number.
pub fn plain(mut value: Value) -> Result<Value, String> {
    let refusal = |digits: &str| {
        let nearest = digits.parse().ok().and_then(Number::from_f64);
        let advice = nearest.map(|nearest| format!("; the nearest that can is {nearest}"));
        format!("the number {digits:.100} cannot be passed on exactly{}", advice.unwrap_or_default())
    };
    replace_marked(&mut value, &|digits| {
        exact_number(digits).map(Value::from).ok_or_else(|| refusal(digits))
    })?;
    Ok(value)
}

/// Makes each marked string the nearest double, for numbers that no script will see.
#[cfg(all(feature = "mcp", unix))]
pub fn round(value: &mut Value) {
    let nearest = |digits: &str| Ok::<_, std::convert::Infallible>(digits.parse::<f64>().ok().into());
    let Ok(()) = replace_marked(value, &nearest);
}
