//! The journal of one call's changes, for listing and undoing them. Its cost is proportional to the changes.
//!
//! A path is noted with what it held before the call first touched it. At the end that is compared with
//! what it holds, so a file that was made and removed, or written back as it was, is not listed.

mod undo;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};

pub use undo::Merge;

use crate::inode::{Ino, Inode, Source};
use crate::overlay::Base;
use crate::tree::Tree;
use crate::{Budget, Fs, lock};

/// How a path changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// The path did not exist before.
    Created,
    /// The path's contents, type or permissions differ.
    Modified,
    /// The path no longer exists.
    Deleted,
}

impl std::fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        })
    }
}

/// One changed path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The absolute path, with no symbolic link in it.
    pub path: Vec<u8>,
    /// What happened to it.
    pub kind: ChangeKind,
}

/// What a path of the tree held when the call first touched it.
struct Before {
    file: Option<(Ino, Arc<Inode>)>,
    /// The path's entry in `Tree::changed`, or `None` if it had none.
    base: Option<Option<Arc<Base>>>,
    /// The position of this change in the call's sequence of changes.
    order: u64,
    /// Set once someone else changes the path too: what the path held just before their first change.
    contested: Option<Option<Arc<Inode>>>,
}

enum Record {
    Tree(Before),
    /// A read-write mount keeps no old contents to compare with.
    Mounted {
        existed: bool,
        exists: bool,
    },
}

/// The paths that a call has touched.
pub struct Journal {
    records: Mutex<BTreeMap<Vec<u8>, Record>>,
    count: std::sync::atomic::AtomicU64,
    /// How many directories the call's own commands have removed or moved on read-write mounts.
    pub(crate) upheavals: std::sync::atomic::AtomicU64,
    budget: Arc<Budget>,
    /// The filesystem's epoch when the call started. The recorded inode numbers are valid only in that epoch.
    epoch: u64,
}

fn record_cost(path: &[u8]) -> usize {
    120 + path.len()
}

impl Journal {
    /// Starts the journal of a new call, and makes the host's directories be listed afresh.
    ///
    /// With `is_undoable`, the journal also records what others change meanwhile, which [`Journal::undo`] needs.
    pub fn open(fs: &Fs, is_undoable: bool) -> Arc<Self> {
        let mut state = fs.read();
        let (records, count, upheavals) = Default::default();
        let journal =
            Arc::new(Self { records, count, upheavals, budget: fs.budget().clone(), epoch: state.epoch });
        state.calls.retain(|(journal, _)| journal.strong_count() > 0);
        state.calls.push((Arc::downgrade(&journal), is_undoable));
        state.spent.renew();
        state.lineage.next_generation();
        // A mount point that was removed and made again is the host's directory again.
        for lower in state.tree.lowers.clone().iter() {
            let ino = state.tree.ino_at(&lower.at);
            let ino =
                ino.filter(|&ino| state.tree.dir(ino).is_ok_and(|dir| matches!(dir.source, Source::Own)));
            if let Some(Ok(dir)) = ino.map(|ino| state.tree.dir_mut(ino)) {
                dir.source = Source::Host { listed: 0, is_there: true };
            }
        }
        journal
    }

    /// Ends the call. Host files that it touched but left unchanged go back to showing the host's current version.
    pub fn close(&self, fs: &Fs) {
        fs.write(|state| {
            state
                .calls
                .retain(|(journal, _)| journal.strong_count() > 0 && !std::ptr::eq(journal.as_ptr(), self));
            if state.calls.is_empty() {
                state.spent = Default::default();
            }
            if state.tree.changed.is_empty() {
                return;
            }
            let others: Vec<_> = state.calls.iter().filter_map(|(journal, _)| journal.upgrade()).collect();
            for at in lock(&self.records).keys().rev() {
                // Another call may be about to change it.
                let is_in_use = state.tree.ino_at(at).is_some_and(|ino| state.open.contains_key(&ino))
                    || others.iter().any(|other| lock(&other.records).contains_key(at));
                if !is_in_use && state.tree.is_pristine(at) && state.tree.changed_beneath(at).next().is_none()
                {
                    state.tree.forget_base(at);
                }
            }
        })
    }

    fn note(&self, path: &[u8], record: Record) {
        match (lock(&self.records).entry(path.to_vec()), record) {
            (Entry::Vacant(vacant), record) => {
                self.budget.force(record_cost(path));
                vacant.insert(record);
            }
            (Entry::Occupied(mut earlier), Record::Mounted { exists: now, .. }) => {
                if let Record::Mounted { exists, .. } = earlier.get_mut() {
                    *exists = now;
                }
            }
            _ => {}
        }
    }

    /// Records what `path` holds before the call changes it. `base` is the path's entry in `Tree::changed` from before
    /// this change was announced.
    pub(crate) fn before_change(&self, path: &[u8], tree: &Tree, base: Option<Option<Arc<Base>>>) {
        let file = tree.ino_at(path).and_then(|ino| Some((ino, tree.inodes.get(ino)?.clone())));
        let order = self.count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        self.note(path, Record::Tree(Before { file, base, order, contested: None }));
    }

    /// Notes that someone else is about to change a path.
    pub(crate) fn before_foreign_change(&self, path: &[u8], tree: &Tree) {
        if let Some(Record::Tree(before)) = lock(&self.records).get_mut(path) {
            before.contested.get_or_insert_with(|| tree.at(path).cloned());
        }
    }

    pub(crate) fn after_mounted_change(&self, path: &[u8], existed: bool, exists: bool) {
        self.note(path, Record::Mounted { existed, exists });
    }

    /// The paths on read-write mounts that the call has changed.
    pub(crate) fn mounted_paths(&self) -> Vec<Vec<u8>> {
        let records = lock(&self.records);
        records
            .iter()
            .filter(|(_, record)| matches!(record, Record::Mounted { .. }))
            .map(|(at, _)| at.clone())
            .collect()
    }

    /// Forgets a path that the call itself made, so that scratch files cost nothing once removed. A path that
    /// had been removed from a mount is kept, since an undo restores its base.
    pub(crate) fn after_removal(&self, path: &[u8]) {
        let mut records = lock(&self.records);
        if let Some(Record::Tree(Before { file: None, base: None | Some(None), .. })) = records.get(path) {
            records.remove(path);
            self.budget.release(record_cost(path));
        }
    }

    /// The changes, in path order. A created or deleted directory is listed only if nothing inside it is.
    pub fn changes(&self, fs: &Fs) -> Vec<Change> {
        let tree = fs.read().tree.clone();
        let records = lock(&self.records);
        let kind_of = |path: &[u8], record: &Record| {
            let (existed, exists) = match record {
                Record::Mounted { existed, exists } => (*existed, *exists),
                Record::Tree(before) => match (&before.file, tree.at(path)) {
                    (Some((_, before)), Some(now)) if before.looks_like(now) => return None,
                    (before, now) => (before.is_some(), now.is_some()),
                },
            };
            match (existed, exists) {
                (false, false) => None,
                (false, true) => Some(ChangeKind::Created),
                (true, true) => Some(ChangeKind::Modified),
                (true, false) => Some(ChangeKind::Deleted),
            }
        };
        let change =
            |(path, record): (&Vec<u8>, _)| Some(Change { kind: kind_of(path, record)?, path: path.clone() });
        without_implied(records.iter().filter_map(change).collect())
    }
}

/// Drops each created or deleted directory that is implied by a change inside it. `changes` must be in path order.
pub(crate) fn without_implied(mut changes: Vec<Change>) -> Vec<Change> {
    let is_implied = |change: &Change| {
        let prefix = [&change.path[..], b"/"].concat();
        let next = changes.get(changes.partition_point(|other| other.path < prefix));
        change.kind != ChangeKind::Modified && next.is_some_and(|other| other.path.starts_with(&prefix))
    };
    let mut implied = changes.iter().map(is_implied).collect::<Vec<_>>().into_iter();
    changes.retain(|_| implied.next() == Some(false));
    changes
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.budget.release(lock(&self.records).keys().map(|path| record_cost(path)).sum());
    }
}
