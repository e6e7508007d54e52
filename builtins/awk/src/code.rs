//! The bytecode: instructions for a stack machine whose variables are numbered slots.

use super::names::{Builtin, Names, Special};
use super::string::Str;
use super::syntax::Line;
use super::syntax::ast::{Arithmetic, Comparison, Redirect, Var};

/// An index into [`Bytecode::code`].
pub type Address = u32;

#[derive(Default)]
pub struct Bytecode {
    pub code: Vec<Op>,
    /// The source line of each instruction.
    pub lines: Vec<Line>,
    pub strings: Vec<Str>,
    pub globals: Names,
    pub function_names: Names,
    /// By number; `None` for one that is called but never defined.
    pub functions: Vec<Option<Function>>,
    /// Where `next` goes.
    pub next_record: Address,
    /// Where `exit` goes.
    pub end_rules: Address,
}

#[derive(Clone)]
pub struct Function {
    pub start: Address,
    pub parameters: Names,
}

/// A variable, or an element of it reached through `depth` subscripts on the stack.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub variable: Var,
    pub depth: u32,
}

/// Something that can be assigned. Its subscripts or field number are on top of the stack.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Cell(Cell),
    Setting(Special),
    Field,
}

impl Place {
    pub fn of(variable: Var) -> Self {
        match variable {
            Var::Global(slot) if let Some(special) = Special::setting(slot) => Self::Setting(special),
            _ => Self::Cell(Cell { variable, depth: 0 }),
        }
    }
}

/// What an assignment leaves on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Nothing,
    Old,
    New,
}

/// What a list of an array's elements is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Loop,
    SortValues,
    SortKeys,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Number(f64),
    String(u32),
    Regex(u32),
    Unassigned,
    Pop,
    Duplicate,
    Variable(Var),
    Element(Cell),
    FieldCount,
    Field,
    FieldAt(u32),
    /// Pushes a cell that may hold a scalar or an array. With `true`, a callee may make it an array.
    Argument(Cell, bool),
    /// Pushes a cell as an array, making it one if it is unset.
    Array(Cell),
    /// Joins this many subscripts with `SUBSEP`.
    Subscript(u32),
    /// The key is under the array's own subscripts.
    Contains(Cell),
    Delete(Cell),
    /// `name in SYMTAB`
    HasVariable,
    /// `name in FUNCTAB` or, with `true`, `FUNCTAB[name]`.
    FindFunction(bool),

    Assign(Place, Keep),
    Update(Place, Arithmetic, Keep),
    Increment(Place, i8, Keep),
    /// Assigns the record that `getline` read, or leaves the place alone if there was none.
    Receive(Place),
    /// `s = s x`, in place.
    Append(Cell),
    /// `sub` or, with `true`, `gsub`.
    Substitute(Place, bool),

    Arithmetic(Arithmetic),
    /// Arithmetic whose right side is a constant.
    ArithmeticWith(Arithmetic, f64),
    Negate,
    Plus,
    Not,
    Concat(u32),
    /// Makes text that might compare as a number a plain string.
    Stringify,
    Compare(Comparison),
    Match,
    MatchRecord(u32),

    Jump(Address),
    /// Pops a value and jumps if its truth is the one given.
    JumpIf(bool, Address),
    JumpIfCompare(Comparison, bool, Address),

    Builtin(Builtin, u32),
    Call {
        function: u32,
        arguments: u32,
    },
    /// The function's name is on top of the arguments.
    CallIndirect {
        arguments: u32,
    },
    Return,

    /// Pops an array (for a sort, also its order) and starts a list of its elements.
    List(Listing),
    /// Orders the newest list. A comparison function returns to this same instruction.
    Sort,
    /// Pushes the list's next key, or jumps.
    NextKey(Address),
    EndList,
    /// Ends the list by storing it in the array on the stack, and pushes its length.
    StoreList,

    Print {
        formatted: bool,
        arguments: u32,
    },
    /// Takes a record of the main input, into `$0` or onto the stack, or jumps at the end of a file.
    Read {
        to_record: bool,
        at_end: Address,
    },
    Next,
    NextFile,
    /// With `true`, the status is on the stack.
    Exit(bool),
    Halt,
    Io(Io),
}

/// An instruction that the machine leaves to its driver.
#[derive(Clone, Copy, Debug)]
pub enum Io {
    /// The target's name is on top of the arguments.
    Print {
        formatted: bool,
        arguments: u32,
        redirect: Redirect,
    },
    /// Pops a name, and pushes a status and a record for [`Op::Receive`].
    Getline(Redirect),
    /// Pushes whether a file of the main input is open.
    HasFile,
    /// Moves to the next operand and pushes whether there is one.
    OpenFile,
    /// Fails if that operand could not be opened, now that `BEGINFILE` has had its chance to skip it.
    CheckFile,
    /// The `END` rules are about to run.
    EndInput,
    Builtin(Builtin, u32),
}
