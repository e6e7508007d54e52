//! One database, from a program's first lock on it until it has none.

use std::sync::{Arc, Weak};
use std::time::Duration;

use hermitsh_kernel::{Descriptor, Errno, OpenOptions, Process};
use hermitsh_vfs::{DATABASE_MAGIC, HostDatabase};

use super::Part;
use super::pending::Pending;
use super::transfer::{VERSIONS, WITH_LOG, read_at, write_at};
use crate::abi::{Answer, Fault};
use crate::calls::{EXCLUSIVE, Lock, RESERVED, SHARED};

/// How long a reader waits for a checkpoint on the host to end, and how often it looks.
const CHECKPOINT_WAIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(2);

pub struct Database {
    pub path: Vec<u8>,
    pub file: Descriptor,
    /// Whether the database is in WAL mode, or is to be from its next commit.
    pub is_wal: bool,
    pub(super) pending: Option<Pending>,
    /// The host's file, for as long as that is what is read.
    pub(super) host: Option<HostDatabase>,
    /// Whether writes reach the host's file.
    is_shared: bool,
    /// Whether the database had a log of its own at the start. A later log, or the host's beside our copy, is left
    /// alone.
    has_log: bool,
    level: u32,
    holders: Vec<Weak<Lock>>,
}

/// Why a database may not be written.
pub(super) enum Refusal {
    /// A program on the host is using it.
    Host,
    Other(Fault),
}

impl<T: Into<Fault>> From<T> for Refusal {
    fn from(error: T) -> Self {
        Self::Other(error.into())
    }
}

fn require(is_free: bool) -> Result<(), Refusal> {
    if is_free { Ok(()) } else { Err(Refusal::Host) }
}

/// Takes a reader's locks on the host.
async fn share(p: &Process, host: &mut HostDatabase) -> Answer {
    if !host.share()? {
        return Err(Fault::AGAIN);
    }
    let deadline = p.monotonic() + CHECKPOINT_WAIT;
    while !host.pin_log()? {
        if p.monotonic() > deadline {
            return Err(Fault::AGAIN);
        }
        p.sleep_until(p.monotonic() + PAUSE).await;
    }
    Ok(host.note_version()?)
}

/// Opens a database's log or journal, if there is one and it belongs to that database.
///
/// The host's log or journal does not belong once the sandbox has its own database in place of the host's.
async fn open_beside(p: &Process, path: &[u8], part: Part) -> Answer<Option<Descriptor>> {
    let at = part.of(path);
    let opened = async {
        let is_foreign = p.fs().backing(&at).await?.is_some() && p.fs().backing(path).await?.is_none();
        if is_foreign || !p.stat(&at).await?.is_file() {
            return Ok(None);
        }
        p.open(&at, OpenOptions::READ).await.map(Some)
    };
    match opened.await {
        Err(Errno::ENOENT | Errno::ENAMETOOLONG) => Ok(None),
        other => Ok(other?),
    }
}

impl Database {
    /// Begins a read transaction: takes the host's read locks, and indexes any log or journal.
    pub(super) async fn begin(
        p: &Process,
        path: &[u8],
        lock: &Arc<Lock>,
        last_log: Option<Pending>,
    ) -> Answer<Self> {
        let (mut host, mut is_shared) = (None, false);
        if let Some(backing) = p.fs().backing(path).await? {
            (host, is_shared) = (HostDatabase::open(backing.backend, &backing.path)?, backing.is_shared);
        }
        if let Some(host) = &mut host {
            share(p, host).await?;
            for part in Part::ALL {
                // A name that is too long to have a file beside it has none.
                p.fs().renew(&part.of(path)).await.or_else(|errno| match errno {
                    Errno::ENAMETOOLONG => Ok(()),
                    other => Err(other),
                })?;
            }
        }
        let (path, file) = (path.to_vec(), p.open(path, OpenOptions::READ).await?);
        let mut database = Self {
            path,
            file,
            is_wal: false,
            pending: None,
            host,
            is_shared,
            has_log: false,
            level: SHARED,
            holders: Vec::new(),
        };
        let log = open_beside(p, &database.path, Part::Log).await?;
        database.has_log = log.is_some();
        // What lies beside an empty file was left by an earlier database.
        if database.size(p).await? > 0 {
            database.pending = match (database.read_journal(p, lock).await?, log) {
                (None, Some(log)) => Pending::of_log(p, log, last_log).await?,
                (journal, _) => journal,
            };
        }
        let mut header = [0; VERSIONS.end];
        database.read_pages(p, 0, &mut header).await?;
        database.is_wal = header.starts_with(DATABASE_MAGIC) && header[VERSIONS] == WITH_LOG;
        Ok(database)
    }

    /// Reads the journal that a crash left. A live writer's journal is ignored: it cannot have changed the database
    /// while we hold a read lock.
    async fn read_journal(&self, p: &Process, lock: &Arc<Lock>) -> Answer<Option<Pending>> {
        let has_writer = || -> Answer<bool> {
            Ok(!lock.move_to(lock.level(), RESERVED)
                || self.host.as_ref().map_or(Ok(false), HostDatabase::is_reserved)?)
        };
        let file = if has_writer()? { None } else { open_beside(p, &self.path, Part::Journal).await? };
        let Some(file) = file else { return Ok(None) };
        let journal = Pending::of_journal(p, file, &Part::Journal.of(&self.path)).await?;
        Ok(if has_writer()? { None } else { journal })
    }

    pub fn level(&self) -> u32 {
        self.level
    }

    pub(super) fn add_holder(&mut self, lock: &Arc<Lock>) {
        self.holders.retain(|holder| holder.strong_count() > 0 && holder.as_ptr() != Arc::as_ptr(lock));
        self.holders.push(Arc::downgrade(lock));
    }

    /// The program's highest lock on the database. It has one lock for each of its connections.
    pub fn holder(&self) -> Option<Arc<Lock>> {
        let held = self.holders.iter().filter_map(Weak::upgrade).filter(|lock| lock.level() >= SHARED);
        held.max_by_key(|lock| lock.level())
    }

    /// The host's file, if writes reach it.
    fn shared(&self) -> Option<&HostDatabase> {
        self.host.as_ref().filter(|_| self.is_shared)
    }

    pub(super) async fn raise(&mut self, p: &Process, lock: &Arc<Lock>, level: u32) -> Result<(), Refusal> {
        if level >= RESERVED && self.level < RESERVED {
            self.reserve(p, lock).await?;
        }
        if level >= EXCLUSIVE && self.level < EXCLUSIVE {
            match self.shared() {
                Some(host) => require(host.exclude()?)?,
                None => self.leave_host(p).await?,
            }
            self.level = EXCLUSIVE;
        }
        Ok(())
    }

    /// On a copy-on-write mount, makes the sandbox's copy while the host's locks are held, and then releases them.
    async fn leave_host(&mut self, p: &Process) -> Answer {
        let mut first = [0; 1];
        if self.host.is_some() && read_at(p, &self.file, 0, &mut first).await? == 1 {
            // A large file is not copied until it is written.
            write_at(p, &self.file, 0, &first).await?;
        }
        self.host = None;
        Ok(())
    }

    async fn reserve(&mut self, p: &Process, lock: &Arc<Lock>) -> Result<(), Refusal> {
        // Take the exclusive lock if there is a log, whose users ignore weaker locks, or pending pages that others may
        // be reading.
        let (needs_all, asked) = (self.is_wal || self.has_log || self.pending.is_some(), lock.level());
        if needs_all && !lock.move_to(EXCLUSIVE, SHARED) {
            return Err(Fault::AGAIN.into());
        }
        // Looking first keeps a write that is refused out of the list of changes.
        if let Some(host) = self.shared() {
            require(!if needs_all { host.is_in_use()? } else { host.is_reserved()? })?;
            // Writing a file with other names replaces it by a copy.
            require(host.file().as_opened().links == 1 || !host.is_in_use()? && !host.is_open_elsewhere())?;
        }
        self.require_undisturbed().map_err(|_| Refusal::Host)?;
        if !self.file.can_write() {
            self.file = p.open(&self.path, OpenOptions { create: false, ..OpenOptions::READ_WRITE }).await?;
        }
        if self.is_shared {
            let locked = self.reserve_on_host(p, needs_all).await;
            if let Some(host) = self.host.as_ref().filter(|_| locked.is_err()) {
                host.unreserve()?;
            }
            locked?;
        }
        self.settle(p).await?;
        self.level = if needs_all && self.is_shared { EXCLUSIVE } else { RESERVED };
        if self.level == RESERVED {
            lock.move_to(asked, u32::MAX);
        }
        Ok(())
    }

    async fn reserve_on_host(&mut self, p: &Process, needs_all: bool) -> Result<(), Refusal> {
        let Some(host) = &mut self.host else { return Ok(()) };
        require(host.reserve()? && (!needs_all || host.exclude()?))?;
        if self.is_wal {
            // A program may have come, committed and gone since we began to read.
            let seen = self.pending.as_ref().filter(|pending| pending.part == Part::Log);
            let log = open_beside(p, &self.path, Part::Log).await?;
            self.has_log = log.is_some();
            let now = match log {
                Some(log) => Pending::of_log(p, log, None).await?,
                None => None,
            };
            require(now.as_ref().map(Pending::position) == seen.map(Pending::position))?;
        }
        Ok(())
    }

    /// Moves the pending pages into the database, and then removes the files beside it. An interruption loses nothing.
    async fn settle(&mut self, p: &Process) -> Answer {
        if let Some(pending) = &self.pending {
            let mut page = vec![0; pending.page_size as usize];
            let offsets = pending.pages.keys().map(|&number| u64::from(number - 1) * pending.page_size);
            for offset in offsets.filter(|&offset| offset < pending.size) {
                if pending.read(p, offset, &mut page).await? {
                    write_at(p, &self.file, offset, &page).await?;
                }
            }
            self.file.set_len(p, pending.size).await?;
            self.shared().map_or(Ok(()), HostDatabase::sync)?;
        }
        let stale: &[_] = match self.pending.take() {
            Some(Pending { part: Part::Journal, .. }) => &[Part::Journal],
            _ if std::mem::take(&mut self.has_log) => &[Part::Log, Part::LogIndex],
            _ => &[],
        };
        for part in stale {
            match p.fs().unlink(&part.of(&self.path)).await {
                Ok(()) | Err(Errno::ENOENT | Errno::ENAMETOOLONG) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    /// Fails if the host has written the file while we were reading it.
    ///
    /// That can happen if a program is the first to open the log: until then there was no `-shm` file to lock.
    pub(super) fn require_undisturbed(&self) -> Answer {
        match &self.host {
            Some(host) if self.is_wal && self.level == SHARED && host.has_changed()? => {
                Err(Errno::EIO.into())
            }
            _ => Ok(()),
        }
    }

    /// Drops back to a read lock once the program has. A WAL database that the host shares stays locked until the
    /// program has no lock at all.
    pub(super) fn follow_locks(&mut self) -> Answer {
        let is_reading = self.holder().is_none_or(|lock| lock.level() < RESERVED);
        if self.level > SHARED && is_reading && !(self.is_wal && self.is_shared) {
            self.shared().map_or(Ok(()), HostDatabase::unreserve)?;
            self.level = SHARED;
        }
        Ok(())
    }

    pub(super) fn into_log(self) -> Option<Pending> {
        self.pending.filter(|pending| pending.part == Part::Log)
    }
}
