//! Decides which lines changed. Many answers are equally short; the steps here pick the one that GNU diff does.

use std::borrow::Cow;
use std::ops::Range;

use hashbrown::HashMap;
use hermitsh_kernel::{Charge, Meter, Stop};

use super::config::Config;
use super::myers;
use crate::diffutils::cost;

/// The bytes that the tables here take for each line.
pub const LINE_WEIGHT: usize = 128;

/// Lines of the old file, and the lines of the new one that take their place. One range may be empty.
#[derive(Clone)]
pub struct Change {
    pub lines: [Range<usize>; 2],
    /// `-B` or `-I` says that it does not count.
    pub ignored: bool,
}

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// What is left of a line when all that is to be ignored has gone.
fn key<'a>(line: &'a [u8], config: &Config, charge: &mut Charge) -> Result<Cow<'a, [u8]>, Stop> {
    let ignore = config.ignore;
    let end = line.iter().rposition(|&byte| !(ignore.space_at_end() && is_space(byte)));
    let line = &line[..end.map_or(0, |last| last + 1)];
    if !(ignore.case || ignore.tabs || ignore.space_change || ignore.all_space) {
        return Ok(line.into());
    }
    charge.grow(line.len())?;
    let mut key = Vec::with_capacity(line.len());
    for &byte in line {
        if is_space(byte) && (ignore.all_space || ignore.space_change) {
            if !ignore.all_space && key.last() != Some(&b' ') {
                key.push(b' ');
            }
        } else if byte == b'\t' && ignore.tabs {
            charge.grow(config.tab_size)?;
            key.resize((key.len() + 1).next_multiple_of(config.tab_size), b' ');
        } else {
            key.push(if ignore.case { byte.to_ascii_lowercase() } else { byte });
        }
    }
    Ok(key.into())
}

/// Numbers the lines so that equal ones get the same number. Also gives how often each is in each file.
async fn classify(
    files: [&[&[u8]]; 2],
    config: &Config,
    meter: &Meter,
) -> Result<([Vec<u32>; 2], Vec<[u32; 2]>), Stop> {
    let mut numbers =
        HashMap::with_capacity_and_hasher(files[0].len(), foldhash::fast::FixedState::default());
    let (mut classes, mut counts, mut charge) = ([Vec::new(), Vec::new()], Vec::new(), meter.charge());
    for (side, lines) in files.into_iter().enumerate() {
        for line in lines {
            let class = *numbers.entry(key(line, config, &mut charge)?).or_insert_with(|| {
                counts.push([0, 0]);
                counts.len() as u32 - 1
            });
            counts[class as usize][side] += 1;
            classes[side].push(class);
            meter.tick(cost(line)).await;
        }
    }
    Ok((classes, counts))
}

/// How a line occurs in the other file.
#[derive(Clone, Copy, PartialEq)]
enum Partners {
    None,
    Few,
    /// So many that a match means little, as for a blank line.
    Many,
}

/// The greatest power of two whose square is at most `number`, or 1.
fn rough_root(number: usize) -> usize {
    1 << (number.max(1).ilog2() / 2)
}

/// Which lines count as changed without a search: those with no partner, and common ones lost among them.
fn hopeless(partners: impl ExactSizeIterator<Item = u32>) -> Vec<bool> {
    let many = 5 * rough_root(partners.len() / 64) as u32;
    let rate = |count| match count {
        0 => Partners::None,
        _ if count > many => Partners::Many,
        _ => Partners::Few,
    };
    let mut lines: Vec<_> = partners.map(rate).collect();
    for stretch in lines.split_mut(|&line| line == Partners::Few) {
        let start = stretch.iter().position(|&line| line == Partners::None).unwrap_or(stretch.len());
        let end = stretch.iter().rposition(|&line| line == Partners::None).map_or(start, |last| last + 1);
        stretch[..start].fill(Partners::Few);
        stretch[end..].fill(Partners::Few);
        reprieve(&mut stretch[start..end]);
    }
    lines.into_iter().map(|line| line != Partners::Few).collect()
}

/// In a stretch of unmatched lines, keeps the common ones that are numerous, together or near an edge.
fn reprieve(stretch: &mut [Partners]) {
    let common = stretch.iter().filter(|&&line| line == Partners::Many).count();
    let longest_lost = if common * 4 > stretch.len() { 0 } else { rough_root(stretch.len() / 4) };
    for run in stretch.split_mut(|&line| line == Partners::None).filter(|run| run.len() > longest_lost) {
        run.fill(Partners::Few);
    }
    reprieve_edge(stretch.iter_mut());
    reprieve_edge(stretch.iter_mut().rev());
}

fn reprieve_edge<'a>(inward: impl Iterator<Item = &'a mut Partners>) {
    let mut unmatched = 0;
    for (depth, line) in inward.enumerate() {
        if *line != Partners::None {
            (*line, unmatched) = (Partners::Few, 0);
        } else if depth >= 8 || unmatched == 2 {
            break;
        } else {
            unmatched += 1;
        }
    }
}

/// A run of changed lines, which can move wherever the line it gives up equals the line it takes.
struct Run<'a> {
    changed: &'a mut [bool],
    classes: &'a [u32],
    start: usize,
    end: usize,
    /// How many unchanged lines come before it.
    gap: usize,
}

impl Run<'_> {
    fn absorb(&mut self) {
        self.start -= self.changed[..self.start].iter().rev().take_while(|&&changed| changed).count();
        self.end += self.changed[self.end..].iter().take_while(|&&changed| changed).count();
    }

    fn up(&mut self) -> bool {
        let can = self.start > 0 && self.classes[self.start - 1] == self.classes[self.end - 1];
        if can {
            (self.start, self.end, self.gap) = (self.start - 1, self.end - 1, self.gap - 1);
            self.changed.swap(self.start, self.end);
            self.absorb();
        }
        can
    }

    fn down(&mut self) -> bool {
        let can = self.classes.get(self.end) == Some(&self.classes[self.start]);
        if can {
            self.changed.swap(self.start, self.end);
            (self.start, self.end, self.gap) = (self.start + 1, self.end + 1, self.gap + 1);
            self.absorb();
        }
        can
    }
}

/// Moves each run so that it joins its neighbours, then to the last place where it faces a change in the
/// other file, or else as far down as it goes.
async fn slide(changed: &mut [bool], classes: &[u32], other: &[bool], meter: &Meter) {
    let faces_change: Vec<bool> = other.split(|&changed| !changed).map(|run| !run.is_empty()).collect();
    let mut run = Run { changed, classes, start: 0, end: 0, gap: 0 };
    while let Some(skipped) = run.changed[run.end..].iter().position(|&changed| changed) {
        (run.start, run.end, run.gap) = (run.end + skipped, run.end + skipped, run.gap + skipped);
        run.absorb();
        let facing = loop {
            let length = run.end - run.start;
            while run.up() {}
            let (top, mut facing) = (run.start, faces_change[run.gap].then_some(run.gap));
            while run.down() {
                facing = faces_change[run.gap].then_some(run.gap).or(facing);
            }
            meter.tick(1 + (run.end - top) / 8).await;
            if run.end - run.start == length {
                break facing;
            }
        };
        while facing.is_some_and(|gap| gap < run.gap) && run.up() {}
    }
}

/// How many items at the start of both are the same.
async fn common<'a>(pairs: impl Iterator<Item = (&'a &'a [u8], &'a &'a [u8])>, meter: &Meter) -> usize {
    let mut count = 0;
    for (old, new) in pairs {
        if old != new {
            break;
        }
        count += 1;
        meter.tick(cost(old)).await;
    }
    count
}

/// The changes that turn the first file into the second, in order.
pub async fn changes(files: [&[&[u8]]; 2], config: &Config, meter: &Meter) -> Result<Vec<Change>, Stop> {
    let skipped = common(files[0].iter().zip(files[1]), meter).await.saturating_sub(config.horizon);
    let files = files.map(|lines| &lines[skipped..]);
    let tail = common(files[0].iter().rev().zip(files[1].iter().rev()), meter).await;
    let files = files.map(|lines| &lines[..lines.len() - tail.saturating_sub(config.horizon)]);

    let (classes, counts) = classify(files, config, meter).await?;
    let (mut changed, mut kept, mut searched) = ([vec![], vec![]], [vec![], vec![]], [vec![], vec![]]);
    for (side, classes) in classes.iter().enumerate() {
        let partners = classes.iter().map(|&class| counts[class as usize][1 - side]);
        changed[side] = if config.minimal { vec![false; classes.len()] } else { hopeless(partners) };
        meter.tick(classes.len()).await;
        (kept[side], searched[side]) = classes
            .iter()
            .enumerate()
            .filter(|&(at, _)| !changed[side][at])
            .map(|(at, &class)| (at, class))
            .unzip();
        meter.tick(classes.len()).await;
    }
    let mark = |side: usize, at: usize| changed[side][kept[side][at]] = true;
    myers::edits([&searched[0], &searched[1]], config.minimal, meter, mark).await;
    let [mut old, mut new] = changed;
    slide(&mut old, &classes[0], &new, meter).await;
    slide(&mut new, &classes[1], &old, meter).await;

    let (mut changes, mut at) = (Vec::new(), [skipped, skipped]);
    for (deleted, added) in old.split(|&changed| !changed).zip(new.split(|&changed| !changed)) {
        let lines = [at[0]..at[0] + deleted.len(), at[1]..at[1] + added.len()];
        at = [lines[0].end + 1, lines[1].end + 1];
        if !(deleted.is_empty() && added.is_empty()) {
            changes.push(Change { lines, ignored: false });
        }
        meter.tick(1).await;
    }
    Ok(changes)
}
