//! Reads the hunks of a patch, in the unified, context and normal formats.

use bstr::ByteSlice;
use hermitsh_kernel::{Error, Meter, Metering, Result};

use super::fatal;
use super::hunk::{Hunk, Line, Role};
use crate::diffutils::cost;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Unified,
    Context,
    Normal,
}

pub struct Reader<'a> {
    /// The lines that have a newline.
    pub lines: &'a [&'a [u8]],
    pub next: usize,
    /// How far the current file's patch is indented.
    pub indent: usize,
    pub strip_cr: bool,
    /// There is a last line without a newline, which does not count.
    pub is_cut_short: bool,
    /// Reading has run into the end.
    pub is_exhausted: bool,
    pub meter: Meter,
}

/// Takes a number from the front of `text`.
fn number(text: &mut &[u8]) -> Option<i64> {
    let (digits, rest) = text.split_at(text.find_not_byteset("0123456789").unwrap_or(text.len()));
    *text = rest;
    digits.to_str().ok()?.parse().ok().filter(|&number| number < 1 << 48)
}

/// Takes `N` or `N,M` from the front of `text`.
fn numbers(text: &mut &[u8]) -> Option<(i64, Option<i64>)> {
    let first = number(text)?;
    let Some(rest) = text.strip_prefix(b",") else { return Some((first, None)) };
    *text = rest;
    Some((first, Some(number(text)?)))
}

/// The starts, the lengths and the heading in `@@ -1,2 +3,4 @@ heading`.
pub fn unified_ranges(line: &[u8]) -> Option<([i64; 2], [i64; 2], &[u8])> {
    let mut rest = line.strip_prefix(b"@@ -")?;
    let old = numbers(&mut rest)?;
    rest = rest.trim_ascii_start().strip_prefix(b"+")?;
    let new = numbers(&mut rest)?;
    rest = rest.trim_ascii_start().strip_prefix(b"@")?;
    let heading = rest.strip_prefix(b"@").filter(|rest| rest.starts_with(b" ")).unwrap_or_default();
    Some(([old.0, new.0], [old.1.unwrap_or(1), new.1.unwrap_or(1)], heading))
}

/// The starts and the lengths in `1,2c3`.
pub fn normal_ranges(mut line: &[u8]) -> Option<([i64; 2], [i64; 2])> {
    let old = numbers(&mut line)?;
    let (letter, mut rest) = line.split_first().filter(|(letter, _)| b"acd".contains(letter))?;
    let new = numbers(&mut rest).filter(|_| rest.trim_ascii().is_empty())?;
    let length =
        |(first, last): (i64, Option<i64>), none| if none { 0 } else { last.unwrap_or(first) - first + 1 };
    Some(([old.0, new.0], [length(old, *letter == b'a'), length(new, *letter == b'd')]))
}

/// Whether a line is a command of `diff -e`, such as `3,4c`.
pub fn is_ed_command(mut line: &[u8]) -> bool {
    numbers(&mut line).is_some() && matches!(line, [b'a' | b'c' | b'd', b'\n'])
}

/// A line without up to `most` columns of indentation, and how many went.
pub fn unindent(mut line: &[u8], most: usize) -> (&[u8], usize) {
    let mut columns = 0;
    while let [byte @ (b' ' | b'\t' | b'X'), rest @ ..] = line
        && columns < most
    {
        columns = if *byte == b'\t' { columns / 8 * 8 + 8 } else { columns + 1 };
        line = rest;
    }
    (line, columns)
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<&'a [u8]> {
        let line = unindent(self.lines.get(self.next)?, self.indent).0.strip_suffix(b"\n")?;
        Some(line.strip_suffix(b"\r").filter(|_| self.strip_cr).unwrap_or(line))
    }

    fn take_if(&mut self, wanted: impl FnOnce(&[u8]) -> bool) -> Result<Option<&'a [u8]>> {
        self.is_exhausted = self.next == self.lines.len();
        let line = self.peek().filter(|line| wanted(line));
        self.next += usize::from(line.is_some());
        self.meter.spend(cost(line.unwrap_or_default()))?;
        Ok(line)
    }

    fn malformed(&self, line: &[u8]) -> Error {
        fatal([format!("malformed patch at line {}: ", self.next).as_bytes(), line, b"\n"].concat())
    }

    /// Makes a line of a hunk, taking the `\ No newline at end of file` that may follow.
    fn line(&mut self, role: Role, text: &'a [u8]) -> Line<'a> {
        let is_marked = self.peek().is_some_and(|line| line.starts_with(b"\\"));
        self.next += usize::from(is_marked);
        Line { role, text, has_newline: !is_marked }
    }

    /// The next hunk for the current file.
    pub fn hunk(&mut self, format: Format) -> Result<Option<Hunk<'a>>> {
        let opens = |line: &[u8]| match format {
            Format::Unified => line.starts_with(b"@@ -"),
            Format::Context => line.starts_with(b"********"),
            Format::Normal => normal_ranges(line).is_some(),
        };
        let Some(first) = self.take_if(opens)? else { return Ok(None) };
        let mut hunk = match format {
            Format::Unified => self.unified(first)?,
            Format::Context => self.context(first)?,
            Format::Normal => self.normal(first)?,
        };
        hunk.start = [0, 1].map(|side| hunk.start[side] + i64::from(hunk.side(side).next().is_none()));
        Ok(Some(hunk))
    }

    fn unified(&mut self, first: &'a [u8]) -> Result<Hunk<'a>> {
        let (start, mut left, heading) = unified_ranges(first).ok_or_else(|| {
            fatal([format!("missing line number at line {}: ", self.next).as_bytes(), first, b"\n"].concat())
        })?;
        let (mut lines, mut last) = (Vec::new(), first);
        while left != [0, 0] {
            last = match self.take_if(|_| true)? {
                Some(line) => line,
                // Editors drop blank lines from the end of a file.
                None if left[1] <= 3 => b" ",
                None => return Err(fatal("unexpected end of file in patch")),
            };
            let (role, text) = match last {
                [b'#', ..] => continue,
                [b'-', text @ ..] => (Role::Only(0), text),
                [b'+', text @ ..] => (Role::Only(1), text),
                [b' ' | b'=', text @ ..] => (Role::Context, text),
                [] | [b'\t', ..] => (Role::Context, last),
                _ => return Err(self.malformed(last)),
            };
            left = [0, 1].map(|side| left[side] - i64::from(role != Role::Only(1 - side)));
            if left.contains(&-1) {
                return Err(self.malformed(last));
            }
            lines.push(self.line(role, text));
        }
        if lines.iter().all(|line| line.role == Role::Context) {
            return Err(self.malformed(last));
        }
        Ok(Hunk { start, lines, heading })
    }

    fn normal(&mut self, first: &'a [u8]) -> Result<Hunk<'a>> {
        let (start, lengths) = normal_ranges(first).ok_or_else(|| self.malformed(first))?;
        let mut lines = Vec::new();
        for (side, mark) in ["<", ">"].into_iter().enumerate() {
            if side == 1 && !lengths.contains(&0) {
                self.expect("---")?;
            }
            for _ in 0..lengths[side] {
                let text = self.expect(mark)?;
                lines.push(self.line(Role::Only(side), text.get(1..).unwrap_or_default()));
            }
        }
        Ok(Hunk { start, lines, heading: b"" })
    }

    /// Takes a line that starts with `mark`, and gives the rest of it.
    fn expect(&mut self, mark: &str) -> Result<&'a [u8]> {
        let line = self.take_if(|_| true)?;
        let line =
            line.ok_or_else(|| fatal(format!("unexpected end of file in patch at line {}", self.next)))?;
        line.strip_prefix(mark.as_bytes())
            .ok_or_else(|| fatal(format!("'{mark}' expected at line {} of patch", self.next)))
    }

    /// One side of a context hunk: its start, and its lines unless it has only context.
    fn half(&mut self, side: usize) -> Result<(i64, Vec<Line<'a>>)> {
        let range = self.expect(["*** ", "--- "][side])?;
        let (first, last) = numbers(&mut &*range).ok_or_else(|| self.malformed(range))?;
        let length = last.map_or(first.min(1), |last| last - first + 1);
        let mut lines = Vec::new();
        while (lines.len() as i64) < length {
            let belongs = |line: &[u8]| match line {
                [] => !lines.is_empty(),
                [mark] | [mark, b' ' | b'\t', ..] => [b' ', b'!', b"-+"[side]].contains(mark),
                _ => false,
            };
            match self.take_if(belongs)? {
                Some(line) => {
                    let role = if matches!(line, [] | [b' ', ..]) { Role::Context } else { Role::Only(side) };
                    lines.push(self.line(role, line.get(2..).unwrap_or_default()));
                }
                None if lines.is_empty() => break,
                None => return Err(fatal(format!("unexpected end of hunk at line {}", self.next + 1))),
            }
        }
        Ok((first, lines))
    }

    fn context(&mut self, first: &'a [u8]) -> Result<Hunk<'a>> {
        let heading = &first[first.find_not_byteset("*").unwrap_or(first.len())..];
        let opening = self.next + 1;
        let ((old_start, old), (new_start, new)) = (self.half(0)?, self.half(1)?);
        let shared = |lines: &[Line]| lines.iter().filter(|line| line.role == Role::Context).count();
        if !old.is_empty() && !new.is_empty() && shared(&old) != shared(&new) {
            return Err(fatal(format!("replacement text or line numbers mangled in hunk at line {opening}")));
        }
        let (mut lines, mut new) = (Vec::new(), new.into_iter());
        for line in old {
            if line.role == Role::Context {
                lines.extend(new.by_ref().take_while(|line| line.role != Role::Context));
            }
            lines.push(line);
        }
        lines.extend(new);
        Ok(Hunk { start: [old_start, new_start], lines, heading })
    }
}
