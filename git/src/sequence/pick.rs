//! Making one commit's change again, or undoing it, on top of HEAD.

use bstr::ByteSlice;

use crate::fail::{Result, refuse};
use crate::merge::{MergeOptions, Merged, unresolved};
use crate::repo::Git;
use crate::store::object::{Commit, skip_blank_lines};
use crate::store::{EMPTY_TREE, Id};
use crate::trailers::Syntax;

/// The strategy of a merge, and the options for it.
#[derive(Clone, Default)]
pub struct Strategy {
    pub name: Option<Vec<u8>>,
    pub options: Vec<Vec<u8>>,
}

impl Strategy {
    pub fn is_ours(&self) -> bool {
        self.name.as_deref() == Some(b"ours")
    }

    /// The options of a merge by this strategy. It fails for one that is not known.
    pub fn configure(&self, g: &Git, labels: [&[u8]; 3]) -> Result<MergeOptions> {
        let mut options = MergeOptions::new(g, labels)?;
        match self.name.as_deref().unwrap_or(b"ort") {
            b"ort" | b"recursive" | b"ours" => {}
            b"resolve" | b"octopus" => {
                options.renames = None;
                options.text.method.algorithm = hermitsh_engines::diff::Algorithm::Myers;
            }
            b"subtree" => return Err(refuse("the merge strategy 'subtree'")),
            other => {
                return Err(exit!(
                    1,
                    "Could not find merge strategy '",
                    other,
                    "'.\nAvailable strategies are: octopus ours recursive resolve subtree."
                ));
            }
        }
        self.options.iter().try_for_each(|word| options.take(word))?;
        Ok(options)
    }
}

/// How one commit is picked.
pub struct Pick<'a> {
    /// `cherry-pick`, `revert` or `rebase`.
    pub verb: &'static str,
    pub commit: &'a Commit,
    /// The parent whose difference from the commit is the change.
    pub parent: Option<Id>,
    pub strategy: &'a Strategy,
    /// Whether the change goes on top of what is staged. Otherwise nothing may be staged.
    pub is_on_index: bool,
}

/// The first line of a commit's message.
pub fn first_line(commit: &Commit) -> &[u8] {
    skip_blank_lines(commit.message()).split_str("\n").next().unwrap_or_default()
}

impl Git {
    /// Adds the line that says which commit was picked.
    pub fn add_origin(&self, message: &mut Vec<u8>, id: Id) {
        message.extend((!message.is_empty() && !message.ends_with(b"\n")).then_some(b'\n'));
        let has_trailers = !Syntax::new(&self.config, self.comment_sign()).block(message, false).is_empty();
        put!(*message, if has_trailers { "" } else { "\n" }, "(cherry picked from commit ", id, ")\n");
    }

    /// Adds the committer's `Signed-off-by` line.
    pub fn sign_off(&self, message: &mut Vec<u8>) -> Result<()> {
        let line = cat!("Signed-off-by: ", self.identity("committer", true)?.label());
        Syntax::new(&self.config, self.comment_sign()).append(message, &line);
        Ok(())
    }

    /// The complaint that something is staged, which a pick would take for its own.
    pub fn staged_in_the_way(&self, verb: &str) -> crate::fail::Fail {
        let hint = if self.advises("commitbeforemerge") {
            "\nhint: commit your changes or stash them to proceed."
        } else {
            ""
        };
        exit!(128, "error: your local changes would be overwritten by ", verb, ".", hint)
    }

    /// `abc1234... Subject`, as the messages about picks name a commit.
    pub async fn pick_name(&mut self, commit: &Commit) -> Result<Vec<u8>> {
        Ok(cat!(self.short(commit.id).await?, "... ", first_line(commit)))
    }

    /// Merges the change into the index and the work tree. If this fails, neither has been touched.
    pub async fn apply_pick(&mut self, pick: Pick<'_>) -> Result<Merged> {
        let (mut index, is_revert) = (self.index_to_edit().await?, pick.verb == "revert");
        if !index.conflicts.is_empty() {
            let doing = match pick.verb {
                "cherry-pick" => "Cherry-picking",
                "revert" => "Reverting",
                _ => "Rebasing",
            };
            return Err(exit!(128, unresolved(self, doing)));
        }
        let mut ours = self.head_tree().await?;
        if pick.is_on_index {
            ours = self.put_tree(&index.files()).await?;
        } else if !self.diff_index(ours, &index, &self.everything()).await?.is_empty() {
            return Err(self.staged_in_the_way(pick.verb));
        }
        let label = cat!(self.short(pick.commit.id).await?, " (", first_line(pick.commit), ")");
        let mut sides = [(EMPTY_TREE, cat!("(empty tree)")), (pick.commit.tree, label)];
        if pick.parent.is_some() {
            sides[0] = (self.tree_of(pick.parent).await?, cat!("parent of ", sides[1].1));
        }
        sides.rotate_left(is_revert.into());
        let options = pick.strategy.configure(self, [&sides[0].1, b"HEAD", &sides[1].1])?;
        let merged = match pick.strategy.is_ours() {
            true => Merged::taking(ours, ours),
            false => self.merge_trees([sides[0].0, ours, sides[1].0], &options).await?,
        };
        Box::pin(self.check_out_merge(&mut index, &merged)).await?;
        Ok(merged)
    }

    /// Moves HEAD's branch, the index and the work tree to a commit, keeping local changes.
    pub async fn fast_forward(&mut self, to: Id, why: &[u8]) -> Result<()> {
        let head = self.head().await?;
        self.check_ref_is_free(&head.name).await?;
        self.move_files(head.id, to, "merge").await?;
        self.set_ref(&head.name, to, why).await
    }
}
