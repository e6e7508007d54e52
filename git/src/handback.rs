//! What an apply needs to know of a repository: how two indexes merge, and what a reference's move means.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use bstr::ByteSlice;
use hermitsh_engines::Unmetered;
use hermitsh_engines::merge::Side;
use hermitsh_kernel::{Process, Timestamp};

use crate::bytes::ancestors;
use crate::fail::{Fail, Result};
use crate::repo::Git;
use crate::store::object::header_field;
use crate::store::tree::{SUBMODULE, TREE};
use crate::store::{EMPTY_TREE, Id, Kind, parse_id};
use crate::work::index::{Entry, Index, Stat};

/// The host's index with the sandbox's changes to its entries.
#[derive(Default)]
pub struct MergedIndex {
    /// The file, unless it has the entries that the host's has.
    pub bytes: Option<Vec<u8>>,
    /// The paths whose entries are now the sandbox's.
    pub changed: Vec<Vec<u8>>,
    /// The paths that the two sides changed in different ways.
    pub conflicts: Vec<Vec<u8>>,
    /// The blobs that the changed entries name, in hexadecimal.
    pub blobs: Vec<Vec<u8>>,
}

/// Merges index files entry by entry. An empty one stands for none. There is no result if one cannot be read.
///
/// `written` is when the host's was. With it, the result is for the host's git, which must look at the changed
/// paths' files again. Conflicts go to `favoured`, or else to the sandbox.
pub fn merge_index(
    files: [&[u8]; 3],
    written: Option<Timestamp>,
    favoured: Option<Side>,
) -> Option<MergedIndex> {
    let read = |file: &[u8]| match file {
        [] => Some(Index::default()),
        _ => Index::decode(file, written.unwrap_or(Timestamp { seconds: u32::MAX.into(), nanos: 0 }), |_| {
            Ok(())
        })
        .ok(),
    };
    let (base, ours, mut index) = (read(files[0])?, read(files[1])?, read(files[2])?);
    let held = |index: &Index, path: &[u8]| {
        (index.entries.get(path).map(|entry| (entry.item, entry.flags)), index.conflicts.get(path).copied())
    };
    let (theirs, mut merged) = (index.clone(), MergedIndex::default());
    let paths: BTreeSet<_> = base.paths().into_iter().chain(ours.paths()).collect();
    for path in paths {
        let new = held(&ours, path);
        if new == held(&base, path) || new == held(&theirs, path) {
            continue;
        }
        // A file of the host's may also be where this one needs a directory, or the reverse.
        let inside = cat!(path, "/");
        let is_in_the_way = ancestors(path).any(|above| theirs.has(above) && !base.has(above))
            || ours.has(path) && theirs.has_under(&inside) && !base.has_under(&inside);
        if is_in_the_way || held(&theirs, path) != held(&base, path) {
            merged.conflicts.push(path.clone());
            if favoured == Some(Side::Theirs) {
                continue;
            }
        }
        index.remove(path);
        if let Some(&entry) = ours.entries.get(path) {
            let stat = if written.is_some() { Stat::default() } else { entry.stat };
            index.insert(path, Entry { stat, ..entry }).ok()?;
            merged.blobs.extend((entry.item.mode != SUBMODULE).then(|| cat!(entry.item.id)));
        }
        index.conflicts.extend(new.1.map(|stages| (path.clone(), stages)));
        merged.changed.push(path.clone());
    }
    merged.bytes = if merged.changed.is_empty() { None } else { Some(index.encode(&Unmetered).ok()?) };
    Some(merged)
}

/// The paths in an index file, unless it cannot be read.
pub fn tracked_paths(file: &[u8]) -> Option<Vec<Vec<u8>>> {
    let index = Index::decode(file, Timestamp::default(), |_| Ok(())).ok()?;
    Some(index.entries.into_keys().chain(index.conflicts.into_keys()).collect())
}

/// What it means to move a reference.
#[derive(Default)]
pub struct Moved {
    /// The commits that it gains, newest first, each as `abc1234 Subject`.
    pub gained: Vec<Vec<u8>>,
    /// The commits that it loses.
    pub lost: Vec<Vec<u8>>,
    /// Why some of what it now leads to cannot be read.
    pub damage: Option<String>,
}

/// A repository in a sandbox, opened for reading its objects. Object names are in hexadecimal.
pub struct Repository {
    git: Box<Git>,
    /// The commits that the host's references lead to, all of whose history is there.
    whole: Vec<Id>,
    /// The commits that references will lead to.
    kept: Vec<Id>,
    checked: HashSet<Id>,
    /// The host has none of its history, as after a clone.
    is_new: bool,
}

impl Repository {
    /// Opens the git directory `dir`, whose objects are in `common`. The host's references have the values `now`,
    /// and after the apply they have the values `later`.
    pub async fn open(p: &Process, dir: &[u8], common: &[u8], now: &[Vec<u8>], later: &[Vec<u8>]) -> Self {
        let mut git = Box::new(Git::new(p.duplicate()));
        (git.dir, git.common) = (dir.to_vec(), common.to_vec());
        git.store.substitutes = crate::store::replace::Substitutes::none();
        let (mut whole, mut kept) = (Vec::new(), Vec::new());
        for (values, commits) in [(now, &mut whole), (later, &mut kept)] {
            for id in values.iter().filter_map(|value| parse_id(value)).collect::<BTreeSet<_>>() {
                commits.extend(git.peel(id, Some(Kind::Commit)).await.ok().flatten());
            }
        }
        Self { git, is_new: whole.is_empty(), whole, kept, checked: HashSet::new() }
    }

    /// Whether it has a blob, or is a partial clone, whose git fetches the blobs that it lacks.
    pub async fn has(&mut self, id: &[u8]) -> bool {
        let Some(id) = parse_id(id) else { return false };
        self.can_get_blob(id).await.unwrap_or(false)
    }

    async fn can_get_blob(&mut self, id: Id) -> Result<bool> {
        Ok(id == crate::store::EMPTY_BLOB || self.git.has_object(id).await? || self.git.store.has_promises)
    }

    /// Checks that all is there that the tree `new` has and `old` lacks.
    async fn check_tree(&mut self, old: Id, new: Id) -> Result<()> {
        let mut pending = vec![(old, new)];
        while let Some((old, new)) = pending.pop() {
            let mark = self.git.charged();
            let before: BTreeMap<_, _> = self.git.entries(old, b"").await?.into_iter().collect();
            for (name, item) in self.git.entries(new, b"").await? {
                let was = before.get(&name).map(|was| was.id);
                if was == Some(item.id) || item.mode == SUBMODULE || !self.checked.insert(item.id) {
                    continue;
                } else if item.mode == TREE {
                    pending.push((was.unwrap_or(EMPTY_TREE), item.id));
                } else if !self.can_get_blob(item.id).await? {
                    die!("unable to read blob (", item.id, ")");
                }
            }
            self.git.release(mark);
        }
        Ok(())
    }

    async fn trace(&mut self, old: Option<Id>, mut new: Option<Id>, moved: &mut Moved) -> Result<()> {
        while let Some(id) = new {
            new = match self.git.object(id).await? {
                (Kind::Commit, _) => break,
                (Kind::Tag, data) => header_field(&data, "object").and_then(parse_id),
                (Kind::Tree, _) => self.check_tree(EMPTY_TREE, id).await.map(|()| None)?,
                (Kind::Blob, _) => None,
            };
        }
        let old = if let Some(old) = old { self.git.peel(old, Some(Kind::Commit)).await? } else { None };
        let unknown = self.git.between(&self.whole, &Vec::from_iter(new)).await?;
        for &id in &unknown {
            let commit = self.git.commit(id).await?;
            let before = self.git.tree_of(commit.parents.first().copied()).await?;
            self.check_tree(before, commit.tree).await?;
        }
        // Otherwise each of a clone's tags would have all its history checked and listed again.
        self.whole.extend(new.filter(|_| self.is_new && !unknown.is_empty()));
        let (gained, lost) = match (old, new) {
            (Some(old), Some(new)) => {
                (self.git.between(&[old], &[new]).await?, self.git.between(&[new], &[old]).await?)
            }
            (Some(old), None) => (Vec::new(), self.git.between(&self.kept, &[old]).await?),
            (None, _) => (unknown, Vec::new()),
        };
        for (ids, lines) in [(gained, &mut moved.gained), (lost, &mut moved.lost)] {
            for id in ids {
                lines.push(self.git.oneline(id).await?);
            }
        }
        Ok(())
    }

    /// What a reference gains and loses by going from `old` to `new`. Anything but an object name stands for none.
    pub async fn describe_move(&mut self, old: &[u8], new: &[u8]) -> Moved {
        let mut moved = Moved::default();
        moved.damage = Box::pin(self.trace(parse_id(old), parse_id(new), &mut moved)).await.err().map(
            |fail| match fail {
                Fail::Said(text, _) => text.trim().to_str_lossy().trim_start_matches("fatal: ").into(),
                Fail::Kernel(_) => "its history could not be read".into(),
            },
        );
        moved
    }
}
