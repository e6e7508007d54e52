//! Choosing the commits of a rebase, and the steps that make them again.

use std::collections::{HashMap, HashSet};

use super::Rebase;
use crate::commands::prelude::*;
use crate::history::pretty::Format;
use crate::history::walk::{Order, Rules, Walk};
use crate::sequence::todo::{Step, Verb};
use crate::store::{Id, Kind};

/// The commits to rebase: those that `tip` has and the other two lack.
pub struct Span {
    pub upstream: Option<Id>,
    /// Where the branch left the upstream, by the upstream's log.
    pub fork: Option<Id>,
    pub tip: Id,
}

/// What the options ask of the list of steps.
pub struct Shape {
    pub keeps_empty: bool,
    /// Whether commits are kept whose changes the upstream has.
    pub reapplies: bool,
    pub has_merges: bool,
    /// Whether lines of history that did not start at the upstream move too.
    pub moves_cousins: bool,
    pub squashes: bool,
    pub updates_refs: bool,
    pub commands: Vec<Vec<u8>>,
    pub is_interactive: bool,
}

async fn is_empty(g: &mut Git, id: Id) -> Result<bool> {
    let commit = g.commit(id).await?;
    Ok(g.tree_of(commit.parents.first().copied()).await? == commit.tree)
}

/// The step that picks a commit, described as `rebase.instructionFormat` asks.
pub async fn pick_step(g: &mut Git, id: Id) -> Result<Step> {
    let (mut step, commit) = (g.step_for(Verb::Pick, id).await?, g.commit(id).await?);
    step.text = match g.config.get("rebase.instructionformat").filter(|format| !format.is_empty()) {
        Some(format) => g.formatted(id, Format::Text(format.to_vec())).await?.replace("\n", " "),
        None => commit.subject(),
    };
    if commit.parents.len() < 2 && is_empty(g, id).await? {
        put!(step.text, " ", g.comment_sign(), " empty");
    }
    Ok(step)
}

/// The subject that `fixup!` and its like refer to, if the subject starts with one.
fn meld_target(subject: &[u8]) -> Option<&[u8]> {
    let strip = |text| {
        ["fixup! ", "squash! ", "amend! "].iter().find_map(|mark| <[u8]>::strip_prefix(text, mark.as_bytes()))
    };
    std::iter::successors(strip(subject), |rest| strip(rest.trim_ascii_start()))
        .last()
        .map(<[u8]>::trim_ascii_start)
}

/// Moves each `fixup!` and `squash!` commit to follow the one that it names.
async fn autosquash(g: &mut Git, mut steps: Vec<Step>) -> Result<Vec<Step>> {
    let (mut subjects, mut followers) = (Vec::<(Vec<u8>, Id, usize)>::new(), vec![Vec::new(); steps.len()]);
    let mut pending = Vec::new();
    for (at, step) in steps.iter_mut().enumerate() {
        let (mut leader, mut subject) = (None, Vec::new());
        if let Some(id) = step.commit {
            subject = g.commit(id).await?.subject();
        }
        if let Some(name) = meld_target(&subject) {
            g.p.work(subjects.len()).await;
            leader = subjects.iter().find(|earlier| earlier.0 == name);
            if leader.is_none() && !name.contains(&b' ') {
                let named = g.resolve_as(name, Kind::Commit).await.unwrap_or_default();
                leader = subjects.iter().find(|earlier| Some(earlier.1) == named);
            }
            leader = leader.or_else(|| subjects.iter().find(|earlier| earlier.0.starts_with(name)));
        }
        match leader {
            Some(leader) => {
                step.verb = if subject.starts_with(b"squash!") { Verb::Squash } else { Verb::Fixup };
                step.flag = if subject.starts_with(b"amend!") { "-C" } else { "" };
                followers[leader.2].push(at);
            }
            None => pending.push(at),
        }
        subjects.extend(step.commit.map(|id| (subject, id, at)));
    }
    pending.reverse();
    let mut sorted = Vec::new();
    while let Some(at) = pending.pop() {
        sorted.push(steps[at].clone());
        pending.extend(followers[at].iter().rev());
    }
    Ok(sorted)
}

/// Adds a step after each commit for each other branch that points to it.
async fn add_references(g: &mut Git, steps: Vec<Step>, own: &[u8]) -> Result<Vec<Step>> {
    let (mut branches, mut all) = (HashMap::<Id, Vec<Vec<u8>>>::new(), Vec::new());
    for (name, id) in g.list_refs(b"refs/heads/").await?.into_iter().rev().filter(|(name, _)| name != own) {
        branches.entry(id).or_default().push(name);
    }
    for step in steps {
        let names = step.commit.and_then(|id| branches.remove(&id)).unwrap_or_default();
        all.push(step);
        for name in names {
            if let Some(place) = g.any_checkout(&name).await? {
                all.push(Step::new(
                    Verb::Remark,
                    &cat!(g.comment_sign(), " Ref ", name, " checked out at '", place, "'"),
                ));
            } else if g.resolve_ref(&name).await?.name == name {
                all.push(Step::new(Verb::UpdateRef, &name));
            }
            all.push(Step::new(Verb::Remark, b""));
        }
    }
    Ok(all)
}

/// Adds the commands after each commit, once it has had all that melds into it.
fn add_commands(steps: Vec<Step>, commands: &[Vec<u8>]) -> Vec<Step> {
    let (mut all, mut is_due) = (Vec::new(), false);
    for step in steps.into_iter().map(Some).chain([None]) {
        if is_due && step.as_ref().is_none_or(|step| !step.verb.melds()) {
            all.extend(commands.iter().map(|command| Step::new(Verb::Exec, command)));
            is_due = false;
        }
        is_due |= step.as_ref().is_some_and(|step| matches!(step.verb, Verb::Pick | Verb::Merge));
        all.extend(step);
    }
    all
}

impl Span {
    /// The commits, parents first, and whether each is to be made again.
    async fn commits(&self, g: &mut Git, rebase: &Rebase, shape: &Shape) -> Result<Vec<(Id, bool)>> {
        let upstream = self.upstream.unwrap_or(rebase.onto);
        let starts = Vec::from_iter(
            [(self.tip, false), (upstream, true)].into_iter().chain(self.fork.map(|id| (id, true))),
        );
        let rules = Rules { order: Some(Order::Topological), ..Rules::default() };
        let (mut walk, mut ids) = (Box::pin(Walk::new(g, &starts, rules)).await?, Vec::new());
        while let Some(commit) = walk.next(g).await? {
            ids.extend((commit.parents.len() < 2 || shape.has_merges).then_some(commit.id));
        }
        let mut repeated = HashSet::new();
        if !shape.reapplies && !ids.is_empty() {
            let theirs =
                g.between(&Vec::from_iter(self.fork.into_iter().chain([self.tip])), &[upstream]).await?;
            repeated = Box::pin(g.repeated(&ids, &theirs)).await?;
        }
        let (mut commits, mut warnings) = (Vec::new(), Vec::new());
        for id in ids.into_iter().rev() {
            let is_empty = g.commit(id).await?.parents.len() < 2 && is_empty(g, id).await?;
            let is_repeated = !is_empty && repeated.contains(&id);
            if is_repeated && !rebase.is("quiet") {
                put!(warnings, "\nwarning: skipped previously applied commit ", g.short(id).await?);
            }
            commits.push((id, !is_repeated && (shape.keeps_empty || !is_empty)));
        }
        if !warnings.is_empty() {
            tell!(
                g,
                warnings[1..],
                g.hint("skippedCherryPicks", "use --reapply-cherry-picks to include skipped commits")
            );
        }
        Ok(commits)
    }

    pub async fn steps(&self, g: &mut Git, rebase: &Rebase, shape: &Shape) -> Result<Vec<Step>> {
        let (commits, mut steps) = (Box::pin(self.commits(g, rebase, shape)).await?, Vec::new());
        if shape.has_merges {
            steps = Box::pin(super::shape::steps(g, &commits, self, rebase, shape.moves_cousins)).await?;
        }
        for &(id, _) in commits.iter().filter(|commit| commit.1 && !shape.has_merges) {
            steps.push(pick_step(g, id).await?);
        }
        if steps.is_empty() {
            steps.push(Step::new(Verb::Noop, b""));
        }
        if shape.updates_refs {
            steps = Box::pin(add_references(g, steps, &rebase.head_name)).await?;
        }
        if shape.squashes {
            steps = Box::pin(autosquash(g, steps)).await?;
        }
        g.charge(steps.len().saturating_mul(shape.commands.iter().map(|command| command.len() + 100).sum()))?;
        Ok(add_commands(steps, &shape.commands))
    }
}
