//! Shell arithmetic, compiled to a flat program for a stack machine.
//!
//! Bash evaluates while it parses, so `((x=1, 2 +))` assigns before it complains. Compiling therefore never
//! fails on bad syntax: the program holds what came before the error, then [`Op::Fail`].

mod compile;
mod scan;

use std::ops::Range;

use bstr::BString;

pub use compile::compile;
pub use scan::closing_bracket;

/// Running `ops` from the first leaves one value on the stack, unless it reaches an [`Op::Fail`].
#[derive(Clone, Debug)]
pub struct Formula {
    pub text: BString,
    pub ops: Vec<Op>,
}

impl Formula {
    pub fn name(&self, place: &Place) -> &[u8] {
        &self.text[place.name.clone()]
    }

    /// Words an error as bash does: `1/0: division by 0 (error token is "0")`.
    pub fn describe(&self, problem: &str, token: usize) -> BString {
        describe(&self.text, problem, token)
    }
}

fn describe(text: &[u8], problem: &str, token: usize) -> BString {
    let indent = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let token = text.get(token..).unwrap_or_default();
    [&text[indent..], b": ", problem.as_bytes(), b" (error token is \"", token, b"\")"].concat().into()
}

#[derive(Clone, Debug)]
pub enum Op {
    Push(i64),
    /// Drops the left operand of a comma.
    Pop,
    /// Pushes the variable's value, which is itself evaluated as an expression.
    Load(Place),
    /// Assigns the top of the stack, and leaves it there.
    Store(Place),
    /// Begins `a[i] += …`: like `Load`, but also remembers the element, so that `a[i++] += 1` steps `i` once.
    BeginUpdate(Place),
    /// Like `Store`, to the element of the latest unfinished `BeginUpdate`.
    FinishUpdate,
    /// `++` and `--`: adds `delta`, and pushes the old value if `postfix`, otherwise the new.
    Step {
        place: Place,
        delta: i64,
        postfix: bool,
    },
    Unary(Unary),
    /// Pops the right operand, then the left. `token` is for [`Formula::describe`].
    Binary {
        operator: Binary,
        token: usize,
    },
    /// Continues at this index of `ops`. Jumps only go forward.
    Jump(usize),
    /// Pops a value, and jumps if it is zero.
    JumpIfZero(usize),
    /// Pops a value, and jumps if it is not zero.
    JumpUnlessZero(usize),
    /// Ends evaluation with this message, which is already in the form of [`Formula::describe`].
    Fail(BString),
}

/// A variable, or an element of one.
#[derive(Clone, Debug)]
pub struct Place {
    /// Where the name is in the program's text. Its start is the error token for a variable that recurses.
    pub name: Range<usize>,
    pub subscript: Option<Box<Subscript>>,
}

/// Only the interpreter knows whether the array is associative, so a subscript is kept in both forms.
#[derive(Clone, Debug)]
pub struct Subscript {
    pub text: BString,
    /// `None` if the text has `$`, a backquote, a backslash or quotes and so needs expanding first.
    pub formula: Option<Formula>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Not,
    Complement,
    /// Turns any value but 0 into 1.
    Truth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// Fails with "division by 0".
    Divide,
    /// Fails with "division by 0".
    Remainder,
    /// Fails with "exponent less than 0".
    Power,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
}
