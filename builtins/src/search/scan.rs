//! Picks the lines of an input that grep or rg reports, with their context.
//!
//! The pattern is run over whole buffers. Lines that are not reported are never split off, and are counted only
//! if their numbers are wanted.

use std::ops::Range;

use hermitsh_engines::regex::Regex;
use hermitsh_kernel::{Charge, Descriptor, Errno, Meter, Metering, Process, Result, Stop};
use memchr::{memchr, memchr_iter, memrchr};

/// Which lines are wanted.
pub struct Selection {
    pub regex: Regex,
    pub invert: bool,
    pub before: usize,
    pub after: usize,
    /// Every line that is not selected is context.
    pub passthrough: bool,
    pub max_count: u64,
    pub terminator: u8,
    pub numbered: bool,
    /// A match may span lines, which are then reported as one.
    pub multiline: bool,
    /// The pattern does not see a carriage return at the end of a line.
    pub crlf: bool,
    /// How many bytes are read at once. It shows in how much of a file is reported before a NUL is met.
    pub block: usize,
}

/// What a NUL byte means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nul {
    /// Nothing special.
    Text,
    /// The input is binary, and the byte ends a line.
    EndsLine,
    /// The input is binary if the byte is in its first block or in a reported line. Its lines stay as they are.
    Noted,
    /// The input is binary, and is given up.
    EndsInput,
}

pub struct Line {
    /// Its place in [`Scanner::buffer`], without its terminator.
    pub span: Range<usize>,
    pub selected: bool,
    pub number: u64,
    pub offset: u64,
    /// It does not come straight after another reported line.
    pub starts_group: bool,
}

pub struct Scanner<'a> {
    selection: &'a Selection,
    descriptor: Option<Descriptor>,
    nul: Nul,
    buffer: Vec<u8>,
    charge: Charge,
    meter: Meter,
    /// Places in the buffer: the end of what has been reported or cannot be, the first line that has not been
    /// looked at, and the end of the last whole line.
    reported: usize,
    at: usize,
    end: usize,
    /// The next line that matches, if it is known; an empty one past `end` if there is none.
    hit: Option<Range<usize>>,
    /// A selected line that waits for the context before it.
    pending: Option<Range<usize>>,
    after_left: usize,
    /// A place in the buffer, and how many lines come before it.
    counted: (usize, u64),
    /// How many bytes came before the buffer.
    base: u64,
    last_reported: Option<u64>,
    /// How many lines have been selected.
    pub count: u64,
    /// The offset just past the last of them.
    pub selected_end: u64,
    /// The offset of the first NUL that has been read, unless they are text.
    pub first_nul: Option<u64>,
    /// Why the input ended early.
    pub error: Option<Errno>,
}

impl<'a> Scanner<'a> {
    pub fn new(p: &Process, descriptor: Descriptor, selection: &'a Selection, nul: Nul) -> Self {
        Self {
            selection,
            descriptor: Some(descriptor),
            nul: if selection.terminator == 0 { Nul::Text } else { nul },
            buffer: Vec::new(),
            charge: p.meter().charge(),
            meter: p.meter().clone(),
            reported: 0,
            at: 0,
            end: 0,
            hit: None,
            pending: None,
            after_left: 0,
            counted: (0, 0),
            base: 0,
            last_reported: None,
            count: 0,
            selected_end: 0,
            first_nul: None,
            error: None,
        }
    }

    /// The whole lines at hand.
    pub fn buffer(&self) -> &[u8] {
        &self.buffer[..self.end]
    }

    pub fn nul(&self) -> Nul {
        self.nul
    }

    pub fn bytes_read(&self) -> u64 {
        self.base + self.buffer.len() as u64
    }

    /// Lets `convert` see the start of the input. If it answers true, it is called again with all of the input.
    pub async fn preview(
        &mut self,
        p: &mut Process,
        convert: impl Fn(&mut Vec<u8>, bool) -> Result<bool, Stop>,
    ) -> Result<()> {
        self.read(p).await?;
        if convert(&mut self.buffer, false)? {
            while self.descriptor.is_some() {
                self.read(p).await?;
            }
            convert(&mut self.buffer, true)?;
            self.charge.set(self.buffer.len())?;
        }
        self.take_in(0);
        Ok(())
    }

    pub async fn next(&mut self, p: &mut Process) -> Result<Option<Line>> {
        loop {
            if let Some(line) = self.next_buffered()? {
                return Ok(Some(line));
            }
            if self.descriptor.is_none() || self.count >= self.selection.max_count && self.after_left == 0 {
                return Ok(None);
            }
            self.discard()?;
            let known = self.buffer.len();
            Box::pin(self.read(p)).await?;
            self.take_in(known);
        }
    }

    async fn read(&mut self, p: &mut Process) -> Result<()> {
        let Some(descriptor) = &self.descriptor else { return Ok(()) };
        if !descriptor.is_ready(p) {
            p.flush().await?;
        }
        self.charge.make_room(&mut self.buffer, self.selection.block)?;
        let read = descriptor.read(p, &mut self.buffer, self.selection.block, None).await;
        self.charge.set(self.buffer.capacity())?;
        if !matches!(read, Ok(1..)) {
            (self.descriptor, self.error) = (None, read.err());
        }
        p.tick().await;
        Ok(())
    }

    /// Takes account of the bytes from `known` on.
    fn take_in(&mut self, known: usize) {
        let terminator = self.selection.terminator;
        if self.nul != Nul::Text
            && (self.nul != Nul::Noted || self.base + (known as u64) < self.selection.block as u64)
            && let Some(offset) = memchr(0, &self.buffer[known..])
        {
            self.first_nul.get_or_insert(self.base + (known + offset) as u64);
            if self.nul == Nul::EndsInput {
                self.descriptor = None;
                return;
            }
            if self.nul == Nul::EndsLine {
                self.buffer[known..]
                    .iter_mut()
                    .for_each(|byte| *byte = if *byte == 0 { terminator } else { *byte });
            }
        }
        self.hit = None;
        if self.descriptor.is_none() {
            self.end = self.buffer.len();
        } else if !self.selection.multiline {
            self.end = memrchr(terminator, &self.buffer[known..]).map_or(self.end, |last| known + last + 1);
        }
    }

    /// Drops the lines that cannot be wanted as context.
    fn discard(&mut self) -> Result<(), Stop> {
        let keep = self.context_start(self.end)?;
        self.number_at(keep);
        self.buffer.drain(..keep);
        self.base += keep as u64;
        self.end -= keep;
        (self.reported, self.at, self.counted.0) = (0, self.end, 0);
        Ok(())
    }

    fn context_start(&self, line: usize) -> Result<usize, Stop> {
        let mut start = line;
        for _ in 0..self.selection.before {
            if start <= self.reported {
                break;
            }
            self.meter.spend(1)?;
            start = memrchr(self.selection.terminator, &self.buffer[..start - 1]).map_or(0, |end| end + 1);
        }
        Ok(start)
    }

    fn number_at(&mut self, at: usize) -> u64 {
        if self.selection.numbered {
            let lines = memchr_iter(self.selection.terminator, &self.buffer[self.counted.0..at]).count();
            self.counted = (at, self.counted.1 + lines as u64);
        }
        self.counted.1 + 1
    }

    fn line_from(&self, start: usize) -> Range<usize> {
        start..memchr(self.selection.terminator, &self.buffer()[start..]).map_or(self.end, |len| start + len)
    }

    fn next_buffered(&mut self) -> Result<Option<Line>, Stop> {
        let Selection { invert, passthrough, max_count, .. } = *self.selection;
        loop {
            if let Some(span) = self.pending.take_if(|span| span.start == self.reported) {
                return Ok(Some(self.report(span, true)));
            }
            if self.pending.is_some() {
                return Ok(Some(self.report(self.line_from(self.reported), false)));
            }
            let wants_context = self.after_left > 0 || passthrough;
            if self.at >= self.end || self.count >= max_count && self.after_left == 0 {
                return Ok(None);
            }
            let hit = match self.hit.take().filter(|hit| hit.start >= self.at) {
                Some(hit) => hit,
                None => self.find()?.unwrap_or(self.end..self.end),
            };
            self.hit = Some(hit.clone());
            let selected = (hit.start == self.at) != invert && self.count < max_count;
            if selected || wants_context {
                let span = if hit.start == self.at { hit } else { self.line_from(self.at) };
                if !selected {
                    self.after_left = self.after_left.saturating_sub(1);
                    return Ok(Some(self.report(span, false)));
                }
                self.reported = self.context_start(span.start)?;
                self.pending = Some(span);
            } else {
                self.meter.spend(1)?;
                self.at = if invert { self.end.min(hit.end + 1) } else { hit.start };
            }
        }
    }

    fn report(&mut self, span: Range<usize>, selected: bool) -> Line {
        let offset = self.base + span.start as u64;
        if self.nul == Nul::Noted && self.first_nul.is_none() {
            self.first_nul = memchr(0, &self.buffer[span.clone()]).map(|column| offset + column as u64);
        }
        self.reported = self.end.min(span.end + 1);
        self.at = self.at.max(self.reported);
        let next_offset = self.base + self.reported as u64;
        if selected {
            (self.count, self.after_left, self.selected_end) =
                (self.count + 1, self.selection.after, next_offset);
        }
        let starts_group = self.last_reported.replace(next_offset) != Some(offset);
        Line { number: self.number_at(span.start), span, selected, offset, starts_group }
    }

    /// The first matching line from `at` on.
    fn find(&self) -> Result<Option<Range<usize>>, Stop> {
        let Selection { regex, terminator, .. } = self.selection;
        if self.selection.multiline {
            return self.find_spanning();
        }
        if !self.selection.crlf {
            return regex.find_line(self.buffer(), self.at, *terminator, &self.meter);
        }
        let mut at = self.at;
        while at < self.end {
            let span = self.line_from(at);
            let line = &self.buffer[span.clone()];
            self.meter.spend(1)?;
            if regex.is_match(line.strip_suffix(b"\r").unwrap_or(line), &self.meter)? {
                return Ok(Some(span));
            }
            at = span.end + 1;
        }
        Ok(None)
    }

    /// The lines of the next match, and of those that touch them.
    fn find_spanning(&self) -> Result<Option<Range<usize>>, Stop> {
        let (text, terminator) = (self.buffer(), self.selection.terminator);
        let mut lines: Option<Range<usize>> = None;
        let mut at = self.at;
        while let Some(found) = self.selection.regex.find_at(text, at, &self.meter)? {
            self.meter.spend(1)?;
            at = found.end + usize::from(found.is_empty());
            let last = found.end - usize::from(!found.is_empty());
            if lines.as_ref().is_some_and(|lines| last <= lines.end) {
                continue;
            }
            let start = memrchr(terminator, &text[..found.start]).map_or(0, |end| end + 1);
            if start == text.len() || lines.as_ref().is_some_and(|lines| start > lines.end + 1) {
                break;
            }
            lines = Some(lines.map_or(start, |lines| lines.start)..self.line_from(last).end);
        }
        Ok(lines)
    }
}

/// Appends a number in decimal, right-justified in `width`.
pub fn push_number(out: &mut Vec<u8>, mut number: u64, width: usize) {
    let mut digits = [b' '; 20];
    let mut start = digits.len();
    while start == digits.len() || number > 0 {
        start -= 1;
        digits[start] = b'0' + (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(&digits[start.min(digits.len().saturating_sub(width))..]);
}
