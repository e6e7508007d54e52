//! YAML, with its comments, styles, anchors and tags.

mod comments;
mod leniency;
mod quoting;
mod read;
mod write;

pub use read::{Anchors, read, read_in_turns};
pub use write::{write, write_leading};

/// Whether a line starts with `---` or `...`, which end a document wherever they are.
pub fn has_marker(line: &[u8], marker: &[u8; 3]) -> bool {
    line.strip_prefix(marker).is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

/// Whether a line can come before a document's contents: it is blank, a comment, a directive or `---`.
pub fn is_leading(line: &[u8]) -> bool {
    let rest = if has_marker(line, b"---") { &line[3..] } else { line };
    matches!(rest.trim_ascii_start(), [] | [b'#', ..]) || line.starts_with(b"%")
}
