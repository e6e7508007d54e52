//! Directories that one side renamed while the other added files to them.

use std::collections::{BTreeMap, BTreeSet};

use super::DirectoryRenames;
use super::renames::Renamed;
use super::tree::TreeMerge;
use crate::bytes::{ancestors, split_name};
use crate::fail::Result;
use crate::repo::Git;
use crate::store::tree::{Item, TREE};

/// The directories that a side no longer has, and to which the other side has added a file.
#[derive(Default)]
pub struct Vanished(BTreeSet<Vec<u8>>);

impl Vanished {
    /// Whether a path is inside one of them, so that its fate tells where the directory went.
    pub fn matters(&self, path: &[u8]) -> bool {
        !self.0.is_empty() && ancestors(path).any(|dir| self.0.contains(dir))
    }
}

/// A path's directory, which is empty at the top, and its name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let (dir, name) = split_name(path);
    (dir.strip_suffix(b"/").unwrap_or(dir), name)
}

/// The deepest of the renamed directories that a path is in, the directory's new name, and the path's.
fn moved<'a>(path: &'a [u8], directories: &'a Renamed) -> Option<(&'a [u8], &'a [u8], Vec<u8>)> {
    let (old, new) = ancestors(path).rev().find_map(|dir| Some((dir, directories.get(dir)?)))?;
    Some((old, new, cat!(new, path[old.len() + usize::from(new.is_empty())..])))
}

impl TreeMerge<'_> {
    pub async fn vanished_directories(&self, g: &mut Git, side: usize) -> Result<Vanished> {
        let mut found = BTreeSet::new();
        if self.options.directories == DirectoryRenames::Ignore {
            return Ok(Vanished(found));
        }
        let having = |pattern: fn([bool; 3]) -> bool| {
            let is_it = move |items: [Item; 3]| pattern([0, side, 3 - side].map(|at| items[at].exists()));
            self.slots.iter().filter(move |(_, slot)| is_it(slot.items)).map(|(path, _)| &path[..])
        };
        let shrunk = BTreeSet::from_iter(having(|has| has[0] && !has[1]).flat_map(ancestors));
        for dir in BTreeSet::from_iter(having(|has| has == [false, false, true]).map(|path| split(path).0)) {
            if shrunk.contains(dir)
                && g.item_at(self.trees[side], dir).await?.is_none_or(|item| item.mode != TREE)
            {
                found.insert(dir.to_vec());
            }
        }
        Ok(Vanished(found))
    }

    /// Where each vanished directory went: to the place that took more of its files than any other.
    fn elect(&mut self, vanished: &Vanished, renamed: &Renamed) -> Renamed {
        let mut votes = BTreeMap::<&[u8], BTreeMap<&[u8], usize>>::new();
        for (old, new) in renamed.iter().filter(|(old, _)| vanished.matters(old)) {
            let (mut from, mut to) = (split(old).0, split(new).0);
            *votes.entry(from).or_default().entry(to).or_default() += 1;
            // A file that keeps its place under a directory speaks for that directory too.
            while !from.is_empty() && !to.is_empty() && split(from).1 == split(to).1 {
                (from, to) = (split(from).0, split(to).0);
                if vanished.0.contains(from) {
                    *votes.entry(from).or_default().entry(to).or_default() += 1;
                }
            }
        }
        let mut elected = Renamed::new();
        for (dir, counts) in votes {
            let most = counts.values().max();
            if let [(winner, _)] = Vec::from_iter(counts.iter().filter(|(_, count)| Some(*count) == most))[..]
            {
                elected.insert(dir.to_vec(), winner.to_vec());
                continue;
            }
            let text = cat!(
                "CONFLICT (directory rename split): Unclear where to rename ",
                dir,
                " to; it was renamed to multiple other directories, with no destination getting a majority of the files."
            );
            self.remark("CONFLICT(directory rename unclear split)", &[dir], text);
            self.merged.is_clean = false;
        }
        elected
    }

    /// Moves the file that `side` has put at `path`, perhaps by renaming `source`, along with its directory.
    fn carry(&mut self, side: usize, source: Option<&[u8]>, path: &[u8], to: &[u8]) {
        let item = std::mem::replace(&mut self.slot(path).items[side], Item::ABSENT);
        let is_suggestion = self.options.directories == DirectoryRenames::Suggest;
        let target = self.slot(to);
        (target.items[side], target.origins[side]) = (item, path.to_vec());
        target.is_disputed |= is_suggestion;
        let mut text = match source {
            Some(source) => cat!(source, " renamed to ", path, " in ", self.label(side), ","),
            None => cat!(path, " added in ", self.label(side)),
        };
        put!(text, " inside a directory that was renamed in ", self.label(3 - side));
        if is_suggestion {
            let text = cat!(
                "CONFLICT (file location): ",
                text,
                ", suggesting it should perhaps be moved to ",
                to,
                "."
            );
            self.remark("CONFLICT (directory rename suggested)", &[to, path], text);
        } else {
            let text = cat!("Path updated: ", text, "; moving it to ", to, ".");
            self.remark("Path updated due to directory rename", &[to, path], text);
        }
    }

    /// Moves each side's new files out of the directories that the other renamed, and amends its renames to match.
    pub async fn follow_directories(
        &mut self,
        g: &mut Git,
        vanished: &[Vanished; 2],
        renamed: &mut [Renamed; 2],
    ) -> Result<()> {
        let mut elected = [0, 1].map(|at| self.elect(&vanished[at], &renamed[at]));
        let shared = Vec::from_iter(elected[0].keys().filter(|dir| elected[1].contains_key(*dir)).cloned());
        elected
            .iter_mut()
            .for_each(|directories| directories.retain(|dir, _| shared.binary_search(dir).is_err()));
        // For each side, the paths that would arrive at each place.
        let arrivals = [1, 2].map(|side| {
            let mut arrivals = BTreeMap::<_, Vec<_>>::new();
            for (path, slot) in self.slots.iter().filter(|_| !elected[2 - side].is_empty()) {
                let is_new = !slot.items[0].exists() && slot.items[side].exists();
                if let Some((.., to)) = moved(path, &elected[2 - side]).filter(|_| is_new) {
                    arrivals.entry(to).or_default().push(path.clone());
                }
            }
            arrivals
        });
        for side in [1, 2] {
            let sources =
                Renamed::from_iter(renamed[side - 1].iter().map(|(old, new)| (new.clone(), old.clone())));
            for (to, paths) in &arrivals[side - 1] {
                g.charge(to.len() * 8)?;
                let mut movers = paths.iter().filter(|path| !arrivals[2 - side].contains_key(*path));
                let Some(path) = movers.next() else { continue };
                let Some((old, new, _)) = moved(path, &elected[2 - side]) else { continue };
                let (list, mut about) = (bstr::join(", ", paths), vec![&to[..]]);
                about.extend(paths.iter().map(Vec::as_slice));
                if elected[side - 1].contains_key(new) {
                    let text = cat!(
                        "WARNING: Avoiding applying ",
                        old,
                        " -> ",
                        new,
                        " rename to ",
                        path,
                        ", because "
                    );
                    let kind = "Directory rename skipped since directory was renamed on both sides";
                    self.remark(kind, &[old, path, new], cat!(text, new, " itself was renamed."));
                } else if g.item_at(self.trees[side], to).await?.is_some() {
                    let text = cat!(
                        "CONFLICT (implicit dir rename): Existing file/dir at ",
                        to,
                        " in the way of implicit directory rename(s) putting the following path(s) there: ",
                        list,
                        "."
                    );
                    self.remark("CONFLICT (file in way of directory rename)", &about, text);
                    self.merged.is_clean = false;
                } else if paths.len() > 1 {
                    let text = cat!(
                        "CONFLICT (implicit dir rename): Cannot map more than one path to ",
                        to,
                        "; implicit directory renames tried to put these paths there: ",
                        list
                    );
                    self.remark("CONFLICT(directory rename collision)", &about, text);
                    self.merged.is_clean = false;
                } else {
                    let source = sources.get(path);
                    self.carry(side, source.map(Vec::as_slice), path, to);
                    renamed[side - 1].extend(source.map(|source| (source.clone(), to.clone())));
                }
            }
        }
        Ok(())
    }
}
