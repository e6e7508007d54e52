//! The natives that syntax is lowered to.

use jaq_core::box_iter::box_once;
use jaq_core::ops::Cmp;
use jaq_core::{Ctx, ValT};

use super::Parameters::{Counted, Mixed, Values};
use super::direct::compare;
use super::paths;
use super::{
    Builtin, Call, Closure, FILTER, Results, Thrown, VALUE, collect, function, generator, single, throw,
};
use crate::budget;
use crate::engine::Jq;
use crate::value::{Fallible, Fault, List, Text, Value};

/// What jaq holds for a call that has not finished, in values' worth of memory.
const FRAME_SIZE: usize = 24;

pub const EMPTY: Builtin = generator!("empty", Values(0), |_| Box::new(std::iter::empty()));

/// `.`, after a check of the budget.
pub const TICK: Builtin = Builtin {
    name: "!tick",
    parameters: Values(0),
    run: |(_, input)| box_once(budget::descend().map(|()| input).map_err(throw)),
    paths: |(_, input)| box_once(budget::descend().and_then(|()| paths::compact(input)).map_err(throw)),
};

pub const RESERVE: Builtin =
    function!("!reserve", |input, levels| Ok(budget::reserve_stack(count(&levels)).map(|()| input)?));

/// A value that stands, in the budget, for the call that binds it.
pub const FRAME: Builtin = function!("!frame", |_| Ok(List::<Value>::with_capacity(FRAME_SIZE)?.into()));

pub const CONSTANT: Builtin = generator!("!constant", Values(1), |(mut context, _)| {
    let position = count(&context.pop_var());
    single(Ok(context.data().program.constants.get(position).cloned().into()))
});

pub const UNTRACKED: Builtin =
    generator!("!untracked", Mixed(&[FILTER]), |(mut context, input)| Closure::pop(&mut context).run(input));

/// Comes before `.[$key]` where paths are wanted.
pub const INDEXABLE: Builtin = Builtin {
    name: "!indexable",
    parameters: Values(1),
    run: |(_, input)| single(Ok(input)),
    paths: |(mut context, input)| box_once(paths::check_found(input, Some(context.pop_var())).map_err(throw)),
};

/// The update of `reduce`.
pub const LAST_OR_NULL: Builtin = generator!("!last", Mixed(&[FILTER]), |(mut context, state)| {
    box_once(Closure::pop(&mut context).run(state).try_fold(Value::Null, |_, result| result))
});

/// The update of `foreach`, whose state is the array of the outputs of the previous update.
pub const STEP: Builtin = generator!("!step", Mixed(&[FILTER]), |(mut context, outputs)| {
    let state = outputs.as_array().and_then(<[Value]>::last).cloned().into();
    drop(outputs);
    box_once(collect(Closure::pop(&mut context).run(state)).map(Value::from))
});

/// Takes the keys and values of an object, the last first.
pub const OBJECT: Builtin = generator!("!object", Counted, |call| {
    product(call, |parts| {
        let entries = parts.chunks_exact(2).map(|entry| (entry[0].clone(), entry[1].clone()));
        Value::from_map(entries).map_err(|error| Fault(error.into_val()))
    })
});

/// Takes the pieces of a string.
pub const CONCATENATE: Builtin = generator!("!concatenate", Counted, |call| {
    product(call, |pieces| {
        let mut text = List::new();
        pieces.iter().rev().try_for_each(|piece| text.extend(&piece.to_text()?))?;
        Ok(Text::take(text).into())
    })
});

/// `paths = $value`
pub const ASSIGN: Builtin = generator!("!assign", Mixed(&[FILTER, VALUE]), |(mut context, input)| {
    let new = context.pop_var();
    box_once(paths::all(&Closure::pop(&mut context), &input).and_then(|paths| {
        paths
            .iter()
            .try_fold(input, |whole, path| whole.set_path(path.as_path()?, new.clone()))
            .map_err(throw)
    }))
});

/// `paths |= change`
pub const UPDATE: Builtin = generator!("!update", Mixed(&[FILTER, FILTER]), |call| box_once(update(call)));

/// The operands are taken by value, and the input let go of, so that `. + [$x]` appends in place.
macro_rules! arithmetic {
    ($name:expr, $method:ident) => {
        function!($name, |input, left, right| {
            drop(input);
            left.$method(right)
        })
    };
}

pub(super) const OPERATORS: &[Builtin] = &[
    arithmetic!("+", plus),
    arithmetic!("-", minus),
    arithmetic!("*", times),
    arithmetic!("/", divided_by),
    arithmetic!("%", modulo),
    function!("==", |_, left, right| compare(&left, Cmp::Eq, &right)),
    function!("!=", |_, left, right| compare(&left, Cmp::Ne, &right)),
    function!("<", |_, left, right| compare(&left, Cmp::Lt, &right)),
    function!("<=", |_, left, right| compare(&left, Cmp::Le, &right)),
    function!(">", |_, left, right| compare(&left, Cmp::Gt, &right)),
    function!(">=", |_, left, right| compare(&left, Cmp::Ge, &right)),
    // Comes before `.[]` where paths are wanted.
    Builtin {
        name: "_iterable",
        parameters: Values(0),
        run: |(_, input)| single(Ok(input)),
        paths: |(_, input)| box_once(paths::check_found(input, None).map_err(throw)),
    },
];

fn count(number: &Value) -> usize {
    number.as_float().unwrap_or_default() as usize
}

fn update((mut context, mut whole): Call) -> Result<Value, Thrown> {
    let change = Closure::pop(&mut context);
    let paths = paths::all(&Closure::pop(&mut context), &whole)?;
    let mut emptied = List::new();
    for path in paths.iter() {
        let keys = path.as_path().map_err(throw)?;
        let old = whole.get_path(path).map_err(throw)?;
        // With no other path that could read it, the old value is let go of so that it can change in place.
        if paths.len() == 1 && old.is_container() && !keys.iter().any(Value::is_container) {
            whole = whole.set_path(keys, Value::Null).map_err(throw)?;
        }
        match change.run(old).next().transpose()? {
            Some(new) => whole = whole.set_path(keys, new).map_err(throw)?,
            None => emptied.push(path.clone()).map_err(throw)?,
        }
    }
    if emptied.is_empty() { Ok(whole) } else { whole.delete_paths(&emptied).map_err(throw) }
}

/// Builds a result from each combination of the outputs of the filters. The first popped varies slowest.
fn product<'a>((mut context, input): Call<'a>, build: fn(&[Value]) -> Fallible) -> Results<'a> {
    let total = count(&context.pop_var());
    let mut chosen = Vec::with_capacity(total);
    // Nearly always each has one output. Then so has the whole, and jaq can see that it has.
    while chosen.len() < total {
        let mut outputs = Closure::pop(&mut context).run(input.clone());
        if outputs.size_hint().1.is_none_or(|most| most > 1) {
            return combinations(context, input, chosen, outputs, total, build);
        }
        match outputs.next() {
            Some(Ok(value)) => chosen.push(value),
            other => return Box::new(other.into_iter()),
        }
    }
    single(build(&chosen))
}

/// Goes on from the first filter that may have several outputs.
fn combinations<'a>(
    mut context: Ctx<'a, Jq>,
    input: Value,
    mut chosen: Vec<Value>,
    outputs: Results<'a>,
    total: usize,
    build: fn(&[Value]) -> Fallible,
) -> Results<'a> {
    let fixed = chosen.len();
    let later: Vec<Closure> = (fixed + 1..total).map(|_| Closure::pop(&mut context)).collect();
    let mut running = vec![outputs];
    Box::new(std::iter::from_fn(move || {
        loop {
            chosen.truncate(fixed + running.len().checked_sub(1)?);
            match running.last_mut()?.next() {
                None => drop(running.pop()),
                Some(Ok(value)) => {
                    chosen.push(value);
                    match later.get(running.len() - 1) {
                        Some(filter) => running.push(filter.run(input.clone())),
                        None => return Some(build(&chosen).map_err(throw)),
                    }
                }
                error => return error,
            }
        }
    }))
}
