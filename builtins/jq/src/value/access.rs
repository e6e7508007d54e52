//! Reading inside values: `.[key]`, `.[from:to]`, `.[]` and `getpath`.

use std::ops::Range;

use super::{Fallible, Fault, List, MAX_DEPTH, Object, Text, Value};
use crate::budget;

impl Value {
    pub fn index(&self, key: &Self) -> Fallible {
        Ok(match (self, key) {
            (Self::Object(object), Self::String(key)) => object.get(key).cloned().into(),
            (Self::Array(items), Self::Number(number)) => {
                position(number.float(), items.len()).and_then(|i| items.get(i)).cloned().into()
            }
            (Self::Array(items), Self::Object(slice)) => {
                List::copy(&items[bounds(slice, items.len())?])?.into()
            }
            (Self::String(text), Self::Object(slice)) => {
                let chars = bounds(slice, text.char_count())?;
                Text::copy(&text[text.offset_of(chars.start)..text.offset_of(chars.end)]).into()
            }
            (Self::Array(items), Self::Array(run)) => occurrences(items, run)?,
            (Self::Null, Self::String(_) | Self::Number(_) | Self::Object(_)) => Self::Null,
            _ => return Err(Fault::new(format!("Cannot index {} with {}", self.kind(), key.describe()))),
        })
    }

    /// The key that stands for `[from:to]` in a path.
    pub fn slice_key(from: Self, to: Self) -> Self {
        Object::record([("start", from), ("end", to)]).into()
    }

    pub fn get_path(&self, path: &Self) -> Fallible {
        path.as_path()?.iter().try_fold(self.clone(), |value, key| value.index(key))
    }

    pub fn as_path(&self) -> Fallible<&[Self]> {
        let keys = self.as_array().ok_or_else(|| Fault::new("Path must be specified as an array"))?;
        budget::spend(keys.len())?;
        if keys.len() > MAX_DEPTH { Err(Fault::new("Path too deep")) } else { Ok(keys) }
    }

    /// The element or field value at a position.
    #[inline]
    pub fn child(&self, position: usize) -> Option<&Self> {
        match self {
            Self::Array(items) => items.get(position),
            Self::Object(object) => object[..].get(position).map(|(_, value)| value),
            _ => None,
        }
    }

    /// The key of the child at a position, which must exist.
    pub fn key_at(&self, position: usize) -> Self {
        self.as_object().map_or_else(|| position.into(), |object| object[position].0.clone().into())
    }

    /// The number of children, or the error of `.[]` on a scalar.
    pub fn child_count(&self) -> Fallible<usize> {
        match self {
            Self::Array(items) => Ok(items.len()),
            Self::Object(object) => Ok(object.len()),
            _ => Err(Fault::new(format!("Cannot iterate over {}", self.describe()))),
        }
    }

    /// What `.[]` yields, for a loop that is about to go through all of it.
    pub fn children(&self) -> Fallible<impl Iterator<Item = &Self>> {
        let count = self.child_count()?;
        budget::spend(count)?;
        Ok((0..count).map(|position| self.child(position).unwrap_or(&Self::Null)))
    }
}

/// The position that an index names. A negative index counts from the end.
pub(super) fn position(index: f64, len: usize) -> Option<usize> {
    let whole = index.trunc();
    let position = if whole < 0.0 { whole + len as f64 } else { whole };
    (position >= 0.0).then_some(position as usize)
}

/// The positions that a slice key covers. Fractions widen it.
pub(super) fn bounds(slice: &Object, len: usize) -> Fallible<Range<usize>> {
    let len = len as f64;
    let bound = |name, default| match slice.field(name) {
        Some(Value::Null) => Ok(default),
        Some(Value::Number(number)) => Ok(match number.float() {
            float if float.is_nan() => default,
            float if float < 0.0 => (float + len).max(0.0),
            float => float.min(len),
        }),
        _ => Err(Fault::new("Array/string slice indices must be integers")),
    };
    let start = bound("start", 0.0)? as usize;
    Ok(start..start.max(bound("end", len)?.ceil() as usize))
}

/// The positions in `items` at which `run` starts.
fn occurrences(items: &[Value], run: &[Value]) -> Fallible {
    let mut starts = List::<Value>::new();
    if !run.is_empty() {
        'windows: for (start, window) in items.windows(run.len()).enumerate() {
            for (item, wanted) in window.iter().zip(run) {
                if !item.equals(wanted)? {
                    continue 'windows;
                }
            }
            starts.push(start.into())?;
        }
    }
    Ok(starts.into())
}
