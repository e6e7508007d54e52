//! `patch --merge`: a hunk that does not fit is merged with the lines that are most like the ones it expects.

use std::collections::HashMap;
use std::ops::Range;

use hermitsh_kernel::{Meter, Result};

use super::edit::Edit;
use super::hunk::{Hunk, Line, Role};
use crate::diffutils::cost;
use crate::diffutils::diff::myers;

/// What became of a hunk.
#[derive(Default)]
pub struct Merged {
    /// Such as `NOT MERGED at 2-6, merged at 8,12`.
    pub report: String,
    pub has_conflict: bool,
    first: &'static str,
}

impl Merged {
    /// Adds what happened to some lines of the result, which count from 0.
    fn note(&mut self, what: &'static str, lines: Range<i64>) {
        if self.report.is_empty() {
            (self.first, self.report) = (what, format!("{what} at "));
        } else {
            self.report += &if self.first == what { ",".into() } else { format!(", {what} at ") };
        }
        let last = if lines.end > lines.start + 1 { format!("-{}", lines.end) } else { String::new() };
        self.report += &format!("{}{last}", lines.start + 1);
    }
}

impl Edit<'_> {
    /// The fewest lines to add and delete, up to `most`, that turn `old` into at least `least` lines of the file from
    /// `start` on, and how many lines of the file that then is.
    async fn distance(
        &self,
        old: &[&Line<'_>],
        start: usize,
        [least, most]: [usize; 2],
        meter: &Meter,
    ) -> Option<[usize; 2]> {
        let room = self.lines.len().checked_sub(start).filter(|&room| room >= least)?;
        // For each number of lines deleted, of so many changes, how many old lines can be got through.
        let mut reach: Vec<Option<usize>> = Vec::new();
        for changes in 0..=most {
            let (mut next, mut best, mut work) = (Vec::new(), None, 0);
            for deleted in 0..=changes {
                let by_deleting = deleted.checked_sub(1).and_then(|fewer| reach[fewer]).map(|done| done + 1);
                let by_adding = reach.get(deleted).copied().unwrap_or((changes == 0).then_some(0));
                let taken = |done: usize| done + changes - 2 * deleted;
                let options = [by_deleting, by_adding].into_iter().flatten();
                let done =
                    options.filter(|&done| done <= old.len() && taken(done) <= room).max().map(|done| {
                        let rest = old[done..].iter().zip((start + taken(done)) as i64 + 1..);
                        let same = rest.take_while(|(line, number)| self.has_line(*number, line));
                        done + same.inspect(|(line, _)| work += cost(line.text)).count()
                    });
                // Near the start of the file, GNU patch also asks that most of those lines be equal.
                let counted = done.filter(|_| old.len() + start + 1 >= least + deleted);
                best = best
                    .max(counted.filter(|&done| done == old.len()).map(taken).filter(|&len| len >= least));
                next.push(done);
            }
            meter.tick(1 + changes / 4 + work).await;
            if let Some(len) = best {
                return Some([changes, len]);
            }
            reach = next;
        }
        None
    }

    /// The lines of the file that are most like a hunk's old ones. There may be none, at the place that it names.
    async fn likeliest(&self, hunk: &Hunk<'_>, old: &[&Line<'_>], meter: &Meter) -> Range<usize> {
        let (len, context) = (self.lines.len(), old.iter().filter(|line| line.role == Role::Context).count());
        let expected = (hunk.start[0] + self.offset - 1).clamp(0, len as i64) as usize;
        let (mut best, mut most) = (expected..expected, (context > 0).then_some(2 * context));
        let starts = (0..=len).flat_map(|distance| {
            [Some(expected + distance), expected.checked_sub(distance).filter(|_| distance > 0)]
        });
        let ends_file = hunk.context()[1] < hunk.context()[0];
        for start in
            starts.flatten().filter(|&start| start >= self.done && start + old.len() <= len + context)
        {
            let Some(limit) = most else { break };
            let least =
                if ends_file { len.saturating_sub(start) } else { best.len().max(old.len() - context) };
            if least <= old.len() + limit
                && let Some([changes, found]) = self.distance(old, start, [least, limit], meter).await
                && found > best.len()
            {
                (best, most) = (start..start + found, changes.checked_sub(1));
            }
        }
        best.start.max(self.done)..best.end.max(self.done)
    }

    /// For each old line of a hunk, the line of the file within `span` that it is paired with.
    async fn pair(&self, old: &[&Line<'_>], span: Range<usize>, meter: &Meter) -> Result<Vec<Option<usize>>> {
        let (mut numbers, mut tokens, mut charge) =
            (HashMap::new(), [Vec::new(), Vec::new()], meter.charge());
        for at in 0..old.len() + span.len() {
            let mut text = Vec::new();
            match old.get(at) {
                Some(line) => line.append_to(&mut text),
                None => text.extend(self.lines[span.start + at - old.len()]),
            }
            charge.grow(text.len() + 128)?;
            let fresh = numbers.len() as u32;
            tokens[usize::from(at >= old.len())].push(*numbers.entry(self.key(&text)).or_insert(fresh));
        }
        let mut is_kept = [vec![true; old.len()], vec![true; span.len()]];
        myers::edits([&tokens[0], &tokens[1]], true, meter, |side, at| is_kept[side][at] = false).await;
        let mut partners = span.zip(&is_kept[1]).filter(|line| *line.1).map(|line| line.0);
        Ok(is_kept[0].iter().map(|&is_kept| is_kept.then(|| partners.next()).flatten()).collect())
    }

    fn add_lines(&mut self, lines: &[&Line]) {
        for line in lines {
            self.end_line();
            line.append_to(&mut self.text);
            self.growth += 1;
        }
    }

    fn add_marker(&mut self, marker: &[u8]) {
        self.add_lines(&[&Line { role: Role::Context, text: marker, has_newline: true }]);
    }

    /// Merges some lines of a hunk, which change something, with the lines of the file that stand for them.
    async fn merge_part(
        &mut self,
        part: &[Line<'_>],
        mut ours: Range<usize>,
        shows_base: bool,
        merged: &mut Merged,
        meter: &Meter,
    ) {
        let [base, theirs] =
            [1, 0].map(|other| Vec::from_iter(part.iter().filter(|line| line.role != Role::Only(other))));
        let same = |lines: &[&Line], ours: Range<usize>| {
            lines.iter().zip(ours).take_while(|(line, at)| self.has_line(*at as i64 + 1, line)).count()
        };
        let is_all = |lines: &[&Line]| lines.len() == ours.len() && same(lines, ours.clone()) == ours.len();
        let (start, mut theirs) = (ours.start as i64 + self.growth, &theirs[..]);
        if is_all(&base) {
            self.copy_until(ours.start, meter).await;
            // GNU patch does not take the deleted lines off the numbers that it reports from here on.
            self.done = ours.end;
            self.add_lines(theirs);
            return merged.note("merged", start..start + theirs.len() as i64);
        } else if is_all(theirs) {
            return merged.note("already applied", start..start + theirs.len() as i64);
        } else if !shows_base {
            let head = same(theirs, ours.clone());
            (ours.start, theirs) = (ours.start + head, &theirs[head..]);
            let tail = theirs
                .iter()
                .rev()
                .zip(ours.clone().rev())
                .take_while(|(line, at)| self.has_line(*at as i64 + 1, line))
                .count();
            (ours.end, theirs) = (ours.end - tail, &theirs[..theirs.len() - tail]);
        }
        let start = ours.start as i64 + self.growth;
        self.copy_until(ours.start, meter).await;
        self.add_marker(b"<<<<<<<");
        self.copy_until(ours.end, meter).await;
        if shows_base {
            self.add_marker(b"|||||||");
            self.add_lines(&base);
        }
        self.add_marker(b"=======");
        self.add_lines(theirs);
        self.add_marker(b">>>>>>>");
        merged.has_conflict = true;
        merged.note("NOT MERGED", start..ours.end as i64 + self.growth);
    }

    /// Merges a hunk in. `place` is the line at which it fits exactly, if there is one.
    pub async fn merge(
        &mut self,
        hunk: &Hunk<'_>,
        place: Option<i64>,
        shows_base: bool,
        meter: &Meter,
    ) -> Result<Merged> {
        let (old, mut merged) = (Vec::from_iter(hunk.side(0)), Merged::default());
        let span = match place.filter(|place| place + hunk.context()[0] > self.done as i64) {
            Some(place) => {
                let start = (place - 1).clamp(0, self.lines.len() as i64) as usize;
                self.offset = place - hunk.start[0];
                start..start + old.len()
            }
            None => self.likeliest(hunk, &old, meter).await,
        };
        // The parts lie between the lines of context that the file has too.
        let mut partners = self.pair(&old, span.clone(), meter).await?.into_iter();
        let (mut first, mut from) = (0, span.start);
        for at in 0..=hunk.lines.len() {
            let fixed = match hunk.lines.get(at).map(|line| line.role) {
                None => Some(span.end),
                Some(Role::Only(1)) => None,
                Some(role) => partners.next().flatten().filter(|_| role == Role::Context),
            };
            let Some(until) = fixed else { continue };
            let part = &hunk.lines[first..at];
            if part.iter().any(|line| line.role != Role::Context) {
                self.merge_part(part, from..until, shows_base, &mut merged, meter).await;
            }
            (first, from) = (at + 1, until + 1);
        }
        Ok(merged)
    }
}
