//! What merge, cherry-pick, revert and rebase share. They keep their state in git's own files, so that either git can
//! finish what the other began.

pub mod author;
mod autostash;
pub mod pick;
pub mod todo;

use bstr::ByteSlice;
use hermitsh_engines::git_files::program_lines;
use hermitsh_kernel::{BoxFuture, View, path};

use crate::fail::Result;
use crate::repo::Git;
use crate::store::Id;

const MERGE_FILES: [&str; 5] = ["MERGE_HEAD", "MERGE_RR", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE"];

/// The file that notes the changes which a merge has put aside.
pub const AUTOSTASH: &str = "MERGE_AUTOSTASH";

impl Git {
    /// Writes a file of the git directory.
    pub fn put_state<'a>(&'a mut self, name: &'a str, bytes: &'a [u8]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let view = self.vouch_for(name, bytes);
            let written = self.write(&self.path(name), bytes, 0o666).await;
            *self.p.fs_mut() = view;
            written
        })
    }

    /// Lets git keep a stopped operation in a read-write mount, if it names no program. Gives the view that it had.
    fn vouch_for(&mut self, name: &str, bytes: &[u8]) -> View {
        let view = self.p.fs().clone();
        if program_lines(path::basename(name.as_bytes()), bytes).next().is_none() {
            *self.p.fs_mut() = view.clone().vouching();
        }
        view
    }

    pub fn has_state<'a>(&'a self, name: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async move { self.exists(&self.path(name)).await })
    }

    /// The object that a file of the git directory names.
    pub fn state_id<'a>(&'a mut self, name: &'a str) -> BoxFuture<'a, Result<Option<Id>>> {
        Box::pin(
            async move { Ok(self.read_state(name).await?.and_then(|text| crate::store::parse_id(&text))) },
        )
    }

    /// Removes those of these files and directories that the git directory has.
    pub fn drop_state<'a>(&'a mut self, names: &'a [&str]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for name in names {
                if self.has_state(name).await {
                    let view = self.vouch_for(name, b"");
                    let removed = self.remove_all(&self.path(name)).await;
                    *self.p.fs_mut() = view;
                    removed.map_err(|errno| fatal!("could not remove '", name, "': ", errno))?;
                }
            }
            Ok(())
        })
    }

    /// Forgets a merge that was under way. Changes that it had put aside go to the list of stashes.
    pub async fn quit_merge(&mut self) -> Result<()> {
        self.drop_state(&MERGE_FILES).await?;
        self.end_autostash(AUTOSTASH, false).await
    }

    /// Forgets a merge or a pick that was under way, and the series too if that pick was its last.
    pub async fn forget_operation(&mut self) -> Result<()> {
        if self.has_state("CHERRY_PICK_HEAD").await || self.has_state("REVERT_HEAD").await {
            let steps = self.read_state("sequencer/todo").await?;
            if steps.is_some_and(|steps| steps.lines().count() < 2) {
                self.drop_state(&["sequencer"]).await?;
            }
        }
        self.drop_state(&["SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD"]).await?;
        self.drop_state(&MERGE_FILES).await
    }

    /// The same, where the merge is given up. Changes that it had put aside go to the list of stashes.
    pub async fn forget_merge(&mut self) -> Result<()> {
        Box::pin(self.forget_operation()).await?;
        self.end_autostash(AUTOSTASH, false).await
    }

    /// The comment that ends the message of a merge with conflicts.
    pub fn conflicts_note<'a>(
        &self,
        paths: impl Iterator<Item = &'a Vec<u8>>,
        cleanup: Option<&[u8]>,
    ) -> Vec<u8> {
        let sign = self.comment_sign();
        let mut note =
            if cleanup == Some(b"scissors") { cat!("\n", self.scissors(), sign) } else { Vec::new() };
        put!(note, "\n", sign, " Conflicts:\n");
        paths.for_each(|path| put!(note, sign, "\t", path, "\n"));
        note
    }

    /// Advice, with a newline before each of its lines, or nothing if the setting `advice.NAME` turns it off.
    pub fn hint(&self, name: &str, text: &str) -> Vec<u8> {
        let text = format!("{text}\nDisable this message with \"git config advice.{name} false\"");
        let lines = text.lines().filter(|_| self.advises(&name.to_lowercase()));
        lines.flat_map(|line| cat!("\nhint:", if line.is_empty() { "" } else { " " }, line)).collect()
    }

    /// Fails if new commits are to be signed.
    pub fn check_unsigned(&self, line: &crate::options::Line) -> Result<()> {
        if self.config.flag("commit.gpgsign") == Some(true) && !line.has("no-gpg-sign") {
            return Err(crate::fail::refuse_with(
                "signing, which commit.gpgSign asks for,",
                "add --no-gpg-sign",
            ));
        }
        Ok(())
    }

    /// Shows what changed between two trees, as merge and rebase do.
    pub async fn show_stat(&mut self, old: Id, new: Id) -> Result<()> {
        use crate::diff::options::{Options, STAT, SUMMARY};
        let mut options = Options::new(self, STAT | SUMMARY);
        options.renames = Some(crate::diff::rename::Renames::USUAL);
        let changes = self.diff_trees(old, new, &self.everything()).await?;
        let changes = self.refine(changes, &options).await?;
        self.show_changes(&changes, &options).await.map(drop)
    }
}
