//! Reads numbers as C's `strtol` and `strtold` do.

use num_bigint::BigUint;

use super::float::{LongDouble, Magnitude, divide_rounding};

/// A parsed number, with how much text it took and whether it was out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed<T> {
    pub value: T,
    /// How many bytes it took: none, if the text does not start with a number.
    pub len: usize,
    pub out_of_range: bool,
}

/// The range of the exponent that goes with a 64-bit mantissa.
const MIN_EXPONENT: i64 = -16445;
const MAX_EXPONENT: i64 = 16320;
/// Digits beyond these cannot change the rounding, except by not all being zero.
const MAX_DIGITS: usize = 12_000;

/// Whether the number is negative, and what follows its white space and sign.
fn signed(text: &[u8]) -> (bool, &[u8]) {
    match &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count()..] {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        rest => (false, rest),
    }
}

fn digits(text: &[u8], radix: u32) -> impl Iterator<Item = u8> {
    text.iter().map_while(move |&byte| char::from(byte).to_digit(radix).map(|digit| digit as u8))
}

/// A decimal, octal (`010`) or hexadecimal (`0x10`) integer. It is out of range, and clamped, beyond 64 bits and
/// a sign.
pub fn parse_integer(text: &[u8]) -> Parsed<i128> {
    let (negative, rest) = signed(text);
    let (radix, rest) = match rest {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, &rest[2..]),
        [b'0', ..] => (8, rest),
        _ => (10, rest),
    };
    let (magnitude, count) = digits(rest, radix).fold((Some(0u64), 0), |(value, count), digit| {
        (value.and_then(|value| value.checked_mul(radix.into())?.checked_add(digit.into())), count + 1)
    });
    let value = i128::from(magnitude.unwrap_or(u64::MAX));
    Parsed {
        value: if negative { -value } else { value },
        len: if count == 0 { 0 } else { text.len() - rest.len() + count },
        out_of_range: magnitude.is_none(),
    }
}

/// A decimal or hexadecimal floating-point number, `inf` or `nan`, correctly rounded.
pub fn parse_float(text: &[u8]) -> Parsed<LongDouble> {
    let (negative, rest) = signed(text);
    let words = [("infinity", Magnitude::Infinite), ("inf", Magnitude::Infinite), ("nan", Magnitude::Nan)];
    let word = words.iter().find(|(word, _)| {
        rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
    });
    let hexadecimal = || match rest {
        [b'0', b'x' | b'X', after @ ..] => positional(after, 16),
        _ => None,
    };
    let word = word.map(|&(word, magnitude)| (magnitude, false, &rest[word.len()..]));
    match word.or_else(hexadecimal).or_else(|| positional(rest, 10)) {
        Some((magnitude, out_of_range, after)) => {
            Parsed { value: LongDouble { negative, magnitude }, len: text.len() - after.len(), out_of_range }
        }
        None => Parsed { value: 0.0.into(), len: 0, out_of_range: false },
    }
}

/// Digits, a point and an exponent. Returns the value, whether it is out of range, and the rest of the text.
fn positional(text: &[u8], radix: u32) -> Option<(Magnitude, bool, &[u8])> {
    let (whole, rest) = text.split_at(digits(text, radix).count());
    let (fraction, mut rest) = match rest.strip_prefix(b".") {
        Some(after) => after.split_at(digits(after, radix).count()),
        None => (&rest[..0], rest),
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut written = 0;
    if let [marker, after @ ..] = rest
        && marker.to_ascii_lowercase() == if radix == 16 { b'p' } else { b'e' }
        && let unsigned @ [b'0'..=b'9', ..] =
            after.strip_prefix(b"-").or(after.strip_prefix(b"+")).unwrap_or(after)
    {
        written =
            digits(unsigned, 10).fold(0i64, |value, digit| (value * 10 + i64::from(digit)).min(1 << 40));
        written = if after[0] == b'-' { -written } else { written };
        rest = &unsigned[digits(unsigned, 10).count()..];
    }
    let mut all = digits(whole, radix).chain(digits(fraction, radix)).skip_while(|&digit| digit == 0);
    let mut kept: Vec<u8> = all.by_ref().take(MAX_DIGITS).collect();
    let (dropped, inexact) =
        all.fold((0, false), |(count, inexact), digit| (count + 1, inexact || digit != 0));
    kept.push(inexact.into());
    let places = dropped - fraction.len() as i64 - 1;
    let (twos, tens) = if radix == 16 { (written + 4 * places, 0) } else { (0, written + places) };
    let (magnitude, out_of_range) = nearest(BigUint::from_radix_be(&kept, radix)?, twos, tens);
    Some((magnitude, out_of_range, rest))
}

/// The value nearest to `digits` × 2^`twos` × 10^`tens`, and whether it is out of range.
fn nearest(digits: BigUint, twos: i64, tens: i64) -> (Magnitude, bool) {
    let rough_bits = digits.bits().cast_signed() + twos + tens * 3322 / 1000;
    if digits.bits() == 0 || rough_bits < MIN_EXPONENT - 64 {
        return (Magnitude::Finite(0, 0), digits.bits() != 0);
    }
    if rough_bits > MAX_EXPONENT + 128 {
        return (Magnitude::Infinite, true);
    }
    let power_of_ten = |tens: i64| BigUint::from(10u8).pow(tens.max(0) as u32);
    let (dividend, divisor) = (digits * power_of_ten(tens), power_of_ten(-tens));
    let lowest = (dividend.bits().cast_signed() - divisor.bits().cast_signed() + twos - 64).max(MIN_EXPONENT);
    for exponent in lowest..=MAX_EXPONENT {
        let shift = twos - exponent;
        if let Ok(mantissa) =
            u64::try_from(divide_rounding(&dividend << shift.max(0), &(&divisor << (-shift).max(0))))
        {
            return (Magnitude::Finite(mantissa, exponent as i32), mantissa >> 63 == 0);
        }
    }
    (Magnitude::Infinite, true)
}
