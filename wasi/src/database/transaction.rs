//! One connection's use of a database, from its first lock until it has none.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::time::Duration;

use hermitsh_kernel::{Descriptor, Errno, OpenOptions, Process};
use hermitsh_vfs::{DATABASE_MAGIC, HostDatabase};

use super::Part;
use super::lock::{ALONE, EXCLUSIVE, Holder, Lock, Progress, RESERVED, SHARED};
use super::pending::Pending;
use super::transfer::{read_at, write_at};
use crate::abi::{Answer, Fault};
use crate::guest::Stream;

/// How the header's two versions, at offset 18, say that the database is in WAL mode.
const WITH_LOG: [u8; 2] = [2, 2];

/// How long a reader waits for a checkpoint on the host to end, and how often it looks.
const CHECKPOINT_WAIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(2);

pub struct Transaction {
    pub(super) path: Vec<u8>,
    pub(super) file: Descriptor,
    pub(super) lock: Lock,
    pub(super) pending: Option<Pending>,
    pub is_wal: bool,
    /// 0 if the counters in the header show every change, as SQLite expects. They do not show a commit to a log, or
    /// that the path names another file. Then this is a digest of what is being read.
    pub digest: u64,
    /// Whether the database had a log of its own at the start. A later log, or the host's beside our copy, is left
    /// alone.
    has_log: bool,
    /// Whether the file has lost its name, so that nobody else can find it.
    is_removed: bool,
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

/// Takes a reader's locks on the host. A writer of the sandbox that has locked the host out holds them for us.
async fn share(p: &Process, lock: &Lock, host: HostDatabase, is_shared: bool) -> Answer {
    let is_free = lock.with(|own, others| {
        own.is_shared = is_shared;
        let host = own.host.insert(host);
        if others.iter().any(|other| other.has_excluded) { Ok(true) } else { host.share() }
    });
    if !is_free? {
        return Err(Fault::AGAIN);
    }
    let deadline = p.monotonic() + CHECKPOINT_WAIT;
    while !lock.with(|own, _| own.host.as_mut().map_or(Ok(true), HostDatabase::pin_log))? {
        if p.monotonic() > deadline {
            return Err(Fault::AGAIN);
        }
        p.sleep_until(p.monotonic() + PAUSE).await;
    }
    Ok(lock.with(|own, _| own.host.as_mut().map_or(Ok(()), HostDatabase::note_version))?)
}

/// Opens a database's log or journal, if there is one and it belongs to that database.
///
/// The host's log or journal does not belong once the sandbox has its own database in place of the host's.
pub(super) async fn open_beside(p: &Process, path: &[u8], part: Part) -> Answer<Option<Descriptor>> {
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

impl Transaction {
    /// Begins to read the database that `stream` was opened on: takes the locks, and indexes any log or journal.
    pub(super) async fn begin(p: &Process, stream: &Stream, last_log: Option<Pending>) -> Answer<Self> {
        let (path, opened) =
            (stream.path.clone().ok_or(Errno::EINVAL)?, stream.descriptor.metadata(p).await?);
        let named = p.lstat(&path).await.ok().filter(|found| found.is_file());
        let lock = Lock::new(p, named.as_ref().unwrap_or(&opened));
        let _turn = lock.turn().await;
        lock.take(SHARED)?;
        let mut new = Self {
            path,
            file: stream.descriptor.clone(),
            lock,
            pending: None,
            is_wal: false,
            digest: 0,
            has_log: false,
            is_removed: named.is_none(),
        };
        if !new.is_removed {
            new.find_pages(p, last_log).await?;
        }
        let mut header = [0; 20];
        new.read_pages(p, 0, &mut header).await?;
        new.is_wal = header.starts_with(DATABASE_MAGIC) && header.ends_with(&WITH_LOG);
        new.lock.with(|own, _| own.is_wal = new.is_wal);
        let (found, position) = (new.file.metadata(p).await?, new.pending.as_ref().map(Pending::position));
        let may_have_log = position.is_some() || new.lock.with(|own, _| own.host.is_some());
        if new.is_wal && may_have_log || !opened.is_same_file(&found) {
            let state = (found.inode, found.modified.seconds, found.modified.nanos, position);
            new.digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(state) | 1;
        }
        Ok(new)
    }

    /// Opens the files that hold the last commit.
    async fn find_pages(&mut self, p: &Process, last_log: Option<Pending>) -> Answer {
        if let Some(backing) = p.fs().backing(&self.path).await?
            && let Some(host) = HostDatabase::open(backing.backend, &backing.path)?
        {
            share(p, &self.lock, host, backing.is_shared).await?;
            for part in Part::ALL {
                // A name that is too long to have a file beside it has none.
                p.fs().renew(&part.of(&self.path)).await.or_else(|errno| match errno {
                    Errno::ENAMETOOLONG => Ok(()),
                    other => Err(other),
                })?;
            }
        }
        self.file = p.open(&self.path, OpenOptions::READ).await?;
        let log = open_beside(p, &self.path, Part::Log).await?;
        self.has_log = log.is_some();
        // What lies beside an empty file was left by an earlier database.
        if self.size(p).await? > 0 {
            self.pending = match (self.read_journal(p).await?, log) {
                (None, Some(log)) => Pending::of_log(p, log, last_log).await?,
                (journal, _) => journal,
            };
        }
        Ok(())
    }

    /// Reads the journal that a crash left, or that of a writer of the sandbox that has begun to change the database.
    /// Any other writer's is ignored: it cannot have changed the database while we hold a read lock.
    async fn read_journal(&self, p: &Process) -> Answer<Option<Pending>> {
        let writer = self.lock.with(|_, others| {
            others.iter().find(|other| other.level >= RESERVED).map(|writer| writer.progress)
        });
        let has_host_writer = || {
            let host = |own: &Holder| own.host.as_ref().map_or(Ok(false), HostDatabase::is_reserved);
            if writer.is_some() { Ok(false) } else { self.lock.with(|own, _| host(own)) }
        };
        if writer == Some(Progress::Unjournaled) {
            return Err(Fault::AGAIN);
        } else if writer == Some(Progress::Unchanged) || has_host_writer()? {
            return Ok(None);
        }
        let Some(file) = open_beside(p, &self.path, Part::Journal).await? else { return Ok(None) };
        let journal = Pending::of_journal(p, file, &Part::Journal.of(&self.path)).await?;
        self.lock.with(|own, _| own.is_stale = writer.is_some() && journal.is_some());
        Ok(if has_host_writer()? { None } else { journal })
    }

    /// Runs `step` on the host's file if writes reach it, and otherwise gives `true`.
    fn on_host(&self, step: impl FnOnce(&mut HostDatabase) -> io::Result<bool>) -> io::Result<bool> {
        self.lock.with(|own, _| own.host.as_mut().filter(|_| own.is_shared).map_or(Ok(true), step))
    }

    pub(super) async fn raise(&mut self, p: &Process, level: u32) -> Result<(), Refusal> {
        let _turn = self.lock.turn().await;
        let earlier = self.lock.level();
        if earlier < RESERVED {
            self.lock.take(RESERVED)?;
            if let Err(refusal) = self.reserve(p).await {
                self.lock.stop_writing()?;
                return Err(refusal);
            }
        }
        if level >= EXCLUSIVE && earlier < EXCLUSIVE {
            self.lock.take(EXCLUSIVE)?;
            if let Err(refusal) = self.exclude(p).await {
                self.lock.with(|own, _| own.level = RESERVED);
                return Err(refusal);
            }
        }
        if level == ALONE {
            self.lock.take(ALONE)?;
        }
        Ok(())
    }

    /// Locks the host's programs out. On a copy-on-write mount, makes the sandbox's copy instead, and then releases
    /// the host's locks.
    async fn exclude(&mut self, p: &Process) -> Result<(), Refusal> {
        if self.lock.with(|own, _| own.is_shared) {
            require(self.on_host(|host| host.exclude())?)?;
            self.lock.with(|own, _| own.has_excluded = true);
            return Ok(());
        }
        let mut first = [0; 1];
        if self.lock.with(|own, _| own.host.is_some()) && read_at(p, &self.file, 0, &mut first).await? == 1 {
            // A large file is not copied until it is written.
            write_at(p, &self.file, 0, &first).await?;
        }
        self.lock.with(|own, _| own.host = None);
        Ok(())
    }

    async fn reserve(&mut self, p: &Process) -> Result<(), Refusal> {
        if self.is_removed {
            return if self.file.can_write() { Ok(()) } else { Err(Errno::EROFS.into()) };
        }
        // The host must be locked out at once if there is a log, whose users ignore weaker locks, or pending pages
        // that others may be reading.
        let needs_all = self.is_wal || self.has_log || self.pending.is_some();
        if needs_all {
            self.stand_in_for_readers()?;
        }
        // Looking first keeps a write that is refused out of the list of changes.
        require(self.on_host(|host| {
            let is_busy = if needs_all { host.is_in_use()? } else { host.is_reserved()? };
            // Writing a file with other names replaces it by a copy.
            let has_one_name = host.file().as_opened().links == 1;
            Ok(!is_busy && (has_one_name || !host.is_in_use()? && !host.is_open_elsewhere()))
        })?)?;
        self.lock.require_undisturbed().map_err(|_| Refusal::Host)?;
        if !self.file.can_write() {
            self.file = p.open(&self.path, OpenOptions { create: false, ..OpenOptions::READ_WRITE }).await?;
        }
        require(self.on_host(HostDatabase::reserve)?)?;
        if needs_all && self.lock.with(|own, _| own.is_shared) {
            require(self.on_host(|host| host.exclude())?)?;
            self.lock.with(|_, others| others.iter_mut().try_for_each(Holder::check_host))?;
            self.require_same_log(p).await?;
            self.lock.with(|own, _| own.has_excluded = true);
        }
        Ok(self.settle(p).await?)
    }

    /// Takes the host's locks away from the sandbox's readers, which only WAL mode allows. Our own lock protects them.
    fn stand_in_for_readers(&self) -> Answer {
        self.lock.with(|own, others| {
            if others.iter().any(|other| !(own.is_wal && other.is_wal)) {
                return Err(Fault::AGAIN);
            }
            let mut readers = others.iter().filter_map(|other| other.host.as_ref()).filter(|_| own.is_shared);
            Ok(readers.try_for_each(HostDatabase::unshare)?)
        })
    }

    /// Fails if a program has come, committed and gone since we began to read.
    async fn require_same_log(&mut self, p: &Process) -> Result<(), Refusal> {
        if !self.is_wal {
            return Ok(());
        }
        let seen = self.pending.as_ref().filter(|pending| pending.part == Part::Log);
        let log = open_beside(p, &self.path, Part::Log).await?;
        self.has_log = log.is_some();
        let now = match log {
            Some(log) => Pending::of_log(p, log, None).await?,
            None => None,
        };
        require(now.as_ref().map(Pending::position) == seen.map(Pending::position))
    }

    /// Moves the pending pages into the database, and then removes the files beside it. An interruption loses nothing.
    async fn settle(&mut self, p: &Process) -> Answer {
        if let Some(pending) = &self.pending {
            let mut page = vec![0; pending.page_size as usize];
            let offsets = pending.pages.keys().map(|&number| u64::from(number - 1) * pending.page_size);
            for offset in offsets.filter(|&offset| offset < pending.size) {
                if pending.read(p, offset, &mut page).await? {
                    self.keep_for_readers(p, offset..offset + pending.page_size).await?;
                    write_at(p, &self.file, offset, &page).await?;
                }
            }
            self.keep_for_readers(p, pending.size..u64::MAX).await?;
            self.file.set_len(p, pending.size).await?;
            self.on_host(|host| host.sync().map(|()| true))?;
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
}
