//! Saving a snapshot, as the records that turn a base into it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Snapshot;
use super::compare::Pair;
use super::format::{DELTA, WHOLE, Writer, tag};
use crate::data::Data;
use crate::inode::{Body, Dir, Ino, Inode, ROOT, Source};
use crate::{Timestamp, path};

/// Whether nothing that is saved of an inode differs.
fn is_saved_alike(a: &Inode, b: &Inode) -> bool {
    a.looks_like(b) && (a.as_dir().is_some() || (a.modified, a.links) == (b.modified, b.links))
}

fn write_data(out: &mut Writer, data: &Data) {
    out.number(data.len()).number(data.extents().count() as u64);
    for (offset, bytes) in data.extents() {
        out.number(offset).bytes(bytes);
    }
}

impl Snapshot {
    /// Where each lazy file that has been listed lies in the initial tree, by its address.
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

    /// The bytes of all of it, or with a base, of how it differs from that. No lazy file is loaded.
    pub async fn save(&self, base: Option<&Self>) -> io::Result<Vec<u8>> {
        let nothing = Self::empty(Timestamp::default());
        let mut out = Writer::new(if base.is_some() { DELTA } else { WHOLE });
        let pairs = self.pairs(base.unwrap_or(&nothing), false).await?;
        let origins = self.origins();
        let mut named = BTreeMap::<Ino, &[u8]>::new();
        for pair @ Pair { path, before, after } in &pairs {
            let existed_as_dir = before.as_ref().is_some_and(|(_, old)| old.as_dir().is_some());
            let changed_from = self.changed_from(pair);
            let Some((ino, inode)) = after else {
                out.bytes(path).fingerprint(changed_from).byte(tag::REMOVED);
                continue;
            };
            if path == b"/"
                || before.as_ref().is_some_and(|(old_ino, old)| {
                    is_saved_alike(old, inode) && (old_ino == ino || inode.links == 1 || existed_as_dir)
                })
            {
                continue;
            }
            out.bytes(path).fingerprint(changed_from);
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
                    write_data(&mut out, data);
                }
                Body::Lazy(lazy) if let Some(data) = lazy.loaded() => {
                    start(&mut out, tag::FILE);
                    write_data(&mut out, data);
                }
                Body::Lazy(lazy) => {
                    start(&mut out, tag::LAZY_FILE);
                    out.bytes(origins.get(&(Arc::as_ptr(lazy) as usize)).unwrap_or(path));
                }
                // A special file of the host's can be listed and never opened, and a FIFO is as near as any.
                Body::Fifo | Body::Device(_) | Body::Inert(_) => start(&mut out, tag::FIFO),
            }
        }
        Ok(out.finish())
    }
}
