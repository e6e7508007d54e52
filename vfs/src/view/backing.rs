//! The backend's file behind a path, for a program that shares that file with the host's programs.

use std::sync::Arc;

use super::View;
use super::resolve::{Follow, Node, Place};
use crate::inode::{Body, Source};
use crate::{Backend, Errno, Version};

/// The file of a backend whose contents a path shows.
pub struct Backing {
    /// The backend.
    pub backend: Arc<dyn Backend>,
    /// The file's path within the backend.
    pub path: Vec<u8>,
    /// Whether writes reach the backend's file. If not, they go to a copy in the sandbox.
    pub is_shared: bool,
}

impl View {
    /// The backend's file that `path` shows, or `None` if the contents there are the sandbox's own.
    pub async fn backing(&self, path: &[u8]) -> Result<Option<Backing>, Errno> {
        let found = self.resolve(path, Follow::Always).await?;
        let ino = match &found.existing()?.0 {
            Node::Tree(ino) => *ino,
            Node::Mounted(inside) => {
                let (backend, path) = (inside.mount.backend.clone(), inside.path.clone());
                return Ok(Some(Backing { backend, path, is_shared: true }));
            }
            Node::Descriptor(_) => return Ok(None),
        };
        let at = self.path_of(&found)?;
        let (lower, inode, base) = {
            let tree = &self.fs.read().tree;
            let Some(lower) = tree.lower_of(&at).cloned() else { return Ok(None) };
            (lower, tree.inode(ino)?.clone(), tree.changed.get(&at).cloned().flatten())
        };
        let path = lower.inner(&at).to_vec();
        let is_hosts = match (inode.hosted(), &inode.body, base) {
            (Some((from, ..)), ..) => from == at,
            // It was copied, as for `touch`, and neither side has written it since.
            (None, Body::File(data), Some(base)) => {
                lower.backend.stat(&path).await.is_ok_and(|now| Version::of(&now) == base.version)
                    && base.contents.as_ref() == Some(data)
            }
            _ => false,
        };
        Ok(is_hosts.then(|| Backing { backend: lower.backend.clone(), path, is_shared: false }))
    }

    /// Refreshes `path` in a copy-on-write mount, if the host has changed it since it was listed in this call.
    pub async fn renew(&self, path: &[u8]) -> Result<(), Errno> {
        let found = self.resolve(path, Follow::Never).await?;
        let (&Place::Tree(dir), at) = (&found.dir, self.path_of(&found)?) else { return Ok(()) };
        let (lower, listed) = {
            let tree = &self.fs.read().tree;
            let lower = tree.lower_of(&at).filter(|_| !tree.changed.contains_key(&at));
            let Some(lower) = lower.cloned() else { return Ok(()) };
            (lower, tree.at(&at).and_then(|inode| Some(inode.hosted()?.1)))
        };
        if lower.backend.stat(lower.inner(&at)).await.ok().map(|now| Version::of(&now)) == listed {
            return Ok(());
        }
        self.fs.write(|state| {
            if let Source::Host { listed, .. } = &mut state.tree.dir_mut(dir)?.source {
                *listed = 0;
            }
            Ok::<_, Errno>(())
        })?;
        self.ensure_listed(dir).await
    }
}
