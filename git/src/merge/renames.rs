//! Finding each side's renames, and bringing the versions of a renamed file together under its new name.

use std::collections::{BTreeMap, BTreeSet};

use super::directories::Vanished;
use super::tree::{Slot, TreeMerge};
use crate::diff::Change;
use crate::diff::rename::{Renames, SAME};
use crate::fail::Result;
use crate::repo::Git;
use crate::store::EMPTY_BLOB;
use crate::store::tree::Item;

/// One side's new paths, by their old ones.
pub type Renamed = BTreeMap<Vec<u8>, Vec<u8>>;

impl TreeMerge<'_> {
    /// A side's renames. As in git, a file is searched for only if the other side has something to bring to it.
    async fn renames_of(&self, g: &mut Git, side: usize, vanished: &Vanished) -> Result<Renamed> {
        let (mut changes, mut wanted) = (Vec::new(), BTreeSet::new());
        for (path, slot) in &self.slots {
            let (base, item) = (slot.items[0], slot.items[side]);
            if base.exists() != item.exists() && base.id != EMPTY_BLOB && item.id != EMPTY_BLOB {
                changes.push(Change::new(path, base, item));
            }
            if base.exists() && !item.exists() && (slot.items[3 - side] != base || vanished.matters(path)) {
                wanted.insert(path);
            }
        }
        let mut renamed = Renamed::new();
        let Some(options) = self.options.renames.filter(|_| !wanted.is_empty()) else { return Ok(renamed) };
        for options in [Renames { least: SAME, ..options }, options] {
            changes = Box::pin(g.find_renames(changes, options)).await?;
            let moves = changes.extract_if(.., |change| change.is_move());
            renamed.extend(moves.map(|change| (change.old.path, change.new.path)));
            changes.retain(|change| change.status == 'A' || wanted.contains(&change.old.path));
        }
        Ok(renamed)
    }

    pub fn slot(&mut self, path: &[u8]) -> &mut Slot {
        self.slots.entry(path.to_vec()).or_insert_with(|| Slot::new(path, [Item::ABSENT; 3]))
    }

    /// The versions that three paths hold, one for each tree.
    fn gather(&mut self, paths: [&[u8]; 3]) -> Slot {
        let items = [0, 1, 2].map(|side| self.slot(paths[side]).items[side]);
        Slot { items, origins: paths.map(<[u8]>::to_vec), is_disputed: false }
    }

    /// Handles a file that the two sides gave different names. Both names get the merged contents.
    async fn fork(&mut self, g: &mut Git, paths: [&[u8]; 3]) -> Result<()> {
        let slot = self.gather(paths);
        let (item, is_clean) = self.merge_items(g, paths[0], &slot, 1).await?;
        self.slot(paths[1]).items[1] = item;
        // What cannot be merged, such as a picture, stays as each side has it.
        if is_clean || item != slot.items[1] {
            self.slot(paths[2]).items[2] = item;
        }
        paths.iter().for_each(|path| self.slot(path).is_disputed = true);
        let text =
            cat!("CONFLICT (rename/rename): ", paths[0], " renamed to ", paths[1], " in ", self.label(1));
        let text = cat!(text, " and to ", paths[2], " in ", self.label(2), ".");
        self.remark("CONFLICT (rename/rename)", &paths, text);
        Ok(())
    }

    /// Handles a file that only `side` renamed.
    async fn follow(&mut self, g: &mut Git, side: usize, old: &[u8], new: &[u8]) -> Result<()> {
        let (other, mut paths) = (3 - side, [old; 3]);
        paths[side] = new;
        let slot = self.gather(paths);
        let (base, left) = (slot.items[0], slot.items[other]);
        let is_retyped = left.exists() && left.is_file() != slot.items[side].is_file();
        let is_taken = self.slot(new).items[other].exists() && !is_retyped;
        if !left.exists() {
            self.slot(new).is_disputed = true;
            let text = cat!("CONFLICT (rename/delete): ", old, " renamed to ", new, " in ", self.label(side));
            self.remark(
                "CONFLICT (rename/delete)",
                &[new, old],
                cat!(text, ", but deleted in ", self.label(other), "."),
            );
        } else if is_taken {
            let (item, is_clean) = self.merge_items(g, old, &slot, 1).await?;
            self.slot(new).items[side] = item;
            if !is_clean {
                let text = cat!(
                    "CONFLICT (rename involved in collision): rename of ",
                    old,
                    " -> ",
                    new,
                    " has content conflicts AND collides with another path; this may result in nested conflict markers."
                );
                self.remark("CONFLICT (rename involved in collision)", &[new, old], text);
            }
        }
        let target = self.slot(new);
        for (stage, item) in [(0, base), (other, left)] {
            if !is_taken && item.exists() && (stage == 0 || !is_retyped) {
                (target.items[stage], target.origins[stage]) = (item, old.to_vec());
            }
        }
        // A thing of another type at the old path counts as new, and so does a file that a directory brought there.
        let left = &mut self.slot(old).items;
        (left[0], left[other]) = (Item::ABSENT, if is_retyped { left[other] } else { Item::ABSENT });
        Ok(())
    }

    pub async fn follow_renames(&mut self, g: &mut Git) -> Result<()> {
        let mut vanished = [Vanished::default(), Vanished::default()];
        let mut renamed = [Renamed::new(), Renamed::new()];
        for side in [1, 2] {
            vanished[side - 1] = self.vanished_directories(g, side).await?;
            renamed[side - 1] = self.renames_of(g, side, &vanished[side - 1]).await?;
        }
        self.follow_directories(g, &vanished, &mut renamed).await?;
        // A directory's rename may have taken a file back to where it was.
        renamed.iter_mut().for_each(|renamed| renamed.retain(|old, new| old != new));
        for old in BTreeSet::from_iter(renamed.iter().flat_map(Renamed::keys)) {
            g.meter.tick(4).await;
            match (renamed[0].get(old), renamed[1].get(old)) {
                (Some(ours), Some(theirs)) if ours == theirs => {
                    self.slot(ours).items[0] = std::mem::replace(&mut self.slot(old).items[0], Item::ABSENT);
                }
                (Some(ours), Some(theirs)) => self.fork(g, [old, ours, theirs]).await?,
                (ours, theirs) => {
                    let new = ours.or(theirs).unwrap_or(old);
                    self.follow(g, if ours.is_some() { 1 } else { 2 }, old, new).await?;
                }
            }
        }
        Ok(())
    }
}
