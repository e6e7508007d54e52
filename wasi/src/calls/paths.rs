//! Operations on names.

use hermitsh_kernel::{Errno, Metadata, OpenOptions};

use super::descriptors::{APPEND, RIGHT_READ, RIGHT_WRITE};
use crate::abi::{Answer, filestat, times};
use crate::guest::{Directory, Guest, Handle, Stream};
use crate::memory::Memory;

const FOLLOW: u32 = 1;

pub const CREATE: u32 = 1;
pub const DIRECTORY: u32 = 2;
pub const EXCLUSIVE: u32 = 4;
pub const TRUNCATE: u32 = 8;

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
        m.check(out, 4)?;
        let path = self.path(m, fd, at, len)?;
        let handle = self.open(path, lookup, how, rights, flags as u16, OpenOptions::READ.mode).await?;
        m.put_u32(out, self.insert(handle)?)
    }

    pub(super) async fn open(
        &mut self,
        path: Vec<u8>,
        lookup: u32,
        how: u32,
        rights: u64,
        flags: u16,
        mode: u32,
    ) -> Answer<Handle> {
        let write = rights & RIGHT_WRITE != 0 || how & TRUNCATE != 0;
        let options = OpenOptions {
            read: rights & RIGHT_READ != 0 || !write,
            write,
            append: flags & APPEND != 0,
            create: how & CREATE != 0,
            exclusive: how & CREATE != 0 && how & EXCLUSIVE != 0,
            truncate: how & TRUNCATE != 0,
            mode,
        };
        let p = self.at(&path);
        let is_link = lookup & FOLLOW == 0 && p.lstat(&path).await.is_ok_and(|found| found.is_symlink());
        if is_link && !options.exclusive {
            return Err(Errno::ELOOP.into());
        } else if how & DIRECTORY != 0 && !p.stat(&path).await?.is_dir() {
            return Err(Errno::ENOTDIR.into());
        }
        let descriptor =
            p.open(&path, if how & DIRECTORY != 0 { OpenOptions::READ } else { options }).await?;
        Ok(if descriptor.metadata(p).await?.is_dir() {
            Handle::Directory(Directory { path: p.fs().canonicalize(&path).await?, ..Directory::default() })
        } else {
            Handle::Stream(Stream { path: Some(path), flags, ..Stream::new(descriptor) })
        })
    }

    pub(super) async fn look_up(&self, path: &[u8], follows: bool) -> Answer<Metadata> {
        let found = if follows { self.at(path).stat(path).await } else { self.at(path).lstat(path).await };
        if matches!(found, Err(Errno::ENOENT))
            && let Some(library) = self.above_library(path)
        {
            return Ok(library.stat(path).await?);
        }
        Ok(found?)
    }

    /// Describes a file, and gives its exact size.
    pub(super) async fn describe(&self, path: &[u8], follows: bool) -> Answer<(Metadata, u64)> {
        let metadata = self.look_up(path, follows).await?;
        let size = self.at(path).fs().exact_size(&metadata).await?;
        Ok((metadata, size))
    }

    pub async fn path_filestat_get(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        lookup: u32,
        at: u32,
        len: u32,
        out: u32,
    ) -> Answer {
        let (metadata, size) = self.describe(&self.path(m, fd, at, len)?, lookup & FOLLOW != 0).await?;
        m.put_words(out, filestat(&metadata, size))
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

    pub async fn path_create_directory(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let path = self.path(m, fd, at, len)?;
        Ok(self.at(&path).fs().mkdir(&path, 0o777).await?)
    }

    pub async fn path_remove_directory(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let path = self.path(m, fd, at, len)?;
        Ok(self.at(&path).fs().rmdir(&path).await?)
    }

    pub async fn path_unlink_file(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let path = self.path(m, fd, at, len)?;
        Ok(self.at(&path).fs().unlink(&path).await?)
    }

    pub async fn path_rename(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        new_fd: u32,
        new_at: u32,
        new_len: u32,
    ) -> Answer {
        let (from, to) = (self.path(m, fd, at, len)?, self.path(m, new_fd, new_at, new_len)?);
        self.at(&to).fs().rename(&from, &to).await?;
        self.follow_rename(&from, &to);
        Ok(())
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
        Ok(self.at(&path).fs().symlink(&m.path(target, target_len)?, &path).await?)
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
