//! The work trees of a repository, and the branches that they are using.

use bstr::ByteSlice;
use hermitsh_kernel::path;

use crate::bytes::trim_end;
use crate::fail::Result;
use crate::refs::{Resolved, plain};
use crate::repo::Git;

#[derive(Clone)]
pub struct WorkTree {
    /// Its git directory.
    pub dir: Vec<u8>,
    pub place: Vec<u8>,
    pub is_main: bool,
    pub is_bare: bool,
    /// It is somewhere on the host that no mount shows, so it only seems to be missing.
    pub is_out_of_reach: bool,
}

/// A work tree that is using a branch.
pub struct User {
    /// Its git directory.
    pub dir: Vec<u8>,
    pub place: Vec<u8>,
    /// What is being done to the branch, if it is not simply checked out: `rebased` or `bisected`.
    pub operation: Option<&'static str>,
}

impl Git {
    /// The linked work tree whose git directory is `dir`, if that names one.
    pub async fn linked_tree(&mut self, dir: Vec<u8>) -> Option<WorkTree> {
        let file = cat!(dir, "/gitdir");
        let text = self.try_read(&file).await.ok()?;
        let named = Some(trim_end(&text)).filter(|named| !named.is_empty())?;
        let link = self.p.named_from(&dir, named);
        let is_out_of_reach = !self.exists(&link).await
            && self.p.fs().is_from_host(&file).await
            && self.p.named_on_host(&dir, named).is_none_or(|at| self.p.path_from_host(&at, &dir).is_none());
        let place = link.strip_suffix(b"/.git").unwrap_or(&link).to_vec();
        Some(WorkTree { dir, place, is_main: false, is_bare: false, is_out_of_reach })
    }

    /// The main work tree, or the bare repository, and then the linked ones by their paths.
    pub async fn work_trees(&mut self) -> Result<Vec<WorkTree>> {
        let mut trees = Vec::new();
        for entry in self.p.fs().read_dir(&self.path("worktrees")).await.unwrap_or_default() {
            self.p.tick().await;
            trees.extend(Box::pin(self.linked_tree(self.path(cat!("worktrees/", entry.name)))).await);
        }
        trees.sort_by(|a, b| a.place.cmp(&b.place));
        let common = self.real_path(&self.common).await;
        let place = common.strip_suffix(b"/.git").unwrap_or(&common).to_vec();
        let is_bare = self.config.flag("core.bare").unwrap_or(self.top.is_none() && place == common);
        let is_bare = is_bare && (self.top.is_none() || self.dir != self.common);
        trees.insert(
            0,
            WorkTree { dir: self.common.clone(), place, is_main: true, is_bare, is_out_of_reach: false },
        );
        Ok(trees)
    }

    /// Where a work tree's `HEAD` leads.
    pub async fn head_of(&self, tree: &WorkTree) -> Result<Resolved> {
        let mut other = Box::new(Self::new(self.p.duplicate()));
        (other.dir, other.common) = (tree.dir.clone(), self.common.clone());
        Box::pin(other.head()).await
    }

    /// Each branch that is in use, by its full name.
    pub async fn branches_in_use(&mut self) -> Result<Vec<(Vec<u8>, User)>> {
        let signs = [
            ("HEAD", None),
            ("rebase-merge/head-name", Some("rebased")),
            ("rebase-apply/head-name", Some("rebased")),
            ("rebase-merge/update-refs", Some("rebased")),
            ("BISECT_START", Some("bisected")),
        ];
        let mut users = Vec::new();
        for WorkTree { dir, place, .. } in self.work_trees().await?.iter().filter(|tree| !tree.is_bare) {
            for (name, operation) in signs {
                let file = path::join(dir, name.as_bytes());
                let text = match self.p.fs().read_link(&file).await {
                    Ok(target) => target,
                    Err(_) => self.read(&file).await?.unwrap_or_default().to_vec(),
                };
                for line in text.lines().map(|line| line.strip_prefix(b"ref:").unwrap_or(line).trim_ascii()) {
                    let full =
                        if name == "BISECT_START" { cat!("refs/heads/", plain(line)) } else { cat!(line) };
                    if full.starts_with(b"refs/") {
                        self.charge(dir.len() + place.len())?;
                        users.push((full, User { dir: dir.clone(), place: place.clone(), operation }));
                    }
                }
            }
        }
        Ok(users)
    }

    /// The work trees that are using a branch.
    pub async fn branch_users(&mut self, full: &[u8]) -> Result<Vec<User>> {
        let mark = self.charged();
        let all = Box::pin(self.branches_in_use()).await?;
        self.release(mark);
        Ok(all.into_iter().filter(|(name, _)| name == full).map(|(_, user)| user).collect())
    }

    /// The other work tree that is using this branch.
    pub async fn other_checkout(&mut self, full: &[u8]) -> Result<Option<Vec<u8>>> {
        let users = self.branch_users(full).await?;
        Ok(users.into_iter().find(|user| user.dir != self.dir).map(|user| user.place))
    }

    /// The work tree, this or another, that is using this branch.
    pub async fn any_checkout(&mut self, full: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.branch_users(full).await?.into_iter().next().map(|user| user.place))
    }
}
