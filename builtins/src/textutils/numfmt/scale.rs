//! Reads and writes numbers with suffixes such as `K` and `Mi`, in exact arithmetic.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use num_integer::Integer;

const SUFFIXES: &[u8] = b"KMGTPEZY";

/// The most digits that GNU's `long double` shows exactly, beyond which it asks for `--to`.
const UNSCALED_DIGITS: u32 = 18;

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    None,
    Auto,
    Si,
    Iec,
    IecI,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Up,
    Down,
    FromZero,
    TowardsZero,
    Nearest,
}

pub struct Conversion {
    pub from: Scale,
    pub to: Scale,
    pub from_unit: u64,
    pub to_unit: u64,
    pub rounding: Rounding,
    pub precision: Option<u32>,
}

/// A fraction, and how many decimals it was written with.
#[derive(Clone, Copy)]
struct Number {
    negative: bool,
    numerator: u128,
    denominator: u128,
    decimals: u32,
}

impl Conversion {
    /// The digits of the result, and its suffix.
    pub fn apply(&self, text: &[u8]) -> Result<(String, String), String> {
        let too_large = || format!("value too large to be converted: {}", quote::curly(text));
        let mut number = self.parse(text)?.ok_or_else(too_large)?;
        number.numerator = number.numerator.checked_mul(self.from_unit.into()).ok_or_else(too_large)?;
        number.denominator = number.denominator.checked_mul(self.to_unit.into()).ok_or_else(too_large)?;
        let exponent = (number.numerator / number.denominator).checked_ilog10().unwrap_or(0);
        let decimals = self.precision.unwrap_or(number.decimals);
        let shown = || scientific(number.numerator as f64 / number.denominator as f64, number.negative);
        let (digits, suffix) = match self.to {
            Scale::None if exponent.saturating_add(decimals) > UNSCALED_DIGITS => {
                return Err(match decimals {
                    0 => format!("value too large to be printed: '{}' (consider using --to)", shown()),
                    _ => format!(
                        "value/precision too large to be printed: '{}/{decimals}' (consider using --to)",
                        shown()
                    ),
                });
            }
            _ if exponent > 26 => {
                return Err(format!(
                    "value too large to be printed: '{}' (cannot handle values > 999Y)",
                    shown()
                ));
            }
            Scale::None => {
                (with_point(self.round(number, decimals).ok_or_else(too_large)?, decimals), String::new())
            }
            _ => self.scaled(number).ok_or_else(too_large)?,
        };
        let is_zero = digits.bytes().all(|digit| matches!(digit, b'0' | b'.'));
        Ok((if number.negative && !is_zero { format!("-{digits}") } else { digits }, suffix))
    }

    /// `None` if the number is too large.
    fn parse(&self, text: &[u8]) -> Result<Option<Number>, String> {
        let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let negative = text.starts_with(b"-");
        let unsigned = &text[usize::from(negative)..];
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let point = rest.strip_prefix(b".");
        let (fraction, rest) = point.map_or((&[][..], rest), |tail| tail.split_at(digits(tail)));
        if fraction.is_empty() && (whole.is_empty() || point.is_some()) {
            return Err(format!("invalid number: {}", quote::curly(text)));
        }
        let multiplier = self.multiplier(text, rest)?;
        let exact = || {
            let mut digits = whole.iter().chain(fraction).map(|digit| u128::from(digit - b'0'));
            let value = digits.try_fold(0_u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
            let decimals = u32::try_from(fraction.len()).ok()?;
            // Cancelling first lets a long fraction have a large suffix.
            let denominator = 10_u128.checked_pow(decimals)?;
            let common = denominator.gcd(&multiplier);
            Some(Number {
                negative,
                numerator: value.checked_mul(multiplier / common)?,
                denominator: denominator / common,
                decimals: if multiplier == 1 { decimals } else { 0 },
            })
        };
        Ok(exact())
    }

    fn multiplier(&self, text: &[u8], suffix: &[u8]) -> Result<u128, String> {
        let text = quote::curly(text);
        let missing_i = || format!("missing 'i' suffix in input: {text} (e.g Ki/Mi/Gi)");
        let Some((&letter, rest)) = suffix.trim_ascii_start().split_first() else {
            return if self.from == Scale::IecI { Err(missing_i()) } else { Ok(1) };
        };
        let power = SUFFIXES.find_byte(letter).ok_or_else(|| format!("invalid suffix in input: {text}"))?;
        let (base, rest): (u128, _) = match (self.from, rest) {
            (Scale::None, _) => {
                return Err(format!("rejecting suffix in input: {text} (consider using --from)"));
            }
            (Scale::Auto | Scale::IecI, [b'i', rest @ ..]) | (Scale::Iec, rest) => (1024, rest),
            (Scale::IecI, _) => return Err(missing_i()),
            _ => (1000, rest),
        };
        if !rest.is_empty() {
            return Err(format!("invalid suffix in input {text}: {}", quote::curly(rest)));
        }
        Ok(base.pow(power as u32 + 1))
    }

    /// The magnitude in units of the last of `decimals` places.
    fn round(&self, number: Number, decimals: u32) -> Option<u128> {
        let scaled = number.numerator.checked_mul(10_u128.checked_pow(decimals)?)?;
        let remainder = scaled % number.denominator;
        let grows = match self.rounding {
            Rounding::Up => !number.negative,
            Rounding::Down => number.negative,
            Rounding::FromZero => true,
            Rounding::TowardsZero => false,
            Rounding::Nearest => remainder >= number.denominator - remainder,
        };
        Some(scaled / number.denominator + u128::from(grows && remainder > 0))
    }

    fn scaled(&self, mut number: Number) -> Option<(String, String)> {
        let base: u32 = if self.to == Scale::Si { 1000 } else { 1024 };
        let mut power = 0;
        while number.numerator / number.denominator >= base.into() {
            number.denominator *= u128::from(base);
            power += 1;
        }
        let is_small = number.numerator / number.denominator < 10;
        let kept = self.precision.map_or(u32::from(is_small), |precision| precision.min(power * 3));
        let mut value = self.round(number, kept)? as f64 / 10_f64.powi(kept as i32);
        if value >= base.into() {
            value /= f64::from(base);
            power += 1;
        }
        let decimals = self.precision.unwrap_or(u32::from(value < 10.0 && power > 0));
        let mut suffix = String::new();
        if power > 0 {
            suffix.push(char::from(*SUFFIXES.get(power as usize - 1)?));
            suffix.extend((self.to == Scale::IecI).then_some('i'));
        }
        // GNU's buffer for the result holds 128 bytes.
        (decimals < 120).then(|| (format!("{value:.*}", decimals as usize), suffix))
    }
}

fn with_point(units: u128, decimals: u32) -> String {
    let mut digits = format!("{units:0width$}", width = decimals as usize + 1);
    if decimals > 0 {
        digits.insert(digits.len() - decimals as usize, '.');
    }
    digits
}

fn scientific(magnitude: f64, negative: bool) -> String {
    let mut text = Vec::new();
    let spec = hermitsh_engines::printf::Spec { conversion: b'g', ..Default::default() };
    let printed =
        spec.float(if negative { -magnitude } else { magnitude }, &mut text, &hermitsh_engines::Unmetered);
    printed.map(|()| text.to_str_lossy().into_owned()).unwrap_or_default()
}
