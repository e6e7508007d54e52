//! The fast path for short words that can be expanded with no side effect and no error, and so without a
//! future.
//!
//! Each function returns `None` for anything else. Nothing has changed by then, so the caller starts again on
//! the general path.

use hermitsh_engines::glob::Greed;

use crate::shell::Shell;
use crate::state::{Attributes, Flag, Key, Value, plain_number};
use crate::syntax::arith;
use crate::syntax::ast::{Arithmetic, DefaultAction, Expansion, Operator, Parameter, Part, Subscript};

/// The longest text that the fast path handles. Text this short need not be charged for.
const SHORT: usize = 1024;

/// Appends text, or returns `None` if the result would be longer than [`SHORT`].
fn push(out: &mut Vec<u8>, text: &[u8]) -> Option<()> {
    (out.len() + text.len() <= SHORT).then(|| out.extend_from_slice(text))
}

impl Shell {
    /// Appends to `out` what `parts` expand to as the value of an assignment. After `None`, `out` may hold
    /// part of it.
    pub fn quick_append(&self, parts: &[Part], out: &mut Vec<u8>) -> Option<()> {
        if self.meter().is_stack_deep() || self.meter().is_due(parts.len() / 4) {
            return None;
        }
        parts.iter().try_for_each(|part| match part {
            Part::Literal(text) | Part::Quoted(text) => push(out, text),
            Part::DoubleQuoted(inner) => self.quick_append(inner, out),
            Part::Parameter(expansion) => self.quick_parameter(expansion, out),
            Part::Arithmetic(expression) => {
                push(out, itoa::Buffer::new().format(self.quick_number(expression)?).as_bytes())
            }
            _ => None,
        })
    }

    /// What `parts` expand to as the value of an assignment, or `None` if that needs the general path.
    pub fn quick_text(&self, parts: &[Part]) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        self.quick_append(parts, &mut text).map(|()| text)
    }

    /// The text of a word that is one literal or one plain variable, and whether it is quoted. Nothing is
    /// copied.
    pub fn quick_borrow<'a>(&'a self, parts: &'a [Part]) -> Option<(&'a [u8], bool)> {
        let (text, quoted) = match parts {
            [Part::DoubleQuoted(inner)] if let [part] = &inner[..] => (self.plain_text(part)?, true),
            [part] => (self.plain_text(part)?, matches!(part, Part::Quoted(_))),
            _ => return None,
        };
        (text.len() <= SHORT).then_some((text, quoted))
    }

    /// The value of an arithmetic expression, or `None` if it needs the general path.
    pub fn quick_number(&self, expression: &Arithmetic) -> Option<i64> {
        if let Some(formula) = expression.formula(self.meter()).ok()? {
            return self.pure_value(formula);
        }
        // The general path escapes what is expanded within a subscript, so text with one is left to it.
        let text = self.quick_text(&expression.word.parts).filter(|text| !text.contains(&b'['))?;
        plain_number(&text).or_else(|| self.pure_value(&arith::compile(&text, self.meter()).ok()?))
    }

    /// Evaluates a subscript of the array `value`, or returns `None` if that needs the general path.
    pub fn quick_key(&self, value: &Value, subscript: &Arithmetic) -> Option<Key> {
        match (value, &subscript.word.raw[..]) {
            (Value::Scalar(_), _) | (_, b"" | b"@" | b"*") => None,
            (Value::Assoc(_), _) => {
                self.quick_text(&subscript.word.parts).filter(|key| !key.is_empty()).map(Key::Name)
            }
            (_, raw) if raw.contains(&b'\'') => None,
            _ => self.quick_number(subscript).filter(|&index| index >= 0).map(Key::Index),
        }
    }

    /// The value of a variable, an element or a positional parameter. `Some(None)` means that it is unset,
    /// and `None` that the general path is needed.
    fn quick_value(&self, expansion: &Expansion) -> Option<Option<&[u8]>> {
        let name = match &expansion.parameter {
            _ if expansion.indirect => return None,
            Parameter::Named(name) => name,
            Parameter::Positional(number @ 1..) if expansion.subscript.is_none() => {
                return Some(self.state.parameters.get(number - 1).map(Vec::as_slice));
            }
            _ => return None,
        };
        match (self.state.vars.get(name), &expansion.subscript) {
            (None, None) if !self.is_dynamic(name) => Some(None),
            (Some(var), _) if var.is(Attributes::NAMEREF) => None,
            (Some(var), None) => Some(var.text()),
            (Some(var), Some(Subscript::Index(index))) => {
                Some(var.value()?.get(&self.quick_key(&var.value, index)?))
            }
            _ => None,
        }
    }

    fn quick_parameter(&self, expansion: &Expansion, out: &mut Vec<u8>) -> Option<()> {
        match (&expansion.operator, self.quick_value(expansion)?) {
            (_, Some(text)) if text.len() > SHORT => None,
            (Operator::Value, Some(text)) => push(out, text),
            (Operator::Value, None) => (!self.has(Flag::NoUnset)).then_some(()),
            (Operator::Length, Some(text)) if text.is_ascii() => {
                push(out, itoa::Buffer::new().format(text.len()).as_bytes())
            }
            (Operator::Default { action: DefaultAction::Use, colon, word }, text) => {
                match text.filter(|text| !(*colon && text.is_empty())) {
                    Some(text) => push(out, text),
                    None => self.quick_append(&word.parts, out),
                }
            }
            (Operator::Strip { suffix, longest, pattern }, Some(text)) => {
                let [Part::Literal(pattern)] = &pattern.parts[..] else { return None };
                let glob = self.glob(pattern, false).ok()?;
                let greed = if *longest { Greed::Longest } else { Greed::Shortest };
                push(out, super::operators::strip(text, &glob, *suffix, greed, self.meter()).ok()?)
            }
            _ => None,
        }
    }
}
