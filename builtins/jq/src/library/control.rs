//! Builtins that make, cut short or run streams of values.

use std::cmp::Ordering;
use std::iter;

use jaq_core::box_iter::box_once;

use super::Parameters::{Mixed, Values};
use super::{
    Builtin, Call, Closure, FILTER, Results, Thrown, VALUE, function, generator, intrinsics, single, throw,
};
use crate::budget;
use crate::value::{Fallible, Fault, List, Object, Value};

/// A native that passes on some of a filter's outputs, and so also their paths.
macro_rules! selection {
    ($name:expr, $parameters:expr, |$context:ident, $outputs:ident| $body:expr) => {
        Builtin {
            name: $name,
            parameters: Mixed($parameters),
            run: |(mut $context, input)| {
                let filter = Closure::pop(&mut $context);
                let $outputs = || filter.run(input);
                $body
            },
            paths: |(mut $context, input)| {
                let filter = Closure::pop(&mut $context);
                let $outputs = || filter.paths(input);
                $body
            },
        }
    };
}

pub(super) const BUILTINS: &[Builtin] = &[
    intrinsics::EMPTY,
    function!("not", |input| Ok((!input.is_truthy()).into())),
    function!("error", |input| Err(Fault(input))),
    function!("error", |_, message| Err(Fault(message))),
    generator!("map", Mixed(&[FILTER]), |call| box_once(map(call))),
    generator!("walk", Mixed(&[FILTER]), |(mut context, input)| walk(&Closure::pop(&mut context), &input)),
    generator!("add", Mixed(&[FILTER]), |(mut context, input)| {
        let mut terms = Closure::pop(&mut context).run(input);
        box_once(terms.try_fold(Value::Null, |sum, term| sum.plus(term?).map_err(throw)))
    }),
    generator!("last", Mixed(&[FILTER]), |(mut context, input)| {
        let last = Closure::pop(&mut context).run(input).try_fold(None, |_, result| result.map(Some));
        Box::new(last.transpose().into_iter())
    }),
    selection!("first", &[FILTER], |context, outputs| Box::new(outputs().next().into_iter())),
    selection!("limit", &[VALUE, FILTER], |context, outputs| match count(&context.pop_var(), "limit") {
        Ok(0.0) => Box::new(iter::empty()),
        Ok(count) => Box::new(outputs().take(count.ceil() as usize)),
        Err(fault) => box_once(Err(throw(fault))),
    }),
    selection!("skip", &[VALUE, FILTER], |context, outputs| match count(&context.pop_var(), "skip") {
        Ok(count) => {
            let kept =
                outputs().enumerate().filter(move |(i, result)| *i >= count as usize || result.is_err());
            Box::new(kept.map(|(_, result)| result))
        }
        Err(fault) => box_once(Err(throw(fault))),
    }),
    generator!("range", Mixed(&[VALUE, VALUE]), |(mut context, _)| {
        match (context.pop_var(), context.pop_var()) {
            (end @ Value::Number(_), start @ Value::Number(_)) => range(start, end, 1.0.into()),
            _ => single(Err(Fault::new("Range bounds must be numeric"))),
        }
    }),
    generator!("range", Mixed(&[VALUE, VALUE, VALUE]), |(mut context, _)| {
        let (step, end) = (context.pop_var(), context.pop_var());
        range(context.pop_var(), end, step)
    }),
    generator!("builtins", Values(0), |_| {
        single(Ok(super::STANDARD
            .signatures()
            .map(|(name, arity)| format!("{name}/{arity}").into())
            .collect()))
    }),
];

fn map((mut context, input): Call) -> Result<Value, Thrown> {
    let filter = Closure::pop(&mut context);
    let children = input.children().map_err(throw)?;
    let mut mapped = List::with_capacity(children.size_hint().0).map_err(throw)?;
    for child in children {
        budget::spend(1).map_err(throw)?;
        for result in filter.run(child.clone()) {
            mapped.push(result?).map_err(throw)?;
        }
    }
    Ok(mapped.into())
}

fn walk<'a>(filter: &Closure<'a>, value: &Value) -> Results<'a> {
    match walk_children(filter, value) {
        Ok(rebuilt) => filter.run(rebuilt),
        Err(error) => box_once(Err(error)),
    }
}

/// An element gives way to all the outputs for it, and a field's value to the first.
fn walk_children<'a>(filter: &Closure<'a>, value: &Value) -> Result<Value, Thrown<'a>> {
    budget::descend().map_err(throw)?;
    match value {
        Value::Array(items) => {
            super::collect(items.iter().flat_map(|item| walk(filter, item))).map(Value::from)
        }
        Value::Object(object) => {
            let mut rebuilt = Object::default();
            for (key, value) in object.iter() {
                if let Some(new) = walk(filter, value).next() {
                    rebuilt.insert(key.clone(), new?).map_err(throw)?;
                }
            }
            Ok(rebuilt.into())
        }
        _ => Ok(value.clone()),
    }
}

fn count(count: &Value, builtin: &str) -> Fallible<f64> {
    if count.compare_shallow(&0.0.into()).is_lt() {
        return Err(Fault::new(format!("{builtin} doesn't support negative count")));
    }
    count.as_float().ok_or_else(|| Fault::about_both(count, &1.0.into(), "cannot be subtracted"))
}

fn range<'a>(start: Value, end: Value, step: Value) -> Results<'a> {
    let direction = step.compare_shallow(&0.0.into());
    let mut next = Some(Ok(start)).filter(|_| direction != Ordering::Equal);
    Box::new(iter::from_fn(move || {
        let result = next.take()?.and_then(|value| {
            budget::spend(1)?;
            let goes_on = value.compare(&end)? == direction.reverse();
            next = goes_on.then(|| value.clone().plus(step.clone()));
            Ok(goes_on.then_some(value))
        });
        result.map_err(throw).transpose()
    }))
}
