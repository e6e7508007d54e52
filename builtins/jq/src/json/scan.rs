//! Splitting JSON text into tokens.

use hermitsh_engines::Stop;

use crate::value::{List, Number, Text, Value};

/// Starts each text of an `application/json-seq` stream.
pub const RECORD_SEPARATOR: u8 = 0x1e;

/// Why reading failed.
pub enum Flaw {
    Syntax(&'static str),
    Stop,
}

impl From<Stop> for Flaw {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

impl From<&'static str> for Flaw {
    fn from(message: &'static str) -> Self {
        Self::Syntax(message)
    }
}

/// The bytes that end a number or a word.
const ENDS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let bytes = b" \t\r\n\"[]{},:";
    let mut i = 0;
    while i < bytes.len() {
        table[bytes[i] as usize] = true;
        i += 1;
    }
    table
};

/// The length of the number or word that starts `bytes`.
#[inline]
pub fn word_len(bytes: &[u8]) -> usize {
    bytes.iter().position(|byte| ENDS_WORD[usize::from(*byte)]).unwrap_or(bytes.len())
}

#[inline]
pub fn word(bytes: &[u8]) -> Result<Value, Flaw> {
    match bytes {
        b"true" => Ok(true.into()),
        b"false" => Ok(false.into()),
        b"null" => Ok(Value::Null),
        [b't' | b'f', ..] | [b'n', b'u', ..] => Err("Invalid literal".into()),
        [b'\'', ..] => Err("Invalid string literal; expected \", but got '".into()),
        _ => Ok(Value::Number(Number::parse(bytes).ok_or("Invalid numeric literal")?)),
    }
}

/// The length of the run of ASCII that a string holds as it stands, found eight bytes at a time.
#[inline]
pub fn plain_len(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, tail) = bytes.as_chunks::<8>();
    for (i, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special = (word | below(word, b' ') | equal(b'"') | equal(b'\\') | equal(0x7f)) & (ONES << 7);
        if special != 0 {
            return i * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    let plain = tail.iter().take_while(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\'));
    words.len() * 8 + plain.count()
}

/// The offset of the quote that closes a string, given the bytes from inside it on.
pub fn closing_quote(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

/// Decodes the inside of a JSON string.
pub(super) fn string(mut bytes: &[u8]) -> Result<Text, Flaw> {
    let mut decoded = List::with_capacity(bytes.len())?;
    while let Some(at) = bytes.iter().position(|byte| *byte == b'\\' || *byte < b' ') {
        if bytes[at] != b'\\' {
            return Err(
                "Invalid string: control characters from U+0000 through U+001F must be escaped".into()
            );
        }
        decoded.extend(&bytes[..at])?;
        let (character, len) = unescape(&bytes[at..])?;
        decoded.extend(character.encode_utf8(&mut [0; 4]).as_bytes())?;
        bytes = &bytes[at + len..];
    }
    decoded.extend(bytes)?;
    Ok(if str::from_utf8(&decoded).is_ok() { Text::take(decoded) } else { Text::lossy(&decoded)? })
}

/// Decodes the escape that starts `bytes`, and gives its length.
pub fn unescape(bytes: &[u8]) -> Result<(char, usize), &'static str> {
    let character = match bytes.get(1) {
        Some(byte @ (b'"' | b'\\' | b'/')) => char::from(*byte),
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let (code, len) = match code_unit(bytes)? {
                high @ 0xd800..0xdc00 => match code_unit(&bytes[6..]) {
                    Ok(low @ 0xdc00..0xe000) => (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12),
                    _ => return Err("Invalid \\uXXXX\\uXXXX surrogate pair escape"),
                },
                code => (code, 6),
            };
            return Ok((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), len));
        }
        _ => return Err("Invalid escape"),
    };
    Ok((character, 2))
}

fn code_unit(bytes: &[u8]) -> Result<u32, &'static str> {
    let digits = bytes.strip_prefix(b"\\u").and_then(|rest| rest.get(..4)).ok_or("Invalid \\uXXXX escape")?;
    let code = digits.iter().try_fold(0, |code, digit| Some(code * 16 + char::from(*digit).to_digit(16)?));
    code.ok_or("Invalid characters in \\uXXXX escape")
}
