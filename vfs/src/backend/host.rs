//! A directory of the host, through cap-std, which keeps every path beneath it even under races.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt, SystemTimeSpec};
use cap_std::fs::{
    Dir, DirBuilder, DirBuilderExt, FileTypeExt, Metadata, MetadataExt, OpenOptions, OpenOptionsExt,
    Permissions, PermissionsExt,
};

use super::{Answer, Backend, Handle, Stat};
use crate::{Errno, Kind, Timestamp, lock, path};

/// Scripts cannot leave set-user-id or set-group-id files on the host.
const SAFE_BITS: u32 = 0o1777;

/// The name prefix of the working directories that an apply creates on the host. Mounts hide them from listings.
pub const APPLY_DIR: &str = ".hermitsh-apply";

/// A directory of the host.
pub struct HostDir {
    dir: Dir,
    path: PathBuf,
    is_reserved: fn(&[u8]) -> bool,
    /// The inode numbers of files whose extra hard links were all made through this mount, and so lie inside it.
    linked_here: Mutex<BTreeSet<u64>>,
}

/// A path of bytes as the host's. The empty path, which stands for a directory itself, becomes `.`.
pub fn os_path(path: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(if path.is_empty() { b"." } else { path }))
}

fn ready<'a, T: Send + 'a>(result: io::Result<T>) -> Answer<'a, T> {
    Box::pin(std::future::ready(result))
}

fn describe(metadata: &Metadata) -> Stat {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Directory,
        kind if kind.is_symlink() => Kind::Symlink,
        kind if kind.is_fifo() => Kind::Fifo,
        kind if kind.is_socket() => Kind::Socket,
        _ => Kind::Device,
    };
    Stat {
        kind,
        size: metadata.len(),
        mode: metadata.mode() & 0o7777,
        modified: Timestamp { seconds: metadata.mtime(), nanos: metadata.mtime_nsec() as u32 },
        changed: Timestamp { seconds: metadata.ctime(), nanos: metadata.ctime_nsec() as u32 },
        links: metadata.nlink() as u32,
        id: Some(metadata.ino()),
    }
}

impl HostDir {
    /// Opens the directory without reading its entries.
    ///
    /// `is_reserved` is called with paths relative to the directory. A path for which it returns `true`, and everything
    /// beneath that path, cannot be created, changed, linked or moved through this [`Backend`].
    pub fn open(path: &Path, is_reserved: fn(&[u8]) -> bool) -> io::Result<Self> {
        Ok(Self {
            dir: Dir::open_ambient_dir(path, cap_std::ambient_authority())?,
            path: path.canonicalize()?,
            is_reserved,
            linked_here: Mutex::default(),
        })
    }

    /// Describes the directory itself.
    pub fn root(&self) -> io::Result<Stat> {
        Ok(describe(&self.dir.dir_metadata()?))
    }

    /// The underlying directory handle, for operations that [`Backend`] lacks.
    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    /// Describes `path`, without following a symbolic link there.
    pub fn lstat(&self, path: &[u8]) -> io::Result<Stat> {
        self.dir.symlink_metadata(os_path(path)).map(|metadata| describe(&metadata))
    }

    /// Opens and describes a regular file, and fails for any other kind. If the file was just swapped for a symbolic
    /// link or a FIFO, this neither follows the link nor blocks.
    pub fn open_regular(
        &self,
        path: &[u8],
        options: &mut OpenOptions,
    ) -> io::Result<(cap_std::fs::File, Stat)> {
        let file = self.dir.open_with(os_path(path), options.follow(FollowSymlinks::No).nonblock(true))?;
        let stat = describe(&file.metadata()?);
        if stat.kind == Kind::File { Ok((file, stat)) } else { Err(Errno::ENXIO.into()) }
    }

    /// The entries of a directory, in any order.
    pub fn entries(&self, path: &[u8]) -> io::Result<Vec<(Vec<u8>, Stat)>> {
        let mut entries = Vec::new();
        for entry in self.dir.read_dir(os_path(path))? {
            let entry = entry?;
            match entry.metadata() {
                Ok(_) if entry.file_name().as_bytes().starts_with(APPLY_DIR.as_bytes()) => {}
                Ok(metadata) => entries.push((entry.file_name().into_vec(), describe(&metadata))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(entries)
    }

    /// Converts a path that is about to be created or changed to a host path. Fails with `EPERM` if it is reserved.
    fn changing<'a>(&self, path: &'a [u8]) -> io::Result<&'a Path> {
        if path::ancestors(path).chain([path]).any(self.is_reserved) {
            Err(Errno::EPERM.into())
        } else {
            Ok(os_path(path))
        }
    }

    /// Replaces a hard-linked file by a private copy before a change, since one of its names may lie outside the mount.
    fn unshare(&self, path: &[u8]) -> io::Result<()> {
        let metadata = self.dir.symlink_metadata(self.changing(path)?)?;
        if !metadata.is_file() || metadata.nlink() == 1 || lock(&self.linked_here).contains(&metadata.ino()) {
            return Ok(());
        }
        let scratch = path::join(path::dirname(path), format!(".hermitsh-{}", metadata.ino()).as_bytes());
        let (mut original, _) = self.open_regular(path, OpenOptions::new().read(true))?;
        let (mut copy, _) = self.open_regular(&scratch, OpenOptions::new().write(true).create_new(true))?;
        io::copy(&mut original, &mut copy)
            .and_then(|_| copy.set_permissions(Permissions::from_mode(metadata.mode() & SAFE_BITS)))
            .and_then(|()| self.dir.rename(os_path(&scratch), &self.dir, os_path(path)))
            .inspect_err(|_| drop(self.dir.remove_file(os_path(&scratch))))
    }

    fn link(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        let metadata = self.dir.symlink_metadata(os_path(from))?;
        self.dir.hard_link(self.changing(from)?, &self.dir, self.changing(to)?)?;
        if metadata.nlink() == 1 {
            lock(&self.linked_here).insert(metadata.ino());
        }
        Ok(())
    }

    fn chmod(&self, path: &[u8], mode: u32) -> io::Result<()> {
        self.dir.set_permissions(os_path(path), Permissions::from_mode(mode & SAFE_BITS))
    }

    fn touch(&self, path: &[u8], time: Timestamp) -> io::Result<()> {
        let seconds = Duration::from_secs(time.seconds.unsigned_abs());
        let whole =
            if time.seconds < 0 { UNIX_EPOCH.checked_sub(seconds) } else { UNIX_EPOCH.checked_add(seconds) };
        let time = whole.and_then(|whole| whole.checked_add(Duration::from_nanos(time.nanos.into())));
        let time = cap_std::time::SystemTime::from_std(time.ok_or(Errno::EINVAL)?);
        self.unshare(path)?;
        self.dir.set_symlink_times(os_path(path), None, Some(SystemTimeSpec::Absolute(time)))
    }

    fn handle(&self, path: &[u8], write: bool, append: bool) -> io::Result<HostFile> {
        if write {
            self.unshare(path)?;
        }
        let (file, stat) =
            self.open_regular(path, OpenOptions::new().read(true).write(write).append(append))?;
        Ok(HostFile(file.into_std(), stat))
    }
}

impl Backend for HostDir {
    fn stat<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Stat> {
        ready(self.lstat(path))
    }

    fn list<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<(Vec<u8>, Stat)>> {
        ready(self.entries(path))
    }

    fn read<'a>(&'a self, path: &'a [u8], offset: u64, len: usize) -> Answer<'a, Vec<u8>> {
        let mut bytes = Vec::new();
        ready(
            self.handle(path, false, false)
                .and_then(|file| file.read(offset, len, &mut bytes))
                .map(|_| bytes),
        )
    }

    fn read_link<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<u8>> {
        ready(self.dir.read_link_contents(os_path(path)).map(|target| target.into_os_string().into_vec()))
    }

    fn create_file<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(mode & SAFE_BITS);
        ready(self.changing(path).and_then(|_| self.open_regular(path, &mut options)).map(drop))
    }

    fn create_dir<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        ready(
            self.changing(path)
                .and_then(|path| self.dir.create_dir_with(path, DirBuilder::new().mode(mode & SAFE_BITS))),
        )
    }

    fn remove_file<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        ready(self.dir.remove_file(os_path(path)))
    }

    fn remove_dir<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        ready(self.dir.remove_dir(os_path(path)))
    }

    fn rename<'a>(&'a self, from: &'a [u8], to: &'a [u8]) -> Answer<'a, ()> {
        ready(self.changing(from).and_then(|from| self.dir.rename(from, &self.dir, self.changing(to)?)))
    }

    fn symlink<'a>(&'a self, target: &'a [u8], path: &'a [u8]) -> Answer<'a, ()> {
        if !path::stays_inside(target, path) {
            return ready(Err(Errno::EPERM.into()));
        }
        ready(self.changing(path).and_then(|path| self.dir.symlink(os_path(target), path)))
    }

    fn hard_link<'a>(&'a self, from: &'a [u8], to: &'a [u8]) -> Answer<'a, ()> {
        ready(self.link(from, to))
    }

    fn set_mode<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        ready(self.unshare(path).and_then(|()| self.chmod(path, mode)))
    }

    fn set_modified<'a>(&'a self, path: &'a [u8], time: Timestamp) -> Answer<'a, ()> {
        ready(self.touch(path, time))
    }

    fn has_file(&self, path: &[u8]) -> bool {
        self.dir.symlink_metadata(os_path(path)).is_ok_and(|found| !found.is_dir())
    }

    fn place_on_host(&self, path: &[u8]) -> Option<Vec<u8>> {
        Some(path::join(self.path.as_os_str().as_bytes(), path))
    }

    fn host_path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn open(&self, path: &[u8], write: bool, append: bool) -> io::Result<Option<Box<dyn Handle>>> {
        Ok(Some(Box::new(self.handle(path, write, append)?)))
    }
}

/// An open file of the host, and its attributes when it was opened.
struct HostFile(std::fs::File, Stat);

impl Handle for HostFile {
    fn read(&self, offset: u64, max: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let start = out.len();
        out.reserve(max);
        // Reading into spare capacity saves zeroing it, but reads as much as there is room for.
        if out.capacity() - start <= 2 * max {
            rustix::io::pread(&self.0, rustix::buffer::spare_capacity(out), offset)?;
            out.truncate(start + max);
            return Ok(out.len() - start);
        }
        out.resize(start + max, 0);
        let result = self.0.read_at(&mut out[start..], offset);
        out.truncate(start + result.as_ref().unwrap_or(&0));
        result
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.0.set_len(len)
    }

    fn as_opened(&self) -> &Stat {
        &self.1
    }

    fn stat(&self) -> io::Result<Stat> {
        Ok(describe(&Metadata::from_file(&self.0)?))
    }

    fn host_file(&self) -> Option<&std::fs::File> {
        Some(&self.0)
    }
}
