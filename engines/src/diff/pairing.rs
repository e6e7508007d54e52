//! The histogram algorithm, which git's merges use, and the patience algorithm.
//!
//! Both pair up some runs of equal lines, and then treat the texts between those runs in the same way. The first takes
//! one run that holds as rare a line as possible. The second takes the most lines, in order, that each text has once.
//! gix-imara-diff has the first too, but chooses otherwise among equally good runs, which moves the conflicts of a merge.

use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, Token};

use crate::{Metering, Stop};

/// Where every shared line is more frequent than this, Myers' algorithm takes over.
const MOST_OCCURRENCES: usize = 64;

/// Lines that are equal in the two texts: where they start in each, and how many they are.
#[derive(Clone, Copy)]
struct Run {
    old: usize,
    new: usize,
    len: usize,
}

enum Split {
    At(Vec<Run>),
    NothingShared,
    TooRepetitive,
}

/// Chooses the histogram algorithm's run. `places` has, for each token, where it is in `old`, in order.
fn rarest_run(
    old: &[Token],
    new: &[Token],
    places: &[Vec<usize>],
    meter: &dyn Metering,
) -> Result<Split, Stop> {
    let places_of = |token: &Token| &places[token.0 as usize];
    let (mut best, mut rarest, mut shares_any, mut at) = (None::<Run>, MOST_OCCURRENCES + 1, false, 0);
    while let Some(candidates) = new.get(at).map(places_of) {
        shares_any |= !candidates.is_empty();
        // A line that lies in a run already tried would only give that run again, so both texts skip past it.
        let (mut next, mut tried) = (at + 1, 0);
        for &place in if candidates.len() <= rarest { &candidates[..] } else { &[] } {
            if place < tried {
                continue;
            }
            let before =
                old[..place].iter().rev().zip(new[..at].iter().rev()).take_while(|(a, b)| a == b).count();
            let after = old[place..].iter().zip(&new[at..]).take_while(|(a, b)| a == b).count();
            let run = Run { old: place - before, new: at - before, len: before + after };
            meter.spend(1 + run.len / 16)?;
            let rarity = old[run.old..][..run.len]
                .iter()
                .map(|token| places_of(token).len())
                .fold(usize::MAX, usize::min);
            if rarity < rarest || run.len > best.map_or(1, |best| best.len) {
                (best, rarest) = (Some(run), rarity);
            }
            (next, tried) = (next.max(at + after), place + after);
        }
        at = next;
    }
    Ok(match best {
        Some(run) if rarest <= MOST_OCCURRENCES => Split::At(vec![run]),
        _ if shares_any => Split::TooRepetitive,
        _ => Split::NothingShared,
    })
}

/// Chooses the patience algorithm's runs. A line of `old` that is `anchored` is kept if it can be.
fn unique_runs(old: &[Token], new: &[Token], places: &[Vec<usize>], anchored: &[bool]) -> Split {
    // For each line that `old` has once: how often `new` has it, and where.
    let mut partners = vec![(0, 0); old.len()];
    for (at, token) in new.iter().enumerate() {
        if let [place] = places[token.0 as usize][..] {
            partners[place] = (partners[place].0 + 1, at);
        }
    }
    // `ends[n]` is the line that ends the best sequence of n + 1 lines. The first `fixed` lead up to an anchor.
    let (mut ends, mut previous, mut fixed) = (Vec::<usize>::new(), vec![None; old.len()], 0);
    for at in (0..old.len()).filter(|&at| partners[at].0 == 1) {
        let len = ends.partition_point(|&end| partners[end].1 < partners[at].1);
        previous[at] = ends[..len].last().copied();
        if len >= fixed && (anchored[at] || len == ends.len()) {
            ends.truncate(len);
            ends.push(at);
            fixed = if anchored[at] { len + 1 } else { fixed };
        } else if len >= fixed {
            ends[len] = at;
        }
    }
    if ends.is_empty() {
        let shares_any = new.iter().any(|token| !places[token.0 as usize].is_empty());
        return if shares_any { Split::TooRepetitive } else { Split::NothingShared };
    }
    let chosen = Vec::from_iter(std::iter::successors(ends.last().copied(), |&at| previous[at]));
    let (mut runs, mut from) = (Vec::new(), (0, 0));
    for (to, len) in
        chosen.iter().rev().map(|&at| ((at, partners[at].1), 1)).chain([((old.len(), new.len()), 0)])
    {
        let (old, new) = (&old[from.0..to.0], &new[from.1..to.1]);
        let before = len * old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
        let lead = old[..old.len() - before].iter().zip(&new[..new.len() - before]);
        runs.push(Run { old: from.0, new: from.1, len: lead.take_while(|(a, b)| a == b).count() });
        runs.push(Run { old: to.0 - before, new: to.1 - before, len: before + len });
        from = (to.0 + len, to.1 + len);
    }
    Split::At(runs)
}

/// For each line of each text, whether it is paired with one of the other.
fn pair(
    [old, new]: [&[Token]; 2],
    kinds: u32,
    anchored: Option<&[bool]>,
    meter: &dyn Metering,
) -> Result<[Vec<bool>; 2], Stop> {
    let (mut old_paired, mut new_paired) = (vec![false; old.len()], vec![false; new.len()]);
    let mut places = vec![Vec::new(); kinds as usize];
    let mut pending: Vec<(Range<usize>, Range<usize>)> = vec![(0..old.len(), 0..new.len())];
    while let Some((from, to)) = pending.pop() {
        let (old, new) = (&old[from.clone()], &new[to.clone()]);
        meter.spend(1 + (old.len() + new.len()) / 16)?;
        old.iter().enumerate().for_each(|(at, token)| places[token.0 as usize].push(at));
        let split = match anchored {
            Some(anchored) => unique_runs(old, new, &places, &anchored[from.clone()]),
            None => rarest_run(old, new, &places, meter)?,
        };
        match split {
            Split::At(runs) => {
                let mut done = (from.start, to.start);
                for run in runs {
                    let (old, new) = (from.start + run.old, to.start + run.new);
                    old_paired[old..][..run.len].fill(true);
                    new_paired[new..][..run.len].fill(true);
                    pending.push((done.0..old, done.1..new));
                    done = (old + run.len, new + run.len);
                }
                pending.push((done.0..from.end, done.1..to.end));
            }
            Split::TooRepetitive => {
                let mut diff = Diff::default();
                diff.compute_with(Algorithm::Myers, old, new, kinds);
                (0..).zip(&mut old_paired[from]).for_each(|(at, paired)| *paired = !diff.is_removed(at));
                (0..).zip(&mut new_paired[to]).for_each(|(at, paired)| *paired = !diff.is_added(at));
            }
            Split::NothingShared => {}
        }
        old.iter().for_each(|token| places[token.0 as usize].clear());
    }
    Ok([old_paired, new_paired])
}

/// Compares two texts whose lines have been numbered. `kinds` is greater than any token.
///
/// `anchored` asks for the patience algorithm, and says of each old line whether it is to be kept if it can be.
pub fn compute(
    texts: [&[Token]; 2],
    kinds: u32,
    anchored: Option<&[bool]>,
    meter: &dyn Metering,
) -> Result<Diff, Stop> {
    // Only the library can construct a `Diff`. So give it two texts in which just the paired lines are equal, and it
    // finds the same pairs.
    let numbered = |paired: &[bool], unpaired: u32| {
        let mut next = 1;
        let token = |&is_paired: &bool| {
            next += u32::from(is_paired);
            Token(if is_paired { next } else { unpaired })
        };
        Vec::from_iter(paired.iter().map(token))
    };
    let ([old, new], mut diff) = (pair(texts, kinds, anchored, meter)?, Diff::default());
    diff.compute_with(Algorithm::Myers, &numbered(&old, 0), &numbered(&new, 1), old.len() as u32 + 2);
    Ok(diff)
}
