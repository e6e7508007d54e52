//! Objects: entries in insertion order, with a hash index only once there are many.

use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;

use hashbrown::HashTable;
use hermitsh_engines::Stop;

use super::{List, Text, Value};
use crate::budget;

/// Up to this many entries, a scan beats hashing the key.
const SCANNED: usize = 16;

pub type Entry = (Text, Value);

#[derive(Clone, Debug, Default)]
pub struct Object {
    entries: List<Entry>,
    index: Option<Box<Index>>,
}

/// Positions of the entries by the hash of their keys. At a fifth of their size, it goes uncharged.
#[derive(Clone, Debug)]
struct Index {
    hasher: RandomState,
    positions: HashTable<usize>,
}

impl Default for Index {
    fn default() -> Self {
        Self { hasher: hermitsh_kernel::fiber::random_state(), positions: HashTable::new() }
    }
}

impl Index {
    fn add(&mut self, entries: &[Entry], position: usize) {
        let hash = |position: &usize| self.hasher.hash_one(&*entries[*position].0);
        self.positions.insert_unique(hash(&position), position, hash);
    }
}

impl Object {
    /// Makes an object in which a repeated key keeps its first place and its last value.
    pub fn from_entries(mut entries: List<Entry>) -> Result<Self, Stop> {
        let repeats = |i: usize| entries[..i].iter().any(|(key, _)| *key == entries[i].0);
        if entries.len() <= SCANNED && !(1..entries.len()).any(repeats) {
            return Ok(Self { entries, index: None });
        }
        let mut object = Self { entries: List::with_capacity(entries.len())?, index: None };
        for (key, value) in entries.drain(..) {
            object.insert(key, value)?;
        }
        Ok(object)
    }

    /// Makes an object with a few fixed, distinct keys.
    pub fn record<const N: usize>(fields: [(&str, Value); N]) -> Self {
        let entries = Vec::from(fields.map(|(key, value)| (key.into(), value)));
        Self { entries: entries.into(), index: None }
    }

    #[inline]
    fn position(&self, key: &Text) -> Option<usize> {
        match &self.index {
            None => self.entries.iter().position(|(known, _)| known == key),
            Some(index) => {
                let hash = index.hasher.hash_one(&**key);
                index.positions.find(hash, |position| self.entries[*position].0 == *key).copied()
            }
        }
    }

    pub fn get(&self, key: &Text) -> Option<&Value> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        self.get(&name.into())
    }

    pub fn get_mut(&mut self, key: &Text) -> Option<&mut Value> {
        self.position(key).map(|position| &mut self.entries[position].1)
    }

    pub fn insert(&mut self, key: Text, value: Value) -> Result<(), Stop> {
        budget::spend(1)?;
        if let Some(slot) = self.get_mut(&key) {
            *slot = value;
            return Ok(());
        }
        self.entries.push((key, value))?;
        match &mut self.index {
            Some(index) => index.add(&self.entries, self.entries.len() - 1),
            None => self.reindex(),
        }
        Ok(())
    }

    pub fn remove_all(&mut self, keys: &[&Text]) {
        budget::note_work(keys.len() + self.len() / 8);
        let mut doomed: Vec<usize> = keys.iter().filter_map(|key| self.position(key)).collect();
        if let [gone] = doomed[..] {
            // One at a time is the usual way, so it avoids hashing every key again.
            self.entries.remove(gone);
            if let Some(index) = &mut self.index {
                index.positions.retain(|position| {
                    let keep = *position != gone;
                    *position -= usize::from(*position > gone);
                    keep
                });
            }
        } else if !doomed.is_empty() {
            doomed.sort_unstable();
            let mut positions = 0..;
            self.entries.retain(|_| positions.next().is_some_and(|i| doomed.binary_search(&i).is_err()));
            self.reindex();
        }
    }

    fn reindex(&mut self) {
        self.index = (self.len() > SCANNED).then(|| {
            let mut index = Box::<Index>::default();
            (0..self.len()).for_each(|position| index.add(&self.entries, position));
            index
        });
    }

    /// The entries in the order of their keys' code points.
    pub fn sorted(&self) -> Result<List<&Entry>, Stop> {
        let entries = List::collect(self.iter())?;
        super::sort(entries, |a, b| budget::spend(1).map(|()| a.0.cmp(&b.0)))
    }

    pub(super) fn drain_values(&mut self) -> impl Iterator<Item = Value> {
        self.index = None;
        self.entries.drain(..).map(|(_, value)| value)
    }
}

impl Deref for Object {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        super::release(self.drain_values());
    }
}
