//! Moving the index and the work tree to other contents.
//!
//! Every move is first a [`Plan`]. A missing object or a filter is found then, before any file is touched.

use std::collections::{BTreeMap, BTreeSet};

use super::files::State;
use super::filter::Direction;
use super::index::{ASSUMED_UNCHANGED, Entry, INTENDED, Index, SKIPPED};
use super::write::check_safe;
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::tree::{Files, Item, SUBMODULE};
use crate::store::{EMPTY_TREE, Id};

/// What a move is to do.
#[derive(Default)]
pub struct Moves {
    /// What the work tree gets. An absent item removes a file.
    pub files: Files,
    /// What the index gets. An absent item removes an entry.
    pub entries: BTreeMap<Vec<u8>, Entry>,
    /// Whether attributes come from the index before the work tree, as when git moves to a whole tree.
    is_whole: bool,
    /// Edited files that stay although the sparse patterns exclude them.
    left: Vec<Vec<u8>>,
}

/// Moves that [`Git::plan`] has found possible.
pub struct Plan(Moves);

impl Moves {
    /// Changes to the work tree alone.
    pub fn of_files(files: Files) -> Self {
        Self { files, ..Self::default() }
    }

    /// Changes to the index alone.
    pub fn of_index(files: Files) -> Self {
        Self { files: Files::new(), ..Self::of_both(files) }
    }

    /// The same changes to the work tree and the index, whatever the sparse patterns say.
    pub fn of_both(files: Files) -> Self {
        let entries = files.iter().map(|(path, &item)| (path.clone(), Entry::new(item))).collect();
        Self { files, entries, ..Self::default() }
    }
}

impl Plan {
    /// The files that it writes.
    pub fn writes(&self) -> impl Iterator<Item = (&Vec<u8>, &Item)> {
        self.0.files.iter().filter(|(_, item)| item.exists())
    }
}

impl Git {
    /// Fails unless each file can be written as git would write it, and no repository is in its way.
    pub async fn plan(&mut self, moves: Moves) -> Result<Plan> {
        moves.files.iter().try_for_each(|(path, item)| check_safe(path, item.mode))?;
        moves.entries.iter().try_for_each(|(path, entry)| check_safe(path, entry.item.mode))?;
        if self.config.flag("submodule.recurse") == Some(true)
            && moves.files.values().any(|item| item.mode == SUBMODULE)
        {
            self.inexact("submodule.recurse is set, but the files of submodules are left as they are");
        }
        self.expect_attributes(&moves.files, moves.is_whole);
        for (path, item) in moves.files.iter().filter(|(_, item)| item.exists() && item.mode != SUBMODULE) {
            self.check_blob(item.id).await?;
            Box::pin(self.check_stays_withheld(path, item.id)).await?;
            if item.is_file() {
                Box::pin(self.check_no_filter(path, Direction::Smudge)).await?;
            }
            if self.file_at(path).await?.is_some_and(|found| found.is_dir())
                && let Some(dir) = Box::pin(self.repository_under(path)).await?
            {
                return Err(exit!(
                    128,
                    "error: writing '",
                    path,
                    "' would delete the repository at '",
                    dir,
                    "'\nPlease move or remove it first."
                ));
            }
        }
        self.expect_attributes(&Files::new(), false);
        Ok(Plan(moves))
    }

    /// Says whether the index has changed.
    pub async fn carry_out(&mut self, index: &mut Index, Plan(moves): Plan) -> Result<bool> {
        let Moves { files, mut entries, is_whole, left } = moves;
        let forgets = is_whole && !index.resolved.is_empty();
        let removed = files.iter().filter(|(_, item)| !item.exists()).map(|(path, _)| &path[..]);
        self.remove_files(&Vec::from_iter(removed)).await?;
        self.expect_attributes(&files, is_whole);
        for (path, &item) in files.iter().filter(|(_, item)| item.exists()) {
            let stat = self.check_out(path, item).await?;
            entries
                .get_mut(path)
                .into_iter()
                .filter(|entry| entry.item == item)
                .for_each(|entry| entry.stat = stat);
        }
        self.expect_attributes(&Files::new(), false);
        for (path, &entry) in &entries {
            if entry.item.exists() { index.insert(path, entry)? } else { index.remove(path) }
        }
        if is_whole {
            index.resolved.clear();
        }
        self.note_staged_attributes(index);
        if !left.is_empty() {
            tell!(
                self,
                "warning: The following paths are not up to date and were left despite sparse patterns:\n\t",
                bstr::join("\n\t", left),
                "\n\nAfter fixing the above paths, you may want to run `git sparse-checkout reapply`."
            );
        }
        Ok(!entries.is_empty() || forgets)
    }

    /// The moves that give the index these items, and the work tree those that a sparse checkout has.
    ///
    /// The other entries at `paths` are brought in line with the sparse patterns too.
    async fn arrange(&mut self, index: &Index, updates: Files, paths: &Pathspec) -> Result<Moves> {
        let (sparse, mut moves) = (self.sparse().await?, Moves { is_whole: true, ..Moves::default() });
        for (path, &entry) in index.entries.iter().filter(|_| sparse.is_on()) {
            if updates.contains_key(path)
                || !paths.matches(path)?
                || sparse.includes(path)? != entry.is(SKIPPED)
            {
                continue;
            } else if entry.is(SKIPPED) {
                moves.files.extend((!self.exists(path).await).then(|| (path.clone(), entry.item)));
            } else if self.is_edited(path, &entry).await? {
                moves.left.push(path.clone());
                continue;
            } else {
                moves.files.insert(path.clone(), Item::ABSENT);
            }
            moves.entries.insert(path.clone(), Entry { flags: entry.flags ^ SKIPPED, ..entry });
        }
        for (path, item) in updates {
            self.charge(path.len() + size_of::<Entry>())?;
            let old = index.entries.get(&path).copied().unwrap_or(Entry::new(Item::ABSENT));
            let mut flags = if old.item == item { old.flags & ASSUMED_UNCHANGED } else { 0 };
            if !item.exists() || sparse.includes(&path)? {
                flags |= if sparse.is_on() { 0 } else { old.flags & SKIPPED };
                moves.files.insert(path.clone(), item);
            } else {
                flags |= SKIPPED;
                moves
                    .files
                    .extend((index.has(&path) && !old.is(SKIPPED)).then(|| (path.clone(), Item::ABSENT)));
            }
            moves.entries.insert(path, Entry { flags, ..Entry::new(item) });
        }
        Ok(moves)
    }

    /// Plans for the index and the work tree to hold `files` at these paths, whatever they held.
    ///
    /// An edited file whose entry has one of the flags `spared` is left alone. One that is skipped or assumed
    /// unchanged cannot be given other contents.
    pub async fn plan_reset(
        &mut self,
        index: &Index,
        files: Files,
        paths: &Pathspec,
        spared: u32,
    ) -> Result<Plan> {
        let mut updates = Files::new();
        for path in index.paths() {
            if !files.contains_key(path) && paths.matches(path)? {
                updates.insert(path.clone(), Item::ABSENT);
            }
        }
        for (path, item) in files {
            match index.entries.get(&path).filter(|entry| entry.item == item) {
                Some(entry) if entry.is(spared) || self.actual_state(&path, entry).await? == State::Clean => {
                }
                _ => drop(updates.insert(path, item)),
            }
        }
        for (path, &item) in &updates {
            if let Some(entry) = index.entries.get(path).filter(|entry| entry.item != item)
                && entry.is(SKIPPED | ASSUMED_UNCHANGED)
                && self.is_edited(path, entry).await?
            {
                return Err(exit!(128, "error: Entry '", path, "' not uptodate. Cannot merge."));
            }
        }
        let moves = self.arrange(index, updates, paths).await?;
        self.plan(moves).await
    }

    /// Makes the index and the work tree hold a tree, whatever they held.
    pub async fn reset_hard(&mut self, index: &mut Index, tree: Id) -> Result<()> {
        let all = self.everything();
        let files = self.files(tree, &all).await?;
        let plan = Box::pin(self.plan_reset(index, files, &all, SKIPPED)).await?;
        self.carry_out(index, plan).await.map(drop)
    }

    /// Plans these updates of the index and the work tree. If it `is_careful`, it fails sooner than lose a file's edits.
    pub async fn plan_updates(&mut self, index: &Index, updates: Files, is_careful: bool) -> Result<Plan> {
        let moves = Box::pin(self.arrange(index, updates, &self.everything())).await?;
        if is_careful {
            Box::pin(self.find_losses(index, &moves.files)).await?.check()?;
        }
        self.plan(moves).await
    }

    /// What changes in the index on the way from one tree to another, and the paths where it holds neither's file.
    pub async fn two_way(&mut self, index: &Index, from: Id, to: Id) -> Result<(Files, BTreeSet<Vec<u8>>)> {
        // After `clone --no-checkout` there is no index yet, which is not the same as the deletion of every file.
        let from = if index.is_unborn() { EMPTY_TREE } else { from };
        let (mut updates, mut edited, all) = (Files::new(), BTreeSet::new(), self.everything());
        for change in self.diff_trees(from, to, &all).await? {
            let (path, old, new) = (change.new.path, change.old.item, change.new.item);
            let is_intended = index.entries.get(&path).is_some_and(|entry| entry.is(INTENDED));
            if (index.item(&path) == old || !index.has(&path) && !new.exists()) && !is_intended {
                updates.insert(path, new);
            } else if index.item(&path) != new || is_intended {
                edited.insert(path);
            }
        }
        Ok((updates, edited))
    }

    /// Moves from the tree `from` to `to`, carrying local changes along, or does nothing and fails.
    ///
    /// Says whether the index has changed.
    pub async fn switch_tree(&mut self, index: &mut Index, from: Id, to: Id) -> Result<bool> {
        self.move_tree(index, from, to, "checkout").await
    }

    /// Moves the files from one commit to another in that way, and writes the index.
    pub async fn move_files(&mut self, from: Option<Id>, to: Id, verb: &str) -> Result<()> {
        let (from, to) = (self.tree_of(from).await?, self.tree_of(Some(to)).await?);
        let mut index = self.index_to_edit().await?;
        Box::pin(self.move_tree(&mut index, from, to, verb)).await?;
        self.put_index(&mut index).await
    }

    /// Does what [`Git::switch_tree`] does, where a complaint blames `verb`.
    pub async fn move_tree(&mut self, index: &mut Index, from: Id, to: Id, verb: &str) -> Result<bool> {
        let (updates, edited) = self.two_way(index, from, to).await?;
        let moves = Box::pin(self.arrange(index, updates, &self.everything())).await?;
        if let Some(complaint) = self.losses(index, &moves.files, edited, verb).await? {
            return Err(exit!(1, complaint));
        }
        let plan = self.plan(moves).await?;
        self.carry_out(index, plan).await
    }
}
