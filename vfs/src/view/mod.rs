//! The filesystem as one process sees it. The operations are Linux's, with its errors.

mod adopt;
mod author;
mod backing;
mod change;
mod guard;
mod inspect;
mod inventory;
mod link;
mod open;
mod rename;
mod resolve;
mod standby;

use std::io;
use std::sync::Arc;

pub use adopt::Attributes;
pub use backing::Backing;
pub use guard::Restriction;
pub use inspect::DirEntry;
pub use inventory::{HostMount, Inventory, Item};
pub use open::{OpenOptions, Opened};
use resolve::{Found, Inside, Place};

use crate::inode::ROOT;
use crate::overlay::Intent;
use crate::{Data, Errno, Fs, Guards, Journal, Metadata, Timestamp};

const READ: u32 = 4;
const WRITE: u32 = 2;
const SEARCH: u32 = 1;

/// How much of one file stays in memory where there is a store.
const MOST_RESIDENT: usize = 4 << 20;

/// How far the effect of an operation reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// No further than the sandbox's memory.
    Local,
    /// To a read-write mount, which others can see and no snapshot can undo.
    Shared,
    /// To the world: a request that is not a read, or a tool that is not declared read-only.
    External,
}

/// The variant's name in lower case.
impl std::fmt::Display for Reach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Local => "local",
            Self::Shared => "shared",
            Self::External => "external",
        })
    }
}

/// The party responsible for a view's operations, in practice a call. It grants permission and is told of failures.
pub trait Caller: Send + Sync {
    /// The time to put on files.
    fn now(&self) -> Timestamp;

    /// Asked for permission before each change, with a canonical path. An error fails the operation.
    fn permit(&self, path: &[u8], reach: Reach) -> Result<(), Errno>;

    /// Which of the host's files are protected.
    fn guards(&self) -> &dyn Guards;

    /// Asked before [`Caller::permit`] when the path is [a setting](Guards::is_setting) on a read-write mount.
    fn permit_setting(&self, path: &[u8]) -> Result<(), Errno>;

    /// Whether a rule allows (`Some(true)`) or denies (`Some(false)`) reading the file at a canonical path. With
    /// `None`, the guards decide.
    fn may_read(&self, _path: &[u8]) -> Option<bool> {
        None
    }

    /// Whether [`Caller::may_read`] ever has an answer.
    fn has_read_rules(&self) -> bool {
        false
    }

    /// Told when the guards withhold something from the script.
    fn restricted(&self, _path: &[u8], _what: Restriction) {}

    /// Told when a read-write mount refuses a symbolic link at `path`, whose target is absolute or climbs out.
    fn link_refused(&self, _path: &[u8]) {}

    /// The journal that records this caller's changes, if there is one.
    fn journal(&self) -> Option<&Journal>;

    /// Polled during a long operation. An error aborts the operation.
    fn proceed(&self) -> Result<(), Errno>;

    /// Told when an operation is about to fail because the budget is spent.
    fn out_of_memory(&self);

    /// Told when an operation is about to fail because the store is at its limit.
    fn out_of_disk(&self) {}

    /// Told why a lazy file or directory did not load. The script sees only an error number.
    fn load_failed(&self, path: &[u8], error: &io::Error);
}

/// A filesystem, with a working directory and a umask.
#[derive(Clone)]
pub struct View {
    pub(crate) fs: Arc<Fs>,
    pub(crate) caller: Arc<dyn Caller>,
    /// Identifies the caller, so that permission is asked again for a file kept open from an earlier call.
    pub(crate) serial: u64,
    /// A host directory last listed before this generation is listed again. The embedder's views have `None`, and use
    /// the latest generation.
    generation: Option<u64>,
    cwd: Place,
    umask: u32,
    privileged: bool,
    is_aware_of_masks: bool,
    is_vouching: bool,
    is_for_jail: bool,
    graft: Option<Arc<Graft>>,
}

/// A redirection within one view: paths under `at` resolve under `directory` instead.
struct Graft {
    /// The working directory when the graft was made, against which relative paths are resolved.
    base: Vec<u8>,
    at: Vec<u8>,
    directory: Vec<u8>,
}

/// A saved working directory and umask, which [`View::resume`] restores.
pub struct Bookmark {
    cwd: Place,
    umask: u32,
}

impl View {
    /// A view from the root, with the user's rights.
    pub fn new(fs: Arc<Fs>, caller: Arc<dyn Caller>) -> Self {
        let (serial, generation) = (fs.next_view(), caller.journal().map(|_| fs.lineage().generation()));
        let (cwd, graft) = (Place::Tree(ROOT), None);
        Self {
            serial,
            generation,
            fs,
            caller,
            cwd,
            umask: 0o022,
            privileged: false,
            is_aware_of_masks: false,
            is_vouching: false,
            is_for_jail: false,
            graft,
        }
    }

    /// Turns off permission checks and guards on reading, for the embedder's own access.
    pub fn privileged(self) -> Self {
        Self { privileged: true, ..self }
    }

    /// Redirects paths that lie lexically under `at` into `directory`, until the working directory changes.
    ///
    /// This joins two mounts of which one is, on the host, a directory of the other.
    pub fn graft(&mut self, at: Vec<u8>, directory: Vec<u8>) -> Result<(), Errno> {
        self.graft = Some(Arc::new(Graft { base: self.cwd()?, at, directory }));
        Ok(())
    }

    /// Saves the working directory and umask, for [`View::resume`] on a later view.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark { cwd: self.cwd.clone(), umask: self.umask }
    }

    /// Restores the working directory and umask that an earlier view saved.
    pub fn resume(&mut self, earlier: &Bookmark) {
        (self.cwd, self.umask) = (earlier.cwd.clone(), earlier.umask);
    }

    /// The bits that are taken from the mode of each new file.
    pub fn umask(&self) -> u32 {
        self.umask
    }

    /// Sets the umask.
    pub fn set_umask(&mut self, umask: u32) {
        self.umask = umask & 0o777;
    }

    fn require(&self, metadata: &Metadata, rights: u32) -> Result<(), Errno> {
        if self.privileged || metadata.permits(rights) { Ok(()) } else { Err(Errno::EACCES) }
    }

    /// Checks that the budget has room for `bytes` more, without charging them. If it does not, this tells the caller
    /// and fails with `ENOMEM`.
    pub fn check_budget(&self, bytes: usize) -> Result<(), Errno> {
        if self.fs.budget().fits(bytes) {
            return Ok(());
        }
        self.caller.out_of_memory();
        Err(Errno::ENOMEM)
    }

    /// Checks that a copy handed to the embedder is no larger than the whole budget. A sparse file's copy could be.
    pub fn check_budget_for_copy(&self, bytes: usize) -> Result<(), Errno> {
        if bytes <= self.fs.budget().limit() { Ok(()) } else { self.check_budget(bytes) }
    }

    /// Checks that `data` may grow by `bytes`. With a store, this first moves `data`'s pages there if many are in
    /// memory.
    pub(crate) fn make_room(
        &self,
        data: &mut Data,
        bytes: usize,
        store: Option<&Arc<dyn crate::PageStore>>,
    ) -> Result<(), Errno> {
        if let Some(store) = store {
            if !store.fits((data.resident() + bytes) as u64) {
                self.caller.out_of_disk();
                return Err(Errno::ENOSPC);
            } else if data.resident() > MOST_RESIDENT.min(self.fs.budget().limit() / 32) {
                data.spill(store)?;
            }
        }
        self.check_budget(bytes)
    }

    /// Reports a failed load to the caller, and converts the error to the errno that the script sees.
    pub(crate) fn failed_load(&self, path: &[u8], error: io::Error) -> Errno {
        match error.kind() {
            io::ErrorKind::OutOfMemory => self.caller.out_of_memory(),
            io::ErrorKind::PermissionDenied | io::ErrorKind::Interrupted => {}
            _ => self.caller.load_failed(path, &error),
        }
        error.into()
    }

    /// Asks permission to change a path of the tree, then records its current contents as its base and in the journal.
    pub(crate) fn authorize_and_record(&self, path: &[u8], intent: Intent) -> Result<(), Errno> {
        self.authorize_and_record_as(path, intent, false)
    }

    /// Does what `authorize_and_record` does. A file that `is_carried` only moves with its directory, and so keeps its
    /// author.
    fn authorize_and_record_as(&self, path: &[u8], intent: Intent, is_carried: bool) -> Result<(), Errno> {
        self.caller.permit(path, Reach::Local)?;
        let base = self.fs.read().tree.changed.get(path).cloned();
        let is_listed = base.is_some();
        let mut state = loop {
            self.capture(path, intent).map_err(|error| self.failed_load(path, error))?;
            let state = self.fs.read();
            // A call that just ended on another thread may have dropped the path's base. If so, capture it again.
            if state.tree.changed.contains_key(path) || !state.tree.is_tracked(path) {
                break state;
            }
        };
        if let Some(journal) = self.caller.journal() {
            journal.before_change(path, &state.tree, base);
        }
        self.warn_other_calls(&state, path);
        let is_from_jail = match self.is_for_jail {
            true => !state.holds_scripts_change(path, is_listed),
            false => is_carried && state.holds_jails_change(path, is_listed),
        };
        state.set_author(path, is_from_jail);
        Ok(())
    }

    /// Tells the calls that may be undone that this view is about to change a path.
    pub(crate) fn warn_other_calls(&self, state: &crate::fs::State, path: &[u8]) {
        let own = self.caller.journal().map(std::ptr::from_ref);
        let others =
            state.calls.iter().filter(|(other, is_undoable)| *is_undoable && Some(other.as_ptr()) != own);
        others
            .filter_map(|(other, _)| other.upgrade())
            .for_each(|other| other.before_foreign_change(path, &state.tree));
    }

    /// Asks permission to change the canonical `path` inside a read-write mount.
    fn permit_shared(&self, inside: &Inside, path: &[u8], is_dir: bool) -> Result<(), Errno> {
        let (guards, has_file) = (self.caller.guards(), |path: &[u8]| inside.mount.backend.has_file(path));
        if guards.is_setting(&inside.path, is_dir, &has_file)
            && !(self.is_vouching && guards.depends_on_contents(&inside.path, is_dir, &has_file))
        {
            self.caller.permit_setting(path)?;
        }
        self.caller.permit(path, Reach::Shared)
    }

    /// Asks permission to change the resolved file, in the tree or in a mount, and returns its canonical path.
    fn authorize_change(&self, found: &Found, intent: Intent) -> Result<Vec<u8>, Errno> {
        self.authorize_change_as(found, intent, found.node.as_ref().is_some_and(|(_, old)| old.is_dir()))
    }

    /// Asks permission to change the resolved file and returns its canonical path. `is_dir` says whether it is, or is
    /// about to be created as, a directory.
    fn authorize_change_as(&self, found: &Found, intent: Intent, is_dir: bool) -> Result<Vec<u8>, Errno> {
        let path = self.path_of(found)?;
        match found.inside() {
            Some(Inside { mount, .. }) if !mount.writable => return Err(Errno::EROFS),
            Some(inside) => self.permit_shared(&inside, &path, is_dir)?,
            None => self.authorize_and_record(&path, intent)?,
        }
        Ok(path)
    }

    pub(crate) fn changed_mounted(&self, path: &[u8], existed: bool, exists: bool) {
        if let Some(journal) = self.caller.journal() {
            journal.after_mounted_change(path, existed, exists);
        }
    }

    fn removed(&self, path: &[u8]) {
        if let Some(journal) = self.caller.journal() {
            journal.after_removal(path);
        }
        if matches!(self.fs.read().tree.changed.get(path), Some(None)) {
            self.fs.write(|state| {
                if state.tree.at(path).is_none() {
                    state.tree.forget_base(path);
                }
            });
        }
    }
}
