//! Sparse members, which hold only the parts of a file that are not holes, and a map of where those go.
//!
//! GNU's own format has the map in the header and in blocks after it. Its pax formats have it in records (versions 0.0
//! and 0.1), or in lines at the start of the data (1.0, which bsdtar writes too).

use std::collections::VecDeque;

use bstr::ByteSlice;
use hermitsh_kernel::{Charge, Meter, Stop};
use tar::GnuSparseHeader;

use super::pax;

pub struct Sparse {
    /// The length of the whole file.
    pub size: u64,
    /// The offset and then the length of each part that has not been passed.
    numbers: VecDeque<u64>,
    /// How far into the whole file the reading has got.
    position: u64,
    /// Whether the map is still to be read from the data.
    pub is_map_in_data: bool,
    is_damaged: bool,
    charge: Charge,
}

impl Sparse {
    pub fn new(size: Option<u64>, meter: &Meter) -> Self {
        Self {
            size: size.unwrap_or(0),
            numbers: VecDeque::new(),
            position: 0,
            is_map_in_data: false,
            is_damaged: size.is_none(),
            charge: meter.charge(),
        }
    }

    /// What the records of an extended header say, if they make the member a sparse one.
    pub fn of_records(records: &[u8], meter: &Meter) -> Result<Option<Self>, Stop> {
        let is_size = |(key, _): &(&[u8], _)| matches!(*key, b"GNU.sparse.size" | b"GNU.sparse.realsize");
        let Some((_, size)) = pax::records(records).find(is_size) else { return Ok(None) };
        let mut sparse = Self::new(decimal(size), meter);
        for (key, value) in pax::records(records) {
            match key {
                b"GNU.sparse.offset" | b"GNU.sparse.numbytes" | b"GNU.sparse.map" => {
                    value.split_str(",").try_for_each(|number| sparse.push(decimal(number)))?;
                }
                b"GNU.sparse.major" => sparse.is_map_in_data = value != b"0",
                _ => {}
            }
        }
        Ok(Some(sparse))
    }

    /// Adds a number to the map. `None` is one that could not be read.
    pub fn push(&mut self, number: Option<u64>) -> Result<(), Stop> {
        self.charge.grow(2 * size_of::<u64>())?;
        self.is_damaged |= number.is_none();
        self.numbers.extend(number);
        Ok(())
    }

    pub fn push_parts(&mut self, parts: &[GnuSparseHeader]) -> Result<(), Stop> {
        let parts = parts.iter().take_while(|part| !part.is_empty());
        parts.flat_map(|part| [part.offset(), part.length()]).try_for_each(|number| self.push(number.ok()))
    }

    /// Whether the parts are in order, lie inside the file and add up to no more than the `stored` bytes.
    pub fn is_sound(&mut self, stored: u64) -> bool {
        let (parts, odd) = self.numbers.make_contiguous().as_chunks();
        let totals = parts.iter().try_fold((0, 0), |(end, sum), &[offset, length]| {
            Some((offset.checked_add(length).filter(|_| offset >= end)?, sum + length))
        });
        !self.is_damaged
            && odd.is_empty()
            && totals.is_some_and(|(end, sum)| end <= self.size && sum <= stored)
    }

    /// How many zeros come next, and how many stored bytes follow them.
    pub fn ahead(&mut self) -> (u64, u64) {
        while let (Some(&offset), Some(&length)) = (self.numbers.front(), self.numbers.get(1)) {
            if length > 0 && self.position < offset + length {
                return (offset.saturating_sub(self.position), offset + length - self.position.max(offset));
            }
            self.numbers.drain(..2);
        }
        (self.size - self.position, 0)
    }

    /// Moves on by `count` bytes of the whole file, and gives the new position.
    pub fn advance(&mut self, count: u64) -> u64 {
        self.position += count;
        self.position
    }
}

pub fn decimal(text: &[u8]) -> Option<u64> {
    text.to_str().ok()?.parse().ok()
}
