//! Names for a variable or one of its elements.

use std::borrow::Cow;

use super::{Key, Scope, Var};
use crate::syntax::{arith, ast};

/// How many namerefs bash follows.
pub const MAX_REFERENCES: usize = 8;

pub fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Splits `name` or `name[subscript]`. The quotes and brackets of the subscript must balance.
pub fn split_reference(text: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    split_closed_by(text, |rest| arith::closing_bracket(rest, 0))
}

/// Splits a reference, given a function that finds the `]` for the `[` that its argument starts with.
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

/// A subscript that has not been evaluated, since that depends on the kind of array.
#[derive(Clone, Copy)]
pub enum Subscript<'a> {
    /// From the script's own text.
    Word(&'a ast::Arithmetic),
    /// From a value, such as an argument of `unset`. It is expanded.
    Text(&'a [u8]),
    /// From a value, as `Text` is, but an associative array takes it as the key without expanding it.
    Verbatim(&'a [u8]),
    /// From within arithmetic.
    Compiled(&'a arith::Subscript),
    /// Expanded already.
    Expanded(&'a [u8]),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    Whole,
    Element(Key),
    All {
        star: bool,
    },
    /// An empty key, or an index before the start, as it was written.
    Bad(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Target<'a> {
    pub name: Cow<'a, [u8]>,
    pub part: Selection,
    pub scope: Scope,
}

impl<'a> Target<'a> {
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

    /// Whether it is `a[*]`, if it is that or `a[@]`.
    pub fn all(&self) -> Option<bool> {
        if let Selection::All { star } = self.part { Some(star) } else { None }
    }

    pub fn select_all(&mut self, star: bool) {
        self.part = Selection::All { star };
    }

    /// Makes `a[@]` or `a[*]` mean the element of that name, as it does where an associative array is assigned
    /// to or tested.
    pub fn narrow_in(&mut self, var: &Var) {
        if let Some(star) = self.all().filter(|_| var.value.is_assoc()) {
            self.part = Selection::Element(Key::Name(vec![if star { b'*' } else { b'@' }]));
        }
    }

    pub fn key(&self) -> Option<&Key> {
        if let Selection::Element(key) = &self.part { Some(key) } else { None }
    }

    /// The one value that it names in `var`.
    pub fn read<'v>(&self, var: &'v Var) -> Option<&'v [u8]> {
        match &self.part {
            Selection::Whole => var.text(),
            Selection::Element(key) => var.value()?.get(key),
            _ => None,
        }
    }

    /// How messages name it.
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
