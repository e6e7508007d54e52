//! Operators with regular expressions, in Go's syntax.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hermitsh_engines::regex::{Captures, Error, Options, Regex, Syntax};
use hermitsh_kernel::{Stop, lock};

use super::Call;
use crate::document::Node;
use crate::eval::Found;
use crate::failure::{Attempt, Failure, rejected};

/// A filter seldom has more patterns than this.
const CACHED: usize = 16;

/// The patterns that were compiled most recently.
#[derive(Default)]
pub struct Patterns(Mutex<Vec<(String, Arc<Regex>)>>);

/// Go's syntax is part of Perl's, except that `$` does not match before a final newline.
fn in_perl_syntax(pattern: &str) -> String {
    let sets_multiline =
        |group: &str| group.split([')', ':', '<', '-']).next().is_some_and(|flags| flags.contains('m'));
    if pattern.split("(?").skip(1).any(sets_multiline) || pattern.contains("\\Q") {
        return pattern.into();
    }
    let (mut perl, mut is_escaped, mut is_in_class) = (String::new(), false, false);
    for c in pattern.chars() {
        match c {
            '$' if !is_escaped && !is_in_class => perl.push_str("\\z"),
            _ => perl.push(c),
        }
        match c {
            '[' if !is_escaped => is_in_class = true,
            ']' if !is_escaped && !perl.ends_with(":]") => is_in_class = false,
            _ => {}
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    perl
}

fn compile(c: &Call) -> Attempt<Arc<Regex>> {
    let (pattern, mut cache) = (c.text_of(0), lock(&c.patterns.0));
    if let Some((_, regex)) = cache.iter().find(|(known, _)| *known == pattern) {
        return Ok(regex.clone());
    }
    let regex =
        match Regex::new(in_perl_syntax(&pattern).as_bytes(), &Options::new(Syntax::Perl), c.heap.meter()) {
            Ok(regex) => Arc::new(regex),
            Err(Error::Invalid(message)) => {
                return Err(rejected!("error parsing regexp: {message}: `{pattern}`"));
            }
            Err(Error::Stop(_)) => return Err(Failure::Stop),
        };
    cache.truncate(CACHED - 1);
    cache.push((pattern, regex.clone()));
    Ok(regex)
}

/// The matches of the first argument in the input.
struct Search<'s> {
    c: &'s Call<'s>,
    regex: Arc<Regex>,
    text: String,
    is_global: bool,
    captures: Captures,
    /// Where the next match may start, if there may be one, and where the last one ended.
    from: Option<usize>,
    last_end: Option<usize>,
}

impl<'s> Search<'s> {
    fn new(c: &'s Call<'s>, flags: &str) -> Attempt<Self> {
        if flags.contains('i') {
            return Err(rejected!(
                "'i' is not a valid option for match. To ignore case, use an expression like match(\"(?i)cat\")"
            ));
        } else if flags.contains(|flag| flag != 'g') {
            return Err(rejected!("unrecognised match params '{flags}'"));
        }
        let (text, regex, captures) = (c.string_input("match with")?, compile(c)?, Captures::default());
        Ok(Self { c, regex, text, is_global: !flags.is_empty(), captures, from: Some(0), last_end: None })
    }

    fn with_flags(c: &'s Call<'s>) -> Attempt<Self> {
        Self::new(c, &if c.arguments.len() > 1 { c.text_of(1) } else { String::new() })
    }

    /// As in Go, an empty match right after another match does not count.
    fn next(&mut self) -> Result<Option<Range<usize>>, Stop> {
        while let Some(from) = self.from.take() {
            self.c.heap.spend(1)?;
            let found = self.regex.captures_at(
                self.text.as_bytes(),
                from,
                &mut self.captures,
                self.c.heap.meter(),
            )?;
            let Some(span) = found else { break };
            let step = if span.is_empty() {
                self.part(span.end..self.text.len()).chars().next().map(char::len_utf8)
            } else {
                Some(0)
            };
            self.from = step.map(|step| span.end + step).filter(|_| self.is_global);
            if self.last_end.replace(span.end) != Some(span.end) {
                return Ok(Some(span));
            }
        }
        Ok(None)
    }

    fn part(&self, span: Range<usize>) -> &str {
        self.text.get(span).unwrap_or_default()
    }

    fn group(&self, group: usize) -> Node {
        let heap = self.c.heap;
        self.captures.get(group).map_or_else(|| heap.null(), |span| heap.string(self.part(span)))
    }

    fn describe(&self, group: usize) -> Node {
        let (heap, span) = (self.c.heap, self.captures.get(group));
        let offset = span.as_ref().map_or(-1, |span| span.start as isize);
        let length = span.map_or(0, |span| span.len());
        let fields = [
            ("string", self.group(group)),
            ("offset", heap.integer(offset)),
            ("length", heap.integer(length)),
        ];
        heap.record(
            fields.into_iter().chain(self.regex.group_name(group).map(|name| ("name", heap.string(name)))),
        )
    }

    /// Gives what `describe` makes of each match, from what `each` makes of each of its groups.
    fn results<T>(
        mut self,
        each: fn(&Self, usize) -> T,
        describe: fn(&Self, Vec<T>) -> Node,
    ) -> Attempt<Found> {
        let mut found = Vec::new();
        while self.next()?.is_some() {
            let groups =
                (1..=self.regex.group_count()).map(|group| self.c.heap.spend(1).map(|()| each(&self, group)));
            found.push(self.c.at.result(describe(&self, groups.collect::<Result<_, _>>()?)));
        }
        Ok(found)
    }
}

pub fn test(c: &Call) -> Attempt<Found> {
    c.boolean(Search::with_flags(c)?.next()?.is_some())
}

pub fn matches(c: &Call) -> Attempt<Found> {
    Search::with_flags(c)?.results(Search::describe, |search, groups| {
        let (heap, whole) = (search.c.heap, search.describe(0));
        whole.push_entry(heap.string("captures"), heap.seq(groups));
        whole
    })
}

pub fn capture(c: &Call) -> Attempt<Found> {
    Search::with_flags(c)?.results(
        |search, group| {
            [search.c.heap.string(search.regex.group_name(group).unwrap_or_default()), search.group(group)]
        },
        |search, groups| search.c.heap.map(groups.into_flattened()),
    )
}

/// Replaces every match. In the replacement, `$1`, `${1}` and `${name}` are groups, and `$$` is a dollar sign.
pub fn substitute(c: &Call) -> Attempt<Found> {
    let (mut search, replacement) = (Search::new(c, "g")?, c.text_of(1));
    let (mut out, mut copied) = (c.heap.buffer(), 0);
    while let Some(span) = search.next()? {
        out.push(search.part(copied..span.start));
        copied = span.end;
        let mut rest = &*replacement;
        while let Some((before, after)) = rest.split_once('$') {
            c.heap.spend(1)?;
            out.push(before);
            let inner = after.strip_prefix('{').unwrap_or(after);
            let (name, tail) =
                inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len()));
            let tail = if after.starts_with('{') { tail.strip_prefix('}') } else { Some(tail) };
            let Some(tail) = tail.filter(|_| !name.is_empty()) else {
                out.push("$");
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let group = name.parse().ok().or_else(|| search.regex.group_index(name.as_bytes()));
            out.push(group.and_then(|group| search.captures.get(group)).map_or("", |span| search.part(span)));
            rest = tail;
        }
        out.push(rest);
    }
    out.push(search.part(copied..search.text.len()));
    c.string(out.into_string())
}
