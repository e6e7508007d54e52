//! The order in which gawk's chained hash table would hold an array's keys.
//!
//! No script should depend on it, but many print it. The hash is sdbm's; a new key goes to the front
//! of its chain; and past two keys a bucket the table grows, reinserting the keys in their order.

use super::array::Key;

const TABLE_SIZES: [usize; 5] = [13, 127, 1021, 8191, 131_071];

/// When an array's keys were added, and when gawk's table grew. Time is a count of the keys added.
///
/// Between deletions the keys are simply appended, so this is brought up to date only when it is needed.
#[derive(Clone, Default)]
pub struct History {
    /// When each key was added, by its position in the array's map. The latest keys are not here yet.
    added: Vec<u64>,
    growths: Vec<u64>,
    now: u64,
}

impl History {
    /// Records the keys that were appended to bring the map to `length`.
    fn catch_up(&mut self, length: usize) {
        while self.added.len() < length {
            self.added.push(self.now);
            if TABLE_SIZES.get(self.growths.len()).is_some_and(|size| self.added.len() >= 3 * size) {
                self.growths.push(self.now);
            }
            self.now += 1;
        }
    }

    /// Follows a `swap_remove` at `position` on a map that had `length` keys.
    pub fn swap_remove(&mut self, position: usize, length: usize) {
        self.catch_up(length);
        self.added.swap_remove(position);
    }

    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.added.capacity() * size_of::<u64>()
    }

    /// Puts the map's keys, given by position, in gawk's order.
    pub fn order(mut self, keys: Vec<&Key>) -> Vec<Key> {
        if keys.len() > 3 * TABLE_SIZES[4] {
            return keys.into_iter().cloned().collect();
        }
        self.catch_up(keys.len());
        let mut by_age: Vec<_> = self.added.into_iter().zip(keys).collect();
        by_age.sort_unstable_by_key(|(added, _)| *added);
        let sdbm =
            |hash: u32, &byte: &u8| hash.wrapping_mul(65_599).wrapping_add_signed(byte.cast_signed().into());
        let (mut waiting, mut table) = (by_age.into_iter().peekable(), Vec::new());
        for (size, outgrown) in TABLE_SIZES.into_iter().zip(self.growths.into_iter().chain([u64::MAX])) {
            while let Some((_, key)) = waiting.next_if(|(added, _)| *added < outgrown) {
                table.push((key.text().iter().fold(0, sdbm) as usize, key));
            }
            table.reverse();
            table.sort_by_key(|(hash, _)| hash % size);
        }
        table.into_iter().map(|(_, key)| key).chain(waiting.map(|(_, key)| key)).cloned().collect()
    }
}
