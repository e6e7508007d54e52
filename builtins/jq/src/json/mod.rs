//! JSON text, read and written as jq does, with its error messages.

mod events;
mod read;
mod scan;
#[cfg(test)]
pub(crate) mod tests;
mod tree;
mod write;

pub use read::{Read, Reader, Syntax, parse, parse_all};
pub use scan::{RECORD_SEPARATOR, unescape, word};
pub use write::{Palette, Style, abbreviate, to_text, write};
