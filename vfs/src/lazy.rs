//! Files and directories that load on first use.
//!
//! A load goes into a cell that every snapshot shares, so it happens once and is not a change. A load that
//! fails or is dropped leaves the cell empty for the next reader.

use std::sync::Arc;
use std::{fmt, io};

use async_lock::OnceCell;

use crate::data::Data;
use crate::inode::{Body, Ino, Inode, Name};
use crate::snapshot::Lineage;
use crate::{BoxFuture, Budget, Entry, Errno, Timestamp, Version};

type Provider<T> = Box<dyn Fn() -> BoxFuture<'static, io::Result<T>> + Send + Sync>;

pub(crate) enum LazyFile {
    /// Loaded from the embedder's provider on first read, and then kept in memory.
    Provided { size: Option<u64>, provider: Provider<Vec<u8>>, cell: OnceCell<Loaded> },
    /// Streamed from a copy-on-write mount on each read. With `is_pinned`, that fails once the file has changed.
    Hosted { path: Name, version: Version, is_pinned: bool },
}

/// Bytes that stay charged for as long as any tree refers to them.
pub(crate) struct Loaded {
    data: Data,
    budget: Arc<Budget>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.budget.release(self.data.footprint());
    }
}

impl fmt::Debug for LazyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LazyFile").field("size", &self.size()).finish()
    }
}

impl LazyFile {
    pub fn provided(provider: Provider<Vec<u8>>) -> Self {
        Self::Provided { size: None, provider, cell: OnceCell::new() }
    }

    pub fn hosted(path: Name, version: Version, is_pinned: bool) -> Body {
        Body::Lazy(Arc::new(Self::Hosted { path, version, is_pinned }))
    }

    pub fn loaded(&self) -> Option<&Data> {
        match self {
            Self::Provided { cell, .. } => cell.get().map(|loaded| &loaded.data),
            Self::Hosted { .. } => None,
        }
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Provided { size, .. } => self.loaded().map(Data::size).or(*size),
            Self::Hosted { version, .. } => Some(version.size),
        }
    }

    /// Loads a provided file. A hosted one has nothing to load.
    pub async fn load(&self, budget: &Arc<Budget>) -> io::Result<Option<&Data>> {
        let Self::Provided { provider, cell, .. } = self else { return Ok(None) };
        let load = || async {
            let data = Data::from_bytes(&provider().await.map_err(io::Error::other)?);
            if !budget.charge(data.footprint()) {
                return Err(io::Error::from(Errno::ENOMEM));
            }
            Ok(Loaded { data, budget: budget.clone() })
        };
        Ok(Some(&cell.get_or_try_init(load).await?.data))
    }
}

/// A lazy directory's entries. They are numbered once, so every tree that merges them agrees on the inode numbers.
pub(crate) type Listing = Vec<(Name, Ino, Arc<Inode>)>;

pub(crate) struct LazyDir {
    provider: Provider<Vec<(Vec<u8>, Entry)>>,
    cell: OnceCell<Listing>,
}

impl LazyDir {
    pub fn new(provider: Provider<Vec<(Vec<u8>, Entry)>>) -> Self {
        Self { provider, cell: OnceCell::new() }
    }

    pub fn loaded(&self) -> Option<&Listing> {
        self.cell.get()
    }

    pub async fn load(&self, lineage: &Lineage, time: Timestamp) -> io::Result<&Listing> {
        let number = |(name, entry): (Vec<u8>, Entry)| {
            check_name(&name)?;
            Ok((name.into(), lineage.next_ino(), Arc::new(entry.into_inode(time))))
        };
        self.cell
            .get_or_try_init(|| async { (self.provider)().await?.into_iter().map(number).collect() })
            .await
    }
}

/// Fails if a name listed by a provider or backend is not a valid file name.
pub(crate) fn check_name(name: &[u8]) -> io::Result<()> {
    if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || name.contains(&0) {
        return Err(io::Error::other(format!("\"{}\" is not a file name", name.escape_ascii())));
    }
    Ok(())
}
