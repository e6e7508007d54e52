//! Names for a variable or one of its elements, before and after the subscript is evaluated.

use std::borrow::Cow;

use super::{Key, Scope, Var};
use crate::syntax::{arith, ast};

/// The longest chain of namerefs that bash follows.
pub const MAX_REFERENCES: usize = 8;

/// Whether the text is a valid name for a variable.
pub fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Splits `name` or `name[subscript]` into its parts, or returns `None` if the text is neither. The quotes
/// and brackets of the subscript must balance.
pub fn split_reference(text: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    split_closed_by(text, |rest| arith::closing_bracket(rest, 0))
}

/// Splits `name` or `name[subscript]` into its parts, or returns `None` if the text is neither. `close` gets
/// the text from the `[` on, and returns the offset of the `]` that closes it.
pub fn split_closed_by(
    text: &[u8],
    close: impl Fn(&[u8]) -> Option<usize>,
) -> Option<(&[u8], Option<&[u8]>)> {
    let (name, rest) = text.split_at(text.iter().position(|&byte| byte == b'[').unwrap_or(text.len()));
    match rest {
        _ if !is_identifier(name) => None,
        [] => Some((name, None)),
        [b'[', inner @ .., b']'] if !inner.is_empty() && close(rest) == Some(rest.len() - 1) => {
            Some((name, Some(inner)))
        }
        _ => None,
    }
}

/// A subscript before evaluation, which has to wait until it is known whether the array is associative. The
/// variants differ in how much expansion is still to do.
#[derive(Clone, Copy)]
pub enum Subscript<'a> {
    /// Written in the script, as in `a[$i]=1`.
    Word(&'a ast::Arithmetic),
    /// Taken from a value, as in `unset 'a[$i]'`. It is parsed and expanded.
    Text(&'a [u8]),
    /// Taken from a value, and used unchanged as an associative array's key. As an index it is parsed and
    /// expanded.
    Verbatim(&'a [u8]),
    /// Found within an arithmetic expression, as in `((a[i]++))`.
    Compiled(&'a arith::Subscript),
    /// Already expanded, as the key in an array literal is.
    Expanded(&'a [u8]),
}

/// Which part of a variable an evaluated subscript selects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// There is no subscript.
    Whole,
    Element(Key),
    /// `a[@]`, or `a[*]` if `star`.
    All {
        star: bool,
    },
    /// An empty key, or a negative index before the array's start. It holds the subscript's text, for the
    /// message.
    Bad(Vec<u8>),
}

/// A variable, or a part of one, after namerefs have been followed and the subscript evaluated.
#[derive(Clone, Debug)]
pub struct Target<'a> {
    pub name: Cow<'a, [u8]>,
    pub part: Selection,
    pub scope: Scope,
}

impl<'a> Target<'a> {
    /// The visible variable of this name, with no subscript.
    pub fn whole(name: &'a [u8]) -> Self {
        Self { name: name.into(), part: Selection::Whole, scope: Scope::Visible }
    }

    pub fn into_owned(self) -> Target<'static> {
        Target { name: self.name.into_owned().into(), part: self.part, scope: self.scope }
    }

    pub fn is_whole(&self) -> bool {
        self.part == Selection::Whole
    }

    pub fn is_bad(&self) -> bool {
        matches!(self.part, Selection::Bad(_))
    }

    /// `Some(true)` for `a[*]`, `Some(false)` for `a[@]`, and `None` for anything else.
    pub fn all(&self) -> Option<bool> {
        if let Selection::All { star } = self.part { Some(star) } else { None }
    }

    pub fn select_all(&mut self, star: bool) {
        self.part = Selection::All { star };
    }

    /// If `var` is associative, makes `a[@]` or `a[*]` mean the element whose key is `@` or `*`. Bash reads
    /// them so in an assignment and in `test -v`.
    pub fn read_all_as_key(&mut self, var: &Var) {
        if let Some(star) = self.all().filter(|_| var.value.is_assoc()) {
            self.part = Selection::Element(Key::Name(vec![if star { b'*' } else { b'@' }]));
        }
    }

    pub fn key(&self) -> Option<&Key> {
        if let Selection::Element(key) = &self.part { Some(key) } else { None }
    }

    /// The text of the selected element in `var`. It is `None` if that is unset, and for `a[@]` or a bad
    /// subscript.
    pub fn read<'v>(&self, var: &'v Var) -> Option<&'v [u8]> {
        match &self.part {
            Selection::Whole => var.text(),
            Selection::Element(key) => var.value()?.get(key),
            _ => None,
        }
    }

    /// The target as messages write it: `name` or `name[subscript]`.
    pub fn shown(&self) -> Vec<u8> {
        let subscript = match &self.part {
            Selection::Whole => return self.name.to_vec(),
            Selection::Element(key) => key.text(),
            Selection::All { star } => vec![if *star { b'*' } else { b'@' }],
            Selection::Bad(text) => text.clone(),
        };
        [&self.name[..], b"[", &subscript, b"]"].concat()
    }
}
