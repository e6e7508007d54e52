//! Other repositories inside the work tree: submodules, linked work trees and plain clones.

use hermitsh_engines::git_files::linked_git_dir;
use hermitsh_kernel::{Errno, path};

use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::{Id, parse_id};

#[derive(Clone, Copy, PartialEq)]
pub enum Nested {
    /// The commit that it is at, unless it has none yet.
    At(Option<Id>),
    /// Its git directory, or a part of that, is where the sandbox cannot see.
    OutOfReach,
}

impl Nested {
    pub fn head(self) -> Option<Id> {
        if let Self::At(id) = self { id } else { None }
    }
}

impl Git {
    /// The repository whose work tree is this directory, if there is one.
    pub async fn nested(&mut self, dir: &[u8]) -> Result<Option<Nested>> {
        let dir = path::join(self.top.as_deref().unwrap_or_default(), dir);
        let link = path::join(&dir, b".git");
        let Ok(found) = self.p.lstat(&link).await else { return Ok(None) };
        let is_garbage =
            |head: Data| !head.starts_with(b"ref:") && head.get(..40).and_then(parse_id).is_none();
        let head = path::join(&link, b"HEAD");
        // An empty HEAD is what a crash leaves, so that repository is still kept.
        if self.p.lstat(&head).await.is_ok_and(|head| head.is_file())
            && self.try_read(&head).await.is_ok_and(|head| !head.is_empty() && is_garbage(head))
        {
            return Ok(None);
        } else if self.try_read(&link).await.is_err_and(|errno| errno == Errno::EACCES) {
            return Ok(Some(Nested::OutOfReach));
        } else if let Some((dir, common)) = self.repository_in(&dir).await? {
            let mut nested = Box::new(Self::new(self.p.duplicate()));
            (nested.dir, nested.common) = (dir, common);
            return Ok(Some(Nested::At(nested.head().await?.id)));
        }
        // What leads nowhere here may well lead to a repository on the host.
        let is_repository = found.is_symlink()
            || self.exists(&head).await
            || self.read(&link).await?.is_some_and(|text| linked_git_dir(&text).is_some());
        Ok(is_repository.then_some(Nested::OutOfReach))
    }

    /// The commit that the repository in this directory is at, if that can be told.
    pub async fn nested_head(&mut self, dir: &[u8]) -> Result<Option<Id>> {
        let nested = self.nested(dir).await?;
        if nested == Some(Nested::OutOfReach) {
            self.inexact(format_args!(
                "the repository at {} was passed over, as its git directory is outside the sandbox",
                dir.escape_ascii()
            ));
        }
        Ok(nested.and_then(Nested::head))
    }

    /// A repository in this directory, or anywhere under it.
    pub async fn repository_under(&mut self, top: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut pending = vec![top.to_vec()];
        while let Some(dir) = pending.pop() {
            let listing = self.listing(&cat!(dir, "/")).await?;
            if listing.iter().any(|entry| entry.name == b".git") && self.nested(&dir).await?.is_some() {
                return Ok(Some(dir));
            }
            let inner = listing.iter().filter(|entry| entry.metadata.is_dir());
            pending.extend(inner.map(|entry| cat!(dir, "/", entry.name)));
        }
        Ok(None)
    }
}
