//! Finding out what `-i` would lose, so that it can refuse while the file is whole.
//!
//! What a filter deletes may take its comments along. Anything else that the writer cannot give back is a loss.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::jq::budget;
use crate::jq::value::{Fallible, Value};

/// What would be lost, in words that follow "would lose".
pub type Loss = Option<&'static str>;

/// What a set takes for each member.
const MEMBER_BYTES: usize = 24;

/// The same for equal scalars.
pub fn fingerprint(scalar: &Value) -> Fallible<u64> {
    let mut hasher = DefaultHasher::new();
    (scalar.kind(), &scalar.to_text()?[..]).hash(&mut hasher);
    Ok(hasher.finish())
}

/// A set of scalars. Values do not know where they came from, so one that turns up elsewhere is taken to have moved.
#[derive(Default)]
pub struct Scalars(HashSet<u64>);

impl Scalars {
    /// Adds a scalar, or every scalar in a container.
    pub fn add(&mut self, value: &Value) -> Fallible<()> {
        budget::descend()?;
        if let Ok(mut children) = value.children() {
            return children.try_for_each(|child| self.add(child));
        }
        budget::charge(MEMBER_BYTES);
        self.0.insert(fingerprint(value)?);
        Ok(())
    }

    pub fn has(&self, value: &Value) -> Fallible<bool> {
        Ok(!value.is_container() && self.0.contains(&fingerprint(value)?))
    }

    pub fn meets(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }
}

/// What the writers made of the documents that were read.
#[derive(Default)]
pub struct Trace {
    /// The addresses of the parts of YAML layouts that were written.
    written: HashSet<(usize, &'static str)>,
    /// The scalars that were written in a new place, and those that were written in the place of another.
    pub strays: Scalars,
    pub substitutes: Scalars,
    /// What a writer knows that it lost.
    pub loss: Loss,
}

/// A struct and its first field have one address, so the type is part of the key.
fn key<T>(part: &T) -> (usize, &'static str) {
    (std::ptr::from_ref(part).addr(), std::any::type_name::<T>())
}

impl Trace {
    pub fn note<T>(&mut self, part: &T) {
        if self.written.insert(key(part)) {
            budget::charge(2 * MEMBER_BYTES);
        }
    }

    pub fn has<T>(&self, part: &T) -> bool {
        self.written.contains(&key(part))
    }
}
