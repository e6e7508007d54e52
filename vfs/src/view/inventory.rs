//! Listing the files that a copy of the filesystem needs, each with a revision that tells when the copy is out of date.
//!
//! A copy can show a mounted directory of the host by itself, as an overlay does. Then only what the sandbox has in
//! place of the host's files is listed there, and the host's directories are not read.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use super::View;
use super::resolve::{Follow, Node};
use crate::inode::{Body, Ino, Inode, Source};
use crate::lazy::LazyFile;
use crate::tree::Tree;
use crate::{Data, Errno, Kind, Metadata, Timestamp, path};

/// Part of every revision that rests on an address or a counter, which mean nothing to another process.
static THIS_PROCESS: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

/// A directory of the host that is mounted.
#[derive(Clone, Debug, Hash)]
pub struct HostMount {
    /// The mount point.
    pub at: Vec<u8>,
    /// The directory's canonical path on the host.
    pub dir: PathBuf,
    /// Whether the mount takes no changes.
    pub is_read_only: bool,
}

/// A file, directory or link as it was at one moment.
#[derive(Clone)]
pub struct Item {
    /// The file's type.
    pub kind: Kind,
    /// The file's permission bits.
    pub mode: u32,
    /// When the file's contents last changed.
    pub modified: Timestamp,
    /// When the file's contents or attributes last changed.
    pub changed: Timestamp,
    /// A number that differs once the file does. For a directory it covers only the mode.
    pub revision: u64,
    /// Whether it belongs to root, as the standard files do.
    pub is_fixed: bool,
    /// Whether it is just what a mount's backend has at this path.
    pub is_backends: bool,
    inode: Option<Arc<Inode>>,
}

impl Item {
    fn of_inode(inode: &Arc<Inode>, is_backends: bool) -> Self {
        let mut hasher = DefaultHasher::new();
        match &inode.body {
            Body::File(data) => data.hash_revision(*THIS_PROCESS, &mut hasher),
            Body::Lazy(lazy) => match &**lazy {
                LazyFile::Hosted { path, version, .. } => {
                    (path, version.size, version.inode).hash(&mut hasher)
                }
                LazyFile::Provided { .. } => (*THIS_PROCESS, Arc::as_ptr(lazy)).hash(&mut hasher),
            },
            Body::Symlink(target) => target.hash(&mut hasher),
            _ => {}
        }
        Self { is_backends, inode: Some(inode.clone()), ..Self::new(&inode.metadata(0), hasher) }
    }

    /// `serial` identifies the call. A backend that keeps no times may have changed any file since the last one.
    fn of_mounted(metadata: &Metadata, serial: u64) -> Self {
        let mut hasher = DefaultHasher::new();
        if !metadata.is_dir() {
            let is_undated = metadata.changed == Timestamp::default();
            (metadata.size, metadata.inode, is_undated.then_some((*THIS_PROCESS, serial))).hash(&mut hasher);
        }
        Self::new(metadata, hasher)
    }

    fn new(
        &Metadata { kind, mode, modified, changed, owner, .. }: &Metadata,
        mut hasher: DefaultHasher,
    ) -> Self {
        (kind.type_bits(), mode).hash(&mut hasher);
        if kind == Kind::File {
            [modified, changed].map(|time| (time.seconds, time.nanos)).hash(&mut hasher);
        }
        let (revision, is_fixed) = (hasher.finish(), owner == 0);
        Self { kind, mode, modified, changed, revision, is_fixed, is_backends: true, inode: None }
    }

    /// The file's contents, if the sandbox holds them.
    pub fn data(&self) -> Option<&Data> {
        match &self.inode.as_ref()?.body {
            Body::File(data) => Some(data),
            Body::Lazy(lazy) => lazy.loaded(),
            _ => None,
        }
    }
}

/// Files by their absolute paths. `None` stands where the sandbox has removed a file of the host.
pub type Inventory = BTreeMap<Vec<u8>, Option<Item>>;

impl Tree {
    fn item(&self, at: &[u8], inode: &Arc<Inode>) -> Item {
        Item::of_inode(inode, inode.origin.is_some() && !self.changed.contains_key(at))
    }

    /// Lists what is the sandbox's own beneath a directory of the host. Returns the directories that need a listing of
    /// their own: those that are lazy, and mount points.
    fn take_stock(&self, top: &[u8], ino: Ino, inventory: &mut Inventory) -> Result<Vec<Vec<u8>>, Errno> {
        let is_in_mount = |at: &[u8]| self.lower_of(at).is_some_and(|lower| lower.at == top);
        for (at, _) in self.changed_beneath(top).filter(|(at, _)| is_in_mount(at)) {
            inventory.insert(at.clone(), self.at(at).map(|inode| self.item(at, inode)));
        }
        let (mut pending, mut others) = (vec![(top.to_vec(), ino)], Vec::new());
        while let Some((dir, ino)) = pending.pop() {
            for (name, &ino) in &self.dir(ino)?.entries {
                let inode = self.inode(ino)?;
                if inode.origin.is_some() && inode.as_dir().is_none() {
                    continue;
                }
                let at = path::join(&dir, name);
                if inode.origin.is_none() {
                    inventory.insert(at.clone(), Some(self.item(&at, inode)));
                }
                match inode.as_dir().map(|dir| &dir.source) {
                    Some(Source::Own | Source::Host { .. }) if is_in_mount(&at) => pending.push((at, ino)),
                    Some(_) => others.push(at),
                    None => {}
                }
            }
        }
        Ok(others)
    }
}

impl View {
    /// The mounted directories of the host that still have their mount points, outermost first.
    pub fn host_mounts<'a>(&self, points: impl Iterator<Item = &'a [u8]>) -> Vec<HostMount> {
        let tree = &self.fs.read().tree;
        let describe = |at: &[u8]| {
            let (backend, is_read_only) = match &tree.at(at)?.as_dir()?.source {
                Source::Mounted(mount) => (&mount.backend, !mount.writable),
                _ => (&tree.lower_of(at).filter(|lower| lower.at == at)?.backend, false),
            };
            Some(HostMount { at: at.into(), dir: backend.host_path()?.into(), is_read_only })
        };
        let by_point: BTreeMap<_, _> = points.filter_map(|at| Some((at, describe(at)?))).collect();
        by_point.into_values().collect()
    }

    /// A number that goes up when the call removes or moves a directory on a read-write mount. An overlay that has the
    /// host's directory beneath it cannot be put right after that.
    pub fn upheavals(&self) -> u64 {
        self.caller.journal().map_or(0, |journal| journal.upheavals.load(Relaxed))
    }

    pub(super) fn note_upheaval(&self, is_dir: bool) {
        if let Some(journal) = self.caller.journal().filter(|_| is_dir && !self.is_for_jail) {
            journal.upheavals.fetch_add(1, Relaxed);
        }
    }

    /// Describes what is at a path, which is not followed if it is a link. Gives `None` if nothing is.
    pub async fn item(&self, at: &[u8]) -> Result<Option<Item>, Errno> {
        match self.resolve(at, Follow::Never).await.map(|found| found.node) {
            Ok(Some((Node::Tree(ino), _))) => {
                let tree = &self.fs.read().tree;
                Ok(Some(tree.item(at, tree.inode(ino)?)))
            }
            Ok(Some((_, metadata))) => Ok(Some(Item::of_mounted(&metadata, self.serial))),
            Ok(None) | Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Ok(None),
            Err(errno) => Err(errno),
        }
    }

    /// Lists every file but the host's own in `overlaid`, and those beneath the paths that `is_skipped` picks.
    ///
    /// With `is_mounted`, it also has what the call changed on a read-write mount, since an overlay does not notice
    /// that. Lazy directories are listed, and no file is loaded. One that fails to load is reported to the caller, and
    /// is empty.
    pub async fn inventory(
        &self,
        overlaid: &[HostMount],
        is_mounted: bool,
        is_skipped: &(dyn Fn(&[u8]) -> bool + Sync),
    ) -> io::Result<Inventory> {
        self.fs.read_records()?;
        let (mut inventory, mut pending) = (Inventory::new(), vec![b"/".to_vec()]);
        while let Some(dir) = pending.pop() {
            self.caller.proceed()?;
            let Ok(Some((node, _))) = self.resolve(&dir, Follow::Never).await.map(|found| found.node) else {
                continue;
            };
            if overlaid.iter().any(|mount| mount.at == dir) {
                if let Node::Tree(ino) = node {
                    pending.extend(self.fs.read().tree.take_stock(&dir, ino, &mut inventory)?);
                }
                continue;
            }
            let entries = self.list(&node).await.unwrap_or_default();
            let tree = &self.fs.read().tree;
            for entry in entries {
                let at = path::join(&dir, &entry.name);
                let item = match node {
                    Node::Tree(_) => tree.inode(entry.metadata.inode).ok().map(|inode| tree.item(&at, inode)),
                    _ => Some(Item::of_mounted(&entry.metadata, self.serial)),
                };
                if let Some(item) = item.filter(|_| !is_skipped(&at)) {
                    pending.extend((item.kind == Kind::Directory).then(|| at.clone()));
                    inventory.insert(at, Some(item));
                }
            }
            self.check_budget(inventory.len() * size_of::<(Vec<u8>, Item)>())?;
        }
        for at in
            self.caller.journal().filter(|_| is_mounted).into_iter().flat_map(crate::Journal::mounted_paths)
        {
            if !inventory.contains_key(&at)
                && overlaid.iter().any(|mount| path::strip(&at, &mount.at).is_some())
            {
                let item = self.item(&at).await?;
                inventory.insert(at, item);
            }
        }
        Ok(inventory)
    }
}
