//! Writing a merge's conflicts between git's markers.

use std::ops::Range;

use super::Merge;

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

    /// The merged text, with both sides of each conflict between markers that name ours and theirs.
    pub fn with_markers(&self, [ours, theirs]: [&[u8]; 2]) -> Vec<u8> {
        self.text(|out, ranges| {
            let newline = self.newline_at(ranges);
            for (side, marker) in [[&b"<<<<<<< "[..], ours, newline].concat(), [b"=======", newline].concat()]
                .iter()
                .enumerate()
            {
                out.extend_from_slice(marker);
                self.write_lines(out, side, &ranges[side]);
                if !out.ends_with(b"\n") {
                    out.extend_from_slice(newline);
                }
            }
            out.extend([b">>>>>>> ", theirs, newline].concat());
        })
    }
}
