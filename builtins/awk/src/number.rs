//! Numbers read from text, and integers written as text.

use bstr::ByteSlice;

/// Every integer of this many digits is exact in an `f64`.
const EXACT_DIGITS: usize = 15;

fn digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The decimal number that `text` begins with and its length, which is 0 if there is none.
fn decimal(text: &[u8]) -> (f64, usize) {
    let sign = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    let whole = digits(&text[sign..]);
    let mut end = sign + whole;
    let mut fraction = 0;
    if text.get(end) == Some(&b'.') {
        fraction = digits(&text[end + 1..]);
        end += 1 + fraction;
    }
    if whole + fraction == 0 {
        return (0.0, 0);
    }
    if let [b'e' | b'E', rest @ ..] = &text[end..] {
        let sign = usize::from(matches!(rest.first(), Some(b'+' | b'-')));
        end += Some(digits(&rest[sign..])).filter(|&count| count > 0).map_or(0, |count| 1 + sign + count);
    }
    if end == whole && whole <= EXACT_DIGITS {
        return (text[..end].iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')) as f64, end);
    }
    (text[..end].to_str().ok().and_then(|number| number.parse().ok()).unwrap_or(0.0), end)
}

/// Only with a sign are `inf` and `nan` numbers, so that "nancy" and "info" are not.
fn non_finite(text: &[u8]) -> Option<f64> {
    let (sign, name) = match text {
        [b'+', name @ ..] => (1.0, name),
        [b'-', name @ ..] => (-1.0, name),
        _ => return None,
    };
    let known = [(b"inf", f64::INFINITY), (b"nan", f64::NAN)];
    known
        .iter()
        .find(|(spelling, _)| name.eq_ignore_ascii_case(*spelling))
        .map(|(_, value)| value.copysign(sign))
}

/// How text is read as a number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Decimal,
    /// With `--non-decimal-data`, `0x1f` and `017` mean what they do in a program.
    Prefixed,
}

impl Notation {
    #[inline]
    fn read(self, text: &[u8]) -> (f64, usize) {
        match (self, text) {
            (Self::Prefixed, [b'0', ..]) => literal(text),
            (Self::Prefixed, [sign @ (b'+' | b'-'), b'0', b'x' | b'X', ..]) => {
                let (value, length) = literal(&text[1..]);
                (if *sign == b'-' { -value } else { value }, length + 1)
            }
            _ => decimal(text),
        }
    }

    /// The value of a string in arithmetic: that of its leading number.
    pub fn leading(self, text: &[u8]) -> f64 {
        match self.read(text.trim_ascii_start()) {
            (_, 0) => non_finite(text.trim_ascii()).unwrap_or(0.0),
            (value, _) => value,
        }
    }

    /// The value of a text that is a number and nothing else, blanks aside.
    pub fn whole(self, text: &[u8]) -> Option<f64> {
        let text = text.trim_ascii();
        match self.read(text) {
            (_, 0) => non_finite(text),
            (value, length) => (length == text.len()).then_some(value),
        }
    }
}

/// A number as a program spells it, which may be hexadecimal or octal, and its length.
pub fn literal(text: &[u8]) -> (f64, usize) {
    let in_radix = |start: usize, radix: u32| {
        let digits = text[start..].iter().map_while(|&byte| char::from(byte).to_digit(radix));
        digits
            .fold((0.0, start), |(value, end), digit| (value * f64::from(radix) + f64::from(digit), end + 1))
    };
    let plain = decimal(text);
    match text {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => in_radix(2, 16),
        [b'0', ..] => Some(in_radix(0, 8)).filter(|octal| octal.1 == plain.1).unwrap_or(plain),
        _ => plain,
    }
}

/// `value` as an integer, if it is one.
#[inline]
pub fn integer(value: f64) -> Option<i64> {
    let truncated = value as i64;
    (truncated as f64 == value && truncated != i64::MAX).then_some(truncated)
}

/// The decimal digits of `value`, written into the end of `buffer`.
pub fn spell(value: i64, buffer: &mut [u8; 20]) -> &[u8] {
    let (mut rest, mut start) = (value.unsigned_abs(), buffer.len());
    loop {
        start -= 1;
        buffer[start] = b'0' + (rest % 10) as u8;
        rest /= 10;
        if rest == 0 {
            break;
        }
    }
    if value < 0 {
        start -= 1;
        buffer[start] = b'-';
    }
    &buffer[start..]
}
