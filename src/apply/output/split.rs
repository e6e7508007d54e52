//! Parting the edits that are build output from those that an apply writes.
//!
//! Whether a path is ignored is only the start. What remains must be whole: a file needs its directories, and a
//! directory that goes takes its ignored files along.

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_kernel::{System, path};

use super::{BuildOutput, Ignores, Tally};
use crate::Kind;
use crate::apply::is_within;
use crate::apply::select::{Item, Items, beneath};

/// The edits that are build output. Paths are relative to the directory of the items.
#[derive(Default)]
pub struct Split {
    /// Each such path, with the length of its topmost ignored path.
    pub paths: BTreeMap<Vec<u8>, usize>,
    /// Those of `paths` where the output took the place of source, whose removal is an ordinary change.
    pub over_source: BTreeSet<Vec<u8>>,
    /// The ignored paths that are removed with a directory of source. What the host has changed there stays.
    pub swept: BTreeSet<Vec<u8>>,
}

impl Item {
    fn is_from_jail(&self) -> bool {
        match &self.node {
            Some(node) => node.marks.is_from_jail,
            None => self.base.as_ref().is_some_and(|base| base.is_from_jail),
        }
    }

    /// Whether the host had a directory there, if it had anything.
    fn was_dir(&self) -> Option<bool> {
        self.base.as_ref().map(|base| base.kind == Kind::Directory)
    }

    /// Whether the sandbox has a directory there, if it has anything.
    fn is_dir(&self) -> Option<bool> {
        self.node.as_ref().map(|node| node.kind == Kind::Directory)
    }
}

struct Splitter<'a> {
    items: &'a Items,
    dir: &'a [u8],
    ignores: Ignores,
    split: Split,
}

impl Splitter<'_> {
    async fn topmost(&mut self, at: &[u8], is_dir: bool) -> Option<usize> {
        let (absolute, existed) = (path::join(self.dir, at), self.items[at].base.is_some());
        let top = self.ignores.topmost(&absolute, is_dir, existed).await?;
        // Whoever reviews an ignored directory itself has asked for it.
        top.checked_sub(absolute.len() - at.len())
    }

    fn is_output(&self, at: &[u8]) -> bool {
        self.split.paths.contains_key(at)
    }

    /// Takes what jailed programs did at ignored paths.
    async fn take_ignored(&mut self) {
        for (at, item) in self.items.iter().filter(|(_, item)| item.is_from_jail()) {
            let Some(is_dir) = item.is_dir().or(item.was_dir()) else { continue };
            let Some(top) = self.topmost(at, is_dir).await else { continue };
            self.split.paths.insert(at.clone(), top);
            if item.was_dir() == Some(!is_dir) && self.topmost(at, !is_dir).await.is_none() {
                self.split.over_source.insert(at.clone());
            }
        }
    }

    /// Takes the directories that are there only for output, innermost first.
    async fn take_directories(&mut self) {
        let items = self.items;
        let is_made = |item: &Item| item.is_dir() == Some(true) && item.origin().is_none();
        for (at, item) in items.iter().rev().filter(|(_, item)| is_made(item)) {
            if item.was_dir() == Some(true) {
                self.take_cleaned(at).await;
            } else if item.base.is_none()
                && !self.is_output(at)
                && beneath(items, at).next().is_some()
                && beneath(items, at).all(|(inner, _)| self.is_output(inner))
                && let Some(top) = self.topmost(at, true).await.or(item.is_from_jail().then_some(at.len()))
            {
                let paths = beneath(items, at).map(|(inner, _)| inner).chain([at]);
                self.split.paths.extend(paths.map(|inner| (inner.clone(), top)));
            }
        }
    }

    /// Takes a script's removals in an ignored directory that was built again, as by `rm -rf target; cargo build`.
    /// Applied alone, they would leave the host a part of its old build.
    async fn take_cleaned(&mut self, dir: &[u8]) {
        let items = self.items;
        let is_built = beneath(items, dir).any(|(at, item)| item.node.is_some() && self.is_output(at));
        if !is_built || self.topmost(dir, true).await.is_none() {
            return;
        }
        for (at, item) in beneath(items, dir).filter(|(_, item)| item.node.is_none()) {
            if !self.is_output(at)
                && let Some(top) = self.topmost(at, item.was_dir() == Some(true)).await
            {
                self.split.paths.insert(at.clone(), top);
            }
        }
    }
}

impl Split {
    /// Finds the build output among the `items` of `dir`, except what lies at or in one of the `named` paths if that
    /// is itself ignored.
    pub async fn find(
        system: &System,
        tree: &hermitsh_vfs::Snapshot,
        (dir, items): (&[u8], &Items),
        named: &[Vec<u8>],
    ) -> Self {
        if !items.values().any(Item::is_from_jail) {
            return Self::default();
        }
        let mut ignores = Ignores::new(system, tree);
        let is_clone = |(at, item): &(&Vec<u8>, &Item)| {
            path::basename(at) == b".git" && item.is_from_jail() && item.origin().is_none()
        };
        ignores.clones = items.iter().filter(is_clone).map(|(at, _)| path::join(dir, at)).collect();
        let mut splitter = Splitter { items, dir, ignores, split: Self::default() };
        splitter.take_ignored().await;
        splitter.take_directories().await;
        let mut split = splitter.split;
        let is_named = |at: &[u8], top: usize| named.iter().any(|it| it.len() >= top && is_within(at, it));
        split.give_back_moves(items);
        split.paths.retain(|at, top| !is_named(at, *top));
        split.give_back_needed(items);
        split.over_source.retain(|at| split.paths.contains_key(at));
        split
    }

    /// Gives back source that was moved to an ignored path, since an apply would otherwise only remove it.
    fn give_back_moves(&mut self, items: &Items) {
        let is_moved_source = |at: &&Vec<u8>| {
            items[*at].origin().is_some_and(|origin| {
                !self.paths.contains_key(origin) && items.get(origin).is_some_and(|it| it.node.is_none())
            })
        };
        for at in self.paths.keys().filter(is_moved_source).cloned().collect::<Vec<_>>() {
            self.paths.remove(&at);
        }
    }

    /// Gives back what the ordinary edits cannot do without.
    fn give_back_needed(&mut self, items: &Items) {
        // A directory that moves takes the host's ignored files along as they are.
        let moved: BTreeSet<_> =
            items.iter().filter_map(|(at, item)| item.origin().filter(|origin| *origin != at)).collect();
        for (at, item) in items.iter().rev() {
            let is_removed_dir = item.was_dir() == Some(true) && item.is_dir() != Some(true);
            if self.paths.contains_key(at) && !self.over_source.contains(at) {
                // An ignored directory goes from the host if all that it held does.
                let mut inside = beneath(items, at).peekable();
                if item.node.is_none()
                    && inside.peek().is_some()
                    && inside.all(|(inner, _)| !self.paths.contains_key(inner))
                {
                    self.paths.remove(at);
                }
            } else if is_removed_dir && !moved.contains(at) {
                for (inner, _) in beneath(items, at) {
                    self.swept.extend(self.paths.remove_entry(inner).map(|(inner, _)| inner));
                }
                // A file that is to take the directory's place cannot give way to what the host keeps there.
                if item.node.is_some() && !self.paths.contains_key(at) {
                    self.swept.retain(|inner| !is_within(inner, at));
                }
            } else if item.node.is_some() && !self.paths.contains_key(at) && item.was_dir() != Some(true) {
                let is_new = |above: &&[u8]| items.get(*above).is_some_and(|it| it.was_dir() != Some(true));
                path::ancestors(at).filter(is_new).for_each(|above| _ = self.paths.remove(above));
            }
        }
    }

    /// Whether all of the edit at a path is build output.
    pub fn holds(&self, at: &[u8]) -> bool {
        self.paths.contains_key(at) && !self.over_source.contains(at)
    }

    /// Sums up the output at or beneath the `named` paths, or all of it if there are none.
    pub fn summary(&self, items: &Items, named: &[Vec<u8>]) -> Vec<BuildOutput> {
        let mut tally = Tally::default();
        for (at, &top) in &self.paths {
            if named.is_empty() || named.iter().any(|given| is_within(at, given)) {
                let Item { base, node } = &items[at];
                let before = base.as_ref().filter(|_| self.holds(at)).map(|base| base.kind);
                tally.add(at, top, before, node.as_ref().map(|node| (node.kind, node.size())));
            }
        }
        tally.finish()
    }

    /// Takes the output out of the items.
    pub fn leave_out(&self, items: &mut Items) {
        items.retain(|at, item| {
            if self.over_source.contains(at) {
                item.node = None;
            }
            !self.holds(at)
        });
    }
}
