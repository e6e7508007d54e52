//! Saving a snapshot, as the records that turn a base into it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Snapshot;
use super::compare::Pair;
use super::format::{DELTA, WHOLE, Writer, tag};
use crate::inode::{Body, Dir, Ino, Inode, ROOT, Source};
use crate::tree::Tree;
use crate::{Contents, Kind, Timestamp, path};

/// Whether nothing that is saved of an inode differs.
fn is_saved_alike(a: &Inode, b: &Inode) -> bool {
    a.looks_like(b)
        && a.marks.is_from_jail == b.marks.is_from_jail
        && (a.as_dir().is_some() || (a.modified, a.links) == (b.modified, b.links))
}

impl Snapshot {
    /// Maps the address of each listed lazy file to its path in the initial tree.
    fn origins(&self) -> BTreeMap<usize, Vec<u8>> {
        let tree = self.initial().tree;
        let mut origins = BTreeMap::new();
        let mut pending: Vec<_> =
            tree.inodes.get(ROOT).map(|root| (b"/".to_vec(), root.clone())).into_iter().collect();
        while let Some((at, inode)) = pending.pop() {
            match &inode.body {
                Body::Lazy(lazy) => drop(origins.insert(Arc::as_ptr(lazy) as usize, at)),
                Body::Dir(dir) => {
                    let planted =
                        dir.entries.iter().filter_map(|(name, &ino)| Some((name, tree.inodes.get(ino)?)));
                    let listing = if let Source::Pending(lazy) = &dir.source { lazy.loaded() } else { None };
                    let listed = listing.into_iter().flatten().map(|(name, _, inode)| (name, inode));
                    pending.extend(
                        planted.chain(listed).map(|(name, inode)| (path::join(&at, name), inode.clone())),
                    );
                }
                _ => {}
            }
        }
        origins
    }

    /// Serialises the whole snapshot or, given a `base`, only its differences from that. No lazy file is loaded.
    pub async fn save(&self, base: Option<&Self>) -> io::Result<Vec<u8>> {
        let nothing = Self::empty(Timestamp::default());
        let mut out = Writer::new(if base.is_some() { DELTA } else { WHOLE });
        let pairs = self.pairs(base.unwrap_or(&nothing), false).await?;
        let origins = self.origins();
        let mut named = BTreeMap::<Ino, &[u8]>::new();
        for Pair { path, before, after } in &pairs {
            let existed_as_dir = before.as_ref().is_some_and(|(_, old)| old.as_dir().is_some());
            let Some((ino, inode)) = after else {
                out.bytes(path).byte(tag::REMOVED);
                continue;
            };
            if path == b"/"
                || before.as_ref().is_some_and(|(old_ino, old)| {
                    is_saved_alike(old, inode) && (old_ino == ino || inode.links == 1 || existed_as_dir)
                })
            {
                continue;
            }
            out.bytes(path);
            if let Some(first) = named.get(ino) {
                out.byte(tag::HARD_LINK).bytes(first);
                continue;
            } else if inode.links > 1 {
                named.insert(*ino, path);
            }
            let start =
                |out: &mut Writer, tag| _ = out.byte(tag).number(inode.mode.into()).time(inode.modified);
            match &inode.body {
                Body::Dir(Dir { source: Source::Pending(lazy), .. })
                    if !existed_as_dir && lazy.loaded().is_none() =>
                {
                    start(&mut out, tag::AS_BUILT)
                }
                Body::Dir(_) => start(&mut out, tag::DIRECTORY),
                Body::Symlink(target) => {
                    start(&mut out, tag::SYMLINK);
                    out.bytes(target);
                }
                Body::File(data) => {
                    start(&mut out, tag::FILE);
                    out.data(data)?;
                }
                Body::Lazy(lazy) if let Some(data) = lazy.loaded() => {
                    start(&mut out, tag::FILE);
                    out.data(data)?;
                }
                Body::Lazy(lazy) => {
                    start(&mut out, tag::LAZY_FILE);
                    let listed = origins.get(&(Arc::as_ptr(lazy) as usize)).unwrap_or(path);
                    out.bytes(inode.hosted().map_or(listed, |(at, ..)| at));
                }
                // The host's special files can be listed but never opened. A FIFO is the nearest kind in the format.
                Body::Fifo | Body::Device(_) | Body::Inert(_) => start(&mut out, tag::FIFO),
            }
            if inode.marks.is_from_jail {
                out.bytes(path).byte(tag::FROM_JAIL);
            }
        }
        self.save_overlays(base, &origins, &mut out)?;
        Ok(out.finish())
    }

    /// Writes the edits in the copy-on-write mounts, whose other files are the host's and are not saved.
    fn save_overlays(
        &self,
        base: Option<&Self>,
        origins: &BTreeMap<usize, Vec<u8>>,
        out: &mut Writer,
    ) -> io::Result<()> {
        let (tree, old) = (&self.tree, base.map(|base| &base.tree));
        let mut mounts: Vec<_> = tree.lowers.iter().map(|lower| &lower.at).collect();
        mounts.sort();
        for (at, inode) in
            mounts.into_iter().filter(|_| base.is_none()).filter_map(|at| Some((at, tree.at(at)?)))
        {
            out.bytes(at).byte(tag::AS_BUILT).number(inode.mode.into()).time(inode.modified);
        }
        for at in old.iter().flat_map(|old| old.changed.keys().rev()) {
            if tree.lower_of(at).is_some() && !tree.changed.contains_key(at) {
                out.bytes(at).byte(tag::UNEDITED);
            }
        }
        for (at, base) in tree.changed.iter().filter(|(at, _)| tree.lower_of(at).is_some()) {
            let address = |tree: &Tree| {
                let base = tree.changed.get(at)?.as_ref().map(Arc::as_ptr);
                Some((base, tree.at(at).map(Arc::as_ptr)))
            };
            if old.is_some_and(|old| address(old) == address(tree)) {
                continue;
            }
            let mut edit = tree.edit_at(at, base.clone());
            // A lazy file that was moved here is put in place by a record of its own, and so is not loaded.
            let unloaded =
                edit.node.take_if(|node| node.kind == Kind::File && matches!(node.contents, Contents::None));
            out.bytes(at).byte(tag::EDIT).edit(&edit)?;
            if let Some((node, Body::Lazy(lazy))) = unloaded.zip(tree.at(at).map(|inode| &inode.body)) {
                out.bytes(at).byte(tag::LAZY_FILE).number(node.mode.into()).time(node.modified());
                out.bytes(origins.get(&(Arc::as_ptr(lazy) as usize)).unwrap_or(at));
            }
        }
        for (at, read) in
            tree.reads.iter().filter(|(at, read)| old.is_none_or(|old| old.reads.get(*at) != Some(read)))
        {
            out.bytes(at).byte(tag::LAST_READ).last_read(read);
        }
        Ok(())
    }
}
