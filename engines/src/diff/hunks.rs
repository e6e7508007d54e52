//! Edits gathered into the hunks of a unified diff.

use std::ops::Range;

use super::lines::{Comparison, Edit, Spacing};
use crate::git_files::trim_end;

/// How edits are gathered into hunks.
#[derive(Clone, Copy)]
pub struct Grouping {
    /// How many unchanged lines are shown on each side of an edit.
    pub context: usize,
    /// Hunks that have no more than this many lines between them become one.
    pub between: usize,
    /// If edits of nothing but blank lines are left out, the white space that does not count.
    pub ignores_blank_lines: Option<Spacing>,
    /// Whether a hunk's header quotes the line that starts the function which it is in.
    pub has_headings: bool,
}

/// Edits that are shown together.
pub struct Hunk<'a> {
    /// The lines of the old text that it shows, with their context.
    pub old: Range<usize>,
    /// The lines of the new text that it shows, with their context.
    pub new: Range<usize>,
    /// The edits in it, of which there is at least one.
    pub edits: &'a [Edit],
    /// The line that starts the function which it is in.
    heading: &'a [u8],
}

/// Git's default guess at whether a line starts a function.
pub fn starts_function(line: &[u8]) -> bool {
    line.first().is_some_and(|&first| first.is_ascii_alphabetic() || b"_$".contains(&first))
}

/// What must follow a line of a hunk: nothing, unless it lacks its newline. `margin` starts each line of the patch.
#[inline]
pub fn after_line(line: &[u8], margin: &[u8]) -> Vec<u8> {
    if line.ends_with(b"\n") {
        Vec::new()
    } else {
        [b"\n", margin, b"\\ No newline at end of file\n"].concat()
    }
}

impl Hunk<'_> {
    /// The `@@` line.
    pub fn header(&self) -> Vec<u8> {
        let span = |lines: &Range<usize>| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start + 1),
            count => format!("{},{count}", lines.start + 1),
        };
        let heading = trim_end(&self.heading[..self.heading.len().min(80)]);
        let valid = heading.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let space = if heading.is_empty() { "" } else { " " };
        format!("@@ -{} +{} @@{space}{valid}\n", span(&self.old), span(&self.new)).into_bytes()
    }
}

impl Comparison<'_> {
    fn is_ignorable(&self, edit: &Edit, options: Grouping) -> bool {
        let Some(spacing) = options.ignores_blank_lines else { return false };
        let is_blank =
            |line: &&[u8]| line.len() <= 1 || spacing != Spacing::Exact && trim_end(line).is_empty();
        self.old[edit.old.clone()].iter().chain(&self.new[edit.new.clone()]).all(is_blank)
    }

    /// Which of `edits` make the next hunk. Blank lines that are ignored count only when they are near others.
    fn next_group(&self, edits: &[Edit], options: Grouping) -> Option<Range<usize>> {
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

    /// The hunks that show the edits, in order.
    pub fn hunks(&self, options: Grouping) -> Vec<Hunk<'_>> {
        let (mut hunks, mut rest, mut searched, mut heading) = (Vec::new(), &self.edits[..], 0, &b""[..]);
        while let Some(group) = self.next_group(rest, options) {
            let (first, last) = (&rest[group.start], &rest[group.end - 1]);
            let after = options.context.min(self.old.len() - last.old.end).min(self.new.len() - last.new.end);
            let old = first.old.start.saturating_sub(options.context)..last.old.end + after;
            let new = first.new.start.saturating_sub(options.context)..last.new.end + after;
            if options.has_headings {
                heading = self.old[searched.min(old.start)..old.start]
                    .iter()
                    .rfind(|line| starts_function(line))
                    .unwrap_or(&heading);
            }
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
