//! Finding the changes and untracked files that an update of the work tree would lose.

use std::collections::BTreeSet;

use super::files::State;
use super::ignore::ignores;
use super::index::{Entry, Index, SKIPPED};
use super::untracked::Search;
use crate::bytes::ancestors;
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::tree::{Files, SUBMODULE};

/// The paths at which an update would lose something.
#[derive(Default)]
pub struct Losses {
    pub staged: BTreeSet<Vec<u8>>,
    pub edited: BTreeSet<Vec<u8>>,
    /// Directories that hold untracked files.
    pub dirs: BTreeSet<Vec<u8>>,
    /// Untracked files that it would write over.
    pub overwritten: BTreeSet<Vec<u8>>,
    /// Untracked files that it would remove.
    pub removed: BTreeSet<Vec<u8>>,
}

impl Losses {
    /// Fails for the first of them, in the words of `reset` and `read-tree`.
    pub fn check(&self) -> Result<()> {
        let untracked = "Untracked working tree file '";
        let kinds = [
            (&self.staged, "Entry '", "' would be overwritten by merge. Cannot merge."),
            (&self.edited, "Entry '", "' not uptodate. Cannot merge."),
            (&self.dirs, "Updating '", "' would lose untracked files in it"),
            (&self.overwritten, untracked, "' would be overwritten by merge."),
            (&self.removed, untracked, "' would be removed by merge."),
        ];
        let firsts =
            kinds.into_iter().filter_map(|(paths, before, after)| Some((paths.first()?, before, after)));
        firsts.min().map_or(Ok(()), |(path, before, after)| Err(exit!(128, "error: ", before, path, after)))
    }
}

impl Git {
    /// Whether anything but the entry's own file is at its path or in the way, whatever its flags say.
    pub async fn is_edited(&mut self, path: &[u8], entry: &Entry) -> Result<bool> {
        match self.file_at(path).await? {
            Some(found) if found.is_dir() => Ok(entry.item.mode != SUBMODULE),
            Some(_) => Ok(self.actual_state(path, entry).await? != State::Clean),
            None if entry.is(SKIPPED) && self.is_sparse() => Ok(false),
            None => Ok(self.file_above(path).await?.is_some()),
        }
    }

    /// A file or link where one of a path's directories should be.
    pub(super) async fn file_above<'a>(&mut self, path: &'a [u8]) -> Result<Option<&'a [u8]>> {
        for dir in ancestors(path) {
            if self.file_at(dir).await?.is_some_and(|found| !found.is_dir()) {
                return Ok(Some(dir));
            }
        }
        Ok(None)
    }

    /// The untracked files that are in the way of one at this path, above it or under it. Ignored ones do not count.
    pub async fn untracked_in_the_way(&mut self, index: &Index, path: &[u8]) -> Result<BTreeSet<Vec<u8>>> {
        if let Some(file) = self.file_above(path).await? {
            let is_untracked = !index.has(file) && !ignores(&self.ignore_rule(file, false).await?.0);
            return Ok(BTreeSet::from_iter(is_untracked.then(|| file.to_vec())));
        } else if !self.file_at(path).await?.is_some_and(|found| found.is_dir()) {
            return Ok(BTreeSet::new());
        }
        let (inside, search) =
            (Pathspec::literal(path, &self.meter), Search { standard: true, ..Search::default() });
        Ok(Box::pin(self.untracked(index, &inside, &search)).await?.untracked)
    }

    /// The changes and untracked files that these updates of the work tree would lose.
    pub(super) async fn find_losses(&mut self, index: &Index, updates: &Files) -> Result<Losses> {
        let [mut edited, mut overwritten, mut removed, mut dirs] = [const { BTreeSet::new() }; 4];
        for (path, item) in updates {
            if let Some(entry) = index.entries.get(path) {
                if self.is_edited(path, entry).await? {
                    edited.insert(path.clone());
                }
                continue;
            } else if !item.exists()
                && !index.has(path)
                && self.file_at(path).await?.is_some_and(|found| !found.is_dir())
                && !ignores(&self.ignore_rule(path, false).await?.0)
            {
                removed.insert(path.clone());
            }
            for place in ancestors(path).chain([&path[..]]).filter(|_| item.exists()) {
                let Some(found) = self.file_at(place).await? else { break };
                if !found.is_dir() {
                    if index.has(place) && !updates.contains_key(place) {
                        edited.insert(place.to_vec());
                    } else if !index.has(place) && !ignores(&self.ignore_rule(place, false).await?.0) {
                        overwritten.insert(place.to_vec());
                    }
                } else if place == path && item.mode != SUBMODULE {
                    let inner = index.entries.range(cat!(path, "/")..cat!(path, "0")).map(|(inner, _)| inner);
                    edited.extend(inner.filter(|&inner| !updates.contains_key(inner)).cloned());
                    if !self.untracked_in_the_way(index, path).await?.is_empty() {
                        dirs.insert(path.clone());
                    }
                }
            }
        }
        Ok(Losses { staged: BTreeSet::new(), edited, dirs, overwritten, removed })
    }

    /// Fails if writing these files, whatever the tracked ones hold now, would lose one that is not tracked.
    pub async fn check_untracked_kept(&mut self, index: &Index, files: &Files) -> Result<()> {
        let mut losses = Losses::default();
        for (path, _) in files.iter().filter(|(_, item)| item.exists() && item.mode != SUBMODULE) {
            let found = self.file_at(path).await?;
            if found.as_ref().is_some_and(|found| !found.is_dir()) {
                let is_lost = !index.has(path) && !ignores(&self.ignore_rule(path, false).await?.0);
                losses.overwritten.extend(is_lost.then(|| path.clone()));
            } else if let Some(first) = Box::pin(self.untracked_in_the_way(index, path)).await?.pop_first() {
                if found.is_some() {
                    losses.dirs.insert(path.clone())
                } else {
                    losses.overwritten.insert(first)
                };
            }
        }
        losses.check()
    }

    /// Git's complaint, if these updates would lose a change or an untracked file. `staged` are known to be lost.
    pub async fn losses(
        &mut self,
        index: &Index,
        updates: &Files,
        staged: BTreeSet<Vec<u8>>,
        verb: &str,
    ) -> Result<Option<Vec<u8>>> {
        let Losses { edited, dirs, overwritten, removed, .. } =
            Box::pin(self.find_losses(index, updates)).await?;
        let action = if verb == "checkout" { "switch branches" } else { verb };
        let list = |paths: &BTreeSet<Vec<u8>>| {
            paths.iter().flat_map(|path| cat!("\t", path, "\n")).collect::<Vec<_>>()
        };
        let mut text = Vec::new();
        for paths in [staged, edited].iter().filter(|paths| !paths.is_empty()) {
            put!(
                text,
                "error: Your local changes to the following files would be overwritten by ",
                verb,
                ":\n",
                list(paths)
            );
            put!(text, "Please commit your changes or stash them before you ", action, ".\n");
        }
        if !dirs.is_empty() {
            put!(
                text,
                "error: Updating the following directories would lose untracked files in them:\n",
                list(&dirs),
                "\n"
            );
        }
        for (paths, fate) in
            [(overwritten, "overwritten"), (removed, "removed")].iter().filter(|kind| !kind.0.is_empty())
        {
            put!(
                text,
                "error: The following untracked working tree files would be ",
                fate,
                " by ",
                verb,
                ":\n",
                list(paths)
            );
            put!(text, "Please move or remove them before you ", action, ".\n");
        }
        Ok((!text.is_empty()).then(|| cat!(text, "Aborting")))
    }
}
