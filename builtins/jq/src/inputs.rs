//! The values in jq's input files, which are read as if they were one.
//!
//! `input` takes a value in the middle of a filter, so this is synchronous code, which waits on its fiber.

use bstr::ByteSlice;
use hermitsh_kernel::{Input, Process, Stop};

use super::budget;
use super::json::{Read, Reader};
use super::options::Reading;
use super::value::{List, Text, Value};

/// jq reads by lines of at most this length, and counts a line as soon as it has read it.
const LINE_BUFFER: usize = 4096;
/// The length past which an unfinished token is not scanned again until much more has arrived.
const LONG_TOKEN: usize = 64 * 1024;

pub struct Inputs {
    reading: Reading,
    names: std::vec::IntoIter<Vec<u8>>,
    open: Option<Input>,
    /// The files that have bytes in the buffer. The last is the one being read.
    files: Vec<File>,
    buffer: List<u8>,
    is_complete: bool,
    reader: Reader,
    /// Where the next line starts, with `--raw-input`.
    line_start: usize,
    /// With `--slurp`, the values so far, until they have been given out.
    slurped: Option<List<Value>>,
    /// Whether a file could not be read.
    pub has_failed: bool,
}

struct File {
    name: Text,
    start: usize,
    /// The lines of it that have left the buffer.
    lines_gone: usize,
}

impl Inputs {
    pub fn new(mut names: Vec<Vec<u8>>, reading: Reading) -> Self {
        if names.is_empty() {
            names.push(b"-".to_vec());
        }
        Self {
            reading,
            names: names.into_iter(),
            open: None,
            files: Vec::new(),
            buffer: List::new(),
            is_complete: false,
            reader: Reader::new(reading.syntax),
            line_start: 0,
            slurped: Some(List::new()),
            has_failed: false,
        }
    }

    fn offset(&self) -> usize {
        if self.reading.raw { self.line_start } else { self.reader.offset() }
    }

    /// The next value, the end or a parse error. It waits for bytes, and so never gives [`Read::Starved`].
    pub fn next(&mut self, p: &mut Process) -> Result<Read, Stop> {
        loop {
            match self.next_buffered()? {
                Read::Starved => self.refill(p)?,
                other => return Ok(other),
            }
        }
    }

    fn next_buffered(&mut self) -> Result<Read, Stop> {
        if !self.reading.slurp {
            return self.next_value();
        }
        while self.slurped.is_some() {
            match (self.next_value()?, &mut self.slurped) {
                (Read::Value(value), Some(values)) => values.push(value)?,
                (Read::End, slurped) => {
                    let mut values = slurped.take().unwrap_or_default();
                    let whole = if self.reading.raw {
                        values.pop().unwrap_or_else(|| "".into())
                    } else {
                        values.into()
                    };
                    return Ok(Read::Value(whole));
                }
                (other, _) => return Ok(other),
            }
        }
        Ok(Read::End)
    }

    fn next_value(&mut self) -> Result<Read, Stop> {
        if !self.reading.raw {
            return self.reader.next(&self.buffer, self.is_complete);
        }
        let rest = &self.buffer[self.line_start..];
        let (line, len) = match rest.find_byte(b'\n').filter(|_| !self.reading.slurp) {
            Some(end) => (&rest[..end], end + 1),
            None if !self.is_complete => return Ok(Read::Starved),
            None if rest.is_empty() => return Ok(Read::End),
            None => (rest, rest.len()),
        };
        self.line_start += len;
        Ok(Read::Value(Text::lossy(line)?.into()))
    }

    /// The file that the last value ended in, and jq's count of its lines.
    pub fn location(&self) -> Option<(&Text, usize)> {
        let offset = self.offset();
        let current = self.files.iter().rposition(|file| file.start < offset).unwrap_or(0);
        let file = self.files.get(current)?;
        let end = self.files.get(current + 1).map_or(self.buffer.len(), |next| next.start);
        let (before, after) = self.buffer[file.start..end].split_at(offset.saturating_sub(file.start));
        let ends_line = !self.reading.raw && after[..after.len().min(LINE_BUFFER)].contains(&b'\n');
        budget::note_work(before.len() / 64);
        Some((&file.name, file.lines_gone + count_lines(before) + usize::from(ends_line)))
    }

    /// Drops the bytes that have been turned into values.
    fn discard(&mut self) {
        let offset = self.offset();
        let finished = self.files.iter().rposition(|file| file.start < offset).unwrap_or(0);
        self.files.drain(..finished);
        for file in &mut self.files {
            file.lines_gone += count_lines(&self.buffer[file.start.min(offset)..offset]);
            file.start = file.start.saturating_sub(offset);
        }
        if !self.reading.raw {
            self.reader.forget(&self.buffer[..offset]);
        }
        self.line_start = 0;
        self.buffer.drain(..offset);
    }

    /// Reads until something is new.
    ///
    /// An unfinished token is scanned again from its start, so a long one must not grow by small steps. This
    /// reads on towards four times its length, and for a short one only while that needs no waiting.
    fn refill(&mut self, p: &mut Process) -> Result<(), Stop> {
        self.discard();
        let before = self.buffer.len();
        let (wanted, may_wait) = (before.saturating_mul(4), before > LONG_TOKEN);
        while !self.is_complete {
            let Some(input) = &mut self.open else {
                self.open_next(p)?;
                continue;
            };
            let is_optional = self.buffer.len() > before;
            if is_optional && (self.buffer.len() >= wanted || !may_wait && !input.descriptor().is_ready(p)) {
                break;
            }
            match budget::wait(input.next_chunk(p))? {
                Ok(Some(chunk)) => self.buffer.extend(chunk)?,
                Ok(None) => self.open = None,
                Err(errno) => {
                    budget::wait(p.complain("error", errno))?;
                    (self.open, self.has_failed) = (None, true);
                }
            }
        }
        Ok(())
    }

    fn open_next(&mut self, p: &mut Process) -> Result<(), Stop> {
        let Some(name) = self.names.next() else {
            self.is_complete = true;
            return Ok(());
        };
        match budget::wait(p.open_input(&name))? {
            Ok(input) => {
                let name = if name == b"-" { "<stdin>".into() } else { name.to_str_lossy().into() };
                self.files.push(File { name, start: self.buffer.len(), lines_gone: 0 });
                self.open = Some(input);
            }
            Err(errno) => {
                budget::wait(p.complain([b"error: Could not open file ", &name[..]].concat(), errno))?;
                self.has_failed = true;
            }
        }
        Ok(())
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
