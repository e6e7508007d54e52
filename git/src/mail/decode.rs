//! Splitting a mailbox, and undoing what MIME does to a mail's headers and parts.

use base64::Engine;
use bstr::ByteSlice;

use super::is_quoted_from;
use crate::bytes::{number, trim_end};
use crate::fail::{Result, refuse_with};
use crate::work::encoding::Encoding;

/// Real mails nest two or three deep.
const DEEPEST: usize = 5;

/// Whether a line is one that starts a mail in a mailbox: `From `, anything, a time and a year.
fn starts_mail(line: &[u8]) -> bool {
    let Some(colon) = line.rfind_byte(b':').filter(|&colon| line.starts_with(b"From ") && colon >= 9) else {
        return false;
    };
    let is_digit = |at: usize| line.get(at).is_some_and(u8::is_ascii_digit);
    let year =
        line.get(colon + 3..).and_then(|rest| number::<u32>(rest.fields_with(char::is_whitespace).next()?));
    [colon - 4, colon - 2, colon - 1, colon + 1, colon + 2].into_iter().all(is_digit) && year > Some(90)
}

/// The mails of a mailbox. Text that does not start as a mailbox is one mail.
pub fn split(text: &[u8], keeps_returns: bool, unquotes_from: bool) -> Vec<Vec<u8>> {
    let (text, mut mails) = (text.trim_ascii_start(), Vec::<Vec<u8>>::new());
    let is_mailbox = text.lines().next().is_some_and(starts_mail);
    for line in text.lines_with_terminator() {
        if mails.is_empty() || is_mailbox && starts_mail(line) {
            mails.push(Vec::new());
        }
        let line =
            line.strip_prefix(b">").filter(|rest| unquotes_from && is_quoted_from(rest)).unwrap_or(line);
        let bare = line.strip_suffix(b"\r\n").filter(|_| !keeps_returns);
        mails
            .last_mut()
            .into_iter()
            .for_each(|mail| put!(*mail, bare.unwrap_or(line), bare.map_or("", |_| "\n")));
    }
    mails
}

/// Whether a line starts with the name of a header.
pub fn is_header(line: &[u8]) -> bool {
    line.starts_with(b"From ")
        || line.split_once_str(":").is_some_and(|(name, _)| name.iter().all(u8::is_ascii_graphic))
}

/// What follows `name:`, in any case, if the line starts so.
pub fn value_of<'a>(line: &'a [u8], name: &str) -> Option<&'a [u8]> {
    line.split_once_str(":")
        .filter(|(key, _)| key.eq_ignore_ascii_case(name.as_bytes()))
        .map(|(_, value)| value.trim_ascii())
}

/// The headers at the start of a mail or of a part, each unfolded, and what follows them.
fn headers(text: &[u8]) -> (Vec<Vec<u8>>, &[u8]) {
    let (mut headers, mut at) = (Vec::<Vec<u8>>::new(), 0);
    for line in text.lines_with_terminator() {
        match (line, headers.last_mut()) {
            ([b' ' | b'\t', more @ ..], Some(last)) => put!(*last, " ", trim_end(more)),
            _ if is_header(line) => headers.push(trim_end(line).to_vec()),
            _ => break,
        }
        at += line.len();
    }
    (headers, &text[at..])
}

/// The value of a parameter such as `charset=` in a `Content-Type`.
fn parameter<'a>(header: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let rest = &header[header.to_ascii_lowercase().find(name)? + name.len()..];
    let (rest, ends) = rest.strip_prefix(b"\"").map_or((rest, "; \t"), |rest| (rest, "\""));
    Some(&rest[..rest.find_byteset(ends).unwrap_or(rest.len())])
}

fn from_base64(text: &[u8]) -> Result<Vec<u8>> {
    let digits = Vec::from_iter(
        text.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)),
    );
    base64::engine::general_purpose::STANDARD_NO_PAD
        .decode(digits)
        .map_err(|_| fatal!("could not parse patch"))
}

fn from_quoted_printable(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split_str("=");
    let mut out = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        match (piece, digits.and_then(|digits| u8::from_str_radix(digits.to_str().ok()?, 16).ok())) {
            ([b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..], _) => put!(out, rest),
            (_, Some(byte)) => out.extend([byte].iter().chain(&piece[2..])),
            _ => put!(out, "=", piece),
        }
    }
    out
}

/// Text of a character set as UTF-8.
pub fn to_utf8(text: &[u8], charset: &[u8]) -> Result<Vec<u8>> {
    match Encoding::named(charset) {
        Some(Encoding::Utf8) => Ok(text.to_vec()),
        Some(encoding) => {
            encoding.decode(text).map_err(|_| exit!(128, "error: cannot convert from ", charset, " to UTF-8"))
        }
        None if text.is_ascii() && !text.contains(&0x1b) => Ok(text.to_vec()),
        None => Err(refuse_with(
            format_args!("a mail in {}", charset.as_bstr()),
            "convert it to UTF-8 with iconv",
        )),
    }
}

/// A header's value without the encoded words of RFC 2047. If it `converts`, they become UTF-8.
pub fn plain(mut value: &[u8], converts: bool) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    while let Some((before, word)) = value.split_once_str("=?")
        && let Some((charset, [kind, b'?', word @ ..])) = word.split_once_str("?")
        && let Some((word, rest)) = word.split_once_str("?=")
    {
        let text = if kind.eq_ignore_ascii_case(&b'b') {
            from_base64(word)?
        } else {
            from_quoted_printable(&word.replace("_", " "))
        };
        // White space between two encoded words does not count.
        put!(
            out,
            if trim_end(before).is_empty() { b"" } else { before },
            to_utf8(&text, if converts { charset } else { b"" })?
        );
        value = rest;
    }
    Ok(cat!(out, value))
}

/// Joins the lines that `format=flowed` has broken, which end in a space. With `drops_space`, that was added.
fn unflowed(text: &[u8], drops_space: bool) -> Vec<u8> {
    let mut out = Vec::new();
    for line in text.lines_with_terminator() {
        let line = line.strip_prefix(b" ").unwrap_or(line);
        match line.strip_suffix(b" \n").or(line.strip_suffix(b" \r\n")).filter(|&start| start != b"--") {
            Some(start) => put!(out, start, if drops_space { "" } else { " " }),
            None => put!(out, line),
        }
    }
    out
}

/// A part of a mail that holds no other parts.
pub struct Part {
    pub text: Vec<u8>,
    pub charset: Vec<u8>,
    pub was_flowed: bool,
}

/// A mail's own headers, and its parts in order.
pub fn parts(mail: &[u8]) -> Result<(Vec<Vec<u8>>, Vec<Part>)> {
    let (mut parts, mut pending) = (Vec::new(), vec![(mail, 0)]);
    while let Some((text, depth)) = pending.pop() {
        let (headers, body) = headers(text);
        let field = |name| headers.iter().rev().find_map(|header| value_of(header, name)).unwrap_or_default();
        let (kind, coding) = (field("Content-Type"), field("Content-Transfer-Encoding").to_ascii_lowercase());
        if let Some(boundary) = parameter(kind, "boundary=") {
            if depth == DEEPEST {
                return Err(exit!(128, "error: Too many boundaries to handle\nfatal: could not parse patch"));
            }
            let fence = cat!("\n--", boundary);
            let inner = body.split_str(&fence).skip(1).take_while(|part| !part.starts_with(b"--"));
            let first = pending.len();
            pending.extend(inner.map(|part| (part.split_once_str("\n").unwrap_or_default().1, depth + 1)));
            pending[first..].reverse();
            continue;
        }
        let mut text = match &coding[..] {
            b"base64" => from_base64(body)?,
            b"quoted-printable" => from_quoted_printable(body),
            _ => cat!(body.strip_prefix(b"\n").unwrap_or(body), if depth > 0 { "\n" } else { "" }),
        };
        let is_set =
            |name, value: &[u8]| parameter(kind, name).is_some_and(|found| found.eq_ignore_ascii_case(value));
        let was_flowed = is_set("format=", b"flowed");
        if was_flowed {
            text = unflowed(&text, is_set("delsp=", b"yes"));
        }
        parts.push(Part {
            text,
            charset: parameter(kind, "charset=").unwrap_or_default().to_vec(),

            was_flowed,
        });
    }
    Ok((headers(mail).0, parts))
}
