//! Descriptions of the files that a sandbox is given.

use std::io;
use std::panic::AssertUnwindSafe;

use futures_lite::FutureExt;

use crate::{Access, Backend, BoxFuture, Timestamp};

/// A file, directory or link to put in a sandbox, perhaps one that loads on first use.
///
/// A lazy entry loads once, even when readers race, and never if it is overwritten, removed or only listed.
/// If its provider fails or panics, that command gets an I/O error and the next reader tries again.
///
/// ```
/// use hermitsh::{Entry, Sandbox};
///
/// let issues = Entry::lazy_dir(|| async {
///     let entry = |id: u32| Entry::lazy_file(move || async move { Ok(format!("issue {id}\n")) });
///     Ok((1..=3).map(|id| (format!("{id}.md"), entry(id))).collect())
/// });
/// let sandbox = Sandbox::builder().entry("/issues", issues).build()?;
/// assert_eq!(sandbox.exec("cat /issues/2.md").blocking().stdout_text(), "issue 2\n");
/// # Ok::<(), hermitsh::Error>(())
/// ```
pub struct Entry(pub(crate) hermitsh_vfs::Entry);

/// Calls a provider so that a panic in it is a failed load.
fn guarded<T, Fut>(provider: impl FnOnce() -> Fut + Send + 'static) -> BoxFuture<'static, io::Result<T>>
where
    Fut: Future<Output = io::Result<T>> + Send,
{
    let load = AssertUnwindSafe(async move { provider().await }).catch_unwind();
    Box::pin(async move { load.await.unwrap_or_else(|_| Err(io::Error::other("its provider panicked"))) })
}

impl Entry {
    /// A file with these contents.
    pub fn file(contents: impl AsRef<[u8]>) -> Self {
        Self(hermitsh_vfs::Entry::file(contents.as_ref()))
    }

    /// An empty directory.
    pub fn dir() -> Self {
        Self(hermitsh_vfs::Entry::dir())
    }

    /// A symbolic link.
    pub fn symlink(target: impl AsRef<[u8]>) -> Self {
        Self(hermitsh_vfs::Entry::symlink(target.as_ref()))
    }

    /// A directory that shows a backend, as [`Builder::mount`](crate::Builder::mount) makes one.
    pub fn mount(backend: impl Backend, access: Access) -> Self {
        Self(hermitsh_vfs::Entry::mount(std::sync::Arc::new(backend), access))
    }

    /// A file whose contents `load` gives on first read.
    pub fn lazy_file<F, Fut, B>(load: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = io::Result<B>> + Send + 'static,
        B: Into<Vec<u8>>,
    {
        let load = std::sync::Arc::new(load);
        Self(hermitsh_vfs::Entry::lazy_file(move || {
            let load = load.clone();
            guarded(move || async move { load().await.map(Into::into) })
        }))
    }

    /// A file whose contents `load` gives on first read. `load` is not async, so it blocks the call's thread.
    pub fn lazy_file_sync<B: Into<Vec<u8>>>(
        load: impl Fn() -> io::Result<B> + Send + Sync + 'static,
    ) -> Self {
        Self::lazy_file(move || std::future::ready(load().map(Into::<Vec<u8>>::into)))
    }

    /// A directory whose names and entries `list` gives when something first looks inside.
    pub fn lazy_dir<F, Fut>(list: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = io::Result<Vec<(String, Entry)>>> + Send + 'static,
    {
        let list = std::sync::Arc::new(list);
        Self(hermitsh_vfs::Entry::lazy_dir(move || {
            let list = list.clone();
            guarded(move || async move {
                Ok(list().await?.into_iter().map(|(name, entry)| (name.into_bytes(), entry.0)).collect())
            })
        }))
    }

    /// A directory whose entries `list` gives on first use. `list` is not async, so it blocks the call's thread.
    pub fn lazy_dir_sync(
        list: impl Fn() -> io::Result<Vec<(String, Entry)>> + Send + Sync + 'static,
    ) -> Self {
        Self::lazy_dir(move || std::future::ready(list()))
    }

    /// Sets the permission bits, which are otherwise 644 for a file and 755 for a directory.
    pub fn mode(self, mode: u32) -> Self {
        Self(self.0.mode(mode))
    }

    /// Sets the modification time.
    pub fn modified(self, time: Timestamp) -> Self {
        Self(self.0.modified(time))
    }

    /// Gives a lazy file's length, for `ls -l` and `stat` to show without loading it.
    pub fn size(self, bytes: u64) -> Self {
        Self(self.0.size(bytes))
    }
}
