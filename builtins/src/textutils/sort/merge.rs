//! Merges sorted inputs as they come, holding one line of each.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use hermitsh_kernel::{Charge, Child, Input, Process, Result};

use super::encode::Encoder;
use super::radix::Tiebreak;
use super::{Rules, unreadable};
use crate::textutils::inputs::without_terminator;

pub struct Source {
    pub name: Vec<u8>,
    pub input: Input,
    /// The `--compress-program` that feeds it.
    pub unpacker: Option<Child>,
}

/// The next line of a source. The greatest is the one to write first.
struct Head {
    key: Vec<u8>,
    line: Vec<u8>,
    source: usize,
    tiebreak: Tiebreak,
    charge: Charge,
}

impl Head {
    /// Moves to the source's next line, if it has one.
    async fn advance(
        &mut self,
        p: &mut Process,
        source: &mut Source,
        encoder: &Encoder,
        terminator: u8,
    ) -> Result<bool> {
        let record = source.input.next_record(p, terminator).await.map_err(unreadable(&source.name))?;
        let Some(record) = record else { return Ok(false) };
        self.line.clear();
        self.charge.grow(record.len())?;
        self.line.extend_from_slice(without_terminator(record, terminator));
        self.key.clear();
        encoder.encode(&self.line, &mut self.key, p.meter())?;
        self.charge.set(self.line.capacity() + self.key.capacity())?;
        Ok(true)
    }
}

impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_line = || self.tiebreak.compare(&self.line, &other.line);
        self.key.cmp(&other.key).then_with(by_line).then(self.source.cmp(&other.source)).reverse()
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}

/// Writes the least first line of the sources each time, whether or not they are really sorted.
pub async fn merge(p: &mut Process, sources: &mut [Source], encoder: &Encoder, rules: Rules) -> Result<()> {
    let Rules { tiebreak, unique, terminator } = rules;
    let mut heads = BinaryHeap::new();
    for (source, input) in sources.iter_mut().enumerate() {
        let mut head =
            Head { key: Vec::new(), line: Vec::new(), source, tiebreak, charge: p.meter().charge() };
        if head.advance(p, input, encoder, terminator).await? {
            heads.push(head);
        }
    }
    let (mut previous, mut charge) = (None::<Vec<u8>>, p.meter().charge());
    while let Some(mut head) = heads.peek_mut() {
        let identity = if encoder.keys.is_empty() { &head.line } else { &head.key };
        if previous.as_ref() != Some(identity) {
            p.out().extend_from_slice(&head.line);
            p.out().push(terminator);
            if unique {
                charge.set(charge.bytes().max(identity.len()))?;
                previous.get_or_insert_default().clone_from(identity);
            }
        }
        p.drain().await?;
        let source = &mut sources[head.source];
        if !head.advance(p, source, encoder, terminator).await? {
            PeekMut::pop(head);
        }
    }
    Ok(())
}
