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
use crate::{Backend, BoxFuture, Budget, Entry, Errno, Kind, Stat, Timestamp, path};

type Provider<T> = Box<dyn Fn() -> BoxFuture<'static, io::Result<T>> + Send + Sync>;

pub(crate) enum LazyFile {
    /// Kept in memory once loaded.
    Provided { size: Option<u64>, provider: Provider<Vec<u8>>, cell: OnceCell<Loaded> },
    /// Streamed from a copy-on-write mount on each read.
    Mounted { size: u64, backend: Arc<dyn Backend>, path: Vec<u8> },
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

    pub fn loaded(&self) -> Option<&Data> {
        match self {
            Self::Provided { cell, .. } => cell.get().map(|loaded| &loaded.data),
            Self::Mounted { .. } => None,
        }
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Provided { size, .. } => self.loaded().map(Data::len).or(*size),
            Self::Mounted { size, .. } => Some(*size),
        }
    }

    /// Loads a provided file. A mounted one has nothing to load.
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

/// The entries are numbered once, so every tree that merges them gives a file the same number.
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
            if matches!(&name[..], b"" | b"." | b"..") || name.contains(&b'/') || name.contains(&0) {
                return Err(io::Error::other(format!("\"{}\" is not a file name", name.escape_ascii())));
            }
            Ok((name.into(), lineage.next_ino(), Arc::new(entry.into_inode(time))))
        };
        self.cell
            .get_or_try_init(|| async { (self.provider)().await?.into_iter().map(number).collect() })
            .await
    }
}

/// The directory at `dir` in a backend, as a lazy directory of lazy files.
pub(crate) fn overlay(backend: Arc<dyn Backend>, dir: Vec<u8>) -> Entry {
    Entry::lazy_dir(move || {
        let (backend, dir) = (backend.clone(), dir.clone());
        Box::pin(async move {
            let mut entries = Vec::new();
            for (name, stat) in backend.list(&dir).await? {
                let entry = overlay_entry(&backend, path::join(&dir, &name), &stat).await?;
                entries.push((name, entry.mode(stat.mode).modified(stat.modified)));
            }
            Ok(entries)
        })
    })
}

async fn overlay_entry(backend: &Arc<dyn Backend>, path: Vec<u8>, stat: &Stat) -> io::Result<Entry> {
    Ok(match stat.kind {
        Kind::File => Entry::new(Body::Lazy(Arc::new(LazyFile::Mounted {
            size: stat.size,
            backend: backend.clone(),
            path,
        }))),
        Kind::Directory => overlay(backend.clone(), path),
        Kind::Symlink => Entry::symlink(&backend.read_link(&path).await?),
        special => Entry::new(Body::Inert(special)),
    })
}
