//! Changing values: `setpath` and `delpaths`. A container that nothing else holds changes in place.

use std::sync::Arc;

use super::access::{bounds, position};
use super::{Fallible, Fault, List, Object, Value, sort};
use crate::budget;

/// The highest index at which jq stores an element.
const MAX_INDEX: usize = (1 << 29) - 1;

/// A container from which paths are being deleted.
struct Pruning<'p> {
    value: Value,
    /// The paths through this container that have not been looked at yet, in order.
    paths: &'p [&'p [Value]],
    doomed: Vec<&'p Value>,
    key_in_parent: &'p Value,
}

impl Value {
    fn set(&mut self, key: &Self, new: Self) -> Fallible<()> {
        match (&*self, key) {
            (Self::Null, Self::String(_)) => *self = Object::default().into(),
            (Self::Null, Self::Number(_) | Self::Object(_)) => *self = List::<Self>::new().into(),
            _ => {}
        }
        match (&mut *self, key) {
            (Self::Object(object), Self::String(key)) => Arc::make_mut(object).insert(key.clone(), new)?,
            (Self::Array(items), Self::Number(index)) => {
                set_element(Arc::make_mut(items), index.float(), new)?
            }
            (Self::Array(items), Self::Object(slice)) => {
                let range = bounds(slice, items.len())?;
                let Some(middle) = new.as_array() else {
                    return Err(Fault::new("A slice of an array can only be assigned another array"));
                };
                let mut spliced = List::copy(&items[..range.start])?;
                spliced.extend(middle)?;
                spliced.extend(&items[range.end..])?;
                *self = spliced.into();
            }
            (Self::String(_), Self::Object(_)) => return Err(Fault::new("Cannot update string slices")),
            _ => {
                let (key, kind) = (key.kind(), self.kind());
                return Err(Fault::new(format!("Cannot update field at {key} index of {kind}")));
            }
        }
        Ok(())
    }

    /// Reads a child that is about to be replaced, letting go of it so that it can change in place.
    fn take(&mut self, key: &Self) -> Fallible {
        let child = self.index(key)?;
        if child.is_container() && !key.is_container() {
            self.set(key, Self::Null)?;
        }
        Ok(child)
    }

    pub fn set_path(mut self, path: &[Self], mut new: Self) -> Fallible {
        let mut parents = Vec::with_capacity(path.len());
        for key in path {
            let child = self.take(key)?;
            parents.push(std::mem::replace(&mut self, child));
        }
        for (mut parent, key) in parents.into_iter().zip(path).rev() {
            parent.set(key, new)?;
            new = parent;
        }
        Ok(new)
    }

    /// Deletes all the paths as if at once, so that deleting one does not shift another.
    pub fn delete_paths(self, paths: &[Self]) -> Fallible {
        let order = sort(List::collect(paths)?, |a, b| a.compare(b))?;
        let paths = List::gather(order.iter().map(|path| match path {
            Self::Array(_) => path.as_path(),
            _ => Err(Fault::new(format!("Path must be specified as array, not {}", path.kind()))),
        }))?;
        if paths.first().is_some_and(|path| path.is_empty()) {
            return Ok(Self::Null);
        }
        let mut parents = Vec::new();
        let mut here = Pruning { value: self, paths: &paths, doomed: Vec::new(), key_in_parent: &Self::Null };
        loop {
            let depth = parents.len();
            let Some(&first) = here.paths.first() else {
                here.value.delete_keys(&here.doomed)?;
                let Some(parent) = parents.pop() else { return Ok(here.value) };
                let done = std::mem::replace(&mut here, parent);
                here.value.set(done.key_in_parent, done.value)?;
                continue;
            };
            let key = &first[depth];
            let mut count = 1;
            while count < here.paths.len() && here.paths[count][depth].equals(key)? {
                count += 1;
            }
            let (group, rest) = here.paths.split_at(count);
            here.paths = rest;
            if group.iter().any(|path| path.len() == depth + 1) {
                here.doomed.push(key);
            } else if let value = here.value.take(key)?
                && !value.is_null()
            {
                let child = Pruning { value, paths: group, doomed: Vec::new(), key_in_parent: key };
                parents.push(std::mem::replace(&mut here, child));
            }
        }
    }

    fn delete_keys(&mut self, keys: &[&Self]) -> Fallible<()> {
        let refuse = |key: &Self, what| Fault::new(format!("Cannot delete {} {what}", key.kind()));
        match self {
            _ if keys.is_empty() => {}
            Self::Null => {}
            Self::Object(object) => {
                let names =
                    keys.iter().map(|key| key.as_text().ok_or_else(|| refuse(key, "field of object")));
                Arc::make_mut(object).remove_all(&List::gather(names)?);
            }
            Self::Array(items) => {
                let mut doomed = List::new();
                doomed.pad(items.len(), false)?;
                for key in keys {
                    let range = match key {
                        Self::Number(index) => match position(index.float(), items.len()) {
                            Some(i) if i < items.len() => i..i + 1,
                            _ => continue,
                        },
                        Self::Object(slice) => bounds(slice, items.len())?,
                        _ => return Err(refuse(key, "element of array")),
                    };
                    budget::spend(1 + range.len() / 64)?;
                    doomed[range].fill(true);
                }
                let mut doomed = doomed.iter();
                Arc::make_mut(items).retain(|_| doomed.next() != Some(&true));
            }
            _ => return Err(Fault::new(format!("Cannot delete fields from {}", self.kind()))),
        }
        Ok(())
    }
}

fn set_element(items: &mut super::Array, index: f64, new: Value) -> Fallible<()> {
    let position = match position(index, items.len()) {
        _ if index.is_nan() => return Err(Fault::new("Cannot set array element at NaN index")),
        None => return Err(Fault::new("Out of bounds negative array index")),
        Some(position) if position > MAX_INDEX => return Err(Fault::new("Array index too large")),
        Some(position) => position,
    };
    let missing = (position + 1).saturating_sub(items.len());
    items.pad(missing, Value::Null)?;
    items[position] = new;
    Ok(())
}
