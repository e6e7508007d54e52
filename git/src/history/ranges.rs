//! The values of `-L`, which `blame` and `log` share.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::regex::Syntax;

use crate::bytes::{counted, number};
use crate::fail::Result;
use crate::pattern::{by_line, compile};
use crate::repo::Git;

enum Point<'a> {
    Edge,
    /// With its sign, if it has one.
    Number(&'a [u8]),
    Pattern(&'a [u8]),
    Function(&'a [u8]),
}

pub struct Span<'a> {
    /// Whether a search starts at the top, and not where the range before ended.
    is_from_top: bool,
    start: Point<'a>,
    end: Point<'a>,
}

/// The length of what comes before the first `stop` that no backslash escapes.
fn length_before(text: &[u8], stop: u8) -> usize {
    let mut is_escaped = false;
    let is_stop = |&byte: &u8| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && byte == b'\\';
        byte == stop && !was_escaped
    };
    text.iter().position(is_stop).unwrap_or(text.len())
}

fn take_point<'a>(text: &mut &'a [u8]) -> Option<Point<'a>> {
    if let Some(rest) = text.strip_prefix(b"/") {
        let (pattern, after) = rest.split_at(length_before(rest, b'/'));
        *text = after.strip_prefix(b"/")?;
        return Some(Point::Pattern(pattern));
    }
    let digits = text.split_off(..text.find_not_byteset(b"+-0123456789").unwrap_or(text.len()))?;
    if digits.is_empty() { Some(Point::Edge) } else { number::<i64>(digits).map(|_| Point::Number(digits)) }
}

impl<'a> Span<'a> {
    /// Reads the range that `text` starts with, and gives what follows it.
    pub fn parse(typed: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut text =
            typed.strip_prefix(b"^").filter(|rest| matches!(rest, [b'/' | b':', ..])).unwrap_or(typed);
        let is_from_top = text.len() < typed.len();
        if let Some(rest) = text.strip_prefix(b":") {
            let (name, after) = rest.split_at(length_before(rest, b':'));
            return (!name.is_empty())
                .then_some((Self { is_from_top, start: Point::Function(name), end: Point::Edge }, after));
        }
        let start = take_point(&mut text)?;
        let end = match text.strip_prefix(b",") {
            Some(rest) => {
                text = rest;
                take_point(&mut text)?
            }
            None => Point::Edge,
        };
        Some((Self { is_from_top, start, end }, text))
    }

    /// The lines, from 0, that this names in the file `path`. The range before it ended at `anchor`.
    pub async fn locate(
        &self,
        g: &mut Git,
        path: &[u8],
        lines: &[&[u8]],
        anchor: usize,
    ) -> Result<Range<usize>> {
        let (driver, anchor) = (g.diff_driver(path).await?, if self.is_from_top { 0 } else { anchor });
        let find = |pattern: Option<&[u8]>, from: usize, wants_function: bool| -> Result<Option<usize>> {
            let options = by_line(Syntax::Basic, false);
            let regex = compile(pattern.unwrap_or_default(), &options, "-L parameter", &g.meter)?;
            for (at, line) in lines.iter().enumerate().skip(from) {
                if regex.is_match(line, &g.meter)?
                    && (!wants_function || driver.starts_function(line, &g.meter)?)
                {
                    return Ok(Some(at));
                }
            }
            let Some(pattern) = pattern else { return Ok(None) };
            let why = if wants_function { ": no match" } else { ": No match" };
            die!("-L parameter '", pattern, "' starting at line ", from + 1, why)
        };
        // Lines count from 1 here, and 0 is the edge of the file.
        let line_of = |point: &Point, from: usize| match *point {
            Point::Edge => Ok(0),
            Point::Number(digits) => number(digits)
                .filter(|&line| line > 0)
                .ok_or_else(|| fatal!("-L invalid line number: ", digits)),
            Point::Pattern(pattern) => Ok(find(Some(pattern), from, false)?.map_or(0, |at| at + 1)),
            Point::Function(name) => Ok(find(Some(name), from, true)?.map_or(0, |at| at + 1)),
        };
        let first = line_of(&self.start, anchor)?;
        let last = match (&self.start, &self.end) {
            (Point::Function(_), _) => find(None, first, true)?.unwrap_or(lines.len()),
            (_, Point::Number([sign @ (b'+' | b'-'), digits @ ..])) => {
                let more = number::<usize>(digits).and_then(|count| count.checked_sub(1));
                let more = more.ok_or_else(|| fatal!("-L invalid empty range"))?;
                if *sign == b'+' { first.saturating_add(more) } else { first.saturating_sub(more).max(1) }
            }
            (_, end) => line_of(end, first)?,
        };
        let (first, last) = if last != 0 && last < first { (last, first) } else { (first, last) };
        if first > lines.len() || lines.is_empty() && last > 0 {
            die!("file ", path, " has only ", counted(lines.len(), "line"));
        }
        Ok(first.saturating_sub(1)..if last == 0 { lines.len() } else { last.min(lines.len()) })
    }
}

/// The lines of a text, without their newlines.
pub fn split_lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

/// Puts ranges in order, and joins those that meet.
pub fn merge_ranges(ranges: &mut Vec<Range<usize>>) {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let meets = next.start <= kept.end;
        kept.end = if meets { kept.end.max(next.end) } else { kept.end };
        meets
    });
}
