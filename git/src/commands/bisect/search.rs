//! Choosing the commit that a bisection tests next.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use hermitsh_kernel::{Meter, Metering};

use super::{Terms, log, not_started, put_state, read_terms, title};
use crate::bytes::counted;
use crate::commands::prelude::*;
use crate::fail::Fail;
use crate::history::walk::{Rules, Walk};
use crate::store::Id;

pub enum Outcome {
    Testing,
    TestingBase,
    Found,
    OnlySkipped,
}

impl Outcome {
    pub fn status(self) -> u8 {
        if matches!(self, Self::OnlySkipped) { 2 } else { 0 }
    }
}

/// What is known so far.
pub struct State {
    is_started: bool,
    pub terms: Terms,
    pub bad: Option<Id>,
    pub good: Vec<Id>,
    skipped: HashSet<Id>,
    pub paths: Vec<Vec<u8>>,
}

impl State {
    pub async fn read(g: &mut Git) -> Result<Self> {
        let terms = read_terms(g).await?.unwrap_or([cat!("bad"), cat!("good")]);
        let (refs, names) = (g.list_refs(b"refs/bisect/").await?, g.read_state("BISECT_NAMES").await?);
        let marked = |term: &[u8]| {
            let start = cat!("refs/bisect/", term, "-");
            Vec::from_iter(refs.iter().filter(|(name, _)| name.starts_with(&start)).map(|(_, &id)| id))
        };
        let mut paths = crate::start::split_words(&names.unwrap_or_default()).unwrap_or_default();
        paths.retain(|word| word != b"--");
        Ok(Self {
            is_started: g.exists(&g.path("BISECT_START")).await,
            bad: refs.get(&cat!("refs/bisect/", terms[0])).copied(),
            good: marked(&terms[1]),
            skipped: marked(b"skip").into_iter().collect(),
            terms,
            paths,
        })
    }

    /// The failure of a command that needs a commit on each side.
    pub fn lack(&self) -> Fail {
        let text = "error: You need to give me at least one bad|new and good|old revision.\nYou can use \"git bisect \
                    bad|new\" and \"git bisect good|old\" for that.";
        if self.is_started { exit!(1, text) } else { not_started() }
    }
}

/// How many commits each one reaches, itself included, given each one's parents among them.
///
/// With `stops`, it ends at the first that is found to halve them, and gives that one. As in git, merges are weighed
/// first, and then the rest from the oldest.
fn weigh(parents: &[Vec<usize>], stops: bool, meter: &Meter) -> Result<(Vec<usize>, Option<usize>)> {
    let count = parents.len();
    let mut weights = Vec::from_iter(parents.iter().map(|own| usize::from(own.is_empty())));
    let halves = |weight: usize| stops && (2 * weight).abs_diff(count) < (count / 1024).max(2);
    let mut seen_from = vec![usize::MAX; count];
    for at in (0..count).filter(|&at| parents[at].len() > 1) {
        let mut pending = vec![at];
        while let Some(next) = pending.pop() {
            if std::mem::replace(&mut seen_from[next], at) != at {
                weights[at] += 1;
                pending.extend(&parents[next]);
            }
        }
        meter.spend(weights[at] / 8)?;
        if halves(weights[at]) {
            return Ok((weights, Some(at)));
        }
    }
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        meter.spend(1 + count / 8)?;
        for at in 0..count {
            if weights[at] == 0 && weights[parents[at][0]] > 0 {
                (weights[at], has_changed) = (weights[parents[at][0]] + 1, true);
                if halves(weights[at]) {
                    return Ok((weights, Some(at)));
                }
            }
        }
    }
    Ok((weights, None))
}

/// Where in a list of untested commits to look when the best one is skipped: anywhere, but rather near the start.
fn scattered(count: usize) -> usize {
    const RANGE: u64 = 1 << 15;
    let random = u64::from((count as u32).wrapping_mul(1_103_515_245).wrapping_add(12_345) >> 16) % RANGE;
    (count as u64 * random / RANGE * random.isqrt() / RANGE.isqrt()) as usize
}

/// Goes to a commit that is to be tested.
pub async fn visit(g: &mut Git, id: Id) -> Result<()> {
    put_state(g, "BISECT_EXPECTED_REV", &cat!(id)).await?;
    if g.ref_id(b"BISECT_HEAD").await?.is_some() {
        put_state(g, "BISECT_HEAD", &cat!(id)).await?;
    } else if g.run_git(words!["checkout", "-q", id, "--"], &[]).await? != 0 {
        return Err(Fail::Said(Vec::new(), 1));
    }
    say!(g, title(g, id).await?, "\n");
    Ok(())
}

/// A common ancestor that must be tested first, since a good commit is not one of the bad one's ancestors.
async fn untested_base(g: &mut Git, state: &State, bad: Id) -> Result<Option<Id>> {
    let ([new, old], goods) = (&state.terms, bstr::join(" ", state.good.iter().map(|id| cat!(id))));
    if g.exists(&g.path("BISECT_ANCESTORS_OK")).await || g.between(&[bad], &state.good).await?.is_empty() {
        return Ok(None);
    }
    for base in g.merge_bases(bad, &state.good).await? {
        if base == bad && g.read_state("BISECT_EXPECTED_REV").await? == Some(cat!(bad)) {
            let meaning = match (&new[..], &old[..]) {
                (b"bad", b"good") => cat!("This means the bug has been fixed"),
                (b"new", b"old") => cat!("The property has changed"),
                _ => cat!("This means the first '", old, "' commit is"),
            };
            return Err(exit!(
                3,
                "The merge base ",
                bad,
                " is ",
                new,
                ".\n",
                meaning,
                " between ",
                bad,
                " and [",
                goods,
                "]."
            ));
        } else if base == bad {
            let text = cat!(
                "Some ",
                old,
                " revs are not ancestors of the ",
                new,
                " rev.\ngit bisect cannot work properly"
            );
            return Err(exit!(1, text, " in this case.\nMaybe you mistook ", old, " and ", new, " revs?"));
        } else if state.skipped.contains(&base) {
            let text = cat!(
                "warning: the merge base between ",
                bad,
                " and [",
                goods,
                "] must be skipped.\nSo we cannot"
            );
            tell!(
                g,
                text,
                " be sure the first ",
                new,
                " commit is between ",
                base,
                " and ",
                bad,
                ".\nWe continue anyway."
            );
        } else if !state.good.contains(&base) {
            return Ok(Some(base));
        }
    }
    Ok(None)
}

/// The commits that may be the first bad one, oldest first, and the places of their parents among them.
async fn suspects(g: &mut Git, state: &State, bad: Id) -> Result<(Vec<Id>, Vec<Vec<usize>>)> {
    let first_parent = g.exists(&g.path("BISECT_FIRST_PARENT")).await;
    let paths = if state.paths.is_empty() { None } else { Some(g.pathspec(&state.paths)?) };
    let starts = Vec::from_iter([(bad, false)].into_iter().chain(state.good.iter().map(|&id| (id, true))));
    let rules = Rules { paths, first_parent, rewrites_parents: true, ..Rules::default() };
    let (mut walk, mut found) = (Box::pin(Walk::new(g, &starts, rules)).await?, Vec::new());
    while let Some(commit) = Box::pin(walk.next(g)).await? {
        let mut parents = Box::pin(walk.parents(g, &commit)).await?;
        parents.truncate(if first_parent { 1 } else { usize::MAX });
        g.charge(parents.len() * 32)?;
        found.push((commit.id, parents));
    }
    found.reverse();
    let places: HashMap<_, _> = found.iter().enumerate().map(|(at, (id, _))| (*id, at)).collect();
    let numbered = |parents: &[Id]| parents.iter().filter_map(|id| places.get(id).copied()).collect();
    Ok(found.iter().map(|(id, parents)| (*id, numbered(parents))).unzip())
}

/// Goes to the next commit to test, or says what has been found or is still needed.
pub async fn next(g: &mut Git) -> Result<Outcome> {
    let state = Box::pin(State::read(g)).await?;
    let Some(bad) = state.bad.filter(|_| !state.good.is_empty()) else {
        let text = match (state.bad, state.good.len()) {
            (Some(_), _) => cat!("good commit(s), bad commit known"),
            (None, 0) => cat!("both good and bad commits"),
            (None, count) => cat!("bad commit, ", counted(count, "good commit"), " known"),
        };
        say!(g, "status: waiting for ", text, "\n");
        return log(g, &cat!("# status: waiting for ", text)).await.map(|()| Outcome::Testing);
    };
    Box::pin(step(g, &state, bad)).await
}

/// Does the work of [`next`], once a bad commit is known.
pub async fn step(g: &mut Git, state: &State, bad: Id) -> Result<Outcome> {
    let (mark, [new, old]) = (g.charged(), &state.terms);
    if let Some(base) = Box::pin(untested_base(g, state, bad)).await? {
        say!(g, "Bisecting: a merge base must be tested\n");
        return visit(g, base).await.map(|()| Outcome::TestingBase);
    }
    g.write(&g.path("BISECT_ANCESTORS_OK"), b"", 0o600).await?;
    let (ids, parents) = Box::pin(suspects(g, state, bad)).await?;
    let (count, (weights, half)) = (ids.len(), weigh(&parents, state.skipped.is_empty(), &g.meter)?);
    g.release(mark);
    let mut ranked = half.map_or_else(|| Vec::from_iter(0..count), |at| vec![at]);
    ranked.sort_by_key(|&at| {
        (Reverse(weights[at].min(count - weights[at])), state.skipped.iter().next().map(|_| ids[at]))
    });
    let Some(&best) = ranked.first() else {
        if !state.paths.is_empty() && !g.between(&state.good, &[bad]).await?.is_empty() {
            return Err(exit!(4, "No testable commit found.\nMaybe you started with bad path arguments?"));
        }
        say!(g, bad, " was both ", old, " and ", new, "\n");
        return Err(Fail::Said(Vec::new(), 1));
    };
    let (mut tried, open): (Vec<_>, Vec<_>) =
        ranked.iter().map(|&at| ids[at]).partition(|id| state.skipped.contains(id));
    tried.truncate(if state.skipped.contains(&ids[best]) { usize::MAX } else { 0 });
    let at = if tried.is_empty() { 0 } else { scattered(open.len()) };
    let chosen = open.get(if open.get(at) == Some(&bad) { at.saturating_sub(1) } else { at });
    if let Some(&id) = chosen.filter(|&&id| id != bad) {
        let (left, whole) = ((count - weights[best]).saturating_sub(1), count.ilog2() as usize);
        let steps = if count < 3 { 0 } else { whole - usize::from(1 << whole >= 3 * (count - (1 << whole))) };
        say!(
            g,
            "Bisecting: ",
            counted(left, "revision"),
            " left to test after this (roughly ",
            counted(steps, "step"),
            ")\n"
        );
        return visit(g, id).await.map(|()| Outcome::Testing);
    } else if tried.is_empty() {
        say!(g, bad, " is the first ", new, " commit\n");
        g.run_git(
            words!["show", "--stat", "--summary", "--no-abbrev-commit", "--diff-merges=first-parent", bad],
            &[],
        )
        .await?;
        let text = cat!("# first ", new, " commit: ", title(g, bad).await?);
        return log(g, &text).await.map(|()| Outcome::Found);
    }
    let list = Vec::from_iter(tried.iter().chain(chosen).flat_map(|id| cat!(id, "\n")));
    let start = "There are only 'skip'ped commits left to test.\nThe first ";
    say!(g, start, new, " commit could be any of:\n", list, "We cannot bisect more!\n");
    let mut text = cat!("# only skipped commits left to test");
    for id in g.between(&state.good, &[bad]).await? {
        put!(text, "\n# possible first ", new, " commit: ", title(g, id).await?);
    }
    log(g, &text).await.map(|()| Outcome::OnlySkipped)
}
