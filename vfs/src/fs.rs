//! A filesystem: the current tree, its open files and its charge on the budget.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::inode::{Ino, Inode};
use crate::overlay::CaptureQuota;
use crate::snapshot::Lineage;
use crate::store::Attachment;
use crate::tree::Tree;
use crate::{Budget, Errno, Journal, Snapshot, lock};

/// The files of one sandbox.
pub struct Fs {
    state: Mutex<State>,
    budget: Arc<Budget>,
    /// Whether the tree is charged to the budget. It is not in a scratch filesystem, which only inspects a snapshot.
    metered: bool,
    views: AtomicU64,
}

pub(crate) struct State {
    pub tree: Tree,
    /// The number of handles on each open inode. An inode that loses its last name lives until they are closed.
    pub open: BTreeMap<Ino, u32>,
    /// The bytes now charged to the budget for the tree.
    charged: usize,
    pub lineage: Arc<Lineage>,
    /// Goes up whenever the tree is replaced by one of another lineage, where the same inode numbers mean other files.
    /// Files that were opened in an earlier epoch fail with `ESTALE`.
    pub epoch: u64,
    /// The journals of the calls that are running, each with whether it may be undone.
    pub calls: Vec<(Weak<Journal>, bool)>,
    pub spent: CaptureQuota,
    pub attachment: Option<Attachment>,
}

impl Fs {
    /// A filesystem that starts as `snapshot`, whose files are charged to `budget`.
    pub fn new(snapshot: Snapshot, budget: Arc<Budget>) -> Self {
        snapshot.lineage.initial.get_or_init(|| snapshot.tree.clone());
        let mut fs = Self::scratch(snapshot, budget);
        fs.metered = true;
        fs.write(|_| ());
        fs
    }

    /// A filesystem for looking at a snapshot. Only what it loads is charged.
    pub fn scratch(Snapshot { tree, lineage }: Snapshot, budget: Arc<Budget>) -> Self {
        let (open, calls, spent) = Default::default();
        let state = State { tree, open, charged: 0, lineage, epoch: 0, calls, spent, attachment: None };
        Self { state: Mutex::new(state), budget, metered: false, views: AtomicU64::new(0) }
    }

    /// Replaces the tree with a snapshot's. An open file that is not in the snapshot fails from then on.
    pub fn restore(&self, snapshot: Snapshot) {
        // The old tree is freed outside the lock.
        let _old = self.write(|state| {
            // The next save must know every record that it has to remove. If reading fails, so will the save.
            let _ = state.read_records_beneath(b"/");
            let mut tree = snapshot.tree;
            if let Some(initial) =
                snapshot.lineage.initial.get().filter(|_| state.attachment.is_some() && !tree.is_stored)
            {
                tree.mark_differences(initial);
            }
            tree.is_stored = state.attachment.is_some();
            if !Arc::ptr_eq(&state.lineage, &snapshot.lineage) {
                (state.lineage, state.epoch) = (snapshot.lineage, state.epoch + 1);
                state.open.clear();
            }
            std::mem::replace(&mut state.tree, tree)
        });
    }

    /// The budget that its files are charged to.
    pub fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    /// The tree as it was built.
    pub fn initial(&self) -> Snapshot {
        let state = self.read();
        Snapshot { tree: state.tree.clone(), lineage: state.lineage.clone() }.initial()
    }

    /// Reads all of a store's records into the tree.
    pub fn read_records(&self) -> std::io::Result<()> {
        self.write(|state| state.read_records_beneath(b"/"))
    }

    /// Takes a snapshot of the tree. All of a store's records are read first, because the store keeps changing and a
    /// snapshot must not.
    pub fn snapshot(&self) -> Snapshot {
        // A directory whose records cannot be read stays marked, and fails when it is used.
        let _ = self.read_records();
        let state = self.read();
        let mut tree = state.tree.clone();
        state.open.keys().for_each(|&ino| tree.collect(ino));
        Snapshot { tree, lineage: state.lineage.clone() }
    }

    /// Makes the directories of copy-on-write mounts be listed again on their next use, as starting a call does.
    pub fn refresh(&self) {
        self.lineage().next_generation();
    }

    pub(crate) fn lineage(&self) -> Arc<Lineage> {
        self.read().lineage.clone()
    }

    /// Lets the embedder edit the tree directly, as when building a sandbox. The edit is atomic: nothing changes if
    /// `change` fails, if the result exceeds the budget (`ENOSPC`), or if it would remove an open file (`EBUSY`).
    pub fn amend(&self, change: impl FnOnce(&mut Snapshot) -> Result<(), Errno>) -> Result<(), Errno> {
        self.write(|state| {
            let mut draft = Snapshot { tree: state.tree.clone(), lineage: state.lineage.clone() };
            change(&mut draft)?;
            if !self.budget.fits(draft.tree.used.saturating_sub(state.tree.used)) {
                return Err(Errno::ENOSPC);
            } else if state.open.keys().any(|&ino| draft.tree.inode(ino).is_err()) {
                return Err(Errno::EBUSY);
            }
            state.tree = draft.tree;
            Ok(())
        })
    }

    pub(crate) fn next_ino(&self) -> Ino {
        self.read().lineage.next_ino()
    }

    pub(crate) fn next_view(&self) -> u64 {
        self.views.fetch_add(1, Relaxed)
    }

    /// Locks the state. Any change to the tree's footprint must go through `write`, which updates the charge.
    pub(crate) fn read(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the tree, then makes the charge on the budget equal to what the tree holds.
    pub(crate) fn write<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        let (charged, used) = (state.charged, if self.metered { state.tree.used } else { 0 });
        if used > charged {
            self.budget.force(used - charged);
        } else if used < charged {
            self.budget.release(charged - used);
        }
        state.charged = used;
        result
    }
}

impl State {
    /// The inode of a file that was opened in `epoch`. Fails with `ESTALE` if a restore has since removed it.
    pub fn opened(&self, ino: Ino, epoch: u64) -> Result<&Inode, Errno> {
        self.tree.inodes.get(ino).filter(|_| epoch == self.epoch).map(|inode| &**inode).ok_or(Errno::ESTALE)
    }

    /// Frees an inode that has neither a name nor a handle.
    pub fn collect(&mut self, ino: Ino) {
        if !self.open.contains_key(&ino) {
            self.tree.collect(ino);
        }
    }
}

impl Drop for Fs {
    fn drop(&mut self) {
        self.budget.release(self.read().charged);
    }
}
