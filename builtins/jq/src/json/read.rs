//! Reading a stream of JSON texts that may arrive in pieces.

use bstr::ByteSlice;
use hermitsh_engines::Stop;

use super::events::Events;
use super::scan::{self, Flaw, RECORD_SEPARATOR};
use super::tree::Tree;
use crate::budget;
use crate::value::{Fallible, Fault, List, Text, Value};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What makes values out of tokens.
pub(super) trait Assembler: Default {
    fn scalar(&mut self, value: Value) -> Result<(), Flaw>;
    fn punctuation(&mut self, byte: u8) -> Result<(), Flaw>;
    /// Takes a value that is complete.
    fn ready(&mut self) -> Option<Value>;
    /// Whether a container is open.
    fn is_inside(&self) -> bool;
}

/// How the text is framed and what is made of it.
#[derive(Clone, Copy, Default)]
pub struct Syntax {
    /// `--seq`: each text follows a record separator, where reading resumes after an error.
    pub records: bool,
    /// `--stream`: give `[path, leaf]` events rather than whole values.
    pub events: bool,
    /// `--stream-errors`: give an error as a last event.
    pub error_events: bool,
}

pub enum Read {
    Value(Value),
    Invalid(String),
    /// More bytes are needed.
    Starved,
    End,
}

/// A position in a stream, and what has been made of the unfinished text before it.
#[derive(Default)]
pub struct Reader {
    syntax: Syntax,
    cursor: Cursor,
    tree: Tree,
    events: Events,
    /// The lines, and the bytes of an unfinished line, that precede the buffer.
    forgotten: (u64, u64),
    started: bool,
    /// After an error, input is skipped: to the next record separator, or else for good.
    skipping: bool,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    offset: usize,
    /// Whether the last token ran into the end of the input.
    at_end: bool,
}

impl Reader {
    pub fn new(syntax: Syntax) -> Self {
        Self { syntax, skipping: syntax.records, ..Self::default() }
    }

    /// How much of the buffer has been read.
    pub fn offset(&self) -> usize {
        self.cursor.offset
    }

    /// Notes that `bytes`, which have been read, are being removed from the front of the buffer.
    pub fn forget(&mut self, bytes: &[u8]) {
        self.forgotten = self.location_after(bytes);
        self.cursor.offset -= bytes.len();
    }

    fn location_after(&self, bytes: &[u8]) -> (u64, u64) {
        let (lines, column) = self.forgotten;
        match bytes.rfind_byte(b'\n') {
            Some(last) => {
                (lines + memchr::memchr_iter(b'\n', bytes).count() as u64, (bytes.len() - last - 1) as u64)
            }
            None => (lines, column + bytes.len() as u64),
        }
    }

    /// Reads on in `buffer`, which is the same one as last time with perhaps more at its end.
    pub fn next(&mut self, buffer: &[u8], finished: bool) -> Result<Read, Stop> {
        if !self.started {
            if !finished && BYTE_ORDER_MARK.starts_with(buffer) {
                return Ok(Read::Starved);
            }
            self.started = true;
            self.cursor.offset = if buffer.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        }
        let result = if self.syntax.records {
            self.next_in_record(buffer, finished)
        } else {
            self.assemble(buffer, finished)
        };
        match result {
            Ok(read) => Ok(read),
            Err(Flaw::Stop) => Err(Stop),
            Err(Flaw::Syntax(problem)) => Ok(self.fail(problem, buffer)),
        }
    }

    fn assemble(&mut self, buffer: &[u8], finished: bool) -> Result<Read, Flaw> {
        match self.syntax.events {
            _ if self.skipping => Ok(Read::End),
            true => self.cursor.assemble(&mut self.events, buffer, finished),
            false => self.cursor.assemble(&mut self.tree, buffer, finished),
        }
    }

    /// Reads with each record separator standing for the end of the input.
    fn next_in_record(&mut self, buffer: &[u8], finished: bool) -> Result<Read, Flaw> {
        loop {
            let rest = &buffer[self.cursor.offset..];
            let separator = rest.find_byte(RECORD_SEPARATOR).map(|at| self.cursor.offset + at);
            budget::spend(1 + separator.map_or(rest.len(), |at| at - self.cursor.offset) / 64)?;
            let end = separator.unwrap_or(buffer.len());
            let result = match self.assemble(&buffer[..end], finished || separator.is_some()) {
                Ok(Read::Value(Value::Number(_))) if self.cursor.at_end => {
                    Err("Potentially truncated top-level numeric value".into())
                }
                Err(Flaw::Syntax(_)) if self.cursor.at_end && separator.is_some() => {
                    Err("Truncated value".into())
                }
                Ok(Read::End) => Ok(()),
                Ok(read) => return Ok(read),
                Err(flaw) if self.cursor.at_end => Err(flaw),
                Err(flaw) => {
                    self.skipping = true;
                    return Err(flaw);
                }
            };
            if separator.is_none() {
                self.cursor = Cursor { offset: end, at_end: true };
                return match result {
                    _ if !finished => Ok(Read::Starved),
                    Ok(()) if std::mem::take(&mut self.skipping) => Err("Unfinished abandoned text".into()),
                    result => result.map(|()| Read::End),
                };
            }
            (self.cursor, self.skipping) = (Cursor { offset: end + 1, at_end: false }, false);
            result?;
        }
    }

    fn fail(&mut self, problem: &str, buffer: &[u8]) -> Read {
        let (line, column) = self.location_after(&buffer[..self.cursor.offset]);
        let place = if self.cursor.at_end { " at EOF" } else { "" };
        let advice = if self.skipping { " (need RS to resync)" } else { "" };
        let message = format!("{problem}{place} at line {}, column {column}{advice}", line + 1);
        let path = self.events.path();
        (self.tree, self.events) = Default::default();
        self.skipping |= !self.syntax.records;
        if self.syntax.error_events {
            Read::Value(vec![message.into(), path].into())
        } else {
            Read::Invalid(message)
        }
    }
}

impl Cursor {
    /// Feeds tokens to the assembler until it has a value. After an error, the cursor is just past
    /// the byte at which jq notices it.
    fn assemble(
        &mut self,
        assembler: &mut impl Assembler,
        buffer: &[u8],
        finished: bool,
    ) -> Result<Read, Flaw> {
        self.at_end = false;
        loop {
            if let Some(value) = assembler.ready() {
                return Ok(Read::Value(value));
            }
            let blank = |byte: &&u8| matches!(byte, b' ' | b'\n' | b'\t' | b'\r');
            self.offset += buffer[self.offset..].iter().take_while(blank).count();
            match buffer[self.offset..] {
                [] if !finished => return Ok(Read::Starved),
                [] if assembler.is_inside() => return Err(self.unfinished("Unfinished JSON term", buffer)),
                [] => return Ok(Read::End),
                [byte @ (b',' | b':' | b'[' | b']' | b'{' | b'}'), ..] => {
                    self.offset += 1;
                    assembler.punctuation(byte)?;
                }
                [b'"', ref inside @ ..] => match self.string(inside)? {
                    Some(text) => assembler.scalar(text.into())?,
                    None if finished => return Err(self.unfinished("Unfinished string", buffer)),
                    None => return Ok(Read::Starved),
                },
                ref rest => {
                    let (word, after) = rest.split_at(scan::word_len(rest));
                    if after.is_empty() && !finished {
                        return Ok(Read::Starved);
                    }
                    self.word(assembler, word, after.first().copied())?;
                }
            }
        }
    }

    fn unfinished(&mut self, problem: &'static str, buffer: &[u8]) -> Flaw {
        *self = Self { offset: buffer.len(), at_end: true };
        problem.into()
    }

    #[inline]
    fn string(&mut self, inside: &[u8]) -> Result<Option<Text>, Flaw> {
        let plain = scan::plain_len(inside);
        budget::spend(1 + plain / 64)?;
        if inside.get(plain) == Some(&b'"') {
            self.offset += plain + 2;
            return Ok(Some(Text::copy(&inside[..plain])));
        }
        let Some(more) = scan::closing_quote(&inside[plain..]) else { return Ok(None) };
        self.offset += plain + more + 2;
        scan::string(&inside[..plain + more]).map(Some)
    }

    /// jq judges a word together with the byte that ends it, so `1]` yields an error and no `1`.
    #[inline]
    fn word(&mut self, assembler: &mut impl Assembler, word: &[u8], next: Option<u8>) -> Result<(), Flaw> {
        budget::spend(1)?;
        let end = self.offset + word.len();
        *self = Self { offset: end + usize::from(next.is_some()), at_end: next.is_none() };
        let value = scan::word(word)?;
        if assembler.is_inside() || !matches!(next, Some(b',' | b':' | b']' | b'}')) {
            assembler.scalar(value)?;
        }
        self.offset = end;
        Ok(())
    }
}

/// Reads all the values in a text.
pub fn parse_all(bytes: &[u8]) -> Fallible<List<Value>> {
    let mut reader = Reader::default();
    let mut values = List::new();
    loop {
        match reader.next(bytes, true)? {
            Read::Value(value) => values.push(value)?,
            Read::Invalid(message) => return Err(Fault::new(message)),
            Read::Starved | Read::End => return Ok(values),
        }
    }
}

/// Reads a text that must hold exactly one value.
pub fn parse(bytes: &[u8]) -> Fallible {
    let mut reader = Reader::default();
    let problem = match reader.next(bytes, true)? {
        Read::Value(value) => match reader.next(bytes, true)? {
            Read::Value(_) => "Unexpected extra JSON values".into(),
            Read::Invalid(message) => message,
            Read::Starved | Read::End => return Ok(value),
        },
        Read::Invalid(message) => message,
        Read::Starved | Read::End => "Expected JSON value".into(),
    };
    Err(Fault::new(format!("{problem} (while parsing '{}')", bytes.as_bstr())))
}
