//! From program text to a tree whose variables are already numbered.

pub mod ast;
mod expression;
mod lexer;
mod namespace;
mod parser;
mod statement;

use bstr::ByteSlice;
use hermitsh_engines::Stop;

pub use lexer::{is_reserved, unescape};
pub use parser::parse;

/// One piece of program text.
pub struct Source {
    /// What messages call it: a file name, or `cmd. line`.
    pub name: String,
    pub text: Vec<u8>,
}

/// A line of one of the sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub source: u32,
    pub number: u32,
}

/// Why a program cannot be run.
#[derive(Debug)]
pub enum Error {
    /// Shown under the offending line, with a caret at byte `offset` of the source.
    Syntax {
        line: Line,
        offset: usize,
        message: String,
    },
    Plain {
        line: Line,
        message: String,
    },
    /// A mistake that gawk ends with status 2 for.
    Fatal {
        line: Line,
        message: String,
    },
    /// A feature of gawk that is not implemented.
    Unsupported(String),
    Stop,
}

impl From<Stop> for Error {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Whether `name` could name a variable, with its namespace or without.
pub fn is_identifier(name: &[u8]) -> bool {
    let is_plain = |part: &[u8]| {
        part.first().is_some_and(|first| !first.is_ascii_digit())
            && part.iter().all(|&byte| lexer::is_word(byte))
    };
    name.splitn_str(2, "::").all(is_plain)
}
