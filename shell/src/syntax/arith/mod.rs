//! Shell arithmetic, compiled to a [`Formula`]: a flat list of operations for a stack machine.
//!
//! Bash evaluates while it parses, so `((x=1, 2 +))` assigns before it reports the error. Compiling therefore
//! never fails on bad syntax: the formula holds what came before the error, and then [`Op::Fail`].

mod compile;
mod scan;

use std::ops::Range;

use bstr::BString;

pub use compile::compile;
pub use scan::closing_bracket;

/// A compiled expression. Running its `ops` in order leaves one value on the stack, unless an [`Op::Fail`] is
/// reached.
#[derive(Clone, Debug)]
pub struct Formula {
    pub text: BString,
    pub ops: Vec<Op>,
}

impl Formula {
    /// The name of a variable that the formula uses.
    pub fn name(&self, place: &Place) -> &[u8] {
        &self.text[place.name.clone()]
    }

    /// Words an error as bash does: `1/0: division by 0 (error token is "0")`. `token` is the offset in the
    /// text at which the quoted token starts.
    pub fn describe(&self, problem: &str, token: usize) -> BString {
        describe(&self.text, problem, token)
    }
}

fn describe(text: &[u8], problem: &str, token: usize) -> BString {
    let indent = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let token = text.get(token..).unwrap_or_default();
    [&text[indent..], b": ", problem.as_bytes(), b" (error token is \"", token, b"\")"].concat().into()
}

/// One operation of the stack machine.
#[derive(Clone, Debug)]
pub enum Op {
    Push(i64),
    /// Drops the left operand of a comma.
    Pop,
    /// Pushes the variable's value, which is itself evaluated as an expression.
    Load(Place),
    /// Assigns the top of the stack, and leaves it there.
    Store(Place),
    /// Begins `a[i] += …`: pushes the element's value and remembers the element, so that `a[i++] += 1`
    /// increments `i` only once.
    BeginUpdate(Place),
    /// Assigns the top of the stack to the element of the latest unfinished [`Op::BeginUpdate`], and leaves
    /// it on the stack.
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
    /// The range of the name in the formula's text.
    pub name: Range<usize>,
    pub subscript: Option<Box<Subscript>>,
}

/// A subscript, both as text and compiled, since only the interpreter knows whether the array is associative.
#[derive(Clone, Debug)]
pub struct Subscript {
    pub text: BString,
    /// The subscript compiled as an index. It is `None` if the text has `$`, a backquote, a backslash or
    /// quotes, and so must be expanded first.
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
