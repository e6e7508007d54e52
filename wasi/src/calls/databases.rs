//! The extra steps that file calls take when the file may belong to a [`database`](crate::database).

use std::io::SeekFrom;
use std::time::Duration;

use hermitsh_kernel::{Descriptor, Errno, OpenOptions};
use hermitsh_vfs::DATABASE_MAGIC;

use super::{EXCLUSIVE, RESERVED};
use crate::abi::{Answer, Fault};
use crate::database::{Database, Part, read_at};
use crate::guest::{Guest, Handle, Stream};
use crate::memory::Memory;

/// How long a write with no prior lock waits for the host's readers. This is Python's default timeout for SQLite.
const READERS_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(5);

impl Guest {
    /// The locked database that `fd` belongs to, if `fd` is SQLite's handle on the main file or on its journal.
    pub(super) fn database_of(&self, fd: u32) -> Option<(&Database, Part)> {
        let stream = self.stream(fd).ok().filter(|stream| stream.may_be_sqlites)?;
        self.databases
            .find(stream.path.as_ref()?)
            .filter(|(_, part)| matches!(part, Part::Main | Part::Journal))
    }

    /// The open file that a change through a descriptor goes to.
    pub(super) fn file_of(&self, fd: u32) -> Answer<&Descriptor> {
        match self.database_of(fd) {
            Some((database, Part::Main)) => Ok(&database.file),
            _ => Ok(&self.stream(fd)?.descriptor),
        }
    }

    /// Whether to open a file for reading only, until it is written.
    ///
    /// SQLite opens every database for writing, and that alone would count as a change.
    pub(super) async fn defers_write(&self, path: &[u8], options: OpenOptions) -> bool {
        let p = self.at(path);
        let is_database = async {
            let mut start = [0; DATABASE_MAGIC.len()];
            let file = p.open(path, OpenOptions::READ).await.ok()?;
            (read_at(p, &file, 0, &mut start).await.ok()? == start.len()).then(|| start == DATABASE_MAGIC)
        };
        options.read
            && options.write
            && !(options.append || options.truncate || options.exclusive)
            && p.lstat(path).await.is_ok_and(|found| found.is_file() && found.permits(2))
            && !p.fs().is_read_only(path).await
            && is_database.await == Some(true)
    }

    /// Takes the locks needed to change one of a database's files, if the program has not taken them itself.
    ///
    /// CPython's SQLite has one lock for reading and writing, and does not say which it is about to do.
    async fn lock_for_change(&mut self, path: &[u8]) -> Answer {
        let Some((database, part)) = self.databases.find(path) else { return Ok(()) };
        if database.level() >= if part == Part::Journal { RESERVED } else { EXCLUSIVE } {
            return Ok(());
        }
        let lock = database.holder().filter(|lock| lock.level() >= EXCLUSIVE).ok_or(Errno::EACCES)?;
        let (path, deadline) = (database.path.clone(), self.p.monotonic() + READERS_WAIT);
        let answer = loop {
            let answer = self.databases.raise(&self.p, &path, &lock, EXCLUSIVE).await;
            // Another writer would be waiting for us to finish reading, so only readers are waited for.
            let is_next =
                self.databases.find(&path).is_some_and(|(database, _)| database.level() >= RESERVED);
            if answer != Err(Fault::AGAIN) || !is_next || self.p.monotonic() > deadline {
                break answer;
            }
            self.p.sleep_until(self.p.monotonic() + PAUSE).await;
        };
        answer.map_err(|fault| if fault == Fault::AGAIN { Errno::EACCES.into() } else { fault })
    }

    /// Gets ready to open what may be a journal or a log. A new one is as private as its database.
    pub(super) async fn prepare_side_file(&mut self, path: &[u8], options: &mut OpenOptions) -> Answer {
        match self.databases.find(path) {
            None | Some((_, Part::Main)) => Ok(()),
            Some((database, _)) if options.write => {
                options.mode = database.file.metadata(&self.p).await?.mode & 0o666 | 0o600;
                self.lock_for_change(path).await
            }
            Some(_) if self.databases.hides(path) => Err(Errno::ENOENT.into()),
            Some(_) => Ok(()),
        }
    }

    /// Gets ready to remove what may be a journal or a log.
    pub(super) async fn prepare_removal(&mut self, path: &[u8]) -> Answer {
        if self.databases.hides(path) {
            self.p.lstat(path).await?;
            self.lock_for_change(path).await?;
        }
        Ok(())
    }

    /// Gets ready to change a file through a descriptor.
    pub(super) async fn prepare_write(&mut self, fd: u32) -> Answer {
        let Stream { descriptor, path: Some(path), may_be_sqlites: true, is_write_deferred, .. } =
            self.stream(fd)?
        else {
            return Ok(());
        };
        if !descriptor.can_write() && !is_write_deferred {
            return Err(Errno::EBADF.into());
        } else if self.database_of(fd).is_some() {
            return self.lock_for_change(&path.clone()).await;
        } else if !is_write_deferred {
            return Ok(());
        } else if !self.p.lstat(path).await?.is_same_file(&descriptor.metadata(&self.p).await?) {
            return Err(Errno::ESTALE.into());
        }
        let writable = self.p.open(path, OpenOptions { create: false, ..OpenOptions::READ_WRITE }).await?;
        writable
            .seek(&self.p, SeekFrom::Start(descriptor.seek(&self.p, SeekFrom::Current(0)).await?))
            .await?;
        if let Handle::Stream(stream) = self.handle_mut(fd)? {
            (stream.descriptor, stream.is_write_deferred) = (writable, false);
        }
        Ok(())
    }

    /// Sets whether the database that `fd` has locked for writing is in WAL mode from its next commit.
    pub async fn fd_set_wal(&mut self, _: &mut Memory<'_>, fd: u32, is_wal: u32) -> Answer {
        let path = self.stream(fd)?.path.clone().ok_or(Errno::EINVAL)?;
        let database = self.databases.get_mut(&path).filter(|database| database.level() >= RESERVED);
        database.ok_or(Errno::EINVAL)?.is_wal = is_wal != 0;
        Ok(())
    }
}
