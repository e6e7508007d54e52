//! YAML, read into a value and a layout.
//!
//! Filters see only the value. The layout keeps the rest (comments, quoting, anchors and tags), and the
//! writer lays it back over whatever parts of a result are still recognisable.

mod pairing;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

pub use read::read;
pub use scalar::resolve;
pub use write::write;

use crate::jq::value::{List, Object, Text, Value};
use crate::yq::loss::Loss;

#[derive(Default)]
pub struct Layout {
    /// The root is first.
    nodes: List<Node>,
    /// The node of each container, by its address. The nodes keep the containers alive.
    by_address: HashMap<usize, usize>,
    /// The comments before the `---` that opens the first document, if it has one.
    header: Option<Vec<Text>>,
    footer: Vec<Text>,
    /// What it has that the writer never gives back.
    unkept: Loss,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Style {
    /// A plain scalar or a block collection.
    #[default]
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
    Flow,
}

#[derive(Default)]
struct Node {
    value: Value,
    style: Style,
    /// How a plain scalar was written: `0x1F`, `~`, or not at all.
    spelling: Option<Text>,
    anchor: Option<Text>,
    tag: Option<Text>,
    /// The node that this is an alias of.
    alias: Option<usize>,
    /// How the key of this node was written, if it is in a map.
    key_style: Option<Style>,
    above: Vec<Text>,
    beside: Option<Text>,
    /// A list's nodes in order.
    items: Vec<usize>,
    /// The position of the node of each of a map's own keys.
    fields: Object,
    /// The node after `<<`.
    merge: Option<usize>,
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Array(array) => Some(Arc::as_ptr(array).addr()),
        Value::Object(object) => Some(Arc::as_ptr(object).addr()),
        _ => None,
    }
}

/// The maps that the value after `<<` names.
fn merged_maps(value: &Value) -> impl Iterator<Item = &Object> {
    value.as_array().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Value::as_object)
}
