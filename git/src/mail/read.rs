//! Finding a commit's author, message and patch in a mail.

use bstr::ByteSlice;

use super::decode::{parts, plain, to_utf8, value_of};
use crate::bytes::{is_space, trim_end};
use crate::fail::Result;

/// The headers that count, and that the start of the body may give again.
const FIELDS: [&str; 3] = ["From", "Subject", "Date"];

pub struct Reading<'a> {
    /// `t` keeps the subject as it is, and `b` keeps its brackets but for those that say `PATCH`.
    pub keep: &'a [u8],
    pub converts: bool,
    pub obeys_scissors: bool,
    pub adds_message_id: bool,
    /// What is done about the carriage returns that are left: `nowarn`, `warn` or `strip`.
    pub quoted_returns: &'a [u8],
}

#[derive(Default)]
pub struct Mail {
    pub name: Vec<u8>,
    pub email: Vec<u8>,
    pub date: Vec<u8>,
    pub subject: Vec<u8>,
    pub body: Vec<u8>,
    pub patch: Vec<u8>,
    pub warnings: Vec<u8>,
}

fn starts_patch(line: &[u8]) -> bool {
    match line.strip_prefix(b"---") {
        Some([b' ', first, ..]) if !is_space(*first) => true,
        Some(rest) => !rest.is_empty() && trim_end(rest).is_empty(),
        None => line.starts_with(b"diff -") || line.starts_with(b"Index: "),
    }
}

/// Whether a line is mostly dashes, with a pair of scissors among them.
fn is_scissors(line: &[u8]) -> bool {
    let (line, mut at, mut marks, mut gaps) = (line.trim_ascii(), 0, 0, 0);
    let (mut has_scissors, mut is_in_run) = (false, false);
    while at < line.len() {
        let are_scissors =
            [">8", "8<", ">%", "%<"].iter().any(|pair| line[at..].starts_with(pair.as_bytes()));
        let (is_gap, len) = (is_in_run && is_space(line[at]), 1 + usize::from(are_scissors));
        is_in_run = is_gap || are_scissors || line[at] == b'-';
        has_scissors |= are_scissors;
        (at, marks, gaps) = (at + len, marks + if is_in_run { len } else { 0 }, gaps + usize::from(is_gap));
    }
    has_scissors && line.len() >= 8 && line.len() < marks * 3 && gaps * 2 < marks
}

fn squeezed(text: &[u8]) -> Vec<u8> {
    bstr::join(" ", text.split(|&byte| is_space(byte)).filter(|word| !word.is_empty()))
}

/// A subject without the `Re:` and the brackets that lead it.
fn bare_subject(mut subject: &[u8], keeps_brackets: bool) -> Vec<u8> {
    let mut kept = Vec::new();
    loop {
        subject = match subject {
            [b'r' | b'R', b'e' | b'E', b':', rest @ ..] if !rest.is_empty() => rest,
            [b' ' | b'\t' | b':', rest @ ..] => rest,
            [b'[', ..] if let Some((inner, rest)) = subject.split_once_str("]") => {
                if keeps_brackets && !inner.contains_str("PATCH") {
                    put!(kept, inner, if rest.starts_with(b" ") { "] " } else { "]" });
                }
                rest
            }
            _ => return squeezed(&cat!(kept, subject)),
        };
    }
}

/// The name and the address in a `From` header.
fn sender(header: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut text, mut bytes, mut is_quoted, mut depth) =
        (Vec::new(), header.iter().copied(), false, 0_usize);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if is_quoted || depth > 0 => text.extend(bytes.next()),
            b'"' if depth == 0 => is_quoted = !is_quoted,
            _ => {
                depth = (depth + usize::from(byte == b'(' && !is_quoted))
                    .saturating_sub(usize::from(byte == b')'));
                text.push(byte);
            }
        }
    }
    let Some(at) = text.find_byte(b'@').or(text.find_byte(b'<').map(|at| at + 1)) else {
        return Default::default();
    };
    let start = text[..at].rfind_byteset(b"< \t").map_or(0, |before| before + 1);
    let end = text[at..].find_byteset(b"> \t").map_or(text.len(), |len| at + len);
    let name = squeezed(&cat!(text[..start.saturating_sub(1)], " ", text.get(end + 1..).unwrap_or_default()));
    let name = name.strip_prefix(b"(").and_then(|inner| inner.strip_suffix(b")")).unwrap_or(&name);
    let is_sane = (1..=60).contains(&name.len()) && name.find_byteset(b"@<>").is_none();
    (if is_sane { name } else { &text[start..end] }.to_vec(), text[start..end].to_vec())
}

/// Takes the headers from the start of a message's body.
fn take_headers<'a>(mut body: &'a [u8], fields: &mut [Vec<u8>; 3], converts: bool) -> Result<&'a [u8]> {
    let mut seen = [false; 3];
    while let Some((line, mut rest)) = body.split_once_str("\n") {
        if let Some(field) = (0..3).find(|&field| !seen[field] && value_of(line, FIELDS[field]).is_some()) {
            let mut header = line.to_vec();
            while let Some((more @ [b' ' | b'\t', ..], after)) = rest.split_once_str("\n") {
                put!(header, more);
                rest = after;
            }
            (fields[field], seen[field]) =
                (plain(value_of(&header, FIELDS[field]).unwrap_or_default(), converts)?, true);
        } else if line.starts_with(b"[PATCH] ") {
            (fields[1], seen[1]) = (line.to_vec(), true);
        } else if !(line.is_empty()
            || line.starts_with(b">From ") && line.ends_with(b" Mon Sep 17 00:00:00 2001"))
        {
            break;
        }
        body = rest;
        if line.is_empty() && seen != [false; 3] {
            break;
        }
    }
    Ok(body)
}

impl Mail {
    pub fn parse(text: &[u8], reading: &Reading) -> Result<Self> {
        if text.split_str("\n\n").next().unwrap_or_default().contains(&0) {
            return Err(exit!(
                128,
                "error: a NUL byte in the headers is not allowed.\nfatal: could not parse patch"
            ));
        }
        let ((headers, parts), mut mail, mut message) = (parts(text)?, Self::default(), Vec::new());
        let header =
            |name| headers.iter().rev().find_map(|header| value_of(header, name)).unwrap_or_default();
        let mut fields: [Vec<u8>; 3] = Default::default();
        for (field, name) in fields.iter_mut().zip(FIELDS) {
            *field = plain(header(name), reading.converts)?;
        }
        for mut part in parts {
            if part.was_flowed {
                put!(
                    mail.warnings,
                    "warning: Patch sent with format=flowed; space at the end of lines might be lost.\n"
                );
            }
            match reading.quoted_returns {
                _ if !part.text.contains_str("\r\n") => {}
                b"strip" => part.text = part.text.replace("\r\n", "\n"),
                b"nowarn" => {}
                _ => put!(mail.warnings, "warning: quoted CRLF detected\n"),
            }
            let lines = part
                .text
                .lines_with_terminator()
                .take_while(|line| mail.patch.is_empty() && !starts_patch(line));
            let (words, patch) = part.text.split_at(lines.map(<[u8]>::len).sum());
            put!(message, to_utf8(words, if reading.converts { &part.charset } else { b"" })?);
            put!(mail.patch, patch);
        }
        let below = message
            .lines_with_terminator()
            .rev()
            .take_while(|line| !reading.obeys_scissors || !is_scissors(line));
        let message = &message[message.len() - below.map(<[u8]>::len).sum::<usize>()..];
        mail.body = take_headers(message, &mut fields, reading.converts)?.to_vec();
        if reading.adds_message_id && !header("Message-ID").is_empty() && !mail.patch.is_empty() {
            put!(mail.body, "Message-ID: ", header("Message-ID"), "\n");
        }
        let [from, subject, date] = fields;
        ((mail.name, mail.email), mail.date) = (sender(&from), squeezed(&date));
        mail.subject =
            if reading.keep == b"t" { subject } else { bare_subject(&subject, reading.keep == b"b") };
        Ok(mail)
    }
}
