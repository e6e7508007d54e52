//! Copy-on-write mounts: the host's directory underneath, and the sandbox's changes on top.
//!
//! The host is a second writer. The tree keeps a map of the paths that the sandbox has changed, each with its
//! [`Base`]: what the host had there at the time. Every other entry of a mount is the host's, and is listed afresh
//! in each call. A changed path with its base and its present [`Node`] is an [`Edit`], which is what gets saved,
//! reviewed and applied.

mod capture;
mod edits;
mod follow;

use std::sync::Arc;

pub(crate) use capture::{CaptureQuota, Intent, base_of};

use crate::{Backend, Data, Kind, Stat, Timestamp, path};

/// A SHA-256.
pub type Digest = [u8; 32];

/// Files in which a program keeps many independent records, and which the host and the sandbox both change.
///
/// Once the sandbox has changed an ordinary file, it no longer sees what the host does to it. For these files that
/// would hide the host's changes to every other record, so the host's newer version is merged in when the directory
/// is next listed. Paths are relative to the mount.
pub trait SharedFiles: Send + Sync {
    /// The names that such files have.
    fn names(&self) -> &[&[u8]];

    /// Whether the files with one of [`SharedFiles::names`] in `dir` really are shared files, and not namesakes.
    fn are_kept_in(&self, host: &dyn Backend, dir: &[u8]) -> bool;

    /// Applies the changes from `base` to the sandbox's file (`ours`) onto the host's (`theirs`). Returns `None` if
    /// they conflict.
    fn merge(&self, name: &[u8], base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>>;

    /// For a path where the host has no file, returns the shared file and the key of the record that may hold its
    /// contents instead. A new file at `path` then counts as a change to that record.
    fn pack_of<'a>(&self, host: &dyn Backend, path: &'a [u8]) -> Option<(Vec<u8>, &'a [u8])>;

    /// Extracts the record with this key from the shared file `pack`, as the contents of a standalone file.
    fn unpack(&self, pack: &[u8], key: &[u8]) -> Option<Vec<u8>>;
}

/// The lower layer of a copy-on-write mount: the backend that the sandbox's changes are laid over.
#[derive(Clone)]
pub(crate) struct Lower {
    /// The mount point.
    pub at: Vec<u8>,
    pub backend: Arc<dyn Backend>,
    pub shared: Option<&'static dyn SharedFiles>,
}

impl Lower {
    /// The names of the [`SharedFiles`] in this mount.
    pub fn shared_names(&self) -> &'static [&'static [u8]] {
        self.shared.map_or(&[], |shared| shared.names())
    }

    /// The backend's name for an absolute path in the mount.
    pub fn inner<'a>(&self, at: &'a [u8]) -> &'a [u8] {
        path::strip(at, &self.at).unwrap_or(at)
    }
}

/// The attributes that tell one version of a host file from another without reading it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// The length.
    pub size: u64,
    /// The modification time.
    pub modified: Timestamp,
    /// The change time, which no program can set. It is zero where the backend has none.
    pub changed: Timestamp,
    /// The inode number, or zero.
    pub inode: u64,
}

impl Version {
    /// The version that a backend describes.
    pub fn of(stat: &Stat) -> Self {
        Self { size: stat.size, modified: stat.modified, changed: stat.changed, inode: stat.id.unwrap_or(0) }
    }

    /// Whether both have the same size and modification time, as a file still does after a rename.
    pub fn resembles(&self, other: &Self) -> bool {
        (self.size, self.modified) == (other.size, other.modified)
    }

    /// Whether `now` is the same version. If no change time was recorded, only size and modification time are compared.
    pub fn is_still(&self, now: &Self) -> bool {
        self == now || self.changed == Timestamp::default() && self.resembles(now)
    }
}

/// What the host had at a path when the sandbox first changed it.
#[derive(Clone, Debug)]
pub struct Base {
    /// The file's type.
    pub kind: Kind,
    /// The file's permission bits.
    pub mode: u32,
    /// The file's version.
    pub version: Version,
    /// The hash of a file, unless it was too large to read.
    pub digest: Option<Digest>,
    /// The bytes of a file or the target of a link. A file that is too large, or was only removed, may have none.
    pub contents: Option<Data>,
    /// True if the host changed the file after the sandbox last read it, and the sandbox has not read it since.
    pub is_unseen: bool,
    /// Where the sandbox has nothing at the path, true if a jailed program removed it.
    pub is_from_jail: bool,
}

impl Base {
    /// A base that holds nothing but attributes.
    pub fn new(kind: Kind, mode: u32, version: Version) -> Self {
        Self { kind, mode, version, digest: None, contents: None, is_unseen: false, is_from_jail: false }
    }
}

/// The version of a host file that the sandbox last read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LastRead {
    /// `None` if the sandbox knows the contents only because it wrote them.
    pub version: Option<Version>,
    pub digest: Option<Digest>,
}

/// Facts about a file's history that decide how it is written to the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The file's mode was set by `chmod`, and is not just the default for a new file.
    pub has_chosen_mode: bool,
    /// The file's modification time was set to a moment other than the present.
    pub has_chosen_time: bool,
    /// The file took the place of the file at its origin, as with `sed -i`, and so lacks that file's other names.
    pub is_replacement: bool,
    /// A command restored it from the host's version history, where it held credentials.
    pub is_from_history: bool,
    /// A jailed program made or changed it, and it holds no change of a script's.
    pub is_from_jail: bool,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub enum Contents {
    /// Nothing: the file is a directory or a special file.
    None,
    /// The bytes of a file, or the target of a link.
    Bytes(Data),
    /// A version of the host's file at this absolute path of the sandbox, which was too large to copy.
    Reference(Vec<u8>, Version),
}

/// What the sandbox has at a path that it changed.
#[derive(Clone, Debug)]
pub struct Node {
    /// The file's type.
    pub kind: Kind,
    /// The file's permission bits.
    pub mode: u32,
    /// The file's access, modification and change times.
    pub times: [Timestamp; 3],
    /// Where the file was when it was the host's, as an absolute path of the sandbox.
    pub origin: Option<Vec<u8>>,
    /// A number that its names share, if it has several.
    pub link: Option<u64>,
    /// The facts about its history that decide how it is written to the host.
    pub marks: Marks,
    /// What the file holds.
    pub contents: Contents,
}

impl Node {
    /// The file's modification time.
    pub fn modified(&self) -> Timestamp {
        self.times[1]
    }

    /// The length of the file, or of a link's target.
    pub fn size(&self) -> u64 {
        match &self.contents {
            Contents::None => 0,
            Contents::Bytes(data) => data.size(),
            Contents::Reference(_, version) => version.size,
        }
    }

    /// Whether this node has the same contents as `base`. If the base has neither bytes nor a hash, only a reference to
    /// the same version matches.
    pub fn holds(&self, base: &Base) -> bool {
        self.kind == base.kind
            && match (&self.contents, &base.contents) {
                (Contents::None, _) => true,
                (Contents::Bytes(ours), Some(theirs)) => ours == theirs,
                (Contents::Bytes(ours), None) => {
                    ours.size() == base.version.size
                        && base.digest.is_some_and(|it| ours.digest().ok() == Some(it))
                }
                (Contents::Reference(_, version), _) => *version == base.version,
            }
    }
}

/// One path that the sandbox has changed.
#[derive(Clone, Debug)]
pub struct Edit {
    /// The absolute path.
    pub path: Vec<u8>,
    /// What the host had there, or `None` if the sandbox created the path.
    pub base: Option<Arc<Base>>,
    /// What the sandbox has there, or `None` if it removed the path.
    pub node: Option<Node>,
}
