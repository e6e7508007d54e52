//! Cutting a stream into records by `RS`.

use bstr::ByteSlice;
use hermitsh_engines::{Metering, Stop};

use super::pattern::Pattern;

pub enum Terminator {
    Byte(u8),
    /// `RS = ""`: blank lines.
    Paragraph,
    Regex(Pattern),
}

pub enum Next<'a> {
    Record { text: &'a [u8], terminator: &'a [u8] },
    NeedsInput,
    End,
}

/// The unread part of a stream. By default there is none, and no more will come.
#[derive(Default)]
pub struct Reader {
    buffer: Vec<u8>,
    start: usize,
    /// How many bytes from `start` on were searched in vain.
    searched: usize,
    is_open: bool,
}

impl Reader {
    pub fn open() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    /// Takes more of the stream. An empty chunk is its end.
    pub fn feed(&mut self, chunk: &[u8]) {
        // One byte stays, so that `^` in `RS` matches only at the start of the stream.
        let used = self.start.saturating_sub(1);
        self.buffer.drain(..used);
        self.start -= used;
        self.buffer.extend_from_slice(chunk);
        self.is_open = !chunk.is_empty();
    }

    pub fn footprint(&self) -> usize {
        self.buffer.len()
    }

    #[inline]
    pub fn next(&mut self, terminator: &Terminator, meter: &dyn Metering) -> Result<Next<'_>, Stop> {
        let found = match terminator {
            Terminator::Byte(byte) => {
                let from = self.start + self.searched;
                memchr::memchr(*byte, &self.buffer[from..]).map(|offset| from + offset..from + offset + 1)
            }
            Terminator::Paragraph => self.blank_lines(),
            Terminator::Regex(pattern) => {
                // A regex cannot resume, so a long record is searched again only once it has doubled.
                if self.is_open && self.searched > 4096 && self.buffer.len() - self.start < 2 * self.searched
                {
                    return Ok(Next::NeedsInput);
                }
                let found = pattern.find_non_empty(&self.buffer, self.start, meter)?;
                found.filter(|found| found.end < self.buffer.len() || !self.is_open || pattern.is_literal())
            }
        };
        let (start, length) = (self.start, self.buffer.len());
        let found = match found {
            Some(found) => found,
            None if self.is_open => {
                self.searched = length - start;
                return Ok(Next::NeedsInput);
            }
            None if start == length => return Ok(Next::End),
            None => length..length,
        };
        (self.start, self.searched) = (found.end, 0);
        Ok(Next::Record { text: &self.buffer[start..found.start], terminator: &self.buffer[found] })
    }

    /// Skips leading newlines, then finds a whole run of two or more, or of one at the very end.
    fn blank_lines(&mut self) -> Option<std::ops::Range<usize>> {
        let newlines = |text: &[u8]| text.iter().take_while(|&&byte| byte == b'\n').count();
        let leading = newlines(&self.buffer[self.start..]);
        self.start += leading;
        self.searched = self.searched.saturating_sub(leading);
        let searched = self.buffer[self.start..][..self.searched].iter().rposition(|&byte| byte != b'\n');
        let from = self.start + searched.unwrap_or(0);
        let rest = &self.buffer[from..];
        let start = from + rest.find(b"\n\n").or_else(|| rest.strip_suffix(b"\n").map(<[u8]>::len))?;
        let end = start + newlines(&self.buffer[start..]);
        (end < self.buffer.len() || !self.is_open).then_some(start..end)
    }
}
