//! The list of what one call changed, at a cost in proportion to the change.
//!
//! A path is noted with what it held before the call first touched it. At the end that is compared with
//! what it holds, so a file that was made and removed, or written back as it was, is not listed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};

use crate::inode::Inode;
use crate::{Budget, Fs, lock};

/// How a path changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// It did not exist before.
    Created,
    /// Its contents, type or permissions differ.
    Modified,
    /// It no longer exists.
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

enum Record {
    Tree {
        before: Option<Arc<Inode>>,
    },
    /// A read-write mount keeps no old contents to compare with.
    Mounted {
        existed: bool,
        exists: bool,
    },
}

/// The paths that a call has touched.
pub struct Journal {
    records: Mutex<BTreeMap<Vec<u8>, Record>>,
    budget: Arc<Budget>,
}

fn record_cost(path: &[u8]) -> usize {
    80 + path.len()
}

impl Journal {
    /// An empty journal whose records are charged to `budget`.
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { records: Mutex::default(), budget }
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

    pub(crate) fn before_change(&self, path: &[u8], before: Option<Arc<Inode>>) {
        self.note(path, Record::Tree { before });
    }

    pub(crate) fn after_mounted_change(&self, path: &[u8], existed: bool, exists: bool) {
        self.note(path, Record::Mounted { existed, exists });
    }

    /// Forgets a path that the call itself made, so that scratch files cost nothing once removed.
    pub(crate) fn after_removal(&self, path: &[u8]) {
        let mut records = lock(&self.records);
        if let Some(Record::Tree { before: None }) = records.get(path) {
            records.remove(path);
            self.budget.release(record_cost(path));
        }
    }

    /// The changes, in path order. A directory that came or went is listed only if nothing in it is.
    pub fn changes(&self, fs: &Fs) -> Vec<Change> {
        let tree = fs.read().tree.clone();
        let records = lock(&self.records);
        let kind_of = |path: &[u8], record: &Record| {
            let (existed, exists) = match record {
                Record::Mounted { existed, exists } => (*existed, *exists),
                Record::Tree { before } => match (before, tree.at(path)) {
                    (Some(before), Some(now)) if before.looks_like(now) => return None,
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

/// Leaves out the directories that came or went with something in them. `changes` is in path order.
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
