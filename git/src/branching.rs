//! Making branches, and what the commands that move between them share.

use bstr::ByteSlice;

use crate::fail::Result;
use crate::refs::{is_valid, plain};
use crate::repo::Git;
use crate::store::{Id, Kind};

/// A work tree that is using a branch.
pub struct User {
    /// Its git directory.
    pub dir: Vec<u8>,
    pub place: Vec<u8>,
    /// What is being done to the branch, if it is not simply checked out: `rebased` or `bisected`.
    pub operation: Option<&'static str>,
}

impl Git {
    /// The full name of a branch that is to be made.
    pub fn new_branch_name(&self, name: &[u8]) -> Result<Vec<u8>> {
        let full = cat!("refs/heads/", name);
        if name.starts_with(b"-") || name == b"HEAD" || !is_valid(&full) {
            let hint = "\nhint: See `man git check-ref-format`\nhint: Disable this message with \"git config advice.refSyntax false\"";
            die!(
                "'",
                name,
                "' is not a valid branch name",
                if self.advises("refsyntax") { hint } else { "" }
            );
        }
        Ok(full)
    }

    /// The git directory and the place of each work tree.
    async fn work_trees(&mut self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let mut trees = Vec::from_iter(self.top.clone().map(|top| (self.dir.clone(), top)));
        if self.dir != self.common && self.config.flag("core.bare") != Some(true) {
            trees.push((
                self.common.clone(),
                self.common.strip_suffix(b"/.git").unwrap_or(&self.common).to_vec(),
            ));
        }
        for entry in self.p.fs().read_dir(&self.path("worktrees")).await.unwrap_or_default() {
            let dir = self.path(cat!("worktrees/", entry.name));
            if let Some(link) = self.read(&cat!(dir, "/gitdir")).await?.filter(|_| dir != self.dir) {
                let link = self.p.named_from(&dir, link.trim_ascii());
                trees.push((dir, hermitsh_kernel::path::dirname(&link).to_vec()));
            }
        }
        Ok(trees)
    }

    /// The work trees that are using a branch.
    pub async fn branch_users(&mut self, full: &[u8]) -> Result<Vec<User>> {
        let (mut users, link) = (Vec::new(), cat!("ref: ", full));
        let signs = [
            ("HEAD", &link[..], None),
            ("rebase-merge/head-name", full, Some("rebased")),
            ("rebase-apply/head-name", full, Some("rebased")),
            ("BISECT_START", plain(full), Some("bisected")),
        ];
        for (dir, place) in self.work_trees().await? {
            for (file, sign, operation) in signs {
                if self.read(&cat!(dir, "/", file)).await?.is_some_and(|text| text.trim_ascii() == sign) {
                    users.push(User { dir, place, operation });
                    break;
                }
            }
        }
        Ok(users)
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

    /// Has a branch follow `start`, if that is a branch. A local one is followed only if `insists`.
    pub async fn track(&mut self, branch: &[u8], start: &[u8], insists: bool, quiet: bool) -> Result<bool> {
        let Some(name) = self.full_ref_name(start).await? else { return Ok(false) };
        let name = self.resolve_ref(&name).await?.name;
        let (remote, merge) = match self.origin_of(&name) {
            Some(origin) if insists || self.config.flag("branch.autosetupmerge") != Some(false) => origin,
            None if insists && name.starts_with(b"refs/heads/") => (cat!("."), name.clone()),
            _ => return Ok(false),
        };
        self.set_config(&cat!("branch.", branch, ".remote"), Some(&remote)).await?;
        self.set_config(&cat!("branch.", branch, ".merge"), Some(&merge)).await?;
        if !quiet {
            say!(self, "branch '", branch, "' set up to track '", plain(&name), "'.\n");
        }
        Ok(true)
    }

    /// Makes a branch, or moves it, to `id`, which the user called `start`.
    pub async fn make_branch(
        &mut self,
        name: &[u8],
        id: Id,
        start: &[u8],
        track: Option<bool>,
        quiet: bool,
    ) -> Result<()> {
        let full = self.new_branch_name(name)?;
        let how = if self.ref_id(&full).await?.is_some() { "Reset to " } else { "Created from " };
        if track == Some(true)
            && self.full_ref_name(start).await?.is_none_or(|name| name.starts_with(b"refs/tags/"))
        {
            die!("cannot set up tracking information; starting point '", start, "' is not a branch");
        }
        self.set_ref(&full, id, &cat!("branch: ", how, start)).await?;
        if track != Some(false) {
            Box::pin(self.track(name, start, track.is_some(), quiet)).await?;
        }
        Ok(())
    }

    /// `HEAD detached at v1`, from the last checkout in HEAD's log.
    pub async fn detachment(&mut self, head: Option<Id>) -> Result<Option<Vec<u8>>> {
        let log = self.reflog(b"HEAD").await?;
        let last = log.iter().rev().find_map(|entry| {
            Some((
                entry.message.strip_prefix(b"checkout: moving from ")?.split_once_str(" to ")?.1,
                entry.new,
            ))
        });
        let Some((target, id)) = last else { return Ok(None) };
        let name = match &self.expand_ref(target).await?[..] {
            [(name, tip)] if target != b"HEAD" && self.peel(*tip, Some(Kind::Commit)).await? == Some(id) => {
                if name.starts_with(b"refs/heads/") { name } else { plain(name) }.to_vec()
            }
            _ => self.short(id).await?.into(),
        };
        Ok(Some(cat!("HEAD detached ", if head == Some(id) { "at " } else { "from " }, name)))
    }
}
