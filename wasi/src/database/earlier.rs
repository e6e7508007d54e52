//! A file as it was when a reader began: the blocks of it that writers have changed since.

use std::collections::BTreeMap;

use hermitsh_kernel::{Charge, Process, Stop};

/// The size of a block, which is that of the usual page.
pub const BLOCK: usize = 4096;

pub struct Earlier {
    /// The length that the file had. It is set before the first change.
    pub size: Option<u64>,
    /// The blocks, by their offsets.
    blocks: BTreeMap<u64, Box<[u8]>>,
    charge: Charge,
}

impl Earlier {
    pub fn new(p: &Process) -> Self {
        Self { size: None, blocks: BTreeMap::new(), charge: p.meter().charge() }
    }

    /// Whether the block at `start` must be kept before it changes.
    pub fn lacks(&self, start: u64) -> bool {
        self.size.is_some_and(|size| start < size) && !self.blocks.contains_key(&start)
    }

    pub fn keep(&mut self, start: u64, block: &[u8]) -> Result<(), Stop> {
        if self.lacks(start) {
            self.charge.grow(BLOCK)?;
            self.blocks.insert(start, block.into());
        }
        Ok(())
    }

    /// Undoes the changes in bytes just read from `offset`, and says how many of them the file had. Gives `None` if
    /// nothing has changed.
    pub fn restore(&self, offset: u64, out: &mut [u8]) -> Option<usize> {
        let count = self.size?.saturating_sub(offset).min(out.len() as u64);
        for (&start, block) in self.blocks.range(offset - offset % BLOCK as u64..offset + count) {
            let (from, to) = (start.max(offset), (start + BLOCK as u64).min(offset + count));
            let kept = &block[(from - start) as usize..(to - start) as usize];
            out[(from - offset) as usize..][..kept.len()].copy_from_slice(kept);
        }
        Some(count as usize)
    }
}
