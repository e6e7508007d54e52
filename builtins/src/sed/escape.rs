//! Sed's backslash escapes: those it reads in text and replacements, and those that `l` writes.

use bstr::ByteSlice;

/// Takes what follows a backslash, if it is an escape that stands for a byte.
pub fn take_escape(rest: &mut &[u8]) -> Option<u8> {
    let (&letter, mut after) = rest.split_first()?;
    let mut number = |radix: u32, most: usize| {
        let digits = after.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
        after = &after[count..];
        (count > 0).then_some(value as u8)
    };
    let byte = match letter {
        b'a' => 7,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        b'd' => number(10, 3)?,
        b'o' => number(8, 3)?,
        b'x' => number(16, 2)?,
        b'c' if after.is_empty() => b'\\',
        b'c' if after.starts_with(b"\\\\") => {
            after = &after[2..];
            b'\\' ^ 0x40
        }
        b'c' => after.split_off_first()?.to_ascii_uppercase() ^ 0x40,
        _ => return None,
    };
    *rest = after;
    Some(byte)
}

/// Whether `\c` is followed by an escape other than `\\`, which has no meaning.
pub fn has_nested_escape(mut text: &[u8]) -> bool {
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        match &text[backslash + 1..] {
            [b'c', b'\\', b'\\', rest @ ..] => text = rest,
            [b'c', b'\\', ..] => return true,
            [_, rest @ ..] => text = rest,
            [] => break,
        }
    }
    false
}

/// Decodes escapes. Before anything else, a backslash just goes.
pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    while let Some(&byte) = text.split_off_first() {
        out.extend(if byte == b'\\' && text == b"c" {
            break;
        } else if byte == b'\\' {
            take_escape(&mut text).or_else(|| text.split_off_first().copied())
        } else {
            Some(byte)
        });
    }
    out
}

/// Decodes the escapes of a pattern that stand for bytes. What comes out is syntax too: `\x2e` matches anything.
///
/// POSIX has a backslash stand for itself in brackets, so there they are decoded only if `in_brackets` says so.
pub fn decode_pattern(mut pattern: &[u8], in_brackets: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(pattern.len());
    while let Some(&byte) = pattern.split_off_first() {
        match byte {
            b'[' if !in_brackets => {
                let length = bracket_length(pattern).unwrap_or_else(|length| length);
                out.extend([byte].iter().chain(pattern.split_off(..length).unwrap_or_default()));
            }
            b'\\' if let Some(decoded) = take_escape(&mut pattern) => out.push(decoded),
            b'\\' => out.extend([byte].iter().chain(pattern.split_off_first())),
            _ => out.push(byte),
        }
    }
    out
}

/// The length of the bracket expression whose `[` came just before `text`. If its line ends first, the error says where.
pub fn bracket_length(text: &[u8]) -> Result<usize, usize> {
    let mut rest = text.strip_prefix(b"^").unwrap_or(text);
    rest = rest.strip_prefix(b"]").unwrap_or(rest);
    loop {
        rest = match rest {
            [] | [b'\n', ..] => return Err(text.len() - rest.len()),
            [b']', after @ ..] => return Ok(text.len() - after.len()),
            [b'[', mark @ (b':' | b'.' | b'='), name @ ..] => {
                name.split_once_str(&[*mark, b']']).map_or(&[], |(_, after)| after)
            }
            [_, after @ ..] => after,
        };
    }
}

/// Appends `text` as `l` shows it, folded to lines of `length` bytes unless that is 0.
pub fn list(text: &[u8], length: usize, terminator: u8, out: &mut Vec<u8>) {
    let mut column = 0;
    for &byte in text {
        let octal = [b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)];
        let shown: &[u8] = match byte {
            b'\\' => b"\\\\",
            7..=13 => &[b'\\', b"abtnvfr"[usize::from(byte - 7)]],
            b' '..=b'~' => &[byte],
            _ => &octal,
        };
        if length > 0 && column + shown.len() >= length {
            out.extend([b'\\', terminator]);
            column = 0;
        }
        out.extend_from_slice(shown);
        column += shown.len();
    }
    out.push(b'$');
}
