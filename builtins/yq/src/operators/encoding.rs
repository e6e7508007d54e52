//! Operators that turn a node into a string in some format, and back.

use super::Call;
use crate::document::{Heap, Kind, Node};
use crate::eval::Found;
use crate::failure::Attempt;
use crate::format::{Format, Settings};

/// A scalar's text, or a collection as YAML.
pub fn as_text(node: &Node, settings: &Settings, heap: &Heap) -> Attempt<String> {
    let node = node.resolved();
    if node.kind() == Kind::Scalar {
        return Ok(node.text());
    }
    let mut out = heap.buffer();
    settings.inside_filter(Format::Yaml, settings.indent).write(&node, &mut out, heap)?;
    Ok(out.trim_end_matches('\n').into())
}

pub fn encode(c: &Call, format: Format, indent: usize) -> Attempt<Found> {
    let (indent, mut out) = (c.count::<u8>(indent as u8)?.into(), c.heap.buffer());
    c.options.settings.inside_filter(format, indent).write(&c.at.node, &mut out, c.heap)?;
    let is_one_line = matches!((format, indent), (Format::Json, 0) | (Format::Csv | Format::Tsv, _));
    let lacks_newline = is_one_line || c.at.node.read().notes().lacked_newline;
    c.string(if lacks_newline { out.trim_end_matches('\n') } else { &out })
}

pub fn decode(c: &Call, format: Format) -> Attempt<Found> {
    let text = c.input().text();
    let node = format.read_one(&text, &c.options.settings, c.heap)?;
    if !text.ends_with('\n') {
        node.edit(|data| data.notes_mut().lacked_newline = true);
    }
    c.result(node)
}
