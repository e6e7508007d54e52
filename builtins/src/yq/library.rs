//! What yq's filters have beyond jq's.

use hermitsh_text::glob;

use super::Request;
use super::format::{Format, Settings, Source};
use crate::jq::budget;
use crate::jq::engine::Question;
use crate::jq::library::Parameters::Values;
use crate::jq::library::{Builtin, Library, ask, function, generator, single};
use crate::jq::syntax::{Expr, Operator};
use crate::jq::value::{Fallible, Fault, List, Text, Value};

pub static LIBRARY: Library = Library { natives: &[NATIVES], source: include_str!("library.jq") };

const NATIVES: &[Builtin] = &[
    function!("+", |input, left, right| {
        drop(input);
        add(left, right)
    }),
    function!("==", |_, left, right| matches(&left, &right).map(Value::from)),
    function!("!=", |_, left, right| matches(&left, &right).map(|same| (!same).into())),
    // `.[]` on a scalar is empty, also on the left of an assignment.
    Builtin {
        name: "_iterable",
        parameters: Values(0),
        run: |(_, input)| Box::new(input.is_container().then_some(Ok(input)).into_iter()),
        paths: |(_, input)| Box::new(input.0.is_container().then_some(Ok(input)).into_iter()),
    },
    function!("tag", |input| Ok(tag(&input).into())),
    function!("@yaml", |input| encode(&input, Format::Yaml, 2)),
    function!("_encode", |input, name, indent| {
        encode(&input, format(&name)?, indent.as_float().unwrap_or(2.0) as u8)
    }),
    function!("_decode", |input, name| {
        let documents = format(&name)?.read(&input.to_text()?, b',')?;
        Ok(documents.first().map(|document| document.value.clone()).into())
    }),
    generator!("load_str", Values(1), |mut call| match call.0.pop_var() {
        Value::String(name) => ask(&call, Question::File(name)),
        other => single(Err(Fault::about(&other, "is not the name of a file"))),
    }),
    generator!("_place", Values(0), |call| ask(&call, Question::Yq(Request::Place(call.1.clone())))),
    generator!("_split", Values(0), |call| ask(&call, Question::Yq(Request::Split(call.1.clone())))),
    generator!("_count", Values(0), |call| ask(&call, Question::Yq(Request::Count))),
    generator!("_document", Values(1), |mut call| {
        let position = call.0.pop_var().as_float().unwrap_or_default() as usize;
        ask(&call, Question::Yq(Request::Document(position)))
    }),
];

/// A list takes a single item, and a string takes any scalar.
fn add(left: Value, right: Value) -> Fallible {
    match (&left, &right) {
        (_, Value::Null) | (Value::Array(_), Value::Array(_)) => left.plus(right),
        (Value::Array(_), _) => left.plus(vec![right].into()),
        (Value::String(_), Value::Number(_) | Value::Bool(_)) => left.plus(right.to_text()?.into()),
        _ => left.plus(right),
    }
}

fn tag(value: &Value) -> &'static str {
    match value {
        Value::Null => "!!null",
        Value::Bool(_) => "!!bool",
        Value::Number(number) if number.to_string().contains(['.', 'e', 'E']) => "!!float",
        Value::Number(_) => "!!int",
        Value::String(_) => "!!str",
        Value::Array(_) => "!!seq",
        Value::Object(_) => "!!map",
    }
}

/// Equality, in which a string on the right may have `*`. A tag equals jq's name for its type, so that
/// `type == "object"` works as well as `type == "!!map"`.
fn matches(left: &Value, right: &Value) -> Fallible<bool> {
    let (Value::String(text), Value::String(pattern)) = (left, right) else { return left.equals(right) };
    let is_same_type = matches!(
        (text.as_str(), pattern.as_str()),
        ("!!null", "null")
            | ("!!bool", "boolean")
            | ("!!int" | "!!float", "number")
            | ("!!str", "string")
            | ("!!seq", "array")
            | ("!!map", "object")
    );
    if is_same_type || !pattern.contains(&b'*') {
        return Ok(is_same_type || text == pattern);
    }
    let mut escaped = Vec::new();
    for (position, literal) in pattern.split(|byte| *byte == b'*').enumerate() {
        escaped.extend((position > 0).then_some(b'*'));
        glob::escape(literal, &mut escaped);
    }
    Ok(budget::consult(|fuel| {
        glob::Glob::new(&escaped, glob::Options::default(), fuel)?.matches(text, fuel)
    })?)
}

fn format(name: &Value) -> Fallible<Format> {
    Format::named(&name.to_text()?).map_err(|_| Fault::about(name, "is not a format"))
}

fn encode(value: &Value, format: Format, indent: u8) -> Fallible {
    let mut out = List::new();
    let settings = Settings { indent: indent.into(), unwrap: format != Format::Json, ..Settings::of(format) };
    settings.write(&mut out, value, &Source::Plain, None)?;
    Ok(Text::take(out).into())
}

/// Rewrites a filter for `eval-all`, where its input is all the documents at once. A collection, a
/// reduction and each operand see them all; anything else runs on each in turn.
pub fn over_all_documents(expr: &mut Expr) -> Fallible<()> {
    budget::descend()?;
    match expr {
        Expr::Constant(_) => Ok(()),
        Expr::Array(inner) | Expr::Define(_, inner) => over_all_documents(inner),
        Expr::Fold(fold) => over_all_documents(&mut fold.binder.source),
        Expr::Bind(binder, body) => {
            over_all_documents(&mut binder.source).and_then(|()| over_all_documents(body))
        }
        Expr::Pipe(stages) => stages.first_mut().map_or(Ok(()), over_all_documents),
        Expr::Comma(items) => items.iter_mut().try_for_each(over_all_documents),
        Expr::Chain(first, rest)
            if rest.iter().all(|(operator, _)| matches!(operator, Operator::Math(_))) =>
        {
            rest.iter_mut().map(|(_, operand)| operand).chain([&mut **first]).try_for_each(over_all_documents)
        }
        _ => {
            let each = Expr::Call("_documents".into(), Vec::new(), 0..0);
            *expr = Expr::Pipe(vec![each, std::mem::replace(expr, Expr::Identity)]);
            Ok(())
        }
    }
}
