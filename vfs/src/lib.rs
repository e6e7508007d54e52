//! The filesystem: a copy-on-write inode tree with lazy entries and mounts.
//!
//! An [`Fs`] holds the tree behind one lock. Work on the tree is synchronous; when it meets something
//! that is not loaded, it lets go of the lock, awaits the load and tries again. Processes use a [`View`],
//! which adds a working directory, a umask and the [`Caller`] that is asked before each change.
//!
//! A copy-on-write mount lists a [`Backend`]'s directories afresh in each call, and streams its files until the sandbox
//! changes them. With a [`Store`], the changes outlast the process and their contents are kept on disk. Read-only and
//! read-write mounts are "pass-through": every operation goes straight to the backend. In every kind of mount, symbolic
//! links are resolved here, in the sandbox's namespace, and a backend never sees `..`.
//!
//! Nothing here knows the files of any program. [`Guards`] says which of the host's files to protect, and
//! [`SharedFiles`] which ones both sides change and how they merge.

mod backend;
mod budget;
mod data;
mod entry;
mod errno;
mod file;
mod fs;
mod guards;
mod inode;
mod journal;
mod lazy;
mod metadata;
mod overlay;
pub mod path;
mod snapshot;
mod store;
mod table;
mod tree;
mod view;

#[cfg(unix)]
pub use backend::database::{DATABASE_MAGIC, HostDatabase};
#[cfg(feature = "vfs")]
pub use backend::foreign::Foreign;
#[cfg(unix)]
pub use backend::host::{APPLY_DIR, HostDir, os_path};
pub use backend::{Answer, Backend, Handle, Stat};
pub use budget::Budget;
pub use data::Data;
pub use entry::{Access, Entry};
pub use errno::Errno;
pub use file::{Draft, File};
pub use fs::Fs;
pub use guards::{Exposure, Guards, Inspection, Suspicion};
pub use inode::Device;
pub use journal::{Change, ChangeKind, Journal, Merge};
pub use metadata::{Kind, Metadata, Timestamp, USER_ID};
pub use overlay::{Base, Contents, Digest, Edit, Marks, Node, SharedFiles, Version};
pub use snapshot::{Difference, LoadError, Snapshot};
pub use store::{Listed, PageStore, Record, Store};
pub use view::{
    Attributes, Backing, Bookmark, Caller, DirEntry, HostMount, Inventory, Item, OpenOptions, Opened, Reach,
    Restriction, View,
};

/// A boxed future that may move between threads.
pub type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Locks a mutex even if a panic poisoned it: a panic fails one command, not the sandbox.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
