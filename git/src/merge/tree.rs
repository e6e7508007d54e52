//! Merging trees: each path that a side has changed is settled by itself, once renames have been followed.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use hermitsh_kernel::BoxFuture;

use super::text::Favour;
use super::{MergeOptions, Merged, Remark};
use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::tree::{Files, Item, LINK, SUBMODULE};
use crate::store::{Id, Kind};

const ATTRIBUTES: &[u8] = b".gitattributes";

/// The versions that meet at one path: the base's, ours and theirs, in that order here and everywhere.
#[derive(Clone)]
pub struct Slot {
    pub items: [Item; 3],
    /// Where each version's tree has it.
    pub origins: [Vec<u8>; 3],
    /// Whether the path itself is in dispute, however well the contents merge.
    pub is_disputed: bool,
}

impl Slot {
    pub fn new(path: &[u8], items: [Item; 3]) -> Self {
        Self { items, origins: [(); 3].map(|()| path.to_vec()), is_disputed: false }
    }
}

/// A merge that is under way.
pub struct TreeMerge<'a> {
    pub options: &'a MergeOptions,
    pub trees: [Id; 3],
    pub slots: BTreeMap<Vec<u8>, Slot>,
    /// What the three trees have at each path that a side has changed.
    originals: BTreeMap<Vec<u8>, [Item; 3]>,
    /// What the result has at the paths that are settled.
    settled: Files,
    pub merged: Merged,
}

impl TreeMerge<'_> {
    pub fn label(&self, side: usize) -> &[u8] {
        &self.options.text.labels[side]
    }

    pub fn remark(&mut self, kind: &'static str, paths: &[&[u8]], text: Vec<u8>) {
        self.merged.remarks.push(Remark {
            paths: paths.iter().map(|path| path.to_vec()).collect(),
            kind,
            text,
        });
    }

    /// Merges two submodule commits, which is possible if one descends from the other.
    async fn merge_submodule(&mut self, g: &mut Git, path: &[u8], items: [Item; 3]) -> Result<Option<Id>> {
        let mut why = " (not checked out)";
        if items[0].mode == SUBMODULE
            && let Some(mut inner) = Box::pin(g.open_nested(path)).await?
        {
            let [base, ours, theirs] = items.map(|item| item.id);
            why = " (commits not present)";
            if inner.has_object(base).await?
                && inner.has_object(ours).await?
                && inner.has_object(theirs).await?
            {
                why = "";
                for (older, newer) in [(ours, theirs), (theirs, ours)] {
                    if inner.is_ancestor(base, older).await? && inner.is_ancestor(older, newer).await? {
                        let text = cat!("Note: Fast-forwarding submodule ", path, " to ", newer);
                        self.remark("Fast forwarding submodule", &[path], text);
                        return Ok(Some(newer));
                    }
                }
            }
        }
        self.remark("CONFLICT (submodule)", &[path], cat!("Failed to merge submodule ", path, why));
        Ok(None)
    }

    async fn merge_texts(
        &mut self,
        g: &mut Git,
        path: &[u8],
        slot: &Slot,
        nesting: usize,
    ) -> Result<(Id, bool)> {
        let (mut options, mut texts) = (self.options.text.clone(), <[Data; 3]>::default());
        let has_moved = slot.origins.iter().any(|origin| *origin != slot.origins[0]);
        options.extra_marker_size += nesting;
        for (side, text) in texts.iter_mut().enumerate() {
            if slot.items[side].is_file() {
                *text = g.readable_blob(&slot.origins[side], slot.items[side].id).await?;
            }
            if has_moved {
                put!(options.labels[side], ":", slot.origins[side]);
            }
        }
        let text = g.merge_contents(path, texts, &options).await?;
        if text.is_binary {
            let [_, ours, theirs] = &options.labels;
            let warning =
                cat!("warning: Cannot merge binary files: ", path, " (", ours, " vs. ", theirs, ")");
            self.remark("CONFLICT (binary)", &[path], warning);
        }
        self.remark("Auto-merging", &[path], cat!("Auto-merging ", path));
        Ok((g.put_object(Kind::Blob, &text.bytes).await?, text.conflicts == 0))
    }

    /// Merges the modes and contents of two sides of one type, and says whether that went cleanly.
    ///
    /// `nesting` lengthens the markers of a result that may be merged again.
    pub fn merge_items<'a>(
        &'a mut self,
        g: &'a mut Git,
        path: &'a [u8],
        slot: &'a Slot,
        nesting: usize,
    ) -> BoxFuture<'a, Result<(Item, bool)>> {
        Box::pin(async move {
            let ([base, ours, theirs], text) = (slot.items, &self.options.text);
            let mode = if ours.mode == base.mode { theirs.mode } else { ours.mode };
            let modes_agree = ours.mode == theirs.mode || base.mode == ours.mode || base.mode == theirs.mode;
            let unmerged = if text.is_inner { base } else { ours };
            let id = match text.favour {
                _ if ours.id == theirs.id || base.id == ours.id => Some(theirs.id),
                _ if base.id == theirs.id => Some(ours.id),
                _ if ours.is_file() => {
                    let (id, is_clean) = self.merge_texts(g, path, slot, nesting).await?;
                    return Ok((Item { mode, id }, is_clean && modes_agree));
                }
                Some(Favour::Ours) if ours.mode == LINK => Some(ours.id),
                Some(Favour::Theirs) if ours.mode == LINK => Some(theirs.id),
                _ if ours.mode == LINK => None,
                _ => self.merge_submodule(g, path, slot.items).await?,
            };
            Ok(id.map_or((unmerged, false), |id| (Item { mode, id }, modes_agree)))
        })
    }

    /// A path beside `path` that nothing has, named after one side.
    async fn spare_path(&mut self, g: &mut Git, path: &[u8], side: usize) -> Result<Vec<u8>> {
        let stem = cat!(path, "~", self.label(side).replace("/", "_"));
        let (mut spare, mut number) = (stem.clone(), 0_usize);
        while self.slots.contains_key(&spare)
            || self.settled.contains_key(&spare)
            || self.has_directory(&spare)
            || g.item_at(self.trees[1], &spare).await?.is_some()
        {
            (spare, number) = (cat!(stem, "_", number), number + 1);
        }
        Ok(spare)
    }

    fn has_directory(&self, path: &[u8]) -> bool {
        // '0' is the byte after '/'.
        self.settled.range(cat!(path, "/")..cat!(path, "0")).any(|(_, item)| item.exists())
    }

    fn leave_unmerged(&mut self, path: Vec<u8>, item: Item, stages: [Item; 3]) {
        self.merged.is_clean = false;
        self.merged.conflicts.insert(path.clone(), stages);
        self.settled.insert(path, item);
    }

    /// Keeps both of a file and a link, or the like. A regular file is the one to move aside.
    async fn keep_both(&mut self, g: &mut Git, path: Vec<u8>, items: [Item; 3]) -> Result<()> {
        let mut places = vec![path.clone()];
        for side in [1, 2] {
            let mut place = path.clone();
            if !items[3 - side].is_file() {
                place = self.spare_path(g, &path, side).await?;
                places.push(place.clone());
            }
            let mut stages = items;
            stages[3 - side] = Item::ABSENT;
            stages[0] = if items[0].is_like(items[side]) { items[0] } else { Item::ABSENT };
            self.leave_unmerged(place, items[side], stages);
        }
        let which = if places.len() == 3 { "both" } else { "one" };
        let text =
            cat!("CONFLICT (distinct types): ", path, " had different types on each side; renamed ", which);
        let text = cat!(text, " of them so each can be recorded somewhere.");
        self.remark("CONFLICT (distinct modes)", &Vec::from_iter(places.iter().map(Vec::as_slice)), text);
        Ok(())
    }

    /// Whether a side differs from the base only in what `-X renormalize` takes out.
    async fn is_renormalized(&self, g: &mut Git, path: &[u8], pair: [Item; 2]) -> Result<bool> {
        if !self.options.text.renormalizes || pair[0].mode != pair[1].mode || !pair[0].is_file() {
            return Ok(false);
        }
        let mut texts = Vec::new();
        for item in pair {
            let bytes = g.blob(item.id).await?;
            texts.push(g.clean(path, bytes, crate::store::NULL, false).await?);
        }
        Ok(*texts[0] == *texts[1])
    }

    /// Fails if the merge has moved a file that scripts may not read to a path where they could.
    async fn check_nothing_exposed(&self, g: &mut Git) -> Result<()> {
        let all =
            self.originals.iter().flat_map(|(path, items)| items.iter().map(move |item| (item.id, path)));
        let origins = BTreeSet::from_iter(all);
        let stages =
            self.merged.conflicts.iter().flat_map(|(path, items)| items.iter().map(move |item| (path, item)));
        for (path, item) in Vec::from_iter(self.settled.iter().chain(stages)) {
            if !item.is_file() || origins.contains(&(item.id, path)) {
                continue;
            }
            let nowhere = Vec::new();
            let Some((_, origin)) = origins.range((item.id, &nowhere)..).next().filter(|it| it.0 == item.id)
            else {
                continue;
            };
            let bytes = g.blob(item.id).await?;
            if !g.withholds(path, item.id, &bytes).await {
                g.readable_blob(origin, item.id).await?;
            }
        }
        Ok(())
    }

    /// Settles a path. Those under it have been settled already.
    async fn settle(&mut self, g: &mut Git, mut path: Vec<u8>, slot: Slot) -> Result<()> {
        let (mut stages, [base, ours, theirs]) = (slot.items, slot.items);
        let (mut is_clean, is_inner) = (!slot.is_disputed, self.options.text.is_inner);
        let mut agreed = (ours == theirs || base == ours || base == theirs)
            .then_some(if base == ours { theirs } else { ours })
            .filter(|item| is_clean || item.exists() || ours == theirs);
        let kept = if ours.exists() { 1 } else { 2 };
        if agreed.is_none()
            && ours.exists() != theirs.exists()
            && is_clean
            && Box::pin(self.is_renormalized(g, &path, [base, stages[kept]])).await?
        {
            agreed = Some(Item::ABSENT);
        }
        let mut displaced = None;
        let is_blocked = self.has_directory(&path);
        if is_blocked && agreed.is_some_and(|item| !item.exists()) {
            is_clean = true;
        } else if is_blocked {
            let mut inside = self.originals.range(cat!(path, "/")..cat!(path, "0"));
            let side = if inside.any(|(_, items)| items[1].exists()) || !ours.exists() { 2 } else { 1 };
            let spare = self.spare_path(g, &path, side).await?;
            let text =
                cat!("CONFLICT (file/directory): directory in the way of ", path, " from ", self.label(side));
            self.remark(
                "CONFLICT (file/directory)",
                &[&spare, &path],
                cat!(text, "; moving it to ", spare, " instead."),
            );
            (path, displaced, is_clean) = (spare, Some(side), false);
        }
        let item = match agreed {
            Some(item) if !ours.exists() || !theirs.exists() || displaced.is_none() => item,
            _ if !ours.exists() || !theirs.exists() => {
                if !slot.is_disputed || base.id != stages[kept].id {
                    let (gone, here) = (self.label(3 - kept), self.label(kept));
                    let text = cat!(
                        "CONFLICT (modify/delete): ",
                        path,
                        " deleted in ",
                        gone,
                        " and modified in ",
                        here
                    );
                    let text = cat!(text, ".  Version ", here, " of ", path, " left in tree.");
                    self.remark("CONFLICT (modify/delete)", &[&path], text);
                }
                is_clean = false;
                if is_inner { base } else { stages[kept] }
            }
            _ if !ours.is_like(theirs) && is_inner => base,
            _ if !ours.is_like(theirs) => return Box::pin(self.keep_both(g, path, stages)).await,
            _ => {
                let (item, has_merged) = self.merge_items(g, &path, &slot, 0).await?;
                if !has_merged {
                    let kind = if base.exists() { "content" } else { "add/add" };
                    let kind = if item.mode == SUBMODULE { "submodule" } else { kind };
                    self.remark(
                        "CONFLICT (contents)",
                        &[&path],
                        cat!("CONFLICT (", kind, "): Merge conflict in ", path),
                    );
                } else if let Some(side) = displaced {
                    stages = [Item::ABSENT; 3];
                    stages[side] = item;
                }
                is_clean &= has_merged;
                item
            }
        };
        if is_clean {
            self.settled.insert(path, item);
        } else {
            self.leave_unmerged(path, item, stages);
        }
        Ok(())
    }
}

impl Git {
    /// Merges the base, our tree and theirs. Only objects are written.
    pub fn merge_trees<'a>(
        &'a mut self,
        trees: [Id; 3],
        options: &'a MergeOptions,
    ) -> BoxFuture<'a, Result<Merged>> {
        Box::pin(async move {
            let (merged, all) = (Merged::taking(trees[1], trees[1]), self.everything());
            let mut slots = BTreeMap::<_, Slot>::new();
            for side in [1, 2] {
                for change in self.diff_trees(trees[0], trees[side], &all).await? {
                    let (path, base) = (change.new.path, change.old.item);
                    self.charge(path.len() * 8 + size_of::<Slot>() * 2)?;
                    slots.entry(path).or_insert_with_key(|path| Slot::new(path, [base; 3])).items[side] =
                        change.new.item;
                }
            }
            // Lines are renormalized by the attributes that the merge brings, if the work tree has none yet.
            let rules = slots.get(ATTRIBUTES).filter(|_| options.text.renormalizes);
            let rules = rules.map(|slot| slot.items[if slot.items[1].exists() { 1 } else { 2 }]);
            if let Some(item) = rules
                && !self.exists(ATTRIBUTES).await
            {
                self.expect_attributes(&Files::from([(ATTRIBUTES.to_vec(), item)]), false);
            }
            let originals = slots.iter().map(|(path, slot)| (path.clone(), slot.items)).collect();
            let mut merge = TreeMerge { options, trees, slots, originals, settled: Files::new(), merged };
            Box::pin(merge.follow_renames(self)).await?;
            while let Some((path, slot)) = merge.slots.pop_last() {
                self.meter.tick(4).await;
                merge.settle(self, path, slot).await?;
            }
            self.expect_attributes(&Files::new(), false);
            Box::pin(merge.check_nothing_exposed(self)).await?;
            let TreeMerge { originals, mut settled, mut merged, .. } = merge;
            for (path, [_, item, _]) in originals {
                if *settled.entry(path.clone()).or_insert(Item::ABSENT) == item {
                    settled.remove(&path);
                }
            }
            merged.tree = self.edit_tree(trees[1], &settled).await?;
            merged.remarks.sort_by(|a, b| a.paths[0].cmp(&b.paths[0]));
            Ok(merged)
        })
    }
}
