//! The standby tree: a fallback for the standard files when the root directory is a project's.
//!
//! The standard files live in a separate tree, which only an absolute path reaches, and only where the project has
//! nothing. So listings and relative paths show the project alone, while `/dev/null` and `#!/bin/sh` work.
//!
//! A standby directory is a placeholder: a file that is made in it goes into the project, along with the directory.
//! One with the sticky bit, such as a `/tmp` in memory, keeps its files itself.
//!
//! Snapshots hold only what is beneath the root. So where the root is in the tree, temporary files go into a `tmp`
//! there, which scripts do not list until they make it themselves.

use std::borrow::Cow;

use super::View;
use super::resolve::{Follow, Found, Place, Walk};
use crate::inode::{Body, Ino, Inode, ROOT, STANDBY, Source};
use crate::tree::Tree;
use crate::{Errno, Reach, path};

const STICKY: u32 = 0o1000;

impl Inode {
    /// Whether this inode, the root's `tmp`, exists only because something was put in `/tmp`. The sticky bit marks
    /// that.
    pub fn is_unlisted_tmp(&self) -> bool {
        let is_ours =
            self.as_dir().is_some_and(|dir| !matches!(dir.source, Source::Host { is_there: true, .. }));
        is_ours && self.mode & STICKY != 0
    }
}

impl Tree {
    pub fn unlisted_tmp(&self) -> Option<Ino> {
        let ino = self.inodes.get(STANDBY).and_then(|_| self.child(ROOT, b"tmp"))?;
        self.inode(ino).ok()?.is_unlisted_tmp().then_some(ino)
    }
}

impl View {
    /// Whether a path is among the devices and commands, which a project's file of the same name must not disable.
    pub(super) fn is_reserved(&self, at: &[u8]) -> bool {
        !self.privileged && (at.starts_with(b"/dev/") || at.starts_with(b"/usr/bin/"))
    }

    pub(super) async fn resolve_with_standby(&self, mut walk: Walk<'_>) -> Result<Box<Found>, Errno> {
        make_absolute(&self.fs.read().tree, &mut walk)?;
        loop {
            let is_absolute = walk.path.starts_with(b"/");
            let found =
                if is_absolute { self.either(&mut walk).await } else { self.advance(&mut walk).await };
            if let Some(found) = found? {
                return Ok(found);
            }
        }
    }

    /// Resolves an absolute path in both the project and the standby tree. The project's file wins, unless the path is
    /// a reserved device or command.
    async fn either(&self, walk: &mut Walk<'_>) -> Result<Option<Box<Found>>, Errno> {
        let mut spare = Walk { at: Place::Tree(STANDBY), ..walk.clone() };
        let mut standard = self.advance(&mut spare).await;
        let (exists, is_dir) = match &standard {
            Ok(Some(found)) => (found.node.is_some(), found.node.as_ref().is_some_and(|(_, it)| it.is_dir())),
            other => (other.is_ok(), false),
        };
        if !exists && matches!(&standard, Ok(Some(found)) if matches!(found.dir, Place::Tree(STANDBY))) {
            standard = Err(Errno::ENOENT);
        }
        if !(exists && !is_dir && self.is_reserved(&walk.path)) {
            match self.advance(walk).await {
                Ok(Some(found)) if found.node.is_none() && exists => {}
                Err(Errno::ENOENT) => {}
                Err(Errno::ENOTDIR) if standard.is_ok() => {}
                Err(Errno::EACCES) if exists => {}
                own => return own,
            }
        }
        *walk = spare;
        standard
    }

    /// Resolves the path of a file that is to be made if it is missing.
    pub(super) async fn resolve_to_create(&self, path: &[u8], follow: Follow) -> Result<Box<Found>, Errno> {
        if self.fs.read().tree.has_standby() {
            Box::pin(self.resolve_in_project(path, follow)).await
        } else {
            self.resolve(path, follow).await
        }
    }

    async fn resolve_in_project(&self, path: &[u8], follow: Follow) -> Result<Box<Found>, Errno> {
        self.claim_tmp(path);
        let mut found = self.resolve(path, Follow::Never).await?;
        let is_link = found.node.as_ref().is_some_and(|(_, old)| old.is_symlink());
        if is_link && follow == Follow::Always && self.place_in_project(&found).is_none() {
            found = self.resolve(path, follow).await?;
        }
        let Some(at) = self.place_in_project(&found) else { return Ok(found) };
        // Permission to create the file covers its parent directories, which already appear to exist.
        let reach = if self.fs.read().tree.is_root_mounted() { Reach::Shared } else { Reach::Local };
        self.caller.permit(&at, reach)?;
        let project = Self { cwd: Place::Tree(ROOT), ..self.clone() };
        for dir in path::ancestors(&at) {
            let mode = if dir == b"/tmp" { STICKY | 0o777 } else { 0o755 };
            let dir = project.resolve(&dir[1..], Follow::Always).await?;
            let made = match (&dir.node, dir.inside()) {
                (Some(_), _) => continue,
                (None, Some(new)) => {
                    new.mount.backend.create_dir(&new.path, 0o755).await.map_err(Errno::from)
                }
                (None, None) => self.create(&dir, Body::dir(Source::Own), mode, false).map(drop),
            };
            // Another process may have made it meanwhile.
            made.or_else(|errno| if errno == Errno::EEXIST { Ok(()) } else { Err(errno) })?;
        }
        let mut own = project.resolve(&at[1..], follow).await?;
        own.trailing_slash = found.trailing_slash;
        Ok(own)
    }

    /// Turns the hidden `tmp` into an ordinary project directory when something is created at or beneath `./tmp`.
    ///
    /// Returns whether `path` is that directory itself, in which case `mkdir` has nothing left to do.
    pub(super) fn claim_tmp(&self, path: &[u8]) -> bool {
        let mut names = path::components(path).filter(|&name| name != b".");
        if path.starts_with(b"/") || !matches!(self.cwd, Place::Tree(ROOT)) || names.next() != Some(b"tmp") {
            return false;
        }
        let tree = &mut self.fs.read().tree;
        let Some(Ok(tmp)) = tree.unlisted_tmp().map(|ino| tree.inode_mut(ino)) else { return false };
        tmp.mode = 0o755;
        names.next().is_none()
    }

    /// The canonical path of a missing file in a standby placeholder directory, which must be created in the project.
    ///
    /// The embedder's new file also takes the place of a standard one.
    fn place_in_project(&self, found: &Found) -> Option<Vec<u8>> {
        let Place::Tree(dir) = found.dir else { return None };
        let is_free = found.node.as_ref().is_none_or(|(_, old)| self.privileged && !old.is_dir());
        let tree = &self.fs.read().tree;
        if !is_free || !tree.is_within(dir, STANDBY) {
            return None;
        }
        let at = path::join(&tree.path_of(dir).ok()?, &found.name);
        let top = tree.inode(tree.child(STANDBY, path::components(&at).next()?)?).ok()?;
        (top.mode & STICKY == 0 && !self.is_reserved(&at)).then_some(at)
    }
}

/// A walk from a standby directory starts again at the root, since the project may have that directory by now.
fn make_absolute(tree: &Tree, walk: &mut Walk<'_>) -> Result<(), Errno> {
    let Place::Tree(dir) = walk.at else { return Ok(()) };
    if tree.is_within(dir, STANDBY) {
        let cwd = tree.path_of(dir)?;
        let (mut base, mut rest) = (&cwd[..], &walk.path[..]);
        while let Some(after) = rest.strip_prefix(b"../") {
            (base, rest) = (path::dirname(base), after);
        }
        (walk.at, walk.path) = (Place::Tree(ROOT), Cow::Owned(path::join(base, rest)));
    }
    Ok(())
}
