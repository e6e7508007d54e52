//! `--ignore-rev`: guessing which line each changed line was, by the pairs of bytes that they share.

use std::cmp::{Ordering, Reverse};

use hermitsh_engines::diff::Edit;
use hermitsh_kernel::{Meter, Metering};

use crate::bytes::is_space;
use crate::fail::Result;

/// How many lines to either side of its expected place a line is looked for within an edit.
const REACH: usize = 10;

/// How many pairs a line must share with one elsewhere in the file.
const LEAST_SHARED: usize = 10;

/// A line's pairs of neighbouring bytes, in order. Case is ignored, and all white space is alike.
pub type Pairs = Vec<[u8; 2]>;

pub fn pairs(line: &[u8]) -> Pairs {
    let plain = line.iter().map(|&byte| if is_space(byte) { 0 } else { byte.to_ascii_lowercase() });
    let bytes = Vec::from_iter([0].into_iter().chain(plain).chain([0]));
    let mut pairs =
        Vec::from_iter(bytes.windows(2).map(|two| [two[0], two[1]]).filter(|pair| *pair != [0, 0]));
    pairs.sort_unstable();
    pairs
}

/// Calls `visit` with the place in `old` of each pair that `new` has too.
fn each_shared(old: &Pairs, new: &Pairs, visit: &mut dyn FnMut(usize)) {
    let (mut a, mut b) = (0, 0);
    while a < old.len() && b < new.len() {
        let order = old[a].cmp(&new[b]);
        if order == Ordering::Equal {
            visit(a);
        }
        (a, b) = (a + usize::from(order.is_le()), b + usize::from(order.is_ge()));
    }
}

fn shared(old: &Pairs, new: &Pairs, meter: &Meter) -> Result<usize> {
    meter.spend(1 + (old.len() + new.len()) / 32)?;
    let mut count = 0;
    each_shared(old, new, &mut |_| count += 1);
    Ok(count)
}

/// How sure a line's best match is, that match, and the next best.
type Choice = Option<(usize, usize, usize)>;

fn choose(
    old: &[Pairs],
    within: &std::ops::Range<usize>,
    line: &Pairs,
    near: usize,
    meter: &Meter,
) -> Result<Choice> {
    let mut top = [(0, within.start); 2];
    let first = near.saturating_sub(REACH).max(within.start);
    for (at, earlier) in old.iter().enumerate().take(within.end.min(near + REACH + 1)).skip(first) {
        let found = (shared(earlier, line, meter)? * (1000 - at.abs_diff(near)), at);
        if found.0 > top[0].0 {
            top = [found, top[0]];
        } else if found.0 > top[1].0 {
            top[1] = found;
        }
    }
    Ok((top[0].0 > 0).then_some((2 * top[0].0 - top[1].0, top[0].1, top[1].1)))
}

/// For each new line of an edit, the old line that it most likely was. The surest match is settled first, and the
/// others must keep their order around it.
pub fn origins(old: &mut [Pairs], new: &[&[u8]], edit: &Edit, meter: &Meter) -> Result<Vec<Option<usize>>> {
    let new = Vec::from_iter(new[edit.new.clone()].iter().map(|line| pairs(line)));
    let near = |at: usize| {
        edit.old.start + ((2 * at as u64 + 1) * edit.old.len() as u64 / (2 * new.len() as u64)) as usize
    };
    let (mut found, mut choices) = (vec![None; new.len()], vec![None::<Choice>; new.len()]);
    let mut pending = vec![(edit.old.clone(), 0..new.len())];
    while let Some((olds, news)) = pending.pop() {
        meter.spend(1 + news.len() / 8)?;
        for at in news.clone() {
            let is_out =
                |choice: Choice| choice.is_some_and(|it| !olds.contains(&it.1) || !olds.contains(&it.2));
            if choices[at].is_none_or(is_out) {
                choices[at] = Some(choose(old, &olds, &new[at], near(at), meter)?);
            }
        }
        let sure =
            news.clone().filter_map(|at| choices[at]?.map(|choice| (choice.0, Reverse(at), choice.1))).max();
        let Some((_, Reverse(at), there)) = sure else { continue };
        found[at] = Some(there);
        // What this line took is no longer there for others.
        let mut taken = Vec::new();
        each_shared(&old[there], &new[at], &mut |place| taken.push(place));
        let mut place = 0..;
        old[there].retain(|_| place.next().is_some_and(|place| taken.binary_search(&place).is_err()));
        news.clone()
            .filter(|&other| near(other).abs_diff(there) <= REACH)
            .for_each(|other| choices[other] = None);
        pending.extend([(there..olds.end, at + 1..news.end), (olds.start..there + 1, news.start..at)]);
    }
    for (at, found) in found.iter_mut().enumerate().filter(|(_, found)| found.is_none()) {
        let mut best = None;
        for (there, line) in old.iter().enumerate() {
            best = best.max(Some((
                shared(line, &new[at], meter)?,
                Reverse(there.abs_diff(edit.new.start + at)),
                there,
            )));
        }
        *found = best.filter(|best| best.0 >= LEAST_SHARED).map(|best| best.2);
    }
    Ok(found)
}
