//! What a variable holds.

use std::collections::{BTreeMap, HashMap};

use foldhash::fast::FixedState;

/// What one element costs beyond its bytes.
const ELEMENT: usize = 72;

/// Which element of a variable is meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Index(i64),
    Name(Vec<u8>),
}

#[derive(Clone)]
pub enum Value {
    Scalar(Vec<u8>),
    Indexed(Indexed),
    Assoc(Box<Assoc>),
}

impl Default for Value {
    fn default() -> Self {
        Self::Scalar(Vec::new())
    }
}

#[derive(Clone, Default)]
pub struct Indexed {
    pub items: BTreeMap<i64, Vec<u8>>,
    bytes: usize,
}

/// Scripts print these in iteration order and people compare the output, so the order is bash's: by bucket
/// of its hash table, and the newest first within one.
#[derive(Clone)]
pub struct Assoc {
    items: HashMap<Vec<u8>, (i64, Vec<u8>), FixedState>,
    insertions: i64,
    /// The size that bash's table would have.
    buckets: usize,
    bytes: usize,
}

/// The sizes that bash's hash tables start with: of variables and of a new associative array, of an array that
/// was a scalar, of remembered commands, and of aliases.
pub const BUCKETS: usize = 1024;
pub const CONVERTED_BUCKETS: usize = 128;
pub const COMMAND_BUCKETS: usize = 256;
pub const ALIAS_BUCKETS: usize = 64;

/// 32-bit FNV-1 over signed bytes, as bash hashes a key.
pub fn bash_hash(key: &[u8]) -> usize {
    key.iter().fold(2_166_136_261_u32, |hash, &byte| hash.wrapping_mul(16_777_619) ^ byte as i8 as u32)
        as usize
}

impl Assoc {
    fn slot(&mut self, key: &[u8]) -> &mut Vec<u8> {
        if !self.items.contains_key(key) {
            if self.items.len() >= 2 * self.buckets {
                // Rehashing reverses each chain.
                self.items.values_mut().for_each(|(rank, _)| *rank = -*rank);
                self.buckets *= 4;
            }
            self.insertions += 1;
            self.bytes += key.len() + 2 * ELEMENT;
        }
        &mut self.items.entry(key.to_vec()).or_insert((self.insertions, Vec::new())).1
    }

    fn ordered(&self) -> Vec<(&[u8], &[u8])> {
        let mut all: Vec<_> = self.items.iter().collect();
        all.sort_by_cached_key(|(key, (rank, _))| (bash_hash(key) % self.buckets, -rank));
        all.into_iter().map(|(key, (_, value))| (&key[..], &value[..])).collect()
    }
}

impl Key {
    pub fn text(&self) -> Vec<u8> {
        match self {
            Self::Index(index) => index.to_string().into_bytes(),
            Self::Name(name) => name.clone(),
        }
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let items: BTreeMap<_, _> = (0..).zip(items).collect();
        Self::Indexed(Indexed { bytes: items.values().map(|item| item.len() + ELEMENT).sum(), items })
    }

    /// An empty associative array, which lists its keys as a table of this many buckets does in bash.
    pub fn assoc(buckets: usize) -> Self {
        Self::Assoc(Box::new(Assoc { items: HashMap::default(), insertions: 0, buckets, bytes: 0 }))
    }

    pub fn is_array(&self) -> bool {
        !matches!(self, Self::Scalar(_))
    }

    pub fn is_assoc(&self) -> bool {
        matches!(self, Self::Assoc(_))
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Scalar(text) => text.len(),
            Self::Indexed(array) => array.bytes,
            Self::Assoc(array) => array.bytes,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Indexed(array) => array.items.len(),
            Self::Assoc(array) => array.items.len(),
        }
    }

    /// One more than the highest index.
    pub fn end(&self) -> i64 {
        match self {
            Self::Indexed(array) => array.items.last_key_value().map_or(0, |(last, _)| last.wrapping_add(1)),
            other => other.len() as i64,
        }
    }

    /// What the bare name stands for: element 0.
    #[inline]
    pub fn first(&self) -> Option<&[u8]> {
        match self {
            Self::Scalar(text) => Some(text),
            _ => self.get(&Key::Index(0)),
        }
    }

    pub fn get(&self, key: &Key) -> Option<&[u8]> {
        match (self, key) {
            (Self::Scalar(text), Key::Index(0)) => Some(text),
            (Self::Indexed(array), Key::Index(index)) => array.items.get(index).map(Vec::as_slice),
            (Self::Assoc(array), Key::Name(name)) => array.items.get(name).map(|(_, value)| &value[..]),
            (Self::Assoc(_), index) => self.get(&Key::Name(index.text())),
            _ => None,
        }
    }

    /// Sets or appends to an element. Of a scalar, that is its one value.
    pub fn put(&mut self, key: &Key, text: Vec<u8>, append: bool) {
        let write = |slot: &mut Vec<u8>| {
            let before = slot.len();
            if append {
                slot.extend_from_slice(&text)
            } else {
                *slot = text
            }
            slot.len().wrapping_sub(before)
        };
        match (self, key) {
            (Self::Scalar(slot), _) => drop(write(slot)),
            (Self::Indexed(Indexed { items, bytes }), key) => {
                let index = if let Key::Index(index) = key { *index } else { 0 };
                let slot = items.entry(index).or_insert_with(|| {
                    *bytes += ELEMENT;
                    Vec::new()
                });
                *bytes = bytes.wrapping_add(write(slot));
            }
            (Self::Assoc(array), key) => {
                let growth =
                    write(if let Key::Name(name) = key { array.slot(name) } else { array.slot(&key.text()) });
                array.bytes = array.bytes.wrapping_add(growth);
            }
        }
    }

    pub fn remove(&mut self, key: &Key) {
        match (self, key) {
            (Self::Indexed(array), Key::Index(index)) => {
                array.bytes -= array.items.remove(index).map_or(0, |old| old.len() + ELEMENT);
            }
            (Self::Assoc(array), Key::Name(name)) => {
                array.bytes -=
                    array.items.remove(name).map_or(0, |(_, old)| name.len() + old.len() + 2 * ELEMENT);
            }
            _ => {}
        }
    }

    /// An empty value of the same kind.
    pub fn emptied(&self) -> Self {
        match self {
            Self::Scalar(_) => Self::default(),
            Self::Indexed(_) => Self::Indexed(Indexed::default()),
            Self::Assoc(array) => Self::assoc(array.buckets),
        }
    }

    pub fn values(&self) -> Vec<Vec<u8>> {
        match self {
            Self::Scalar(text) => vec![text.clone()],
            Self::Indexed(array) => array.items.values().cloned().collect(),
            Self::Assoc(array) => array.ordered().into_iter().map(|(_, value)| value.to_vec()).collect(),
        }
    }

    /// Each key, as text, with its value.
    pub fn pairs(&self) -> Vec<(Vec<u8>, &[u8])> {
        match self {
            Self::Scalar(text) => vec![(b"0".to_vec(), text)],
            Self::Indexed(array) => {
                array.items.iter().map(|(at, item)| (at.to_string().into(), &item[..])).collect()
            }
            Self::Assoc(array) => {
                array.ordered().into_iter().map(|(key, value)| (key.to_vec(), value)).collect()
            }
        }
    }
}

/// One element of an array literal, expanded. Its key has not been evaluated.
pub struct ArrayItem {
    pub key: Option<Vec<u8>>,
    pub append: bool,
    pub value: Vec<u8>,
}

impl ArrayItem {
    pub fn plain(value: Vec<u8>) -> Self {
        Self { key: None, append: false, value }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.value.len() + self.key.as_ref().map_or(0, Vec::len)
    }

    /// The element as one word.
    pub fn into_text(self) -> Vec<u8> {
        let Some(key) = self.key else { return self.value };
        [&b"["[..], &key, if self.append { b"]+=" } else { b"]=" }, &self.value].concat()
    }
}
