//! A vector whose capacity is charged to the running filter.

use std::ops::{Deref, DerefMut};

use hermitsh_engines::Stop;

use crate::budget;

/// What the allocator and a shared pointer add to each list.
const OVERHEAD: usize = 64;

/// A vector that asks before it grows and gives its memory back when it is dropped.
#[derive(Debug)]
pub struct List<T>(Vec<T>);

impl<T> List<T> {
    pub fn new() -> Self {
        Vec::new().into()
    }

    pub fn with_capacity(capacity: usize) -> Result<Self, Stop> {
        budget::admit(capacity.saturating_mul(size_of::<T>()))?;
        Ok(Vec::with_capacity(capacity).into())
    }

    /// Collects items, stopping at the first failure.
    pub fn gather<E: From<Stop>>(items: impl IntoIterator<Item = Result<T, E>>) -> Result<Self, E> {
        let items = items.into_iter();
        let mut list = Self::with_capacity(items.size_hint().0)?;
        for item in items {
            // Making the item may have allocated, which this checks.
            budget::spend(1)?;
            list.push(item?)?;
        }
        Ok(list)
    }

    pub fn collect(items: impl IntoIterator<Item = T>) -> Result<Self, Stop> {
        Self::gather(items.into_iter().map(Ok))
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<(), Stop> {
        if self.0.capacity() - self.0.len() < more { self.grow(more) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<(), Stop> {
        let old = self.0.capacity();
        let wanted = self.0.len().saturating_add(more).max(old + old / 2).max(4);
        budget::admit((wanted - old).saturating_mul(size_of::<T>()))?;
        self.0.reserve_exact(wanted - self.0.len());
        budget::charge((self.0.capacity() - old) * size_of::<T>());
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result<(), Stop> {
        self.reserve(1)?;
        self.0.push(item);
        Ok(())
    }

    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    pub fn remove(&mut self, index: usize) -> T {
        self.0.remove(index)
    }

    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.0.retain(keep);
    }

    pub fn drain(&mut self, range: impl std::ops::RangeBounds<usize>) -> std::vec::Drain<'_, T> {
        self.0.drain(range)
    }

    /// Moves the items from `start` on into a list of just their size.
    pub fn split_off(&mut self, start: usize) -> Result<Self, Stop> {
        let mut tail = Self::with_capacity(self.len() - start)?;
        tail.0.extend(self.0.drain(start..));
        Ok(tail)
    }
}

impl<T: Clone> List<T> {
    pub fn copy(items: &[T]) -> Result<Self, Stop> {
        let mut list = Self::with_capacity(items.len())?;
        list.0.extend_from_slice(items);
        Ok(list)
    }

    #[inline]
    pub fn extend(&mut self, items: &[T]) -> Result<(), Stop> {
        self.reserve(items.len())?;
        self.0.extend_from_slice(items);
        Ok(())
    }

    /// Appends `count` copies of `item`.
    pub fn pad(&mut self, count: usize, item: T) -> Result<(), Stop> {
        self.reserve(count)?;
        self.0.resize(self.0.len() + count, item);
        Ok(())
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        budget::charge(OVERHEAD + items.capacity() * size_of::<T>());
        Self(items)
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        budget::refund(OVERHEAD + self.0.capacity() * size_of::<T>());
    }
}

impl<T: Clone> Clone for List<T> {
    fn clone(&self) -> Self {
        self.0.clone().into()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
