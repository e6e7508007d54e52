//! Finds where hunks fit in a file, and builds the patched text.

use bstr::ByteSlice;
use hermitsh_kernel::Meter;

use super::hunk::{Hunk, Line, Role};
use crate::diffutils::cost;

pub struct Edit<'a> {
    pub lines: &'a [&'a [u8]],
    /// Any run of blanks matches any other.
    loose: bool,
    /// How many of the lines have been copied or deleted.
    pub done: usize,
    pub text: Vec<u8>,
    /// How far the latest hunk was from where it said it would be.
    pub offset: i64,
    /// How many lines the hunks so far have added.
    pub growth: i64,
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let indent = matches!(text.trim_ascii_end(), [b' ' | b'\t', ..]).then_some(&b" "[..]);
    indent.into_iter().chain(text.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty()))
}

impl<'a> Edit<'a> {
    pub fn new(lines: &'a [&'a [u8]], loose: bool) -> Self {
        Self { lines, loose, done: 0, text: Vec::new(), offset: 0, growth: 0 }
    }

    pub fn is_of_empty_file(&self) -> bool {
        self.lines.is_empty()
    }

    fn line(&self, number: i64) -> Option<&'a [u8]> {
        self.lines.get(usize::try_from(number - 1).ok()?).copied()
    }

    /// Whether the file's line of this number, counting from 1, is the `wanted` one.
    pub fn has_line(&self, number: i64, wanted: &Line) -> bool {
        let Some(line) = self.line(number) else { return false };
        let text = line.strip_suffix(b"\n");
        match text.unwrap_or(line) {
            bare if self.loose => words(bare).eq(words(wanted.text)),
            bare => bare == wanted.text && text.is_some() == wanted.has_newline,
        }
    }

    /// What is the same for lines that count as equal.
    pub fn key(&self, line: &[u8]) -> Vec<u8> {
        let bare = line.strip_suffix(b"\n").unwrap_or(line);
        if self.loose { Vec::from_iter(words(bare)).join(&b'\t') } else { line.to_vec() }
    }

    async fn matches(&self, wanted: &[&Line<'_>], first: i64, meter: &Meter) -> bool {
        for (wanted, number) in wanted.iter().zip(first..) {
            meter.tick(cost(wanted.text)).await;
            if !self.has_line(number, wanted) {
                return false;
            }
        }
        true
    }

    /// The line nearest to the expected one where the hunk fits, if `fuzz` lines at each end need not match.
    ///
    /// A hunk with less context at one end than at the other belongs at that end of the file, until the fuzz
    /// makes up the difference.
    pub async fn locate(&self, hunk: &Hunk<'_>, fuzz: i64, meter: &Meter) -> Option<i64> {
        let (old, expected) = (hunk.side(0).collect::<Vec<_>>(), hunk.start[0] + self.offset);
        if old.is_empty() {
            return Some(expected);
        }
        let [before, after] = hunk.context();
        let [head, tail] = [before, after].map(|context| fuzz + context - before.max(after));
        let skipped = head.max(0);
        let wanted = old.get(skipped as usize..old.len() - tail.max(0) as usize).unwrap_or_default();
        let (lowest, flush) = (self.done as i64 + 1, self.lines.len() as i64 - old.len() as i64 + 1);
        let (lowest, highest) = if head < 0 && hunk.start[0] <= 1 {
            (1, i64::from(self.done as i64 <= before))
        } else if tail < 0 {
            (flush.max(lowest), flush)
        } else {
            (lowest.min(expected.max(1)), flush + tail)
        };
        let (mut later, mut earlier) = (expected.max(lowest), (expected - 1).min(highest));
        while later <= highest || earlier >= lowest {
            let goes_on = later <= highest && (earlier < lowest || later - expected <= expected - earlier);
            let place = if goes_on { later } else { earlier };
            if self.matches(wanted, place + skipped, meter).await {
                return Some(place);
            }
            if goes_on { later += 1 } else { earlier -= 1 }
        }
        None
    }

    /// Whether one of the hunk and the file has carriage returns at `place`, and the other has not.
    pub fn endings_differ(&self, hunk: &Hunk, place: i64) -> bool {
        let (line, wanted) = (self.line(place.min(self.lines.len() as i64)), hunk.side(0).next());
        line.zip(wanted).is_some_and(|(line, wanted)| line.ends_with(b"\r\n") != wanted.text.ends_with(b"\r"))
    }

    pub fn end_line(&mut self) {
        if self.text.last_byte().is_some_and(|last| last != b'\n') {
            self.text.push(b'\n');
        }
    }

    pub async fn copy_until(&mut self, end: usize, meter: &Meter) {
        for line in self.lines.iter().take(end).skip(self.done) {
            self.end_line();
            self.text.extend_from_slice(line);
            meter.tick(cost(line)).await;
        }
        self.done = self.done.max(end.min(self.lines.len()));
    }

    /// Applies a hunk at a line, unless that would change text that an earlier hunk has passed.
    pub async fn apply(&mut self, hunk: &Hunk<'_>, place: i64, meter: &Meter) -> bool {
        if place + hunk.context()[0] <= self.done as i64 {
            return false;
        }
        let mut at = (place - 1).clamp(0, self.lines.len() as i64) as usize;
        for line in &hunk.lines {
            if line.role != Role::Context {
                self.copy_until(at, meter).await;
            }
            match line.role {
                Role::Context => at += 1,
                Role::Only(0) => (at, self.done, self.growth) = (at + 1, at + 1, self.growth - 1),
                Role::Only(_) => {
                    self.end_line();
                    line.append_to(&mut self.text);
                    self.growth += 1;
                }
            }
            meter.tick(cost(line.text)).await;
        }
        true
    }

    pub async fn finish(mut self, meter: &Meter) -> Vec<u8> {
        self.copy_until(self.lines.len(), meter).await;
        self.text
    }
}
