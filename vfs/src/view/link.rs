//! Making hard and symbolic links, also in place of a file.
//!
//! A link replaces a file atomically, so a failure leaves the file in place. Permission is asked only for the path that
//! was requested, never for a temporary name.

use super::View;
use super::resolve::{Follow, Found, Inside, Node, Place};
use crate::backend::Answer;
use crate::inode::Body;
use crate::overlay::Intent;
use crate::tree::entry_cost;
use crate::{Errno, USER_ID};

impl View {
    /// Makes a symbolic link at `path`.
    pub async fn symlink(&self, target: &[u8], path: &[u8]) -> Result<(), Errno> {
        self.make_symlink(target, path, false).await
    }

    /// Makes a symbolic link at `path`, in place of anything there but a directory.
    pub async fn replace_with_symlink(&self, target: &[u8], path: &[u8]) -> Result<(), Errno> {
        self.make_symlink(target, path, true).await
    }

    /// Makes `to` a hard link to the file at `from`. A symbolic link at `from` is not followed.
    pub async fn link(&self, from: &[u8], to: &[u8]) -> Result<(), Errno> {
        self.make_link(from, to, false).await
    }

    /// Makes `to` a hard link to the file at `from`, replacing anything at `to` except a directory.
    pub async fn replace_with_link(&self, from: &[u8], to: &[u8]) -> Result<(), Errno> {
        self.make_link(from, to, true).await
    }

    /// Resolves the path of a new link, and asks permission to create it.
    async fn place_for_link(&self, path: &[u8], replace: bool) -> Result<(Box<Found>, Vec<u8>), Errno> {
        if !replace {
            return self.vacancy(path, false).await;
        }
        let found = self.resolve_to_create(path, Follow::Never).await?;
        match &found.node {
            None => return self.vacancy(path, false).await,
            Some((_, old)) if old.is_dir() => return Err(Errno::EISDIR),
            Some(_) if found.trailing_slash => return Err(Errno::ENOTDIR),
            Some(_) => self.require_writable_parent(&found).await?,
        }
        let path = self.authorize_change(&found, Intent::Write)?;
        Ok((found, path))
    }

    async fn make_symlink(&self, target: &[u8], path: &[u8], replace: bool) -> Result<(), Errno> {
        match target.len() {
            0 => return Err(Errno::ENOENT),
            4096.. => return Err(Errno::ENAMETOOLONG),
            _ => {}
        }
        let (found, path) = self.place_for_link(path, replace).await?;
        let Some(new) = found.inside() else {
            return self.create(&found, Body::Symlink(target.into()), 0o777, replace).map(drop);
        };
        let at = self.first_name(&found, &new);
        let made = self.settle_link(new.mount.backend.symlink(target, &at), &at, &new).await;
        if made == Err(Errno::EPERM) && !crate::path::stays_inside(target, &at) {
            self.caller.link_refused(&path);
        }
        made?;
        self.changed_mounted(&path, found.node.is_some(), true);
        Ok(())
    }

    async fn make_link(&self, from: &[u8], to: &[u8], replace: bool) -> Result<(), Errno> {
        let source = self.resolve(from, Follow::IfSlash).await?;
        let (node, metadata) = source.existing()?;
        let (found, path) = self.place_for_link(to, replace).await?;
        if metadata.is_dir() || metadata.owner != USER_ID {
            return Err(Errno::EPERM);
        } else if found.node.as_ref().is_some_and(|(_, old)| old.is_same_file(metadata)) {
            return Ok(());
        }
        self.screen_naming((node, metadata.kind), [&self.path_of(&source)?, &path], found.inside().as_ref())
            .await?;
        match (node, found.inside(), &found.dir) {
            (Node::Tree(ino), None, &Place::Tree(dir)) => {
                // The new name could be used to write the file, so its old name must be writable too.
                self.authorize_change(&source, Intent::Keep)?;
                self.check_budget(entry_cost(&found.name))?;
                self.fs.write(|state| {
                    state.tree.inode_mut(*ino)?.changed = self.caller.now();
                    let is_replaced = |old: &_| replace && old != ino && state.tree.dir(*old).is_err();
                    if let Some(old) = state.tree.child(dir, &found.name).filter(is_replaced) {
                        let is_from_jail = state.tree.inode(old)?.marks.is_from_jail;
                        state.tree.inode_mut(*ino)?.marks.is_from_jail &= is_from_jail;
                        self.remove_name(state, dir, &found.name)?;
                        state.collect(old);
                    }
                    self.add_name(state, &found, *ino)
                })
            }
            (Node::Mounted(old), Some(new), _) if old.root == new.root => {
                self.authorize_change(&source, Intent::Keep)?;
                let at = self.first_name(&found, &new);
                self.settle_link(new.mount.backend.hard_link(&old.path, &at), &at, &new).await?;
                self.changed_mounted(&path, found.node.is_some(), true);
                Ok(())
            }
            _ => Err(Errno::EXDEV),
        }
    }

    /// The path at which to create a link in a mount: its final path, or a temporary one if it replaces a file.
    fn first_name(&self, found: &Found, new: &Inside) -> Vec<u8> {
        if found.node.is_some() { self.scratch_beside(&new.path) } else { new.path.clone() }
    }

    /// Waits for a link to be created at `at`, then renames it to its final path if `at` was temporary.
    async fn settle_link(&self, making: Answer<'_, ()>, at: &[u8], new: &Inside) -> Result<(), Errno> {
        making.await?;
        if at != new.path
            && let Err(error) = new.mount.backend.rename(at, &new.path).await
        {
            // The first error is the one to report.
            let _ = new.mount.backend.remove_file(at).await;
            return Err(error.into());
        }
        Ok(())
    }
}
