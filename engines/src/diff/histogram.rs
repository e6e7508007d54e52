//! The histogram algorithm, which git's merges use.
//!
//! It pairs up a run of equal lines that holds as rare a line as possible, and then treats the texts before and after
//! the run in the same way. gix-imara-diff has the algorithm too, but chooses otherwise among equally good runs, which
//! moves the conflicts of a merge.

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
    At(Run),
    NothingShared,
    TooRepetitive,
}

/// Chooses the run to split at. `places` has, for each token, where it is in `old`, in order.
fn split(old: &[Token], new: &[Token], places: &[Vec<usize>], meter: &dyn Metering) -> Result<Split, Stop> {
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
        Some(run) if rarest <= MOST_OCCURRENCES => Split::At(run),
        _ if shares_any => Split::TooRepetitive,
        _ => Split::NothingShared,
    })
}

/// For each line of each text, whether it is paired with one of the other. `kinds` is greater than any token.
fn pair(old: &[Token], new: &[Token], kinds: u32, meter: &dyn Metering) -> Result<[Vec<bool>; 2], Stop> {
    let (mut old_paired, mut new_paired) = (vec![false; old.len()], vec![false; new.len()]);
    let mut places = vec![Vec::new(); kinds as usize];
    let mut pending: Vec<(Range<usize>, Range<usize>)> = vec![(0..old.len(), 0..new.len())];
    while let Some((from, to)) = pending.pop() {
        let (old, new) = (&old[from.clone()], &new[to.clone()]);
        meter.spend(1 + (old.len() + new.len()) / 16)?;
        old.iter().enumerate().for_each(|(at, token)| places[token.0 as usize].push(at));
        match split(old, new, &places, meter)? {
            Split::At(run) => {
                let (old, new) = (from.start + run.old, to.start + run.new);
                old_paired[old..][..run.len].fill(true);
                new_paired[new..][..run.len].fill(true);
                pending.push((from.start..old, to.start..new));
                pending.push((old + run.len..from.end, new + run.len..to.end));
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
pub fn compute(old: &[Token], new: &[Token], kinds: u32, meter: &dyn Metering) -> Result<Diff, Stop> {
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
    let ([old, new], mut diff) = (pair(old, new, kinds, meter)?, Diff::default());
    diff.compute_with(Algorithm::Myers, &numbered(&old, 0), &numbered(&new, 1), old.len() as u32 + 2);
    Ok(diff)
}
