//! The `@name` formats.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::{Builtin, function};
use crate::value::{Fallible, Fault, List, Text, Value};
use crate::{budget, json};

pub(super) const BUILTINS: &[Builtin] = &[
    function!("@text", |input| Ok(input.to_text()?.into())),
    function!("@json", |input| Ok(json::to_text(&input)?.into())),
    function!("@csv", |input| row(&input, &CSV)),
    function!("@tsv", |input| row(&input, &TSV)),
    function!("format", |input, name| format(&input, &name)),
];

const RESERVED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// How a format writes strings, and what it puts between them.
struct Quoting {
    name: &'static str,
    separator: u8,
    quote: &'static str,
    escape: fn(u8) -> Option<&'static str>,
}

const CSV: Quoting =
    Quoting { name: "csv", separator: b',', quote: "\"", escape: |byte| (byte == b'"').then_some("\"\"") };

const TSV: Quoting = Quoting {
    name: "tsv",
    separator: b'\t',
    quote: "",
    escape: |byte| match byte {
        b'\t' => Some("\\t"),
        b'\r' => Some("\\r"),
        b'\n' => Some("\\n"),
        b'\\' => Some("\\\\"),
        _ => None,
    },
};

const SHELL: Quoting =
    Quoting { name: "sh", separator: b' ', quote: "'", escape: |byte| (byte == b'\'').then_some("'\\''") };

const HTML: Quoting = Quoting {
    name: "html",
    separator: b' ',
    quote: "",
    escape: |byte| match byte {
        b'<' => Some("&lt;"),
        b'>' => Some("&gt;"),
        b'&' => Some("&amp;"),
        b'\'' => Some("&apos;"),
        b'"' => Some("&quot;"),
        _ => None,
    },
};

impl Quoting {
    fn write(&self, out: &mut List<u8>, text: &[u8]) -> Fallible<()> {
        out.extend(self.quote.as_bytes())?;
        for &byte in text {
            match (self.escape)(byte).or((byte == 0).then_some("\\0")) {
                Some(escape) => out.extend(escape.as_bytes())?,
                None => out.push(byte)?,
            }
        }
        Ok(out.extend(self.quote.as_bytes())?)
    }

    /// Writes strings quoted, and other values as `other` has them.
    fn join(&self, fields: &[Value], other: fn(&Value) -> Fallible<Text>) -> Fallible {
        let mut out = List::with_capacity(64)?;
        for (position, field) in fields.iter().enumerate() {
            budget::spend(1)?;
            if position > 0 {
                out.push(self.separator)?;
            }
            match field {
                Value::String(text) => self.write(&mut out, text)?,
                _ => out.extend(&other(field)?)?,
            }
        }
        Ok(Text::take(out).into())
    }
}

fn format(input: &Value, name: &Value) -> Fallible {
    let Value::String(name) = name else { return Err(Fault::about(name, "is not a valid format")) };
    match name.as_str() {
        "text" => Ok(input.to_text()?.into()),
        "json" => Ok(json::to_text(input)?.into()),
        "csv" => row(input, &CSV),
        "tsv" => row(input, &TSV),
        "html" => HTML.join(&[input.to_text()?.into()], |other| Ok(other.to_text()?)),
        "sh" => SHELL.join(input.as_array().unwrap_or(std::slice::from_ref(input)), |word| match word {
            _ if word.is_container() => Err(Fault::about(word, "can not be escaped for shell")),
            _ => Ok(word.to_text()?),
        }),
        "uri" => recode(input, |text| Ok(percent_encode(text, RESERVED_IN_URI).to_string().into_bytes())),
        "urid" => recode(input, decode_uri),
        "base64" => recode(input, |text| Ok(STANDARD.encode(text).into_bytes())),
        "base64d" => recode(input, decode_base64),
        _ => Err(Fault::new(format!("{name} is not a valid format"))),
    }
}

fn row(input: &Value, quoting: &Quoting) -> Fallible {
    let complaint = || Fault::about(input, &format!("cannot be {}-formatted, only array", quoting.name));
    quoting.join(input.as_array().ok_or_else(complaint)?, |field| match field {
        _ if field.is_container() => Err(Fault::about(field, "is not valid in a csv row")),
        _ if field.is_null() || field.as_float().is_some_and(f64::is_nan) => Ok("".into()),
        _ => Ok(field.to_text()?),
    })
}

/// Applies an encoding that makes text at most three times as long.
fn recode(input: &Value, convert: fn(&[u8]) -> Result<Vec<u8>, &'static str>) -> Fallible {
    let text = input.to_text()?;
    budget::admit(text.len().saturating_mul(3))?;
    match convert(&text) {
        Ok(bytes) => Ok(Text::lossy(&bytes)?.into()),
        Err(complaint) => Err(Fault::about(&text.into(), complaint)),
    }
}

fn decode_uri(text: &[u8]) -> Result<Vec<u8>, &'static str> {
    let starts_with_hex =
        |rest: &[u8]| rest.get(..2).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
    let is_well_formed = text.split(|byte| *byte == b'%').skip(1).all(starts_with_hex);
    let decoded = percent_decode(text).decode_utf8().ok().filter(|_| is_well_formed);
    Ok(decoded.ok_or("is not a valid uri encoding")?.into_owned().into_bytes())
}

fn decode_base64(text: &[u8]) -> Result<Vec<u8>, &'static str> {
    let digits = text.split(|byte| *byte == b'=').next().unwrap_or_default();
    if !digits.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')) {
        return Err("is not valid base64 data");
    }
    LENIENT_BASE64.decode(digits).map_err(|_| "trailing base64 byte found")
}
