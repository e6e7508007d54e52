//! Putting local changes aside for the length of a merge or a rebase.

use hermitsh_kernel::BoxFuture;

use crate::fail::Result;
use crate::repo::Git;

const IS_SAFE: &str =
    "\nYour changes are safe in the stash.\nYou can run \"git stash pop\" or \"git stash drop\" at any time.";

impl Git {
    /// Takes the local changes away, if there are any, and notes their stash in the file `name`.
    pub fn begin_autostash<'a>(&'a mut self, name: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if let Some(stash) = self.stash_changes(name).await? {
                say!(self, "Created autostash: ", self.short(stash).await?, "\n");
            }
            Ok(())
        })
    }

    /// Brings back the changes that the file `name` notes. They are listed as a stash if that fails or is not wanted.
    pub fn end_autostash<'a>(&'a mut self, name: &'a str, applies: bool) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(stash) = self.state_id(name).await? else { return Ok(()) };
            let outcome = if applies {
                self.run_git_silently(words!["stash", "apply", "-q", stash]).await
            } else {
                Ok(1)
            };
            if matches!(outcome, Ok(0)) {
                tell!(self, "Applied autostash.");
            } else if self.run_git(words!["stash", "store", "-m", "autostash", "-q", stash], &[]).await? != 0
            {
                die!("cannot store ", stash);
            } else if applies {
                tell!(self, "Applying autostash resulted in conflicts.", IS_SAFE);
            } else {
                tell!(self, "Autostash exists; creating a new stash entry.", IS_SAFE);
            }
            self.drop_state(&[name]).await?;
            outcome.map(drop)
        })
    }
}
