//! Loading a saved snapshot. The bytes are not trusted: they can only make what a script could have made.

use std::sync::Arc;

use super::Snapshot;
use super::edit::is_fixture;
use super::format::{DELTA, LoadError, Reader, WHOLE, tag};
use crate::data::Data;
use crate::inode::{Body, Ino, Inode, ROOT, Source};
use crate::path;

fn read_data(saved: &mut Reader, room: usize) -> Result<Data, LoadError> {
    let len = saved.number(i64::MAX as u64)?;
    let mut data = Data::default();
    for _ in 0..saved.number(u64::MAX)? {
        let (offset, bytes) = (saved.number(len)?, saved.bytes()?);
        if data.footprint().saturating_add(data.growth(offset, bytes.len())) > room {
            return Err(LoadError::TooLarge);
        }
        data.write(offset, bytes);
    }
    data.set_len(len);
    Ok(data)
}

fn missing(at: &[u8]) -> LoadError {
    LoadError::Missing(String::from_utf8_lossy(at).into())
}

impl Snapshot {
    /// What saved bytes describe. A delta is put on top of this snapshot, and lazy entries come from its sandbox.
    pub async fn load(&self, saved: &[u8], memory: usize) -> Result<Self, LoadError> {
        let mut saved = Reader::new(saved)?;
        let mut initial = self.initial();
        let extent = saved.byte()?;
        let mut loaded = match extent {
            DELTA => self.clone(),
            WHOLE => self.initial().emptied().await?,
            _ => return Err(LoadError::Damaged),
        };
        let mut changed_from = Arc::unwrap_or_clone(std::mem::take(&mut loaded.tree.changed_from));
        while !saved.is_at_end() {
            let at = saved.path()?;
            changed_from.entry(at.to_vec()).or_insert(saved.fingerprint()?);
            loaded.apply(at, &mut saved, &mut initial, memory).await?;
            if loaded.tree.used > memory {
                return Err(LoadError::TooLarge);
            }
        }
        if extent == DELTA {
            // What went with a removed directory and has no record came there since, and is someone else's.
            for difference in loaded.differences(self).await? {
                changed_from.entry(difference.path).or_default();
            }
        }
        loaded.tree.changed_from = Arc::new(changed_from);
        Ok(loaded)
    }

    /// Only the fixtures, and the directories that hold them.
    async fn emptied(mut self) -> Result<Self, LoadError> {
        let mut pending = vec![ROOT];
        while let Some(dir) = pending.pop() {
            for (name, ino) in self.children(dir).await? {
                self.remove_all(dir, &name)?;
                let Some(inner) = self.tree.inodes.get(ino).and_then(|kept| kept.as_dir()) else { continue };
                if let Source::Own | Source::Pending(_) = inner.source {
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
        saved: &mut Reader<'_>,
        initial: &mut Self,
        memory: usize,
    ) -> Result<(), LoadError> {
        let (kind, name) = (saved.byte()?, path::basename(at));
        if at == b"/" {
            return Err(LoadError::Damaged);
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
        let (mode, time) = (saved.number(0o7777)? as u32, saved.time()?);
        let body = match kind {
            tag::FILE => Body::File(read_data(saved, memory.saturating_sub(self.tree.used))?),
            tag::SYMLINK => Body::Symlink(saved.bytes()?.into()),
            tag::FIFO => Body::Fifo,
            tag::DIRECTORY => Body::dir(Source::Own),
            tag::AS_BUILT if self.copy_initial(initial, at).await? => Body::dir(Source::Own),
            tag::AS_BUILT => return Err(missing(at)),
            tag::LAZY_FILE => {
                let origin = saved.path()?;
                let found = initial.find(origin).await?.and_then(|ino| initial.tree.inodes.get(ino));
                let is_file = |inode: &&Arc<Inode>| matches!(inode.body, Body::Lazy(_) | Body::File(_));
                found.filter(is_file).ok_or_else(|| missing(origin))?.body.clone()
            }
            _ => return Err(LoadError::Damaged),
        };
        let inode = Inode::new(body, mode, time);
        match self.tree.child(dir, name).filter(|&old| self.tree.dir(old).is_ok() && inode.as_dir().is_some())
        {
            Some(old) if is_fixture(self.tree.inode(old)?) => {}
            Some(old) => self.overlay(old, &inode)?,
            None => _ = self.put(dir, name, inode)?,
        }
        Ok(())
    }
}
