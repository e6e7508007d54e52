//! What the connections of one sandbox know of each other: their locks on a database, and who must keep old pages.
//!
//! The levels are SQLite's. In WAL mode readers and the writer do not wait for each other, as they would not on the
//! host. Our writer changes the database itself, so each reader is first given a copy of what is about to change.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use hermitsh_kernel::{Errno, Metadata, Process, lock};
use hermitsh_vfs::HostDatabase;

use super::earlier::Earlier;
use crate::abi::{Answer, Fault};

/// For reading.
pub const SHARED: u32 = 1;
/// For preparing a write while others read.
pub const RESERVED: u32 = 2;
/// Keeps new readers out while the present ones finish.
const PENDING: u32 = 3;
/// For writing.
pub const EXCLUSIVE: u32 = 4;
/// Our own level, for changing the journal mode: `EXCLUSIVE`, with no reader even in WAL mode.
pub const ALONE: u32 = 5;

/// How far a writer has got with the database itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Unchanged,
    /// Pages have changed, and its journal has what they were.
    Journaled,
    Unjournaled,
}

/// The part of a transaction that the other connections can see.
pub struct Holder {
    id: u64,
    pub level: u32,
    pub is_wal: bool,
    /// The host's file, for as long as that is what is read.
    pub host: Option<HostDatabase>,
    /// Whether writes reach the host's file.
    pub is_shared: bool,
    /// Whether this is a writer that has locked the host's programs out.
    pub has_excluded: bool,
    pub progress: Progress,
    pub earlier: Earlier,
    /// Whether there is a later commit than the one being read, so that this transaction may not write.
    pub is_stale: bool,
    /// Whether the commit being read is no longer to be had.
    pub is_disturbed: bool,
}

struct File {
    /// Held while a connection raises its lock or writes, since those steps wait.
    turn: Arc<async_lock::Mutex<()>>,
    holders: Mutex<Vec<Holder>>,
}

/// A file's sandbox, device and inode.
type Key = (usize, u64, u64);

static FILES: Mutex<BTreeMap<Key, Weak<File>>> = Mutex::new(BTreeMap::new());

/// One connection's lock. It ends when it is dropped, however the program ends.
pub struct Lock {
    file: Arc<File>,
    id: u64,
}

impl Lock {
    /// A lock at level 0.
    pub fn new(p: &Process, found: &Metadata) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut files = lock(&FILES);
        files.retain(|_, file| file.strong_count() > 0);
        let known = files.entry((Arc::as_ptr(&p.system().fs).addr(), found.device, found.inode)).or_default();
        let file = known
            .upgrade()
            .unwrap_or_else(|| Arc::new(File { turn: Arc::default(), holders: Mutex::default() }));
        *known = Arc::downgrade(&file);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        lock(&file.holders).push(Holder {
            id,
            level: 0,
            is_wal: false,
            host: None,
            is_shared: false,
            has_excluded: false,
            progress: Progress::Unchanged,
            earlier: Earlier::new(p),
            is_stale: false,
            is_disturbed: false,
        });
        Self { file, id }
    }

    /// Waits until no other connection is raising its lock or writing.
    pub async fn turn(&self) -> async_lock::MutexGuardArc<()> {
        self.file.turn.lock_arc().await
    }

    /// Gives `action` this connection's holder, and those of the others that have a lock.
    pub fn with<T>(&self, action: impl FnOnce(&mut Holder, &mut [Holder]) -> T) -> T {
        let mut holders = lock(&self.file.holders);
        holders.sort_by_key(|holder| (holder.id != self.id, holder.level == 0));
        let (own, rest) = holders.split_at_mut(1);
        let count = rest.partition_point(|holder| holder.level > 0);
        action(&mut own[0], &mut rest[..count])
    }

    pub fn level(&self) -> u32 {
        self.with(|own, _| own.level)
    }

    /// Takes a level in the sandbox, unless another connection's lock prevents it.
    pub fn take(&self, level: u32) -> Answer {
        self.with(|own, others| {
            let is_blocked = match level {
                SHARED => others.iter().any(|other| other.level >= PENDING && !other.is_wal),
                RESERVED => others.iter().any(|other| other.level >= RESERVED),
                ALONE => !others.is_empty(),
                _ => {
                    own.level = PENDING;
                    others.iter().any(|other| !(own.is_wal && other.is_wal))
                }
            };
            if is_blocked {
                return Err(Fault::AGAIN);
            } else if level == RESERVED && own.is_stale {
                return Err(Errno::ESTALE.into());
            }
            own.level = level;
            own.is_wal &= level != ALONE;
            Ok(())
        })
    }

    /// Ends a write, and drops back to reading. The readers take up the host's locks again.
    pub fn stop_writing(&self) -> Answer {
        self.with(|own, others| {
            let has_excluded = std::mem::take(&mut own.has_excluded);
            let was_writing = std::mem::replace(&mut own.level, SHARED) >= RESERVED;
            own.progress = Progress::Unchanged;
            let Some(host) = own.host.as_mut().filter(|_| was_writing && own.is_shared) else {
                return Ok(());
            };
            let mut readers: Vec<_> = others.iter_mut().filter_map(|other| other.host.as_mut()).collect();
            if has_excluded {
                host.note_version()?;
                readers.iter_mut().try_for_each(|reader| reader.note_version())?;
            }
            host.unreserve()?;
            Ok(readers.iter().try_for_each(|reader| reader.share_again())?)
        })
    }

    /// Fails if the host has written the file while we were reading it.
    ///
    /// That can happen if a program is the first to open the log: until then there was no `-shm` file to lock.
    pub fn require_undisturbed(&self) -> Answer {
        self.with(|own, others| {
            if !own.has_excluded && !others.iter().any(|other| other.has_excluded) {
                own.check_host()?;
            }
            if own.is_disturbed { Err(Errno::EIO.into()) } else { Ok(()) }
        })
    }
}

impl Holder {
    pub fn check_host(&mut self) -> Answer {
        if let Some(host) = self.host.as_ref().filter(|_| self.is_wal) {
            self.is_disturbed |= host.has_changed()?;
        }
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // The host's locks end with the file in any case.
        let _ = self.stop_writing();
        lock(&self.file.holders).retain(|holder| holder.id != self.id);
    }
}
