//! Path expressions: `path(f)` and the builtins that track or use paths.
//!
//! jaq tracks a path as a linked list of keys, newest first. No value can be indexed with a boolean, so
//! booleans in the list serve as markers, each about the array just before it:
//!
//! - `true`: the array is a run of the list. This keeps the list short, since jaq drops it by recursion.
//! - `false`: the array holds a value that was made rather than found. Going on from it is an error.

use hermitsh_engines::Stop;
use jaq_core::box_iter::box_once;
use jaq_core::{Ctx, PathsPtr, RunPtr};

use super::Parameters::{Mixed, Values};
use super::{Builtin, Closure, FILTER, Results, Thrown, function, generator, single, throw};
use crate::budget;
use crate::engine::Jq;
use crate::value::{Fallible, Fault, List, Value};

/// A value and jaq's list of the keys that led to it.
pub type Tracked = (Value, <PathsPtr<Jq> as TrailOf>::Trail);

/// Names the type of that list, which jaq uses in its interface and does not export.
pub trait TrailOf {
    type Trail;
}

impl<T> TrailOf for for<'a> fn((Ctx<'a, Jq>, (Value, T))) -> Results<'a, (Value, T)> {
    type Trail = T;
}

const LONGEST_TRAIL: usize = 64;

pub(super) const BUILTINS: &[Builtin] = &[
    generator!("path", Mixed(&[FILTER]), |(mut context, input)| each(&Closure::pop(&mut context), input)),
    generator!("del", Mixed(&[FILTER]), |(mut context, input)| {
        let paths = all(&Closure::pop(&mut context), &input);
        box_once(paths.and_then(|paths| input.delete_paths(&paths).map_err(throw)))
    }),
    function!("setpath", |input, path, new| input.set_path(path.as_path()?, new)),
    function!("delpaths", |input, paths| {
        input.delete_paths(paths.as_array().ok_or_else(|| Fault::new("Paths must be specified as an array"))?)
    }),
    Builtin {
        name: "getpath",
        parameters: Values(1),
        run: |(mut context, input)| single(input.get_path(&context.pop_var())),
        paths: |(mut context, (input, trail))| {
            let path = context.pop_var();
            box_once(
                input.get_path(&path).map(|found| (found, trail.cons(path).cons(true.into()))).map_err(throw),
            )
        },
    },
    Builtin {
        name: "recurse",
        parameters: Values(0),
        run: |(_, input)| descendants(input, |value, _| Ok(value)),
        paths: |(_, (input, trail))| {
            descendants(input, move |value, ancestors| {
                let keys = List::collect(ancestors.iter().map(|(parent, next)| parent.key_at(next - 1)))?;
                Ok((value, trail.clone().cons(keys.into()).cons(true.into())))
            })
        },
    },
];

/// Runs a native where paths are wanted.
#[inline(never)]
pub fn detach<'a>((context, input): (Ctx<'a, Jq>, Tracked), run: RunPtr<Jq>) -> Results<'a, Tracked> {
    Box::new(run((context, input.0.clone())).map(move |result| result.map(|value| follow(&input, value))))
}

/// Tracks a result that was not reached by a key. It keeps the path only if it is the input itself.
pub(super) fn follow((input, trail): &Tracked, value: Value) -> Tracked {
    if value.is_identical(input) {
        (value, trail.clone())
    } else {
        (value.clone(), trail.clone().cons(vec![value].into()).cons(false.into()))
    }
}

/// Checks that a value about to be indexed with `key`, or else iterated over, has a path.
pub(super) fn check_found(tracked: Tracked, key: Option<Value>) -> Fallible<Tracked> {
    match tracked.1.head() {
        Some(Value::Bool(false)) => Err(strayed(&tracked.0, key.as_ref())),
        _ => Ok(tracked),
    }
}

fn strayed(made: &Value, key: Option<&Value>) -> Fault {
    let attempt = key.map_or("iterate through".into(), |key| format!("access element {key} of"));
    Fault::new(format!("Invalid path expression near attempt to {attempt} {made}"))
}

/// The list, oldest first, with its runs written out.
fn flatten((_, trail): &Tracked) -> Result<List<Value>, Stop> {
    let mut keys = List::new();
    let mut newest_first = trail.iter();
    while let Some(key) = newest_first.next() {
        if let Value::Bool(true) = key {
            let run = newest_first.next().and_then(Value::as_array).unwrap_or_default();
            run.iter().rev().try_for_each(|key| keys.push(key.clone()))?;
        } else {
            keys.push(key.clone())?;
        }
    }
    keys.reverse();
    Ok(keys)
}

/// Turns a long list into a single run.
pub(super) fn compact(tracked: Tracked) -> Result<Tracked, Stop> {
    if tracked.1.get(LONGEST_TRAIL).is_none() {
        return Ok(tracked);
    }
    let run = flatten(&tracked)?.into();
    let (_, empty) = Tracked::default();
    Ok((tracked.0, empty.cons(run).cons(true.into())))
}

fn to_path(tracked: &Tracked) -> Fallible {
    let keys = flatten(tracked)?;
    let is_marker = |position| matches!(keys.get(position), Some(Value::Bool(_)));
    let Some(mut marker) = (0..keys.len()).find(|position| is_marker(*position)) else {
        return Ok(keys.into());
    };
    while is_marker(marker + 2) {
        marker += 2;
    }
    let made = keys[marker - 1].child(0).unwrap_or(&Value::Null);
    Err(match keys.get(marker + 1) {
        None => Fault::new(format!("Invalid path expression with result {made}")),
        key => strayed(made, key),
    })
}

fn each<'a>(filter: &Closure<'a>, input: Value) -> Results<'a> {
    Box::new(filter.paths((input, Default::default())).map(|tracked| to_path(&tracked?).map_err(throw)))
}

/// `[path(filter)]`
pub(super) fn all<'a>(filter: &Closure<'a>, input: &Value) -> Result<List<Value>, Thrown<'a>> {
    super::collect(each(filter, input.clone()))
}

/// A container, and the position of its next child to visit.
type Ancestor = (Value, usize);

/// `..`, with each value shown to `visit` along with the containers that it is in.
fn descendants<'a, T: 'a>(
    root: Value,
    visit: impl Fn(Value, &[Ancestor]) -> Result<T, Stop> + 'a,
) -> Results<'a, T> {
    let mut ancestors: Vec<Ancestor> = Vec::new();
    let mut root = Some(root);
    Box::new(std::iter::from_fn(move || {
        let value = root.take().or_else(|| {
            loop {
                let (parent, next) = ancestors.last_mut()?;
                *next += 1;
                match parent.child(*next - 1) {
                    Some(child) => return Some(child.clone()),
                    None => ancestors.pop(),
                };
            }
        })?;
        let result = budget::spend(1).and_then(|()| visit(value.clone(), &ancestors));
        if value.is_container() {
            ancestors.push((value, 0));
        }
        Some(result.map_err(throw))
    }))
}
