//! Edits gathered into the hunks of a unified diff.

use std::ops::Range;

use super::lines::{Comparison, Edit, Spacing};
use super::options::Options;
use crate::bytes::trim_end;

pub struct Hunk<'a> {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub edits: &'a [Edit],
    /// The line that starts the function which it is in.
    heading: &'a [u8],
}

pub fn starts_function(line: &[u8]) -> bool {
    line.first().is_some_and(|&first| first.is_ascii_alphabetic() || b"_$".contains(&first))
}

impl Hunk<'_> {
    pub fn header(&self) -> Vec<u8> {
        let span = |lines: &Range<usize>| match lines.len() {
            0 => cat!(lines.start, ",0"),
            1 => cat!(lines.start + 1),
            count => cat!(lines.start + 1, ",", count),
        };
        let heading = trim_end(&self.heading[..self.heading.len().min(80)]);
        let valid = heading.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        cat!(
            "@@ -",
            span(&self.old),
            " +",
            span(&self.new),
            " @@",
            if heading.is_empty() { "" } else { " " },
            valid,
            "\n"
        )
    }
}

impl Comparison<'_> {
    fn is_ignorable(&self, edit: &Edit, options: &Options) -> bool {
        let is_blank = |line: &&[u8]| {
            line.len() <= 1 || options.method.spacing != Spacing::Exact && trim_end(line).is_empty()
        };
        options.ignores_blank_lines
            && self.old[edit.old.clone()].iter().chain(&self.new[edit.new.clone()]).all(is_blank)
    }

    /// Which of `edits` make the next hunk. Blank lines that are ignored count only when they are near others.
    fn next_group(&self, edits: &[Edit], options: &Options) -> Option<Range<usize>> {
        let gap = |from: usize, to: usize| edits[to].old.start - edits[from].old.end;
        let mut first = 0;
        for at in (0..edits.len()).take_while(|&at| self.is_ignorable(&edits[at], options)) {
            if at + 1 == edits.len() || gap(at, at + 1) >= options.context {
                first = at + 1;
            }
        }
        let (mut last, mut ignored, reach) = (first, 0, 2 * options.context + options.between);
        for at in (first + 1..edits.len()).take_while(|&at| gap(at - 1, at) <= reach) {
            let (is_near, is_ignorable) =
                (gap(at - 1, at) < options.context, self.is_ignorable(&edits[at], options));
            if !is_near && last != at - 1 && gap(last, at) + ignored > reach {
                break;
            } else if !is_ignorable || is_near && last == at - 1 {
                (last, ignored) = (at, 0);
            } else {
                ignored += edits[at].new.len();
            }
        }
        (first < edits.len()).then_some(first..last + 1)
    }

    pub fn hunks(&self, options: &Options) -> Vec<Hunk<'_>> {
        let (mut hunks, mut rest, mut searched, mut heading) = (Vec::new(), &self.edits[..], 0, &b""[..]);
        while let Some(group) = self.next_group(rest, options) {
            let (first, last) = (&rest[group.start], &rest[group.end - 1]);
            let after = options.context.min(self.old.len() - last.old.end).min(self.new.len() - last.new.end);
            let old = first.old.start.saturating_sub(options.context)..last.old.end + after;
            let new = first.new.start.saturating_sub(options.context)..last.new.end + after;
            heading = self.old[searched.min(old.start)..old.start]
                .iter()
                .rfind(|line| starts_function(line))
                .unwrap_or(&heading);
            searched = old.start;
            hunks.push(Hunk { old, new, edits: &rest[group.clone()], heading });
            rest = &rest[group.end..];
        }
        hunks
    }

    /// The lines of a hunk, each with its sign.
    pub fn lines_of(&self, hunk: &Hunk) -> Vec<(u8, &[u8])> {
        let (mut lines, mut at) = (Vec::new(), hunk.new.start);
        for edit in hunk.edits {
            for (sign, run) in [
                (b' ', &self.new[at..edit.new.start]),
                (b'-', &self.old[edit.old.clone()]),
                (b'+', &self.new[edit.new.clone()]),
            ] {
                lines.extend(run.iter().map(|&line| (sign, line)));
            }
            at = edit.new.end;
        }
        lines.extend(self.new[at..hunk.new.end].iter().map(|&line| (b' ', line)));
        lines
    }
}
