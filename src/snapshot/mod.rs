//! A sandbox's files at one moment: for review, undo and saving.

pub(crate) mod patch;

use std::io;
use std::sync::Arc;

use hermitsh_kernel::path;
use hermitsh_vfs::{Difference, Fs};

use crate::sandbox::Shared;
use crate::{Change, Files, LoadError, Sandbox};

/// A sandbox's files at one moment. Taking, cloning and restoring one cost the same whatever it holds.
///
/// It does not hold what is in a read-only or read-write mount, so it cannot show or undo a change there.
/// Relative paths are from the sandbox's starting directory.
///
/// ```
/// let sandbox = hermitsh::Sandbox::builder().file("a.txt", "old\n").build()?;
/// let before = sandbox.snapshot();
/// sandbox.exec("echo new > a.txt").blocking();
/// let patch = hermitsh::block_on(sandbox.snapshot().patch(&before, "."))?;
/// assert!(patch.ends_with(b"-old\n+new\n"));
/// sandbox.restore(&before);
/// assert_eq!(sandbox.exec("cat a.txt").blocking().stdout_text(), "old\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) tree: hermitsh_vfs::Snapshot,
    pub(crate) sandbox: Arc<Shared>,
}

impl Sandbox {
    /// The files as they are now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot { tree: self.0.system.fs.snapshot(), sandbox: self.0.clone() }
    }

    /// Replaces the files with a snapshot's. Calls that are running see the change at once.
    pub fn restore(&self, snapshot: &Snapshot) {
        // The files are restored even if there is no room left for the commands that other sandboxes added.
        let _ = self.volume().restore(snapshot);
    }

    /// A sandbox with the same settings and a copy of the files, and a memory limit of its own.
    ///
    /// Read-write mounts stay shared, and a lazy file still loads only once for both.
    pub fn fork(&self) -> Self {
        Self(Arc::new(self.0.with_files(self.0.system.fs.snapshot())))
    }
}

impl Snapshot {
    pub(crate) fn with(&self, tree: hermitsh_vfs::Snapshot) -> Self {
        Self { tree, sandbox: self.sandbox.clone() }
    }

    pub(crate) fn locate(&self, at: impl AsRef<[u8]>) -> Vec<u8> {
        path::normalize(&self.sandbox.cwd, at.as_ref())
    }

    /// The files as the sandbox was built.
    pub fn initial(&self) -> Self {
        self.with(self.tree.initial())
    }

    /// A copy of this snapshot with one file or directory reverted: to how the sandbox was built or, in a copy-on-write
    /// mount, to what the host has.
    pub async fn reverted(&self, path: impl AsRef<[u8]>) -> io::Result<Self> {
        Ok(self.with(self.tree.reverted(&[self.locate(path)]).await?))
    }

    pub(crate) fn files(&self) -> Files {
        let fs = Fs::scratch(self.tree.clone(), self.sandbox.system.fs.budget().clone());
        Files::of(Arc::new(fs), &self.sandbox)
    }

    /// The contents of one of the snapshot's files.
    pub async fn read(&self, path: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        self.files().read(path).await
    }

    /// What has changed since `base`, as a call would list it. No file is loaded.
    pub async fn changes(&self, base: &Self) -> io::Result<Vec<Change>> {
        Ok(self.tree.changes(&base.tree).await?.into_iter().map(Change::from_tree).collect())
    }

    /// The differences beneath `dir`, each with its path from there.
    async fn differences(&self, base: &Self, dir: &[u8]) -> io::Result<Vec<(Vec<u8>, Difference)>> {
        let dir = self.locate(dir);
        let beneath = |difference: Difference| {
            let name = path::strip(&difference.path, &dir).filter(|name| !name.is_empty())?.to_vec();
            Some((name, difference))
        };
        Ok(self.tree.differences(&base.tree).await?.into_iter().filter_map(beneath).collect())
    }

    /// Serialises the whole snapshot, in the format that `docs/formats.md` specifies.
    ///
    /// A lazy entry that has not loaded is saved as a reference. Of a copy-on-write mount, the changes are saved.
    pub async fn save(&self) -> io::Result<Vec<u8>> {
        self.tree.save(None).await
    }

    /// Serialises only the differences from `base`, in the format of [`Snapshot::save`].
    pub async fn save_delta(&self, base: &Self) -> io::Result<Vec<u8>> {
        self.tree.save(Some(&base.tree)).await
    }

    /// Loads bytes from [`Snapshot::save`] or [`Snapshot::save_delta`] as a snapshot to restore. A delta is applied on
    /// top of this snapshot.
    ///
    /// References to lazy entries are resolved by path, among the entries that this sandbox was built with.
    pub async fn load(&self, saved: &[u8]) -> Result<Self, LoadError> {
        Ok(self.with(self.tree.load(saved, self.sandbox.system.fs.budget().limit()).await?))
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("bytes", &self.tree.footprint()).finish_non_exhaustive()
    }
}
