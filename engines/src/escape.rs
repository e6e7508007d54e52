//! Backslash escapes, in the dialects of `$'…'`, `echo -e` and `printf`.
//!
//! Decoding never makes text longer, so it needs no [`Metering`](crate::Metering).

/// Which escapes exist, and how octal ones are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `$'…'` and `${x@E}`. `\cX` is a control character.
    AnsiC,
    /// Bash's `echo -e`. Octal needs a leading zero.
    Echo,
    /// The format of bash's `printf`.
    Format,
    /// An argument of `%b` in bash's `printf`.
    Argument,
    /// `echo -e` from coreutils.
    GnuEcho,
    /// The format of `printf` from coreutils.
    GnuFormat,
    /// An argument of `%b` in `printf` from coreutils.
    GnuArgument,
}

/// What a backslash turned out to introduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    /// Ordinary output. An unknown escape is output with its backslash.
    Text,
    /// `\c`: produce no further output.
    Stop,
    /// `\x`, `\u` or `\U` (the letter is given) without its digits. Bash's dialects output it as it is.
    MissingDigits(u8),
    /// A `\u` or `\U` (letter and value) that coreutils refuses to encode.
    InvalidCharacter(u8, u32),
}

/// Appends the decoded `text` to `out`. Returns false if `\c` cut it short.
#[must_use]
pub fn decode(mut text: &[u8], dialect: Dialect, out: &mut Vec<u8>) -> bool {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        if decode_one(&mut text, dialect, out) == Escape::Stop {
            return false;
        }
    }
    out.extend_from_slice(text);
    true
}

/// The value of `$'text'`, which ends at the first NUL as a C string does.
pub fn ansi_c(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let _ = decode(text, Dialect::AnsiC, &mut out);
    out.truncate(memchr::memchr(0, &out).unwrap_or(out.len()));
    out
}

/// Decodes the escape whose backslash came just before `rest`, and advances `rest` past it.
pub fn decode_one(rest: &mut &[u8], dialect: Dialect, out: &mut Vec<u8>) -> Escape {
    use Dialect::*;
    let start = *rest;
    let Some((&letter, after)) = start.split_first() else {
        out.push(b'\\');
        return Escape::Text;
    };
    *rest = after;
    let gnu = matches!(dialect, GnuEcho | GnuFormat | GnuArgument);
    let byte = match letter {
        b'a' => 7,
        b'b' => 8,
        b'e' => 27,
        b'E' if !gnu => 27,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        b'\\' => b'\\',
        b'"' if matches!(dialect, AnsiC | Format | GnuFormat | GnuArgument) => letter,
        b'\'' | b'?' if matches!(dialect, AnsiC | Format) => letter,
        b'0' if !matches!(dialect, AnsiC | Format | GnuFormat) => digits(rest, 8, 3).0 as u8,
        b'0'..=b'7' if dialect != Echo => {
            *rest = start;
            digits(rest, 8, 3).0 as u8
        }
        b'x' if dialect == AnsiC && after.starts_with(b"{") => {
            *rest = &after[1..];
            let (value, _) = digits(rest, 16, usize::MAX);
            *rest = rest.strip_prefix(b"}").unwrap_or(rest);
            value as u8
        }
        b'x' => match digits(rest, 16, 2) {
            (_, 0) => return missing_digits(letter, dialect, out),
            (value, _) => value as u8,
        },
        b'u' | b'U' if dialect != GnuEcho => return unicode(rest, letter, dialect, out),
        b'c' if dialect == AnsiC && !after.is_empty() => control(rest),
        b'c' if !matches!(dialect, AnsiC | Format) => return Escape::Stop,
        // In bash `printf '\%d' 1` prints `\1`: what follows an unknown escape is read afresh.
        _ if !gnu => {
            *rest = start;
            b'\\'
        }
        _ => {
            out.push(b'\\');
            letter
        }
    };
    out.push(byte);
    Escape::Text
}

/// Takes up to `most` digits. Returns their value, modulo 2³², and how many there were.
fn digits(rest: &mut &[u8], radix: u32, most: usize) -> (u32, usize) {
    let (mut value, mut count) = (0u32, 0);
    for digit in rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix)) {
        value = value.wrapping_mul(radix).wrapping_add(digit);
        count += 1;
    }
    *rest = &rest[count..];
    (value, count)
}

fn missing_digits(letter: u8, dialect: Dialect, out: &mut Vec<u8>) -> Escape {
    if !matches!(dialect, Dialect::GnuFormat | Dialect::GnuArgument) {
        out.extend_from_slice(&[b'\\', letter]);
    }
    Escape::MissingDigits(letter)
}

fn control(rest: &mut &[u8]) -> u8 {
    let letter = rest[0];
    *rest = &rest[if rest.starts_with(b"\\\\") { 2 } else { 1 }..];
    if letter == b'?' { 0x7f } else { letter & 0x1f }
}

fn unicode(rest: &mut &[u8], letter: u8, dialect: Dialect, out: &mut Vec<u8>) -> Escape {
    let strict = matches!(dialect, Dialect::GnuFormat | Dialect::GnuArgument);
    let most = if letter == b'u' { 4 } else { 8 };
    let (value, count) = digits(rest, 16, most);
    if count == 0 || strict && count < most {
        return missing_digits(letter, dialect, out);
    }
    let basic = value < 0xa0 && !matches!(value, 0x24 | 0x40 | 0x60);
    if strict && (basic || (0xd800..0xe000).contains(&value)) {
        return Escape::InvalidCharacter(letter, value);
    }
    push_utf8(value, out);
    Escape::Text
}

/// Appends `value` in the original 31-bit UTF-8, as bash does even for values that are not characters.
pub fn push_utf8(value: u32, out: &mut Vec<u8>) {
    let continuations = match value {
        0..0x80 => return out.push(value as u8),
        0x80..0x800 => 1,
        0x800..0x1_0000 => 2,
        0x1_0000..0x20_0000 => 3,
        0x20_0000..0x400_0000 => 4,
        0x400_0000..0x8000_0000 => 5,
        _ => return,
    };
    out.push((0xff80_u32 >> continuations | value >> (6 * continuations)) as u8);
    out.extend((0..continuations).rev().map(|index| 0x80 | (value >> (6 * index)) as u8 & 0x3f));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(text: &str, dialect: Dialect) -> (Vec<u8>, bool) {
        let mut out = Vec::new();
        let finished = decode(text.as_bytes(), dialect, &mut out);
        (out, finished)
    }

    #[test]
    fn octal_depends_on_the_dialect() {
        assert_eq!(decoded(r"\0101\101", Dialect::Echo).0, br"A\101");
        assert_eq!(decoded(r"\0101\101", Dialect::Argument).0, b"AA");
        assert_eq!(decoded(r"\0101\101", Dialect::Format).0, b"\x081A");
    }

    #[test]
    fn backslash_c_depends_on_the_dialect() {
        assert_eq!(decoded(r"a\cb", Dialect::Echo), (b"a".to_vec(), false));
        assert_eq!(decoded(r"a\cb", Dialect::Format), (br"a\cb".to_vec(), true));
        assert_eq!(ansi_c(br"a\cb\c?"), b"a\x02\x7f");
    }

    #[test]
    fn ansi_c_encodes_characters_and_ends_at_nul() {
        assert_eq!(ansi_c(br"\u00e9\U1F600\x41\x{42}\q\x\0b"), "é😀AB\\q\\x".as_bytes());
    }
}
