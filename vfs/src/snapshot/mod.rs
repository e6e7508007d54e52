//! Snapshots: building one, comparing two, and saving one as bytes.

mod compare;
mod edit;
pub(crate) mod format;
mod load;
mod older;
mod save;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use compare::Difference;
pub(crate) use edit::is_fixture;
pub use format::LoadError;

use crate::inode::{Ino, Inode, ROOT, STANDBY, Source};
use crate::overlay::Lower;
use crate::tree::Tree;
use crate::{Entry, Errno, Kind, Timestamp, path};

/// What all the trees that descend from one built sandbox share.
pub(crate) struct Lineage {
    /// The next inode number. It is shared because the trees share lazy directories, whose entries are numbered once.
    inos: AtomicU64,
    /// Goes up with each call. A directory of the host is listed once in a generation.
    generation: AtomicU64,
    /// The tree as it was built, which is where every lazy entry comes from.
    pub initial: OnceLock<Tree>,
}

impl Lineage {
    fn starting_at(ino: Ino) -> Arc<Self> {
        Arc::new(Self { inos: ino.into(), generation: 1.into(), initial: OnceLock::new() })
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    pub fn next_generation(&self) {
        self.generation.fetch_add(1, Relaxed);
    }

    pub fn next_ino(&self) -> Ino {
        self.inos.fetch_add(1, Relaxed)
    }
}

/// The whole tree at one moment. Taking one costs the same whatever the tree holds.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) tree: Tree,
    pub(crate) lineage: Arc<Lineage>,
}

impl Snapshot {
    /// A tree with nothing but its root.
    pub fn empty(now: Timestamp) -> Self {
        Self { tree: Tree::new(now), lineage: Lineage::starting_at(ROOT + 1) }
    }

    /// A copy that starts a new lineage. This snapshot must contain no lazy directory.
    pub fn as_template(&self) -> Self {
        Self { tree: self.tree.clone(), lineage: Lineage::starting_at(self.lineage.inos.load(Relaxed)) }
    }

    /// The tree as its sandbox was built.
    pub fn initial(&self) -> Self {
        Self { tree: self.lineage.initial.get().unwrap_or(&self.tree).clone(), lineage: self.lineage.clone() }
    }

    /// The memory that a sandbox with this tree is charged for it.
    pub fn footprint(&self) -> usize {
        self.tree.used
    }

    /// Puts an entry at an absolute path, making its parents and replacing a file that is there.
    ///
    /// Nothing is loaded. A directory planted over a directory keeps the entries that it had.
    pub fn plant(&mut self, at: &[u8], mut entry: Entry, now: Timestamp) -> Result<(), Errno> {
        if at.contains(&0) {
            return Err(Errno::EINVAL);
        }
        let at = path::normalize(b"/", at);
        let lower = entry.lower.take().map(|lower| Arc::new(Lower { at: at.clone(), ..*lower }));
        self.plant_inode(ROOT, &at, entry.into_inode(now), now)?;
        if let Some(lower) = lower {
            let lowers = Arc::make_mut(&mut self.tree.lowers);
            lowers.retain(|other| other.at != at);
            lowers.push(lower);
        }
        Ok(())
    }

    fn plant_inode(&mut self, top: Ino, at: &[u8], inode: Inode, now: Timestamp) -> Result<(), Errno> {
        let mut names: Vec<_> = path::components(at).collect();
        let Some(name) = names.pop() else { return self.overlay(top, &inode) };
        let mut dir = top;
        for parent in names {
            dir = match self.child(dir, parent)? {
                Some(ino) => ino,
                None => self.create(dir, parent, Entry::dir().into_inode(now))?,
            };
        }
        match self.child(dir, name)? {
            Some(ino) if self.tree.dir(ino).is_ok() => return self.overlay(ino, &inode),
            Some(ino) => {
                self.tree.unlink(dir, name)?;
                self.tree.collect(ino);
            }
            None => {}
        }
        self.create(dir, name, inode).map(drop)
    }

    /// Adds many entries to an existing directory. Their names must not be taken.
    pub fn fill<'a>(
        &mut self,
        at: &[u8],
        entries: impl IntoIterator<Item = (&'a str, Entry)>,
        now: Timestamp,
    ) -> Result<(), Errno> {
        let dir = self.tree.ino_at(at).ok_or(Errno::ENOENT)?;
        entries
            .into_iter()
            .try_for_each(|(name, entry)| self.create(dir, name.as_bytes(), entry.into_inode(now)).map(drop))
    }

    /// Creates the missing directories of an absolute path. It stops at a lazy or mounted directory, and loads nothing.
    pub fn ensure_dir(&mut self, at: &[u8], now: Timestamp) {
        path::components(at).try_fold(ROOT, |dir, name| match self.tree.dir(dir).ok()?.source {
            Source::Own => self
                .tree
                .child(dir, name)
                .or_else(|| self.create(dir, name, Entry::dir().into_inode(now)).ok()),
            _ => None,
        });
    }

    /// What is at a path that has no links or dots in it, as far as that is known without loading.
    pub fn kind_at(&self, at: &[u8]) -> Option<Kind> {
        self.tree.at(at).map(|inode| inode.body.kind())
    }

    /// Adds an entry to the standby tree, unless one is already at that path. The standby tree is a fallback for the
    /// standard files: only absolute paths reach it, and only where the root directory has no such file.
    pub fn add_to_standby(&mut self, at: &[u8], entry: Entry, now: Timestamp) -> Result<(), Errno> {
        if !self.tree.has_standby() {
            self.tree
                .add(STANDBY, Arc::new(Inode { links: 2, ..Entry::dir().owned_by_root().into_inode(now) }));
        }
        match path::components(at).try_fold(STANDBY, |dir, name| self.tree.child(dir, name)) {
            Some(_) => Ok(()),
            None => self.plant_inode(STANDBY, at, entry.into_inode(now), now),
        }
    }

    fn child(&self, dir: Ino, name: &[u8]) -> Result<Option<Ino>, Errno> {
        match (&self.tree.dir(dir)?.source, self.tree.child(dir, name)) {
            (Source::Mounted(_) | Source::Descriptors, None) => Err(Errno::EBUSY),
            (_, child) => Ok(child),
        }
    }

    fn create(&mut self, dir: Ino, name: &[u8], inode: Inode) -> Result<Ino, Errno> {
        self.tree.create(dir, name.into(), inode, &self.lineage)
    }

    /// Gives an existing directory the attributes and source of the directory `with`, keeping its entries.
    fn overlay(&mut self, ino: Ino, with: &Inode) -> Result<(), Errno> {
        let source = with.as_dir().ok_or(Errno::EISDIR)?.source.clone();
        let dir = self.tree.dir_mut(ino)?;
        match source {
            Source::Own => {}
            Source::Mounted(_) if !dir.entries.is_empty() => return Err(Errno::ENOTEMPTY),
            source => dir.source = source,
        }
        let inode = self.tree.inode_mut(ino)?;
        (inode.mode, inode.owner, inode.accessed) = (with.mode, with.owner, with.accessed);
        inode.marks.is_from_jail = with.marks.is_from_jail;
        inode.touch(with.modified);
        Ok(())
    }
}
