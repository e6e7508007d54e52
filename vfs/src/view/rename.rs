//! `rename`, which changes every path beneath a directory at once.

use super::View;
use super::resolve::{Follow, Found, Node, Place};
use crate::fs::State;
use crate::inode::{Ino, Source};
use crate::overlay::Intent;
use crate::tree::entry_cost;
use crate::{Errno, Kind, path};

impl View {
    /// Moves a file or directory, replacing a file or an empty directory at `to`.
    pub async fn rename(&self, from: &[u8], to: &[u8]) -> Result<(), Errno> {
        let source = self.resolve(from, Follow::Never).await?;
        let target = match source.node {
            Some(_) => self.resolve_to_create(to, Follow::Never).await?,
            None => self.resolve(to, Follow::Never).await?,
        };
        let (node, moved) = source.existing()?;
        let mount_of = |found: &Found| match &found.dir {
            Place::Tree(_) => None,
            Place::Mounted(dir) => Some(dir.root),
        };
        let is_mount_point = |found: &Found| found.inside().is_some_and(|inside| inside.path.is_empty());
        if mount_of(&source) != mount_of(&target) {
            return Err(Errno::EXDEV);
        } else if [&source, &target].iter().any(|found| found.name.is_empty() || is_mount_point(found)) {
            return Err(Errno::EBUSY);
        } else if !moved.is_dir() && (source.trailing_slash || target.trailing_slash) {
            return Err(Errno::ENOTDIR);
        }
        let (old, new) = (self.path_of(&source)?, self.path_of(&target)?);
        let is_beneath =
            |inner: &[u8], outer: &[u8]| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with(b"/"));
        match &target.node {
            _ if is_beneath(&new, &old) => return Err(Errno::EINVAL),
            _ if is_beneath(&old, &new) => return Err(Errno::ENOTEMPTY),
            Some((_, replaced)) if replaced.is_same_file(moved) => return Ok(()),
            _ => {}
        }
        self.require_writable_parent(&source).await?;
        self.require_writable_parent(&target).await?;
        match &target.node {
            Some((_, replaced)) if replaced.is_dir() && !moved.is_dir() => return Err(Errno::EISDIR),
            Some((_, replaced)) if !replaced.is_dir() && moved.is_dir() => return Err(Errno::ENOTDIR),
            Some((Node::Tree(ino), replaced)) if replaced.is_dir() => self.ensure_listed(*ino).await?,
            _ => {}
        }
        let beneath = if moved.is_dir() { Box::pin(self.paths_beneath(&old)).await? } else { Vec::new() };
        let moves = || beneath.iter().map(|(rest, ..)| (path::join(&old, rest), path::join(&new, rest)));
        let inside = target.inside();
        self.screen_replacing(&target).await?;
        self.screen_naming((node, moved.kind), [&old, &new], inside.as_ref()).await?;
        for ((rest, node, kind), (old, new)) in beneath.iter().zip(moves()) {
            self.caller.proceed()?;
            let inside = inside.as_ref().map(|dir| dir.child(rest));
            self.screen_naming((node, *kind), [&old, &new], inside.as_ref()).await?;
        }
        self.authorize_change(&source, Intent::Keep)?;
        self.authorize_change(&target, Intent::Write)?;

        if let (Node::Mounted(from), Some(to)) = (node, inside) {
            for ((rest, ..), (old, new)) in beneath.iter().zip(moves()) {
                self.permit_shared(&from.child(rest), &old, false)?;
                self.permit_shared(&to.child(rest), &new, false)?;
            }
            to.mount.backend.rename(&from.path, &to.path).await?;
            self.changed_mounted(&old, true, false);
            self.changed_mounted(&new, target.node.is_some(), true);
            self.note_upheaval(moved.is_dir());
            for (old, new) in moves() {
                self.changed_mounted(&old, true, false);
                self.changed_mounted(&new, false, true);
            }
            return Ok(());
        }
        let (&Place::Tree(from_dir), &Place::Tree(to_dir)) = (&source.dir, &target.dir) else {
            return Err(Errno::EXDEV);
        };
        for path in moves().flat_map(<[_; 2]>::from) {
            self.caller.proceed()?;
            self.check_budget(path.len())?;
            self.authorize_and_record_as(&path, Intent::Keep, true)?;
        }
        self.check_budget(entry_cost(&target.name))?;
        self.fs.write(|state| {
            self.move_name(state, (from_dir, &source.name), (to_dir, &target.name))?;
            // The moved directories now hold only the sandbox's entries, so they stop following the host.
            for at in moves().map(|(_, new)| new).chain([new.clone()]) {
                if let Some(ino) = state.tree.ino_at(&at)
                    && state.tree.dir(ino).is_ok_and(|dir| matches!(dir.source, Source::Host { .. }))
                {
                    state.tree.dir_mut(ino)?.source = Source::Own;
                }
            }
            Ok::<_, Errno>(())
        })?;
        self.removed(&old);
        moves().for_each(|(old, _)| self.removed(&old));
        Ok(())
    }

    fn move_name(&self, state: &mut State, from: (Ino, &[u8]), to: (Ino, &[u8])) -> Result<(), Errno> {
        let ino = state.tree.child(from.0, from.1).ok_or(Errno::ENOENT)?;
        state.tree.dir(to.0)?;
        if state.tree.is_within(to.0, ino) {
            return Err(Errno::EINVAL);
        }
        match state.tree.child(to.0, to.1) {
            Some(replaced) if replaced == ino => return Ok(()),
            Some(replaced) if state.tree.dir(replaced).is_ok_and(|dir| !dir.entries.is_empty()) => {
                return Err(Errno::ENOTEMPTY);
            }
            Some(replaced) => {
                let old = state.tree.inode(replaced)?.clone();
                if old.as_dir().is_none() {
                    state.tree.inode_mut(ino)?.inherit_origin(&old);
                }
                self.remove_name(state, to.0, to.1)?;
                state.collect(replaced);
            }
            None => {}
        }
        self.remove_name(state, from.0, from.1)?;
        state.tree.inode_mut(to.0)?.touch(self.caller.now());
        state.tree.link(to.0, to.1.into(), ino)
    }

    /// Everything under a directory, with its path from there. Directories are listed, and no file is loaded.
    async fn paths_beneath(&self, top: &[u8]) -> Result<Vec<(Vec<u8>, Node, Kind)>, Errno> {
        let found = self.clone().privileged().resolve(top, Follow::Never).await?;
        let mut pending = vec![(found.node.ok_or(Errno::ENOENT)?.0, Vec::new())];
        let (mut paths, mut bytes) = (Vec::new(), 0);
        while let Some((dir, prefix)) = pending.pop() {
            self.caller.proceed()?;
            for entry in self.list(&dir).await? {
                let path = path::join(&prefix, &entry.name);
                bytes += entry_cost(&path);
                self.check_budget(bytes)?;
                let node = match &dir {
                    Node::Mounted(inside) => Node::Mounted(inside.child(&entry.name)),
                    _ => Node::Tree(entry.metadata.inode),
                };
                if entry.metadata.is_dir() {
                    pending.push((node.clone(), path.clone()));
                }
                paths.push((path, node, entry.metadata.kind));
            }
        }
        Ok(paths)
    }
}
