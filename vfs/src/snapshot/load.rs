//! Loading a saved snapshot. The bytes are not trusted: they can only make what a script could have made.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Snapshot;
use super::edit::is_fixture;
use super::format::{DELTA, LoadError, Reader, WHOLE, tag};
use super::older::Older;
use crate::inode::{Body, Ino, Inode, ROOT, Source};
use crate::lazy::LazyFile;
use crate::{Errno, Kind, path};

fn missing(at: &[u8]) -> LoadError {
    LoadError::Missing(String::from_utf8_lossy(at).into())
}

impl Snapshot {
    /// Loads a saved snapshot, which may take up to `memory` bytes. A delta is applied on top of this snapshot. Lazy
    /// entries are taken from the tree that this snapshot's sandbox was built with.
    pub async fn load(&self, saved: &[u8], memory: usize) -> Result<Self, LoadError> {
        let mut saved = Reader::new(saved)?;
        let mut initial = self.initial();
        let extent = saved.byte()?;
        let mut loaded = match extent {
            DELTA => self.clone(),
            WHOLE => self.initial().emptied().await?,
            _ => return Err(LoadError::Damaged),
        };
        // The records outside the mounts are not marked as changes, until the result is restored.
        loaded.tree.is_stored = false;
        let (mut links, mut older) = (BTreeMap::new(), Older::default());
        while !saved.is_at_end() {
            let at = saved.path()?;
            let fingerprint = if saved.version == 1 { Some(saved.fingerprint()?) } else { None };
            let (kind, room) = (saved.byte()?, memory.saturating_sub(loaded.tree.used));
            match (kind, fingerprint) {
                _ if at == b"/" && kind != tag::AS_BUILT => return Err(LoadError::Damaged),
                (_, Some(fingerprint)) => {
                    older.note(&mut loaded, &mut initial, at, fingerprint, kind, extent).await?;
                    loaded.apply(at, kind, &mut saved, &mut initial, room).await?;
                }
                (tag::EDIT, _) => {
                    let edit = saved.edit(at, room)?;
                    let parent = match edit.node {
                        Some(_) => Some(loaded.parent_of(at).await?),
                        None => loaded.find(at).await?.and(loaded.tree.ino_at(path::dirname(at))),
                    };
                    if loaded.tree.at(at).is_none_or(|old| !is_fixture(old)) {
                        loaded.tree.put_edit(parent, edit, &mut links, &loaded.lineage)?;
                    }
                }
                (tag::FROM_JAIL, _) => {
                    let ino = loaded.tree.ino_at(at).ok_or(LoadError::Damaged)?;
                    loaded.tree.inode_mut(ino)?.marks.is_from_jail = true;
                }
                (tag::UNEDITED, _) => loaded.unedit(&mut initial, at).await?,
                (tag::LAST_READ, _) => loaded.tree.set_last_read(at, saved.last_read()?),
                _ => loaded.apply(at, kind, &mut saved, &mut initial, room).await?,
            }
            if loaded.tree.used > memory {
                return Err(LoadError::TooLarge);
            }
        }
        older.finish(&mut loaded, &mut initial).await?;
        Ok(loaded)
    }

    /// Makes one path show the host's file again. Changes beneath a directory are kept.
    async fn unedit(&mut self, initial: &mut Self, at: &[u8]) -> Result<(), LoadError> {
        if self.tree.changed_beneath(at).next().is_none() {
            self.copy_initial(initial, at).await?;
        } else {
            self.parent_of(&path::join(at, b"inner")).await?;
            self.tree.forget_base(at);
        }
        Ok(())
    }

    /// Removes everything except the fixtures and the directories that contain them.
    async fn emptied(mut self) -> Result<Self, LoadError> {
        let mut pending = vec![ROOT];
        while let Some(dir) = pending.pop() {
            for (name, ino) in self.children(dir).await? {
                self.remove_all(dir, &name)?;
                let Some(inner) = self.tree.inodes.get(ino).and_then(|kept| kept.as_dir()) else { continue };
                if let Source::Own | Source::Pending(_) | Source::Host { .. } = inner.source {
                    self.tree.dir_mut(ino)?.source = Source::Own;
                    pending.push(ino);
                }
            }
        }
        Ok(self)
    }

    async fn apply(
        &mut self,
        at: &[u8],
        kind: u8,
        saved: &mut Reader<'_>,
        initial: &mut Self,
        room: usize,
    ) -> Result<(), LoadError> {
        let name = path::basename(at);
        if at == b"/" {
            // The root itself is a copy-on-write mount.
            saved.mode().and(saved.time())?;
            self.tree.dir_mut(ROOT)?.source = initial.tree.dir(ROOT)?.source.clone();
            self.tree.unlist_above(b"/inner");
            return Ok(());
        } else if kind == tag::REMOVED {
            if let Some(dir) = self.find(at).await?.and(self.find(path::dirname(at)).await?) {
                self.remove_all(dir, name)?;
            }
            return Ok(());
        }
        let dir = self.parent_of(at).await?;
        if kind == tag::HARD_LINK {
            self.remove_all(dir, name)?;
            let is_linkable = |ino: &Ino| {
                self.tree.inode(*ino).is_ok_and(|inode| inode.as_dir().is_none() && !is_fixture(inode))
            };
            let first = self.clone().find(saved.path()?).await?.filter(is_linkable);
            let first = first.filter(|_| self.tree.child(dir, name).is_none()).ok_or(LoadError::Damaged)?;
            return Ok(self.tree.link(dir, name.into(), first)?);
        }
        let (mode, time) = (saved.mode()?, saved.time()?);
        let mut origin = None;
        let body = match kind {
            tag::FILE => Body::File(saved.data(room)?),
            tag::SYMLINK => Body::Symlink(saved.bytes()?.into()),
            tag::FIFO => Body::Fifo,
            tag::DIRECTORY => Body::dir(Source::Own),
            tag::AS_BUILT if self.copy_initial(initial, at).await? => Body::dir(Source::Own),
            tag::AS_BUILT => return Err(missing(at)),
            tag::LAZY_FILE => {
                let from = saved.path()?;
                let found = initial.find(from).await?.and_then(|ino| initial.tree.inodes.get(ino));
                let is_file = |inode: &&Arc<Inode>| matches!(inode.body, Body::Lazy(_) | Body::File(_));
                match found.filter(is_file) {
                    Some(found) if found.hosted().is_none() => found.body.clone(),
                    // If the host no longer has it, only this file fails.
                    found if initial.tree.lower_of(from).is_some() => {
                        origin = Some(from.into());
                        let version = found.and_then(|found| found.hosted()).map(|(_, version, _)| version);
                        LazyFile::hosted(from.into(), version.unwrap_or_default(), true)
                    }
                    _ => return Err(missing(from)),
                }
            }
            _ => return Err(LoadError::Damaged),
        };
        let inode = Inode { origin, ..Inode::new(body, mode, time) };
        match self.tree.child(dir, name).filter(|&old| self.tree.dir(old).is_ok() && inode.as_dir().is_some())
        {
            Some(old) if is_fixture(self.tree.inode(old)?) => {}
            Some(old) => self.overlay(old, &inode)?,
            None if self.tree.make_way(dir, name)? => _ = self.put(dir, name, inode)?,
            // The name belongs to a command added since the save. It wins over the saved stand-in.
            None if self.tree.at(at).is_some_and(|old| old.body.kind() == Kind::File) => {}
            None => return Err(Errno::EBUSY.into()),
        }
        Ok(())
    }
}
