//! Bash's grammar: from bytes to the tree in [`ast`], and back.
//!
//! A [`Parser`] runs the lexer over one complete command at a time. The lexer reads words and simple
//! commands, and hands the outline of each list and compound command to brush-parser's grammar.
//!
//! Nothing here knows the shell's state beyond [`Options`]. All work and memory is metered, and nesting is
//! limited to [`MAX_DEPTH`].

pub mod arith;
pub mod ast;
mod braces;
mod fragments;
mod lexer;
mod outline;
mod parser;
pub mod print;
#[cfg(test)]
mod tests;

use bstr::BString;
use hermitsh_engines::Stop;

pub use braces::{Alternative, expand_braces};
pub use fragments::{
    parse_array, parse_assignment, parse_reference, parse_subscript, parse_text, parse_word,
};
pub use parser::{Next, Parser};

/// How deeply commands, substitutions and quotes may nest.
pub const MAX_DEPTH: usize = 256;

/// The shell state that changes how text is parsed.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The aliases to expand. Pass `None` when aliases are off or none is defined, which parses faster.
    pub aliases: Option<&'a dyn Aliases>,
    pub extglob: bool,
    pub posix: bool,
}

/// A table of aliases, in which the lexer looks up each word that could name one.
pub trait Aliases: Sync {
    fn get(&self, name: &[u8]) -> Option<&[u8]>;
}

/// One line for standard error. The shell puts `bash: line N: ` or the like before the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub line: u32,
    pub message: BString,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// The lines that bash prints, in order. If it quotes the line of the script, that comes last.
    pub diagnostics: Vec<Diagnostic>,
    pub kind: ErrorKind,
    /// The status that the error gives: 1 in an array literal, and otherwise 2.
    pub status: u8,
}

impl SyntaxError {
    fn new(kind: ErrorKind, diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, kind, status: if kind == ErrorKind::Array { 1 } else { 2 } }
    }
}

/// The construct that a syntax error is in, which decides what bash does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// In any other place. Bash stops reading the text.
    General,
    /// In an array literal. Bash drops the line and goes on with the next.
    Array,
    /// In `[[ … ]]`. Bash stops reading, and `bash -c` exits with the status of the command before.
    Conditional,
    /// In `$(…)`. Bash exits, even from `eval`; `bash -c` with status 127.
    Substitution,
}

/// Why parsing failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Syntax(SyntaxError),
    /// Nesting went past [`MAX_DEPTH`].
    TooDeep,
    /// A limit or a cancellation has stopped the process.
    Stop(Stop),
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}
