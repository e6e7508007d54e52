//! Order, equality and containment of values, and a sort whose comparison may fail.

use std::cmp::Ordering;
use std::sync::Arc;

use hermitsh_engines::Stop;

use super::{Entry, Fallible, Fault, List, MAX_DEPTH, Object, Value};
use crate::budget;

/// Two containers whose children are being compared pair by pair.
enum Ordered<'v> {
    Arrays(&'v [Value], &'v [Value]),
    Objects(List<&'v Entry>, List<&'v Entry>),
}

/// A container that is being searched for all the children of another.
enum Search<'v> {
    /// `wanted[0]` has been compared with the first `tried` items.
    Array {
        items: &'v [Value],
        wanted: &'v [Value],
        tried: usize,
    },
    Object {
        object: &'v Object,
        wanted: &'v [Entry],
    },
}

fn check_depth(depth: usize, message: &str) -> Fallible<()> {
    budget::spend(1)?;
    if depth > MAX_DEPTH { Err(Fault::new(message)) } else { Ok(()) }
}

impl Value {
    /// The place of the value's kind in jq's order, in which `false` and `true` are two kinds.
    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(truth) => 1 + u8::from(*truth),
            Self::Number(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }

    /// The order of two values, as far as it can be told without looking inside containers.
    #[inline]
    pub fn compare_shallow(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.compare(b),
            (Self::String(a), Self::String(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }

    #[inline]
    pub fn compare(&self, other: &Self) -> Fallible<Ordering> {
        if self.is_container() { self.compare_deep(other) } else { Ok(self.compare_shallow(other)) }
    }

    fn compare_deep(&self, other: &Self) -> Fallible<Ordering> {
        let mut open: Vec<(Ordered, usize)> = Vec::new();
        let mut pair = (self, other);
        loop {
            check_depth(open.len(), "Comparison too deep")?;
            match pair {
                (Self::Array(a), Self::Array(b)) => open.push((Ordered::Arrays(a, b), 0)),
                (Self::Object(a), Self::Object(b)) => {
                    let (a, b) = (a.sorted()?, b.sorted()?);
                    match a.iter().map(|entry| &*entry.0).cmp(b.iter().map(|entry| &*entry.0)) {
                        Ordering::Equal => open.push((Ordered::Objects(a, b), 0)),
                        order => return Ok(order),
                    }
                }
                (a, b) => match a.compare_shallow(b) {
                    Ordering::Equal => {}
                    order => return Ok(order),
                },
            }
            pair = loop {
                let Some((containers, next)) = open.last_mut() else { return Ok(Ordering::Equal) };
                let children = match containers {
                    Ordered::Arrays(a, b) => (a.get(*next), b.get(*next)),
                    Ordered::Objects(a, b) => (a.get(*next).map(|e| &e.1), b.get(*next).map(|e| &e.1)),
                };
                *next += 1;
                match children {
                    (Some(a), Some(b)) => break (a, b),
                    (None, None) => open.pop(),
                    (a, b) => return Ok(a.is_some().cmp(&b.is_some())),
                };
            };
        }
    }

    /// Whether two values are the same scalar, or the very same container.
    #[inline]
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(a), Self::Array(b)) => Arc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Arc::ptr_eq(a, b),
            (Self::String(a), Self::String(b)) => a == b,
            _ => self.compare_shallow(other).is_eq(),
        }
    }

    pub fn equals(&self, other: &Self) -> Fallible<bool> {
        if !self.is_container() {
            return Ok(budget::spend(1).map(|()| self.is_identical(other))?);
        }
        let mut open: Vec<(&Self, &Self, usize)> = Vec::new();
        let (mut a, mut b) = (self, other);
        loop {
            check_depth(open.len(), "Equality check too deep")?;
            match (a, b) {
                _ if a.is_identical(b) => {}
                (Self::Array(x), Self::Array(y)) if x.len() == y.len() => open.push((a, b, 0)),
                (Self::Object(x), Self::Object(y)) if x.len() == y.len() => open.push((a, b, 0)),
                _ => return Ok(false),
            }
            (a, b) = loop {
                let Some((x, y, next)) = open.last_mut() else { return Ok(true) };
                let children = match (*x, *y) {
                    (Self::Object(x), Self::Object(y)) => x.get_entry(*next).map(|(k, v)| (v, y.get(k))),
                    _ => x.child(*next).map(|child| (child, y.child(*next))),
                };
                *next += 1;
                match children {
                    Some((a, Some(b))) => break (a, b),
                    Some((_, None)) => return Ok(false),
                    None => open.pop(),
                };
            };
        }
    }

    /// jq's `contains`: substrings, and subsets at every level.
    pub fn contains(&self, other: &Self) -> Fallible<bool> {
        if self.rank() != other.rank() {
            return Err(Fault::about_both(self, other, "cannot have their containment checked"));
        }
        let mut open = Vec::new();
        let mut pair = (self, other);
        loop {
            check_depth(open.len(), "Containment check too deep")?;
            let mut found = None;
            match pair {
                (Self::Array(items), Self::Array(wanted)) => {
                    open.push(Search::Array { items, wanted, tried: 0 })
                }
                (Self::Object(object), Self::Object(wanted)) => open.push(Search::Object { object, wanted }),
                (Self::String(a), Self::String(b)) => found = Some(memchr::memmem::find(a, b).is_some()),
                (a, b) => found = Some(a.is_identical(b)),
            }
            pair = loop {
                let Some(search) = open.last_mut() else { return Ok(found == Some(true)) };
                match search.advance(found) {
                    Ok(pair) => break pair,
                    Err(verdict) => found = Some(verdict),
                }
                open.pop();
            };
        }
    }
}

impl<'v> Search<'v> {
    /// Given the answer for the last pair, gives the next pair to check, or else the verdict.
    fn advance(&mut self, found: Option<bool>) -> Result<(&'v Value, &'v Value), bool> {
        match self {
            Self::Array { items, wanted, tried } => {
                if found == Some(true) {
                    (*wanted, *tried) = (&wanted[1..], 0);
                }
                let needle = wanted.first().ok_or(true)?;
                *tried += 1;
                Ok((items.get(*tried - 1).ok_or(false)?, needle))
            }
            Self::Object { .. } if found == Some(false) => Err(false),
            Self::Object { object, wanted } => {
                let ((key, needle), rest) = wanted.split_first().ok_or(true)?;
                *wanted = rest;
                Ok((object.get(key).ok_or(false)?, needle))
            }
        }
    }
}

impl Object {
    fn get_entry(&self, position: usize) -> Option<&Entry> {
        self[..].get(position)
    }
}

/// A stable merge sort. The standard one cannot be cancelled, and panics on orders like jq's, in
/// which NaN is less than itself.
pub fn sort<T: Copy, E: From<Stop>>(
    mut items: List<T>,
    mut compare: impl FnMut(&T, &T) -> Result<Ordering, E>,
) -> Result<List<T>, E> {
    let mut merged = List::with_capacity(items.len())?;
    let mut width = 1;
    while width < items.len() {
        for runs in items.chunks(2 * width) {
            let (mut left, mut right) = runs.split_at(width.min(runs.len()));
            while let (Some(a), Some(b)) = (left.first(), right.first()) {
                let side = if compare(a, b)?.is_le() { &mut left } else { &mut right };
                merged.push(side[0])?;
                *side = &side[1..];
            }
            merged.extend(left)?;
            merged.extend(right)?;
        }
        std::mem::swap(&mut items, &mut merged);
        merged.truncate(0);
        width *= 2;
    }
    Ok(items)
}
