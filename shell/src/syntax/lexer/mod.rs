//! The lexer: everything in bash's grammar that depends on context.
//!
//! It reads words, simple commands and `[[ ]]` itself, and gathers the keywords and operators of each
//! compound command into an [`Outline`](super::outline::Outline) for the grammar. This file has the cursor
//! over the text, the metering, and the wording of errors.

mod alias;
mod command;
mod compound;
mod conditional;
mod heredoc;
mod parameter;
mod quoting;
mod substitution;
mod token;
mod word;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use hermitsh_engines::Metering;

use super::ast::{Heredoc, List};
use super::{Diagnostic, Error, ErrorKind, MAX_DEPTH, Options, SyntaxError};

pub(super) use quoting::{Parts, Quoting, Until};
pub(super) use token::{Position, Span};

type Result<T> = std::result::Result<T, Error>;

/// What bash prints in place of a part of a word: decoded text for `$'…'`, or reformatted commands for
/// `$(…)`.
pub(super) enum Respelling {
    Text(Vec<u8>),
    Commands(Arc<List>),
}

pub(super) struct Lexer<'a> {
    /// The text being read. It is copied when the first alias is spliced into it.
    text: Cow<'a, [u8]>,
    original_length: usize,
    /// The cursor: the offset of the next byte.
    pub at: usize,
    options: Options<'a>,
    meter: &'a dyn Metering,
    depth: usize,
    /// An estimate of the memory that the tree holds so far.
    pub(super) allocated: usize,
    /// The size that the meter has allowed. It is asked again when `allocated` passes this.
    admitted: usize,
    /// An offset whose line number is known. Other line numbers are counted from here when they are needed.
    landmark: (usize, u32),
    /// Where each backslash-newline that was skipped starts, in order.
    continuations: Vec<usize>,
    /// The offsets at which `((` has turned out to open two subshells. Trying each only once keeps
    /// backtracking polynomial.
    not_arithmetic: BTreeSet<usize>,
    /// A token that was read and put back.
    unread: Option<token::Token>,
    /// Heredocs whose bodies follow the current line.
    heredocs: Vec<Arc<Heredoc>>,
    /// The aliases whose values the cursor is within, the outermost first.
    aliases: Vec<alias::Expanded>,
    in_substitution: bool,
    /// Whether the newline token of the last line has been given, so that the next token is the end.
    ended_last_line: bool,
    /// Whether the lexer has looked past the end of the text, so that more input could change the result.
    pub saw_end: bool,
    /// Whether a `!` was read that history expansion would take to name an earlier command.
    pub saw_event: bool,
    pub warnings: Vec<Diagnostic>,
    /// The ranges of the text that bash prints differently. They are collected only if the printer sets this
    /// to `Some`.
    pub respellings: Option<Vec<(Range<usize>, Respelling)>>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], line: u32, options: Options<'a>, meter: &'a dyn Metering) -> Self {
        Self {
            text: Cow::Borrowed(text),
            original_length: text.len(),
            at: 0,
            options,
            meter,
            depth: 0,
            allocated: 0,
            admitted: 1 << 16,
            landmark: (0, line),
            continuations: Vec::new(),
            not_arithmetic: BTreeSet::new(),
            unread: None,
            heredocs: Vec::new(),
            aliases: Vec::new(),
            in_substitution: false,
            ended_last_line: false,
            saw_end: false,
            saw_event: false,
            warnings: Vec::new(),
            respellings: None,
        }
    }

    /// How many bytes of the original text have been read, not counting the values of aliases.
    pub fn consumed(&self) -> usize {
        self.original_length.saturating_sub(self.rest().len())
    }

    fn rest(&self) -> &[u8] {
        &self.text[self.at..]
    }

    /// Skips any line continuations, and returns the next byte without consuming it.
    pub fn peek(&mut self) -> Option<u8> {
        while let [b'\\', b'\n', ..] = self.rest() {
            if self.continuations.last().is_none_or(|last| *last < self.at) {
                self.continuations.push(self.at);
            }
            self.at += 2;
        }
        self.peek_verbatim()
    }

    /// The next byte, even if it starts a line continuation.
    fn peek_verbatim(&mut self) -> Option<u8> {
        let byte = self.text.get(self.at).copied();
        self.saw_end |= byte.is_none();
        byte
    }

    /// Consumes the next byte if it is `byte`, and returns whether it was.
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Consumes `bytes` if they all come next, and returns whether they did.
    fn eat_all(&mut self, bytes: &[u8]) -> bool {
        let start = self.at;
        let found = bytes.iter().all(|byte| self.eat(*byte));
        if !found {
            self.at = start;
        }
        found
    }

    fn looking_at(&mut self, bytes: &[u8]) -> bool {
        let start = self.at;
        let found = self.eat_all(bytes);
        self.at = start;
        found
    }

    /// Consumes and returns bytes for as long as they are `wanted`.
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> BString {
        let start = self.at;
        while self.peek().is_some_and(&wanted) {
            self.at += 1;
        }
        self.source_from(start)
    }

    /// The text from `start` to the cursor, without line continuations.
    fn source_from(&self, mut start: usize) -> BString {
        let mut source = Vec::with_capacity(self.at - start);
        let first = self.continuations.partition_point(|offset| *offset < start);
        for &offset in self.continuations[first..].iter().take_while(|offset| **offset + 2 <= self.at) {
            source.extend_from_slice(&self.text[start..offset]);
            start = offset + 2;
        }
        source.extend_from_slice(&self.text[start..self.at]);
        source.into()
    }

    fn line_at(&mut self, offset: usize) -> u32 {
        let (known, line) = self.landmark;
        let between = &self.text[known.min(offset)..known.max(offset)];
        let newlines = count_lines(between);
        let line = if offset < known { line.saturating_sub(newlines) } else { line.saturating_add(newlines) };
        self.landmark = (offset, line);
        line
    }

    /// Meters the work and memory of a piece of the tree that takes about `bytes`.
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.meter.spend(1 + bytes / 64)?;
        self.allocated = self.allocated.saturating_add(bytes);
        if self.allocated > self.admitted {
            self.admitted = self.allocated.saturating_add(1 << 16);
            self.meter.admit(self.admitted)?;
        }
        Ok(())
    }

    /// Runs `read` one level deeper, after checking the depth and the stack. Every recursive call in the
    /// lexer must go through here.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.meter.descend()?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Records how a range is printed, if respellings are being collected. It replaces those recorded within
    /// the range.
    fn respell(&mut self, range: Range<usize>, respelling: impl FnOnce() -> Respelling) {
        if let Some(respellings) = &mut self.respellings {
            respellings.truncate(respellings.partition_point(|(earlier, _)| earlier.start < range.start));
            respellings.push((range, respelling()));
        }
    }

    /// Notes whether the cursor is at a `!` that starts a history event.
    fn note_event(&mut self, in_double_quotes: bool) {
        if let [b'!', next, ..] = *self.rest() {
            let is_inert = b" \t\r\n=(".contains(&next)
                || in_double_quotes && next == b'"'
                || self.text[..self.at].ends_with(b"[");
            self.saw_event |= !is_inert;
        }
    }

    /// Moves past the line on which an error was found.
    pub fn abandon_line(&mut self) {
        if self.at == 0 || self.text[self.at - 1] != b'\n' {
            self.at = self.rest().find_byte(b'\n').map_or(self.text.len(), |offset| self.at + offset + 1);
        }
    }

    /// The error for a quote or bracket at `opened` that is never closed.
    fn unclosed(&mut self, closer: char, opened: usize) -> Error {
        self.at = self.text.len();
        self.saw_end = true;
        syntax_error(self.line_at(opened), format!("unexpected EOF while looking for matching `{closer}'"))
    }

    /// Bash's error for a token that cannot be where it is, or for an early end of the text.
    fn unexpected(&self, span: Span) -> Error {
        if span.start == self.text.len() && span.is_end_of_input {
            let message = if self.in_substitution {
                "unexpected EOF while looking for matching `)'"
            } else {
                "syntax error: unexpected end of file"
            };
            return syntax_error(span.line, message);
        }
        let last = span.end.saturating_sub(1).max(span.start);
        let line_start = self.text[..last].rfind_byte(b'\n').map_or(0, |offset| offset + 1);
        let source_line = self.text[line_start..].split_str("\n").next().unwrap_or_default();
        let messages = [
            [b"syntax error near unexpected token `", self.spelling(span), b"'"].concat(),
            [b"`", source_line, b"'"].concat(),
        ];
        let diagnostics =
            messages.map(|message| Diagnostic { line: span.line, message: message.into() }).into();
        let kind = if self.in_substitution { ErrorKind::Substitution } else { ErrorKind::General };
        Error::Syntax(SyntaxError::new(kind, diagnostics))
    }

    /// The name that bash gives a token in messages.
    fn spelling(&self, span: Span) -> &[u8] {
        match &self.text[span.start..span.end] {
            _ if span.is_end_of_input => b"EOF",
            b"" | b"\n" => b"newline",
            // A descriptor is a token of its own: `>2>3` fails near `2`.
            [.., b'<' | b'>'] if self.text[span.start].is_ascii_digit() => {
                self.text[span.start..span.end].trim_end_with(|symbol| !symbol.is_ascii_digit())
            }
            text => text,
        }
    }
}

fn syntax_error(line: u32, message: impl Into<BString>) -> Error {
    Error::Syntax(SyntaxError::new(ErrorKind::General, vec![Diagnostic { line, message: message.into() }]))
}

/// Marks a general syntax error as being inside a construct of this kind. An error that already has a kind
/// keeps it.
fn within(kind: ErrorKind, error: Error) -> Error {
    match error {
        Error::Syntax(error) if error.kind == ErrorKind::General => {
            Error::Syntax(SyntaxError::new(kind, error.diagnostics))
        }
        other => other,
    }
}

pub(super) fn count_lines(text: &[u8]) -> u32 {
    memchr::memchr_iter(b'\n', text).count().try_into().unwrap_or(u32::MAX)
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

fn continues_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Whether the byte ends a word unless it is quoted.
fn is_meta(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}
