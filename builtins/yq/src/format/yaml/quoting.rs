//! Choosing a style that can hold a scalar, and writing it in quotes.

use std::fmt::Write;

use crate::document::{Data, Style};

/// Where a scalar is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    Block,
    Key,
    Flow,
}

/// Whether a character can only be written as an escape, leaving tabs and line feeds aside.
fn needs_escape(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t'
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether the syntax lets a one-line string stand without quotes.
fn can_be_plain(text: &str, context: Context) -> bool {
    let starts_badly = match text.as_bytes() {
        [] => context != Context::Block,
        [b'-' | b'?' | b':'] | [b'-' | b'?' | b':', b' ', ..] => true,
        [first, ..] => {
            b" #,[]{}&*!|>'\"%@`".contains(first) || text.starts_with("---") || text.starts_with("...")
        }
    };
    let holds_indicator = text.contains(": ")
        || text.contains(" #")
        || context == Context::Flow && text.contains([',', '[', ']', '{', '}', ':', '?']);
    !(starts_badly || holds_indicator || text.ends_with([' ', ':']))
}

/// The node's own style, or the nearest that can hold its text. `looks_typed` says that it is a string which
/// would be read as something else if it were plain.
pub fn choose(data: &Data, looks_typed: bool, context: Context) -> Style {
    let text = &data.text;
    let is_multiline = text.contains('\n');
    let has_loose_ends = text.ends_with(' ') || text.contains(" \n");
    let wanted = match data.style {
        Style::Plain | Style::Flow if is_multiline && has_loose_ends => Style::Double,
        Style::Plain | Style::Flow if is_multiline => Style::Literal,
        Style::Plain | Style::Flow if looks_typed => Style::Double,
        Style::Plain | Style::Flow if can_be_plain(text, context) => Style::Plain,
        Style::Plain | Style::Flow => Style::Single,
        style => style,
    };
    let fits = match wanted {
        Style::Literal | Style::Folded => context == Context::Block && !text.trim().is_empty(),
        _ if text.contains('\t') => false,
        _ => !is_multiline || context == Context::Block && !text.contains(" \n") && !text.contains("\n "),
    };
    if fits && !text.contains(needs_escape) { wanted } else { Style::Double }
}

pub fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        let short =
            "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\NLP".chars());
        let is_special = c < ' ' || c == '"' || c == '\\' || needs_escape(c);
        match short.filter(|_| is_special).find(|(special, _)| *special == c) {
            Some((_, letter)) => quoted.extend(['\\', letter]),
            None if is_special && c <= '\u{ff}' => drop(write!(quoted, "\\x{:02X}", u32::from(c))),
            None if is_special => drop(write!(quoted, "\\u{:04X}", u32::from(c))),
            None => quoted.push(c),
        }
    }
    quoted + "\""
}
