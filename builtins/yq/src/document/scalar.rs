//! The types and numbers that scalars spell.

use super::{BOOL, Data, FLOAT, INT, Kind, NULL, STR, TIMESTAMP};

/// The tag of a scalar that is written with neither a tag nor quotes.
pub fn resolve(text: &str) -> &'static str {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => NULL,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => BOOL,
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => STR,
        _ if is_timestamp(text) => TIMESTAMP,
        _ if integer(text).is_some_and(|n| i64::try_from(n).is_ok() || u64::try_from(n).is_ok()) => INT,
        _ if float(text).is_some() => FLOAT,
        _ => STR,
    }
}

/// Whether YAML 1.1, which many programs still read, takes the string for a boolean.
pub fn is_old_boolean(text: &str) -> bool {
    ["y", "yes", "n", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn is_timestamp(text: &str) -> bool {
    if text.as_bytes().get(4) != Some(&b'-') {
        return false;
    }
    let layouts = ["2006-1-2", "2006-1-2T15:4:5Z07:00", "2006-1-2t15:4:5Z07:00", "2006-1-2 15:4:5"];
    layouts.iter().any(|layout| crate::time::parse(text, layout).is_some())
}

/// A leading zero does not make a number octal, as it does not in YAML 1.2.
pub fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (10, &*digits),
    };
    let magnitude = i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['-', '+']))?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn float(text: &str) -> Option<f64> {
    match text.strip_prefix(['-', '+']).unwrap_or(text) {
        ".inf" | ".Inf" | ".INF" => {
            Some(if text.starts_with('-') { f64::NEG_INFINITY } else { f64::INFINITY })
        }
        ".nan" | ".NaN" | ".NAN" if text.starts_with('.') => Some(f64::NAN),
        digits if digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
            text.replace('_', "").parse().ok().filter(|float: &f64| float.is_finite())
        }
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn of(data: &Data) -> Option<Self> {
        match data.standard_tag() {
            _ if data.kind != Kind::Scalar => None,
            INT => integer(&data.text).map(Self::Integer),
            // Arithmetic spells its results `+Inf` and `NaN`.
            FLOAT => float(&data.text).or_else(|| data.text.parse().ok()).map(Self::Float),
            _ => None,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// A total order. Integers too long for a float are still told apart.
    pub fn compare(self, other: Self) -> std::cmp::Ordering {
        let whole = |number| match number {
            Self::Integer(integer) => integer,
            Self::Float(float) => float as i128,
        };
        // Adding zero makes -0 equal to 0.
        (self.float() + 0.0).total_cmp(&(other.float() + 0.0)).then_with(|| whole(self).cmp(&whole(other)))
    }
}

/// The shortest spelling of a float, as Go writes it. A size outside `usual` has an exponent.
pub fn spell(float: f64, usual: std::ops::Range<f64>) -> String {
    if float.is_infinite() {
        return if float > 0.0 { "+Inf" } else { "-Inf" }.into();
    } else if float == 0.0 || float.is_nan() || usual.contains(&float.abs()) {
        return float.to_string();
    }
    let text = format!("{float:e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// A number as JSON spells it, if JSON has it. `1.50` becomes `1.5` unless `keeps_digits`, but a number with
/// more digits than a float can hold is never rounded.
pub fn in_json(data: &Data, keeps_digits: bool) -> Option<String> {
    let is_json = || {
        let is_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let unsigned = data.text.strip_prefix('-').unwrap_or(&data.text);
        is_digit(unsigned)
            && !unsigned.strip_prefix('0').is_some_and(is_digit)
            && !unsigned.contains('_')
            && unsigned.split_once('.').is_none_or(|(_, fraction)| is_digit(fraction))
    };
    let mantissa = data.text.split(['e', 'E']).next().unwrap_or_default();
    let is_long = mantissa.trim_matches(['-', '0', '.']).len() > 16;
    match Number::of(data)? {
        Number::Integer(integer) => Some(integer.to_string()),
        Number::Float(float)
            if (keeps_digits || is_long || !float.is_normal() && float != 0.0) && is_json() =>
        {
            Some(data.text.clone())
        }
        Number::Float(float) => float.is_finite().then(|| spell(float, 1e-6..1e21)),
    }
}
