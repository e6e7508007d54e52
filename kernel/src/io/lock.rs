//! Advisory locks on whole files, as `flock(2)` has them.
//!
//! A lock belongs to an open-file description. So copies of a descriptor share it, also in other processes, and it is
//! released when the last of them closes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use crate::lock;

/// The kind of an advisory lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Conflicts only with an exclusive lock.
    Shared,
    /// Conflicts with every other lock.
    Exclusive,
}

/// A device and an inode number.
type FileId = (u64, u64);

/// The locks of one sandbox.
#[derive(Default)]
pub(crate) struct Locks(Mutex<BTreeMap<FileId, Holders>>);

struct Holders {
    kind: LockKind,
    count: usize,
    waiting: Vec<Waker>,
}

/// A lock that is held. Dropping it releases the lock.
pub(crate) struct Guard {
    locks: Arc<Locks>,
    file: FileId,
    pub kind: LockKind,
}

impl Locks {
    /// Takes a lock if no conflicting one is held. Otherwise returns `None`, and wakes `waker` when the file is free.
    pub fn take(self: &Arc<Self>, file: FileId, kind: LockKind, waker: &Waker) -> Option<Guard> {
        let mut table = lock(&self.0);
        let holders = table.entry(file).or_insert(Holders { kind, count: 0, waiting: Vec::new() });
        if holders.count > 0 && (kind, holders.kind) != (LockKind::Shared, LockKind::Shared) {
            if !holders.waiting.iter().any(|known| known.will_wake(waker)) {
                holders.waiting.push(waker.clone());
            }
            return None;
        }
        holders.count += 1;
        Some(Guard { locks: self.clone(), file, kind })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let mut table = lock(&self.locks.0);
        let Some(holders) = table.get_mut(&self.file) else { return };
        holders.count -= 1;
        if holders.count == 0 {
            holders.waiting.drain(..).for_each(Waker::wake);
            table.remove(&self.file);
        }
    }
}
