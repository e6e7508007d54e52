//! TOML. Each node keeps how it was spelled, so what a filter does not change is written as it was.

mod read;
mod write;

pub use read::read;
use toml_edit::{Key, RawString, Table, Value};
pub use write::write;

/// What a node was in its file.
pub struct Spelling {
    part: Part,
    _charge: crate::document::NodeCharge,
}

enum Part {
    /// The key of a value.
    Key(Key),
    /// The key of a table or of an array of tables.
    Header(Key),
    Value(Value),
    /// A table without its entries. The numbers count the file's tables in the order of their keys.
    Table {
        table: Table,
        number: usize,
        parent: usize,
    },
    /// What follows the last entry of the file.
    Root(RawString),
}

fn space(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

/// The comment in the space before or after something.
fn comment(space: &str) -> String {
    space.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
