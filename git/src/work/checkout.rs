//! Writing the work tree: single files, and moves from one tree to another that lose nothing.

use std::collections::BTreeSet;

use hermitsh_kernel::Errno;

use super::files::State;
use super::ignore::ignores;
use super::index::{Entry, INTENDED, Index, SKIPPED, Stat, is_safe};
use super::untracked::Search;
use crate::bytes::ancestors;
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::Id;
use crate::store::tree::{Files, Item, LINK, PROGRAM, SUBMODULE};

fn check_safe(path: &[u8], mode: u32) -> Result<()> {
    if is_safe(path, mode) { Ok(()) } else { Err(exit!(128, "error: invalid path '", path, "'")) }
}

impl Git {
    /// Removes a file, or a directory and all in it.
    pub async fn remove_all(&mut self, top: &[u8]) -> Result<(), Errno> {
        let mut pending = vec![(top.to_vec(), false)];
        while let Some((path, is_emptied)) = pending.pop() {
            if is_emptied {
                self.p.fs().rmdir(&path).await?;
            } else if self.p.lstat(&path).await?.is_dir() {
                let entries = self.p.fs().read_dir(&path).await?;
                pending.push((path.clone(), true));
                pending.extend(entries.iter().map(|entry| (cat!(path, "/", entry.name), false)));
            } else {
                self.p.fs().unlink(&path).await?;
            }
        }
        self.forget_listings();
        Ok(())
    }

    /// Removes a tracked file, and the directories that this leaves empty.
    pub async fn remove_file(&mut self, path: &[u8]) -> Result<()> {
        check_safe(path, 0)?;
        for dir in ancestors(path) {
            if !self.p.lstat(dir).await.is_ok_and(|found| found.is_dir()) {
                return Ok(());
            }
        }
        self.forget_listings();
        match self.p.fs().unlink(path).await {
            Ok(()) | Err(Errno::ENOENT) => {}
            Err(Errno::EISDIR) => drop(self.p.fs().rmdir(path).await),
            Err(errno) => die!("unable to unlink '", path, "': ", errno),
        }
        for dir in ancestors(path).rev().filter(|&dir| !self.prefix.starts_with(&cat!(dir, "/"))) {
            if !self.p.fs().read_dir(dir).await.is_ok_and(|left| left.is_empty())
                || self.p.fs().rmdir(dir).await.is_err()
            {
                break;
            }
        }
        Ok(())
    }

    async fn place(&mut self, path: &[u8], mode: u32, bytes: &[u8]) -> Result<Stat, Errno> {
        for dir in ancestors(path).chain((mode == SUBMODULE).then_some(path)) {
            match self.p.lstat(dir).await {
                Ok(found) if found.is_dir() => continue,
                Ok(_) => self.p.fs().unlink(dir).await?,
                Err(_) => {}
            }
            self.p.fs().mkdir(dir, 0o777).await?;
        }
        let is_link = mode == LINK && self.config.flag("core.symlinks") != Some(false);
        if mode != SUBMODULE && self.p.lstat(path).await.is_ok_and(|old| old.is_dir() || is_link) {
            self.remove_all(path).await?;
        }
        self.p.work(bytes.len() / 64).await;
        let fs = self.p.fs();
        match mode {
            SUBMODULE => {}
            _ if is_link => fs.symlink(bytes, path).await?,
            _ => fs.replace(path, bytes, if mode == PROGRAM { 0o777 } else { 0o666 } & !fs.umask()).await?,
        }
        Ok(Stat::of(&self.p.lstat(path).await?))
    }

    /// Puts bytes at a path, in place of whatever is in the way. No link is followed.
    pub async fn write_file(&mut self, path: &[u8], mode: u32, bytes: &[u8]) -> Result<Stat> {
        check_safe(path, mode)?;
        self.forget_listings();
        Box::pin(self.place(path, mode, bytes))
            .await
            .map_err(|errno| fatal!("unable to create file ", path, ": ", errno))
    }

    /// Writes a blob to the work tree, and gives its entry.
    pub async fn check_out(&mut self, path: &[u8], item: Item) -> Result<Entry> {
        let mut bytes = if item.mode == SUBMODULE { Default::default() } else { self.blob(item.id).await? };
        if item.is_file() {
            bytes = Box::pin(self.smudge(path, bytes)).await?;
        }
        Ok(Entry { stat: self.write_file(path, item.mode, &bytes).await?, ..Entry::new(item) })
    }

    /// Makes both the index and the work tree hold these items, or nothing for an absent one.
    pub async fn update(&mut self, index: &mut Index, updates: &Files) -> Result<()> {
        updates.iter().try_for_each(|(path, item)| check_safe(path, item.mode))?;
        for (path, _) in updates.iter().rev().filter(|(_, item)| !item.exists()) {
            index.remove(path);
            self.remove_file(path).await?;
        }
        for (path, &item) in updates.iter().filter(|(_, item)| item.exists()) {
            let is_skipped =
                index.entries.get(path).is_some_and(|old| old.is(SKIPPED)) && !self.exists(path).await;
            let entry = if is_skipped {
                Entry { flags: SKIPPED, ..Entry::new(item) }
            } else {
                self.check_out(path, item).await?
            };
            index.insert(path, entry)?;
        }
        Ok(())
    }

    /// Makes the index and the work tree hold a tree at these paths, whatever they held.
    pub async fn reset_hard(&mut self, index: &mut Index, tree: Id, paths: &Pathspec) -> Result<()> {
        let files = self.files(tree, paths).await?;
        let mut updates = Files::new();
        for path in index.paths() {
            if !files.contains_key(path) && paths.matches(path)? {
                updates.insert(path.clone(), Item::ABSENT);
            }
        }
        for (path, item) in files {
            match index.entries.get(&path) {
                Some(entry) if entry.item == item && self.state(&path, entry).await? == State::Clean => {}
                _ => drop(updates.insert(path, item)),
            }
        }
        self.update(index, &updates).await
    }

    /// Git's complaint, if these updates would lose a change or an untracked file. `staged` are known to be lost.
    pub async fn losses(
        &mut self,
        index: &Index,
        updates: &Files,
        staged: BTreeSet<Vec<u8>>,
        verb: &str,
    ) -> Result<Option<Vec<u8>>> {
        let [mut edited, mut overwritten, mut removed, mut dirs] = [const { BTreeSet::new() }; 4];
        for (path, item) in updates {
            if let Some(entry) = index.entries.get(path) {
                if entry.item.mode != SUBMODULE && matches!(self.state(path, entry).await?, State::Changed(_))
                {
                    edited.insert(path.clone());
                }
                continue;
            } else if !item.exists()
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
                    let (inside, search) = (
                        Pathspec::literal(path, &self.meter),
                        Search { standard: true, ..Search::default() },
                    );
                    if !Box::pin(self.untracked(index, &inside, &search)).await?.untracked.is_empty() {
                        dirs.insert(path.clone());
                    }
                }
            }
        }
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

    /// Moves from the tree `from` to `to`, carrying local changes along, or does nothing and fails.
    pub async fn switch_tree(&mut self, index: &mut Index, from: Id, to: Id) -> Result<()> {
        let (mut updates, mut edited) = (Files::new(), BTreeSet::new());
        for change in self.diff_trees(from, to, &self.everything()).await? {
            let (path, old, new) = (change.new.path, change.old.item, change.new.item);
            let is_intended = index.entries.get(&path).is_some_and(|entry| entry.is(INTENDED));
            if (index.item(&path) == old || !index.has(&path) && !new.exists()) && !is_intended {
                updates.insert(path, new);
            } else if index.item(&path) != new || is_intended {
                edited.insert(path);
            }
        }
        match self.losses(index, &updates, edited, "checkout").await? {
            Some(complaint) => Err(exit!(1, complaint)),
            None => self.update(index, &updates).await,
        }
    }
}
