//! Taking several commits in turn. A series that has stopped is kept in the directory `sequencer`.

use super::{Series, chosen};
use crate::commands::prelude::*;
use crate::config::written;
use crate::sequence::todo::{Step, Verb};
use crate::store::NULL;

impl Series {
    /// Takes the steps until one stops. The list that is kept starts with the step that is being taken.
    async fn follow(&self, g: &mut Git, steps: &[Step]) -> Result {
        let text = g.shown_steps(steps, false).await?;
        let mut rest = &text[..];
        for id in steps.iter().filter_map(|step| step.commit) {
            g.put_state("sequencer/todo", rest).await?;
            rest = rest.split_once_str("\n").unwrap_or_default().1;
            let mark = g.charged();
            let status = Box::pin(self.pick(g, id)).await?;
            g.release(mark);
            note_head(g, "sequencer/abort-safety").await?;
            if status != 0 {
                return Ok(status);
            }
        }
        g.drop_state(&["sequencer"]).await.map(|()| 0)
    }

    pub(super) async fn begin(&self, g: &mut Git, line: &Line) -> Result {
        let (ids, is_single) = Box::pin(chosen(g, line, self.verb)).await?;
        if let (&[id], true) = (&ids[..], is_single) {
            return Box::pin(self.pick(g, id)).await;
        } else if ids.is_empty() {
            return Err(exit!(128, "error: empty commit set passed"));
        } else if let Some(name) = last_verb(g).await? {
            let skip = if is_stopped(g).await { "--skip | " } else { "" };
            let hint = cat!("\nhint: try \"git ", name, " (--continue | ", skip, "--abort | --quit)\"");
            return Err(exit!(
                128,
                "error: ",
                name,
                " is already in progress",
                if g.advises("sequencerinuse") { &hint[..] } else { b"" }
            ));
        }
        let (mut steps, mut options) = (Vec::new(), cat!("[options]\n"));
        for id in ids {
            steps.push(g.step_for(self.verb, id).await?);
        }
        self.options.iter().for_each(|(name, value)| put!(options, "\t", name, " = ", written(value), "\n"));
        if !self.options.is_empty() {
            g.put_state("sequencer/opts", &options).await?;
        }
        note_head(g, "sequencer/head").await?;
        note_head(g, "sequencer/abort-safety").await?;
        self.follow(g, &steps).await
    }

    pub(super) async fn resume(&mut self, g: &mut Git, edits: bool) -> Result {
        let list = g.read_state("sequencer/todo").await?;
        let text = g.read_state("sequencer/opts").await?.unwrap_or_default();
        let saved = g.parse_config(&text, b"sequencer/opts", "local")?.settings.into_iter();
        self.options = saved
            .filter_map(|it| {
                Some((it.key.strip_prefix(b"options.")?.to_vec(), it.value.unwrap_or(cat!("true"))))
            })
            .collect();
        if self.value("gpg-sign").is_some() {
            return Err(crate::fail::refuse("signing, which this series was begun with,"));
        }
        let steps = g.parse_steps(list.as_deref().unwrap_or_default(), None).await?;
        let mut steps =
            steps.ok_or_else(|| exit!(128, "error: unusable instruction sheet: '.git/sequencer/todo'"))?;
        steps.retain(|step| step.verb != Verb::Remark);
        if list.is_some() && steps.is_empty() {
            return Err(exit!(128, "error: no commits parsed."));
        } else if steps.iter().any(|step| step.verb != self.verb) {
            let clash = if self.verb == Verb::Pick {
                "cherry-pick during a revert."
            } else {
                "revert during a cherry-pick."
            };
            return Err(exit!(128, "error: cannot ", clash));
        } else if is_stopped(g).await {
            let mut words = words!["commit"];
            if !edits && !self.has("edit") {
                words.extend(words!["--no-edit", "--cleanup=strip"]);
            }
            let status = g.run_git(words, &[]).await?;
            if status != 0 || list.is_none() {
                return Ok(status);
            }
        } else if list.is_none() {
            return Err(exit!(128, "error: no cherry-pick or revert in progress"));
        }
        let (tree, index) = (g.head_tree().await?, g.index().await?);
        if !g.diff_index(tree, &index, &g.everything()).await?.is_empty() {
            return Err(g.staged_in_the_way(self.name));
        }
        self.follow(g, steps.get(1..).unwrap_or_default()).await
    }

    pub(super) async fn skip(&mut self, g: &mut Git) -> Result {
        if !g.has_state(self.marker()).await {
            if last_verb(g).await? != Some(self.name) {
                return Err(exit!(128, "error: no ", self.name, " in progress"));
            } else if has_moved(g).await? {
                let hint =
                    cat!("\nhint: have you committed already?\nhint: try \"git ", self.name, " --continue\"");
                return Err(exit!(
                    128,
                    "error: there is nothing to skip",
                    if g.advises("resolveconflict") { &hint[..] } else { b"" }
                ));
            }
        }
        let head = g.head().await?.id.map_or(cat!("HEAD"), |id| cat!(id));
        if g.run_git(words!["reset", "--merge", head], &[]).await? != 0 {
            return Err(exit!(128, "error: failed to skip the commit"));
        }
        if g.has_state("sequencer").await { Box::pin(self.resume(g, false)).await } else { Ok(0) }
    }
}

async fn is_stopped(g: &Git) -> bool {
    g.has_state("CHERRY_PICK_HEAD").await || g.has_state("REVERT_HEAD").await
}

/// The command whose series is under way.
async fn last_verb(g: &mut Git) -> Result<Option<&'static str>> {
    let list = g.read_state("sequencer/todo").await?.filter(|list| !list.is_empty());
    Ok(list.map(|list| if list.starts_with(b"revert") { "revert" } else { "cherry-pick" }))
}

async fn note_head(g: &mut Git, name: &str) -> Result<()> {
    let id = g.head().await?.id.unwrap_or(NULL);
    g.put_state(name, &cat!(id, "\n")).await
}

/// Whether something other than the series has moved HEAD.
async fn has_moved(g: &mut Git) -> Result<bool> {
    Ok(g.state_id("sequencer/abort-safety").await?.unwrap_or(NULL) != g.head().await?.id.unwrap_or(NULL))
}

pub async fn abort(g: &mut Git) -> Result {
    let start = g.state_id("sequencer/head").await?;
    if start.is_none() && !is_stopped(g).await {
        return Err(exit!(128, "error: no cherry-pick or revert in progress"));
    }
    let target = start.or(g.head().await?.id).filter(|&id| id != NULL);
    let target = target.ok_or_else(|| exit!(128, "error: cannot abort from a branch yet to be born"))?;
    if start.is_some() && has_moved(g).await? {
        tell!(g, "warning: You seem to have moved HEAD. Not rewinding, check your HEAD!");
    } else if let status @ 1.. = g.run_git(words!["reset", "--merge", target], &[]).await? {
        return Ok(status);
    }
    g.drop_state(&["sequencer"]).await.map(|()| 0)
}
