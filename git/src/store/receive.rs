//! Checking a pack that came from a server, and finding the names of its objects.

use std::collections::{BTreeSet, HashMap, HashSet};

use gix_pack::data::entry::Header;
use hermitsh_kernel::Metering;

use super::pack::{Paged, apply_delta};
use super::packing::{Row, each_link};
use super::{Id, Kind, NULL};
use crate::fail::Result;
use crate::repo::{Data, Git};

/// What is known of a pack so far.
#[derive(Default)]
pub struct Survey {
    /// In the order of the pack. A delta's name is null until it is resolved.
    pub rows: Vec<Row>,
    /// The rows of the deltas that wait for each base.
    by_offset: HashMap<u64, Vec<usize>>,
    by_name: HashMap<Id, Vec<usize>>,
    /// The objects that must be there for the pack's own to be whole.
    pub needed: HashSet<Id>,
    /// The commits whose parents need not be.
    pub edge: BTreeSet<Id>,
}

impl Survey {
    /// Names the object in a row, and notes what it needs.
    fn learn(&mut self, g: &mut Git, row: usize, kind: Kind, data: &[u8]) -> Result<()> {
        let (id, known) = (g.hash(kind, data)?, self.needed.len());
        let is_cut = self.edge.contains(&id);
        g.meter.spend(if kind == Kind::Blob { 0 } else { data.len() / 32 })?;
        let mut note = |link, kind| self.needed.extend((kind != Kind::Commit || !is_cut).then_some(link));
        if !each_link(kind, data, &mut note) {
            die!("the ", kind, " ", id, " that was received is corrupt");
        }
        self.rows[row].0 = id;
        g.charge((self.needed.len() - known) * 48)
    }

    fn children(&mut self, row: usize) -> Vec<usize> {
        let (id, _, offset) = self.rows[row];
        [self.by_offset.remove(&offset), self.by_name.remove(&id)].into_iter().flatten().flatten().collect()
    }

    /// Reads the pack in `file`, whose entries end at `length`, and checks that nothing which it needs is missing.
    pub async fn take(&mut self, g: &mut Git, file: Vec<u8>, length: u64) -> Result<()> {
        let mut pack = Paged::new(file, &g.meter);
        let head = gix_pack::data::header::decode(&pack.array(&g.p, 0).await?);
        let (count, mut offset, mut whole) = (head.map_err(|_| pack.damaged())?.1, 12, Vec::new());
        for row in 0..count as usize {
            let entry = pack.entry(&g.p, offset).await?;
            let (bytes, end) = pack.inflate(&g.p, &entry).await?;
            let data = Data::new(bytes, &g.meter)?;
            g.charge(0)?;
            self.rows.push((NULL, crc32fast::hash(&pack.span(&g.p, offset, end).await?), offset));
            match entry.header {
                Header::OfsDelta { base_distance } => {
                    self.by_offset.entry(offset.wrapping_sub(base_distance)).or_default().push(row);
                }
                Header::RefDelta { base_id } => self.by_name.entry(base_id).or_default().push(row),
                other => {
                    let kind = other.as_kind().ok_or_else(|| pack.damaged())?;
                    self.learn(g, row, kind, &data)?;
                    whole.push((row, kind));
                }
            }
            offset = end;
        }
        if offset != length {
            return Err(pack.damaged());
        }
        for (root, kind) in whole {
            // A base is dropped with the last delta that waits for it.
            let mut pending = vec![(root, None::<Data>)];
            while let Some((row, base)) = pending.pop() {
                let mut children = if base.is_none() { self.children(row) } else { Vec::new() };
                if base.is_none() && children.is_empty() {
                    continue;
                }
                let entry = pack.entry(&g.p, self.rows[row].2).await?;
                let mut data = Data::new(pack.inflate(&g.p, &entry).await?.0, &g.meter)?;
                if let Some(base) = base {
                    let bytes = apply_delta(&base, &data, &g.meter)?.ok_or_else(|| pack.damaged())?;
                    data = Data::new(bytes, &g.meter)?;
                    self.learn(g, row, kind, &data)?;
                    children = self.children(row);
                }
                pending.extend(children.into_iter().map(|child| (child, Some(data.clone()))));
            }
        }
        if !self.by_offset.is_empty() || !self.by_name.is_empty() {
            die!("pack has unresolved deltas");
        }
        self.rows.iter().for_each(|row| _ = self.needed.remove(&row.0));
        for &id in &self.needed {
            if !g.has_object(id).await? && !g.store.has_promises {
                die!("did not receive expected object ", id);
            }
        }
        Ok(())
    }
}
