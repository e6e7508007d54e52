//! Any `FileSystem` of the vfs crate, as a backend. Those have no links or modes, and only UTF-8 names.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::{Duration, UNIX_EPOCH};

use vfs::error::VfsErrorKind;
use vfs::{FileSystem, VfsError, VfsFileType};

use super::{Answer, Backend, Stat};
use crate::{Errno, Kind, Timestamp, path};

/// Adapts a [`vfs::FileSystem`].
pub struct Foreign<F>(pub F);

fn foreign(path: &[u8]) -> io::Result<String> {
    let text = str::from_utf8(path).map_err(|_| Errno::ENOENT)?;
    Ok(if text.is_empty() { String::new() } else { format!("/{text}") })
}

fn convert(error: VfsError) -> io::Error {
    match error.kind() {
        VfsErrorKind::IoError(error) => error.kind().into(),
        VfsErrorKind::FileNotFound => Errno::ENOENT.into(),
        VfsErrorKind::InvalidPath => Errno::EINVAL.into(),
        VfsErrorKind::DirectoryExists | VfsErrorKind::FileExists => Errno::EEXIST.into(),
        VfsErrorKind::NotSupported => Errno::ENOTSUP.into(),
        _ => Errno::EIO.into(),
    }
}

impl<F: FileSystem> Foreign<F> {
    fn describe(&self, path: &[u8]) -> io::Result<Stat> {
        let metadata = self.0.metadata(&foreign(path)?).map_err(convert)?;
        let kind = if metadata.file_type == VfsFileType::Directory { Kind::Directory } else { Kind::File };
        let age = metadata.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let modified = Timestamp { seconds: age.as_secs() as i64, nanos: age.subsec_nanos() };
        Ok(Stat { modified, ..Stat::new(kind, metadata.len) })
    }

    fn read_range(&self, path: &[u8], offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if offset < self.describe(path)?.size {
            let mut file = self.0.open_file(&foreign(path)?).map_err(convert)?;
            file.seek(SeekFrom::Start(offset))?;
            file.take(len).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    /// Replaces a file's contents with `parts`, joined. `vfs::FileSystem` can only append to a file or write it anew.
    /// It has no sparse files, so callers refuse writes that would leave a hole.
    fn rewrite(&self, path: &[u8], parts: &[&[u8]]) -> io::Result<()> {
        let mut file = self.0.create_file(&foreign(path)?).map_err(convert)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.flush()
    }
}

impl<F: FileSystem> Backend for Foreign<F> {
    fn stat<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Stat> {
        Box::pin(async move { self.describe(path) })
    }

    fn list<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<(Vec<u8>, Stat)>> {
        Box::pin(async move {
            let names = self.0.read_dir(&foreign(path)?).map_err(convert)?.map(String::into_bytes);
            names.map(|name| self.describe(&path::join(path, &name)).map(|stat| (name, stat))).collect()
        })
    }

    fn read<'a>(&'a self, path: &'a [u8], offset: u64, len: usize) -> Answer<'a, Vec<u8>> {
        Box::pin(async move { self.read_range(path, offset, len as u64) })
    }

    fn create_file<'a>(&'a self, path: &'a [u8], _: u32) -> Answer<'a, ()> {
        Box::pin(async move { self.rewrite(path, &[]) })
    }

    fn write<'a>(&'a self, path: &'a [u8], offset: u64, bytes: &'a [u8]) -> Answer<'a, ()> {
        Box::pin(async move {
            let size = self.describe(path)?.size;
            if offset > size {
                return Err(Errno::ENOTSUP.into());
            }
            if offset < size {
                let after = self.read_range(path, offset + bytes.len() as u64, size)?;
                return self.rewrite(path, &[&self.read_range(path, 0, offset)?, bytes, &after]);
            }
            let mut file = self.0.append_file(&foreign(path)?).map_err(convert)?;
            file.write_all(bytes)?;
            file.flush()
        })
    }

    fn set_len<'a>(&'a self, path: &'a [u8], len: u64) -> Answer<'a, ()> {
        Box::pin(async move {
            if len > self.describe(path)?.size {
                return Err(Errno::ENOTSUP.into());
            }
            self.rewrite(path, &[&self.read_range(path, 0, len)?])
        })
    }

    fn create_dir<'a>(&'a self, path: &'a [u8], _: u32) -> Answer<'a, ()> {
        Box::pin(async move { self.0.create_dir(&foreign(path)?).map_err(convert) })
    }

    fn remove_file<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        Box::pin(async move { self.0.remove_file(&foreign(path)?).map_err(convert) })
    }

    fn remove_dir<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        Box::pin(async move {
            let path = foreign(path)?;
            if self.0.read_dir(&path).map_err(convert)?.next().is_some() {
                return Err(Errno::ENOTEMPTY.into());
            }
            self.0.remove_dir(&path).map_err(convert)
        })
    }

    fn rename<'a>(&'a self, from: &'a [u8], to: &'a [u8]) -> Answer<'a, ()> {
        Box::pin(async move {
            // Moving is optional in the trait. On `EXDEV`, `mv` falls back to copying and removing the directory.
            if self.describe(from)?.kind == Kind::Directory {
                return Err(Errno::EXDEV.into());
            }
            self.rewrite(to, &[&self.read_range(from, 0, u64::MAX)?])?;
            self.0.remove_file(&foreign(from)?).map_err(convert)
        })
    }

    fn set_modified<'a>(&'a self, path: &'a [u8], time: Timestamp) -> Answer<'a, ()> {
        Box::pin(async move {
            let age = Duration::new(time.seconds.try_into().map_err(|_| Errno::EINVAL)?, time.nanos);
            let time = UNIX_EPOCH.checked_add(age).ok_or(Errno::EINVAL)?;
            self.0.set_modification_time(&foreign(path)?, time).map_err(convert)
        })
    }
}
