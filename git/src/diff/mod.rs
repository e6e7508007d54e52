//! What differs between trees, the index and the work tree, and how that is shown.

pub mod combined;
mod dirstat;
pub mod drivers;
mod external;
pub mod flags;
mod languages;
mod lines;
mod moved;
pub mod options;
mod patch;
pub mod print;
mod refine;
pub mod rename;
mod sheet;
pub mod stat;
pub mod whitespace;
mod words;

use std::cmp::Ordering;

use self::options::{Depth, Options};
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::{Data, Git};
use crate::store::tree::{Files, Item, SUBMODULE, TREE};
use crate::store::{Id, NULL};
use crate::work::files::State;
use crate::work::index::{Entry, INTENDED, Index};
use crate::work::submodules::Dirt;

#[derive(Clone)]
pub struct Side {
    pub path: Vec<u8>,
    pub item: Item,
    pub source: Source,
}

/// Where a side's bytes are.
#[derive(Clone)]
pub enum Source {
    Store,
    /// In the work tree, where the index has this blob.
    Disk(Id),
    Memory(Data),
    /// A submodule in the work tree.
    Submodule(Dirt),
}

#[derive(Clone)]
pub struct Change {
    pub old: Side,
    pub new: Side,
    /// One of `ACDMRTU`. While renames are sought, a file that has been rewritten has `B`.
    pub status: char,
    /// How alike the sides of a rename or copy are, or how unlike those of a rewrite, in percent.
    pub score: u64,
}

impl Change {
    pub fn new(path: &[u8], old: Item, new: Item) -> Self {
        let status = match (old.exists(), new.exists()) {
            (false, false) => 'U',
            (false, true) => 'A',
            (true, false) => 'D',
            _ if old.is_like(new) => 'M',
            _ => 'T',
        };
        let side = |item| Side { path: path.to_vec(), item, source: Source::Store };
        Self { old: side(old), new: side(new), status, score: 0 }
    }

    pub fn unmerged(path: &[u8]) -> Self {
        Self::new(path, Item::ABSENT, Item::ABSENT)
    }

    /// What has happened inside it, if it is a submodule that was looked into.
    pub fn dirt(&self) -> Option<Dirt> {
        if let Source::Submodule(dirt) = self.new.source { Some(dirt) } else { None }
    }

    /// Whether it is shown as all of the old lines removed and all of the new ones added.
    pub fn is_rewrite(&self) -> bool {
        self.status == 'M' && self.score > 0
    }

    /// Whether it is in its list only as a possible source of copies.
    pub fn is_unchanged(&self) -> bool {
        self.status == 'M'
            && self.old.item == self.new.item
            && matches!((&self.old.source, &self.new.source), (Source::Store, Source::Store))
    }

    pub fn is_move(&self) -> bool {
        matches!(self.status, 'R' | 'C')
    }
}

fn item(files: &Files, path: &[u8]) -> Item {
    files.get(path).copied().unwrap_or(Item::ABSENT)
}

fn merged_entry<'a>((path, entry): (&'a Vec<u8>, &Entry)) -> (&'a [u8], Entry, bool) {
    (path, *entry, false)
}

/// An unmerged file is compared with our side.
fn unmerged_entry<'a>((path, stages): (&'a Vec<u8>, &[Item; 3])) -> (&'a [u8], Entry, bool) {
    (path, Entry::new(stages[1]), true)
}

fn sorted(mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by(|a, b| a.new.path.cmp(&b.new.path));
    changes
}

/// Adds those of the old side's files that have not changed, as sources of copies.
pub fn add_unchanged(changes: &mut Vec<Change>, mut files: Files) {
    for change in &*changes {
        files.remove(&change.old.path);
    }
    changes.extend(files.iter().map(|(path, &item)| Change::new(path, item, item)));
    *changes = sorted(std::mem::take(changes));
}

impl Git {
    pub async fn side_bytes(&mut self, side: &Side) -> Result<Data> {
        match &side.source {
            _ if !side.item.exists() || side.item.mode == TREE => Ok(Data::default()),
            source if side.item.mode == SUBMODULE => {
                let is_dirty = matches!(source, Source::Submodule(dirt) if dirt.is_dirty());
                Data::new(
                    cat!("Subproject commit ", side.item.id, if is_dirty { "-dirty\n" } else { "\n" }),
                    &self.meter,
                )
            }
            Source::Store | Source::Submodule(_) => self.blob(side.item.id).await,
            Source::Disk(old) => Box::pin(self.true_contents(&side.path, side.item.mode, *old)).await,
            Source::Memory(bytes) => Ok(bytes.clone()),
        }
    }

    /// Compares two trees, without reading the subtrees that they share.
    pub async fn diff_trees(&mut self, old: Id, new: Id, paths: &Pathspec) -> Result<Vec<Change>> {
        self.walk_trees([old, new], paths, Depth::Files).await
    }

    /// Compares two trees, and lists whatever else the options need: subtrees, or the sources of copies.
    pub async fn tree_changes(
        &mut self,
        old: Id,
        new: Id,
        paths: &Pathspec,
        options: &Options,
    ) -> Result<Vec<Change>> {
        let mut changes = self.walk_trees([old, new], paths, options.depth).await?;
        if options.copies_harder {
            let files = Box::pin(self.files(old, paths)).await?;
            add_unchanged(&mut changes, files);
        }
        Ok(changes)
    }

    async fn walk_trees(
        &mut self,
        [old, new]: [Id; 2],
        paths: &Pathspec,
        depth: Depth,
    ) -> Result<Vec<Change>> {
        let tree = |id| Item { mode: TREE, id };
        let (mut changes, mut pending) = (Vec::new(), vec![(Vec::new(), tree(old), tree(new))]);
        while let Some((path, old, new)) = pending.pop() {
            if old.mode != TREE && new.mode != TREE {
                changes.extend(paths.matches(&path)?.then(|| Change::new(&path, old, new)));
                self.charge(path.len() * 2)?;
                continue;
            } else if old == new || !paths.reaches(&path) {
                continue;
            } else if let Some(name) = path.strip_suffix(b"/").filter(|_| depth != Depth::Files) {
                changes.push(Change::new(name, old, new));
                self.charge(path.len() * 2)?;
                if depth == Depth::Top {
                    continue;
                }
            }
            let mut old = if old.exists() { self.entries(old.id, &path).await? } else { Vec::new() };
            let mut new = if new.exists() { self.entries(new.id, &path).await? } else { Vec::new() };
            while !old.is_empty() || !new.is_empty() {
                let order = old.last().map(|entry| &entry.0).cmp(&new.last().map(|entry| &entry.0));
                match (old.pop_if(|_| order != Ordering::Less), new.pop_if(|_| order != Ordering::Greater)) {
                    (Some((path, old)), Some((_, new))) if old != new => pending.push((path, old, new)),
                    (Some((path, old)), None) => pending.push((path, old, Item::ABSENT)),
                    (None, Some((path, new))) => pending.push((path, Item::ABSENT, new)),
                    _ => {}
                }
            }
        }
        Ok(changes)
    }

    /// Compares a tree with the index.
    pub async fn diff_index(&mut self, tree: Id, index: &Index, paths: &Pathspec) -> Result<Vec<Change>> {
        if index.tree == Some(tree) && index.conflicts.is_empty() {
            return Ok(Vec::new());
        }
        let mut files = self.files(tree, paths).await?;
        let mut changes = Vec::new();
        for (path, entry) in index.entries.iter().filter(|(_, entry)| !entry.is(INTENDED)) {
            let old = files.remove(path).unwrap_or(Item::ABSENT);
            if old != entry.item && paths.matches(path)? {
                changes.push(Change::new(path, old, entry.item));
            }
        }
        for path in index.conflicts.keys() {
            files.remove(path);
            changes.extend(paths.matches(path)?.then(|| Change::unmerged(path)));
        }
        changes.extend(files.iter().map(|(path, &old)| Change::new(path, old, Item::ABSENT)));
        Ok(sorted(changes))
    }

    /// Compares `base`, or else the index, with the files of the work tree that the index has.
    ///
    /// Unless `exact`, a file that is known to differ from the index is not read, and has no id.
    pub async fn diff_work(
        &mut self,
        base: Option<&Files>,
        index: &Index,
        paths: &Pathspec,
        exact: bool,
    ) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let unmerged = index.conflicts.iter().map(unmerged_entry);
        for (path, entry, is_unmerged) in unmerged.chain(index.entries.iter().map(merged_entry)) {
            if !paths.matches(path)? {
                continue;
            } else if is_unmerged && base.is_none() {
                changes.push(Change::unmerged(path));
                if !entry.item.exists() {
                    continue;
                }
            }
            let state = self.state(path, &entry).await?;
            let is_new = entry.is(INTENDED) && state != State::Missing;
            let old = base.map_or(if is_new { Item::ABSENT } else { entry.item }, |base| item(base, path));
            let (new, source) = match state {
                State::Clean => (entry.item, Source::Store),
                State::Missing => (Item::ABSENT, Source::Store),
                State::Changed(mode) => {
                    let id =
                        if exact || is_new { self.hash_file(path, mode, entry.item.id).await? } else { NULL };
                    (Item { mode, id }, Source::Disk(entry.item.id))
                }
            };
            if old != new {
                let mut change = Change::new(path, old, new);
                change.new.source = source;
                changes.push(change);
            }
        }
        let gone = base.into_iter().flatten().filter(|(path, _)| !index.has(path));
        changes.extend(gone.map(|(path, &old)| Change::new(path, old, Item::ABSENT)));
        Ok(sorted(changes))
    }
}
