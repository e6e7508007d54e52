//! Turning the records of format 1 into edits.
//!
//! That format kept only a size, a time and a mode of what the host had, and kept a moved directory as a new one
//! full of references.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Snapshot;
use super::format::{Fingerprint, WHOLE, tag};
use crate::inode::{Body, Inode};
use crate::lazy::LazyFile;
use crate::overlay::base_of;
use crate::{Base, Kind, Version, path};

/// The state kept while the records of format 1 are read.
#[derive(Default)]
pub(super) struct Older {
    /// The host directories for which a whole snapshot listed every entry.
    listed: Vec<Vec<u8>>,
    paths: Vec<Vec<u8>>,
}

/// Builds the base that a fingerprint describes. If the host still has that version, its full details are used.
fn base_from(fingerprint: Fingerprint, now: Option<&Arc<Inode>>) -> Base {
    let Fingerprint { is_dir, mode, version } = fingerprint;
    match now.map(|inode| base_of(inode, true)) {
        Some(now) if is_dir && now.kind == Kind::Directory => Base { mode, ..now },
        Some(now) if !is_dir && now.kind != Kind::Directory && now.version.resembles(&version) => {
            Base { mode, ..now }
        }
        _ => Base::new(if is_dir { Kind::Directory } else { Kind::File }, mode, version),
    }
}

impl Older {
    /// Gives a path its base, before its record is carried out.
    pub async fn note(
        &mut self,
        loaded: &mut Snapshot,
        initial: &mut Snapshot,
        at: &[u8],
        fingerprint: Option<Fingerprint>,
        kind: u8,
        extent: u8,
    ) -> io::Result<()> {
        let now = initial.find(at).await?.and_then(|ino| initial.tree.inodes.get(ino));
        if !loaded.tree.changed.contains_key(at) && loaded.tree.lower_of(at).is_some() {
            loaded.find(at).await?;
            // A whole snapshot has no fingerprints, so an edited file gets no base: nothing shows that the host's file
            // is safe to replace.
            let is_unedited =
                extent == WHOLE && matches!(kind, tag::DIRECTORY | tag::LAZY_FILE | tag::SYMLINK);
            let base = match fingerprint {
                Some(fingerprint) => Some(base_from(fingerprint, now)),
                None => now.filter(|_| is_unedited).map(|inode| base_of(inode, true)),
            };
            loaded.tree.set_base(at, base.map(Arc::new));
            self.paths.push(at.to_vec());
            if extent == WHOLE && kind == tag::DIRECTORY {
                self.listed.push(at.to_vec());
            }
        }
        Ok(())
    }

    pub async fn finish(self, loaded: &mut Snapshot, initial: &mut Snapshot) -> io::Result<()> {
        // What a whole snapshot's directory lacks was removed.
        let mut pending = self.listed;
        while let Some(dir) = pending.pop() {
            let Some(ino) = initial.find(&dir).await?.filter(|&ino| initial.tree.dir(ino).is_ok()) else {
                continue;
            };
            for (name, ino) in initial.children(ino).await? {
                let at = path::join(&dir, &name);
                if !loaded.tree.changed.contains_key(&at) && loaded.tree.at(&at).is_none() {
                    loaded.tree.set_base(&at, Some(Arc::new(base_of(initial.tree.inode(ino)?, true))));
                    pending.push(at);
                }
            }
        }
        // A file that kept its name, in a new directory while its old one is gone, moved with that directory.
        let mut moved = BTreeMap::new();
        for at in &self.paths {
            let Some(origin) = loaded.tree.at(at).and_then(|inode| inode.origin.clone()) else { continue };
            let (mut new, mut old) = (&at[..], &origin[..]);
            while path::basename(new) == path::basename(old) && new != old {
                (new, old) = (path::dirname(new), path::dirname(old));
                let is_removed =
                    matches!(loaded.tree.changed.get(old), Some(Some(_))) && loaded.tree.at(old).is_none();
                if !is_removed || !matches!(loaded.tree.changed.get(new), Some(None)) {
                    break;
                }
                moved.entry(new.to_vec()).or_insert_with(|| old.to_vec());
            }
        }
        for at in &self.paths {
            let Some(ino) = loaded.tree.ino_at(at) else { continue };
            let carried = moved.get(path::dirname(at)).map(|dir| path::join(dir, path::basename(at)));
            let origin = moved.get(at).cloned().or(carried).unwrap_or_else(|| at.clone());
            let kind = loaded.tree.inode(ino)?.body.kind();
            let is_taken = origin != *at && loaded.tree.at(&origin).is_some();
            let is_same_kind =
                matches!(loaded.tree.changed.get(&origin), Some(Some(base)) if base.kind == kind);
            // A file that the host lacks now is still known by its fingerprint, in case it comes back.
            let missing =
                loaded.tree.inode(ino)?.hosted().filter(|(_, version, _)| *version == Version::default());
            let known = missing.and_then(|(from, ..)| {
                Some(LazyFile::hosted(from.into(), loaded.tree.changed.get(from)?.as_ref()?.version, true))
            });
            let inode = loaded.tree.inode_mut(ino)?;
            known.into_iter().for_each(|body| inode.body = body);
            // The format did not say whether a mode was chosen, so each is kept as it is.
            inode.marks.has_chosen_mode = true;
            if inode.origin.is_none() && is_same_kind && !is_taken {
                if matches!(inode.body, Body::Dir(_)) && origin != *at {
                    moved.insert(at.clone(), origin.clone());
                }
                inode.origin = Some(origin.into());
            }
        }
        for at in self.paths.iter().rev().filter(|at| loaded.tree.is_pristine(at)).collect::<Vec<_>>() {
            loaded.tree.forget_base(at);
            loaded.tree.unlist_above(at);
        }
        Ok(())
    }
}
