//! Equality and order.

use std::cmp::Ordering;

use hermitsh_engines::glob::{self, Glob};
use hermitsh_kernel::Stop;
use sha1::{Digest, Sha1};

use crate::document::scalar::Number;
use crate::document::{BOOL, FLOAT, Heap, INT, Kind, MAP, NULL, Node, SEQ, STR, TIMESTAMP};
use crate::failure::{Attempt, rejected};
use crate::time;

/// `==`: whether two scalars are spelled alike, where the one on the right may have wildcards.
pub fn matches(left: &Node, right: &Node, heap: &Heap) -> Result<bool, Stop> {
    let (left, right) = (left.read(), right.read());
    if left.tag == NULL {
        return Ok(right.tag == NULL);
    }
    let are_scalars = left.kind == Kind::Scalar && right.kind == Kind::Scalar;
    Ok(are_scalars && is_text_match(&left.text, &right.text, heap)?)
}

/// A tag also matches jq's name for its type, so that `type == "object"` finds maps.
pub fn is_text_match(text: &str, pattern: &str, heap: &Heap) -> Result<bool, Stop> {
    let is_same_type = matches!(
        (text, pattern),
        (NULL, "null")
            | (BOOL, "boolean")
            | (INT | FLOAT, "number")
            | (STR, "string")
            | (SEQ, "array")
            | (MAP, "object")
    );
    Ok(is_same_type || is_wildcard_match(text, pattern, heap)?)
}

/// Matches with `*` for any text and `?` for any character.
pub fn is_wildcard_match(text: &str, pattern: &str, heap: &Heap) -> Result<bool, Stop> {
    heap.spend(pattern.len() / 64)?;
    if !pattern.contains(['*', '?']) {
        return Ok(text == pattern);
    }
    let mut escaped = Vec::new();
    for piece in pattern.split_inclusive(['*', '?']) {
        let literal = piece.strip_suffix(['*', '?']).unwrap_or(piece);
        glob::escape(literal.as_bytes(), &mut escaped);
        escaped.extend(piece[literal.len()..].bytes());
    }
    Glob::new(&escaped, glob::Options::default(), heap.meter())?.matches(text.as_bytes(), heap.meter())
}

/// The order for `<` and `>`. Null has none beside anything else.
pub fn order(left: &Node, right: &Node, layout: &str) -> Attempt<Option<Ordering>> {
    if left.is_null() || right.is_null() {
        return Ok((left.is_null() && right.is_null()).then_some(Ordering::Equal));
    } else if left.kind() != Kind::Scalar || right.kind() != Kind::Scalar {
        return Err(rejected!("maps and arrays are not supported for comparison"));
    }
    match (Rank::of(left, layout), Rank::of(right, layout)) {
        (one @ Rank::Number(_), other @ Rank::Number(_)) | (one @ Rank::Date(_), other @ Rank::Date(_)) => {
            Ok(Some(one.compare(&other)))
        }
        (Rank::Text(_) | Rank::Date(_), Rank::Text(_) | Rank::Date(_)) => {
            Ok(Some(left.read().text.cmp(&right.read().text)))
        }
        _ => Err(rejected!("{} not yet supported for comparison", left.tag())),
    }
}

/// What a node is sorted by. The kinds come in this order.
pub enum Rank {
    Null,
    Boolean(bool),
    Collection,
    Number(Number),
    Date((i64, u32)),
    Text(String),
}

impl Rank {
    pub fn of(node: &Node, layout: &str) -> Self {
        let node = node.resolved();
        let data = node.read();
        let date = || time::parse_usual(&data.text, layout).map(|date| Self::Date(date.epoch()));
        let rank = match data.standard_tag() {
            _ if data.kind != Kind::Scalar => Some(Self::Collection),
            NULL => Some(Self::Null),
            BOOL => Some(Self::Boolean(node.is_truthy())),
            TIMESTAMP => date(),
            STR if layout != time::RFC3339 || data.text.as_bytes().get(4) == Some(&b'-') => date(),
            _ => Number::of(&data).map(Self::Number),
        };
        rank.unwrap_or_else(|| Self::Text(node.text()))
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let kind = |rank: &Self| match rank {
            Self::Null => 0,
            Self::Boolean(truth) => 1 + u8::from(*truth),
            Self::Collection => 3,
            Self::Number(_) => 4,
            Self::Date(_) => 5,
            Self::Text(_) => 6,
        };
        match (self, other) {
            (Self::Number(one), Self::Number(other)) => one.compare(*other),
            (Self::Date(one), Self::Date(other)) => one.cmp(other),
            (Self::Text(one), Self::Text(other)) => one.cmp(other),
            _ => kind(self).cmp(&kind(other)),
        }
    }
}

/// A digest that is the same for nodes with the same contents, whatever their style or the order of their keys.
pub fn fingerprint(node: &Node, heap: &Heap) -> Result<[u8; 20], Stop> {
    heap.descend()?;
    let node = node.resolved();
    let data = node.read();
    heap.spend(data.text.len() / 64)?;
    let mut parts =
        data.children.iter().map(|child| fingerprint(child, heap)).collect::<Result<Vec<_>, _>>()?;
    if data.kind == Kind::Map {
        parts.as_chunks_mut::<2>().0.sort_unstable();
    }
    let text = if data.tag == NULL { "" } else { &data.text };
    let digest = Sha1::new().chain_update(data.standard_tag()).chain_update([0]).chain_update(text);
    Ok(digest.chain_update(parts.as_flattened()).finalize().into())
}
