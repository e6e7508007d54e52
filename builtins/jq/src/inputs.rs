//! The values in jq's input files, which are read as if they were one.
//!
//! Taking a value is synchronous, since `input` does it in the middle of a filter. When the buffered
//! bytes run out, the caller is told so and awaits [`Inputs::refill`].

use bstr::ByteSlice;
use hermitsh_kernel::{Input, Process, Stop};

use super::budget::BatchedCharge;
use super::json::{Read, Reader};
use super::options::Reading;
use super::value::{List, Text, Value};

/// jq reads by lines of at most this length, and counts a line as soon as it has read it.
const LINE_BUFFER: usize = 4096;

pub struct Inputs {
    reading: Reading,
    names: std::vec::IntoIter<Vec<u8>>,
    open: Option<Input>,
    /// The files that have bytes in the buffer. The last is the one being read.
    files: Vec<File>,
    buffer: List<u8>,
    is_complete: bool,
    pub position: Position,
    /// Whether a file could not be read.
    pub has_failed: bool,
}

struct File {
    name: Text,
    start: usize,
    /// The lines of it that have left the buffer.
    lines_gone: usize,
}

/// How far the buffer has been turned into values. A copy can be put back to take the same values again.
#[derive(Clone)]
pub struct Position {
    reader: Reader,
    /// Where the next line starts, with `--raw-input`.
    line_start: usize,
    /// With `--slurp`, the values so far, until they have been given out.
    slurped: Option<List<Value>>,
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
            position: Position {
                reader: Reader::new(reading.syntax),
                line_start: 0,
                slurped: Some(List::new()),
            },
            has_failed: false,
        }
    }

    fn offset(&self) -> usize {
        if self.reading.raw { self.position.line_start } else { self.position.reader.offset() }
    }

    /// How many bytes have been read and not turned into values.
    pub fn unread(&self) -> usize {
        self.buffer.len() - self.offset()
    }

    pub fn next(&mut self) -> Result<Read, Stop> {
        if !self.reading.slurp {
            return self.next_value();
        }
        while self.position.slurped.is_some() {
            match (self.next_value()?, &mut self.position.slurped) {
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
            return self.position.reader.next(&self.buffer, self.is_complete);
        }
        let rest = &self.buffer[self.position.line_start..];
        let (line, len) = match rest.find_byte(b'\n').filter(|_| !self.reading.slurp) {
            Some(end) => (&rest[..end], end + 1),
            None if !self.is_complete => return Ok(Read::Starved),
            None if rest.is_empty() => return Ok(Read::End),
            None => (rest, rest.len()),
        };
        self.position.line_start += len;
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
        super::budget::note_work(before.len() / 64);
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
            self.position.reader.forget(&self.buffer[..offset]);
        }
        self.position.line_start = 0;
        self.buffer.drain(..offset);
    }

    /// Reads until something is new, and on towards `wanted` unread bytes: in any case if `may_wait`, and
    /// otherwise as long as that needs no waiting.
    pub async fn refill(
        &mut self,
        p: &mut Process,
        charge: &mut BatchedCharge,
        wanted: usize,
        may_wait: bool,
    ) -> Result<(), Stop> {
        self.discard();
        let before = self.buffer.len();
        while !self.is_complete {
            let Some(input) = &mut self.open else {
                self.open_next(p).await;
                continue;
            };
            let is_optional = self.buffer.len() > before;
            if is_optional && (self.buffer.len() >= wanted || !may_wait && !input.descriptor().is_ready(p)) {
                break;
            }
            match input.next_chunk(p).await {
                Ok(Some(chunk)) => charge.run(|| self.buffer.extend(chunk))??,
                Ok(None) => self.open = None,
                Err(errno) => {
                    p.complain("error", errno).await;
                    (self.open, self.has_failed) = (None, true);
                }
            }
        }
        Ok(())
    }

    async fn open_next(&mut self, p: &mut Process) {
        let Some(name) = self.names.next() else {
            self.is_complete = true;
            return;
        };
        match p.open_input(&name).await {
            Ok(input) => {
                let name = if name == b"-" { "<stdin>".into() } else { name.to_str_lossy().into() };
                self.files.push(File { name, start: self.buffer.len(), lines_gone: 0 });
                self.open = Some(input);
            }
            Err(errno) => {
                p.complain([b"error: Could not open file ", &name[..]].concat(), errno).await;
                self.has_failed = true;
            }
        }
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
