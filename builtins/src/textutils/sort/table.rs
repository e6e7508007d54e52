//! All the lines to be sorted, and their encoded keys, each in one buffer.

use std::cmp::Ordering;

use hermitsh_kernel::{Charge, Meter, Stop};

use super::encode::Encoder;
use super::radix::{Entry, Tiebreak};

/// Two offsets and an entry, and for the worst case a share of the list of ties.
const BYTES_PER_LINE: usize = 2 * size_of::<usize>() + 2 * size_of::<Entry>();

/// Byte strings, end to end.
struct Strings {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Strings {
    fn new() -> Self {
        Self { bytes: Vec::new(), bounds: vec![0] }
    }

    #[inline]
    fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.bounds[index]..self.bounds[index + 1]]
    }

    fn keep_last(&mut self) {
        if let [.., start, end] = self.bounds[..] {
            self.bytes.drain(..start);
            self.bounds = vec![0, end - start];
        }
    }
}

pub struct Table {
    encoder: Encoder,
    lines: Strings,
    keys: Strings,
    charge: Charge,
}

impl Table {
    pub fn new(encoder: Encoder, meter: &Meter) -> Self {
        Self { encoder, lines: Strings::new(), keys: Strings::new(), charge: meter.charge() }
    }

    pub fn push(&mut self, line: &[u8], meter: &Meter) -> Result<(), Stop> {
        self.charge
            .set(self.lines.bytes.len() + line.len() + self.keys.bytes.len() + self.len() * BYTES_PER_LINE)?;
        self.lines.bytes.extend_from_slice(line);
        self.lines.bounds.push(self.lines.bytes.len());
        if self.has_keys() {
            self.encoder.encode(line, &mut self.keys.bytes, meter)?;
            self.keys.bounds.push(self.keys.bytes.len());
        }
        Ok(())
    }

    /// Forgets all lines but the last.
    pub fn keep_last(&mut self) {
        self.lines.keep_last();
        self.keys.keep_last();
    }

    pub fn clear(&mut self) {
        (self.lines, self.keys) = (Strings::new(), Strings::new());
        self.charge.shrink(self.charge.bytes());
    }

    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// The memory that sorting these lines takes.
    pub fn bytes(&self) -> usize {
        self.charge.bytes()
    }

    pub fn len(&self) -> usize {
        self.lines.bounds.len() - 1
    }

    /// Without keys, whole lines are compared as they are.
    pub fn has_keys(&self) -> bool {
        !self.encoder.keys.is_empty()
    }

    #[inline]
    pub fn line(&self, index: usize) -> &[u8] {
        self.lines.get(index)
    }

    #[inline]
    pub fn key(&self, index: usize) -> &[u8] {
        if self.has_keys() { self.keys.get(index) } else { self.line(index) }
    }

    pub fn compare(&self, one: usize, other: usize, tiebreak: Tiebreak) -> Ordering {
        let by_key = if self.has_keys() { self.key(one).cmp(self.key(other)) } else { Ordering::Equal };
        by_key.then_with(|| tiebreak.compare(self.line(one), self.line(other)))
    }
}
