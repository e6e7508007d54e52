//! Merging two edits of one text, line by line.
//!
//! [`Merge`] does the work, given each side's [`Comparison`] with the base. Git's commands drive it themselves, to
//! get git's conflicts and markers. [`three_way`] is the one call that an apply or a rollback needs.

mod markers;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use bstr::ByteSlice;

pub use self::markers::Markers;
use crate::Unmetered;
use crate::diff::{Algorithm, Comparison, Edit, Method, Spacing};

/// One of the two edited texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The sandbox's.
    Ours,
    /// The host's.
    Theirs,
}

/// What becomes of two edits, one from each side, that touch but change no line in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighbours {
    /// They conflict, as in git.
    Conflict,
    /// They merge. They still conflict if both only insert, if the first lacks a final newline, or if they add a
    /// line in common, which is then likely to be one change made twice.
    Merge,
}

/// How git compares the sides of a merge with the base, and with each other.
pub const GIT_METHOD: Method = Method { algorithm: Algorithm::Histogram, by_indent: false, ..Method::USUAL };

/// Git joins two conflicts that have no more than this many lines between them.
const LONGEST_GAP: usize = 3;

/// A stretch of the merged text. Sides are numbered 0 for ours and 1 for theirs.
enum Part {
    /// Lines that both sides have, as a range of ours.
    Common(Range<usize>),
    /// One side's change, as a range of its lines.
    Taken(usize, Range<usize>),
    /// Each side's lines, where they disagree.
    Conflict(Dispute),
}

struct Dispute {
    sides: [Range<usize>; 2],
    /// The base's lines. After [`Merge::narrow`] they are those of the whole conflict, which no style then shows.
    base: Range<usize>,
}

/// A three-way merge that is under way.
///
/// Call [`Merge::next_conflict`] until it returns `None`, and then ask for the text. In between, the caller may compare
/// the two sides of each conflict and [`Merge::narrow`] it. The comparisons are the costly part, and are left to the
/// caller so that it can meter them and pause.
pub struct Merge<'a> {
    sides: [&'a Comparison<'a>; 2],
    neighbours: Neighbours,
    /// Which white space does not count when the two sides' lines are compared.
    pub spacing: Spacing,
    /// Whether conflicts will be shown with the base. Git then lets different edits with one result conflict.
    pub keeps_base: bool,
    /// Whether conflicts are also joined when the lines between them have no letter or digit.
    pub joins_over_punctuation: bool,
    /// The edits of each side that are yet to be merged.
    pending: [&'a [Edit]; 2],
    /// How many lines of the base are done with, and how many of each side.
    done: (usize, [usize; 2]),
    parts: Vec<Part>,
}

impl<'a> Merge<'a> {
    /// Starts from the comparisons of one base with our text and with theirs.
    pub fn new(sides: [&'a Comparison<'a>; 2], neighbours: Neighbours) -> Self {
        let pending = sides.map(|side| &side.edits[..]);
        Self {
            sides,
            neighbours,
            spacing: Spacing::Exact,
            keeps_base: false,
            joins_over_punctuation: false,
            pending,
            done: (0, [0, 0]),
            parts: Vec::new(),
        }
    }

    fn are_alike(&self, [ours, theirs]: [&[&[u8]]; 2]) -> bool {
        ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(a, b)| self.spacing.key(a) == self.spacing.key(b))
    }

    fn lines(&self, side: usize, range: &Range<usize>) -> &'a [&'a [u8]] {
        &self.sides[side].new[range.clone()]
    }

    /// The pending edit that comes first in the base, with its side.
    fn peek(&self) -> Option<(usize, &'a Edit)> {
        let firsts = (0..2).filter_map(|side| Some((side, self.pending[side].first()?)));
        firsts.min_by_key(|(_, edit)| (edit.old.start, edit.old.end))
    }

    /// Whether the edit `next`, which starts no earlier, cannot simply follow `last`.
    fn clashes(&self, (last_side, last): (usize, &Edit), (next_side, next): (usize, &Edit)) -> bool {
        if next.old.start != last.old.end || last_side == next_side {
            return next.old.start < last.old.end;
        }
        let (earlier, later) = (self.lines(last_side, &last.new), self.lines(next_side, &next.new));
        let shares_a_line = || {
            let lines: HashSet<_> = earlier.iter().collect();
            later.iter().any(|line| lines.contains(line))
        };
        self.neighbours == Neighbours::Conflict
            || last.old.is_empty() && next.old.is_empty()
            || earlier.last().is_some_and(|line| !line.ends_with(b"\n"))
            || shares_a_line()
    }

    /// Takes the next run of edits that clash. Gives the lines of the base that they span, and each side's last edit.
    fn take_group(&mut self) -> Option<(Range<usize>, [Option<&'a Edit>; 2])> {
        let mut furthest = self.peek()?;
        let (start, mut last) = (furthest.1.old.start, [None, None]);
        last[furthest.0] = self.pending[furthest.0].split_off_first();
        while let Some((side, edit)) = self.peek().filter(|&next| self.clashes(furthest, next)) {
            last[side] = self.pending[side].split_off_first();
            if edit.old.end >= furthest.1.old.end {
                furthest = (side, edit);
            }
        }
        Some((start..furthest.1.old.end, last))
    }

    /// Merges up to the next conflict, and returns our lines and theirs there. Returns `None` at the end.
    pub fn next_conflict(&mut self) -> Option<[&'a [&'a [u8]]; 2]> {
        while let Some((span, last)) = self.take_group() {
            let (base_done, done) = self.done;
            let ranges = [0, 1].map(|side| {
                let start = done[side] + span.start - base_done;
                start..last[side].map_or(start + span.len(), |edit| edit.new.end + span.end - edit.old.end)
            });
            self.parts.push(Part::Common(done[0]..ranges[0].start));
            self.done = (span.end, [ranges[0].end, ranges[1].end]);
            let texts = [0, 1].map(|side| self.lines(side, &ranges[side]));
            match last {
                [None, _] => self.parts.push(Part::Taken(1, ranges[1].clone())),
                [Some(ours), Some(theirs)]
                    if !self.are_alike(texts)
                        || self.keeps_base && (ours.old != span || theirs.old != span) =>
                {
                    self.parts.push(Part::Conflict(Dispute { sides: ranges, base: span }));
                    return Some(texts);
                }
                // Git joins the conflicts around one edit that both sides made, but not those around two
                // different edits with the same result.
                [Some(ours), Some(theirs)] if ours.old == span && theirs.old == span => {
                    self.parts.push(Part::Common(ranges[0].clone()));
                }
                [Some(_), _] => self.parts.push(Part::Taken(0, ranges[0].clone())),
            }
        }
        let rest = self.done.1[0]..self.sides[0].new.len();
        self.done.1[0] = rest.end;
        self.parts.push(Part::Common(rest));
        None
    }

    /// Cuts the conflict that was just given down to the lines in which its sides differ, as git does.
    ///
    /// `edits` are those from our lines of the conflict to theirs.
    pub fn narrow(&mut self, edits: &[Edit]) {
        let conflict = self.parts.pop_if(|part| matches!(part, Part::Conflict(_)));
        let Some(Part::Conflict(Dispute { sides: [ours, theirs], base })) = conflict else { return };
        let within =
            |whole: &Range<usize>, part: &Range<usize>| whole.start + part.start..whole.start + part.end;
        let mut agreed = ours.start;
        for edit in edits {
            let sides = [within(&ours, &edit.old), within(&theirs, &edit.new)];
            self.parts.push(Part::Common(agreed..sides[0].start));
            agreed = sides[0].end;
            self.push_conflict(Dispute { sides, base: base.clone() });
        }
        self.parts.push(Part::Common(agreed..ours.end));
    }

    /// Moves the lines that both sides start or end with out of the conflict that was just given.
    pub fn trim(&mut self) {
        let conflict = self.parts.pop_if(|part| matches!(part, Part::Conflict(_)));
        let Some(Part::Conflict(Dispute { sides, base })) = conflict else { return };
        let [ours, theirs] = [0, 1].map(|side| self.lines(side, &sides[side]));
        let is_same = |&(a, b): &(&&[u8], &&[u8])| self.are_alike([&[a], &[b]]);
        let head = ours.iter().zip(theirs).take_while(is_same).count();
        let tail = ours[head..].iter().rev().zip(theirs[head..].iter().rev()).take_while(is_same).count();
        let Range { start, end } = sides[0];
        let sides = sides.map(|side| side.start + head..side.end - tail);
        let dispute = Part::Conflict(Dispute { sides, base });
        self.parts.extend([Part::Common(start..start + head), dispute, Part::Common(end - tail..end)]);
    }

    /// Adds a conflict, joined to the one before if only a few common lines lie between them.
    fn push_conflict(&mut self, dispute: Dispute) {
        let (sides, ours) = (&dispute.sides, &self.sides[0].new);
        let is_slight = |gap: &[&[u8]]| {
            gap.len() <= LONGEST_GAP
                || self.joins_over_punctuation
                    && !gap.iter().copied().flatten().any(u8::is_ascii_alphanumeric)
        };
        let kept =
            self.parts.iter().rposition(|part| !matches!(part, Part::Common(_))).map_or(0, |at| at + 1);
        match self.parts[..kept].last_mut() {
            Some(Part::Conflict(Dispute { sides: earlier, .. }))
                if is_slight(&ours[earlier[0].end..sides[0].start]) =>
            {
                (earlier[0].end, earlier[1].end) = (sides[0].end, sides[1].end);
                self.parts.truncate(kept);
            }
            _ => self.parts.push(Part::Conflict(dispute)),
        }
    }

    /// How many conflicts have been found.
    pub fn conflicts(&self) -> usize {
        self.parts.iter().filter(|part| matches!(part, Part::Conflict(_))).count()
    }

    fn write_lines(&self, out: &mut Vec<u8>, side: usize, range: &Range<usize>) {
        self.lines(side, range).iter().for_each(|line| out.extend_from_slice(line));
    }

    /// The merged text, in which `write_conflict` says what stands for each conflict.
    fn text(&self, write_conflict: impl Fn(&mut Vec<u8>, &Dispute)) -> Vec<u8> {
        let mut out = Vec::new();
        for part in &self.parts {
            match part {
                Part::Common(range) => self.write_lines(&mut out, 0, range),
                Part::Taken(side, range) => self.write_lines(&mut out, *side, range),
                Part::Conflict(dispute) => write_conflict(&mut out, dispute),
            }
        }
        out
    }

    /// The merged text, with the lines of `favoured` at each conflict.
    pub fn favouring(&self, favoured: Side) -> Vec<u8> {
        let side = usize::from(favoured == Side::Theirs);
        self.text(|out, dispute| self.write_lines(out, side, &dispute.sides[side]))
    }
}

/// Merges two edits of `base`. Unlike in git, [neighbouring edits merge](Neighbours::Merge).
///
/// A conflict takes the lines of `favoured`, and without that the result is `None`. It is also `None` if any of the
/// three has a NUL byte, and so is not text. The work is not metered, so the caller must bound the sizes.
pub fn three_way(base: &[u8], ours: &[u8], theirs: &[u8], favoured: Option<Side>) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|text| text.find_byte(0).is_some()) {
        return None;
    }
    // Comparing in windows can give longer edits, and so conflicts that the two sides do not have.
    let method = Method { by_indent: false, in_windows: false, ..Method::USUAL };
    let [ours, theirs] = [ours, theirs].map(|text| Comparison::new(base, text, method, &Unmetered).ok());
    let (ours, theirs) = (ours?, theirs?);
    let mut merge = Merge::new([&ours, &theirs], Neighbours::Merge);
    while merge.next_conflict().is_some() {
        favoured?;
    }
    Some(merge.favouring(favoured.unwrap_or(Side::Ours)))
}
