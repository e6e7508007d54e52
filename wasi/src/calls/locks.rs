//! Advisory locks among the programs of one sandbox, for SQLite. A lock ends with its holder, however that ends. Taking
//! one begins a transaction on the [`database`](crate::database), which takes the host's locks too.
//!
//! Installed runtimes outlive the version that built them, so these rules can be added to and never changed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use hermitsh_kernel::{Metadata, Process, lock};

use crate::abi::{Answer, Fault};
use crate::guest::{Guest, Handle};
use crate::memory::Memory;

/// SQLite's levels: for reading, for preparing a write while others read, and for writing.
pub const SHARED: u32 = 1;
pub const RESERVED: u32 = 2;
pub const EXCLUSIVE: u32 = 4;

pub struct Lock {
    /// The sandbox, the device and the inode.
    file: (usize, u64, u64),
    level: AtomicU32,
}

static LOCKS: Mutex<Vec<Weak<Lock>>> = Mutex::new(Vec::new());

impl Lock {
    /// A lock at level 0.
    fn new(p: &Process, found: &Metadata) -> Arc<Self> {
        let file = (Arc::as_ptr(&p.system().fs).addr(), found.device, found.inode);
        let new = Arc::new(Self { file, level: 0.into() });
        let mut locks = lock(&LOCKS);
        locks.retain(|other| other.strong_count() > 0);
        locks.push(Arc::downgrade(&new));
        new
    }

    pub fn level(&self) -> u32 {
        self.level.load(Relaxed)
    }

    /// Moves to `level` if every other lock on the file is at a level under `below`, and says whether it did.
    pub fn move_to(self: &Arc<Self>, level: u32, below: u32) -> bool {
        let locks = lock(&LOCKS);
        let mut others = locks.iter().filter_map(Weak::upgrade).filter(|other| !Arc::ptr_eq(other, self));
        let is_free = others.all(|other| other.file != self.file || other.level.load(Relaxed) < below);
        if is_free {
            self.level.store(level, Relaxed);
        }
        is_free
    }
}

impl Guest {
    pub async fn fd_lock(&mut self, _: &mut Memory<'_>, fd: u32, level: u32, below: u32) -> Answer {
        let stream = self.stream(fd)?;
        let path = stream.path.clone();
        let own = match &stream.lock {
            Some(own) => own.clone(),
            None => Lock::new(&self.p, &stream.descriptor.metadata(&self.p).await?),
        };
        if let Handle::Stream(stream) = self.handle_mut(fd)? {
            stream.lock = Some(own.clone());
        }
        self.move_lock(&own, path.as_deref(), level, below).await
    }

    /// Moves a lock in the sandbox, and then does on the host what that level calls for.
    async fn move_lock(&mut self, own: &Arc<Lock>, path: Option<&[u8]>, level: u32, below: u32) -> Answer {
        let earlier = own.level();
        if !own.move_to(level, below) {
            return Err(Fault::AGAIN);
        }
        let mut answer = Ok(());
        if let Some(path) = path.filter(|_| level > earlier) {
            answer = self.databases.raise(&self.p, path, own, level).await;
        }
        if answer.is_err() {
            own.level.store(earlier, Relaxed);
        }
        self.databases.follow_locks().and(answer)
    }
}
