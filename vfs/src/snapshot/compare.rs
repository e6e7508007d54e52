//! Comparing two snapshots. This loads no file, and lists no lazy directory that both have left unlisted.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Snapshot;
use super::edit::is_fixture;
use crate::inode::{Ino, Inode, ROOT, Source};
use crate::journal::without_implied;
use crate::{Change, ChangeKind, Metadata, path};

/// A path whose contents, type or permissions differ.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The absolute path.
    pub path: Vec<u8>,
    /// What the path is in the earlier snapshot.
    pub before: Option<Metadata>,
    /// What the path is in the later snapshot.
    pub after: Option<Metadata>,
    /// Whether a jailed program made what is on either side, or removed what the host had.
    pub is_from_jail: bool,
}

/// A path's inode in one of the two snapshots, if the path exists there.
pub(super) type Side = Option<(Ino, Arc<Inode>)>;

/// A path that is not the same inode on both sides.
pub(super) struct Pair {
    pub path: Vec<u8>,
    pub before: Side,
    pub after: Side,
}

fn describe(side: &Side) -> Option<Metadata> {
    side.as_ref().map(|(ino, inode)| inode.metadata(*ino))
}

fn is_listed(dir: &Inode) -> bool {
    !matches!(dir.as_dir().map(|dir| &dir.source), Some(Source::Pending(lazy)) if lazy.loaded().is_none())
}

fn lazy_listing(side: &Side) -> Option<*const crate::lazy::LazyDir> {
    match &side.as_ref()?.1.as_dir()?.source {
        Source::Pending(lazy) => Some(Arc::as_ptr(lazy)),
        _ => None,
    }
}

impl Snapshot {
    fn side(&self, ino: Option<Ino>) -> Side {
        ino.and_then(|ino| Some((ino, self.tree.inodes.get(ino)?.clone())))
    }

    async fn entries_of(&mut self, side: &Side, lists: bool) -> io::Result<Vec<(crate::inode::Name, Ino)>> {
        match side {
            Some((ino, inode)) if inode.as_dir().is_some() && (lists || is_listed(inode)) => {
                self.children(*ino).await
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Whether a path and everything beneath it are the host's, unchanged by the sandbox.
    fn is_all_hosts(&self, side: &Side, at: &[u8]) -> bool {
        side.as_ref().is_none_or(|(_, inode)| inode.origin.is_some())
            && self.tree.lower_of(at).is_some()
            && !self.tree.changed.contains_key(at)
            && self.tree.changed_beneath(at).next().is_none()
    }

    /// Walks both trees, parents first, and returns the paths whose inodes differ.
    ///
    /// With `deep`, the walk also enters copy-on-write mounts, and unlisted lazy directories that only one side has. It
    /// never enters what is the host's on both sides.
    pub(super) async fn pairs(&self, base: &Self, deep: bool) -> io::Result<Vec<Pair>> {
        let (mut old, mut new) = (base.clone(), self.clone());
        let mut pending =
            vec![Pair { path: b"/".to_vec(), before: old.side(Some(ROOT)), after: new.side(Some(ROOT)) }];
        let mut pairs = Vec::new();
        while let Some(pair) = pending.pop() {
            if !deep && self.tree.lower_of(&pair.path).is_some()
                || old.is_all_hosts(&pair.before, &pair.path) && new.is_all_hosts(&pair.after, &pair.path)
            {
                continue;
            }
            let is_dir = |side: &Side| side.as_ref().is_some_and(|(_, inode)| inode.as_dir().is_some());
            let lists = deep || is_dir(&pair.before) && is_dir(&pair.after);
            let is_unlisted =
                lazy_listing(&pair.before).is_some_and(|lazy| Some(lazy) == lazy_listing(&pair.after));
            if !is_unlisted {
                let mut children = BTreeMap::<_, (Option<Ino>, Option<Ino>)>::new();
                for (name, ino) in old.entries_of(&pair.before, lists).await? {
                    children.entry(name).or_default().0 = Some(ino);
                }
                for (name, ino) in new.entries_of(&pair.after, lists).await? {
                    children.entry(name).or_default().1 = Some(ino);
                }
                let child = |(name, (before, after)): (crate::inode::Name, _)| Pair {
                    path: path::join(&pair.path, &name),
                    before: old.side(before),
                    after: new.side(after),
                };
                pending.extend(children.into_iter().rev().map(child));
            }
            let is_same =
                matches!((&pair.before, &pair.after), (Some((_, a)), Some((_, b))) if Arc::ptr_eq(a, b));
            if !is_same
                && ![&pair.before, &pair.after].into_iter().flatten().any(|(_, inode)| is_fixture(inode))
            {
                pairs.push(pair);
            }
        }
        Ok(pairs)
    }

    /// What differs from `base`, in path order. Times alone are no difference.
    pub async fn differences(&self, base: &Self) -> io::Result<Vec<Difference>> {
        self.lineage.next_generation();
        let (old, new) = (base.aligned_with(self).await?, self.aligned_with(base).await?);
        let mut pairs = new.pairs(&old, true).await?;
        pairs.retain(
            |pair| !matches!((&pair.before, &pair.after), (Some((_, a)), Some((_, b))) if a.looks_like(b)),
        );
        if self.tree.has_standby() {
            let is_listed = |side: &Side| side.as_ref().is_some_and(|(_, inode)| !inode.is_unlisted_tmp());
            pairs.retain(|pair| pair.path != b"/tmp" || is_listed(&pair.before) || is_listed(&pair.after));
        }
        pairs.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let difference = |pair: Pair| Difference {
            before: describe(&pair.before),
            after: describe(&pair.after),
            is_from_jail: [&pair.before, &pair.after]
                .into_iter()
                .flatten()
                .any(|(_, it)| it.marks.is_from_jail)
                || matches!(self.tree.changed.get(&pair.path), Some(Some(base)) if base.is_from_jail),
            path: pair.path,
        };
        Ok(pairs.into_iter().map(difference).collect())
    }

    /// The differences from `base` in the form that a call reports them: created, modified and deleted paths.
    pub async fn changes(&self, base: &Self) -> io::Result<Vec<Change>> {
        let change = |Difference { path, before, after, .. }| {
            let kind = match (before, after) {
                (None, _) => ChangeKind::Created,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Change { path, kind }
        };
        Ok(without_implied(self.differences(base).await?.into_iter().map(change).collect()))
    }
}
