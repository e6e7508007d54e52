//! Operations that change no file.

use super::resolve::{Follow, Node, Place};
use super::{READ, SEARCH, View};
use crate::inode::Body;
use crate::metadata::blocks_for;
use crate::{Errno, Metadata};

/// One name in a directory.
#[derive(Clone, Debug)]
pub struct DirEntry {
    /// The name.
    pub name: Vec<u8>,
    /// What `lstat` would say of it.
    pub metadata: Metadata,
}

impl View {
    /// Describes a file. For a path such as `/dev/fd/N`, the inner `Err` holds the descriptor's number instead.
    pub async fn look_up(&self, path: &[u8], follow: bool) -> Result<Result<Metadata, u32>, Errno> {
        let found = self.resolve(path, if follow { Follow::Always } else { Follow::IfSlash }).await?;
        Ok(match found.node.ok_or(Errno::ENOENT)? {
            (Node::Descriptor(fd), _) => Err(fd),
            (_, metadata) => Ok(metadata),
        })
    }

    /// A synchronous fast path for [`View::look_up`]. Returns `None` for a directory, or if a load or a backend is
    /// needed.
    pub fn look_up_now(&self, path: &[u8], follow: bool) -> Option<Result<Metadata, Errno>> {
        let follow = if follow { Follow::Always } else { Follow::IfSlash };
        Some(self.resolve_now(&self.fs.read(), path, follow)?.map(|(_, metadata)| metadata))
    }

    /// A fast path that calls `look` on a file of 1 to 256 bytes in the tree, under the filesystem's lock. Returns
    /// `None` for anything else. Read permission and the guards are not checked.
    pub fn with_small_file<T>(&self, path: &[u8], look: impl FnOnce(&Metadata, &[u8]) -> T) -> Option<T> {
        let state = self.fs.read();
        let (ino, metadata) = self.resolve_now(&state, path, Follow::Always)?.ok()?;
        let Body::File(data) = &state.tree.inode(ino).ok()?.body else { return None };
        let (_, page) = Some(data).filter(|data| data.size() <= 256)?.pages().next()?;
        page.with(|bytes| (bytes.len() as u64 == data.size()).then(|| look(&metadata, bytes))).ok()?
    }

    /// The length of a file, loading it if it is lazy and that is the only way to know.
    pub async fn exact_size(&self, metadata: &Metadata) -> Result<u64, Errno> {
        let Some(lazy) = &metadata.unloaded else { return Ok(metadata.size) };
        Box::pin(lazy.load(self.fs.budget()))
            .await
            .map_err(|error| self.failed_load(b"a lazy file", error))?;
        Ok(lazy.size().unwrap_or(0))
    }

    /// `metadata` with its [exact size](View::exact_size), and the blocks that go with that.
    pub async fn measured(&self, metadata: &Metadata) -> Result<Metadata, Errno> {
        if metadata.size_is_known() {
            return Ok(metadata.clone());
        }
        let size = self.exact_size(metadata).await?;
        Ok(Metadata { size, blocks: blocks_for(size), unloaded: None, ..metadata.clone() })
    }

    /// The entries of a directory in name order, without `.` and `..`.
    pub async fn read_dir(&self, path: &[u8]) -> Result<Vec<DirEntry>, Errno> {
        let (node, metadata) = self.resolve(path, Follow::Always).await?.node.ok_or(Errno::ENOENT)?;
        if !metadata.is_dir() {
            return Err(Errno::ENOTDIR);
        }
        self.require(&metadata, READ)?;
        self.list(&node).await
    }

    fn list_tree(&self, dir: crate::inode::Ino) -> Result<Vec<DirEntry>, Errno> {
        let tree = &self.fs.read().tree;
        let describe = |(name, &ino): (&crate::inode::Name, _)| {
            Ok(DirEntry { name: name.to_vec(), metadata: tree.inode(ino)?.metadata(ino) })
        };
        let hidden = tree.unlisted_tmp().filter(|_| !self.privileged);
        tree.dir(dir)?.entries.iter().filter(|(_, ino)| Some(**ino) != hidden).map(describe).collect()
    }

    pub(super) async fn list(&self, node: &Node) -> Result<Vec<DirEntry>, Errno> {
        match node {
            Node::Tree(ino) => {
                self.ensure_listed(*ino).await?;
                self.list_tree(*ino)
            }
            Node::Mounted(dir) => {
                let listed = dir.mount.backend.list(&dir.path).await?;
                let describe = |(name, stat): (Vec<u8>, crate::Stat)| DirEntry {
                    metadata: stat.metadata(dir.root, &crate::path::join(&dir.path, &name)),
                    name,
                };
                let mut entries: Vec<_> = listed.into_iter().map(describe).collect();
                entries.sort_by(|a, b| a.name.cmp(&b.name));
                entries.dedup_by(|a, b| a.name == b.name);
                Ok(entries)
            }
            Node::Descriptor(_) => Err(Errno::ENOTDIR),
        }
    }

    /// The target of a symbolic link.
    pub async fn read_link(&self, path: &[u8]) -> Result<Vec<u8>, Errno> {
        match self.resolve(path, Follow::IfSlash).await?.existing()? {
            (Node::Mounted(link), metadata) if metadata.is_symlink() => {
                Ok(link.mount.backend.read_link(&link.path).await?)
            }
            (Node::Tree(ino), _) => match &self.fs.read().tree.inode(*ino)?.body {
                Body::Symlink(target) => Ok(target.to_vec()),
                _ => Err(Errno::EINVAL),
            },
            _ => Err(Errno::EINVAL),
        }
    }

    /// The absolute path of an existing file, with no symbolic link, `.` or `..` in it.
    pub async fn canonicalize(&self, path: &[u8]) -> Result<Vec<u8>, Errno> {
        let found = self.resolve(path, Follow::Always).await?;
        found.existing()?;
        self.path_of(&found)
    }

    /// Whether the file is on a mount that takes no changes.
    pub async fn is_read_only(&self, path: &[u8]) -> bool {
        let found = self.resolve(path, Follow::Always).await;
        found.ok().and_then(|found| found.inside()).is_some_and(|inside| !inside.mount.writable)
    }

    /// Whether the file is on a mount that others can see and change.
    pub async fn is_shared(&self, path: &[u8]) -> bool {
        let found = self.resolve(path, Follow::Always).await;
        found.ok().and_then(|found| found.inside()).is_some_and(|inside| inside.mount.writable)
    }

    /// The canonical path of the working directory, unless that has been removed.
    pub fn cwd(&self) -> Result<Vec<u8>, Errno> {
        self.path_of_place(&self.cwd)
    }

    /// Changes the working directory.
    pub async fn chdir(&mut self, path: &[u8]) -> Result<(), Errno> {
        let (node, metadata) = self.resolve(path, Follow::Always).await?.node.ok_or(Errno::ENOENT)?;
        let place = match node {
            Node::Tree(ino) if metadata.is_dir() => Place::Tree(ino),
            Node::Mounted(inside) if metadata.is_dir() => Place::Mounted(inside),
            _ => return Err(Errno::ENOTDIR),
        };
        self.require(&metadata, SEARCH)?;
        (self.cwd, self.graft) = (place, None);
        Ok(())
    }
}
