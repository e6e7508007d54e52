//! Turns the keys of a line into bytes that compare, as plain bytes, the way the keys should.
//!
//! Each line is then examined once rather than at each comparison, and one radix sort serves every option.
//! No key's encoding is a prefix of another's, so keys can be concatenated, and reversed by inverting them.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use bstr::ByteSlice;
use hermitsh_engines::printf;
use hermitsh_kernel::{Meter, Metering, Stop};

use super::key::{Key, Modifiers, is_blank, skip_blanks};
use crate::textutils::old_forms::split_digits;

/// The most that one byte of a key can take once encoded, which a version like `1.1.1` reaches.
const EXPANSION: usize = 8;

pub struct Encoder {
    pub keys: Vec<Key>,
    pub separator: Option<u8>,
    /// Chooses the order of `-R`.
    pub salt: u64,
}

impl Encoder {
    /// Appends the keys of a line to `out`, if the budget has room for the most that they could take.
    pub fn encode(&self, line: &[u8], out: &mut Vec<u8>, meter: &Meter) -> Result<(), Stop> {
        let bound = line.len().saturating_add(4).saturating_mul(EXPANSION).saturating_mul(self.keys.len());
        if bound > 1 << 16 {
            meter.admit(bound)?;
        }
        meter.spend(bound / 512)?;
        for key in &self.keys {
            let (start, modifiers) = (out.len(), &key.modifiers);
            let text = filtered(key.extract(line, self.separator), modifiers);
            if modifiers.numeric {
                Decimal::parse(&text).encode(out);
            } else if modifiers.human {
                human(&text, out);
            } else if modifiers.general {
                general(&text, out);
            } else if modifiers.month {
                out.push(month(&text));
            } else if modifiers.random {
                let mut hasher = DefaultHasher::new();
                (self.salt, &text).hash(&mut hasher);
                out.extend(hasher.finish().to_be_bytes());
                plain(&text, out);
            } else if modifiers.version {
                file_version(&text, out);
            } else {
                plain(&text, out);
            }
            if modifiers.reverse {
                invert(&mut out[start..]);
            }
        }
        Ok(())
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

fn filtered<'a>(text: &'a [u8], modifiers: &Modifiers) -> Cow<'a, [u8]> {
    if !(modifiers.dictionary || modifiers.printable || modifiers.fold_case) {
        return Cow::Borrowed(text);
    }
    let counts = |byte: &u8| match modifiers {
        Modifiers { dictionary: true, .. } => byte.is_ascii_alphanumeric() || is_blank(*byte),
        Modifiers { printable: true, .. } => matches!(byte, b' '..=b'~'),
        _ => true,
    };
    let fold = |byte: u8| if modifiers.fold_case { byte.to_ascii_uppercase() } else { byte };
    text.iter().copied().filter(counts).map(fold).collect()
}

/// A zero ends the text, so the bytes 0 and 1 are escaped.
fn plain(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(index) = memchr::memchr2(0, 1, text) {
        out.extend_from_slice(&text[..index]);
        out.extend([1, text[index] + 1]);
        text = &text[index + 1..];
    }
    out.extend_from_slice(text);
    out.push(0);
}

/// A natural number of any size: more digits is larger.
fn natural(digits: &[u8], out: &mut Vec<u8>) {
    let digits = &digits[digits.iter().take_while(|digit| **digit == b'0').count()..];
    match u8::try_from(digits.len()) {
        Ok(length) if length < u8::MAX => out.push(length),
        _ => {
            out.push(u8::MAX);
            out.extend((digits.len() as u64).to_be_bytes());
        }
    }
    out.extend_from_slice(digits);
}

/// The number that `-n` sees at the start of a key. Text that is no number is zero.
struct Decimal<'a> {
    sign: i8,
    whole: &'a [u8],
    fraction: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let text = &text[skip_blanks(text, 0)..];
        let negative = text.starts_with(b"-");
        let (whole, rest) = split_digits(&text[usize::from(negative)..]);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let fraction =
            &fraction[..fraction.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1)];
        let is_zero = fraction.is_empty() && whole.iter().all(|digit| *digit == b'0');
        let sign = i8::from(!is_zero) * if negative { -1 } else { 1 };
        Self { sign, whole, fraction, rest }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.push(1_u8.wrapping_add_signed(self.sign));
        let start = out.len();
        natural(self.whole, out);
        out.extend_from_slice(self.fraction);
        out.push(0);
        if self.sign < 0 {
            invert(&mut out[start..]);
        }
    }
}

/// The suffix outranks the number: `2000K` is less than `1M`.
fn human(text: &[u8], out: &mut Vec<u8>) {
    let number = Decimal::parse(text);
    let suffix = number.rest.first().map_or(0, |letter| if *letter == b'k' { b'K' } else { *letter });
    let rank = b"KMGTPEZY".find_byte(suffix).map_or(0, |index| index as i8 + 1);
    out.push(128_u8.wrapping_add_signed(rank * number.sign));
    number.encode(out);
}

/// Text that is no number comes first, then NaN, then -NaN, then numbers.
fn general(text: &[u8], out: &mut Vec<u8>) {
    let number = printf::parse_float(text);
    match (number.len > 0).then(|| number.value.rank()) {
        None => out.push(0),
        Some(None) => out.extend([1, number.value.to_f64().is_sign_negative().into()]),
        Some(Some(rank)) => {
            out.push(2);
            out.extend((rank ^ i128::MIN).to_be_bytes());
        }
    }
}

fn month(text: &[u8]) -> u8 {
    let name = text[skip_blanks(text, 0)..].get(..3).unwrap_or_default();
    let mut months = b"JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC".chunks(3);
    months.position(|month| month.eq_ignore_ascii_case(name)).map_or(0, |index| index as u8 + 1)
}

/// Hidden files come first, and a file name's extensions only break ties.
pub fn file_version(text: &[u8], out: &mut Vec<u8>) {
    out.push(match text {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    });
    version(without_extensions(text), out);
    version(text, out);
}

/// Removes the longest match of `(\.[A-Za-z~][A-Za-z0-9~]*)*$`.
fn without_extensions(mut text: &[u8]) -> &[u8] {
    while let Some(dot) = text.iter().rposition(|byte| !byte.is_ascii_alphanumeric() && *byte != b'~')
        && matches!(text[dot..], [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'~', ..])
    {
        text = &text[..dot];
    }
    text
}

/// Debian's order: text and numbers alternate, and in text `~` < the end < letters < the rest.
fn version(mut text: &[u8], out: &mut Vec<u8>) {
    const END: u8 = 2;
    loop {
        let (label, rest) = text.split_at(text.iter().take_while(|byte| !byte.is_ascii_digit()).count());
        for &byte in label {
            match byte {
                b'~' => out.push(END - 1),
                _ if byte.is_ascii_alphabetic() => out.push(byte),
                _ => out.extend([u8::MAX, byte]),
            }
        }
        out.push(END);
        let (digits, rest) = split_digits(rest);
        natural(digits, out);
        text = rest;
        if text.is_empty() {
            return out.push(END);
        }
    }
}
