//! The files as the patches would leave them. Nothing is written until every patch has been tried.

use std::collections::{BTreeMap, BTreeSet};

use super::Settings;
use super::edit::patched;
use super::parse::Patch;
use crate::bytes::ancestors;
use crate::fail::{Result, refuse};
use crate::repo::{Data, Git};
use crate::store::tree::{FILE, Item, LINK, SUBMODULE, canonical_mode};
use crate::store::{EMPTY_BLOB, Kind, NULL, parse_id};
use crate::work::files::State;
use crate::work::filter::Direction;
use crate::work::index::{Entry, INTENDED, Index, is_safe};

/// The files as the patches so far have left them: a mode and bytes, or nothing.
pub struct Draft {
    files: BTreeMap<Vec<u8>, Option<(u32, Data)>>,
    /// The paths that some patch renames, and which another may therefore fill.
    leaving: BTreeSet<Vec<u8>>,
    index: Option<Index>,
    in_work_tree: bool,
    /// The base, ours and theirs of each file that a three-way merge left with conflicts.
    pub conflicts: BTreeMap<Vec<u8>, [Item; 3]>,
}

/// The path that a patch copies or renames.
fn transferred<'p>(patch: &'p Patch) -> Option<&'p Vec<u8>> {
    match &patch.names {
        [Some(old), Some(new)] if patch.is_git && old != new => Some(old),
        _ => None,
    }
}

impl Draft {
    pub fn new(patches: &[Patch], index: Option<Index>, in_work_tree: bool) -> Self {
        let leaving =
            patches.iter().filter(|patch| !patch.is_copy).filter_map(transferred).cloned().collect();
        Self { files: BTreeMap::new(), leaving, index, in_work_tree, conflicts: BTreeMap::new() }
    }

    /// What is at a path, or why it cannot be patched.
    async fn current(
        &self,
        g: &mut Git,
        path: &[u8],
        is_raw: bool,
        is_old: bool,
    ) -> Result<Result<Option<(u32, Data)>, Vec<u8>>> {
        for dir in ancestors(path) {
            // What a patch reads was there before any link that another patch makes.
            let is_link = match self.files.get(dir).filter(|_| !is_old || self.files.contains_key(path)) {
                Some(file) => file.as_ref().is_some_and(|file| file.0 == LINK),
                None if !self.in_work_tree => {
                    self.index.as_ref().is_some_and(|index| index.item(dir).mode == LINK)
                }
                None => g.p.lstat(dir).await.is_ok_and(|found| found.is_symlink()),
            };
            if is_link {
                return Ok(Err(cat!("affected file '", path, "' is beyond a symbolic link")));
            }
        }
        match self.files.get(path) {
            Some(file) => Ok(Ok(file.clone())),
            None => self.original(g, path, is_raw).await,
        }
    }

    /// What was at a path before any patch.
    async fn original(
        &self,
        g: &mut Git,
        path: &[u8],
        is_raw: bool,
    ) -> Result<Result<Option<(u32, Data)>, Vec<u8>>> {
        if let Some(entry) = self.index.as_ref().and_then(|index| index.entries.get(path)) {
            if entry.item.mode == SUBMODULE {
                return Ok(Ok(Some((
                    SUBMODULE,
                    Data::new(cat!("Subproject commit ", entry.item.id, "\n"), &g.meter)?,
                ))));
            } else if self.in_work_tree
                && (entry.is(INTENDED) || matches!(g.actual_state(path, entry).await?, State::Changed(_)))
            {
                return Ok(Err(cat!(path, ": does not match index")));
            }
            return Ok(Ok(Some((entry.item.mode, g.readable_blob(path, entry.item.id).await?))));
        }
        let found = g.p.lstat(path).await.ok().filter(|found| self.index.is_none() && !found.is_dir());
        let Some(mode) = found.and_then(|found| g.mode_of(&found, 0)) else { return Ok(Ok(None)) };
        Ok(Ok(Some((
            mode,
            if is_raw { g.raw_contents(path).await? } else { g.contents(path, mode, NULL, false).await? },
        ))))
    }

    /// Tries a patch, and says what is wrong if it does not apply. Its progress goes to `log`.
    pub async fn take(
        &mut self,
        g: &mut Git,
        patch: &mut Patch<'_>,
        settings: &Settings,
        log: &mut Vec<u8>,
    ) -> Result<Option<Vec<u8>>> {
        if let Some(path) = patch.names.iter().flatten().find(|path| !is_safe(path, patch.modes[1])) {
            return Err(match settings.allows_unsafe_paths && self.index.is_none() {
                true => refuse("a patch that leads out of the working directory"),
                false => exit!(128, "error: invalid path '", path, "'"),
            });
        } else if self.index.is_none() && patch.modes.contains(&SUBMODULE) {
            // A submodule's commit is only in the index.
            return Ok(None);
        }
        for path in patch.names.iter().flatten().filter(|_| self.in_work_tree && !patch.modes.contains(&LINK))
        {
            g.check_no_filter(path, Direction::Smudge).await?;
            if self.index.is_none() {
                g.check_no_filter(path, Direction::Clean).await?;
            }
        }
        let is_raw = patch
            .hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .any(|line| line.0 != b'+' && line.1.ends_with(b"\r\n"));
        let mut found = [None, None];
        for (side, slot) in found.iter_mut().enumerate() {
            let Some(name) = &patch.names[side] else { continue };
            match self.current(g, name, is_raw, side == 0).await? {
                Ok(None) if side == 0 && patch.is_git && !self.files.contains_key(name) => break,
                Ok(file) => *slot = file,
                Err(complaint) => return Ok(Some(complaint)),
            }
        }
        // A copy or rename is of the file as it was, wherever it stands among the patches.
        let mut is_refilled = false;
        if let Some((old, drafted)) = transferred(patch).and_then(|old| self.files.get_key_value(old))
            && let Ok(Some(original)) = self.original(g, old, is_raw).await?
        {
            (found[0], is_refilled) = (Some(original), drafted.is_some());
        }
        if let Some(new) = patch.names[1].as_ref().filter(|&new| patch.names[0].as_ref() != Some(new))
            && self.leaving.contains(new)
            && !self.files.contains_key(new)
        {
            found[1] = None;
            self.files.insert(new.clone(), None);
        }
        let is_intended =
            |index: &Index| index.entries.get(patch.name()).is_some_and(|entry| entry.is(INTENDED));
        if patch.names[0].is_none() && self.index.as_ref().is_some_and(is_intended) {
            found[1] = None;
        }
        // Both sides may have added the file.
        let added = found[1].take_if(|_| settings.merge.is_some() && patch.names[0].is_none());
        let may_create = !patch.is_git && matches!(&patch.hunks[..], [only] if only.starts[0] == 0);
        let place = if self.index.is_some() { "index" } else { "working directory" };
        match (&patch.names, &found) {
            ([Some(old), _], [None, _]) if !may_create => {
                return Ok(Some(cat!(
                    old,
                    if self.index.is_some() {
                        ": does not exist in index"
                    } else {
                        ": No such file or directory"
                    }
                )));
            }
            ([old, Some(new)], [_, Some(_)]) if old.as_ref() != Some(new) => {
                return Ok(Some(cat!(new, ": already exists in ", place)));
            }
            ([_, Some(new)], [_, None])
                if self.in_work_tree
                    && added.is_none()
                    && !self.files.contains_key(new)
                    && !self.is_free(g, new, transferred(patch).filter(|_| !patch.is_copy)).await =>
            {
                return Ok(Some(cat!(new, ": already exists in working directory")));
            }
            _ => {}
        }
        let is_added_twice = added.is_some();
        let (mode, old) = found[0].take().or(added).unwrap_or((FILE, Data::default()));
        let name = &patch.names[0].as_deref().unwrap_or(patch.name()).to_vec();
        if patch.modes[0] != 0 && canonical_mode(patch.modes[0]) != mode {
            if (patch.modes[0] == LINK) != (mode == LINK) {
                return Ok(Some(cat!(name, ": wrong type")));
            }
            put!(*log, "warning: ", name, format!(" has type {mode:o}, expected {:o}\n", patch.modes[0]));
        }
        let new_mode = if patch.modes[1] == 0 { mode } else { canonical_mode(patch.modes[1]) };
        if patch.names[0].is_some() && new_mode >> 12 != mode >> 12 {
            return Ok(Some(cat!(
                format!("new mode ({new_mode:o}) of "),
                patch.name(),
                format!(" does not match old mode ({mode:o})")
            )));
        }
        let mut new = None;
        if let Some(options) = &settings.merge {
            let is_plain = patch.names[0].is_none() && !is_added_twice || patch.names[1].is_none();
            if !is_plain
                && mode != SUBMODULE
                && (!patch.hunks.is_empty() || patch.blocks.is_some() || transferred(patch).is_none())
            {
                put!(*log, if is_added_twice { "Performing three-way merge...\n" } else { "" });
                if let Some((text, stages)) =
                    Box::pin(super::merge::merged(g, patch, &old, (settings, options), log)).await?
                {
                    let stage = |id| if id == NULL { Item::ABSENT } else { Item { mode: new_mode, id } };
                    self.conflicts.extend(stages.map(|ids| (patch.name().to_vec(), ids.map(stage))));
                    new = Some(text);
                }
            }
            put!(
                *log,
                if new.is_none() && !is_added_twice { "Falling back to direct application...\n" } else { "" }
            );
        }
        if new.is_none() && !is_added_twice {
            new = patched(g, patch, &old, settings, log).await?;
        }
        if patch.names[1].is_none() && new.take_if(|new| !new.is_empty()).is_some() {
            put!(*log, "error: removal patch leaves file contents\n");
        }
        let Some(new) = new else { return Ok(Some(cat!(name, ": patch does not apply"))) };
        if !patch.is_copy && !is_refilled && patch.names[0].is_some() {
            self.files.insert(name.to_vec(), None);
        }
        self.files.extend(patch.names[1].clone().map(|name| (name, Some((new_mode, new)))));
        Ok(None)
    }

    /// Whether a new file can go here without removing anything that no patch does. It may have `left` another path.
    async fn is_free(&self, g: &mut Git, path: &[u8], left: Option<&Vec<u8>>) -> bool {
        for dir in Vec::from_iter(ancestors(path)) {
            if matches!(self.files.get(dir), Some(None)) || left.is_some_and(|left| left == dir) {
                return true;
            } else if g.p.lstat(dir).await.is_ok_and(|found| !found.is_dir()) {
                return false;
            }
        }
        !g.p.lstat(path).await.is_ok_and(|found| !found.is_dir())
    }

    /// Whether a path is a directory that holds anything which no patch removes.
    async fn is_occupied(&self, g: &mut Git, path: &[u8]) -> bool {
        let is_dir = g.p.lstat(path).await.is_ok_and(|found| found.is_dir());
        let mut pending = Vec::from_iter(is_dir.then(|| path.to_vec()));
        while let Some(dir) = pending.pop() {
            let entries = g.p.fs().read_dir(&dir).await.unwrap_or_default();
            g.p.work(1 + entries.len()).await;
            if entries.is_empty() && dir != path {
                return true;
            }
            for entry in entries {
                let inner = cat!(dir, "/", entry.name);
                if entry.metadata.is_dir() {
                    pending.push(inner);
                } else if !matches!(self.files.get(&inner), Some(None)) {
                    return true;
                }
            }
        }
        false
    }

    /// Records the files that the patches make as ones that will be added.
    pub async fn intend_to_add(&self, g: &mut Git, patches: &[Patch<'_>]) -> Result<()> {
        let mut index = g.index_to_edit().await?;
        for path in patches.iter().filter(|patch| patch.names[0].is_none()).map(Patch::name) {
            if let Some(&Some((mode, _))) = self.files.get(path).filter(|_| !index.has(path)) {
                index.insert(path, Entry { flags: INTENDED, ..Entry::new(Item { mode, id: EMPTY_BLOB }) })?;
            }
        }
        g.put_index(&mut index).await
    }

    /// Writes the files. The index stays as it was unless all of the patches `are_whole`.
    pub async fn write(&mut self, g: &mut Git, are_whole: bool) -> Result<()> {
        for (path, file) in &self.files {
            if let Some((mode, _)) = file
                && self.in_work_tree
                && *mode != SUBMODULE
                && self.is_occupied(g, path).await
            {
                let mode = format!("{mode:o}");
                return Err(exit!(
                    128,
                    "error: unable to write file '",
                    path,
                    "' mode ",
                    mode,
                    ": Directory not empty"
                ));
            }
        }
        let removed =
            Vec::from_iter(self.files.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| &path[..]));
        if let Some(index) = &mut self.index {
            removed.iter().for_each(|path| index.remove(path));
        }
        if self.in_work_tree {
            g.remove_files(&removed).await?;
        }
        for (path, file) in &self.files {
            let Some((mode, bytes)) = file.clone() else { continue };
            let mut entry = Entry::new(Item { mode, id: NULL });
            if self.in_work_tree && (mode != SUBMODULE || !g.exists(path).await) {
                let converted =
                    if entry.item.is_file() { g.smudge(path, bytes.clone()).await? } else { bytes.clone() };
                entry.stat = g.write_file(path, mode, &converted).await?;
            }
            let Some(index) = &mut self.index else { continue };
            entry.item.id =
                match bytes.strip_prefix(b"Subproject commit ").and_then(|hex| parse_id(hex.get(..40)?)) {
                    _ if mode != SUBMODULE => g.put_object(Kind::Blob, &bytes).await?,
                    id => id.ok_or_else(|| exit!(128, "error: corrupt patch for submodule ", path))?,
                };
            index.insert(path, entry)?;
            if let Some(&stages) = self.conflicts.get(path) {
                index.remove(path);
                index.conflicts.insert(path.clone(), stages);
            }
        }
        if let Some(index) = self.index.as_mut().filter(|_| are_whole) {
            g.put_index(index).await
        } else {
            Ok(())
        }
    }
}
