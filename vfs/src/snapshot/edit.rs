//! Walking and editing a private copy of a snapshot. Paths are taken literally: no symbolic link is followed.

use std::collections::BTreeMap;
use std::io;

use super::Snapshot;
use crate::inode::{Body, Ino, Inode, Name, ROOT, Source};
use crate::{Entry, Errno, Kind, path};

/// Whether an inode is a fixture: one of root's standard files, or a pass-through mount point. Fixtures are never
/// saved, compared or removed.
pub(crate) fn is_fixture(inode: &Inode) -> bool {
    inode.owner == 0 || inode.as_dir().is_some_and(|dir| matches!(dir.source, Source::Mounted(_)))
}

impl Snapshot {
    /// The entries of a directory, which is listed first if it is lazy.
    pub(super) async fn children(&mut self, dir: Ino) -> io::Result<Vec<(Name, Ino)>> {
        self.list(dir).await?;
        Ok(self.tree.dir(dir)?.entries.iter().map(|(name, &ino)| (name.clone(), ino)).collect())
    }

    async fn list(&mut self, dir: Ino) -> io::Result<()> {
        self.tree.require_records(dir)?;
        let generation = self.lineage.generation();
        match self.tree.dir(dir)?.source.clone() {
            Source::Pending(lazy) => {
                let listing = lazy.load(&self.lineage, self.tree.inode(dir)?.modified).await?;
                self.tree.merge(dir, listing, &self.lineage)?;
            }
            Source::Host { listed, .. } if listed < generation => {
                let fs = crate::Fs::scratch(self.clone(), crate::Budget::new(usize::MAX).into());
                fs.follow(dir, generation).await?;
                *self = fs.snapshot();
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) async fn find(&mut self, at: &[u8]) -> io::Result<Option<Ino>> {
        let mut ino = ROOT;
        for name in path::components(at) {
            if self.tree.dir(ino).is_ok() {
                self.list(ino).await?;
            }
            let Some(child) = self.tree.child(ino, name) else { return Ok(None) };
            ino = child;
        }
        Ok(Some(ino))
    }

    /// The listed directory that holds `at`, which is made if it is missing.
    pub(super) async fn parent_of(&mut self, at: &[u8]) -> io::Result<Ino> {
        let mut dir = ROOT;
        self.list(dir).await?;
        for above in path::ancestors(at) {
            let (name, time) = (path::basename(above), self.tree.inode(dir)?.modified);
            dir = match self.tree.child(dir, name).filter(|&child| self.tree.dir(child).is_ok()) {
                Some(child) => child,
                None => {
                    let mut inode = Entry::dir().into_inode(time);
                    // A host directory that the sandbox had removed is restored as the host's.
                    let base = self.tree.changed.get(above).cloned().flatten();
                    if let Some(base) = base.filter(|base| base.kind == Kind::Directory) {
                        (inode.mode, inode.origin) = (base.mode, Some(above.into()));
                        inode.body = Body::dir(Source::Host { listed: 0, is_there: true });
                        self.tree.forget_base(above);
                    }
                    self.put(dir, name, inode)?
                }
            };
            if is_fixture(self.tree.inode(dir)?) && !matches!(self.tree.dir(dir)?.source, Source::Own) {
                return Err(Errno::EBUSY.into());
            }
            self.list(dir).await?;
        }
        Ok(dir)
    }

    pub(super) fn put(&mut self, dir: Ino, name: &[u8], inode: Inode) -> Result<Ino, Errno> {
        self.tree.put(dir, name, inode, &self.lineage)
    }

    pub(super) fn remove_all(&mut self, dir: Ino, name: &[u8]) -> Result<(), Errno> {
        self.tree.remove_all(dir, name, &BTreeMap::new())
    }

    /// Resets `at` and everything beneath it to the initial tree, without listing anything beneath it. Returns whether
    /// the initial tree has that path.
    pub(super) async fn copy_initial(&mut self, initial: &mut Self, at: &[u8]) -> io::Result<bool> {
        let (top, name) = (initial.find(at).await?, Name::from(path::basename(at)));
        if let Some(dir) = self.find(at).await?.and(self.tree.ino_at(path::dirname(at))) {
            self.remove_all(dir, &name)?;
        }
        let changed: Vec<_> = self.tree.changed_beneath(at).map(|(inner, _)| inner.clone()).collect();
        changed.iter().map(|inner| &inner[..]).chain([at]).for_each(|inner| self.tree.forget_base(inner));
        let Some(top) = top else { return Ok(false) };
        let mut pending = vec![(self.parent_of(at).await?, name, top)];
        while let Some((dir, name, original)) = pending.pop() {
            let original = initial.tree.inode(original)?;
            let mut copy = Inode::clone(original);
            if let Some(inner) = original.as_dir() {
                copy.body = Body::dir(inner.source.clone());
            }
            // What is still there is a fixture, or holds one.
            let ino = match self.tree.child(dir, &name) {
                Some(kept) if is_fixture(original) || original.as_dir().is_none() => kept,
                Some(kept) => self.overlay(kept, &copy).map(|()| kept)?,
                None => self.put(dir, &name, copy)?,
            };
            let entries = original.as_dir().into_iter().flat_map(|inner| &inner.entries);
            pending.extend(entries.map(|(name, &child)| (ino, name.clone(), child)));
        }
        Ok(true)
    }

    /// This snapshot, with the files or directories at absolute paths as they were when the sandbox was built.
    /// In a copy-on-write mount, that is as the host has them.
    pub async fn reverted(&self, paths: &[Vec<u8>]) -> io::Result<Self> {
        let (mut reverted, mut initial) = (self.clone(), self.initial());
        for at in paths.iter().map(|at| path::normalize(b"/", at)) {
            if at == b"/" {
                return Ok(initial);
            }
            reverted.copy_initial(&mut initial, &at).await?;
        }
        Ok(reverted)
    }
}
