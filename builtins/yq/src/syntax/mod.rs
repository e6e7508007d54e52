//! The syntax of yq's filters.
//!
//! It looks like jq's and groups differently. From loosest to tightest: `,`, then `and` and `or`, then `|`,
//! then assignments and comparisons, then arithmetic and `//`. Operators of one level group from the right,
//! so `2 * 3 + 4` is 14.

mod parser;
mod terms;

pub use parser::parse;

use super::operators::Operator;

pub enum Expr {
    Identity,
    /// A scalar's tag and text.
    Literal(&'static str, String),
    /// A string with `\(…)` in it, as the parts that are joined.
    Template(Vec<Expr>),
    Variable(String),
    /// `.name`, or `.name?` if it is optional.
    Key {
        name: String,
        is_optional: bool,
    },
    /// `target[indexes]`, or `target[]`.
    Index {
        target: Box<Expr>,
        indexes: Option<Box<Expr>>,
        is_optional: bool,
    },
    Slice {
        target: Box<Expr>,
        bounds: Box<[Option<Expr>; 2]>,
    },
    /// `..`, or `...` with the keys.
    Recurse {
        with_keys: bool,
    },
    Pipe(Vec<Expr>),
    Union(Vec<Expr>),
    Array(Option<Box<Expr>>),
    Object(Vec<[Expr; 2]>),
    Binary(Binary, Box<[Expr; 2]>),
    /// The target and the value. With `|=`, the value is relative to each target.
    Assign {
        change: Change,
        is_relative: bool,
        sides: Box<[Expr; 2]>,
    },
    /// `source as $name | body`. With `ref` for `as`, the variable is the node itself and not a copy.
    Bind {
        name: String,
        is_reference: bool,
        parts: Box<[Expr; 2]>,
    },
    /// `source as $name ireduce (start; step)`.
    Reduce {
        name: String,
        parts: Box<[Expr; 3]>,
    },
    Call(&'static Operator, Vec<Expr>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    Or,
    And,
    Alternative,
    Equal,
    Unequal,
    /// `<` or `>`, and whether `=` follows it.
    Order(std::cmp::Ordering, bool),
    Arithmetic(Arithmetic),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply(MergeFlags),
    Divide,
    Modulo,
}

/// The letters after `*`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct MergeFlags {
    /// `+`
    pub appends_lists: bool,
    /// `d`
    pub merges_lists: bool,
    /// `?`
    pub only_existing: bool,
    /// `n`
    pub only_new: bool,
    /// `c`
    pub replaces_tags: bool,
}

/// What an assignment changes.
#[derive(Clone, Copy)]
pub enum Change {
    Value {
        replaces_tag: bool,
    },
    /// `+=`, `-=` or `*=`.
    Compound(Arithmetic),
    Attribute(Attribute),
}

/// Something beside its value that a node can be asked for and given.
#[derive(Clone, Copy, PartialEq)]
pub enum Attribute {
    Style,
    Tag,
    Anchor,
    Alias,
    HeadComment,
    LineComment,
    FootComment,
    /// All three comments, which can only be set.
    Comments,
}
