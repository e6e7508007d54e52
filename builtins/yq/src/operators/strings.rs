//! Operators on strings, other than those with regular expressions.

use super::{Call, as_text};
use crate::document::{FLOAT, INT, Kind, Style, scalar};
use crate::eval::{Found, arithmetic};
use crate::failure::{Attempt, rejected};

pub fn join(c: &Call) -> Attempt<Found> {
    let (separator, mut text) = (c.text_of(0), c.heap.buffer());
    for (index, item) in c.list("join")?.iter().enumerate() {
        c.heap.spend(1)?;
        text.push(if index > 0 { &separator } else { "" });
        if !item.is_null() {
            text.push(&item.resolved().read().text);
        }
    }
    c.string(text.into_string())
}

pub fn split(c: &Call) -> Attempt<Found> {
    if c.at.node.is_null() {
        return Ok(Vec::new());
    }
    c.result(arithmetic::split(&c.string_input("split")?, &c.text_of(0), c.heap)?)
}

/// Gives the input with other text, in the same style.
pub fn change(c: &Call, action: &str, change: fn(&str) -> String) -> Attempt<Found> {
    let node = c.heap.scalar(c.input().tag(), change(&c.string_input(action)?));
    let style = c.input().read().style;
    node.edit(|data| data.style = style);
    c.result(node)
}

pub fn to_string(c: &Call) -> Attempt<Found> {
    let node = c.heap.string(as_text(&c.at.node, &c.options.settings, c.heap)?);
    if c.input().kind() != Kind::Scalar {
        node.edit(|data| data.style = Style::Double);
    }
    c.result(node)
}

pub fn to_number(c: &Call) -> Attempt<Found> {
    let (input, text) = (c.input(), c.input().text());
    match scalar::resolve(&text) {
        tag @ (INT | FLOAT) => c.result(c.heap.scalar(tag, text)),
        _ => Err(rejected!(
            "cannot convert node value [{text}] at path {} of tag {} to number",
            c.at.describe(c.heap),
            input.tag()
        )),
    }
}

/// `@sh`. Quotes open at the first character that needs them, and close only at a quote or the end.
pub fn shell_word(c: &Call) -> Attempt<Found> {
    let text = c.string_input("quote")?;
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    let parts = text.split('\'').map(|part| match part.find(|c| !is_safe(c)) {
        Some(at) => format!("{}'{}'", &part[..at], &part[at..]),
        None => part.into(),
    });
    c.string(parts.collect::<Vec<_>>().join("\\'"))
}
