//! Undoing one call's changes while keeping what others changed meanwhile.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Before, Journal, Record};
use crate::fs::State;
use crate::inode::{Body, Ino, Inode};
use crate::{Data, Errno, Fs, lock, path};

/// A three-way text merge. Returns `None` if the two edits of `base` conflict.
pub type Merge = fn(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>>;

const LARGEST_MERGED: u64 = 4 << 20;

fn text(inode: &Inode) -> Option<Vec<u8>> {
    match &inode.body {
        Body::File(data) if data.size() <= LARGEST_MERGED => data.to_vec().ok(),
        _ => None,
    }
}

impl State {
    /// Reverts this call's lines in a file that someone else has edited since. `found` is the file as it was just
    /// before their edit. Returns `None` if the two cannot be merged.
    fn unmerge(&mut self, at: &[u8], before: &Before, found: Option<&Inode>, merge: Merge) -> Option<()> {
        let ino = self.tree.ino_at(at)?;
        let old = before.file.as_ref().map_or(Some(Vec::new()), |(_, inode)| text(inode))?;
        let merged = merge(&text(found?)?, &old, &text(self.tree.inode(ino).ok()?)?)?;
        self.tree.edit(ino, |inode| inode.body = Body::File(Data::from_bytes(&merged))).ok()
    }

    /// Removes a name that the call created or pointed at a new inode. A directory that still has entries stays.
    fn remove_new(&mut self, at: &[u8], before: &Before) -> Result<(), Errno> {
        let Some((parent, ino)) = self.tree.ino_at(path::dirname(at)).zip(self.tree.ino_at(at)) else {
            return Ok(());
        };
        let is_old = before.file.as_ref().is_some_and(|(old, _)| *old == ino);
        if !is_old && !self.tree.dir(ino).is_ok_and(|dir| !dir.entries.is_empty()) {
            self.tree.unlink(parent, path::basename(at))?;
            self.collect(ino);
        }
        Ok(())
    }

    /// Restores a path's old inode. `restored` maps old inode numbers to those already restored, to keep hard links.
    fn put_back(
        &mut self,
        at: &[u8],
        ino: Ino,
        old: &Inode,
        restored: &mut BTreeMap<Ino, Ino>,
    ) -> Result<(), Errno> {
        let parent = self.tree.ino_at(path::dirname(at)).ok_or(Errno::ENOENT)?;
        let name = path::basename(at);
        let present = self.tree.child(parent, name);
        let mut copy = Inode { links: u32::from(old.as_dir().is_some()), ..old.clone() };
        if let Some(dir) = old.as_dir() {
            copy.body = Body::dir(dir.source.clone());
        }
        let is_named_elsewhere = self.tree.inode(ino).is_ok_and(|inode| inode.links > copy.links);
        let now = match (present, restored.get(&ino)) {
            (Some(now), _) if now == ino || old.as_dir().is_some() && self.tree.dir(now).is_ok() => now,
            (Some(_), _) => return Err(Errno::EEXIST),
            (None, Some(&now)) => now,
            // The file was moved and is still in use under its new name, so the restored one needs a new number.
            (None, None) if is_named_elsewhere && (old.as_dir().is_some() || old.links == 1) => {
                self.lineage.next_ino()
            }
            (None, None) => ino,
        };
        if self.tree.inode(now).is_err() {
            self.tree.add(now, Arc::new(copy));
        } else {
            self.tree.edit(now, |inode| {
                let body = if old.as_dir().is_some() { inode.body.clone() } else { copy.body };
                *inode = Inode { links: inode.links, body, ..copy };
            })?;
        }
        restored.insert(ino, now);
        if present.is_none() { self.tree.link(parent, name.into(), now) } else { Ok(()) }
    }
}

impl Journal {
    /// Undoes the call's changes. Returns the paths that could not be restored without losing someone else's change.
    pub fn undo(&self, fs: &Fs, merge: Merge) -> Vec<Vec<u8>> {
        fs.write(|state| {
            let mut records = lock(&self.records);
            let mut changed = Vec::new();
            for (at, record) in records.extract_if(.., |_, record| matches!(record, Record::Tree(_))) {
                self.budget.release(super::record_cost(&at));
                if let (Record::Tree(before), true) = (record, state.epoch == self.epoch) {
                    changed.push((at, before));
                }
            }
            let mut kept = Vec::new();
            changed.retain(|(at, before)| {
                let Some(found) = &before.contested else { return true };
                let is_same = |a: Option<&Arc<Inode>>, b: Option<&Arc<Inode>>| match (a, b) {
                    (Some(a), Some(b)) => a.looks_like(b),
                    (a, b) => a.or(b).is_none(),
                };
                if !is_same(before.file.as_ref().map(|(_, inode)| inode), found.as_ref())
                    && state.unmerge(at, before, found.as_deref(), merge).is_none()
                {
                    kept.push(at.clone());
                }
                false
            });
            // A file with several names may have been noted again after it was changed through the first.
            let mut oldest = BTreeMap::<Ino, (u64, &Inode)>::new();
            for (order, (ino, inode)) in
                changed.iter().filter_map(|(_, it)| Some((it.order, it.file.as_ref()?)))
            {
                let known = oldest.entry(*ino).or_insert((order, inode));
                if order < known.0 {
                    *known = (order, inode);
                }
            }
            for (at, before) in changed.iter().rev() {
                kept.extend(state.remove_new(at, before).err().map(|_| at.clone()));
            }
            let mut restored = BTreeMap::new();
            for (at, before) in &changed {
                let is_back = match &before.file {
                    Some((ino, _)) => state.put_back(at, *ino, oldest[ino].1, &mut restored).is_ok(),
                    None => state.tree.at(at).is_none(),
                };
                match &before.base {
                    _ if !is_back => kept.extend(before.file.as_ref().map(|_| at.clone())),
                    Some(base) => state.tree.set_base(at, base.clone()),
                    None => {
                        state.tree.forget_base(at);
                        state.tree.unlist_above(at);
                    }
                }
            }
            kept
        })
    }
}
