//! The headers and the body of a mail.

use bstr::ByteSlice;

use super::is_quoted_from;
use crate::bytes::{split_name, trim_end, width};
use crate::store::object::{Person, skip_blank_lines};

/// The columns of a header's line, and of one that has encoded words.
const COLUMNS: usize = 78;
const ENCODED_COLUMNS: usize = 76;

pub const EIGHT_BIT: &str =
    "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n";

fn last_line(text: &[u8]) -> &[u8] {
    text.rsplit_str("\n").next().unwrap_or_default()
}

/// Continues the last line of `out` with text, which is broken at spaces to fit. Further lines start with `indent`.
pub fn fold(out: &mut Vec<u8>, text: &[u8], indent: &str, columns: usize) {
    let mut used = width(last_line(out));
    for (at, word) in text.split_str(" ").enumerate() {
        let space = if at > 0 { " " } else { "" };
        let is_full = used + space.len() + width(word) > columns && used > indent.len();
        put!(*out, if is_full { cat!("\n", indent) } else { cat!(space) }, word);
        used = width(word) + if is_full { indent.len() } else { used + space.len() };
    }
}

fn needs_encoding(text: &[u8]) -> bool {
    !text.is_ascii() || text.find_byteset(b"\n\x1b").is_some() || text.contains_str("=?")
}

/// Continues a header with the encoded words of RFC 2047. Fewer characters may stand for themselves in a name.
fn encode(out: &mut Vec<u8>, text: &[u8], is_name: bool) {
    const OPENING: &str = "=?UTF-8?q?";
    put!(*out, OPENING);
    let mut used = last_line(out).len();
    for (start, end, letter) in text.char_indices() {
        let is_plain = match is_name {
            true => letter.is_ascii_alphanumeric() || "!*+-/".contains(letter),
            false => letter.is_ascii_graphic() && !"=?_".contains(letter),
        };
        let escaped = || text[start..end].iter().map(|byte| format!("={byte:02X}")).collect();
        let piece: String = if is_plain { letter.into() } else { escaped() };
        if used + piece.len() + 2 > ENCODED_COLUMNS {
            put!(*out, "?=\n ", OPENING);
            used = 1 + OPENING.len();
        }
        put!(*out, piece);
        used += piece.len();
    }
    put!(*out, "?=");
}

/// The `From` header. Unless it `encodes`, characters beyond ASCII stay as they are.
pub fn from_header(person: &Person, encodes: bool) -> Vec<u8> {
    let (mut out, name, is_encoded) = (cat!("From: "), &person.name, encodes && needs_encoding(&person.name));
    if is_encoded {
        encode(&mut out, name, true);
    } else if name.find_byteset(b"()<>[]:;@,.\"\\").is_some() {
        fold(&mut out, &cat!("\"", name.replace("\\", "\\\\").replace("\"", "\\\""), "\""), " ", COLUMNS);
    } else {
        fold(&mut out, name, " ", COLUMNS);
    }
    let is_full =
        last_line(&out).len() + person.email.len() + 3 > if is_encoded { ENCODED_COLUMNS } else { COLUMNS };
    cat!(out, if is_full { "\n <" } else { " <" }, person.email, ">\n")
}

/// The `Subject` header. `tag` is such as `[PATCH] `.
pub fn subject_header(tag: &[u8], subject: &[u8], encodes: bool) -> Vec<u8> {
    let mut out = cat!("Subject: ", tag);
    if encodes && needs_encoding(subject) {
        encode(&mut out, subject, false);
    } else {
        fold(&mut out, subject, " ", COLUMNS);
    }
    cat!(out, "\n")
}

/// The lines of a message's body, without white space at their ends or blank lines around them.
pub fn body(text: &[u8], quotes_from: bool) -> Vec<u8> {
    let lines = trim_end(skip_blank_lines(text)).lines().map(trim_end);
    lines
        .flat_map(|line| cat!(if quotes_from && is_quoted_from(line) { ">" } else { "" }, line, "\n"))
        .collect()
}

/// What starts a mail that has its patch attached, what starts the attachment, and what ends the mail.
pub fn attachment(boundary: &[u8], file: &[u8], is_inline: bool) -> [Vec<u8>; 3] {
    let (boundary, name) = (cat!("------------", boundary), split_name(file).1);
    let (part, coding) =
        (cat!("\n--", boundary, "\nContent-Type: text/"), "\nContent-Transfer-Encoding: 8bit\n");
    let opening = cat!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"", boundary, "\"\n\n");
    let disposition = cat!("Content-Disposition: ", if is_inline { "inline" } else { "attachment" });
    [
        cat!(
            opening,
            "This is a multi-part message in MIME format.",
            part,
            "plain; charset=UTF-8; format=fixed",
            coding,
            "\n"
        ),
        cat!(part, "x-patch; name=\"", name, "\"", coding, disposition, "; filename=\"", name, "\"\n\n"),
        cat!("\n--", boundary, "--\n\n\n"),
    ]
}
