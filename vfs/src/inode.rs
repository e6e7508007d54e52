//! Inodes: the attributes and contents of each file in the tree.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use crate::backend::Mount;
use crate::data::Data;
use crate::lazy::{LazyDir, LazyFile};
use crate::metadata::blocks_for;
use crate::{Kind, Marks, Metadata, Timestamp, USER_ID, Version};

pub(crate) type Ino = u64;
pub(crate) type Name = Arc<[u8]>;

pub(crate) const ROOT: Ino = 2;
/// The root of the standby tree, which holds the standard files (`/dev`, `/usr/bin` and so on) when `/` is a project's
/// directory. No name leads to it. See `view/standby.rs`.
pub(crate) const STANDBY: Ino = 1;

/// What an inode costs beyond its contents: itself, and its share of the table.
const INODE_COST: usize = 256;

/// The character devices under `/dev`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// Reads nothing and swallows writes.
    Null,
    /// Reads zeros.
    Zero,
    /// Reads zeros and has no room for writes.
    Full,
    /// Reads random bytes.
    Random,
}

#[derive(Clone)]
pub(crate) struct Inode {
    pub mode: u32,
    pub owner: u32,
    /// For a directory, two more than its subdirectories.
    pub links: u32,
    pub accessed: Timestamp,
    pub modified: Timestamp,
    pub changed: Timestamp,
    pub body: Body,
    /// The absolute path that it had when a copy-on-write mount listed it.
    pub origin: Option<Name>,
    pub marks: Marks,
}

#[derive(Clone)]
pub(crate) enum Body {
    File(Data),
    Lazy(Arc<LazyFile>),
    Dir(Dir),
    Symlink(Name),
    Fifo,
    Device(Device),
    /// A special file that can be listed and not opened, such as one of the host's.
    Inert(Kind),
}

#[derive(Clone)]
pub(crate) struct Dir {
    pub parent: Ino,
    pub name: Name,
    pub entries: RedBlackTreeMapSync<Name, Ino>,
    pub source: Source,
    /// Whether a store has records for it that are still to be read.
    pub has_records: bool,
    /// The link count that the host gave for it, or 0. It stands in until the subdirectories have been listed.
    pub host_links: u32,
}

/// Where a directory's entries are.
#[derive(Clone)]
pub(crate) enum Source {
    /// All the entries are in `entries`.
    Own,
    /// A lazy directory that is not listed yet. Its listing will be merged in, and names already in `entries` win.
    Pending(Arc<LazyDir>),
    /// A directory of a copy-on-write mount, whose `entries` were last refreshed from the backend in generation
    /// `listed`. `is_there` is false if the backend has no directory at this path.
    Host { listed: u64, is_there: bool },
    /// A pass-through mount: the backend is asked on every access.
    Mounted(Arc<Mount>),
    /// `/dev/fd`: the entries are the descriptors of the process that looks.
    Descriptors,
}

impl Dir {
    pub fn new(source: Source) -> Self {
        let entries = RedBlackTreeMapSync::new_sync();
        Self { parent: ROOT, name: Name::default(), entries, source, has_records: false, host_links: 0 }
    }

    /// Whether `entries` is complete, for a view of this generation.
    pub fn is_listed(&self, generation: u64) -> bool {
        !self.has_records
            && match self.source {
                Source::Pending(_) => false,
                Source::Host { listed, .. } => listed >= generation,
                _ => true,
            }
    }
}

impl Body {
    pub fn dir(source: Source) -> Self {
        Self::Dir(Dir::new(source))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::File(_) | Self::Lazy(_) => Kind::File,
            Self::Dir(_) => Kind::Directory,
            Self::Symlink(_) => Kind::Symlink,
            Self::Fifo => Kind::Fifo,
            Self::Device(_) => Kind::Device,
            Self::Inert(kind) => *kind,
        }
    }
}

impl Inode {
    /// An inode that is in no directory yet.
    pub fn new(body: Body, mode: u32, time: Timestamp) -> Self {
        let links = u32::from(matches!(body, Body::Dir(_)));
        let (origin, marks) = Default::default();
        Self {
            mode,
            owner: USER_ID,
            links,
            accessed: time,
            modified: time,
            changed: time,
            body,
            origin,
            marks,
        }
    }

    /// For a file streamed from a copy-on-write mount: its source path, its version, and whether it is pinned to that
    /// version.
    pub fn hosted(&self) -> Option<(&[u8], Version, bool)> {
        match &self.body {
            Body::Lazy(lazy) if let LazyFile::Hosted { path, version, is_pinned } = &**lazy => {
                Some((path, *version, *is_pinned))
            }
            _ => None,
        }
    }

    pub fn as_dir(&self) -> Option<&Dir> {
        match &self.body {
            Body::Dir(dir) => Some(dir),
            _ => None,
        }
    }

    /// Records that this inode replaces `old` and inherits its origin, so that a host file replaced by rename, as
    /// `sed -i` does, still counts as an edit of that file.
    pub fn inherit_origin(&mut self, old: &Self) {
        self.marks.has_chosen_mode |= old.marks.has_chosen_mode && old.mode == self.mode;
        self.marks.is_from_jail &= old.marks.is_from_jail;
        if self.origin.is_none() && old.origin.is_some() && self.body.kind() == old.body.kind() {
            self.origin = old.origin.clone();
            self.marks.is_replacement = true;
        }
    }

    pub fn touch(&mut self, now: Timestamp) {
        self.modified = now;
        self.changed = now;
        self.marks.has_chosen_time = false;
    }

    /// The memory charged for it, without a directory's entries.
    pub fn footprint(&self) -> usize {
        INODE_COST
            + match &self.body {
                Body::File(data) => data.footprint(),
                Body::Symlink(target) => target.len(),
                Body::Lazy(_) => INODE_COST,
                _ => 0,
            }
    }

    pub fn metadata(&self, ino: Ino) -> Metadata {
        let mut unloaded = None;
        let (size, stored) = match &self.body {
            Body::File(data) => (data.size(), data.allocated()),
            Body::Lazy(lazy) => {
                let size = lazy.size();
                unloaded = size.is_none().then(|| lazy.clone());
                (size.unwrap_or(0), size.unwrap_or(0))
            }
            Body::Dir(_) => (4096, 4096),
            Body::Symlink(target) => (target.len() as u64, 0),
            _ => (0, 0),
        };
        let links = match &self.body {
            Body::Dir(Dir { source: Source::Host { listed: 0, is_there: true }, host_links, .. }) => {
                self.links.max(*host_links)
            }
            _ => self.links,
        };
        Metadata {
            kind: self.body.kind(),
            mode: self.mode,
            size,
            blocks: blocks_for(stored),
            links,
            owner: self.owner,
            device: 1,
            inode: ino,
            accessed: self.accessed,
            modified: self.modified,
            changed: self.changed,
            unloaded,
        }
    }

    /// Whether a reviewer would see no difference. Times do not count, and nothing is loaded to find out.
    pub fn looks_like(&self, other: &Self) -> bool {
        self.mode == other.mode
            && match (&self.body, &other.body) {
                (Body::File(a), Body::File(b)) => a == b,
                (Body::Lazy(a), Body::Lazy(b)) => {
                    let source = |inode| Self::hosted(inode).map(|(path, version, _)| (path, version.size));
                    Arc::ptr_eq(a, b) || source(self).is_some() && source(self) == source(other)
                }
                (Body::Lazy(lazy), Body::File(data)) | (Body::File(data), Body::Lazy(lazy)) => {
                    lazy.loaded() == Some(data)
                }
                (Body::Symlink(a), Body::Symlink(b)) => a == b,
                (a, b) => a.kind() == b.kind(),
            }
    }
}
