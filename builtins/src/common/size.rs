//! Counts with a multiplier, such as `10K`, `1MB` and `2GiB`, as coreutils reads them.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadSize {
    Malformed,
    TooLarge,
}

/// The decimal digits that start a text, past any blanks and plus sign, and what follows them.
pub fn split_number(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    let text = text.strip_prefix(b"+").unwrap_or(text);
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Decimal digits, a multiplier, or both.
pub fn parse(text: &[u8]) -> Result<u64, BadSize> {
    let (digits, suffix) = split_number(text);
    let multiplier = multiplier(suffix)?;
    let count = match digits {
        [] if suffix.is_empty() => return Err(BadSize::Malformed),
        [] => 1,
        _ => digits.to_str_lossy().parse::<u64>().map_err(|_| BadSize::TooLarge)?,
    };
    count.checked_mul(multiplier).ok_or(BadSize::TooLarge)
}

/// Like [`parse`], but `0x` starts a hexadecimal number and `0` an octal one.
pub fn parse_any_radix(text: &[u8]) -> Result<u64, BadSize> {
    let number = hermitsh_engines::printf::parse_integer(text);
    if number.len == 0 || number.value < 0 {
        return Err(BadSize::Malformed);
    }
    let count = u64::try_from(number.value).ok().filter(|_| !number.out_of_range);
    count.ok_or(BadSize::TooLarge)?.checked_mul(multiplier(&text[number.len..])?).ok_or(BadSize::TooLarge)
}

/// [`parse`], failing with `invalid WHAT: ‘text’`.
pub fn argument(text: &[u8], what: &str) -> Result<u64> {
    parse(text).map_err(|problem| {
        let reason =
            if problem == BadSize::TooLarge { ": Value too large for defined data type" } else { "" };
        Error::new(format!("invalid {what}: {}{reason}", quote::curly(text)))
    })
}

/// Capitalizes the suffixes in `letters`, which a few tools take in either case.
pub fn capitalize(text: &[u8], letters: &[u8]) -> Vec<u8> {
    text.iter().map(|byte| if letters.contains(byte) { byte.to_ascii_uppercase() } else { *byte }).collect()
}

fn multiplier(suffix: &[u8]) -> Result<u64, BadSize> {
    let (letter, base) = match *suffix {
        [] => return Ok(1),
        [b'b'] => return Ok(512),
        [letter] | [letter, b'i', b'B'] => (letter, 1024_u64),
        [letter, b'B' | b'D'] => (letter, 1000),
        _ => return Err(BadSize::Malformed),
    };
    let letter = if matches!(letter, b'k' | b'm') { letter.to_ascii_uppercase() } else { letter };
    let index = b"KMGTPEZY".find_byte(letter).ok_or(BadSize::Malformed)?;
    base.checked_pow(index as u32 + 1).ok_or(BadSize::TooLarge)
}
