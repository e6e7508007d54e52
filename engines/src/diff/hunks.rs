//! Edits gathered into the hunks of a unified diff.

use std::ops::Range;

use super::lines::{Comparison, Edit};
use crate::git_files::trim_end;

/// How edits are gathered into hunks.
#[derive(Clone, Copy)]
pub struct Grouping<'a> {
    /// How many unchanged lines are shown on each side of an edit.
    pub context: usize,
    /// Hunks that have no more than this many lines between them become one.
    pub between: usize,
    /// For each edit, whether it is left out unless it is near another. This may be empty.
    pub ignorable: &'a [bool],
    /// To show whole functions: the numbers of the lines that start one, in the old text and in the new.
    pub functions: Option<[&'a [usize]; 2]>,
}

/// Edits that are shown together.
pub struct Hunk<'a> {
    /// The lines of the old text that it shows, with their context.
    pub old: Range<usize>,
    /// The lines of the new text that it shows, with their context.
    pub new: Range<usize>,
    /// The edits in it, of which there is at least one.
    pub edits: &'a [Edit],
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
    /// The `@@` line, without a heading or a newline.
    pub fn header(&self) -> String {
        let span = |lines: &Range<usize>| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start + 1),
            count => format!("{},{count}", lines.start + 1),
        };
        format!("@@ -{} +{} @@", span(&self.old), span(&self.new))
    }
}

impl Comparison<'_> {
    /// Which edits, of those from `from` on, make the next hunk.
    fn next_group(&self, from: usize, options: Grouping) -> Option<Range<usize>> {
        let (edits, mut first) = (&self.edits, from);
        let gap = |from: usize, to: usize| edits[to].old.start - edits[from].old.end;
        let is_ignorable = |at: usize| options.ignorable.get(at) == Some(&true);
        for at in (from..edits.len()).take_while(|&at| is_ignorable(at)) {
            if at + 1 == edits.len() || gap(at, at + 1) >= options.context {
                first = at + 1;
            }
        }
        let (mut last, mut ignored, reach) = (first, 0, 2 * options.context + options.between);
        for at in (first + 1..edits.len()).take_while(|&at| gap(at - 1, at) <= reach) {
            let is_near = gap(at - 1, at) < options.context;
            if !is_near && last != at - 1 && gap(last, at) + ignored > reach {
                break;
            } else if !is_ignorable(at) || is_near && last == at - 1 {
                (last, ignored) = (at, 0);
            } else {
                ignored += edits[at].new.len();
            }
        }
        (first < edits.len()).then_some(first..last + 1)
    }

    /// The old line at which the function around an edit starts, with the comment that stands right above it.
    fn function_start(&self, edit: &Edit, [old, new]: [&[usize]; 2]) -> usize {
        if edit.old.start == self.old.len() && new.last().is_some_and(|&last| last >= edit.new.start) {
            return self.old.len();
        }
        let [earlier @ .., start] = &old[..old.partition_point(|&at| at <= edit.old.start)] else { return 0 };
        let above = &self.old[earlier.last().map_or(0, |at| at + 1)..*start];
        start - above.iter().rev().take_while(|line| !trim_end(line).is_empty()).count()
    }

    /// Widens a group of edits to the functions that it touches, and gives the old lines of those.
    ///
    /// It may take in the ignorable edits from `from` on.
    fn widen(
        &self,
        group: &mut Range<usize>,
        from: usize,
        context: usize,
        functions: [&[usize]; 2],
    ) -> Range<usize> {
        let edits = &self.edits;
        let mut start = self.function_start(&edits[group.start], functions);
        while group.start > from
            && start < edits[group.start].old.start.saturating_sub(context)
            && edits[group.start - 1].old.end > start
        {
            group.start -= 1;
            while group.start > from && edits[group.start - 1].old.end > start {
                group.start -= 1;
            }
            start = self.function_start(&edits[group.start], functions);
        }
        let next_function = |at: usize| functions[0].get(functions[0].partition_point(|&other| other < at));
        let (mut end, mut known) = (self.old.len(), None);
        loop {
            let last = edits[group.end - 1].old.end;
            if next_function(last) != known {
                known = next_function(last);
                let blanks = |at: usize| {
                    self.old[..at].iter().rev().take_while(|line| trim_end(line).is_empty()).count()
                };
                end = known.map_or(self.old.len(), |&at| at - blanks(at));
            }
            let shown = end.max(last + context);
            let next = edits.get(group.end).map(|edit| edit.old.start.min(self.old.len().saturating_sub(1)));
            if next.is_none_or(|next| {
                next > shown + context && next_function(shown + 1).is_some_and(|&at| at <= next)
            }) {
                return start..end;
            }
            group.end += 1;
        }
    }

    /// The hunks that show the edits, in order.
    pub fn hunks(&self, options: Grouping) -> Vec<Hunk<'_>> {
        let (mut hunks, mut done) = (Vec::new(), 0);
        while let Some(mut group) = self.next_group(done, options) {
            let whole =
                options.functions.map(|functions| self.widen(&mut group, done, options.context, functions));
            let (first, last) = (&self.edits[group.start], &self.edits[group.end - 1]);
            let [before, after] = whole
                .map_or([0; 2], |old| {
                    [first.old.start.saturating_sub(old.start), old.end.saturating_sub(last.old.end)]
                })
                .map(|lines| lines.max(options.context));
            let after = after.min(self.old.len() - last.old.end).min(self.new.len() - last.new.end);
            let old = first.old.start.saturating_sub(before)..last.old.end + after;
            let new = first.new.start.saturating_sub(before)..last.new.end + after;
            done = group.end;
            hunks.push(Hunk { old, new, edits: &self.edits[group] });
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
