//! The three-way merge that applying a stash needs.

use std::collections::{BTreeMap, BTreeSet};

use super::attributes::Attribute;
use super::index::Index;
use crate::bytes::{ancestors, is_binary};
use crate::diff::rename::Renames;
use crate::fail::{Result, refuse_with};
use crate::repo::Git;
use crate::store::tree::{Files, Item};
use crate::store::{Id, Kind};

const OURS: &str = "Updated upstream";
const THEIRS: &str = "Stashed changes";

#[derive(Default)]
pub struct Merged {
    /// What changes in our files. Where there is a conflict, this is for the work tree.
    pub updates: Files,
    pub conflicts: BTreeMap<Vec<u8>, [Item; 3]>,
    pub messages: Vec<u8>,
}

impl Git {
    /// The merged text, and whether it has conflicts.
    async fn merge_text(&mut self, base: &[u8], texts: [&[u8]; 2]) -> Result<(Vec<u8>, bool)> {
        let options =
            crate::merge::text::TextOptions::new(self, [b"Stash base", OURS.as_bytes(), THEIRS.as_bytes()])?;
        let merged = self.merge_lines([base, texts[0], texts[1]], &options).await?;
        Ok((merged.bytes.to_vec(), merged.conflicts > 0))
    }

    async fn merge_file(
        &mut self,
        merged: &mut Merged,
        path: &[u8],
        [base, ours, theirs]: [Item; 3],
    ) -> Result<Item> {
        if ours == theirs || base == theirs || base == ours {
            return Ok(if base == ours { theirs } else { ours });
        } else if !ours.exists() || !theirs.exists() {
            let (gone, kept, item) =
                if ours.exists() { (THEIRS, OURS, ours) } else { (OURS, THEIRS, theirs) };
            put!(
                merged.messages,
                "CONFLICT (modify/delete): ",
                path,
                " deleted in ",
                gone,
                " and modified in ",
                kept
            );
            put!(merged.messages, ".  Version ", kept, " of ", path, " left in tree.\n");
            merged.conflicts.insert(path.to_vec(), [base, ours, theirs]);
            return Ok(item);
        }
        let mode = if base.mode == ours.mode { theirs.mode } else { ours.mode };
        if ours.is_like(theirs) && (ours.id == theirs.id || base.id == theirs.id || base.id == ours.id) {
            return Ok(Item { mode, id: if base.id == ours.id { theirs.id } else { ours.id } });
        }
        let mut texts = Vec::new();
        for item in [base, ours, theirs] {
            texts.push(if item.is_file() {
                self.readable_blob(path, item.id).await?
            } else {
                Default::default()
            });
        }
        let (mut id, mut is_conflict) = (ours.id, true);
        let is_unmergeable = match self.attribute(path, "merge").await? {
            Attribute::Value(name)
                if name == b"union" || self.config.get(cat!("merge.", name, ".driver")).is_some() =>
            {
                return Err(refuse_with(
                    format_args!(
                        "merging {}, which needs the driver '{}',",
                        path.escape_ascii(),
                        name.escape_ascii()
                    ),
                    "`git stash branch NAME` applies the stash where it was made",
                ));
            }
            Attribute::Value(name) => name == b"binary",
            other => other == Attribute::Unset,
        };
        if is_unmergeable || texts.iter().any(|text| is_binary(text)) {
            put!(
                merged.messages,
                "warning: Cannot merge binary files: ",
                path,
                " (",
                OURS,
                " vs. ",
                THEIRS,
                ")\n"
            );
        } else if ours.is_file() && theirs.is_file() {
            let (text, has_conflicts) = Box::pin(self.merge_text(&texts[0], [&texts[1], &texts[2]])).await?;
            (id, is_conflict) = (self.put_object(Kind::Blob, &text).await?, has_conflicts);
        }
        put!(merged.messages, "Auto-merging ", path, "\n");
        if is_conflict {
            let kind = if base.exists() { "content" } else { "add/add" };
            put!(merged.messages, "CONFLICT (", kind, "): Merge conflict in ", path, "\n");
            merged.conflicts.insert(path.to_vec(), [base, ours, theirs]);
        }
        Ok(Item { mode: if id == ours.id && !theirs.is_file() { ours.mode } else { mode }, id })
    }

    /// Merges what changed from the tree `base` to `theirs` into the index's files. Nothing is altered yet.
    pub async fn merge_into(&mut self, index: &Index, base: Id, theirs: Id) -> Result<Merged> {
        let everything = self.everything();
        let ours = self.diff_index(base, index, &everything).await?;
        let ours = Box::pin(self.find_renames(ours, Renames::USUAL)).await?;
        let our_moves = BTreeMap::from_iter(
            ours.into_iter()
                .filter(|change| change.is_move())
                .map(|change| (change.old.path, change.new.path)),
        );
        let theirs = self.diff_trees(base, theirs, &everything).await?;
        let (mut merged, mut tangled) = (Merged::default(), BTreeSet::new());
        for change in Box::pin(self.find_renames(theirs, Renames::USUAL)).await? {
            let (from, to) = (&change.old.path, &change.new.path);
            let held_at = our_moves.get(from).unwrap_or(from);
            let path = if change.is_move() { to } else { held_at };
            if change.is_move() && held_at != to {
                merged.updates.insert(from.clone(), Item::ABSENT);
                tangled.extend((held_at != from || index.has(to) || !index.has(from)).then(|| to.clone()));
            }
            let item = self
                .merge_file(&mut merged, path, [change.old.item, index.item(held_at), change.new.item])
                .await?;
            if item != index.item(path) {
                merged.updates.insert(path.clone(), item);
            }
        }
        let stays = |path: &[u8]| index.has(path) && !merged.updates.contains_key(path);
        for (path, _) in merged.updates.iter().filter(|(_, item)| item.exists()) {
            let mut inner = index.entries.range(cat!(path, "/")..cat!(path, "0"));
            tangled.extend(
                (ancestors(path).any(stays) || inner.any(|(inner, _)| stays(inner))).then(|| path.clone()),
            );
        }
        match tangled.first() {
            Some(path) => Err(refuse_with(
                format_args!(
                    "merging the conflicting renames or file and directory at {}",
                    path.escape_ascii()
                ),
                "`git stash branch NAME` applies the stash where it was made",
            )),
            None => Ok(merged),
        }
    }
}
