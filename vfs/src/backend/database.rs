//! SQLite's file locking protocol, so that a sandbox can share a database with programs on the host. The locks are on
//! ranges of bytes, at offsets that SQLite's file format fixes.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
#[cfg(not(target_os = "linux"))]
use nix::fcntl::FcntlArg::{F_GETLK as GET_LOCK, F_SETLK as SET_LOCK};
// Linux's open file description locks belong to one open file. The POSIX locks used elsewhere belong to the process,
// and are released when it closes any descriptor of the file.
#[cfg(target_os = "linux")]
use nix::fcntl::FcntlArg::{F_OFD_GETLK as GET_LOCK, F_OFD_SETLK as SET_LOCK};
use nix::fcntl::fcntl;
use nix::libc;

use super::{Backend, Handle};
use crate::Version;

/// How every SQLite database starts, unless it is empty.
pub const DATABASE_MAGIC: &[u8] = b"SQLite format 3\0";

/// A range of bytes to lock: its start and its length.
type Range = (libc::off_t, libc::off_t);

const PENDING: Range = (1 << 30, 1);
const RESERVED: Range = (PENDING.0 + 1, 1);
const SHARED: Range = (PENDING.0 + 2, 510);
const ALL: Range = (PENDING.0, 512);
/// The first two read locks in the `-shm` file. A checkpoint needs the first, and restarting the log the second.
const LOG_READERS: Range = (123, 2);

#[derive(Clone, Copy)]
enum Mode {
    Read = libc::F_RDLCK as isize,
    Write = libc::F_WRLCK as isize,
    None = libc::F_UNLCK as isize,
}

fn request(mode: Mode, (l_start, l_len): Range) -> libc::flock {
    libc::flock {
        l_type: mode as _,
        l_whence: libc::SEEK_SET as _,
        l_start,
        l_len,
        l_pid: 0,
        #[cfg(target_os = "freebsd")]
        l_sysid: 0,
    }
}

fn file_of(handle: &dyn Handle) -> io::Result<&std::fs::File> {
    handle.host_file().ok_or(io::ErrorKind::Unsupported.into())
}

/// Sets or clears the lock on a range without waiting. Returns `false` if another holder's lock conflicts.
fn set(handle: &dyn Handle, mode: Mode, range: Range) -> io::Result<bool> {
    match fcntl(file_of(handle)?, SET_LOCK(&request(mode, range))) {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

/// A SQLite database file on the host, and the locks held on it. Dropping this releases them.
///
/// No method waits for a lock. Each one that takes a lock returns whether it succeeded.
pub struct HostDatabase {
    backend: Arc<dyn Backend>,
    path: Vec<u8>,
    file: Box<dyn Handle>,
    is_writable: bool,
    version: Version,
    /// The `-shm` file, once [`HostDatabase::pin_log`] has locked it.
    log_index: Option<Box<dyn Handle>>,
}

impl HostDatabase {
    /// Opens a database file for reading. Returns `None` if the backend has no real host file to lock.
    pub fn open(backend: Arc<dyn Backend>, path: &[u8]) -> io::Result<Option<Self>> {
        let file = backend.open(path, false, false)?.filter(|file| file.host_file().is_some());
        let (path, version) = (path.to_vec(), Version::default());
        Ok(file.map(|file| Self { backend, path, file, is_writable: false, version, log_index: None }))
    }

    /// The open file.
    pub fn file(&self) -> &dyn Handle {
        &*self.file
    }

    /// Waits until everything written to the database file is on the disk.
    pub fn sync(&self) -> io::Result<()> {
        file_of(self.file())?.sync_data()
    }

    /// Takes SQLite's SHARED (read) lock, which blocks other programs' commits through a rollback journal.
    pub fn share(&self) -> io::Result<bool> {
        let has_it = set(self.file(), Mode::Read, PENDING)? && set(self.file(), Mode::Read, SHARED)?;
        set(self.file(), Mode::None, PENDING).map(|_| has_it)
    }

    /// Gives up the SHARED lock, so that a writer of our own can take the EXCLUSIVE one.
    pub fn unshare(&self) -> io::Result<()> {
        set(self.file(), Mode::None, SHARED).map(drop)
    }

    /// Takes the SHARED lock back from that writer, which must still have its own.
    pub fn share_again(&self) -> io::Result<()> {
        set(self.file(), Mode::Read, SHARED).map(drop)
    }

    /// Keeps programs that use a write-ahead log from checkpointing or restarting it. They can still commit.
    ///
    /// Where there is no `-shm` file there is nothing to lock, and this succeeds.
    pub fn pin_log(&mut self) -> io::Result<bool> {
        match self.backend.open(&[&self.path, &b"-shm"[..]].concat(), false, false) {
            Ok(Some(index)) if !set(&*index, Mode::Read, LOG_READERS)? => return Ok(false),
            Ok(index) => self.log_index = index,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Records the file's current version, for [`HostDatabase::has_changed`] to compare with.
    pub fn note_version(&mut self) -> io::Result<()> {
        self.file.stat().map(|now| self.version = Version::of(&now))
    }

    /// Whether the file has been written since [`HostDatabase::note_version`].
    pub fn has_changed(&self) -> io::Result<bool> {
        Ok(!self.version.resembles(&Version::of(&self.file.stat()?)))
    }

    fn is_locked(&self, range: Range) -> io::Result<bool> {
        let mut found = request(Mode::Write, range);
        fcntl(file_of(self.file())?, GET_LOCK(&mut found))?;
        Ok(found.l_type != Mode::None as libc::c_short)
    }

    /// Whether another program holds the RESERVED lock, which means that it is writing a rollback journal.
    pub fn is_reserved(&self) -> io::Result<bool> {
        self.is_locked(RESERVED)
    }

    /// Whether another program holds any lock on the database. In WAL mode, every open connection holds one.
    pub fn is_in_use(&self) -> io::Result<bool> {
        self.is_locked(ALL)
    }

    /// Whether the file is open for writing anywhere else, with or without a lock.
    ///
    /// This can be detected only on Linux, and only for the processes that this user may inspect.
    pub fn is_open_elsewhere(&self) -> bool {
        let Ok(file) = file_of(self.file()) else { return false };
        let ours = PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
        let (Ok(own), Ok(name)) = (file.metadata(), ours.read_link()) else { return false };
        let list = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let processes = list("/proc".into()).filter(|dir| !dir.is_symlink());
        processes.flat_map(|dir| list(dir.join("fd"))).filter(|link| *link != ours).any(|link| {
            // The name comes first, since describing a file on a stalled network filesystem would block.
            link.read_link().is_ok_and(|target| target.file_name() == name.file_name())
                && link.symlink_metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
                && link.metadata().is_ok_and(|file| (file.dev(), file.ino()) == (own.dev(), own.ino()))
        })
    }

    /// Takes SQLite's RESERVED lock, which lets one program prepare a write, together with a SHARED lock.
    pub fn reserve(&mut self) -> io::Result<bool> {
        if !self.is_writable {
            let file = self.backend.open(&self.path, true, false)?.ok_or(io::ErrorKind::Unsupported)?;
            if !set(&*file, Mode::Read, SHARED)? {
                return Ok(false);
            }
            (self.file, self.is_writable) = (file, true);
        }
        // Closing the first descriptor may have ended the lock.
        Ok(set(self.file(), Mode::Read, SHARED)? && set(self.file(), Mode::Write, RESERVED)?)
    }

    /// Takes SQLite's EXCLUSIVE lock, after [`HostDatabase::reserve`]. If existing readers make this fail, the PENDING
    /// lock stays held, so no new reader can start.
    pub fn exclude(&self) -> io::Result<bool> {
        Ok(set(self.file(), Mode::Write, PENDING)? && set(self.file(), Mode::Write, SHARED)?)
    }

    /// Drops back to a SHARED lock.
    pub fn unreserve(&self) -> io::Result<()> {
        set(self.file(), Mode::Read, SHARED)?;
        set(self.file(), Mode::None, (PENDING.0, 2)).map(drop)
    }
}
