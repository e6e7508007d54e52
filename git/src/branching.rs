//! Making branches, and what the commands that move between them share.

use bstr::ByteSlice;

use crate::fail::Result;
use crate::refs::{is_valid, plain};
use crate::repo::Git;
use crate::store::{Id, Kind};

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

    /// Renames a reference that is at `id`, or copies it, with its log.
    pub async fn move_ref(&mut self, from: &[u8], to: &[u8], id: Id, copies: bool, why: &[u8]) -> Result<()> {
        let log = self.read(&self.path(cat!("logs/", from))).await?;
        // The old name goes first, since the new one may be under it. It comes back if that fails.
        if !copies {
            self.delete_ref(from).await?;
        }
        let free = self.check_ref_is_free(to).await;
        let name = if free.is_ok() { to } else { from };
        // An empty directory may be left from references that were under this name.
        let _ = self.p.fs().rmdir(&self.path(name)).await;
        self.write(&self.path(name), &cat!(id, "\n"), 0o666).await?;
        if let Some(log) = log {
            self.write(&self.path(cat!("logs/", name)), &log, 0o666).await?;
        }
        free?;
        self.log_ref(to, Some(id), id, why).await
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
