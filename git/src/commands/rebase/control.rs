//! Going on with a rebase that has stopped, giving it up, and ending it.

use super::steps::{CONTINUE, Cursor, Draft};
use super::{APPLYING, DETACHED, HOW_TO_RESOLVE, MERGING, Rebase, action, meld};
use crate::commands::prelude::*;
use crate::sequence::author;
use crate::store::Id;
use crate::store::object::Person;
use crate::store::tree::SUBMODULE;

const STAGED: &str = "error: you have staged changes in your working tree\n\
    If these changes are meant to be squashed into the previous commit, run:\n\n  git commit --amend \n\n\
    If they are meant to go into a new commit, run:\n\n  git commit \n\n\
    In both cases, once you're done, continue with:";

/// Makes the index and the work tree hold a commit, whatever they held, unless an untracked file is in the way.
async fn reset_to(g: &mut Git, id: Id) -> Result<()> {
    let (tree, mut index) = (g.tree_of(Some(id)).await?, g.index_to_edit().await?);
    let files = g.files(tree, &g.everything()).await?;
    Box::pin(g.check_untracked_kept(&index, &files)).await?;
    Box::pin(g.reset_hard(&mut index, tree)).await?;
    g.put_index(&mut index).await?;
    g.forget_merge().await
}

/// Removes a rebase's directory and the labels that it made.
async fn forget(g: &mut Git, dir: &str) -> Result<()> {
    for name in g.read_state(&format!("{dir}/refs-to-delete")).await?.unwrap_or_default().lines() {
        if name.starts_with(b"refs/rewritten/") {
            g.delete_ref(name).await?;
        }
    }
    g.drop_state(&[dir, "AUTO_MERGE"]).await
}

impl Rebase {
    /// The author of the commit that stopped.
    async fn stopped_author(&self, g: &mut Git) -> Result<Person> {
        let text = self.get(g, "author-script").await?.unwrap_or_default();
        let [name, email, date] = author::fields(&text);
        match (name, email, date.and_then(|date| g.parse_date(&date))) {
            (Some(name), Some(email), Some(date)) => Ok(Person { name, email, date }),
            _ => Err(exit!(1, STAGED, CONTINUE, "\nerror: could not commit staged changes.")),
        }
    }

    /// Commits what the user has staged for the step that stopped, and says whether that went well.
    async fn conclude_step(&self, g: &mut Git, cursor: &Cursor, tree: Id) -> Result<bool> {
        let head = self.head(g).await?;
        let (head, to_amend) = (g.commit(head).await?, g.state_id(&self.file("amend")).await?);
        let is_melding = to_amend.is_some() && self.get(g, meld::FILES[0]).await?.is_some();
        let others = g.read_state("MERGE_HEAD").await?.unwrap_or_default();
        let others = Vec::from_iter(others.lines().filter_map(crate::store::parse_id));
        if tree == head.tree && others.is_empty() {
            g.drop_state(&["CHERRY_PICK_HEAD", "MERGE_MSG"]).await?;
            if is_melding && to_amend == Some(head.id) {
                return Box::pin(self.skip_meld(g, cursor)).await;
            }
        } else if to_amend.is_some_and(|id| id != head.id) {
            return Err(exit!(
                1,
                "error: \nYou have uncommitted changes in your working tree. Please, commit them\n",
                "first and then run 'git rebase --continue' again."
            ));
        } else {
            let message = self.get(g, "message").await?.ok_or_else(|| exit!(1, STAGED, CONTINUE))?;
            let author =
                if to_amend.is_some() { head.person("author") } else { self.stopped_author(g).await? };
            let edits = self.void(g).await? != Some(head.id);
            let message =
                g.clean_message(&message, Some(if edits { b"verbatim" } else { b"strip" }), false)?;
            let draft = Draft { stage: "continue", message, author, tree, amends: to_amend.is_some(), edits };
            if !Box::pin(self.commit(g, draft, &others)).await? {
                return Ok(false);
            }
        }
        self.remove(g, &meld::FILES).await.map(|()| true)
    }

    async fn resume(&self, g: &mut Git) -> Result {
        if self.is("signs") {
            return Err(crate::fail::refuse("signing, which this rebase was begun with,"));
        }
        let index = g.index().await?;
        let changes = g.diff_work(None, &index, &g.everything(), false).await?;
        if changes.iter().any(|change| change.new.item.mode != SUBMODULE) {
            let unmerged =
                Vec::from_iter(index.conflicts.keys().flat_map(|path| cat!(path, ": needs merge\n")));
            say!(
                g,
                unmerged,
                "You must edit all merge conflicts and then\nmark them as resolved using git add\n"
            );
            return Ok(1);
        } else if self.dir == APPLYING {
            return Box::pin(self.run_am(g, words!["--continue"])).await;
        }
        let mut cursor = Box::pin(self.cursor(g)).await?;
        if self.get(g, "dropped").await?.is_some()
            && !self.check_nothing_missing(g, cursor.steps.make_contiguous()).await?
        {
            return Ok(1);
        }
        let tree = g.put_tree(&index.files()).await?;
        if !Box::pin(self.conclude_step(g, &cursor, tree)).await? {
            return Err(exit!(1, "error: could not commit staged changes."));
        } else if let Some(old) = g.state_id(&self.file("stopped-sha")).await? {
            self.note_rewritten(g, old, &cursor).await?;
        }
        self.remove(g, &["amend", "stopped-sha"]).await?;
        Box::pin(self.proceed(g)).await
    }

    /// Runs `git am` with these words, and ends the rebase if it applies all.
    pub(super) async fn run_am(&self, g: &mut Git, words: Vec<Vec<u8>>) -> Result {
        let words = [words!["am", cat!("--resolvemsg=", HOW_TO_RESOLVE)], words].concat();
        let status = g.run_git(words, &[("GIT_REFLOG_ACTION", &action(g, "pick"))]).await;
        if matches!(status, Ok(0)) {
            return Box::pin(self.finish(g)).await;
        }
        Box::pin(self.save(g)).await?;
        status.map(|_| 1)
    }

    /// Moves the branch to the last new commit, and goes back to it.
    pub(super) async fn finish(&self, g: &mut Git) -> Result {
        let (head, name, why) = (self.head(g).await?, &self.head_name[..], action(g, "finish"));
        if name != DETACHED {
            // Commits that someone has added to the branch meanwhile would be dropped.
            if let Some(id) = g.ref_id(name).await?.filter(|&id| id != self.orig_head && id != head) {
                let clash =
                    cat!("cannot lock ref '", name, "': is at ", id, " but expected ", self.orig_head);
                return Err(exit!(
                    1,
                    "error: update_ref failed for ref '",
                    name,
                    "': ",
                    clash,
                    "\nerror: could not update ",
                    name
                ));
            }
            g.set_ref(name, head, &cat!(why, ": ", name, " onto ", self.onto)).await?;
            g.link_ref(b"HEAD", name, Some(&cat!(why, ": returning to ", name))).await?;
        }
        if self.is("verbose") && self.dir == MERGING {
            g.run_git(words!["diff", "--stat", "--no-renames", self.orig_head, head, "--"], &[]).await?;
        }
        let rewritten = self.get(g, if self.dir == MERGING { "rewritten-list" } else { "rewritten" }).await?;
        if rewritten.is_some() {
            g.skip_hooks(&["post-rewrite"]).await;
            if g.config.get("notes.rewriteref").is_some()
                && g.config.flag("notes.rewrite.rebase") != Some(false)
            {
                g.inexact("notes.rewriteRef is set, but no note was copied to the new commits");
            }
        }
        g.end_autostash(&self.file("autostash"), true).await?;
        if !self.is("quiet") && self.dir == MERGING {
            tell!(g, "Successfully rebased and updated ", name, ".");
        }
        let status = Box::pin(self.move_references(g)).await?;
        forget(g, self.dir).await.map(|()| status)
    }

    async fn abort(&self, g: &mut Git) -> Result {
        Box::pin(reset_to(g, self.orig_head)).await?;
        let (name, why) = (&self.head_name[..], cat!(action(g, "abort"), ": returning to "));
        if name == DETACHED {
            g.set_ref(b"HEAD", self.orig_head, &cat!(why, self.orig_head)).await?;
        } else {
            g.set_ref(name, self.orig_head, &cat!(why, name)).await?;
            g.link_ref(b"HEAD", name, Some(&cat!(why, name))).await?;
        }
        g.drop_state(&["REBASE_HEAD"]).await?;
        g.end_autostash(&self.file("autostash"), true).await?;
        forget(g, self.dir).await.map(|()| 0)
    }
}

pub async fn run(g: &mut Git, dir: &'static str, verb: &str) -> Result {
    if verb == "quit" {
        g.end_autostash(&format!("{dir}/autostash"), false).await?;
        return forget(g, dir).await.map(|()| 0);
    }
    let rebase = Box::pin(Rebase::load(g, dir)).await?;
    match verb {
        "abort" => Box::pin(rebase.abort(g)).await,
        "edit-todo" if dir == APPLYING => {
            die!("The --edit-todo action can only be used during interactive rebase.")
        }
        "edit-todo" => Box::pin(rebase.edit_rest(g)).await,
        "show-current-patch" => g.run_git(words!["show", "REBASE_HEAD", "--"], &[]).await,
        "skip" => {
            let head = rebase.head(g).await?;
            Box::pin(reset_to(g, head)).await?;
            if dir == APPLYING {
                Box::pin(rebase.run_am(g, words!["--skip"])).await
            } else {
                Box::pin(rebase.resume(g)).await
            }
        }
        _ => Box::pin(rebase.resume(g)).await,
    }
}
