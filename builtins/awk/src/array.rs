//! Associative arrays, and the arena that lets them nest and be passed by reference.

use std::ops::{Index, IndexMut};

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use super::number;
use super::order::History;
use super::string::Str;
use super::value::Value;

/// What a new element is reckoned to take.
pub const ELEMENT_SIZE: usize = 96;

/// A subscript. Text that spells an integer the usual way is that integer, so `a[1]` is `a["1"]`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Integer(i64),
    Text(Str),
}

impl From<Str> for Key {
    #[inline]
    fn from(text: Str) -> Self {
        let integer = match &*text {
            b"0" => Some(0),
            [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] if text.len() <= 20 => {
                let negative = text[0] == b'-';
                text[usize::from(negative)..].iter().try_fold(0_i64, |value, &byte| {
                    let digit = i64::from(char::from(byte).to_digit(10)?);
                    value.checked_mul(10)?.checked_add(if negative { -digit } else { digit })
                })
            }
            _ => None,
        };
        integer.map_or(Self::Text(text), Self::Integer)
    }
}

impl From<usize> for Key {
    fn from(index: usize) -> Self {
        Self::Integer(index as i64)
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Str::from(text).into()
    }
}

impl Key {
    pub fn text(&self) -> Str {
        match self {
            Self::Integer(value) => number::spell(*value, &mut [0; 20]).into(),
            Self::Text(text) => text.clone(),
        }
    }

    #[inline]
    fn index(&self) -> Option<usize> {
        if let Self::Integer(value) = self { usize::try_from(*value).ok() } else { None }
    }
}

/// How an array has been used. One that stands in for an unset argument can go either way, once.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Usage {
    #[default]
    Undecided,
    Array,
    Scalar,
}

#[derive(Default)]
pub struct Array {
    /// Elements 0, 1, 2… of an array that is filled in that order. A key below its length is never in `map`.
    dense: Vec<Option<Value>>,
    dense_count: usize,
    map: IndexMap<Key, Value, FixedState>,
    /// Whether the first key was a natural number. If so, gawk lists such keys in order.
    is_indexed: bool,
    /// Kept from the first deletion on, which disturbs the order of `map`. An indexed array has none.
    history: Option<Box<History>>,
    pub usage: Usage,
    references: usize,
}

impl Array {
    pub fn len(&self) -> usize {
        self.dense_count + self.map.len()
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<&Value> {
        match key.index().and_then(|index| self.dense.get(index)) {
            Some(slot) => slot.as_ref(),
            None => self.map.get(key),
        }
    }

    /// The element at `key`. If it has to be created, its size is added to `allocated`.
    #[inline]
    pub fn entry(&mut self, key: Key, allocated: &mut usize) -> &mut Value {
        if self.len() == 0 {
            self.is_indexed = key.index().is_some();
        }
        let Some(index) = key.index().filter(|&index| self.is_indexed && index <= self.dense.len().max(1))
        else {
            return self.map.entry(key).or_insert_with(|| {
                *allocated += ELEMENT_SIZE;
                Value::Unset
            });
        };
        while self.dense.len() <= index {
            let moved = self.map.swap_remove(&Key::from(self.dense.len()));
            self.dense_count += usize::from(moved.is_some());
            self.dense.push(moved);
        }
        self.dense[index].get_or_insert_with(|| {
            self.dense_count += 1;
            *allocated += size_of::<Value>();
            Value::Unset
        })
    }

    pub fn remove(&mut self, key: &Key) -> Option<Value> {
        let Some(slot) = key.index().and_then(|index| self.dense.get_mut(index)) else {
            let length = self.map.len();
            let (position, _, removed) = self.map.swap_remove_full(key)?;
            if self.is_indexed || length == 1 {
                self.history = None;
            } else {
                self.history.get_or_insert_default().swap_remove(position, length);
            }
            return Some(removed);
        };
        let removed = slot.take()?;
        self.dense_count -= 1;
        // A queue or a sliding window would otherwise leave a trail of holes for ever.
        if self.dense.len() > 64 && self.dense_count < self.dense.len() / 4 {
            let dense = std::mem::take(&mut self.dense).into_iter().enumerate();
            self.map.extend(dense.filter_map(|(index, value)| Some((index.into(), value?))));
            self.dense_count = 0;
        }
        Some(removed)
    }

    fn dense_keys(&self) -> impl Iterator<Item = Key> {
        self.dense.iter().enumerate().filter(|(_, value)| value.is_some()).map(|(index, _)| index.into())
    }

    /// The keys, in the order of gawk's `for (k in a)`.
    pub fn keys(&self) -> Vec<Key> {
        if !self.is_indexed {
            return self.history.as_deref().cloned().unwrap_or_default().order(self.map.keys().collect());
        }
        let mut indexes: Vec<i64> = Vec::new();
        let (mut negatives, mut texts) = (Vec::new(), Vec::new());
        for key in self.map.keys() {
            match key {
                Key::Integer(index @ 0..) => indexes.push(*index),
                Key::Integer(_) => negatives.push(key.clone()),
                Key::Text(_) => texts.push(key),
            }
        }
        indexes.sort_unstable();
        let mut keys = History::default().order(texts);
        keys.extend(
            negatives.into_iter().chain(self.dense_keys()).chain(indexes.into_iter().map(Key::Integer)),
        );
        keys
    }

    fn footprint(&self) -> usize {
        let text = |value: &Value| value.string().map_or(0, Str::footprint);
        let key_text = |key: &Key| if let Key::Text(text) = key { text.footprint() } else { 0 };
        size_of::<Self>()
            + self.dense.capacity() * size_of::<Value>()
            + self.map.capacity() * (size_of::<(Key, Value)>() + 16)
            + self.history.as_deref().map_or(0, History::footprint)
            + self.dense.iter().flatten().map(text).sum::<usize>()
            + self.map.iter().map(|(key, value)| key_text(key) + text(value)).sum::<usize>()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ArrayId(usize);

/// All arrays. Each [`Value::Array`] in a variable, an element or on the stack is one reference.
#[derive(Default)]
pub struct Arrays {
    all: Vec<Array>,
    free: Vec<ArrayId>,
}

impl Arrays {
    /// A new array with one reference.
    pub fn create(&mut self) -> ArrayId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.all.push(Array::default());
            ArrayId(self.all.len() - 1)
        });
        (self[id].references, self[id].usage) = (1, Usage::Undecided);
        id
    }

    /// Copies a value, counting the reference if it is one.
    pub fn share(&mut self, value: Value) -> Value {
        if let Value::Array(id) = value {
            self[id].references += 1;
        }
        value
    }

    /// Drops a value, and an array along with the last reference to it.
    #[inline]
    pub fn release(&mut self, value: Value) {
        if let Value::Array(id) = value {
            self.release_all(vec![id]);
        }
    }

    fn release_all(&mut self, mut pending: Vec<ArrayId>) {
        while let Some(id) = pending.pop() {
            self[id].references -= 1;
            if self[id].references == 0 {
                self.empty(id, &mut pending);
                self.free.push(id);
            }
        }
    }

    pub fn clear(&mut self, id: ArrayId) {
        let mut children = Vec::new();
        self.empty(id, &mut children);
        self.release_all(children);
    }

    /// A small array keeps its storage, since `split` fills the same one for every record.
    fn empty(&mut self, id: ArrayId, children: &mut Vec<ArrayId>) {
        let array = &mut self[id];
        let values = array.dense.drain(..).flatten().chain(array.map.drain(..).map(|(_, value)| value));
        children
            .extend(values.filter_map(|value| if let Value::Array(id) = value { Some(id) } else { None }));
        (array.dense_count, array.history) = (0, None);
        array.dense.shrink_to(256);
        array.map.shrink_to(64);
    }

    /// A copy of a value that shares no array with it, at any depth.
    pub fn duplicate<E>(
        &mut self,
        mut value: Value,
        mut admit: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Value, E> {
        let mut pending = Vec::new();
        self.substitute_new(&mut value, &mut pending);
        while let Some((from, to)) = pending.pop() {
            admit(self[from].footprint())?;
            self[to].usage = self[from].usage;
            for key in self[from].keys() {
                let mut element = self[from].get(&key).cloned().unwrap_or_default();
                self.substitute_new(&mut element, &mut pending);
                *self[to].entry(key, &mut 0) = element;
            }
        }
        Ok(value)
    }

    fn substitute_new(&mut self, value: &mut Value, pending: &mut Vec<(ArrayId, ArrayId)>) {
        if let Value::Array(id) = value {
            let copy = self.create();
            pending.push((std::mem::replace(id, copy), copy));
        }
    }

    /// The size of each array.
    pub fn footprints(&self) -> impl Iterator<Item = usize> {
        self.all.iter().map(Array::footprint)
    }

    /// How many arrays and elements there are.
    pub fn population(&self) -> usize {
        self.all.iter().map(|array| 1 + array.len()).sum()
    }
}

impl Index<ArrayId> for Arrays {
    type Output = Array;

    fn index(&self, id: ArrayId) -> &Array {
        &self.all[id.0]
    }
}

impl IndexMut<ArrayId> for Arrays {
    fn index_mut(&mut self, id: ArrayId) -> &mut Array {
        &mut self.all[id.0]
    }
}
