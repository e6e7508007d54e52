//! File attributes, as `stat` reports them.

use std::sync::Arc;

use crate::lazy::LazyFile;

/// The user and group that scripts run as. Everything belongs to it or to root.
pub const USER_ID: u32 = 1000;

/// The type of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A device.
    Device,
    /// A socket, which only a mount can show.
    Socket,
}

impl Kind {
    /// The bits of a Unix mode that stand for this type.
    #[doc(hidden)]
    pub fn type_bits(self) -> u32 {
        match self {
            Self::Fifo => 0o010_000,
            Self::Device => 0o020_000,
            Self::Directory => 0o040_000,
            Self::File => 0o100_000,
            Self::Symlink => 0o120_000,
            Self::Socket => 0o140_000,
        }
    }
}

/// A moment, counted from 1970-01-01T00:00:00Z.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp {
    /// Whole seconds, rounded down.
    pub seconds: i64,
    /// Nanoseconds after them.
    pub nanos: u32,
}

/// The attributes of a file.
#[derive(Clone, Debug)]
pub struct Metadata {
    /// The file's type.
    pub kind: Kind,
    /// The file's permission bits, up to `0o7777`.
    pub mode: u32,
    /// The file's length. For a lazy file this is 0 until it loads: see [`View::exact_size`](crate::View::exact_size).
    pub size: u64,
    /// The 512-byte blocks that it would take on a disk with 4 KiB blocks.
    pub blocks: u64,
    /// How many names it has.
    pub links: u32,
    /// The file's owner, which is also its group: 0 or [`USER_ID`].
    pub owner: u32,
    /// The filesystem that it is on.
    pub device: u64,
    /// The file's inode number on that filesystem.
    pub inode: u64,
    /// When the file was last read, as set by `touch`. Reads do not move it.
    pub accessed: Timestamp,
    /// When the file's contents last changed.
    pub modified: Timestamp,
    /// When the file's contents or attributes last changed.
    pub changed: Timestamp,
    /// The lazy file to load in order to learn the size, if the size is not known yet.
    pub(crate) unloaded: Option<Arc<LazyFile>>,
}

impl Metadata {
    /// The attributes of something that is in no directory, such as a pipe.
    pub fn anonymous(kind: Kind, inode: u64, time: Timestamp) -> Self {
        Self {
            kind,
            mode: 0o600,
            size: 0,
            blocks: 0,
            links: 1,
            owner: USER_ID,
            device: 0,
            inode,
            accessed: time,
            modified: time,
            changed: time,
            unloaded: None,
        }
    }

    /// Whether the file is a directory.
    pub fn is_dir(&self) -> bool {
        self.kind == Kind::Directory
    }

    /// Whether the file is a regular file.
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    /// Whether the file is a symbolic link.
    pub fn is_symlink(&self) -> bool {
        self.kind == Kind::Symlink
    }

    /// Whether `size` is the real length, as it is for all but a lazy file that has not loaded.
    pub fn size_is_known(&self) -> bool {
        self.unloaded.is_none()
    }

    /// Whether both describe one file.
    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }

    /// Whether the user has all of `rights`: 4 to read, 2 to write, 1 to execute or search.
    pub fn permits(&self, rights: u32) -> bool {
        permits(self.mode, self.owner, rights)
    }
}

pub(crate) fn permits(mode: u32, owner: u32, rights: u32) -> bool {
    let granted = if owner == USER_ID { mode >> 6 } else { mode };
    granted & rights == rights
}

pub(crate) fn blocks_for(bytes: u64) -> u64 {
    bytes.div_ceil(4096) * 8
}
