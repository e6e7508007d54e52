//! Picking or reverting one commit.

use super::Series;
use crate::bytes::number;
use crate::commands::prelude::*;
use crate::sequence::pick::{Pick, Strategy, first_line};
use crate::sequence::todo::Verb;
use crate::store::Id;
use crate::store::object::{Commit, skip_blank_lines};

impl Series {
    fn parent(&self, commit: &Commit) -> Result<Option<Id>> {
        match self.value("mainline").and_then(number::<usize>) {
            _ if commit.parents.is_empty() => Ok(None),
            None if commit.parents.len() > 1 => {
                Err(exit!(128, "error: commit ", commit.id, " is a merge but no -m option was given."))
            }
            which => match commit.parents.get(which.unwrap_or(1).saturating_sub(1)) {
                None => {
                    Err(exit!(128, "error: commit ", commit.id, " does not have parent ", which.unwrap_or(1)))
                }
                parent => Ok(parent.copied()),
            },
        }
    }

    async fn mention(&self, g: &mut Git, id: Id) -> Result<Vec<u8>> {
        let commit = g.commit(id).await?;
        let date = g.show_date(commit.person("author").date, &crate::date::Style::named("short"))?;
        Ok(if self.by_reference {
            cat!(g.short(id).await?, " (", commit.subject(), ", ", date, ")")
        } else {
            cat!(id)
        })
    }

    async fn message(&self, g: &mut Git, commit: &Commit, parent: Option<Id>) -> Result<Vec<u8>> {
        let mut text = skip_blank_lines(commit.message()).to_vec();
        if self.verb == Verb::Revert {
            let subject = first_line(commit);
            text = match subject.strip_prefix(b"Revert \"") {
                _ if self.by_reference => {
                    cat!(g.comment_sign(), " *** SAY WHY WE ARE REVERTING ON THE TITLE LINE ***")
                }
                Some(inner) if !inner.starts_with(b"Revert \"") => cat!("Reapply \"", inner),
                _ => cat!("Revert \"", subject, "\""),
            };
            put!(text, "\n\nThis reverts commit ", self.mention(g, commit.id).await?);
            if let Some(parent) = parent.filter(|_| commit.parents.len() > 1) {
                put!(text, ", reversing\nchanges made to ", self.mention(g, parent).await?);
            }
            put!(text, ".\n");
        } else if self.has("record-origin") {
            g.add_origin(&mut text, commit.id);
        }
        if self.has("signoff") {
            g.sign_off(&mut text)?;
        }
        Ok(text)
    }

    fn advice(&self, g: &Git) -> Vec<u8> {
        let name = self.name;
        let usual = format!(
            "After resolving the conflicts, mark them with\n\"git add/rm <pathspec>\", then run\n\
             \"git {name} --continue\".\nYou can instead skip this commit with \"git {name} --skip\".\n\
             To abort and get back to the state before \"git {name}\",\nrun \"git {name} --abort\"."
        );
        let staging = "after resolving the conflicts, mark the corrected paths\nwith 'git add <paths>' or 'git rm <paths>'";
        let given = g.env("GIT_CHERRY_PICK_HELP").map(|text| text.to_str_lossy());
        g.hint(
            "mergeConflict",
            given.as_deref().unwrap_or(if self.has("no-commit") { staging } else { &usual }),
        )
    }

    /// Picks or reverts one commit, and gives 1 if it has to stop.
    pub(super) async fn pick(&self, g: &mut Git, id: Id) -> Result {
        let (commit, head, no_commit) =
            (g.commit_to_reuse(id).await?, g.head().await?, self.has("no-commit"));
        let (parent, is_revert) = (self.parent(&commit)?, self.verb == Verb::Revert);
        let action = g.env("GIT_REFLOG_ACTION").unwrap_or(self.name.as_bytes()).to_vec();
        if self.has("allow-ff") && parent == head.id {
            return Box::pin(g.fast_forward(id, &cat!(self.name, ": fast-forward"))).await.map(|()| 0);
        }
        let mut message = Box::pin(self.message(g, &commit, parent)).await?;
        let author = if is_revert { g.identity("author", !no_commit)? } else { commit.person("author") };
        let people = [author, g.identity("committer", !no_commit)?];
        let options = self.values("strategy-option").map(<[u8]>::to_vec).collect();
        let strategy = &Strategy { name: self.value("strategy").map(<[u8]>::to_vec), options };
        let cleanup =
            self.value("default-msg-cleanup").or(g.config.get("commit.cleanup")).map(<[u8]>::to_vec);
        let usual = if self.has("signoff") || self.has("record-origin") { "whitespace" } else { "verbatim" };
        let cleaned = g.clean_message(&message, cleanup.as_deref().or(Some(usual.as_bytes())), false)?;
        let pick = Pick { verb: self.name, commit: &commit, parent, strategy, is_on_index: no_commit };
        let merged = Box::pin(g.apply_pick(pick)).await?;
        say!(g, merged.report());
        if !merged.is_clean {
            put!(message, g.conflicts_note(merged.conflicts.keys(), cleanup.as_deref()));
        }
        g.put_state("MERGE_MSG", &message).await?;
        let is_marked = match is_revert {
            true => no_commit || !merged.is_clean,
            false => !no_commit && (merged.is_clean || g.env("GIT_CHERRY_PICK_HELP").is_none()),
        };
        if is_marked {
            g.put_state(self.marker(), &cat!(id, "\n")).await?;
        }
        if !merged.is_clean {
            tell!(
                g,
                "error: could not ",
                if is_revert { "revert " } else { "apply " },
                g.pick_name(&commit).await?,
                self.advice(g)
            );
            return Ok(1);
        } else if no_commit {
            return Ok(0);
        }
        let is_empty = merged.tree == merged.ours;
        let was_empty = g.tree_of(commit.parents.first().copied()).await? == commit.tree;
        let keeps = self.has("keep-redundant-commits") || was_empty && self.has("allow-empty");
        if is_empty && !was_empty && !keeps && self.has("drop-redundant-commits") {
            tell!(g, "dropping ", id, " ", first_line(&commit), " -- patch contents already upstream");
            return g.drop_state(&["CHERRY_PICK_HEAD", "MERGE_MSG"]).await.map(|()| 0);
        } else if self.has("edit") || is_empty && !keeps {
            let mut words =
                words!["commit", "-n", "--no-gpg-sign", if self.has("edit") { "-e" } else { "--no-edit" }];
            words.extend(cleanup.map(|mode| cat!("--cleanup=", mode)));
            words.extend(keeps.then(|| cat!("--allow-empty")));
            return g.run_git(words, &[("GIT_REFLOG_ACTION", &action)]).await.map(|status| status.min(1));
        }
        g.skip_hooks(&["prepare-commit-msg", "post-commit"]).await;
        let new = g.put_commit(merged.tree, head.id.as_slice(), &people, &cleaned).await?;
        g.set_ref(&head.name, new, &cat!(action, ": ", cleaned.lines().next().unwrap_or_default())).await?;
        g.drop_state(&["CHERRY_PICK_HEAD", "MERGE_MSG"]).await?;
        Box::pin(crate::commands::commit::show_summary(g, new, head.id.is_none(), true)).await.map(|()| 0)
    }
}
