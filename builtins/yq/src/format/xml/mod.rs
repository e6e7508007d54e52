//! XML, in yq's mapping: `+@name` for attributes, `+content` for text beside them, lists for repeats.

mod read;
mod write;

pub use read::read;
pub use write::write;
