//! Builtins on arrays and objects.

use std::cmp::Ordering;

use jaq_core::ValT;
use jaq_core::box_iter::box_once;

use super::Parameters::Mixed;
use super::{Builtin, Call, Closure, FILTER, Results, Thrown, function, generator, strings, throw};
use crate::budget;
use crate::value::{self, Fallible, Fault, List, Object, Text, Value};

const NOT_BOTH_ARRAYS: &str = "cannot be sorted, as they are not both arrays";
const NOT_ITERABLE: &str = "cannot be iterated over";

pub(super) const BUILTINS: &[Builtin] = &[
    function!("length", |input| length(&input)),
    function!("type", |input| Ok(input.kind().into())),
    function!("keys", |input| match &input {
        Value::Object(object) => Ok(object.sorted()?.iter().map(|(key, _)| key.clone().into()).collect()),
        _ => Ok(keys(&input)?.collect()),
    }),
    function!("keys_unsorted", |input| Ok(keys(&input)?.collect())),
    function!("has", |input, key| has(&input, &key).map(Value::from)),
    function!("contains", |input, part| input.contains(&part).map(Value::from)),
    function!("add", |input| input.children()?.try_fold(Value::Null, |sum, term| sum.plus(term.clone()))),
    function!("to_entries", |input| {
        let entry =
            |(key, value): (Value, &Value)| Object::record([("key", key), ("value", value.clone())]).into();
        Ok(keys(&input)?.zip(input.children()?).map(entry).collect())
    }),
    function!("from_entries", |input| from_entries(&input)),
    function!("flatten", |input| flatten(&input, f64::INFINITY)),
    function!("flatten", |input, depth| match depth.as_float() {
        _ if depth.compare_shallow(&0.0.into()).is_lt() =>
            Err(Fault::new("flatten depth must not be negative")),
        Some(depth) => flatten(&input, depth),
        None => Err(Fault::about_both(&depth, &1.0.into(), "cannot be subtracted")),
    }),
    function!("reverse", |input| match (input.as_array(), length(&input)?.as_float()) {
        (Some(items), _) => Ok(items.iter().rev().cloned().collect()),
        (None, Some(0.0)) => Ok(List::<Value>::new().into()),
        (None, len) => Value::index(&input, &len.map(|len| len - 1.0).into()),
    }),
    function!("indices", |input, part| match (&input, &part) {
        (Value::String(_), Value::String(_)) => strings::indices(&input, &part),
        (Value::Array(_), Value::Array(_)) => Value::index(&input, &part),
        (Value::Array(_), _) => Value::index(&input, &vec![part].into()),
        _ => Value::index(&input, &part),
    }),
    function!("bsearch", |input, wanted| bsearch(&input, &wanted)),
    function!("sort", |input| sort(&plain(&input)?)),
    function!("unique", |input| unique(&plain(&input)?)),
    function!("min", |input| extreme(&plain(&input).map_err(|_| not_iterable(&input))?, Ordering::is_lt)),
    function!("max", |input| extreme(&plain(&input).map_err(|_| not_iterable(&input))?, Ordering::is_ge)),
    generator!("sort_by", Mixed(&[FILTER]), |call| by(call, NOT_BOTH_ARRAYS, sort)),
    generator!("group_by", Mixed(&[FILTER]), |call| by(call, NOT_BOTH_ARRAYS, group)),
    generator!("unique_by", Mixed(&[FILTER]), |call| by(call, NOT_BOTH_ARRAYS, unique)),
    generator!("min_by", Mixed(&[FILTER]), |call| by(call, NOT_ITERABLE, |all| extreme(
        all,
        Ordering::is_lt
    ))),
    generator!("max_by", Mixed(&[FILTER]), |call| by(call, NOT_ITERABLE, |all| extreme(
        all,
        Ordering::is_ge
    ))),
];

fn length(input: &Value) -> Fallible {
    match input {
        Value::Null => Ok(0.0.into()),
        Value::Bool(_) => Err(Fault::about(input, "has no length")),
        Value::Number(number) => Ok(Value::Number(number.abs())),
        Value::String(text) => Ok(text.char_count().into()),
        _ => input.child_count().map(Value::from),
    }
}

fn keys(input: &Value) -> Fallible<impl Iterator<Item = Value>> {
    let count = input.child_count().map_err(|_| Fault::about(input, "has no keys"))?;
    Ok((0..count).map(|position| input.key_at(position)))
}

fn has(input: &Value, key: &Value) -> Fallible<bool> {
    match (input, key) {
        (Value::Null, _) => Ok(false),
        (Value::Object(object), Value::String(key)) => Ok(object.get(key).is_some()),
        (Value::Array(items), Value::Number(index)) => {
            Ok((0.0..items.len() as f64).contains(&index.float().trunc()))
        }
        _ => Err(Fault::new(format!("Cannot check whether {} has a {} key", input.kind(), key.kind()))),
    }
}

fn from_entries(input: &Value) -> Fallible {
    let entries = List::gather(input.children()?.map(|entry| -> Fallible<_> {
        let field = |name: &str| Value::index(entry, &name.into());
        let mut key = Value::Null;
        for name in ["key", "Key", "name", "Name"] {
            if !key.is_truthy() {
                key = field(name)?;
            }
        }
        let has_value = has(entry, &Text::from("value").into())?;
        Ok((key, field(if has_value { "value" } else { "Value" })?))
    }))?;
    Value::from_map(entries.iter().cloned()).map_err(|error| Fault(error.into_val()))
}

fn flatten(input: &Value, depth: f64) -> Fallible {
    let mut flat = List::new();
    let mut open = vec![input.children()?];
    while let Some(items) = open.last_mut() {
        match items.next() {
            Some(array @ Value::Array(_)) if open.len() as f64 - 1.0 != depth => open.push(array.children()?),
            Some(item) => flat.push(item.clone())?,
            None => drop(open.pop()),
        }
    }
    Ok(flat.into())
}

fn bsearch(input: &Value, wanted: &Value) -> Fallible {
    let items = input.as_array().ok_or_else(|| Fault::about(input, "cannot be searched from"))?;
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = low.midpoint(high);
        match wanted.compare(&items[middle])? {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => high = middle,
            Ordering::Greater => low = middle + 1,
        }
    }
    Ok((-1.0 - low as f64).into())
}

/// An element, and the outputs of the filter that it is ordered by.
#[derive(Clone, Copy)]
struct Keyed<'v> {
    item: &'v Value,
    key: &'v [Value],
}

impl Keyed<'_> {
    fn compare(&self, other: &Self) -> Fallible<Ordering> {
        budget::spend(1 + self.key.len())?;
        for (a, b) in self.key.iter().zip(other.key) {
            match a.compare(b)? {
                Ordering::Equal => {}
                order => return Ok(order),
            }
        }
        Ok(self.key.len().cmp(&other.key.len()))
    }
}

fn not_iterable(input: &Value) -> Fault {
    Fault::about_both(input, input, NOT_ITERABLE)
}

/// The elements of an array, each as its own key.
fn plain(input: &Value) -> Fallible<List<Keyed<'_>>> {
    let items =
        input.as_array().ok_or_else(|| Fault::about(input, "cannot be sorted, as it is not an array"))?;
    Ok(List::collect(items.iter().map(|item| Keyed { item, key: std::slice::from_ref(item) }))?)
}

/// Works out each element's key once, and hands both to `finish`.
fn by<'a>((mut context, input): Call<'a>, complaint: &str, finish: fn(&[Keyed]) -> Fallible) -> Results<'a> {
    let filter = Closure::pop(&mut context);
    let run = || -> Result<Value, Thrown<'a>> {
        let (mut keys, mut spans) = (List::new(), List::new());
        for item in input.children().map_err(throw)? {
            let start = keys.len();
            for key in filter.run(item.clone()) {
                keys.push(key?).map_err(throw)?;
            }
            budget::spend(1).and_then(|()| spans.push((item, start..keys.len()))).map_err(throw)?;
        }
        let all = spans.iter().map(|(item, span)| Keyed { item, key: &keys[span.clone()] });
        if input.as_array().is_none() {
            let keys = all.map(|keyed| keyed.key.iter().cloned().collect()).collect();
            return Err(throw(Fault::about_both(&input, &keys, complaint)));
        }
        finish(&List::collect(all).map_err(throw)?).map_err(throw)
    };
    box_once(run())
}

fn sorted<'v>(all: &[Keyed<'v>]) -> Fallible<List<Keyed<'v>>> {
    value::sort(List::copy(all)?, Keyed::compare)
}

fn items(all: &[Keyed]) -> Fallible {
    Ok(List::collect(all.iter().map(|keyed| keyed.item.clone()))?.into())
}

fn sort(all: &[Keyed]) -> Fallible {
    items(&sorted(all)?)
}

/// Sorts, and makes a value of each run of equal keys.
fn runs(all: &[Keyed], make: fn(&[Keyed]) -> Fallible) -> Fallible {
    let all = sorted(all)?;
    let (mut made, mut start) = (List::new(), 0);
    for end in 1..=all.len() {
        if end == all.len() || all[start].compare(&all[end])?.is_ne() {
            made.push(make(&all[start..end])?)?;
            start = end;
        }
    }
    Ok(made.into())
}

fn group(all: &[Keyed]) -> Fallible {
    runs(all, items)
}

fn unique(all: &[Keyed]) -> Fallible {
    runs(all, |run| Ok(run[0].item.clone()))
}

fn extreme(all: &[Keyed], replaces: fn(Ordering) -> bool) -> Fallible {
    let Some((mut best, rest)) = all.split_first() else { return Ok(Value::Null) };
    for candidate in rest {
        if replaces(candidate.compare(best)?) {
            best = candidate;
        }
    }
    Ok(best.item.clone())
}
