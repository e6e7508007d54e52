//! Merging two edits of one text, line by line.
//!
//! Edits conflict if they change the same line or insert at the same place. Unlike in git, edits of neighbouring
//! lines merge, unless they add a line in common, which is then likely to be one change made twice.

use std::collections::HashSet;
use std::ops::Range;

use bstr::ByteSlice;
use gix_imara_diff::{Algorithm, Diff, InternedInput};

/// One of the two edited texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The sandbox's.
    Ours,
    /// The host's.
    Theirs,
}

/// Lines of the base, and the lines of one side that take their place.
struct Edit<'a> {
    side: usize,
    old: Range<usize>,
    new: &'a [&'a [u8]],
}

fn edits<'a>(side: usize, base: &[&'a [u8]], lines: &'a [&'a [u8]]) -> Vec<Edit<'a>> {
    let mut input = InternedInput::default();
    input.update_before(base.iter().copied());
    input.update_after(lines.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let wide = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Edit { side, old: wide(hunk.before), new: &lines[wide(hunk.after)] }).collect()
}

/// Whether `next`, which starts no earlier, cannot simply follow `last`.
fn clashes(last: &Edit, next: &Edit) -> bool {
    let shares_a_line = || {
        let lines: HashSet<_> = last.new.iter().collect();
        next.new.iter().any(|line| lines.contains(line))
    };
    let is_unfinished = last.new.last().is_some_and(|line| !line.ends_with(b"\n"));
    next.old.start < last.old.end
        || next.old.start == last.old.end
            && last.side != next.side
            && (last.old.is_empty() && next.old.is_empty() || is_unfinished || shares_a_line())
}

/// The base with both edits. Where they conflict it has the lines of `favoured`; without that, there is no result.
///
/// There is none either if any of the three has a NUL byte, and so is not text.
pub fn three_way(base: &[u8], ours: &[u8], theirs: &[u8], favoured: Option<Side>) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|text| text.find_byte(0).is_some()) {
        return None;
    }
    let [base, ours, theirs] =
        [base, ours, theirs].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
    let mut all = edits(0, &base, &ours);
    all.extend(edits(1, &base, &theirs));
    all.sort_by_key(|edit| (edit.old.start, edit.old.end));

    let (mut out, mut done, mut rest) = (Vec::new(), 0, &all[..]);
    while let Some(first) = rest.first() {
        let (mut last, mut count) = (first, 1);
        while let Some(next) = rest.get(count).filter(|next| clashes(last, next)) {
            (last, count) = (if next.old.end >= last.old.end { next } else { last }, count + 1);
        }
        let group;
        (group, rest) = rest.split_at(count);
        let span = first.old.start..last.old.end;
        let text_of = |side: usize| {
            let (mut lines, mut at) = (Vec::new(), span.start);
            for edit in group.iter().filter(|edit| edit.side == side) {
                lines.extend(base[at..edit.old.start].iter().chain(edit.new));
                at = edit.old.end;
            }
            lines.extend(&base[at..span.end]);
            lines
        };
        let side = match favoured {
            _ if count == 1 || text_of(0) == text_of(1) => first.side,
            favoured => usize::from(favoured? == Side::Theirs),
        };
        for line in base[done..span.start].iter().chain(text_of(side)) {
            out.extend_from_slice(line);
        }
        done = span.end;
    }
    base[done..].iter().for_each(|line| out.extend_from_slice(line));
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: &str, ours: &str, theirs: &str, favoured: Option<Side>) -> Option<String> {
        let [base, ours, theirs] = [base, ours, theirs].map(|text| text.replace(' ', "\n"));
        let merged = three_way(base.as_bytes(), ours.as_bytes(), theirs.as_bytes(), favoured)?;
        Some(String::from_utf8(merged).unwrap().replace('\n', " "))
    }

    #[test]
    fn edits_of_different_lines_merge_either_way_round() {
        for (base, one, other, both) in [
            ("a b c d ", "A b c d ", "a b c D ", "A b c D "),
            ("a b ", "A b ", "a B ", "A B "),
            ("a ", "A ", "a b ", "A b "),
            ("a b c ", "b c ", "a c ", "c "),
            ("a b c ", "a X c d ", "a X c ", "a X c d "),
            ("a\r b\r c", "A\r b\r c", "a\r b\r C", "A\r b\r C"),
        ] {
            assert_eq!(merged(base, one, other, None).as_deref(), Some(both));
            assert_eq!(merged(base, other, one, None).as_deref(), Some(both));
        }
    }

    #[test]
    fn edits_of_one_place_conflict() {
        for (base, one, other) in [
            ("a b c ", "a X c ", "a Y c "),
            ("a ", "a x ", "a y "),
            ("a b c ", "a c ", "a B c "),
            ("a b c ", "X ", "a b new c "),
            ("a ", "A x ", "a x "),
            ("a ", "A", "a b "),
            ("", "x ", "y "),
            ("a \0 c ", "A \0 c ", "a \0 C "),
        ] {
            assert_eq!(
                (merged(base, one, other, None), merged(base, other, one, None)),
                (None, None),
                "{one}"
            );
        }
    }

    #[test]
    fn a_favoured_side_decides_only_the_conflicts() {
        let sides = [Side::Ours, Side::Theirs]
            .map(|side| merged("a b c d e ", "A b X d e ", "a b Y d E ", Some(side)));
        assert_eq!(sides.map(Option::unwrap), ["A b X d E ", "A b Y d E "]);
    }
}
