//! Operations that make and remove names, or set attributes.
//!
//! Each checks what it found, asks the caller, then takes the lock and checks again what it relies on,
//! since another call may have run in between.

use std::sync::Arc;

use super::resolve::{Follow, Found, Inside, Node, Place};
use super::{SEARCH, View, WRITE};
use crate::backend::Remote;
use crate::fs::State;
use crate::inode::{Body, Ino, Inode, Source};
use crate::overlay::Intent;
use crate::tree::entry_cost;
use crate::{Data, Draft, Errno, Metadata, Timestamp, USER_ID, path};

impl View {
    /// Checks the right to add or remove a name in the directory where the walk ended.
    pub(super) async fn require_writable_parent(&self, found: &Found) -> Result<(), Errno> {
        let metadata = match &found.dir {
            Place::Tree(dir) => self.fs.read().tree.inode(*dir)?.metadata(*dir),
            Place::Mounted(dir) if !dir.mount.writable => return Err(Errno::EROFS),
            Place::Mounted(dir) => Box::pin(dir.metadata()).await?,
        };
        self.require(&metadata, WRITE | SEARCH)
    }

    /// Resolves a path that must not exist yet, and asks permission to create it. Also returns its canonical path.
    pub(super) async fn vacancy(&self, path: &[u8], for_dir: bool) -> Result<(Box<Found>, Vec<u8>), Errno> {
        let found = self.resolve_to_create(path, Follow::Never).await?;
        if found.node.is_some() {
            return Err(Errno::EEXIST);
        } else if found.trailing_slash && !for_dir {
            return Err(Errno::ENOENT);
        }
        self.require_writable_parent(&found).await?;
        let path = self.authorize_change_as(&found, Intent::Write, for_dir)?;
        Ok((found, path))
    }

    pub(super) fn add_name(&self, state: &mut State, found: &Found, ino: Ino) -> Result<(), Errno> {
        let Place::Tree(dir) = found.dir else { return Err(Errno::EXDEV) };
        if state.tree.dir(dir)?.entries.contains_key(&found.name[..]) {
            return Err(Errno::EEXIST);
        }
        state.tree.inode_mut(dir)?.touch(self.caller.now());
        state.tree.link(dir, found.name[..].into(), ino)
    }

    pub(super) fn remove_name(&self, state: &mut State, dir: Ino, name: &[u8]) -> Result<Ino, Errno> {
        let now = self.caller.now();
        let ino = state.tree.unlink(dir, name)?;
        state.tree.inode_mut(dir)?.touch(now);
        state.tree.inode_mut(ino)?.changed = now;
        Ok(ino)
    }

    /// Adds an inode to the tree. With `replace`, a file that has the name loses it in the same step.
    pub(super) fn create(&self, found: &Found, body: Body, mode: u32, replace: bool) -> Result<Ino, Errno> {
        let mut inode = Inode::new(body, mode, self.caller.now());
        inode.marks.is_from_jail = self.is_for_jail;
        self.check_budget(inode.footprint() + entry_cost(&found.name))?;
        let ino = self.fs.next_ino();
        self.fs.write(|state| {
            if replace
                && let Place::Tree(dir) = found.dir
                && let Some(old) =
                    state.tree.child(dir, &found.name).filter(|&old| state.tree.dir(old).is_err())
            {
                inode.inherit_origin(state.tree.inode(old)?);
                state.tree.unlink(dir, &found.name)?;
                state.collect(old);
            }
            state.tree.add(ino, Arc::new(inode));
            self.add_name(state, found, ino).inspect_err(|_| state.collect(ino))
        })?;
        Ok(ino)
    }

    /// Makes a directory. The umask applies to `mode`.
    pub async fn mkdir(&self, path: &[u8], mode: u32) -> Result<(), Errno> {
        if self.claim_tmp(path) {
            return Ok(());
        }
        let (found, path) = self.vacancy(path, true).await?;
        let mode = mode & 0o1777 & !self.umask;
        let Some(new) = found.inside() else {
            return self.create(&found, Body::dir(Source::Own), mode, false).map(drop);
        };
        new.mount.backend.create_dir(&new.path, mode).await?;
        self.changed_mounted(&path, false, true);
        Ok(())
    }

    /// Makes a directory and those above it, as far as they are missing.
    pub async fn mkdir_all(&self, path: &[u8]) -> Result<(), Errno> {
        let ends = (1..=path.len()).filter(|&end| path.get(end).is_none_or(|&byte| byte == b'/'));
        for end in ends {
            match self.mkdir(&path[..end], 0o777).await {
                Err(Errno::EEXIST) if end < path.len() => {}
                Err(Errno::EEXIST) if matches!(self.look_up(path, true).await, Ok(Ok(found)) if found.is_dir()) =>
                    {}
                other => other?,
            }
        }
        Ok(())
    }

    /// Makes a named pipe. The umask applies to `mode`.
    pub async fn mkfifo(&self, path: &[u8], mode: u32) -> Result<(), Errno> {
        let (found, _) = self.vacancy(path, false).await?;
        if found.inside().is_some() {
            return Err(Errno::EPERM);
        }
        self.create(&found, Body::Fifo, mode & 0o777 & !self.umask, false).map(drop)
    }

    /// Removes a name of anything but a directory. An open file lives on until it is closed.
    pub async fn unlink(&self, path: &[u8]) -> Result<(), Errno> {
        let found = self.resolve(path, Follow::Never).await?;
        match found.existing()? {
            (_, metadata) if metadata.is_dir() => Err(Errno::EISDIR),
            _ if found.trailing_slash => Err(Errno::ENOTDIR),
            _ => self.remove(&found).await,
        }
    }

    /// Removes an empty directory.
    pub async fn rmdir(&self, path: &[u8]) -> Result<(), Errno> {
        let found = self.resolve(path, Follow::Never).await?;
        match (found.existing()?, path::basename(path)) {
            ((_, metadata), _) if !metadata.is_dir() => Err(Errno::ENOTDIR),
            (_, b".") => Err(Errno::EINVAL),
            (_, b"..") => Err(Errno::ENOTEMPTY),
            _ => self.remove(&found).await,
        }
    }

    async fn remove(&self, found: &Found) -> Result<(), Errno> {
        let (node, metadata) = found.existing()?;
        self.require_writable_parent(found).await?;
        match (node, &found.dir) {
            (Node::Tree(ino), &Place::Tree(dir)) if !found.name.is_empty() => {
                if metadata.is_dir() {
                    self.ensure_listed(*ino).await?;
                }
                let path = self.authorize_change(found, Intent::Remove)?;
                self.fs.write(|state| {
                    let ino = state.tree.child(dir, &found.name).ok_or(Errno::ENOENT)?;
                    if state.tree.dir(ino).is_ok_and(|dir| !dir.entries.is_empty()) {
                        return Err(Errno::ENOTEMPTY);
                    }
                    self.remove_name(state, dir, &found.name)?;
                    state.collect(ino);
                    Ok(())
                })?;
                self.removed(&path);
            }
            (Node::Mounted(Inside { mount, path: inner, .. }), Place::Mounted(_)) if !inner.is_empty() => {
                let path = self.authorize_change(found, Intent::Remove)?;
                let backend = &mount.backend;
                if metadata.is_dir() { backend.remove_dir(inner) } else { backend.remove_file(inner) }
                    .await?;
                self.changed_mounted(&path, true, false);
                self.note_upheaval(metadata.is_dir());
            }
            _ => return Err(Errno::EBUSY),
        }
        Ok(())
    }

    fn require_owner(&self, metadata: &Metadata) -> Result<(), Errno> {
        if self.privileged || metadata.owner == USER_ID { Ok(()) } else { Err(Errno::EPERM) }
    }

    /// Sets the permission bits of a file, following a symbolic link.
    pub async fn chmod(&self, path: &[u8], mode: u32) -> Result<(), Errno> {
        let found = self.resolve(path, Follow::Always).await?;
        let (node, metadata) = found.existing()?;
        self.require_owner(metadata)?;
        let path = self.authorize_change(&found, Intent::Keep)?;
        match node {
            Node::Tree(ino) => self.fs.write(|state| {
                let inode = state.tree.inode_mut(*ino)?;
                (inode.mode, inode.changed) = (mode & 0o7777, self.caller.now());
                inode.marks.has_chosen_mode = true;
                Ok(())
            }),
            Node::Mounted(_) if metadata.mode == mode => Ok(()),
            Node::Mounted(file) => {
                file.mount.backend.set_mode(&file.path, mode).await?;
                self.changed_mounted(&path, true, true);
                Ok(())
            }
            Node::Descriptor(_) => Err(Errno::EPERM),
        }
    }

    /// Sets a file's times; `None` leaves one as it is. Mounts keep no access time.
    pub async fn set_times(
        &self,
        path: &[u8],
        accessed: Option<Timestamp>,
        modified: Option<Timestamp>,
        follow: bool,
    ) -> Result<(), Errno> {
        let found = self.resolve(path, if follow { Follow::Always } else { Follow::IfSlash }).await?;
        let (node, metadata) = found.existing()?;
        self.require_owner(metadata).or_else(|_| self.require(metadata, WRITE))?;
        self.authorize_change(&found, Intent::Keep)?;
        match (node, modified) {
            (Node::Tree(ino), _) => self.fs.write(|state| {
                let inode = state.tree.inode_mut(*ino)?;
                inode.accessed = accessed.unwrap_or(inode.accessed);
                inode.modified = modified.unwrap_or(inode.modified);
                inode.changed = self.caller.now();
                if let Some(time) = modified {
                    inode.marks.has_chosen_time = time.seconds.abs_diff(inode.changed.seconds) > 1;
                }
                Ok(())
            }),
            (Node::Mounted(file), Some(time)) => {
                Ok(file.mount.backend.set_modified(&file.path, time).await?)
            }
            _ => Ok(()),
        }
    }

    /// Puts a new file at `path` in one step: whatever happens, the name holds the old bytes or the new.
    ///
    /// A symbolic link there is replaced, not followed. The umask does not apply to `mode`.
    pub async fn replace(&self, path: &[u8], bytes: &[u8], mode: u32) -> Result<(), Errno> {
        let mut draft = Draft::new(self);
        draft.append(self, bytes)?;
        self.replace_with(path, draft, mode).await
    }

    /// Does what [`View::replace`] does, with contents that were written a piece at a time.
    pub async fn replace_with(&self, path: &[u8], draft: Draft, mode: u32) -> Result<(), Errno> {
        let found = self.resolve_to_create(path, Follow::Never).await?;
        if found.trailing_slash || found.node.as_ref().is_some_and(|(_, old)| old.is_dir()) {
            return Err(Errno::EISDIR);
        }
        self.require_writable_parent(&found).await?;
        self.screen_replacing(&found).await?;
        let path = self.authorize_change(&found, Intent::Write)?;
        let Some(file) = found.inside() else {
            let ino = self.create(&found, Body::File(draft.finish()), mode, true)?;
            self.fs.write(|state| state.spill_if_crowded(ino, self.fs.budget()));
            return Ok(());
        };
        Box::pin(self.replace_mounted(&file, draft.data(), mode)).await?;
        self.changed_mounted(&path, found.node.is_some(), true);
        Ok(())
    }

    /// A fresh name in a mount, for a file that is to be renamed to `at`.
    pub(super) fn scratch_beside(&self, at: &[u8]) -> Vec<u8> {
        let name = format!(".hermitsh-{}-{}", self.caller.now().nanos, self.fs.next_ino());
        path::join(&at[..at.len() - path::basename(at).len()], name.as_bytes())
    }

    async fn replace_mounted(&self, file: &Inside, data: &Data, mode: u32) -> Result<(), Errno> {
        let backend = &file.mount.backend;
        let scratch = self.scratch_beside(&file.path);
        backend.create_file(&scratch, 0o600).await?;
        let fill = async {
            let (remote, mut chunk, mut offset) =
                (Remote::open(backend, &scratch, true, false)?, Vec::new(), 0);
            while data.read(offset, 4 << 20, &mut chunk)? > 0 {
                remote.write(offset, &chunk).await?;
                offset += chunk.len() as u64;
                chunk.clear();
            }
            if backend.stat(&scratch).await?.mode != mode {
                backend.set_mode(&scratch, mode).await?;
            }
            backend.rename(&scratch, &file.path).await
        };
        let result = fill.await;
        if result.is_err() {
            // The first error is the one to report.
            let _ = backend.remove_file(&scratch).await;
        }
        Ok(result?)
    }
}
