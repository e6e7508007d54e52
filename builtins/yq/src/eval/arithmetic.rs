//! `+`, `-`, `*`, `/` and `%`, on numbers, strings, dates and collections.

use super::compare::fingerprint;
use super::merge::merged;
use super::traverse::unflow_if_empty;
use crate::document::scalar::{self, Number};
use crate::document::{Data, FLOAT, Heap, INT, Kind, Node, STR, Style, TIMESTAMP};
use crate::failure::{Attempt, Failure, rejected};
use crate::syntax::Arithmetic::{self, Add, Divide, Modulo, Multiply, Subtract};
use crate::time;

/// The result is a new node, with the comments, style and custom tag of `left`.
pub fn apply(operator: Arithmetic, left: &Node, right: &Node, layout: &str, heap: &Heap) -> Attempt<Node> {
    let (one, other) = (left.resolved(), right.resolved());
    let result = match (operator, one.kind(), other.kind()) {
        (Add | Subtract, ..) if one.is_null() => other.copy(heap)?,
        (Add | Multiply(_), ..) if other.is_null() => one.copy(heap)?,
        (Multiply(flags), _, Kind::Map | Kind::Seq) if one.is_null() || one.kind() == other.kind() => {
            merged(&one, &other, flags, heap)?
        }
        (Add, Kind::Seq, _) => appended(&one, if other.kind() == Kind::Seq { &other } else { right }, heap)?,
        (Add, Kind::Map, Kind::Map) => {
            let result = one.copy(heap)?;
            unflow_if_empty(&result);
            for [key, value] in other.read().pairs() {
                let value = value.copied(heap)?;
                match result.entry(&key.resolved().text(), heap)? {
                    Some([_, own]) => own.edit(|own| *own = value),
                    None => result.push_entry(key.copy(heap)?, heap.node(value)),
                }
            }
            result
        }
        (Subtract, Kind::Seq, Kind::Seq) => {
            let unwanted = other.children().into_iter().map(|item| fingerprint(&item, heap));
            let unwanted = unwanted.collect::<Result<std::collections::HashSet<_>, _>>()?;
            let mut kept = Vec::new();
            for item in one.children() {
                if !unwanted.contains(&fingerprint(&item, heap)?) {
                    kept.push(item.copy(heap)?);
                }
            }
            one.with_children(kept, heap)
        }
        (_, Kind::Scalar, Kind::Scalar) => scalars(operator, &one.read(), &other.read(), layout, heap)?,
        _ => return Err(mismatch(operator, &one.read(), &other.read())),
    };
    // The result stands beside the original, and two nodes should not have one anchor.
    if !result.read().notes().anchor.is_empty() {
        result.edit(|data| data.notes_mut().anchor.clear());
    }
    Ok(result)
}

fn mismatch(operator: Arithmetic, left: &Data, right: &Data) -> Failure {
    let (left, right) = (&left.tag, &right.tag);
    match operator {
        Add => rejected!("{right} cannot be added to a {left}"),
        Subtract => rejected!("{right} cannot be subtracted from {left}"),
        Multiply(_) => rejected!("cannot multiply {left} with {right}"),
        Divide => rejected!("{left} cannot be divided by {right}"),
        Modulo => rejected!("{left} cannot modulo by {right}"),
    }
}

/// A list with the items of `more` after its own, or with `more` itself if that is not a list.
fn appended(list: &Node, more: &Node, heap: &Heap) -> Attempt<Node> {
    let result = list.copy(heap)?;
    unflow_if_empty(&result);
    let added =
        if more.kind() == Kind::Seq { heap.copies(&more.read().children)? } else { heap.copies([more])? };
    if let (Some(first), Kind::Scalar | Kind::Map) = (list.read().children.first(), more.kind()) {
        let first = first.read();
        if first.tag == more.tag() && first.style != Style::Plain {
            added[0].edit(|item| item.style = first.style);
        }
    }
    result.edit(|data| data.children.extend(added));
    Ok(result)
}

fn scalars(operator: Arithmetic, left: &Data, right: &Data, layout: &str, heap: &Heap) -> Attempt<Node> {
    let like_left = |tag: &'static str, text: String| {
        let (tag, style) = match tag {
            _ if left.has_custom_tag() => (left.tag.clone(), left.style),
            STR | TIMESTAMP => (tag.into(), left.style),
            _ => (tag.into(), Style::Plain),
        };
        let mut data = left.shell();
        (data.tag, data.text, data.style) = (tag, text, style);
        Ok(heap.node(data))
    };
    let is_date = left.standard_tag() == TIMESTAMP || left.standard_tag() == STR && layout != time::RFC3339;
    let date = if is_date { time::parse_usual(&left.text, layout) } else { None };
    match (operator, Number::of(left), Number::of(right), date) {
        (_, Some(one), Some(other), _) => match numbers(operator, one, other)? {
            Number::Integer(n @ 0..) if left.text.starts_with("0x") => like_left(INT, format!("0x{n:X}")),
            Number::Integer(n @ 0..) if left.text.starts_with("0o") => like_left(INT, format!("0o{n:o}")),
            Number::Integer(n) => like_left(INT, n.to_string()),
            Number::Float(float) => like_left(FLOAT, scalar::spell(float, 1e-4..1e6)),
        },
        (Add | Subtract, .., Some(date)) => {
            let duration = time::duration(&right.text).map(|span| if operator == Add { span } else { -span });
            let later = duration.and_then(|duration| date.plus(duration));
            let later = later.ok_or_else(|| rejected!("unable to parse duration [{}]", right.text))?;
            like_left(if left.tag == STR { STR } else { TIMESTAMP }, later.format(layout))
        }
        (Add, ..) if left.standard_tag() == STR || right.standard_tag() == STR => {
            heap.admit(left.text.len() + right.text.len())?;
            like_left(STR, [&*left.text, &right.text].concat())
        }
        (Multiply(_), None, Some(Number::Integer(count)), _)
        | (Multiply(_), Some(Number::Integer(count)), None, _)
            if left.standard_tag() == STR || right.standard_tag() == STR =>
        {
            let text = if left.standard_tag() == STR { &left.text } else { &right.text };
            let count =
                usize::try_from(count).map_err(|_| rejected!("cannot repeat a string {count} times"))?;
            heap.admit(text.len().saturating_mul(count))?;
            like_left(STR, text.repeat(count))
        }
        (Divide, ..) if left.standard_tag() == STR && right.standard_tag() == STR => {
            split(&left.text, &right.text, heap)
        }
        _ => Err(mismatch(operator, left, right)),
    }
}

fn numbers(operator: Arithmetic, left: Number, right: Number) -> Attempt<Number> {
    if let (Number::Integer(left), Number::Integer(right), false) = (left, right, operator == Divide) {
        let result = match operator {
            Add => left.checked_add(right),
            Subtract => left.checked_sub(right),
            Modulo if right == 0 => return Err(rejected!("cannot modulo by 0")),
            Modulo => left.checked_rem(right),
            _ => left.checked_mul(right),
        };
        if let Some(result) = result {
            return Ok(Number::Integer(result));
        }
    }
    let (left, right) = (left.float(), right.float());
    Ok(Number::Float(match operator {
        Add => left + right,
        Subtract => left - right,
        Multiply(_) => left * right,
        Divide => left / right,
        Modulo => left % right,
    }))
}

/// The parts of a string as a list. An empty separator gives its characters.
pub fn split(text: &str, separator: &str, heap: &Heap) -> Attempt<Node> {
    let parts =
        text.split(separator).filter(|part| !(text.is_empty() || separator.is_empty() && part.is_empty()));
    let parts = parts.map(|part| heap.spend(part.len() / 64).map(|()| heap.string(part)));
    Ok(heap.seq(parts.collect::<Result<_, _>>()?))
}
