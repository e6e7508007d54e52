//! Quoting, as coreutils does it in diagnostics and as bash does it in output meant to be read back.

use bstr::ByteSlice;

/// Whether the C library would call `c` printable.
pub fn is_printable(c: char) -> bool {
    !c.is_control()
        && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{fdd0}'..='\u{fdef}')
        && c as u32 & 0xfffe != 0xfffe
}

/// Splits text into printable characters and the bytes of everything else.
fn pieces(text: &[u8]) -> impl Iterator<Item = Result<char, &[u8]>> {
    text.char_indices().map(|(start, end, c)| {
        let bytes = &text[start..end];
        let valid = c != char::REPLACEMENT_CHARACTER || bytes == "\u{fffd}".as_bytes();
        if valid && is_printable(c) { Ok(c) } else { Err(bytes) }
    })
}

fn has_unprintable(text: &[u8]) -> bool {
    pieces(text).any(|piece| piece.is_err())
}

fn push_escapes(bytes: &[u8], out: &mut String) {
    for &byte in bytes {
        out.push('\\');
        match byte {
            7..=13 => out.push(char::from(b"abtnvfr"[usize::from(byte - 7)])),
            _ => out.extend([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7)))),
        }
    }
}

/// C escapes for what cannot be printed, and a backslash before itself and each of `also`.
pub fn c_escaped(text: &[u8], also: &[char]) -> String {
    let mut out = String::with_capacity(text.len());
    for piece in pieces(text) {
        match piece {
            Ok(c) if c == '\\' || also.contains(&c) => out.extend(['\\', c]),
            Ok(c) => out.push(c),
            Err(bytes) => push_escapes(bytes, &mut out),
        }
    }
    out
}

/// `‘text’`: how coreutils and findutils cite an argument (`quote`).
pub fn curly(text: &[u8]) -> String {
    format!("‘{}’", c_escaped(text, &['’']))
}

/// A message with each [`curly`] citation in it as the C locale has it: in apostrophes, and all in ASCII.
pub fn straightened(mut message: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(message.len());
    while let Some((before, mut rest)) = message.split_once_str("‘") {
        let mut cited = String::from("'");
        while !rest.starts_with("’".as_bytes()) {
            // Inside a citation, a backslash comes before each closing quote and each other backslash.
            let (piece, after) = match rest {
                [] => return [&out[..], message].concat(),
                [b'\\', escaped @ ..] if escaped.starts_with("’".as_bytes()) => escaped.split_at("’".len()),
                [b'\\', b'\\', ..] => rest.split_at(2),
                _ => rest.split_at(1),
            };
            match piece {
                b"'" => cited.push_str("\\'"),
                _ if piece.is_ascii() => cited.push_str(&piece.to_str_lossy()),
                _ => push_escapes(piece, &mut cited),
            }
            rest = after;
        }
        out.extend([before, cited.as_bytes(), b"'"].concat());
        message = &rest["’".len()..];
    }
    out.extend_from_slice(message);
    out
}

/// `'text'`: how coreutils cites a file name within a sentence (`quoteaf`).
pub fn always(text: &[u8]) -> String {
    let suits_double_quotes = |(index, piece)| match piece {
        Ok('#' | '~') => index == 0,
        Ok(c) => !"!\"$&()*;<=>?[\\^`{|}".contains(c),
        Err(_) => false,
    };
    if text.contains(&b'\'') && pieces(text).enumerate().all(suits_double_quotes) {
        return format!("\"{}\"", text.as_bstr());
    }
    in_apostrophes(pieces(text))
}

/// [`always`] in the C locale, for text that is not all ASCII.
pub fn always_bytes(text: &[u8]) -> String {
    in_apostrophes(text.chunks(1).flat_map(pieces))
}

fn in_apostrophes<'a>(pieces: impl Iterator<Item = Result<char, &'a [u8]>>) -> String {
    let mut out = String::from("'");
    let mut escaping = false;
    for piece in pieces {
        match piece {
            Ok('\'') => out.push_str("'\\''"),
            Ok(c) if escaping => out.extend(['\'', '\'', c]),
            Ok(c) => out.push(c),
            Err(bytes) => {
                out.push_str(if escaping { "" } else { "'$'" });
                push_escapes(bytes, &mut out);
            }
        }
        escaping = piece.is_err();
    }
    out + "'"
}

/// A file name before a colon in a coreutils diagnostic (`quotef`): quoted only if it has to be.
pub fn if_needed(text: &[u8]) -> String {
    if text.contains(&b':') { always(text) } else { shell_escape(text) }
}

/// The `shell-escape` style of `ls` and of `%q` in coreutils: [`if_needed`], but a colon is harmless.
pub fn shell_escape(text: &[u8]) -> String {
    let special = matches!(text, [] | b"{" | b"}" | [b'#' | b'~', ..])
        || text.find_byteset(b" !\"$&'()*;<=>?[\\^`|").is_some()
        || has_unprintable(text);
    if special { always(text) } else { text.to_str_lossy().into_owned() }
}

/// Bash's `$'text'`.
pub fn ansi_c(text: &[u8]) -> Vec<u8> {
    ansi_c_of(pieces(text))
}

/// Bash's `$'text'` in the C locale, where nothing beyond ASCII can be printed.
pub fn ansi_c_bytes(text: &[u8]) -> Vec<u8> {
    ansi_c_of(text.chunks(1).flat_map(pieces))
}

fn ansi_c_of<'a>(pieces: impl Iterator<Item = Result<char, &'a [u8]>>) -> Vec<u8> {
    let mut out = String::from("$'");
    for piece in pieces {
        match piece {
            Ok(c @ ('\\' | '\'')) => out.extend(['\\', c]),
            Ok(c) => out.push(c),
            Err(b"\x1b") => out.push_str("\\E"),
            Err(bytes) => push_escapes(bytes, &mut out),
        }
    }
    (out + "'").into_bytes()
}

/// Bash's `'text'`, whatever the text holds: the form of `alias` and `trap` listings.
pub fn single(text: &[u8]) -> Vec<u8> {
    if text == b"'" {
        return b"\\'".to_vec();
    }
    let mut out = vec![b'\''];
    for &byte in text {
        if byte == b'\'' {
            out.extend_from_slice(b"'\\'");
        }
        out.push(byte);
    }
    out.push(b'\'');
    out
}

/// Bash's `printf %q`: backslashes, or `$'…'` for what cannot be printed.
pub fn backslashed(text: &[u8]) -> Vec<u8> {
    if text.is_empty() {
        return b"''".to_vec();
    }
    if has_unprintable(text) {
        return ansi_c(text);
    }
    let mut out = Vec::with_capacity(text.len());
    for (index, &byte) in text.iter().enumerate() {
        if byte == b',' || is_meta(text, index) {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out
}

/// Bash's `${x@Q}`: always quoted.
pub fn reusable(text: &[u8]) -> Vec<u8> {
    if has_unprintable(text) { ansi_c(text) } else { single(text) }
}

/// A word as `set -x` shows it.
pub fn traced(text: &[u8]) -> Vec<u8> {
    if text.is_empty() || has_metas(text) {
        single(text)
    } else if has_unprintable(text) {
        ansi_c(text)
    } else {
        text.to_vec()
    }
}

/// A value as `set` lists it. An empty one stays empty.
pub fn listed(text: &[u8]) -> Vec<u8> {
    if has_unprintable(text) || has_metas(text) { reusable(text) } else { text.to_vec() }
}

/// A value as `declare -p` shows it: `"text"`, or `$'…'` for what cannot be printed.
pub fn double(text: &[u8]) -> Vec<u8> {
    if has_unprintable(text) {
        return ansi_c(text);
    }
    let mut out = vec![b'"'];
    for &byte in text {
        if b"\"$\\`".contains(&byte) {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
    out
}

/// The key of an associative array as `declare -p` shows it.
pub fn key(text: &[u8]) -> Vec<u8> {
    if text == b"@" || has_metas(text) || has_unprintable(text) { double(text) } else { text.to_vec() }
}

/// Whether bash would read `text` as something other than one literal word.
pub fn has_metas(text: &[u8]) -> bool {
    (0..text.len()).any(|index| is_meta(text, index))
}

fn is_meta(text: &[u8], index: usize) -> bool {
    match text[index] {
        b'#' => index == 0,
        b'~' => index == 0 || matches!(text[index - 1], b'=' | b':'),
        byte => b" \t\n!\"$&'()*;<>?[\\]^`{|}".contains(&byte),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coreutils_styles() {
        assert_eq!(curly(b"a\tb\xff\\"), r"‘a\tb\377\\’");
        assert_eq!(straightened(curly("é'’\\".as_bytes()).as_bytes()), br"'\303\251\'\342\200\231\\'");
        assert_eq!(straightened("‘a’ or ‘b".as_bytes()), "'a' or ‘b".as_bytes());
        assert_eq!(always(b"a b"), "'a b'");
        assert_eq!(always(b"it's"), "\"it's\"");
        assert_eq!(always(b"it's $x"), r"'it'\''s $x'");
        assert_eq!(always(b"a\n\x01b\n"), r"'a'$'\n\001''b'$'\n'");
        assert_eq!(if_needed("src/é.rs".as_bytes()), "src/é.rs");
        assert_eq!(if_needed(b"a:b"), "'a:b'");
        assert_eq!(if_needed(b""), "''");
    }

    #[test]
    fn bash_styles() {
        assert_eq!(backslashed(b"~a b,c#"), br"\~a\ b\,c#");
        assert_eq!(backslashed(b"\x1b'\n"), br"$'\E\'\n'");
        assert_eq!(reusable(b"it's"), br"'it'\''s'");
        assert_eq!(traced(b"a\nb"), b"'a\nb'");
        assert_eq!(listed(b"a\nb"), br"$'a\nb'");
        assert_eq!(double(b"$a \"b\""), br#""\$a \"b\"""#);
    }
}
