//! What plain scalars mean, and which strings can be written as one.

use crate::jq::value::{Number, Value};

/// The value of a plain scalar in YAML 1.2's core schema. A number with a leading zero, such as the
/// mode `0755`, is read differently by every parser and stays a string.
pub fn resolve(text: &str) -> Value {
    let unsigned = text.trim_start_matches(['-', '+']);
    let integer = |digits, radix| {
        u64::from_str_radix(digits, radix).ok().map(|n| Number::parse(n.to_string().as_bytes()))
    };
    let number = match (text, unsigned.as_bytes()) {
        ("" | "~" | "null" | "Null" | "NULL", _) => return Value::Null,
        ("true" | "True" | "TRUE", _) => return true.into(),
        ("false" | "False" | "FALSE", _) => return false.into(),
        (".nan" | ".NaN" | ".NAN", _) => return f64::NAN.into(),
        (_, b".inf" | b".Inf" | b".INF") => Number::parse(text.replace('.', "").as_bytes()),
        _ if text.starts_with("0x") => integer(&text[2..], 16).flatten(),
        _ if text.starts_with("0o") => integer(&text[2..], 8).flatten(),
        (_, [b'0', b'0'..=b'9', ..]) => None,
        (_, [b'0'..=b'9' | b'.', ..]) => Number::parse(text.as_bytes()),
        _ => None,
    };
    number.map_or_else(|| text.into(), Value::Number)
}

/// Whether some parser would read the string, written plain, as another type.
pub fn looks_typed(text: &str) -> bool {
    let is_date = matches!(
        text.as_bytes(),
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _]
            | [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]
    );
    let is_integer = text.starts_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|b| b.is_ascii_digit() || b == b'_');
    resolve(text).as_text().is_none() || is_date || is_integer || text == "<<"
}

/// Whether a character can only be written as an escape, leaving line feeds aside.
pub fn needs_escape(c: char) -> bool {
    c.is_control() && c != '\n' || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether the syntax lets a one-line string stand without quotes.
pub fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let starts_badly = match text.as_bytes() {
        [] | [b'-' | b'?' | b':'] | [b'-' | b'?' | b':', b' ', ..] => true,
        [first, ..] => {
            b" #,[]{}&*!|>'\"%@`".contains(first) || text.starts_with("---") || text.starts_with("...")
        }
    };
    let holds_indicator = text.contains(": ")
        || text.contains(" #")
        || in_flow && text.contains([',', '[', ']', '{', '}', ':', '?']);
    !(starts_badly || holds_indicator || text.ends_with([' ', ':']))
}
