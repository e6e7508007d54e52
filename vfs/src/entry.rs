//! Descriptions of files that the host puts in the tree.

use std::io;
use std::sync::Arc;

use crate::backend::Mount;
use crate::data::Data;
use crate::inode::{Body, Inode, Source};
use crate::lazy::{LazyDir, LazyFile};
use crate::overlay::Lower;
use crate::{Backend, BoxFuture, Device, Kind, SharedFiles, Timestamp, USER_ID};

/// What a script may do to a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Changes fail with "Read-only file system".
    ReadOnly,
    /// Changes stay in the sandbox's memory.
    CopyOnWrite,
    /// Changes are made to what is mounted, at once.
    ReadWrite,
}

/// A file, directory or mount that is not in the tree yet.
pub struct Entry {
    body: Body,
    mode: u32,
    owner: u32,
    modified: Option<Timestamp>,
    /// The backend under this entry, if it is a copy-on-write mount.
    pub(crate) lower: Option<Box<Lower>>,
}

impl Entry {
    pub(crate) fn new(body: Body) -> Self {
        let mode = match body.kind() {
            Kind::Directory => 0o755,
            Kind::Symlink => 0o777,
            Kind::Device => 0o666,
            _ => 0o644,
        };
        Self { body, mode, owner: USER_ID, modified: None, lower: None }
    }

    /// A regular file.
    pub fn file(bytes: &[u8]) -> Self {
        Self::new(Body::File(Data::from_bytes(bytes)))
    }

    /// A file whose bytes `load` gives on first read.
    pub fn lazy_file(
        load: impl Fn() -> BoxFuture<'static, io::Result<Vec<u8>>> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Body::Lazy(Arc::new(LazyFile::provided(Box::new(load)))))
    }

    /// An empty directory.
    pub fn dir() -> Self {
        Self::new(Body::dir(Source::Own))
    }

    /// A directory whose entries `list` gives when something first looks inside.
    pub fn lazy_dir(
        list: impl Fn() -> BoxFuture<'static, io::Result<Vec<(Vec<u8>, Entry)>>> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Body::dir(Source::Pending(Arc::new(LazyDir::new(Box::new(list))))))
    }

    /// A directory that shows a backend. Nothing is read from it yet.
    pub fn mount(backend: Arc<dyn Backend>, access: Access) -> Self {
        if access == Access::CopyOnWrite {
            let lower = Some(Box::new(Lower { at: Vec::new(), backend, shared: None }));
            return Self { lower, ..Self::new(Body::dir(Source::Host { listed: 0, is_there: true })) };
        }
        Self::new(Body::dir(Source::Mounted(Arc::new(Mount {
            backend,
            writable: access == Access::ReadWrite,
        }))))
    }

    /// Tells a copy-on-write mount which files both the host and the sandbox keep changing, and how they merge.
    pub fn sharing(mut self, files: &'static dyn SharedFiles) -> Self {
        self.lower.iter_mut().for_each(|lower| lower.shared = Some(files));
        self
    }

    /// A symbolic link.
    pub fn symlink(target: &[u8]) -> Self {
        Self::new(Body::Symlink(target.into()))
    }

    /// A character device.
    pub fn device(device: Device) -> Self {
        Self::new(Body::Device(device))
    }

    /// A device with nothing behind it, as `/dev/tty` is without a terminal.
    pub fn absent_device() -> Self {
        Self::new(Body::Inert(Kind::Device))
    }

    /// The directory `/dev/fd`.
    pub fn descriptors() -> Self {
        Self::new(Body::dir(Source::Descriptors)).mode(0o500)
    }

    /// Sets the permission bits.
    pub fn mode(self, mode: u32) -> Self {
        Self { mode: mode & 0o7777, ..self }
    }

    /// Sets the modification time, which is otherwise when it enters the tree.
    pub fn modified(self, time: Timestamp) -> Self {
        Self { modified: Some(time), ..self }
    }

    /// Sets the length that a lazy file shows until it loads.
    pub fn size(mut self, bytes: u64) -> Self {
        if let Body::Lazy(lazy) = &mut self.body
            && let Some(LazyFile::Provided { size, .. }) = Arc::get_mut(lazy)
        {
            *size = Some(bytes);
        }
        self
    }

    /// Makes root the owner, so that scripts have only the permissions of "others".
    pub fn owned_by_root(self) -> Self {
        Self { owner: 0, ..self }
    }

    pub(crate) fn into_inode(self, now: Timestamp) -> Inode {
        Inode { owner: self.owner, ..Inode::new(self.body, self.mode, self.modified.unwrap_or(now)) }
    }
}
