//! Numbers: doubles, which remember their decimal digits until arithmetic is done on them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use super::Text;
use crate::budget;

/// Any decimal with this many digits survives a trip through a double.
const EXACT_DIGITS: usize = 15;
/// The range of exponents that jq's decimal library holds.
const EXPONENTS: std::ops::RangeInclusive<i64> = -1_147_483_646..=999_999_999;

#[derive(Clone, Debug)]
pub enum Number {
    Float(f64),
    /// A literal that its double would print differently: `1.0`, `1e3`, `100000000000000000001`.
    Decimal(Arc<Decimal>),
}

/// `digits` times ten to the `exponent`, with the sign of `float`.
#[derive(Debug)]
pub struct Decimal {
    float: f64,
    digits: Text,
    exponent: i64,
}

impl Number {
    /// Reads what jq reads: JSON numbers, and also `+1`, `.5`, `1.`, `007`, `nan` and `Infinity`.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (sign, unsigned) = match text {
            [b'-', rest @ ..] => (-1.0, rest),
            [b'+', rest @ ..] => (1.0, rest),
            _ => (1.0, text),
        };
        if (1..=EXACT_DIGITS).contains(&unsigned.len()) && unsigned.iter().all(u8::is_ascii_digit) {
            let whole = unsigned.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
            return Some(Self::Float(sign * whole as f64));
        }
        Self::parse_unsigned(str::from_utf8(unsigned).ok()?, sign)
    }

    fn parse_unsigned(text: &str, sign: f64) -> Option<Self> {
        if text.starts_with(['+', '-']) {
            return None;
        }
        let float = sign * text.parse::<f64>().ok()?;
        if text.starts_with(char::is_alphabetic) {
            return Some(Self::Float(float));
        }
        let (mantissa, written) = text.split_once(['e', 'E']).unwrap_or((text, ""));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let short = written.is_empty() && mantissa.len() <= EXACT_DIGITS + 1 && float.abs() >= 1e-4;
        if short && !fraction.is_empty() && !fraction.ends_with('0') {
            return Some(Self::Float(float));
        }
        let written = written.parse::<f64>().unwrap_or(0.0).clamp(-1e15, 1e15) as i64;
        let exponent = written - fraction.len() as i64;
        let all = [whole, fraction].concat();
        let digits = Some(all.trim_start_matches('0')).filter(|rest| !rest.is_empty()).unwrap_or("0");
        if !EXPONENTS.contains(&(exponent + digits.len() as i64 - 1)) {
            return Some(Self::Float(float));
        }
        Some(Self::decimal(float, digits.into(), exponent))
    }

    fn decimal(float: f64, digits: Text, exponent: i64) -> Self {
        budget::charge(Decimal::BYTES);
        Self::Decimal(Arc::new(Decimal { float, digits, exponent }))
    }

    #[inline]
    pub fn float(&self) -> f64 {
        match self {
            Self::Float(float) => *float,
            Self::Decimal(decimal) => decimal.float,
        }
    }

    /// Changes the sign and keeps the digits. Zero stays positive, as in `jq -n -0`.
    pub fn negate(&self) -> Self {
        match self {
            Self::Float(float) => Self::Float(0.0 - float),
            Self::Decimal(d) => {
                let float = if d.digits == *"0" { 0.0 } else { -d.float };
                Self::decimal(float, d.digits.clone(), d.exponent)
            }
        }
    }

    pub fn abs(&self) -> Self {
        if self.float().is_sign_negative() { self.negate() } else { self.clone() }
    }

    /// Orders numbers as jq does: NaN is below everything, even itself.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        let (a, b) = (self.float(), other.float());
        match (a.partial_cmp(&b), self, other) {
            (Some(Ordering::Equal), Self::Decimal(a), Self::Decimal(b)) => a.compare(b),
            (Some(order), ..) => order,
            (None, ..) if a.is_nan() => Ordering::Less,
            (None, ..) => Ordering::Greater,
        }
    }
}

impl Decimal {
    const BYTES: usize = 64;

    /// The power of ten of the first digit.
    fn magnitude(&self) -> i64 {
        self.exponent + self.digits.len() as i64 - 1
    }

    fn compare(&self, other: &Self) -> Ordering {
        fn key(decimal: &Decimal) -> (i8, i64, &str) {
            match decimal.digits.as_str().trim_end_matches('0') {
                "" => (0, 0, ""),
                digits => (decimal.float.signum() as i8, decimal.magnitude(), digits),
            }
        }
        match (key(self), key(other)) {
            (a @ (-1, ..), b @ (-1, ..)) => b.cmp(&a),
            (a, b) => a.cmp(&b),
        }
    }
}

impl Drop for Decimal {
    fn drop(&mut self) {
        budget::refund(Self::BYTES);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let float = self.float();
        if float.is_nan() {
            return f.write_str("null");
        }
        if float.is_sign_negative() {
            f.write_str("-")?;
        }
        match self {
            Self::Decimal(d) if d.exponent <= 0 && d.magnitude() >= -6 => {
                write_plain(f, d.digits.as_str(), d.magnitude())
            }
            Self::Decimal(d) => {
                write_plain(f, d.digits.as_str(), 0)?;
                write!(f, "E{:+}", d.magnitude())
            }
            Self::Float(_) => write_float(f, float.abs().min(f64::MAX)),
        }
    }
}

/// Writes the shortest digits that read back as `float`, with an exponent where jq uses one.
fn write_float(f: &mut fmt::Formatter<'_>, float: f64) -> fmt::Result {
    if float == 0.0 || (1e-4..1e15).contains(&float) {
        return write!(f, "{float}");
    }
    let scientific = format!("{float:e}");
    let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
    let exponent: i64 = exponent.parse().map_err(|_| fmt::Error)?;
    let digits = mantissa.replace('.', "");
    if (0..digits.len() as i64 + 15).contains(&exponent) {
        write_plain(f, &digits, exponent)
    } else {
        write!(f, "{mantissa}e{exponent:+03}")
    }
}

/// Writes `digits` without an exponent, the first of them standing for ten to the `magnitude`.
fn write_plain(f: &mut fmt::Formatter<'_>, digits: &str, magnitude: i64) -> fmt::Result {
    match usize::try_from(magnitude) {
        Err(_) => write!(f, "0.{}{digits}", "0".repeat(magnitude.unsigned_abs() as usize - 1)),
        Ok(last) if last + 1 >= digits.len() => write!(f, "{digits:0<width$}", width = last + 1),
        Ok(last) => write!(f, "{}.{}", &digits[..=last], &digits[last + 1..]),
    }
}
