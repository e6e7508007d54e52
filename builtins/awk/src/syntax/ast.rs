//! The syntax tree.
//!
//! Left-associative operators and `else if` are lists, so a tree is never deeper than the parser's
//! own recursion, which the meter bounds. That makes the derived `Drop` safe.

use super::Line;
use crate::names::{Builtin, Names};

#[derive(Default)]
pub struct Tree {
    pub begin: Vec<Statement>,
    pub begin_file: Vec<Statement>,
    pub rules: Vec<Rule>,
    pub end_file: Vec<Statement>,
    pub end: Vec<Statement>,
    /// False for a program of only `BEGIN` rules, which never opens its operands.
    pub reads_input: bool,
    pub globals: Names,
    /// Every function that is defined or called.
    pub function_names: Names,
    pub functions: Vec<Function>,
    /// The files named by `@include`.
    pub includes: Vec<(Line, Vec<u8>)>,
    pub warnings: Vec<(Line, String)>,
}

pub struct Function {
    pub id: u32,
    pub line: Line,
    pub parameters: Names,
    pub body: Vec<Statement>,
}

pub struct Rule {
    pub line: Line,
    pub pattern: Option<Expr>,
    /// The second pattern of `from, to`.
    pub until: Option<Expr>,
    pub action: Option<Vec<Statement>>,
}

pub struct Statement {
    pub line: Line,
    pub kind: Kind,
}

pub enum Kind {
    Expr(Expr),
    Print {
        formatted: bool,
        arguments: Vec<Expr>,
        redirect: Option<(Redirect, Expr)>,
    },
    Block(Vec<Statement>),
    If {
        branches: Vec<(Expr, Statement)>,
        otherwise: Option<Box<Statement>>,
    },
    /// `while`, `do` and the three-part `for`.
    Loop {
        test_first: bool,
        condition: Option<Expr>,
        step: Option<Box<Statement>>,
        body: Box<Statement>,
    },
    ForIn {
        variable: Var,
        array: Path,
        body: Box<Statement>,
    },
    /// A case without a label is `default`.
    Switch {
        subject: Expr,
        cases: Vec<(Option<Expr>, Vec<Statement>)>,
    },
    Delete(Path),
    Break,
    Continue,
    Next,
    NextFile,
    Exit(Option<Expr>),
    Return(Option<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Var {
    Global(u32),
    Local(u32),
}

/// A variable with any number of subscripts: `x`, `a[i]`, `a[i, j][k]`.
#[derive(PartialEq)]
pub struct Path {
    pub variable: Var,
    pub subscripts: Vec<Vec<Expr>>,
}

#[derive(PartialEq)]
pub enum Target {
    Path(Path),
    Field(Box<Expr>),
}

#[derive(PartialEq)]
pub enum Expr {
    Number(f64),
    String(Vec<u8>),
    /// `/re/`: a match against `$0`, except where a regex is expected.
    Regex(Vec<u8>),
    /// `@/re/`: a regex as a value.
    TypedRegex(Vec<u8>),
    Target(Target),
    /// `(a, b)`, which only `print` and `in` accept.
    List(Vec<Expr>),
    Assign {
        target: Target,
        operator: Option<Arithmetic>,
        value: Box<Expr>,
    },
    Increment {
        target: Target,
        by: i8,
        postfix: bool,
    },
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Plus(Box<Expr>),
    Chain(Box<Expr>, Vec<Link>),
    Compare(Comparison, Box<[Expr; 2]>),
    Concat(Vec<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Conditional(Box<[Expr; 3]>),
    Call(u32, Vec<Expr>),
    /// `@name(…)`, which calls the function that the variable names.
    CallIndirect(Var, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    GetlineMain(Option<Target>),
    GetlineFile(Box<Expr>, Option<Target>),
}

/// An operator and its right side, applied to the value so far.
#[derive(PartialEq)]
pub enum Link {
    Arithmetic(Arithmetic, Expr),
    Match {
        negated: bool,
        regex: Expr,
    },
    In(Path),
    /// `| getline` or `|& getline`.
    Getline(Redirect, Option<Target>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirect {
    File,
    Append,
    Pipe,
    Coprocess,
}
