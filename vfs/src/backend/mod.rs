//! The [`Backend`] trait, which everything that can be mounted implements, and the backends that come built in.

#[cfg(unix)]
pub mod database;
#[cfg(feature = "vfs")]
pub mod foreign;
#[cfg(unix)]
pub mod host;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;

use crate::inode::Ino;
use crate::metadata::blocks_for;
use crate::{BoxFuture, Errno, Kind, Metadata, Timestamp};

/// What a [`Backend`] knows about one file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stat {
    /// The file's type.
    pub kind: Kind,
    /// The file's length in bytes.
    pub size: u64,
    /// The file's permission bits.
    pub mode: u32,
    /// When the file was last written.
    pub modified: Timestamp,
    /// When the file's contents or attributes last changed, if that is known. With it, an edit that keeps the size and
    /// the modification time is noticed.
    pub changed: Timestamp,
    /// How many names it has.
    pub links: u32,
    /// A number that all its names share. Without one, each path is its own file.
    pub id: Option<u64>,
}

impl Stat {
    /// A file of this type and length, with the usual permissions and no time.
    pub fn new(kind: Kind, size: u64) -> Self {
        let mode = if matches!(kind, Kind::Directory | Kind::Symlink) { 0o755 } else { 0o644 };
        let (modified, changed) = Default::default();
        Self { kind, size, mode, modified, changed, links: 1, id: None }
    }

    /// The change time, or for a backend that keeps none, the modification time.
    pub(crate) fn last_changed(&self) -> Timestamp {
        if self.changed == Timestamp::default() { self.modified } else { self.changed }
    }

    pub(crate) fn metadata(&self, mount: Ino, path: &[u8]) -> Metadata {
        let inode = self.id.unwrap_or_else(|| {
            let mut hasher = DefaultHasher::new();
            path.hash(&mut hasher);
            hasher.finish() >> 16
        });
        Metadata {
            mode: self.mode & 0o7777,
            size: self.size,
            blocks: if self.kind == Kind::Symlink { 0 } else { blocks_for(self.size) },
            links: self.links,
            device: mount,
            changed: self.last_changed(),
            ..Metadata::anonymous(self.kind, inode, self.modified)
        }
    }
}

/// What a [`Backend`]'s methods return: write `Box::pin(async move { … })`.
pub type Answer<'a, T> = BoxFuture<'a, io::Result<T>>;

fn unsupported<'a, T>() -> Answer<'a, T> {
    Box::pin(async { Err(Errno::ENOTSUP.into()) })
}

/// A tree of files that lives elsewhere, such as in a database or an object store.
///
/// Paths are relative to the backend's root, which is the empty path. They hold no `.`, `..` or symbolic
/// link. Only the kind of an error reaches the script. The first three methods are enough for read-only and
/// copy-on-write mounts; each of the others fails with "Operation not supported" until it is implemented.
#[allow(unused_variables)]
pub trait Backend: Send + Sync + 'static {
    /// Describes `path`, without following a symbolic link.
    fn stat<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Stat>;

    /// The entries of a directory, in any order.
    fn list<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<(Vec<u8>, Stat)>>;

    /// Reads up to `len` bytes from `offset`. An empty result means the end of the file.
    fn read<'a>(&'a self, path: &'a [u8], offset: u64, len: usize) -> Answer<'a, Vec<u8>>;

    /// The target of a symbolic link.
    fn read_link<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<u8>> {
        unsupported()
    }

    /// Makes an empty file where there is none.
    fn create_file<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        unsupported()
    }

    /// Writes into a file, which grows if need be.
    fn write<'a>(&'a self, path: &'a [u8], offset: u64, bytes: &'a [u8]) -> Answer<'a, ()> {
        unsupported()
    }

    /// Cuts a file, or extends it with zeros.
    fn set_len<'a>(&'a self, path: &'a [u8], len: u64) -> Answer<'a, ()> {
        unsupported()
    }

    /// Makes an empty directory.
    fn create_dir<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        unsupported()
    }

    /// Removes anything but a directory.
    fn remove_file<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        unsupported()
    }

    /// Removes a directory, which must be empty.
    fn remove_dir<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        unsupported()
    }

    /// Moves a file or directory, replacing what is at `to`.
    fn rename<'a>(&'a self, from: &'a [u8], to: &'a [u8]) -> Answer<'a, ()> {
        unsupported()
    }

    /// Makes a symbolic link at `path`.
    fn symlink<'a>(&'a self, target: &'a [u8], path: &'a [u8]) -> Answer<'a, ()> {
        unsupported()
    }

    /// Makes `to` a hard link to the file at `from`.
    fn hard_link<'a>(&'a self, from: &'a [u8], to: &'a [u8]) -> Answer<'a, ()> {
        unsupported()
    }

    /// Sets the permission bits.
    fn set_mode<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        unsupported()
    }

    /// Sets the modification time.
    fn set_modified<'a>(&'a self, path: &'a [u8], time: Timestamp) -> Answer<'a, ()> {
        unsupported()
    }

    /// Whether something other than a directory exists at `path`. Only synchronous backends can implement this.
    #[doc(hidden)]
    fn has_file(&self, path: &[u8]) -> bool {
        false
    }

    /// The absolute host path of `path`, if the backend is a directory of the host. Only files that have one are
    /// screened for credentials.
    #[doc(hidden)]
    fn place_on_host(&self, path: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// The location of the backend's root, if the backend is a directory of the host.
    #[doc(hidden)]
    fn host_path(&self) -> Option<&std::path::Path> {
        None
    }

    /// Opens a file for synchronous access. `None` means that the backend has no handles, and each read and write goes
    /// by path.
    #[doc(hidden)]
    fn open(&self, path: &[u8], write: bool, append: bool) -> io::Result<Option<Box<dyn Handle>>> {
        Ok(None)
    }
}

/// An open file of a synchronous backend, such as a directory of the host.
pub trait Handle: Send + Sync {
    /// Appends up to `max` bytes from `offset` to `out`.
    fn read(&self, offset: u64, max: usize, out: &mut Vec<u8>) -> io::Result<usize>;

    /// Writes all of `bytes`.
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Cuts or extends the file.
    fn set_len(&self, len: u64) -> io::Result<()>;

    /// Describes the file as it was when it was opened.
    fn as_opened(&self) -> &Stat;

    /// Describes the file.
    fn stat(&self) -> io::Result<Stat>;

    /// The underlying host file, if there is one, for taking file locks.
    #[allow(clippy::disallowed_types)]
    fn host_file(&self) -> Option<&std::fs::File> {
        None
    }
}

/// A pass-through mount (read-only or read-write): each operation goes straight to the backend.
pub(crate) struct Mount {
    pub backend: Arc<dyn Backend>,
    pub writable: bool,
}

/// An open file of any backend. It uses the backend's handle if there is one, and otherwise goes by path.
pub(crate) struct Remote {
    backend: Arc<dyn Backend>,
    pub path: Vec<u8>,
    pub handle: Option<Arc<dyn Handle>>,
}

impl Remote {
    pub fn open(backend: &Arc<dyn Backend>, path: &[u8], write: bool, append: bool) -> io::Result<Self> {
        Ok(Self {
            handle: backend.open(path, write, append)?.map(Arc::from),
            backend: backend.clone(),
            path: path.to_vec(),
        })
    }

    pub async fn read(&self, offset: u64, max: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        if let Some(handle) = &self.handle {
            return handle.read(offset, max, out);
        }
        let bytes = self.backend.read(&self.path, offset, max).await?;
        let count = bytes.len().min(max);
        out.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    pub async fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match &self.handle {
            Some(handle) => handle.write(offset, bytes),
            None => self.backend.write(&self.path, offset, bytes).await,
        }
    }

    pub async fn set_len(&self, len: u64) -> io::Result<()> {
        match &self.handle {
            Some(handle) => handle.set_len(len),
            None => self.backend.set_len(&self.path, len).await,
        }
    }

    pub async fn stat(&self) -> io::Result<Stat> {
        match &self.handle {
            Some(handle) => handle.stat(),
            None => self.backend.stat(&self.path).await,
        }
    }
}
