//! Extracting edits from a tree, applying them to one, and dropping those that have been written to the host.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use super::capture::{LARGEST_COPY, base_of, copy};
use super::{Base, Contents, Digest, Edit, LastRead, Node, Version};
use crate::fs::State;
use crate::inode::{Body, Ino, Inode, ROOT, Source};
use crate::lazy::LazyFile;
use crate::snapshot::{Lineage, is_fixture};
use crate::tree::{Tree, entry_cost};
use crate::{Data, Errno, Fs, Kind, Snapshot, path};

/// A larger file is not hashed after an apply, so the host's later changes go unnoticed until it is read again.
const LARGEST_HASHED: u64 = 64 << 20;

fn node_of(ino: Ino, inode: &Inode) -> Node {
    let contents = match &inode.body {
        Body::File(data) => Contents::Bytes(data.clone()),
        Body::Symlink(target) => Contents::Bytes(Data::from_bytes(target)),
        Body::Lazy(lazy) => match &**lazy {
            LazyFile::Hosted { path, version, .. } => Contents::Reference(path.to_vec(), *version),
            provided => provided.loaded().cloned().map_or(Contents::None, Contents::Bytes),
        },
        _ => Contents::None,
    };
    Node {
        kind: inode.body.kind(),
        mode: inode.mode,
        times: [inode.accessed, inode.modified, inode.changed],
        origin: inode.origin.as_deref().map(<[u8]>::to_vec),
        link: (inode.as_dir().is_none() && inode.links > 1).then_some(ino),
        marks: inode.marks,
        contents,
    }
}

fn inode_of(node: Node) -> io::Result<Inode> {
    let body = match (node.kind, node.contents) {
        (Kind::File, Contents::Bytes(data)) => Body::File(data),
        (Kind::File, Contents::Reference(at, version)) => LazyFile::hosted(at.into(), version, true),
        (Kind::Symlink, Contents::Bytes(target)) => Body::Symlink(target.to_vec()?.into()),
        (Kind::Directory, _) => Body::dir(Source::Own),
        (Kind::Fifo, _) if node.origin.is_none() => Body::Fifo,
        (Kind::File | Kind::Symlink, _) => return Err(Errno::EINVAL.into()),
        (special, _) => Body::Inert(special),
    };
    let [accessed, modified, changed] = node.times;
    let (origin, marks) = (node.origin.map(Into::into), node.marks);
    Ok(Inode { accessed, changed, origin, marks, ..Inode::new(body, node.mode, modified) })
}

fn footprint(base: &Option<Arc<Base>>) -> usize {
    base.as_ref().and_then(|base| base.contents.as_ref()).map_or(0, Data::footprint)
}

impl Tree {
    /// Marks a path as changed from `base`.
    pub fn set_base(&mut self, at: &[u8], base: Option<Arc<Base>>) {
        self.forget_base(at);
        self.base_bytes += footprint(&base);
        self.used += entry_cost(at) + footprint(&base);
        self.changed.insert_mut(at.to_vec(), base);
    }

    /// Marks a path as not changed.
    pub fn forget_base(&mut self, at: &[u8]) {
        if let Some(bytes) = self.changed.get(at).map(footprint) {
            self.base_bytes -= bytes;
            self.used -= entry_cost(at) + bytes;
            self.changed.remove_mut(at);
        }
    }

    pub fn set_last_read(&mut self, at: &[u8], read: LastRead) {
        self.used += if self.reads.contains_key(at) { 0 } else { entry_cost(at) };
        self.reads.insert_mut(at.to_vec(), read);
    }

    pub fn edit_at(&self, at: &[u8], base: Option<Arc<Base>>) -> Edit {
        let node = self.ino_at(at).and_then(|ino| Some(node_of(ino, self.inodes.get(ino)?)));
        Edit { path: at.to_vec(), base, node }
    }

    /// The lazy files that lie at changed paths beneath `dir` and have not loaded.
    pub fn unloaded_edits(&self, dir: &[u8]) -> Vec<Arc<LazyFile>> {
        let unloaded = |(at, _): (&Vec<u8>, _)| match &self.at(at)?.body {
            Body::Lazy(lazy) if matches!(**lazy, LazyFile::Provided { .. }) => Some(lazy.clone()),
            _ => None,
        };
        self.changed_beneath(dir).filter_map(unloaded).collect()
    }

    /// Applies an edit in the directory `parent`. With no parent, only the base is recorded. `links` maps the link
    /// numbers of earlier edits to their inodes, to rebuild hard links.
    pub fn put_edit(
        &mut self,
        parent: Option<Ino>,
        Edit { path: at, base, node }: Edit,
        links: &mut BTreeMap<u64, Ino>,
        lineage: &Lineage,
    ) -> io::Result<()> {
        self.set_base(&at, base);
        let (Some(parent), name) = (parent, path::basename(&at)) else { return Ok(()) };
        let Some(node) = node else { return Ok(self.remove_all(parent, name, &BTreeMap::new())?) };
        let link = node.link;
        let inode = inode_of(node)?;
        let is_file = |ino: &Ino| self.inode(*ino).is_ok_and(|inode| inode.as_dir().is_none());
        let first = link.and_then(|link| links.get(&link).copied()).filter(is_file);
        match (self.child(parent, name), first) {
            (Some(old), _) if inode.as_dir().is_some() && self.dir(old).is_ok() => {
                let old = self.inode_mut(old)?;
                *old = Inode { body: old.body.clone(), links: old.links, owner: old.owner, ..inode };
            }
            (old, Some(first)) if old == Some(first) => {}
            (_, Some(first)) => {
                self.vacate(parent, name)?;
                self.link(parent, name.into(), first)?;
            }
            (_, None) => {
                let ino = self.put(parent, name, inode, lineage)?;
                links.extend(link.map(|link| (link, ino)));
            }
        }
        Ok(())
    }

    /// Marks the paths outside the copy-on-write mounts that are not as in `initial`, as a store needs them.
    pub fn mark_differences(&mut self, initial: &Self) {
        let mut pending = vec![b"/".to_vec()];
        while let Some(dir) = pending.pop() {
            let dirs =
                [self.at(&dir), initial.at(&dir)].into_iter().flatten().filter_map(|inode| inode.as_dir());
            let names: BTreeSet<_> = dirs.flat_map(|dir| dir.entries.keys().cloned()).collect();
            for at in names.iter().map(|name| path::join(&dir, name)) {
                let (old, new) = (initial.at(&at), self.at(&at));
                if self.lower_of(&at).is_some() {
                    continue;
                } else if !old.zip(new).is_some_and(|(old, new)| old.looks_like(new) || is_fixture(new)) {
                    self.set_base(&at, old.map(|old| Arc::new(base_of(old, false))));
                }
                pending.push(at);
            }
        }
    }

    /// Marks the copy-on-write directories above a path to be listed again on their next use.
    pub fn unlist_above(&mut self, at: &[u8]) {
        for dir in [&b"/"[..]].into_iter().chain(path::ancestors(at)) {
            let is_in_mount = self.lower_of(dir).is_some();
            let Some(ino) = self.ino_at(dir).filter(|_| is_in_mount) else { continue };
            if self
                .dir(ino)
                .is_ok_and(|dir| matches!(dir.source, Source::Own | Source::Host { listed: 1.., .. }))
                && let Ok(dir) = self.dir_mut(ino)
            {
                dir.source = Source::Host { listed: 0, is_there: true };
            }
        }
    }

    /// Whether a changed path is again just what the host had there.
    pub fn is_pristine(&self, at: &[u8]) -> bool {
        match (self.changed.get(at), self.ino_at(at).and_then(|ino| Some((ino, self.inodes.get(ino)?)))) {
            (Some(None), None) => true,
            (Some(Some(base)), Some((ino, inode))) => {
                inode.origin.as_deref() == Some(at)
                    && (inode.mode, inode.modified) == (base.mode, base.version.modified)
                    && (inode.as_dir().is_some() || inode.links == 1)
                    && node_of(ino, inode).holds(base)
            }
            _ => false,
        }
    }
}

impl State {
    /// Drops the sandbox's change at a path, so that the path shows the host's file again.
    fn release(&mut self, at: &[u8]) -> Result<(), Errno> {
        self.tree.forget_base(at);
        if let Some((parent, ino)) = self.tree.ino_at(path::dirname(at)).zip(self.tree.ino_at(at)) {
            if self.tree.dir(ino).is_ok() {
                self.tree.inode_mut(ino)?.origin = Some(at.into());
            } else {
                self.tree.remove_all(parent, path::basename(at), &self.open)?;
            }
        }
        self.tree.unlist_above(at);
        Ok(())
    }

    fn settle(&mut self, applied: &Tree, paths: &[Vec<u8>]) -> io::Result<()> {
        let mut moves = BTreeMap::new();
        for at in paths {
            let (written, ours) = (applied.at(at), self.tree.at(at));
            moves.extend(written.and_then(|inode| Some((inode.origin.clone()?, at))));
            let is_same = match (written, ours) {
                (Some(a), Some(b)) => a.looks_like(b) && (a.as_dir().is_some() || a.modified == b.modified),
                (a, b) => a.or(b).is_none(),
            };
            if !self.tree.changed.contains_key(at) {
                self.tree.unlist_above(at);
            } else if is_same && self.tree.ino_at(at).is_none_or(|ino| !self.open.contains_key(&ino)) {
                self.release(at)?;
            } else {
                // It has changed again since the snapshot, and from now on differs from what was written.
                self.tree.set_base(at, written.map(|inode| Arc::new(base_of(inode, true))));
            }
            // Remember what the sandbox wrote. It has not seen any lines that the apply merged in from the host.
            let digest = match written.map(|inode| &inode.body) {
                Some(Body::File(data)) if data.size() <= LARGEST_HASHED => Some(data.digest()?),
                _ => None,
            };
            self.set_last_read(at, LastRead { version: None, digest });
        }
        for at in self.tree.changed.clone().keys() {
            let Some(ino) = self.tree.ino_at(at) else { continue };
            if let Some(&moved) = self.tree.inode(ino)?.origin.as_ref().and_then(|origin| moves.get(origin)) {
                self.tree.edit(ino, |inode| {
                    if let Some((_, version, _)) = inode.hosted() {
                        inode.body = LazyFile::hosted(moved[..].into(), version, true);
                    }
                    inode.origin = Some(moved[..].into());
                })?;
            }
        }
        Ok(())
    }
}

impl Fs {
    /// Drops the edits at `paths` after they have been written to the host as they are in `applied`. A path that has
    /// changed again since then stays an edit, with the applied version as its base.
    pub fn settle(&self, applied: &Snapshot, paths: &[Vec<u8>]) -> io::Result<()> {
        self.write(|state| match Arc::ptr_eq(&state.lineage, &applied.lineage) {
            true => state.settle(&applied.tree, paths),
            false => Ok(()),
        })
    }

    /// Copies the host's file at `at`, into the store if there is one, unless it no longer resembles `version`.
    fn copy_from_host(&self, at: &[u8], version: Version) -> io::Result<Option<(Digest, Data)>> {
        let (store, lower) = (self.store(), self.read().tree.lower_of(at).cloned());
        let Some(Ok(Some(handle))) = lower.map(|lower| lower.backend.open(lower.inner(at), false, false))
        else {
            return Ok(None);
        };
        let now = Version::of(handle.as_opened());
        let fits_in_memory = || usize::try_from(now.size).is_ok_and(|size| self.budget().fits(size));
        if !version.resembles(&now) {
            Ok(None)
        } else if store.as_ref().map_or_else(fits_in_memory, |store| store.fits(now.size)) {
            copy(&*handle, now, store.as_ref(), || Ok(()))
        } else {
            Err(io::Error::new(io::ErrorKind::FileTooLarge, "the sandbox has no room for a copy of it"))
        }
    }

    /// Copies into the sandbox the files that are still references to host files. `is_wanted` selects them by sandbox
    /// path, host file's path and size. An apply calls this for the host files that it will replace or remove.
    pub fn capture_references(&self, is_wanted: impl Fn(&[u8], &[u8], u64) -> bool) -> io::Result<()> {
        let tree = self.read().tree.clone();
        let mut pending = vec![(b"/".to_vec(), ROOT)];
        while let Some((at, ino)) = pending.pop() {
            let inode = tree.inode(ino)?;
            let entries = inode.as_dir().into_iter().flat_map(|dir| &dir.entries);
            pending.extend(entries.map(|(name, &ino)| (path::join(&at, name), ino)));
            let Some((from, version, true)) = inode.hosted().filter(|it| is_wanted(&at, it.0, it.1.size))
            else {
                continue;
            };
            let named = |error: io::Error| {
                let [at, from] = [&at, from].map(String::from_utf8_lossy);
                io::Error::new(error.kind(), format!("{at} still needs the host's {from}: {error}"))
            };
            if let Some((_, data)) = self.copy_from_host(from, version).map_err(named)? {
                self.write(|state| state.tree.edit(ino, |inode| inode.body = Body::File(data)))?;
            }
        }
        Ok(())
    }

    /// Completes edits loaded from format 1, by copying their bases and the host files that they refer to into the
    /// store.
    pub fn capture_all(&self) -> io::Result<()> {
        let tree = self.read().tree.clone();
        for (at, base) in tree.changed.iter().filter_map(|(at, base)| Some((at, base.as_deref()?))) {
            if base.kind == Kind::File
                && base.contents.is_none()
                && base.version.size <= LARGEST_COPY
                && let Some((digest, data)) = self.copy_from_host(at, base.version)?
            {
                let base = Base { digest: Some(digest), contents: Some(data), ..base.clone() };
                self.write(|state| state.tree.set_base(at, Some(Arc::new(base))));
            }
        }
        self.capture_references(|_, _, size| size <= LARGEST_COPY)
    }
}

impl Snapshot {
    /// The mount point and backend of the copy-on-write mount that an absolute path lies in, or is.
    pub fn overlay_at(&self, at: &[u8]) -> Option<(&[u8], &Arc<dyn crate::Backend>)> {
        self.tree.lower_of(at).map(|lower| (&lower.at[..], &lower.backend))
    }

    /// Whether the sandbox has changed an absolute path, or something beneath it.
    pub fn has_changes_at(&self, at: &[u8]) -> bool {
        self.tree.changed.contains_key(at) || self.tree.changed_beneath(at).next().is_some()
    }

    /// The mount points of its copy-on-write mounts.
    pub fn overlays(&self) -> impl Iterator<Item = &[u8]> {
        self.tree.lowers.iter().map(|lower| &lower.at[..])
    }

    /// The copy-on-write mount that a path belongs to, whether that is mounted now or was in an earlier run.
    pub fn mount_point_of(&self, at: &[u8]) -> Option<&[u8]> {
        let all = self.overlays().chain(self.tree.former_mounts.iter().map(|mount| &mount[..]));
        all.filter(|mount| path::strip(at, mount).is_some()).max_by_key(|mount| mount.len())
    }

    /// The changed paths of each copy-on-write mount that has any.
    pub fn changes_by_mount(&self) -> BTreeMap<&[u8], Vec<&[u8]>> {
        let mut changes = BTreeMap::<_, Vec<_>>::new();
        for at in self.tree.changed.keys() {
            if let Some(mount) = self.mount_point_of(at).filter(|_| !self.tree.is_pristine(at)) {
                changes.entry(mount).or_default().push(&at[..]);
            }
        }
        changes
    }

    /// The edits beneath `dir`, in path order, except those in other copy-on-write mounts.
    ///
    /// Where `dir` is in no such mount, the bases are the files that the sandbox was built with.
    pub async fn edits(&self, dir: &[u8], budget: &Arc<crate::Budget>) -> io::Result<Vec<Edit>> {
        let mut own = self.clone();
        let mount = |at: &[u8]| self.mount_point_of(at);
        if self.tree.lower_of(dir).is_none() {
            own.tree.changed = Default::default();
            let mut initial = self.initial();
            for difference in self.differences(&initial).await? {
                let (at, before) = (&difference.path, initial.find(&difference.path).await?);
                own.find(at).await?;
                let base = before.and_then(|ino| Some(base_of(initial.tree.inodes.get(ino)?, true)));
                own.tree.changed.insert_mut(at.clone(), base.map(Arc::new));
            }
        }
        let unloaded = own.tree.unloaded_edits(dir);
        for lazy in unloaded {
            lazy.load(budget).await?;
        }
        let changed = own.tree.changed_beneath(dir).filter(|(at, _)| mount(at) == mount(dir));
        let edits = changed.map(|(at, base)| own.tree.edit_at(at, base.clone()));
        Ok(edits.filter(|edit| edit.base.is_some() || edit.node.is_some()).collect())
    }

    /// A copy of this snapshot in which each host file that only `other` changed is set to its base in `other`.
    ///
    /// Comparing the result with `other` then shows only the sandbox's changes, whatever the host has done since.
    pub async fn aligned_with(&self, other: &Self) -> io::Result<Self> {
        let mut aligned = self.clone();
        for (at, base) in other.tree.changed.iter() {
            if self.tree.changed.contains_key(at) || self.tree.lower_of(at).is_none() {
                continue;
            }
            let parent = aligned.find(path::dirname(at)).await?.filter(|&ino| aligned.tree.dir(ino).is_ok());
            // Listed first, so that what is put here is not taken for the host's.
            aligned.find(at).await?;
            // A path that the host kept only as a record in a shared file has a base, but had no file.
            let node = match base.as_deref().filter(|base| base.version != Version::default()) {
                None => None,
                Some(Base { kind, mode, version, contents, .. })
                    if contents.is_some() || *kind == Kind::Directory =>
                {
                    let contents = contents.clone().map_or(Contents::None, Contents::Bytes);
                    let (origin, times, marks) =
                        (Some(at.clone()), [version.modified; 3], Default::default());
                    Some(Node { kind: *kind, mode: *mode, times, origin, link: None, marks, contents })
                }
                Some(_) => continue,
            };
            let edit = Edit { path: at.clone(), base: base.clone(), node };
            aligned.tree.put_edit(parent, edit, &mut BTreeMap::new(), &self.lineage)?;
        }
        Ok(aligned)
    }
}
