//! What preview 1 lacks for files: modes, owners, access rights, times before 1970 and a working directory.
//!
//! Where a call takes a directory and a path, a null path means the descriptor itself.

use futures_lite::future::poll_once;
use hermitsh_kernel::{Descriptor, Errno, Kind, Metadata, OpenOptions, Timestamp, path};

use super::descriptors::{APPEND, NONBLOCK, RIGHT_READ, RIGHT_WRITE};
use super::paths::{CREATE, DIRECTORY, EXCLUSIVE, TRUNCATE};
use crate::abi::{Answer, Fault};
use crate::guest::{Guest, Handle, Stream};
use crate::memory::Memory;
use crate::program::Thread;

/// Linux's flags for `open`.
const O_ACCMODE: u32 = 3;
const O_CREAT: u32 = 0o100;
const O_EXCL: u32 = 0o200;
const O_TRUNC: u32 = 0o1000;
const O_APPEND: u32 = 0o2000;
const O_NONBLOCK: u32 = 0o4000;
const O_DIRECTORY: u32 = 0o200000;
const O_NOFOLLOW: u32 = 0o400000;

/// The nanoseconds that mean "now" and "leave it" to `utimensat`.
const UTIME_NOW: u32 = (1 << 30) - 1;
const UTIME_OMIT: u32 = (1 << 30) - 2;

const TYPE_BITS: u32 = 0o170000;
const MODE_BITS: u32 = 0o7777;

impl Thread {
    pub async fn file_open(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        flags: u32,
        mode: u32,
        out: u32,
    ) -> Answer {
        m.check(out, 4)?;
        let pick = |flag, meaning| if flags & flag != 0 { meaning } else { 0 };
        let how = pick(O_CREAT, CREATE)
            | pick(O_DIRECTORY, DIRECTORY)
            | pick(O_EXCL, EXCLUSIVE)
            | pick(O_TRUNC, TRUNCATE);
        let rights = [RIGHT_READ, RIGHT_WRITE, RIGHT_READ | RIGHT_WRITE, 0][(flags & O_ACCMODE) as usize];
        let status = (pick(O_APPEND, APPEND.into()) | pick(O_NONBLOCK, NONBLOCK.into())) as u16;
        let mut guest = self.guest.lock().await;
        let path = guest.path(m, fd, at, len)?;
        // Opening a FIFO waits for its other end, which another thread may be about to open.
        let must_not_hold = flags & O_NONBLOCK != 0 || self.program.state().others() > 0;
        let handle = if must_not_hold
            && how & (DIRECTORY | EXCLUSIVE) == 0
            && guest.p.stat(&path).await.is_ok_and(|found| found.kind == Kind::Fifo)
        {
            drop(guest);
            let descriptor = self.open_fifo(&path, rights, flags & O_NONBLOCK != 0).await?;
            guest = self.guest.lock().await;
            Handle::Stream(Stream { path: Some(path), flags: status, ..Stream::new(descriptor) })
        } else {
            let lookup = u32::from(flags & O_NOFOLLOW == 0);
            self.wait(guest.open(path, lookup, how, rights, status, mode & MODE_BITS)).await??
        };
        m.put_u32(out, guest.insert(handle)?)
    }

    async fn open_fifo(&self, path: &[u8], rights: u64, never_waits: bool) -> Answer<Descriptor> {
        let (read, write) = (rights & RIGHT_READ != 0, rights & RIGHT_WRITE != 0);
        let opening = self.p().open(path, OpenOptions { read, write, ..OpenOptions::READ });
        if !never_waits {
            return Ok(self.wait(opening).await??);
        } else if read {
            // A writer of our own, for a moment, lets the reader in at once.
            let _writer = self.p().open(path, OpenOptions { write: true, ..OpenOptions::READ }).await?;
            return Ok(opening.await?);
        }
        // The first poll may only give the other processes their turn.
        let mut opening = std::pin::pin!(opening);
        match poll_once(&mut opening).await {
            Some(opened) => Ok(opened?),
            None => Ok(poll_once(opening).await.ok_or(Errno::ENXIO)??),
        }
    }
}

impl Guest {
    /// The path of what a call is about.
    async fn subject(&self, m: &Memory<'_>, fd: u32, at: u32, len: u32) -> Answer<Vec<u8>> {
        if at == 0 { self.present_path(fd).await } else { self.path(m, fd, at, len) }
    }

    /// Makes a directory or a FIFO, as the type in `mode` says.
    pub async fn file_make(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32, mode: u32) -> Answer {
        let path = self.path(m, fd, at, len)?;
        let (fs, parent) = (self.at(&path).fs(), path::dirname(&path));
        if self.above_library(parent).is_some() {
            // If this fails, so does the next step.
            let _ = fs.mkdir_all(parent).await;
        }
        Ok(match mode & TYPE_BITS {
            kind if kind == Kind::Directory.type_bits() => fs.mkdir(&path, mode & MODE_BITS).await,
            kind if kind == Kind::Fifo.type_bits() => fs.mkfifo(&path, mode & MODE_BITS).await,
            _ => Err(Errno::EPERM),
        }?)
    }

    pub async fn file_status(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        follows: u32,
        out: u32,
    ) -> Answer {
        let (found, size) = match at {
            0 => self.describe_open(fd).await?,
            _ => self.describe(&self.path(m, fd, at, len)?, follows != 0).await?,
        };
        let Metadata { device, inode, kind, mode, links, owner, accessed, modified, changed, .. } = found;
        let times =
            [accessed, modified, changed].map(|time| [time.seconds.cast_unsigned(), time.nanos.into()]);
        let [[a, b], [c, d], [e, f]] = times;
        let mode = kind.type_bits() | mode;
        m.put_words(out, [device, inode, mode.into(), links.into(), size, owner.into(), a, b, c, d, e, f])
    }

    /// Succeeds if the file exists and allows all of `wanted`: 4 to read, 2 to write, and 1 to run or search.
    pub async fn file_rights(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        follows: u32,
        wanted: u32,
    ) -> Answer {
        let path = self.path(m, fd, at, len)?;
        let found = self.look_up(&path, follows != 0).await?;
        if [4, 2, 1].into_iter().any(|right| wanted & right != 0 && !found.permits(right)) {
            Err(Errno::EACCES.into())
        } else if wanted & 2 != 0 && self.at(&path).fs().is_read_only(&path).await {
            Err(Errno::EROFS.into())
        } else {
            Ok(())
        }
    }

    pub async fn file_set_mode(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32, mode: u32) -> Answer {
        let path = self.subject(m, fd, at, len).await?;
        Ok(self.at(&path).fs().chmod(&path, mode & MODE_BITS).await?)
    }

    pub async fn file_set_times(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        follows: u32,
        times: u32,
    ) -> Answer {
        let [a, b, c, d] = m.get_words(times)?;
        let time = |seconds: u64, nanos: u64| match nanos as u32 {
            UTIME_OMIT => Ok(None),
            UTIME_NOW => Ok(Some(self.p.now())),
            nanos @ ..1_000_000_000 => Ok(Some(Timestamp { seconds: seconds.cast_signed(), nanos })),
            _ => Err(Errno::EINVAL),
        };
        let path = self.subject(m, fd, at, len).await?;
        Ok(self.at(&path).fs().set_times(&path, time(a, b)?, time(c, d)?, follows != 0).await?)
    }

    /// Gives the size of the memory budget and what is left of it, as `df` does.
    pub async fn file_space(&self, m: &mut Memory<'_>, out: u32) -> Answer {
        let budget = self.p.system().fs.budget();
        m.put_words(
            out,
            [budget.limit(), budget.limit().saturating_sub(budget.used())].map(|bytes| bytes as u64),
        )
    }

    pub async fn cwd_get(&self, m: &mut Memory<'_>, at: u32, room: u32, out: u32) -> Answer {
        let cwd = self.p.fs().cwd()?;
        if cwd.len() > room as usize {
            return Err(Fault::RANGE);
        }
        m.put(at, &cwd)?;
        m.put_u32(out, cwd.len())
    }

    pub async fn cwd_set(&mut self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let path = self.subject(m, fd, at, len).await?;
        Ok(self.p.fs_mut().chdir(&path).await?)
    }

    pub async fn umask_swap(&mut self, m: &mut Memory<'_>, mask: u32, out: u32) -> Answer {
        m.put_u32(out, self.p.fs().umask() as usize)?;
        self.p.fs_mut().set_umask(mask & 0o777);
        Ok(())
    }
}
