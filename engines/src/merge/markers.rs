//! Writing a merge's conflicts between git's markers.

use std::ops::Range;

use super::Merge;

/// How conflicts are marked.
pub struct Markers<'a> {
    /// The names of our side and of theirs.
    pub sides: [&'a [u8]; 2],
    /// The name of the base, if its lines are to be shown too.
    pub base: Option<&'a [u8]>,
    /// How many times a marker's character is repeated.
    pub size: usize,
}

fn end_line(out: &mut Vec<u8>, newline: &[u8]) {
    if !out.is_empty() && !out.ends_with(b"\n") {
        out.extend_from_slice(newline);
    }
}

/// Whether the line at `at` ends in CRLF. A last line without an ending goes by the line before it, if there is one.
fn ends_in_crlf(lines: &[&[u8]], at: usize) -> Option<bool> {
    let line = lines.get(..=at)?.iter().rfind(|line| line.ends_with(b"\n"))?;
    Some(line.ends_with(b"\r\n"))
}

impl Merge<'_> {
    /// The line ending for a conflict's markers. It is CRLF if the base starts with such a line, and neither side
    /// has a plain newline just before the conflict.
    fn newline_at(&self, ranges: &[Range<usize>; 2]) -> &'static [u8] {
        let before = |side: usize| ends_in_crlf(&self.sides[side].new, ranges[side].start.saturating_sub(1));
        let is_crlf = ends_in_crlf(&self.sides[0].old, 0) == Some(true)
            && (0..2).all(|side| before(side) != Some(false));
        if is_crlf { b"\r\n" } else { b"\n" }
    }

    /// The merged text, with both sides of each conflict between markers.
    pub fn with_markers(&self, markers: &Markers) -> Vec<u8> {
        self.text(|out, dispute| {
            let newline = self.newline_at(&dispute.sides);
            let mark = |out: &mut Vec<u8>, sign: u8, name: Option<&[u8]>| {
                end_line(out, newline);
                out.resize(out.len() + markers.size, sign);
                name.into_iter().for_each(|name| out.extend([b" ", name].concat()));
                out.extend_from_slice(newline);
            };
            mark(out, b'<', Some(markers.sides[0]));
            self.write_lines(out, 0, &dispute.sides[0]);
            if markers.base.is_some() {
                mark(out, b'|', markers.base);
                out.extend(self.sides[0].old[dispute.base.clone()].concat());
            }
            mark(out, b'=', None);
            self.write_lines(out, 1, &dispute.sides[1]);
            mark(out, b'>', Some(markers.sides[1]));
        })
    }

    /// The merged text, with our lines and then theirs at each conflict.
    pub fn united(&self) -> Vec<u8> {
        self.text(|out, dispute| {
            self.write_lines(out, 0, &dispute.sides[0]);
            end_line(out, self.newline_at(&dispute.sides));
            self.write_lines(out, 1, &dispute.sides[1]);
        })
    }
}
