//! What can be asked of a descriptor, or done to it, beside moving bytes.

use std::sync::Arc;

use hermitsh_kernel::{Errno, Kind, Metadata, path};

use crate::abi::{Answer, file_type, filestat, times};
use crate::guest::{Directory, Guest, Handle, Listing, Stream};
use crate::memory::Memory;

pub const APPEND: u16 = 1;
pub const NONBLOCK: u16 = 4;

pub const RIGHT_READ: u64 = 1 << 1;
pub const RIGHT_WRITE: u64 = 1 << 6;
const RIGHT_READDIR: u64 = 1 << 14;
const RIGHTS_TO_SEEK: u64 = 1 << 2 | 1 << 5;
const ALL_RIGHTS: u64 = (1 << 28) - 1;

impl Guest {
    async fn metadata(&self, fd: u32) -> Answer<Metadata> {
        Ok(match self.handle(fd)? {
            // The kernel describes an open FIFO as a pipe with no name.
            Handle::Stream(Stream { descriptor, path: Some(path), .. })
                if descriptor.is_pipe()
                    && let Ok(found @ Metadata { kind: Kind::Fifo, .. }) = self.p.stat(path).await =>
            {
                found
            }
            Handle::Stream(stream) => stream.descriptor.metadata(&self.p).await?,
            Handle::Directory(Directory { path, .. }) => self.at(path).stat(path).await?,
        })
    }

    /// Describes an open file, and gives its exact size.
    pub(super) async fn describe_open(&self, fd: u32) -> Answer<(Metadata, u64)> {
        let metadata = self.metadata(fd).await?;
        let size = match self.databases.get(fd) {
            Some(transaction) => transaction.size(&self.p).await?,
            None => self.p.fs().exact_size(&metadata).await?,
        };
        Ok((metadata, size))
    }

    /// The path of an open file. Modes and times are set by name, so this fails if the name is now another file's.
    pub(super) async fn present_path(&self, fd: u32) -> Answer<Vec<u8>> {
        let path = match self.handle(fd)? {
            Handle::Stream(Stream { path, descriptor, .. }) => {
                path.as_deref().or(descriptor.written_path()).ok_or(Errno::ENOTSUP)?
            }
            Handle::Directory(directory) => &directory.path,
        };
        if !self.at(path).stat(path).await?.is_same_file(&self.metadata(fd).await?) {
            return Err(Errno::ESTALE.into());
        }
        Ok(path.to_vec())
    }

    pub async fn fd_filestat_get(&self, m: &mut Memory<'_>, fd: u32, out: u32) -> Answer {
        let (metadata, size) = self.describe_open(fd).await?;
        m.put_words(out, filestat(&metadata, size))
    }

    /// Rights only describe a descriptor: what a program may do is up to the sandbox.
    pub async fn fd_fdstat_get(&self, m: &mut Memory<'_>, fd: u32, out: u32) -> Answer {
        let Handle::Stream(stream) = self.handle(fd)? else {
            let rights = ALL_RIGHTS & !(RIGHT_READ | RIGHT_WRITE | RIGHTS_TO_SEEK);
            return m.put_words(out, [file_type(Kind::Directory).into(), rights, ALL_RIGHTS]);
        };
        let kind = self.metadata(fd).await?.kind;
        // A device that cannot seek would be taken for a terminal.
        let lacks = [
            (RIGHT_READDIR, true),
            (RIGHT_READ, !stream.descriptor.can_read()),
            (RIGHT_WRITE, !stream.descriptor.can_write()),
            (RIGHTS_TO_SEEK, matches!(kind, Kind::Fifo | Kind::Socket)),
        ];
        let rights = lacks.iter().filter(|lack| lack.1).fold(ALL_RIGHTS, |rights, lack| rights & !lack.0);
        m.put_words(out, [u64::from(file_type(kind)) | u64::from(stream.flags) << 16, rights, 0])
    }

    pub async fn fd_fdstat_set_flags(&mut self, _: &mut Memory<'_>, fd: u32, flags: u32) -> Answer {
        match self.handle_mut(fd)? {
            Handle::Stream(stream) if (stream.flags ^ flags as u16) & APPEND != 0 => {
                return Err(Errno::ENOTSUP.into());
            }
            Handle::Stream(stream) => stream.flags = flags as u16,
            Handle::Directory(_) => {}
        }
        Ok(())
    }

    pub async fn fd_fdstat_set_rights(&self, _: &mut Memory<'_>, fd: u32, _: u64, _: u64) -> Answer {
        self.handle(fd).and(Err(Errno::ENOTSUP.into()))
    }

    pub async fn fd_filestat_set_size(&mut self, _: &mut Memory<'_>, fd: u32, size: u64) -> Answer {
        match self.databases.get(fd) {
            Some(transaction) => transaction.set_len(&self.p, size).await,
            None => Ok(self.stream(fd)?.descriptor.set_len(&self.p, size).await?),
        }
    }

    pub async fn fd_allocate(&mut self, m: &mut Memory<'_>, fd: u32, offset: u64, len: u64) -> Answer {
        let end = offset.checked_add(len).ok_or(Errno::EFBIG)?;
        let size = self.p.fs().exact_size(&self.metadata(fd).await?).await?;
        if end > size { self.fd_filestat_set_size(m, fd, end).await } else { Ok(()) }
    }

    pub async fn fd_filestat_set_times(
        &self,
        _: &mut Memory<'_>,
        fd: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Answer {
        let path = &self.present_path(fd).await?;
        let p = self.at(path);
        let [accessed, modified] = times(accessed, modified, flags, p.now())?;
        Ok(p.fs().set_times(path, accessed, modified, true).await?)
    }

    pub async fn fd_advise(&self, _: &mut Memory<'_>, fd: u32, _: u64, _: u64, _: u32) -> Answer {
        self.stream(fd).map(drop)
    }

    /// No write is buffered here.
    pub async fn fd_sync(&self, _: &mut Memory<'_>, fd: u32) -> Answer {
        self.handle(fd).map(drop)
    }

    pub async fn fd_datasync(&self, m: &mut Memory<'_>, fd: u32) -> Answer {
        self.fd_sync(m, fd).await
    }

    pub async fn fd_close(&mut self, _: &mut Memory<'_>, fd: u32) -> Answer {
        self.replace(fd, None)
    }

    pub async fn fd_renumber(&mut self, _: &mut Memory<'_>, from: u32, to: u32) -> Answer {
        self.replace(to, Some(self.handle(from)?.clone()))?;
        if from == to { Ok(()) } else { self.replace(from, None) }
    }

    fn preopened(&self, fd: u32) -> Answer<&[u8]> {
        Ok(self
            .directory(fd)
            .ok()
            .and_then(|directory| directory.preopened.as_deref())
            .ok_or(Errno::EBADF)?)
    }

    pub async fn fd_prestat_get(&self, m: &mut Memory<'_>, fd: u32, out: u32) -> Answer {
        m.put_words(out, [(self.preopened(fd)?.len() as u64) << 32])
    }

    pub async fn fd_prestat_dir_name(&self, m: &mut Memory<'_>, fd: u32, at: u32, len: u32) -> Answer {
        let name = self.preopened(fd)?;
        if name.len() > len as usize { Err(Errno::ENAMETOOLONG.into()) } else { m.put(at, name) }
    }

    async fn list(&self, dir: &[u8]) -> Answer<Listing> {
        let p = self.at(dir);
        let mut entries = Vec::new();
        for name in [&b"."[..], b".."] {
            let inode = p.stat(&path::join(dir, name)).await.map_or(1, |found| found.inode);
            entries.push((name.to_vec(), inode, file_type(Kind::Directory)));
        }
        let found = p.fs().read_dir(dir).await?.into_iter();
        entries.extend(found.map(|entry| (entry.name, entry.metadata.inode, file_type(entry.metadata.kind))));
        let _charge = p.meter().charge_if_large(entries.iter().map(|entry| entry.0.len() + 64).sum())?;
        Ok(Listing { entries, _charge })
    }

    pub async fn fd_readdir(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        len: u32,
        cookie: u64,
        out: u32,
    ) -> Answer {
        let directory = self.directory(fd)?;
        let listing = match &directory.listing {
            Some(listing) if cookie > 0 => listing.clone(),
            _ => Arc::new(self.list(&directory.path).await?),
        };
        m.check(at, len as usize)?;
        let mut used = 0;
        let entries = listing.entries.iter().zip(1..).skip(cookie.try_into().unwrap_or(usize::MAX));
        for ((name, inode, kind), next) in entries {
            let header = [next, *inode, name.len() as u64 | u64::from(*kind) << 32].map(u64::to_le_bytes);
            let record = [header.as_flattened(), name].concat();
            // A full buffer, with its last record cut, says that there is more.
            let room = record.len().min(len as usize - used);
            m.put(at + used as u32, &record[..room])?;
            used += room;
            if used == len as usize {
                break;
            }
        }
        if let Handle::Directory(directory) = self.handle_mut(fd)? {
            directory.listing = Some(listing);
        }
        m.put_u32(out, used)
    }
}
