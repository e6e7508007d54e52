//! The syntax of filters.
//!
//! jaq has a parser, but it rejects some of jq (`?//`, `.5`, `{$a: [$b]}`), reads `6 * 5 % 4` another
//! way, words its errors differently and cannot be stopped. This one produces a tree that is no deeper
//! than the parser's own recursion, which is metered: runs of operators and suffixes are lists.

mod lexer;
mod parser;
mod term;

use std::ops::Range;

use jaq_core::ops::{Cmp, Math};

pub use parser::parse;

use super::value::{Text, Value};

pub type Span = Range<usize>;

/// A program or a library.
#[derive(Default)]
pub struct Module {
    pub metadata: Value,
    pub imports: Vec<Import>,
    pub definitions: Vec<Definition>,
    pub body: Option<Expr>,
}

pub struct Import {
    pub path: Text,
    /// The name after `as`, without `$`. An `include` has none.
    pub alias: Option<Text>,
    pub is_data: bool,
    pub metadata: Value,
}

pub struct Definition {
    pub name: Text,
    pub parameters: Vec<Parameter>,
    pub body: Expr,
}

pub struct Parameter {
    pub name: Text,
    /// Whether it is written `$name`.
    pub is_value: bool,
}

pub enum Expr {
    Identity,
    Constant(Value),
    /// Pieces to be added together, each of which yields strings.
    Interpolation(Vec<Expr>),
    Array(Box<Expr>),
    Object(Vec<(Expr, Expr)>),
    Path(Box<Expr>, Vec<Step>),
    Negate(Box<Expr>),
    Pipe(Vec<Expr>),
    Comma(Vec<Expr>),
    /// Operators applied from left to right.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    /// Conditions with their branches, and what `else` does.
    If(Vec<(Expr, Expr)>, Box<Expr>),
    Try(Box<Expr>, Option<Box<Expr>>),
    Bind(Box<Binder>, Box<Expr>),
    Fold(Box<Fold>),
    Label(Text, Box<Expr>),
    Break(Text, Span),
    Variable(Text, Span),
    Call(Text, Vec<Expr>, Span),
    Define(Vec<Definition>, Box<Expr>),
}

/// `source as pattern ?// pattern …`
pub struct Binder {
    pub source: Expr,
    pub patterns: Vec<Pattern>,
}

/// `reduce`, or with `extract`, `foreach`.
pub struct Fold {
    pub binder: Binder,
    pub start: Expr,
    pub update: Expr,
    pub extract: Option<Expr>,
}

pub enum Pattern {
    Variable(Text),
    /// Keys, each with the pattern for what it indexes.
    Parts(Vec<(Expr, Pattern)>),
}

pub struct Step {
    pub access: Access,
    /// Whether `?` follows, which forgives this step and not what it is applied to.
    pub optional: bool,
}

pub enum Access {
    Index(Expr),
    Slice(Expr, Expr),
    Iterate,
    /// A `?` that forgives everything before it.
    Try,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Alternative,
    Assign,
    Update,
    UpdateMath(Math),
    UpdateAlternative,
    Or,
    And,
    Compare(Cmp),
    Math(Math),
}

/// What is wrong with a program, and where.
pub struct Problem {
    pub message: String,
    pub span: Span,
}

impl Problem {
    /// The problem in jq's layout, with the line and carets under the place.
    pub fn render(&self, file: &str, source: &str) -> String {
        let start = source.floor_char_boundary(self.span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let text = source[line_start..].lines().next().unwrap_or_default();
        let (line, column) = (line_number(source, start), start - line_start);
        let carets = "^".repeat(self.span.len().min(text.len().saturating_sub(column)).max(1));
        let place = format!("{file}, line {line}, column {}", column + 1);
        format!("{} at {place}:\n    {text}\n    {}{carets}", self.message, " ".repeat(column))
    }
}

pub fn line_number(source: &str, offset: usize) -> usize {
    super::budget::note_work(offset / 64);
    1 + memchr::memchr_iter(b'\n', &source.as_bytes()[..offset]).count()
}

impl Expr {
    fn text(text: &str) -> Self {
        Self::Constant(text.into())
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }
}
