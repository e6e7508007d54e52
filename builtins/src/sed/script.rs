//! A compiled sed script: a flat list of commands in which blocks and branches are jumps.

use hermitsh_engines::regex::Regex;
use hermitsh_engines::{Metering, Stop};

use super::substitute::Replacement;
use super::transliterate::Transliteration;

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub regexes: Vec<Pattern>,
    /// The files of `w` and `W`, each named once.
    pub written: Vec<Vec<u8>>,
    /// The files of `R`, each named once.
    pub read: Vec<Vec<u8>>,
    /// The script starts with `#n`.
    pub quiet: bool,
}

pub struct Pattern {
    pub regex: Regex,
    /// With `-z` and the `M` flag, each stretch between NULs is searched by itself, so `^` and `$` match at its ends.
    pub is_by_record: bool,
}

impl Pattern {
    pub fn is_match(&self, text: &[u8], meter: &dyn Metering) -> Result<bool, Stop> {
        if !self.is_by_record {
            return self.regex.is_match(text, meter);
        }
        for record in text.split(|byte| *byte == 0) {
            if self.regex.is_match(record, meter)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// An index into [`Script::regexes`], or `None` for `//`, the one last used.
pub type RegexId = Option<usize>;

pub struct Command {
    pub selector: Selector,
    pub negated: bool,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Selector {
    Always,
    One(Address),
    Range(Address, Address),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Line(u64),
    /// `first~step`
    Step(u64, u64),
    Last,
    Match(RegexId),
    /// `+N`, which only ends a range.
    Following(u64),
    /// `~N`, which only ends a range.
    Multiple(u64),
}

pub enum Action {
    /// `{`, with the index of the first command after the block.
    Block(usize),
    Branch(Condition, usize),
    Substitute(Box<Substitution>),
    Transliterate(Transliteration),
    Append(Vec<u8>),
    Insert(Vec<u8>),
    Change(Vec<u8>),
    Delete,
    DeleteFirstLine,
    Print,
    PrintFirstLine,
    /// `l`, with its own line length.
    List(Option<usize>),
    LineNumber,
    FileName,
    Next,
    AppendNext,
    Get,
    GetAppend,
    Hold,
    HoldAppend,
    Exchange,
    Clear,
    Quit {
        status: u8,
        print: bool,
    },
    ReadFile(Vec<u8>),
    /// `0r`
    PrependFile(Vec<u8>),
    ReadLine(usize),
    Write(usize),
    WriteFirstLine(usize),
    /// `e`. Without a command it runs the pattern space.
    Execute(Vec<u8>),
}

#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    Replaced,
    NotReplaced,
}

#[derive(Default)]
pub struct Substitution {
    pub regex: RegexId,
    pub replacement: Replacement,
    /// How many matches to leave alone first.
    pub skip: u64,
    pub global: bool,
    pub print: bool,
    /// `p` came before `e`, so it prints the command rather than its output.
    pub print_command: bool,
    pub execute: bool,
    pub write: Option<usize>,
}
