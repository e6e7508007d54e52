//! Walking and rearranging a private copy of a snapshot. Paths are taken by the letter: no link is followed.

use std::io;
use std::sync::Arc;

use super::Snapshot;
use crate::inode::{Body, Ino, Inode, Name, ROOT, Source};
use crate::{Entry, Errno, path};

/// Whether it is the sandbox's own or lives outside it, and so is never saved, compared or removed.
pub(super) fn is_fixture(inode: &Inode) -> bool {
    inode.owner == 0 || inode.as_dir().is_some_and(|dir| matches!(dir.source, Source::Mounted(_)))
}

impl Snapshot {
    /// The entries of a directory, which is listed first if it is lazy.
    pub(super) async fn children(&mut self, dir: Ino) -> io::Result<Vec<(Name, Ino)>> {
        self.list(dir).await?;
        Ok(self.tree.dir(dir)?.entries.iter().map(|(name, &ino)| (name.clone(), ino)).collect())
    }

    async fn list(&mut self, dir: Ino) -> io::Result<()> {
        if let Source::Pending(lazy) = self.tree.dir(dir)?.source.clone() {
            let listing = lazy.load(&self.lineage, self.tree.inode(dir)?.modified).await?;
            self.tree.merge(dir, listing, &self.lineage)?;
        }
        Ok(())
    }

    pub(super) async fn find(&mut self, at: &[u8]) -> io::Result<Option<Ino>> {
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
        for name in path::components(path::dirname(at)) {
            let time = self.tree.inode(dir)?.modified;
            dir = match self.tree.child(dir, name).filter(|&child| self.tree.dir(child).is_ok()) {
                Some(child) => child,
                None => self.put(dir, name, Entry::dir().into_inode(time))?,
            };
            if is_fixture(self.tree.inode(dir)?) && !matches!(self.tree.dir(dir)?.source, Source::Own) {
                return Err(Errno::EBUSY.into());
            }
            self.list(dir).await?;
        }
        Ok(dir)
    }

    /// Adds an inode in place of whatever has the name.
    pub(super) fn put(&mut self, dir: Ino, name: &[u8], mut inode: Inode) -> Result<Ino, Errno> {
        self.remove_all(dir, name)?;
        if self.tree.child(dir, name).is_some() {
            return Err(Errno::EBUSY);
        }
        inode.links = u32::from(inode.as_dir().is_some());
        self.create(dir, name, inode)
    }

    /// Removes a name and all beneath it, but for fixtures and the directories that hold them.
    pub(super) fn remove_all(&mut self, dir: Ino, name: &[u8]) -> Result<(), Errno> {
        let mut pending = vec![(dir, Name::from(name), false)];
        while let Some((dir, name, emptied)) = pending.pop() {
            let Some(ino) = self.tree.child(dir, &name) else { continue };
            let inode = self.tree.inode(ino)?;
            match inode.as_dir().filter(|inner| !inner.entries.is_empty()) {
                _ if is_fixture(inode) => {}
                Some(_) if emptied => {}
                Some(inner) => {
                    pending.push((dir, name, true));
                    pending.extend(inner.entries.keys().map(|name| (ino, name.clone(), false)));
                }
                None => {
                    self.tree.unlink(dir, &name)?;
                    self.tree.collect(ino);
                }
            }
        }
        Ok(())
    }

    /// Makes `at`, and all beneath it, what it is in the initial tree, listing nothing beneath it.
    pub(super) async fn copy_initial(&mut self, initial: &mut Self, at: &[u8]) -> io::Result<bool> {
        let (dir, name) = (self.parent_of(at).await?, Name::from(path::basename(at)));
        self.remove_all(dir, &name)?;
        let Some(top) = initial.find(at).await? else { return Ok(false) };
        let mut pending = vec![(dir, name, top)];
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

    /// This snapshot, with the file or directory at an absolute path as it was when the sandbox was built.
    pub async fn reverted(&self, at: &[u8]) -> io::Result<Self> {
        let at = path::normalize(b"/", at);
        if at == b"/" {
            return Ok(self.initial());
        }
        let mut reverted = self.clone();
        reverted.copy_initial(&mut self.initial(), &at).await?;
        Arc::make_mut(&mut reverted.tree.changed_from)
            .retain(|changed, _| path::strip(changed, &at).is_none());
        Ok(reverted)
    }
}
