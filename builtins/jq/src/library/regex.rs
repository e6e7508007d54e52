//! Builtins that match regular expressions.

use std::ops::Range;
use std::sync::Arc;

use hermitsh_engines::regex::{Captures, Error, Options, Regex, Syntax};
use jaq_core::box_iter::box_once;

use super::Parameters::{Mixed, Values};
use super::{Builtin, Call, Closure, FILTER, Results, Thrown, VALUE, generator, single, throw};
use crate::budget;
use crate::engine::Context;
use crate::value::{Fallible, Fault, List, Object, Text, Value, count_chars};

/// A filter seldom has more patterns than this, or longer ones. Others are compiled at each use.
const CACHED_PATTERNS: usize = 32;
const CACHED_LENGTH: usize = 1024;

pub(super) const BUILTINS: &[Builtin] = &[
    generator!("test", Values(1), |call| single(Search::from_one(call).and_then(Search::test))),
    generator!("test", Values(2), |call| single(Search::from_two(call).and_then(Search::test))),
    generator!("match", Values(1), |call| each(Search::from_one(call), Search::describe)),
    generator!("match", Values(2), |call| each(Search::from_two(call), Search::describe)),
    generator!("capture", Values(1), |call| each(Search::from_one(call), Search::named_groups)),
    generator!("capture", Values(2), |call| each(Search::from_two(call), Search::named_groups)),
    generator!("scan", Values(2), |call| each(Search::from_two(call).map(Search::global), Search::strings)),
    generator!("split", Values(2), |call| single(
        Search::from_two(call).and_then(|search| search.global().split())
    )),
    generator!("_substitute", Mixed(&[VALUE, FILTER, VALUE]), |call| match substitute(call) {
        Ok(results) => Box::new((0..results.len()).map(move |n| Ok(results[n].clone()))),
        Err(error) => box_once(Err(error)),
    }),
];

/// The patterns that a program has compiled.
#[derive(Default)]
pub struct RegexCache(Vec<(Text, Options, Arc<Regex>)>);

impl RegexCache {
    fn compile(&mut self, pattern: &Text, options: Options) -> Fallible<Arc<Regex>> {
        if let Some((.., regex)) = self.0.iter().find(|known| known.0 == *pattern && known.1 == options) {
            return Ok(regex.clone());
        }
        let regex = match budget::consult(|meter| Regex::new(pattern, &options, meter)) {
            Ok(regex) => Arc::new(regex),
            Err(Error::Invalid(message)) => return Err(Fault::new(format!("Regex failure: {message}"))),
            Err(Error::Stop(stop)) => return Err(stop.into()),
        };
        if pattern.len() <= CACHED_LENGTH {
            self.0.truncate(CACHED_PATTERNS - 1);
            self.0.push((pattern.clone(), options, regex.clone()));
        }
        Ok(regex)
    }
}

/// The matches of a pattern in a string, one after another.
struct Search {
    regex: Arc<Regex>,
    text: Text,
    is_global: bool,
    /// Where the next match may start, if there may be one.
    from: Option<usize>,
    captures: Captures,
    /// A byte offset, and the same offset in code points, from which later ones are counted.
    counted: (usize, usize),
}

impl Search {
    /// From a pattern, or an array of a pattern and its flags.
    fn from_one((mut context, input): Call) -> Fallible<Self> {
        let argument = context.pop_var();
        match (&argument, argument.as_array()) {
            (Value::String(_), _) => Self::new(context.data(), &input, &argument, &Value::Null),
            (_, Some([pattern, rest @ ..])) => {
                Self::new(context.data(), &input, pattern, &rest.first().cloned().into())
            }
            _ => Err(Fault::new(format!("{} not a string or array", argument.kind()))),
        }
    }

    fn from_two((mut context, input): Call) -> Fallible<Self> {
        let (pattern, flags) = (context.pop_var(), context.pop_var());
        Self::new(context.data(), &input, &pattern, &flags)
    }

    fn new(context: &Context, input: &Value, pattern: &Value, flags: &Value) -> Fallible<Self> {
        let text =
            input.as_text().ok_or_else(|| Fault::about(input, "cannot be matched, as it is not a string"))?;
        let string =
            |value: &Value| value.as_text().cloned().ok_or_else(|| Fault::about(value, "is not a string"));
        let (pattern, flags) = (string(pattern)?, if flags.is_null() { "".into() } else { string(flags)? });
        if !flags.iter().all(|flag| b"gixnsplm".contains(flag)) {
            return Err(Fault::new(format!("{flags} is not a valid modifier string")));
        }
        let options = Options {
            ignore_case: flags.contains(&b'i'),
            verbose: flags.contains(&b'x'),
            skip_empty: flags.contains(&b'n'),
            dot_all: flags.contains(&b'p') || flags.contains(&b'm'),
            longest: flags.contains(&b'l'),
            ..Options::new(Syntax::Oniguruma)
        };
        let regex = context.program.regexes.borrow_mut().compile(&pattern, options)?;
        let is_global = flags.contains(&b'g');
        Ok(Self {
            regex,
            text: text.clone(),
            is_global,
            from: Some(0),
            captures: Captures::default(),
            counted: (0, 0),
        })
    }

    fn global(self) -> Self {
        Self { is_global: true, ..self }
    }

    fn test(self) -> Fallible {
        Ok(budget::consult(|meter| self.regex.is_match(&self.text, meter))?.into())
    }

    fn next_match(&mut self) -> Fallible<Option<Range<usize>>> {
        let Some(from) = self.from.take() else { return Ok(None) };
        let found =
            budget::consult(|meter| self.regex.captures_at(&self.text, from, &mut self.captures, meter))?;
        if let Some(span) = found.as_ref().filter(|_| self.is_global) {
            let (_, width) = bstr::decode_utf8(&self.text[span.end..]);
            self.from =
                if span.is_empty() { (width > 0).then_some(span.end + width) } else { Some(span.end) };
        }
        Ok(found)
    }

    fn slice(&self, span: Range<usize>) -> Value {
        Text::copy(&self.text[span]).into()
    }

    fn group(&self, number: usize) -> Value {
        self.captures.get(number).map(|span| self.slice(span)).into()
    }

    fn groups(&self) -> Range<usize> {
        1..self.regex.group_count() + 1
    }

    /// The offset and length of a span in code points.
    fn measure(&mut self, span: &Range<usize>) -> (Value, Value) {
        let (bytes, chars) = self.counted;
        let offset = match span.start >= bytes {
            true => chars + count_chars(&self.text[bytes..span.start]),
            false => chars - count_chars(&self.text[span.start..bytes]),
        };
        self.counted = (span.start, offset);
        (offset.into(), count_chars(&self.text[span.clone()]).into())
    }

    fn describe(&mut self, span: Range<usize>) -> Fallible {
        let (offset, length) = self.measure(&span);
        let captures = List::collect(self.groups().map(|number| {
            let span = self.captures.get(number);
            let (offset, length) =
                span.as_ref().map_or(((-1.0).into(), 0.0.into()), |span| self.measure(span));
            let name = self.regex.group_name(number).into();
            let mut fields =
                [("offset", offset), ("length", length), ("string", self.group(number)), ("name", name)];
            // jq lists these two the other way round for a group that is empty or took no part.
            if span.is_none_or(|span| span.is_empty()) {
                fields.swap(1, 2);
            }
            Value::from(Object::record(fields))
        }))?;
        let fields = [
            ("offset", offset),
            ("length", length),
            ("string", self.slice(span)),
            ("captures", captures.into()),
        ];
        Ok(Object::record(fields).into())
    }

    fn named_groups(&mut self, _: Range<usize>) -> Fallible {
        let named = self
            .groups()
            .filter_map(|number| Some((self.regex.group_name(number)?.into(), self.group(number))));
        Ok(Object::from_entries(List::collect(named)?)?.into())
    }

    /// What `scan` yields: the groups if there are any, or else the match.
    fn strings(&mut self, span: Range<usize>) -> Fallible {
        Ok(if self.groups().is_empty() {
            self.slice(span)
        } else {
            self.groups().map(|n| self.group(n)).collect()
        })
    }

    fn split(mut self) -> Fallible {
        let (mut pieces, mut start) = (List::new(), 0);
        while let Some(span) = self.next_match()? {
            pieces.push(self.slice(start..span.start.max(start)))?;
            start = span.end;
        }
        pieces.push(self.slice(start..self.text.len()))?;
        Ok(pieces.into())
    }
}

fn each<'a>(search: Fallible<Search>, make: fn(&mut Search, Range<usize>) -> Fallible) -> Results<'a> {
    let mut search = match search {
        Ok(search) => search,
        Err(fault) => return single(Err(fault)),
    };
    Box::new(std::iter::from_fn(move || {
        let found = search.next_match().transpose()?;
        Some(found.and_then(|span| make(&mut search, span)).map_err(throw))
    }))
}

/// The results of `sub`. The nth has the nth output of the replacement in place of each match.
fn substitute((mut context, input): Call) -> Result<List<Value>, Thrown> {
    let (flags, replacement) = (context.pop_var(), Closure::pop(&mut context));
    let pattern = context.pop_var();
    let mut search = Search::new(context.data(), &input, &pattern, &flags).map_err(throw)?;
    let (mut results, mut start) = (List::<Value>::new(), 0);
    let append =
        |result: &mut Value, more| std::mem::take(result).plus(more).map(|sum| *result = sum).map_err(throw);
    while let Some(span) = search.next_match().map_err(throw)? {
        let gap = search.slice(start..span.start.max(start));
        start = span.end;
        for (n, insert) in replacement.run(search.named_groups(span).map_err(throw)?).enumerate() {
            results.pad((n + 1).saturating_sub(results.len()), Value::Null).map_err(throw)?;
            append(&mut results[n], gap.clone().plus(insert?).map_err(throw)?)?;
        }
    }
    if results.is_empty() {
        return Ok(vec![input].into());
    }
    let tail = search.slice(start..search.text.len());
    results.iter_mut().try_for_each(|result| append(result, tail.clone()))?;
    Ok(results)
}
