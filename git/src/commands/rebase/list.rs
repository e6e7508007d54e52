//! The list of a rebase's steps as a file: letting the user edit it, and checking what comes back.

use std::collections::HashSet;

use super::plan::Span;
use super::{Rebase, TODO};
use crate::bytes::counted;
use crate::commands::prelude::*;
use crate::sequence::todo::{Step, Verb};
use crate::store::Id;

const BACKUP: &str = "git-rebase-todo.backup";

const COMMANDS: &str = "
Commands:
p, pick <commit> = use commit
r, reword <commit> = use commit, but edit the commit message
e, edit <commit> = use commit, but stop for amending
s, squash <commit> = use commit, but meld into previous commit
f, fixup [-C | -c] <commit> = like \"squash\" but keep only the previous
                   commit's log message, unless -C is used, in which case
                   keep only this commit's message; -c is same as -C but
                   opens the editor
x, exec <command> = run command (the rest of the line) using shell
b, break = stop here (continue rebase later with 'git rebase --continue')
d, drop <commit> = remove commit
l, label <label> = label current HEAD with a name
t, reset <label> = reset HEAD to a label
m, merge [-C <commit> | -c <commit>] <label> [# <oneline>]
        create a merge commit using the original merge commit's
        message (or the oneline, if no original merge commit was
        specified); use -c <commit> to reword the commit message
u, update-ref <ref> = track a placeholder for the <ref> to be updated
                      to this position in the new commits. The <ref> is
                      updated at the end of the rebase

These lines can be re-ordered; they are executed from top to bottom.

";

const HOW_TO_MEND: &str = "You can fix this with 'git rebase --edit-todo' and then run 'git rebase --continue'.\n\
    Or you can abort the rebase with 'git rebase --abort'.";

pub fn text_of(steps: &[Step]) -> Vec<u8> {
    steps.iter().flat_map(Step::line).collect()
}

/// How many of the steps are more than remarks.
pub fn count(steps: &[Step]) -> usize {
    steps.iter().filter(|step| step.verb != Verb::Remark).count()
}

/// `rebase.missingCommitsCheck`, in lower case.
fn strictness(g: &Git) -> Vec<u8> {
    g.config.get("rebase.missingcommitscheck").unwrap_or_default().to_ascii_lowercase()
}

impl Rebase {
    /// The steps that are left, or nothing if one has a fault, which is then reported.
    pub(super) async fn steps(&self, g: &mut Git) -> Result<Option<Vec<Step>>> {
        let (text, has_begun) =
            (self.get(g, TODO).await?.unwrap_or_default(), self.get(g, "done").await?.is_some());
        g.parse_steps(&text, Some(has_begun)).await
    }

    /// Warns of commits that were taken off the list without `drop`, as the settings ask. Says whether to go on.
    pub(super) async fn check_nothing_missing(&self, g: &mut Git, steps: &[Step]) -> Result<bool> {
        let (level, mut lost) = (strictness(g), Vec::new());
        if level != b"warn" && level != b"error" {
            return Ok(true);
        }
        let kept = HashSet::<Id>::from_iter(steps.iter().filter_map(|step| step.commit));
        let before = self.get(g, BACKUP).await?.unwrap_or_default();
        for step in g.parse_steps(&before, None).await?.iter().flatten().rev() {
            if let Some(id) = step.commit.filter(|id| !kept.contains(id)) {
                put!(lost, " - ", g.short(id).await?, " ", step.text, "\n");
            }
        }
        if !lost.is_empty() {
            tell!(
                g,
                "Warning: some commits may have been dropped accidentally.\nDropped commits (newer to older):\n",
                lost,
                "To avoid this message, use \"drop\" to explicitly remove a commit.\n\n",
                "Use 'git config rebase.missingCommitsCheck' to change the level of warnings.\n",
                "The possible behaviours are: ignore, warn, error.\n\n",
                HOW_TO_MEND
            );
        }
        let is_stopped = !lost.is_empty() && level == b"error";
        if is_stopped {
            self.put(g, "dropped", Vec::new()).await?
        } else {
            self.remove(g, &["dropped"]).await?
        }
        Ok(!is_stopped)
    }

    /// Has the user edit the steps, and gives the new ones unless they have a fault. A first list has a `title`.
    async fn edit(
        &self,
        g: &mut Git,
        steps: Option<&[Step]>,
        title: Option<Vec<u8>>,
    ) -> Result<Option<Vec<Step>>> {
        let warning = match strictness(g) == b"error" {
            true => "Do not remove any line. Use 'drop' explicitly to remove a commit.\n\n",
            false => "If you remove a line here THAT COMMIT WILL BE LOST.\n\n",
        };
        let end = match title {
            Some(_) => "However, if you remove everything, the rebase will be aborted.\n\n",
            None => {
                "You are editing the todo file of an ongoing interactive rebase.\n\
                To continue rebase after editing, run:\n    git rebase --continue\n\n"
            }
        };
        let help = g.commented(&cat!(title.as_deref().unwrap_or_default(), COMMANDS, warning, end));
        let help = cat!(if title.is_some() { "\n" } else { "" }, help);
        if let Some(steps) = steps {
            let shown =
                g.shown_steps(steps, g.config.flag("rebase.abbreviatecommands") == Some(true)).await?;
            self.put(g, TODO, cat!(shown, help)).await?;
            if self.get(g, "dropped").await?.is_none() {
                self.put(g, BACKUP, cat!(text_of(steps), help)).await?;
            }
        }
        if !g.edit(g.sequence_editor().map(<[u8]>::to_vec), &g.path(self.file(TODO))).await? {
            return Err(crate::fail::Fail::Said(Vec::new(), 1));
        }
        let Some(mut steps) = self.steps(g).await? else {
            tell!(g, HOW_TO_MEND);
            return Ok(None);
        };
        steps.retain(|step| step.verb != Verb::Remark);
        if steps.is_empty() && title.is_some() {
            return Err(exit!(1, "error: nothing to do"));
        }
        Ok(self.check_nothing_missing(g, &steps).await?.then_some(steps))
    }

    /// The first steps as the user wants them.
    pub(super) async fn propose(
        &self,
        g: &mut Git,
        steps: Vec<Step>,
        span: &Span,
        asks: bool,
    ) -> Result<Option<Vec<Step>>> {
        if !asks {
            return self.put(g, BACKUP, text_of(&steps)).await.map(|()| Some(steps));
        }
        let from = if let Some(id) = span.upstream { g.short(id).await? + ".." } else { String::new() };
        let (tip, onto) = (g.short(span.tip).await?, g.short(self.onto).await?);
        let title =
            cat!("Rebase ", from, tip, " onto ", onto, " (", counted(count(&steps), "command"), ")\n");
        Box::pin(self.edit(g, Some(&steps), Some(title))).await
    }

    /// Makes these the steps to take. Those that would change nothing count as done. Gives the commit to start at.
    pub(super) async fn adopt(&self, g: &mut Git, mut steps: Vec<Step>) -> Result<Id> {
        let (mut base, mut kept) = (self.onto, 0);
        steps.retain(|step| step.verb != Verb::Remark);
        for step in steps.iter().take_while(|_| self.may_forward) {
            match step.commit {
                _ if step.verb.does_nothing() => {}
                Some(id) if step.verb == Verb::Pick && g.commit(id).await?.parents == [base] => base = id,
                _ => break,
            }
            kept += 1;
        }
        self.put(g, "end", cat!(steps.len(), "\n")).await?;
        if kept > 0 {
            self.put(g, "done", text_of(&steps[..kept])).await?;
            if steps.get(kept).is_some_and(|next| next.verb.melds()) {
                self.put(g, "rewritten-pending", cat!(base, "\n")).await?;
            }
        }
        self.put(g, TODO, text_of(&steps[kept..])).await?;
        Box::pin(self.plan_references(g, &steps)).await.map(|()| base)
    }

    pub(super) async fn edit_rest(&self, g: &mut Git) -> Result {
        let mut steps = self.steps(g).await?;
        steps.iter_mut().for_each(|steps| steps.retain(|step| step.verb != Verb::Remark));
        let Some(steps) = Box::pin(self.edit(g, steps.as_deref(), None)).await? else { return Ok(1) };
        self.put(g, TODO, text_of(&steps)).await?;
        Box::pin(self.plan_references(g, &steps)).await.map(|()| 0)
    }
}
