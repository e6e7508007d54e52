//! Taking the steps of a rebase.
//!
//! A pick stays on the list until its change is in the index, so that a rebase which is cut short drops no commit.

use std::collections::VecDeque;

use hermitsh_kernel::BoxFuture;

use super::list::{count, text_of};
use super::{HOW_TO_RESOLVE, Rebase, TODO, action};
use crate::commands::prelude::*;
use crate::fail::Fail;
use crate::merge::{Merged, followed_by};
use crate::sequence::author;
use crate::sequence::pick::{Pick, first_line};
use crate::sequence::todo::{Step, Verb};
use crate::store::Id;
use crate::store::object::{Commit, Person, skip_blank_lines};

pub const CONTINUE: &str = "\n\n  git rebase --continue\n";

/// A commit that a step makes.
pub struct Draft {
    /// The step, for the reflog.
    pub stage: &'static str,
    pub message: Vec<u8>,
    pub author: Person,
    /// The tree, which is the index's.
    pub tree: Id,
    /// Whether it takes HEAD's place.
    pub amends: bool,
    pub edits: bool,
}

/// Where a rebase is in its list. The first of the steps is the one that is being taken.
pub struct Cursor {
    pub steps: VecDeque<Step>,
    done: usize,
}

impl Cursor {
    /// Whether the next step melds a commit into the last.
    pub fn melds_next(&self) -> bool {
        self.steps.iter().find(|step| !step.verb.does_nothing()).is_some_and(|step| step.verb.melds())
    }
}

impl Rebase {
    pub(super) async fn cursor(&self, g: &mut Git) -> Result<Cursor> {
        let steps = self
            .steps(g)
            .await?
            .ok_or_else(|| exit!(1, "error: please fix this using 'git rebase --edit-todo'."))?;
        let done = self.get(g, "done").await?.unwrap_or_default();
        let done =
            done.lines().filter(|line| !line.is_empty() && !line.starts_with(g.comment_sign())).count();
        self.put(g, "end", cat!(done + count(&steps), "\n")).await?;
        Ok(Cursor { steps: steps.into_iter().filter(|step| step.verb != Verb::Remark).collect(), done })
    }

    /// Moves the first step to the list of those that are done.
    pub(super) fn advance<'a>(&'a self, g: &'a mut Git, cursor: &'a mut Cursor) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let line = cursor.steps.pop_front().map(|step| step.line()).unwrap_or_default();
            cursor.done += 1;
            self.add_to(g, "done", line).await?;
            self.put(g, "msgnum", cat!(cursor.done, "\n")).await?;
            self.put(g, TODO, text_of(cursor.steps.make_contiguous())).await
        })
    }

    /// Notes that HEAD now stands for an old commit, or will once all is melded into it.
    pub(super) async fn note_rewritten(&self, g: &mut Git, old: Id, cursor: &Cursor) -> Result<()> {
        let pending = cat!(self.get(g, "rewritten-pending").await?.unwrap_or_default(), old, "\n");
        if cursor.melds_next() {
            return self.put(g, "rewritten-pending", pending).await;
        }
        let new = self.head(g).await?;
        self.add_to(g, "rewritten-list", pending.lines().flat_map(|old| cat!(old, " ", new, "\n")).collect())
            .await?;
        self.remove(g, &["rewritten-pending"]).await
    }

    pub(super) async fn head(&self, g: &mut Git) -> Result<Id> {
        g.head().await?.id.ok_or_else(|| fatal!("Cannot read HEAD"))
    }

    pub(super) async fn note_author(&self, g: &mut Git, author: &Person) -> Result<()> {
        let script = author::script([&author.name, &author.email, &cat!("@", author.date.raw())]);
        self.put(g, "author-script", script).await
    }

    /// Makes a commit, and says whether that went well. With `others` it is a merge.
    pub(super) async fn commit(&self, g: &mut Git, mut draft: Draft, others: &[Id]) -> Result<bool> {
        let (head, mut committer, why) =
            (self.head(g).await?, g.identity("committer", true)?, action(g, draft.stage));
        if self.is("ignore_date") {
            draft.author.date = g.now();
        }
        if self.is("cdate_is_adate") {
            committer.date = draft.author.date;
        }
        let is_root = self.void(g).await? == Some(head);
        if draft.edits && !is_root {
            self.put(g, "message", draft.message).await?;
            let mut words = words![
                "commit",
                "-n",
                "-e",
                "--no-gpg-sign",
                "--allow-empty",
                "-F",
                g.path(self.file("message"))
            ];
            let dates = [&draft.author, &committer].map(|person| cat!("@", person.date.raw()));
            words.extend(draft.amends.then(|| cat!("--amend")));
            words.extend((draft.amends && self.is("ignore_date")).then(|| cat!("--date=", dates[0])));
            let variables = [
                ("GIT_REFLOG_ACTION", &why[..]),
                ("GIT_AUTHOR_NAME", &draft.author.name),
                ("GIT_AUTHOR_EMAIL", &draft.author.email),
                ("GIT_AUTHOR_DATE", &dates[0]),
                ("GIT_COMMITTER_DATE", &dates[1]),
            ];
            return Ok(g.run_git(words, &variables).await? == 0);
        }
        let parents = match (is_root, draft.amends) {
            (true, _) => Vec::new(),
            (_, true) => g.commit(head).await?.parents.clone(),
            _ => [&[head], others].concat(),
        };
        g.skip_hooks(&["prepare-commit-msg", "post-commit"]).await;
        let id = g.put_commit(draft.tree, &parents, &[draft.author, committer], &draft.message).await?;
        let name = g.head().await?.name;
        g.set_ref(&name, id, &cat!(why, ": ", draft.message.lines().next().unwrap_or_default())).await?;
        g.drop_state(&["MERGE_MSG", "MERGE_HEAD", "MERGE_MODE", "CHERRY_PICK_HEAD"]).await.map(|()| true)
    }

    /// Lets the user change HEAD's message, and says whether that went well.
    pub(super) async fn reword(&self, g: &mut Git, stage: &str) -> Result<bool> {
        let words = words!["commit", "--amend", "-e", "--no-gpg-sign", "--allow-empty"];
        let (head, why) = (self.head(g).await?, action(g, stage));
        let date = cat!("@", g.commit(head).await?.person("author").date.raw());
        let variables = [("GIT_REFLOG_ACTION", &why[..]), ("GIT_COMMITTER_DATE", &date)];
        Ok(g.run_git(words, &variables[..1 + usize::from(self.is("cdate_is_adate"))]).await? == 0)
    }

    /// Leaves what `--continue` needs after a stop at a commit. With `amends`, what is staged by then goes into HEAD.
    pub(super) async fn stop(&self, g: &mut Git, commit: &Commit, amends: bool) -> Result<()> {
        self.put(g, "stopped-sha", cat!(commit.id, "\n")).await?;
        g.put_state("REBASE_HEAD", &cat!(commit.id, "\n")).await?;
        if self.get(g, "message").await?.is_none() {
            self.put(g, "message", skip_blank_lines(commit.message()).to_vec()).await?;
        }
        if amends {
            let head = self.head(g).await?;
            self.put(g, "amend", cat!(head, "\n")).await?;
        }
        Ok(())
    }

    /// Stops because a step could not be finished.
    pub(super) async fn fail(
        &self,
        g: &mut Git,
        step: &Step,
        commit: &Commit,
        amends: bool,
    ) -> Result<Option<u8>> {
        Box::pin(self.stop(g, commit, amends)).await?;
        tell!(
            g,
            if amends {
                amending_advice()
            } else {
                cat!("Could not apply ", g.short(commit.id).await?, "... ", step.text)
            }
        );
        Ok(Some(1))
    }

    /// Merges a commit's change, reports how that went, and takes its step off the list.
    pub(super) async fn apply(&self, g: &mut Git, cursor: &mut Cursor, commit: &Commit) -> Result<Merged> {
        let (parent, strategy) = (commit.parents.first().copied(), &self.strategy);
        g.identity("committer", true)?;
        let merged =
            Box::pin(g.apply_pick(Pick { verb: "rebase", commit, parent, strategy, is_on_index: false }))
                .await?;
        self.advance(g, cursor).await?;
        self.note_author(g, &commit.person("author")).await?;
        if !merged.is_clean {
            say!(g, merged.report());
            tell!(
                g,
                "error: could not apply ",
                g.pick_name(commit).await?,
                g.hint("mergeConflict", HOW_TO_RESOLVE)
            );
        }
        Ok(merged)
    }

    /// Makes a commit again. Gives a status if the rebase has to stop.
    async fn remake(
        &self,
        g: &mut Git,
        cursor: &mut Cursor,
        step: &Step,
        commit: &Commit,
    ) -> Result<Option<u8>> {
        let mut message = skip_blank_lines(commit.message()).to_vec();
        if self.is("signoff") {
            g.sign_off(&mut message)?;
        }
        let merged = Box::pin(self.apply(g, cursor, commit)).await?;
        let was_empty = g.tree_of(commit.parents.first().copied()).await? == commit.tree;
        let is_spent =
            merged.is_clean && merged.tree == merged.ours && !was_empty && !self.is("keep_redundant_commits");
        if is_spent && self.is("drop_redundant_commits") {
            tell!(g, "dropping ", commit.id, " ", first_line(commit), " -- patch contents already upstream");
            return Ok(None);
        } else if merged.is_clean && !is_spent {
            let cleanup = g.config.get("commit.cleanup").or(Some(if self.is("signoff") {
                &b"whitespace"[..]
            } else {
                b"verbatim"
            }));
            let message = g.clean_message(&message, cleanup, false)?;
            let (stage, author) = (step.verb.name(), commit.person("author"));
            let draft = Draft { stage, message, author, tree: merged.tree, amends: false, edits: false };
            return Box::pin(self.commit(g, draft, &[])).await.map(|_| None);
        } else if !merged.is_clean {
            put!(message, g.conflicts_note(merged.conflicts.keys(), g.config.get("commit.cleanup")));
        }
        g.put_state("MERGE_MSG", &message).await?;
        self.put(g, "message", message).await?;
        if is_spent {
            // It fails, with its advice on a pick that has become empty.
            g.put_state("CHERRY_PICK_HEAD", &cat!(commit.id, "\n")).await?;
            g.put_state("REBASE_HEAD", &cat!(commit.id, "\n")).await?;
            g.run_git(words!["commit", "-n", "--no-edit", "--no-gpg-sign"], &[]).await?;
        }
        Box::pin(self.fail(g, step, commit, false)).await
    }

    async fn pick(
        &self,
        g: &mut Git,
        cursor: &mut Cursor,
        step: &Step,
        commit: &Commit,
    ) -> Result<Option<u8>> {
        let head = self.head(g).await?;
        if self.may_forward
            && (commit.parents == [head] || commit.parents.is_empty() && self.void(g).await? == Some(head))
        {
            Box::pin(g.fast_forward(commit.id, b"rebase: fast-forward")).await?;
            self.advance(g, cursor).await?;
            self.note_author(g, &commit.person("author")).await?;
        } else if let Some(status) = Box::pin(self.remake(g, cursor, step, commit)).await? {
            return Ok(Some(status));
        }
        let is_made = self.head(g).await? != head;
        if step.verb == Verb::Reword && is_made && !Box::pin(self.reword(g, "reword")).await? {
            return Box::pin(self.fail(g, step, commit, true)).await;
        } else if step.verb == Verb::Edit {
            Box::pin(self.stop(g, commit, true)).await?;
            tell!(g, "Stopped at ", g.short(commit.id).await?, "...  ", step.text, "\n", amending_advice());
            return Ok(Some(0));
        }
        self.note_rewritten(g, commit.id, cursor).await.map(|()| None)
    }

    async fn execute(&self, g: &mut Git, cursor: &mut Cursor, step: &Step) -> Result<Option<u8>> {
        self.advance(g, cursor).await?;
        if !self.is("quiet") {
            tell!(g, "Executing: ", step.text);
        }
        let (has_failed, dirt) =
            (g.run_shell(&step.text, &[], &[]).await? != 0, Box::pin(super::start::dirt(g)).await?);
        let left = "left changes to the index and/or the working tree.\n";
        let warning = match (has_failed, dirt.is_some()) {
            (false, false) => return Ok(None),
            (false, true) => cat!("succeeded: ", step.text, "\nbut ", left, "Commit or stash your changes"),
            (true, true) => cat!("failed: ", step.text, "\nand ", left, "You can fix the problem"),
            (true, false) => cat!("failed: ", step.text, "\nYou can fix the problem"),
        };
        tell!(
            g,
            dirt.map_or(Vec::new(), |dirt| cat!(dirt, "\n")),
            "warning: execution ",
            warning,
            ", and then run",
            CONTINUE,
            "\n"
        );
        if self.is("reschedule-failed-exec") {
            let rest = self.get(g, TODO).await?.unwrap_or_default();
            self.put(g, TODO, cat!(step.line(), rest)).await?;
            g.p.write_stderr(&rescheduled(step)).await;
        }
        Ok(Some(1))
    }

    /// Takes a step. Gives a status if the rebase stops there.
    async fn take(&self, g: &mut Git, cursor: &mut Cursor, step: &Step) -> Result<Option<u8>> {
        let commit = if let Some(id) = step.commit { Some(g.commit_to_reuse(id).await?) } else { None };
        match (step.verb, commit.as_deref()) {
            (Verb::Pick | Verb::Edit | Verb::Reword, Some(commit)) => {
                return Box::pin(self.pick(g, cursor, step, commit)).await;
            }
            (Verb::Fixup | Verb::Squash, Some(commit)) => {
                return Box::pin(self.meld(g, cursor, step, commit)).await;
            }
            (Verb::Merge, commit) => return Box::pin(self.merge(g, cursor, step, commit)).await,
            (Verb::Exec, _) => return Box::pin(self.execute(g, cursor, step)).await,
            (Verb::Label | Verb::Reset | Verb::UpdateRef, _) => Box::pin(self.mark(g, step)).await?,
            (Verb::Revert, _) => return Err(crate::fail::refuse("the step 'revert' in a rebase")),
            _ => {}
        }
        self.advance(g, cursor).await?;
        if step.verb == Verb::Break {
            let head = self.head(g).await?;
            tell!(g, "Stopped at ", g.short(head).await?, " (", first_line(&*g.commit(head).await?), ")");
        }
        Ok((step.verb == Verb::Break).then_some(0))
    }

    /// Takes the steps that are left, until one stops or all are done.
    pub(super) async fn proceed(&self, g: &mut Git) -> Result {
        let mut cursor = Box::pin(self.cursor(g)).await?;
        while let Some(step) = cursor.steps.front().cloned() {
            self.remove(g, &["message", "author-script", "stopped-sha", "amend", "patch"]).await?;
            g.drop_state(&["MERGE_HEAD", "AUTO_MERGE", "REBASE_HEAD"]).await?;
            if !self.is("quiet") {
                let progress =
                    cat!("Rebasing (", cursor.done + 1, "/", cursor.done + cursor.steps.len(), ")");
                g.p.write_stderr(&cat!(progress, if self.is("verbose") { "\n" } else { "\r" })).await;
            }
            let (mark, done) = (g.charged(), cursor.done);
            match Box::pin(self.take(g, &mut cursor, &step)).await {
                Ok(None) => g.release(mark),
                Ok(Some(status)) => return Ok(status),
                Err(fail @ Fail::Said(..)) if cursor.done == done => {
                    // As in git, the attempt is on record too.
                    self.add_to(g, "done", step.line()).await?;
                    if let Some(id) = step.commit {
                        g.put_state("REBASE_HEAD", &cat!(id, "\n")).await?;
                    }
                    return Err(followed_by(fail, 1, &rescheduled(&step)));
                }
                Err(fail) => return Err(fail),
            }
            // A command or an editor may have changed the list.
            if matches!(step.verb, Verb::Exec | Verb::Reword)
                || step.flag == "-c"
                || step.verb.melds() && !cursor.melds_next()
            {
                cursor = Box::pin(self.cursor(g)).await?;
            }
        }
        Box::pin(self.finish(g)).await
    }
}

fn amending_advice() -> Vec<u8> {
    let advice = "You can amend the commit now, with\n\n  git commit --amend \n\nOnce you are satisfied with your changes, run";
    cat!(advice, CONTINUE.trim_end())
}

fn rescheduled(step: &Step) -> Vec<u8> {
    cat!(
        "hint: Could not execute the todo command\nhint:\nhint:     ",
        step.line(),
        "hint:\nhint: It has been rescheduled; To edit the command before continuing, please\n",
        "hint: edit the todo list first:\nhint:\nhint:     git rebase --edit-todo\nhint:     git rebase --continue\n"
    )
}
