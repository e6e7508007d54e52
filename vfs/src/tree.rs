//! The tree itself: inodes, the names that lead to them, and what they cost. A clone is a snapshot.
//!
//! These operations only keep the tree consistent. `View` checks permissions and policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use crate::inode::{Body, Dir, Ino, Inode, Name, ROOT, STANDBY, Source};
use crate::overlay::{Base, LastRead, Lower};
use crate::snapshot::{Lineage, is_fixture};
use crate::table::Table;
use crate::{Errno, Timestamp, path};

#[derive(Clone, Default)]
pub(crate) struct Tree {
    pub inodes: Table,
    /// The footprint of every inode and directory entry.
    pub used: usize,
    /// The copy-on-write mounts.
    pub lowers: Arc<Vec<Arc<Lower>>>,
    /// Where earlier runs had such mounts, whose changes a store still holds.
    pub former_mounts: Arc<Vec<Vec<u8>>>,
    /// The paths that the sandbox has changed in those mounts, each with what the host had there.
    pub changed: RedBlackTreeMapSync<Vec<u8>, Option<Arc<Base>>>,
    /// Whether `changed` has the paths outside those mounts too, as a store needs.
    pub is_stored: bool,
    /// The part of `used` that the contents of bases take.
    pub base_bytes: usize,
    /// The host's files that the sandbox has read.
    pub reads: RedBlackTreeMapSync<Vec<u8>, LastRead>,
}

/// The memory charged for one name in a directory.
pub(crate) fn entry_cost(name: &[u8]) -> usize {
    144 + name.len()
}

impl Tree {
    pub fn new(now: Timestamp) -> Self {
        let mut tree = Self::default();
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
        self.inodes.get(self.ino_at(canonical)?)
    }

    /// The number of the inode at a path that has no links, dots or unloaded directories in it.
    pub fn ino_at(&self, canonical: &[u8]) -> Option<Ino> {
        // With a pass-through mount at the root, the standby files are the only ones in the tree.
        let top = if self.has_standby() && self.is_root_mounted() { STANDBY } else { ROOT };
        path::components(canonical).try_fold(top, |dir, name| self.child(dir, name))
    }

    pub fn has_standby(&self) -> bool {
        self.inodes.get(STANDBY).is_some()
    }

    pub fn is_root_mounted(&self) -> bool {
        self.dir(ROOT).is_ok_and(|root| matches!(root.source, Source::Mounted(_)))
    }

    pub fn path_of(&self, mut dir: Ino) -> Result<Vec<u8>, Errno> {
        let mut names = Vec::new();
        while dir != ROOT && dir != STANDBY {
            let found = self.dir(dir)?;
            names.push(&found.name[..]);
            dir = found.parent;
        }
        names.push(b"");
        names.reverse();
        Ok(if names.len() == 1 { b"/".to_vec() } else { names.join(&b'/') })
    }

    /// Fails for a directory whose records a store could not give.
    pub fn require_records(&self, dir: Ino) -> std::io::Result<()> {
        if self.dir(dir)?.has_records {
            Err(std::io::Error::other("the state cannot be read"))
        } else {
            Ok(())
        }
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

    /// Changes an inode, and updates `used` for the change in its footprint.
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

    /// Adds an inode under a name that is not taken.
    pub fn create(&mut self, dir: Ino, name: Name, inode: Inode, lineage: &Lineage) -> Result<Ino, Errno> {
        let ino = lineage.next_ino();
        self.add(ino, Arc::new(inode));
        self.link(dir, name, ino)?;
        Ok(ino)
    }

    /// Removes a name and everything beneath it. Fails with `EBUSY` if a fixture is at or beneath the name.
    pub fn vacate(&mut self, dir: Ino, name: &[u8]) -> Result<(), Errno> {
        self.remove_all(dir, name, &BTreeMap::new())?;
        if self.child(dir, name).is_some() { Err(Errno::EBUSY) } else { Ok(()) }
    }

    /// Removes a standard file so that a saved file can take its name. Returns whether the name is now free of
    /// fixtures.
    ///
    /// An embedder may have written `/etc/os-release` before sandboxes came with one, and its own file wins.
    /// A command is never replaced.
    pub fn make_way(&mut self, dir: Ino, name: &[u8]) -> Result<bool, Errno> {
        let Some(ino) = self.child(dir, name) else { return Ok(true) };
        let inode = self.inode(ino)?;
        if !is_fixture(inode) {
            return Ok(true);
        } else if !matches!(inode.body, Body::File(_)) || inode.mode & 0o111 != 0 {
            return Ok(false);
        }
        self.unlink(dir, name)?;
        self.collect(ino);
        Ok(true)
    }

    /// Adds an inode in place of whatever has the name.
    pub fn put(&mut self, dir: Ino, name: &[u8], mut inode: Inode, lineage: &Lineage) -> Result<Ino, Errno> {
        self.vacate(dir, name)?;
        inode.links = u32::from(inode.as_dir().is_some());
        self.create(dir, name.into(), inode, lineage)
    }

    /// Removes a name and everything beneath it, except fixtures and the directories that contain them.
    ///
    /// The files that are `open` stay in the table.
    pub fn remove_all(&mut self, dir: Ino, name: &[u8], open: &BTreeMap<Ino, u32>) -> Result<(), Errno> {
        let mut pending = vec![(dir, Name::from(name), false)];
        while let Some((dir, name, emptied)) = pending.pop() {
            let Some(ino) = self.child(dir, &name) else { continue };
            let inode = self.inode(ino)?;
            match inode.as_dir().filter(|inner| !inner.entries.is_empty()) {
                _ if is_fixture(inode) => {}
                Some(_) if emptied => {}
                Some(inner) => {
                    pending.push((dir, name, true));
                    pending.extend(inner.entries.keys().map(|name| (ino, name.clone(), false)));
                }
                None => {
                    self.unlink(dir, &name)?;
                    if !open.contains_key(&ino) {
                        self.collect(ino);
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds a lazy directory's loaded listing to the tree. Entries that the embedder put there before the load win.
    pub fn merge(
        &mut self,
        dir: Ino,
        listing: &[(Name, Ino, Arc<Inode>)],
        lineage: &Lineage,
    ) -> Result<(), Errno> {
        self.dir_mut(dir)?.source = Source::Own;
        let at = if self.changed.is_empty() { None } else { Some(self.path_of(dir)?) };
        for (name, ino, inode) in listing {
            let Some(planted) = self.child(dir, name) else {
                // A store's records may have removed it.
                if at
                    .as_ref()
                    .is_some_and(|at| matches!(self.changed.get(&path::join(at, name)), Some(Some(_))))
                {
                    continue;
                }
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
