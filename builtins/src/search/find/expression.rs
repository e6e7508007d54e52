//! A compiled `find` expression: a flat list of operations on one truth value.

use std::cmp::Ordering;

use hermitsh_engines::glob::Glob;
use hermitsh_engines::regex::Regex;
use hermitsh_kernel::{Kind, Metadata, Timestamp};

use super::format::Format;

#[derive(Default)]
pub struct Expression {
    pub operations: Vec<Operation>,
    /// The files that `-newer` and `-samefile` compare with.
    pub references: Vec<Vec<u8>>,
    /// The files that `-fprint` and its like write, each named once.
    pub outputs: Vec<Vec<u8>>,
    pub commands: Vec<Command>,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Settings {
    pub follow: Follow,
    pub min_depth: usize,
    pub max_depth: Option<usize>,
    pub contents_first: bool,
    pub one_device: bool,
    /// A file that has gone by the time it is reached is no error.
    pub ignore_missing: bool,
    /// The file that lists the starting points.
    pub starts_from: Option<Vec<u8>>,
}

/// Which symbolic links are followed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Follow {
    #[default]
    Never,
    StartingPoints,
    Always,
}

pub enum Operation {
    Test(Test),
    Action(Action),
    Not,
    /// Go to an operation if the value is this one.
    JumpIf(bool, usize),
}

pub enum Test {
    Constant(bool),
    Name(Glob),
    Path(Glob),
    LinkTarget(Glob),
    Regex(Box<Regex>),
    /// The letters of the types that are wanted.
    Type(Vec<u8>),
    /// `-xtype`: the type at the other end of a link, or at this end if links are followed.
    OtherType(Vec<u8>),
    Size {
        units: Bound,
        unit: u64,
    },
    Empty,
    Mode {
        kind: ModeMatch,
        file: u32,
        directory: u32,
    },
    Rights(u32),
    Links(Bound),
    Inode(Bound),
    Owner(Bound),
    /// The time, in nanoseconds, is after the first and no later than the second.
    Time(Clock, i128, i128),
    /// `-used`: the same for the time from the last change to the last access.
    Used(i128, i128),
    Newer {
        clock: Clock,
        reference: usize,
        theirs: Clock,
    },
    SameFile(usize),
}

/// An index into [`Expression::outputs`], or `None` for standard output.
pub type Destination = Option<usize>;

pub enum Action {
    Print(Destination, u8),
    Format(Destination, Format),
    List(Destination),
    Run(usize),
    Delete,
    Prune,
    Quit,
}

pub struct Command {
    /// With `batched`, without the final `{}`.
    pub words: Vec<Vec<u8>>,
    pub batched: bool,
    pub in_directory: bool,
    pub ask: bool,
}

/// `+N`, `-N` or `N`.
#[derive(Clone, Copy)]
pub struct Bound(pub Ordering, pub u64);

impl Bound {
    pub fn admits(self, value: u64) -> bool {
        value.cmp(&self.1) == self.0
    }
}

#[derive(Clone, Copy)]
pub enum ModeMatch {
    Exactly,
    AllOf,
    AnyOf,
}

#[derive(Clone, Copy)]
pub enum Clock {
    Accessed,
    Changed,
    Modified,
}

impl Clock {
    pub fn named(letter: u8) -> Option<Self> {
        match letter {
            b'a' => Some(Self::Accessed),
            b'c' => Some(Self::Changed),
            b'm' => Some(Self::Modified),
            _ => None,
        }
    }

    pub fn of(self, metadata: &Metadata) -> Timestamp {
        match self {
            Self::Accessed => metadata.accessed,
            Self::Changed => metadata.changed,
            Self::Modified => metadata.modified,
        }
    }
}

pub fn nanoseconds(time: Timestamp) -> i128 {
    i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos)
}

pub fn type_letter(kind: Kind) -> u8 {
    match kind {
        Kind::File => b'f',
        Kind::Directory => b'd',
        Kind::Symlink => b'l',
        Kind::Fifo => b'p',
        Kind::Device => b'c',
        Kind::Socket => b's',
    }
}
