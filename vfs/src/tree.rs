//! The tree itself: inodes, the names that lead to them, and what they cost. A clone is a snapshot.
//!
//! These operations keep the tree consistent and do nothing else: rights and policy are the view's business.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::inode::{Body, Dir, Ino, Inode, Name, ROOT, Source};
use crate::snapshot::{Fingerprint, Lineage};
use crate::table::Table;
use crate::{Errno, Timestamp, path};

#[derive(Clone)]
pub(crate) struct Tree {
    pub inodes: Table,
    /// The footprint of every inode and directory entry.
    pub used: usize,
    /// What paths held when changes to them, since saved and loaded, were first made.
    pub changed_from: Arc<BTreeMap<Vec<u8>, Option<Fingerprint>>>,
}

/// The memory charged for one name in a directory.
pub(crate) fn entry_cost(name: &[u8]) -> usize {
    144 + name.len()
}

impl Tree {
    pub fn new(now: Timestamp) -> Self {
        let mut tree = Self { inodes: Table::default(), used: 0, changed_from: Arc::default() };
        tree.add(ROOT, Arc::new(Inode { links: 2, ..Inode::new(Body::dir(Source::Own), 0o755, now) }));
        tree
    }

    pub fn inode(&self, ino: Ino) -> Result<&Arc<Inode>, Errno> {
        self.inodes.get(ino).ok_or(Errno::ENOENT)
    }

    pub fn inode_mut(&mut self, ino: Ino) -> Result<&mut Inode, Errno> {
        self.inodes.get_mut(ino).ok_or(Errno::ENOENT)
    }

    pub fn dir(&self, ino: Ino) -> Result<&Dir, Errno> {
        self.inode(ino)?.as_dir().ok_or(Errno::ENOTDIR)
    }

    pub fn dir_mut(&mut self, ino: Ino) -> Result<&mut Dir, Errno> {
        match &mut self.inode_mut(ino)?.body {
            Body::Dir(dir) => Ok(dir),
            _ => Err(Errno::ENOTDIR),
        }
    }

    pub fn child(&self, dir: Ino, name: &[u8]) -> Option<Ino> {
        self.dir(dir).ok()?.entries.get(name).copied()
    }

    /// The inode at a path that has no links, dots or unloaded directories in it.
    pub fn at(&self, canonical: &[u8]) -> Option<&Arc<Inode>> {
        self.inodes.get(path::components(canonical).try_fold(ROOT, |dir, name| self.child(dir, name))?)
    }

    pub fn path_of(&self, mut dir: Ino) -> Result<Vec<u8>, Errno> {
        let mut names = Vec::new();
        while dir != ROOT {
            let found = self.dir(dir)?;
            names.push(&found.name[..]);
            dir = found.parent;
        }
        names.push(b"");
        names.reverse();
        Ok(if names.len() == 1 { b"/".to_vec() } else { names.join(&b'/') })
    }

    pub fn is_within(&self, mut dir: Ino, ancestor: Ino) -> bool {
        while dir != ancestor && dir != ROOT {
            dir = self.dir(dir).map_or(ROOT, |found| found.parent);
        }
        dir == ancestor
    }

    pub fn add(&mut self, ino: Ino, inode: Arc<Inode>) {
        self.used += inode.footprint();
        self.inodes.insert(ino, inode);
    }

    /// Frees an inode if no name leads to it.
    pub fn collect(&mut self, ino: Ino) {
        let unnamed = |inode: &Arc<Inode>| inode.links <= u32::from(inode.as_dir().is_some());
        if self.inodes.get(ino).is_some_and(unnamed) {
            self.used -= self.inodes.remove(ino).map_or(0, |inode| inode.footprint());
        }
    }

    /// Changes an inode, keeping account of its footprint.
    pub fn edit<T>(&mut self, ino: Ino, change: impl FnOnce(&mut Inode) -> T) -> Result<T, Errno> {
        let inode = self.inode_mut(ino)?;
        let before = inode.footprint();
        let result = change(inode);
        let after = inode.footprint();
        self.used = self.used + after - before;
        Ok(result)
    }

    /// Gives `ino` a name that is not taken.
    pub fn link(&mut self, dir: Ino, name: Name, ino: Ino) -> Result<(), Errno> {
        self.dir_mut(dir)?.entries.insert_mut(name.clone(), ino);
        self.used += entry_cost(&name);
        let inode = self.inode_mut(ino)?;
        inode.links += 1;
        if let Body::Dir(child) = &mut inode.body {
            (child.parent, child.name) = (dir, name);
            self.inode_mut(dir)?.links += 1;
        }
        Ok(())
    }

    /// Takes a name away. The inode stays until it is collected.
    pub fn unlink(&mut self, dir: Ino, name: &[u8]) -> Result<Ino, Errno> {
        let ino = self.child(dir, name).ok_or(Errno::ENOENT)?;
        self.dir_mut(dir)?.entries.remove_mut(name);
        self.used -= entry_cost(name);
        let inode = self.inode_mut(ino)?;
        inode.links -= 1;
        if inode.as_dir().is_some() {
            self.inode_mut(dir)?.links -= 1;
        }
        Ok(ino)
    }

    /// Puts a loaded listing under what the host planted in the directory before it loaded.
    pub fn merge(
        &mut self,
        dir: Ino,
        listing: &[(Name, Ino, Arc<Inode>)],
        lineage: &Lineage,
    ) -> Result<(), Errno> {
        self.dir_mut(dir)?.source = Source::Own;
        for (name, ino, inode) in listing {
            let Some(planted) = self.child(dir, name) else {
                // The number is taken if the file was moved away before the directory was put back.
                let ino = if self.inodes.get(*ino).is_some() { lineage.next_ino() } else { *ino };
                self.add(ino, inode.clone());
                self.link(dir, name.clone(), ino)?;
                continue;
            };
            if let (Ok(upper @ Dir { source: Source::Own, .. }), Some(lower)) =
                (self.dir_mut(planted), inode.as_dir())
            {
                upper.source = lower.source.clone();
            }
        }
        Ok(())
    }
}
