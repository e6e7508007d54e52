//! Bash's grammar: from bytes to the tree in [`ast`], and back.
//!
//! A [`Parser`] runs the lexer over one complete command at a time. The lexer reads words and simple commands,
//! and hands the outline of each list and compound command to brush-parser's grammar.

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
    /// Looks up an alias. Pass `None` when aliases are off or none is defined.
    pub aliases: Option<&'a dyn Aliases>,
    pub extglob: bool,
    pub posix: bool,
}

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
    /// What bash prints, in order. Where bash quotes the offending source line, that is the last.
    pub diagnostics: Vec<Diagnostic>,
    pub kind: ErrorKind,
    /// 2, except that bash gives 1 for an error in an array literal.
    pub status: u8,
}

impl SyntaxError {
    fn new(kind: ErrorKind, diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, kind, status: if kind == ErrorKind::Array { 1 } else { 2 } }
    }
}

/// Where a syntax error is, which decides what bash does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bash stops reading.
    General,
    /// In an array literal. Bash drops the line and goes on with the next.
    Array,
    /// In `[[ … ]]`. Bash stops reading, and `bash -c` exits with the status of the command before.
    Conditional,
    /// In `$(…)`. Bash exits, even from `eval`; `bash -c` with status 127.
    Substitution,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Syntax(SyntaxError),
    /// Nesting went past [`MAX_DEPTH`].
    TooDeep,
    Stop(Stop),
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}
