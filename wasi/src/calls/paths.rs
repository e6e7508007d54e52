//! Operations on names.

use hermitsh_kernel::{Errno, OpenOptions};

use super::descriptors::{APPEND, RIGHT_READ, RIGHT_WRITE};
use super::locks::LOCK_SUFFIX;
use super::requests::{Described, REQUEST};
use crate::abi::{Answer, Memory, filestat, times};
use crate::guest::{Directory, Guest, Handle, Stream};

const FOLLOW: u32 = 1;

const CREATE: u32 = 1;
const DIRECTORY: u32 = 2;
const EXCLUSIVE: u32 = 4;
const TRUNCATE: u32 = 8;

impl Guest {
    pub async fn path_open(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        lookup: u32,
        at: u32,
        len: u32,
        how: u32,
        rights: u64,
        _inheriting: u64,
        flags: u32,
        out: u32,
    ) -> Answer {
        m.get(out, 4)?;
        let handle = match m.path(at, len)?.strip_prefix(REQUEST) {
            Some(request) => self.request(fd, request).await?,
            None => {
                let mode = self.next_mode.take();
                self.open(self.path(m, fd, at, len)?, lookup, how, rights, flags as u16, mode).await?
            }
        };
        m.put_u32(out, self.insert(handle)?)
    }

    async fn open(
        &mut self,
        path: Vec<u8>,
        lookup: u32,
        how: u32,
        rights: u64,
        flags: u16,
        mode: Option<u32>,
    ) -> Answer<Handle> {
        let write = rights & RIGHT_WRITE != 0 || how & TRUNCATE != 0;
        let mut options = OpenOptions {
            read: rights & RIGHT_READ != 0 || !write,
            write,
            append: flags & APPEND != 0,
            create: how & CREATE != 0,
            exclusive: how & CREATE != 0 && how & EXCLUSIVE != 0,
            truncate: how & TRUNCATE != 0,
            mode: mode.unwrap_or(OpenOptions::READ.mode),
        };
        let may_be_sqlites = lookup & FOLLOW == 0 && how & DIRECTORY == 0;
        let mut is_write_deferred = false;
        if may_be_sqlites {
            self.prepare_side_file(&path, &mut options).await?;
            is_write_deferred = self.defers_write(&path, options).await;
        }
        let p = self.at(&path);
        let is_link = lookup & FOLLOW == 0 && p.lstat(&path).await.is_ok_and(|found| found.is_symlink());
        if is_link && !options.exclusive {
            return Err(Errno::ELOOP.into());
        } else if how & DIRECTORY != 0 && !p.stat(&path).await?.is_dir() {
            return Err(Errno::ENOTDIR.into());
        }
        let only_reads = how & DIRECTORY != 0 || is_write_deferred;
        let descriptor = p.open(&path, if only_reads { OpenOptions::READ } else { options }).await?;
        Ok(if descriptor.metadata(p).await?.is_dir() {
            Handle::Directory(Directory { path: p.fs().canonicalize(&path).await?, ..Directory::default() })
        } else {
            Handle::Stream(Stream {
                path: Some(path),
                flags,
                may_be_sqlites,
                is_write_deferred,
                ..Stream::new(descriptor)
            })
        })
    }

    pub async fn path_filestat_get(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        lookup: u32,
        at: u32,
        len: u32,
        out: u32,
    ) -> Answer {
        let path = self.path(m, fd, at, len)?;
        if self.databases.hides(&path) {
            return Err(Errno::ENOENT.into());
        }
        let p = self.at(&path);
        let metadata = if lookup & FOLLOW != 0 { p.stat(&path).await? } else { p.lstat(&path).await? };
        m.put_words(out, filestat(&metadata, p.fs().exact_size(&metadata).await?))?;
        self.described = Some(Described { metadata, path: Some(path) });
        Ok(())
    }

    pub async fn path_filestat_set_times(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        lookup: u32,
        at: u32,
        len: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Answer {
        let path = self.path(m, fd, at, len)?;
        let [accessed, modified] = times(accessed, modified, flags, self.p.now())?;
        Ok(self.at(&path).fs().set_times(&path, accessed, modified, lookup & FOLLOW != 0).await?)
    }

    pub async fn path_create_directory(&mut self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let (mode, path) = (self.next_mode.take().unwrap_or(0o777), self.path(m, fd, at, len)?);
        match path.strip_suffix(LOCK_SUFFIX) {
            Some(file) => self.lock_path(file).await,
            None => Ok(self.at(&path).fs().mkdir(&path, mode).await?),
        }
    }

    pub async fn path_remove_directory(&mut self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let path = self.path(m, fd, at, len)?;
        match path.strip_suffix(LOCK_SUFFIX) {
            Some(file) => self.unlock_path(file),
            None => Ok(self.at(&path).fs().rmdir(&path).await?),
        }
    }

    pub async fn path_unlink_file(&mut self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let path = self.path(m, fd, at, len)?;
        self.prepare_removal(&path).await?;
        Ok(self.at(&path).fs().unlink(&path).await?)
    }

    pub async fn path_rename(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        new_fd: u32,
        new_at: u32,
        new_len: u32,
    ) -> Answer {
        let (from, to) = (self.path(m, fd, at, len)?, self.path(m, new_fd, new_at, new_len)?);
        Ok(self.at(&to).fs().rename(&from, &to).await?)
    }

    pub async fn path_link(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        lookup: u32,
        at: u32,
        len: u32,
        new_fd: u32,
        new_at: u32,
        new_len: u32,
    ) -> Answer {
        let (from, to) = (self.path(m, fd, at, len)?, self.path(m, new_fd, new_at, new_len)?);
        let fs = self.at(&to).fs();
        let from = if lookup & FOLLOW != 0 { fs.canonicalize(&from).await? } else { from };
        Ok(fs.link(&from, &to).await?)
    }

    pub async fn path_symlink(
        &self,
        m: &mut Memory<'_>,
        target: u32,
        target_len: u32,
        fd: u32,
        at: u32,
        len: u32,
    ) -> Answer {
        let path = self.path(m, fd, at, len)?;
        Ok(self.at(&path).fs().symlink(m.path(target, target_len)?, &path).await?)
    }

    pub async fn path_readlink(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        buffer: u32,
        size: u32,
        out: u32,
    ) -> Answer {
        let path = self.path(m, fd, at, len)?;
        let mut target = self.at(&path).fs().read_link(&path).await?;
        target.truncate(size as usize);
        m.put(buffer, &target)?;
        m.put_u32(out, target.len())
    }
}
