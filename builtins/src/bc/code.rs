//! The instructions that programs are compiled to, for a machine with a stack of numbers.

use std::collections::BTreeMap;

/// Variables, arrays and functions with one name are different things, with the same index.
pub type Name = usize;

pub const IBASE: Name = 0;
pub const OBASE: Name = 1;
pub const SCALE: Name = 2;
pub const LAST: Name = 3;

pub struct Names(BTreeMap<Vec<u8>, Name>);

impl Names {
    pub fn new() -> Self {
        Self(
            [("ibase", IBASE), ("obase", OBASE), ("scale", SCALE), ("last", LAST)]
                .map(|(text, name)| (text.into(), name))
                .into(),
        )
    }

    pub fn intern(&mut self, text: &[u8]) -> Name {
        let next = self.0.len();
        *self.0.entry(text.to_vec()).or_insert(next)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn text(&self, name: Name) -> String {
        self.0.iter().filter(|entry| *entry.1 == name).map(|entry| String::from_utf8_lossy(entry.0)).collect()
    }
}

#[derive(Clone, Copy)]
pub enum Place {
    Variable(Name),
    /// The index is on the stack.
    Element(Name),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    /// True if the left operand is less, equal or greater, as marked.
    Compare([bool; 3]),
}

pub enum Op {
    /// Its value depends on `ibase` when it runs.
    Constant(Vec<u8>),
    Load(Place),
    /// Leaves the value on the stack.
    Store(Place),
    /// Adds 1 or -1, and leaves the new value or the old one.
    Step {
        place: Place,
        by: i64,
        gives_new: bool,
    },
    Duplicate,
    Pop,
    Binary(Binary),
    Negate,
    Not,
    SquareRoot,
    Length,
    Scale,
    Read,
    Print {
        newline: bool,
    },
    Text(Vec<u8>),
    Jump(usize),
    JumpIf(bool, usize),
    /// For each argument, the array that it names; or nothing, and it is on the stack.
    Call(Name, Vec<Option<Name>>),
    Return,
    Halt,
}

impl Op {
    /// Its size in GNU bc, whose runtime errors say how many bytes into the code they are.
    pub fn gnu_size(&self) -> usize {
        match self {
            Self::Constant(text) if matches!(text[..], [b'0' | b'1']) => 1,
            Self::Constant(text) | Self::Text(text) => text.len() + 2,
            Self::Load(_) | Self::Store(_) | Self::SquareRoot | Self::Length | Self::Scale | Self::Read => 2,
            Self::Jump(_) | Self::JumpIf(..) => 3,
            Self::Call(_, arguments) => 3 + arguments.len() + 3 * arguments.iter().flatten().count(),
            Self::Step { .. } => 4,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Local {
    Variable,
    Array,
    /// A parameter `*a[]`, which is the caller's array and not a copy.
    Reference,
}

/// A function, or a line of statements.
#[derive(Default)]
pub struct Routine {
    pub name: Option<Name>,
    pub is_void: bool,
    /// The parameters, and then the `auto` names.
    pub locals: Vec<(Name, Local)>,
    pub parameters: usize,
    pub code: Vec<Op>,
}
