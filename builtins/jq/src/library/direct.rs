//! Small expressions with at most one output, evaluated in one step.
//!
//! jaq allocates an iterator for every node that it runs, about thirty for `select(.level == "error")`.
//! Most of the work of everyday filters is in such expressions, so they become one call of a native.

use std::borrow::Cow;

use jaq_core::ops::{Cmp, Math};

use super::Builtin;
use super::Parameters::Values;
use super::paths::{Tracked, follow};
use super::throw;
use crate::value::{Fallible, Fault, List, Object, Text, Value};

/// Stages applied one after another.
#[derive(Default)]
pub struct Direct(pub Vec<Stage>);

pub enum Stage {
    Index(Value),
    /// The only stage that can yield nothing. The expressions inside a stage have none.
    Select(Direct),
    Constant(Value),
    Array(Vec<Direct>),
    Object(Vec<(Text, Direct)>),
    Math(Direct, Math, Direct),
    Compare(Direct, Cmp, Direct),
    /// `or` if the left side's being true decides it, and `and` if its being false does.
    Logic(Direct, bool, Direct),
}

/// Runs the program's expression with the given number.
pub const RUN: Builtin = Builtin {
    name: "!direct",
    parameters: Values(1),
    run: |(mut context, input)| {
        let position = context.pop_var().as_float().unwrap_or_default() as usize;
        let result =
            context.data().program.directs[position].run(&input).map(|found| found.map(Cow::into_owned));
        Box::new(result.map_err(throw).transpose().into_iter())
    },
    paths: |(mut context, input)| {
        let position = context.pop_var().as_float().unwrap_or_default() as usize;
        Box::new(context.data().program.directs[position].track(input).map_err(throw).transpose().into_iter())
    },
};

impl Direct {
    fn run<'v>(&'v self, input: &'v Value) -> Fallible<Option<Cow<'v, Value>>> {
        let mut value = Cow::Borrowed(input);
        for stage in &self.0 {
            value = match (stage, value) {
                (Stage::Select(condition), value) if condition.value(&value)?.is_truthy() => value,
                (Stage::Select(_), _) => return Ok(None),
                (stage, Cow::Borrowed(value)) => stage.apply(value)?,
                (stage, Cow::Owned(value)) => Cow::Owned(stage.apply(&value)?.into_owned()),
            };
        }
        Ok(Some(value))
    }

    fn value<'v>(&'v self, input: &'v Value) -> Fallible<Cow<'v, Value>> {
        self.run(input).map(Option::unwrap_or_default)
    }

    fn owned(&self, input: &Value) -> Fallible {
        self.value(input).map(Cow::into_owned)
    }

    /// Runs where paths are wanted, as in a function that `del` calls.
    fn track(&self, mut tracked: Tracked) -> Fallible<Option<Tracked>> {
        for stage in &self.0 {
            tracked = match stage {
                Stage::Select(condition) if !condition.value(&tracked.0)?.is_truthy() => return Ok(None),
                Stage::Index(key) => (tracked.0.index(key)?, tracked.1.cons(key.clone())),
                _ => follow(&tracked, stage.apply(&tracked.0)?.into_owned()),
            };
        }
        Ok(Some(tracked))
    }
}

impl Stage {
    fn apply<'v>(&'v self, input: &'v Value) -> Fallible<Cow<'v, Value>> {
        Ok(Cow::Owned(match (self, input) {
            (Self::Index(Value::String(key)), Value::Object(object)) => {
                return Ok(Cow::Borrowed(object.get(key).unwrap_or(&Value::Null)));
            }
            (Self::Select(_), _) => return Ok(Cow::Borrowed(input)),
            (Self::Constant(value), _) => return Ok(Cow::Borrowed(value)),
            (Self::Index(key), _) => input.index(key)?,
            (Self::Array(items), _) => List::gather(items.iter().map(|item| item.owned(input)))?.into(),
            (Self::Object(fields), _) => {
                let entries =
                    fields.iter().map(|(key, field)| field.owned(input).map(|value| (key.clone(), value)));
                Object::from_entries(List::gather(entries)?)?.into()
            }
            // As everywhere in jq, the right operand runs first.
            (Self::Math(left, operator, right), _) => {
                let right = right.owned(input)?;
                operator.run(left.owned(input)?, right).map_err(|error| Fault(error.into_val()))?
            }
            (Self::Compare(left, operator, right), _) => {
                let right = right.value(input)?;
                compare(&*left.value(input)?, *operator, &right)?
            }
            (Self::Logic(left, decisive, right), _) => match left.value(input)?.is_truthy() {
                truth if truth == *decisive => truth.into(),
                _ => right.value(input)?.is_truthy().into(),
            },
        }))
    }
}

pub(super) fn compare(left: &Value, operator: Cmp, right: &Value) -> Fallible {
    Ok(Value::Bool(match operator {
        Cmp::Eq | Cmp::Ne => left.equals(right)? == (operator == Cmp::Eq),
        _ => operator.run(&left.compare(right)?, &std::cmp::Ordering::Equal),
    }))
}
