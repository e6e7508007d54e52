//! Parses a script one complete command at a time, since running each may change how the next is read.

use bstr::ByteSlice;
use hermitsh_engines::Metering;

use super::ast::List;
use super::lexer::{Lexer, count_lines};
use super::{Diagnostic, Error, Options};

/// What a [`Parser`] found next.
#[derive(Debug)]
pub enum Next {
    /// The commands up to the newline that completes them. Never empty.
    Command(List),
    /// The input so far ends before a command does. Call `push` or `finish`, then ask again.
    NeedsInput,
    /// The input is finished and holds no further command.
    End,
}

/// A script's text, and how far it has been parsed.
#[derive(Clone, Debug)]
pub struct Parser {
    buffer: Vec<u8>,
    /// The offset in `buffer` at which the latest command starts.
    previous: usize,
    /// The offset in `buffer` of the first byte that has not been consumed.
    next: usize,
    line: u32,
    finished: bool,
    warnings: Vec<Diagnostic>,
    tree_size: usize,
    /// Whether the latest command has a `!` that history expansion would act on.
    saw_event: bool,
}

impl Parser {
    /// A parser that is fed with [`push`](Self::push).
    pub fn new(first_line: u32) -> Self {
        Self {
            buffer: Vec::new(),
            previous: 0,
            next: 0,
            line: first_line,
            finished: false,
            warnings: Vec::new(),
            tree_size: 0,
            saw_event: false,
        }
    }

    /// A parser over a whole script.
    pub fn of(text: impl Into<Vec<u8>>, first_line: u32) -> Self {
        let mut buffer = text.into();
        if buffer.contains(&0) {
            buffer.retain(|byte| *byte != 0);
        }
        Self { buffer, finished: true, ..Self::new(first_line) }
    }

    /// Adds input, dropping NUL bytes as bash does.
    ///
    /// An unfinished command is parsed again from its start after each push, so push as much as is available.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.next);
        (self.previous, self.next) = (0, 0);
        self.buffer.extend(bytes.iter().filter(|byte| **byte != 0));
    }

    /// Says that no more input will come.
    pub fn finish(&mut self) {
        self.finished = true;
    }

    /// Parses the next complete command. After an error, the rest of that line is dropped, and parsing can go
    /// on.
    pub fn next_command(&mut self, options: Options, meter: &dyn Metering) -> Result<Next, Error> {
        self.previous = self.next;
        let rest = &self.buffer[self.next..];
        let available =
            if self.finished { rest.len() } else { rest.rfind_byte(b'\n').map_or(0, |last| last + 1) };
        // Expanding an alias copies the lexer's text. So with aliases, the lexer gets a short window, which
        // grows until the command fits.
        let mut wanted = if options.aliases.is_some() { 256 } else { available };
        loop {
            let line_end = rest.get(wanted..available).and_then(|tail| tail.find_byte(b'\n'));
            let length = line_end.map_or(available, |offset| wanted + offset + 1);
            let mut lexer = Lexer::new(&rest[..length], self.line, options, meter);
            let outcome = lexer.complete_command();
            if lexer.saw_end && matches!(outcome, Ok(_) | Err(Error::Syntax(_))) {
                if length < available {
                    wanted = length.saturating_mul(4);
                    continue;
                } else if !self.finished {
                    if let Ok(None) = outcome {
                        self.advance(length);
                    }
                    return Ok(Next::NeedsInput);
                }
            }
            if outcome.is_err() {
                lexer.abandon_line();
            }
            self.warnings.append(&mut lexer.warnings);
            (self.tree_size, self.saw_event) = (lexer.allocated, lexer.saw_event);
            self.advance(lexer.consumed());
            return Ok(outcome?.map_or(Next::End, Next::Command));
        }
    }

    fn advance(&mut self, length: usize) {
        self.next += length;
        self.line = self.line.saturating_add(count_lines(self.consumed()));
    }

    /// Takes the warnings that bash would have printed while parsing, such as for a heredoc that lacks its
    /// delimiter.
    pub fn take_warnings(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings)
    }

    /// The text that the latest [`Self::next_command`] consumed, which `set -v` prints.
    pub fn consumed(&self) -> &[u8] {
        &self.buffer[self.previous..self.next]
    }

    /// Whether history expansion would rewrite the latest command, as it does `!!` and `^old^new`.
    pub fn refers_to_history(&self) -> bool {
        self.saw_event || self.consumed().lines().any(|line| line.starts_with(b"^"))
    }

    /// An estimate of the memory that the latest command's tree holds, for the caller to charge.
    pub fn tree_size(&self) -> usize {
        self.tree_size
    }

    /// The input that has not been consumed.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.next..]
    }

    /// The number of the first line that is not consumed.
    pub fn line(&self) -> u32 {
        self.line
    }
}
