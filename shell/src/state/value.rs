//! What a variable holds: a string, an indexed array or an associative array.
//!
//! An array keeps a running total of its size, so charging for it after each change takes constant time.

use std::collections::{BTreeMap, HashMap};

use foldhash::fast::FixedState;

/// The bytes that are charged for an array element on top of its text.
const ELEMENT: usize = 72;

/// An evaluated subscript: an index, or the key of an associative array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Index(i64),
    Name(Vec<u8>),
}

/// A variable's value. A scalar behaves as an array whose only element is at index 0.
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

/// An indexed array, which may be sparse.
#[derive(Clone, Default)]
pub struct Indexed {
    pub items: BTreeMap<i64, Vec<u8>>,
    bytes: usize,
}

/// An associative array. Scripts print its keys and people compare the output, so the keys are listed in
/// bash's order: by the bucket that bash's hash table would put them in, and the newest first within a
/// bucket.
#[derive(Clone)]
pub struct Assoc {
    /// Each key's rank and value. Within a bucket, the key with the higher rank is listed first.
    items: HashMap<Vec<u8>, (i64, Vec<u8>), FixedState>,
    /// How many keys have ever been added, which is the rank of the newest.
    insertions: i64,
    /// How many buckets bash's hash table would have.
    buckets: usize,
    bytes: usize,
}

/// The initial size of bash's hash table for variables, and for a new associative array.
pub const BUCKETS: usize = 1024;
/// The initial size of bash's hash table for an associative array that was a scalar.
pub const CONVERTED_BUCKETS: usize = 128;
/// The size of bash's hash table of remembered commands.
pub const COMMAND_BUCKETS: usize = 256;
/// The size of bash's hash table of aliases.
pub const ALIAS_BUCKETS: usize = 64;

/// 32-bit FNV-1 over signed bytes, as bash hashes a key.
pub fn bash_hash(key: &[u8]) -> usize {
    key.iter().fold(2_166_136_261_u32, |hash, &byte| hash.wrapping_mul(16_777_619) ^ byte as i8 as u32)
        as usize
}

impl Assoc {
    /// The value of a key, which is added with an empty value if it is new.
    fn slot(&mut self, key: &[u8]) -> &mut Vec<u8> {
        if !self.items.contains_key(key) {
            if self.items.len() >= 2 * self.buckets {
                // Bash now moves the keys to a larger table, which reverses their order within each bucket.
                self.items.values_mut().for_each(|(rank, _)| *rank = -*rank);
                self.buckets *= 4;
            }
            self.insertions += 1;
            self.bytes += key.len() + 2 * ELEMENT;
        }
        &mut self.items.entry(key.to_vec()).or_insert((self.insertions, Vec::new())).1
    }

    /// The keys and values in the order that bash lists them.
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
    /// An indexed array of the items, from index 0.
    pub fn list(items: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let items: BTreeMap<_, _> = (0..).zip(items).collect();
        Self::Indexed(Indexed { bytes: items.values().map(|item| item.len() + ELEMENT).sum(), items })
    }

    /// An empty associative array, whose keys are listed as bash lists a hash table of this many buckets.
    pub fn assoc(buckets: usize) -> Self {
        Self::Assoc(Box::new(Assoc { items: HashMap::default(), insertions: 0, buckets, bytes: 0 }))
    }

    pub fn is_array(&self) -> bool {
        !matches!(self, Self::Scalar(_))
    }

    pub fn is_assoc(&self) -> bool {
        matches!(self, Self::Assoc(_))
    }

    /// The memory to charge for the value.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Scalar(text) => text.len(),
            Self::Indexed(array) => array.bytes,
            Self::Assoc(array) => array.bytes,
        }
    }

    /// The number of elements. A scalar has one.
    pub fn len(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Indexed(array) => array.items.len(),
            Self::Assoc(array) => array.items.len(),
        }
    }

    /// One more than the highest index, which is where `a+=(x)` appends. For an associative array, the number
    /// of elements.
    pub fn end(&self) -> i64 {
        match self {
            Self::Indexed(array) => array.items.last_key_value().map_or(0, |(last, _)| last.wrapping_add(1)),
            other => other.len() as i64,
        }
    }

    /// Element 0, which is what `$name` gives for an array.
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

    /// Sets an element, or with `append` adds to its text. A scalar ignores the key.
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

    /// A copy of each element, in the order of `"${a[@]}"`.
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

/// One expanded element of an array literal: `value`, `[key]=value` or `[key]+=value`. The key is still text,
/// since it is arithmetic only if the array is indexed.
pub struct ArrayItem {
    pub key: Option<Vec<u8>>,
    pub append: bool,
    pub value: Vec<u8>,
}

impl ArrayItem {
    /// An element without a key.
    pub fn plain(value: Vec<u8>) -> Self {
        Self { key: None, append: false, value }
    }

    /// The memory to charge for the element.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.value.len() + self.key.as_ref().map_or(0, Vec::len)
    }

    /// The element as it would be written in a literal, without quoting.
    pub fn into_text(self) -> Vec<u8> {
        let Some(key) = self.key else { return self.value };
        [&b"["[..], &key, if self.append { b"]+=" } else { b"]=" }, &self.value].concat()
    }
}
