//! Matching and substitution: `~`, `match`, `sub`, `gsub` and `gensub`.

use std::ops::RangeInclusive;

use bstr::ByteSlice;

use super::{Machine, Result};
use crate::code::Place;
use crate::names::Special;
use crate::pattern::{Pattern, compiled_size};
use crate::split::Span;
use crate::string::Str;
use crate::value::Value;

/// A piece of a replacement.
enum Piece<'a> {
    Text(&'a [u8]),
    Group(usize),
}

/// Splits the first piece off a replacement.
type Syntax = for<'a> fn(&'a [u8]) -> Option<(Piece<'a>, &'a [u8])>;

/// The escapes of `sub` and `gsub`, as gawk reads them by default.
fn sub_piece(text: &[u8]) -> Option<(Piece<'_>, &[u8])> {
    let (kept, length) = match text {
        [] => return None,
        [b'&', rest @ ..] => return Some((Piece::Group(0), rest)),
        [b'\\', b'\\', b'\\', b'&' | b'\\', ..] => (2..4, 4),
        [b'\\', b'\\', b'&', ..] | [b'\\', b'&', ..] => (1..2, 2),
        _ => return Some(plain_piece(text)),
    };
    Some((Piece::Text(&text[kept]), &text[length..]))
}

fn gensub_piece(text: &[u8]) -> Option<(Piece<'_>, &[u8])> {
    Some(match text {
        [] => return None,
        [b'&', rest @ ..] => (Piece::Group(0), rest),
        [b'\\', digit @ b'0'..=b'9', rest @ ..] => (Piece::Group(usize::from(digit - b'0')), rest),
        [b'\\', _, rest @ ..] => (Piece::Text(&text[1..2]), rest),
        _ => plain_piece(text),
    })
}

fn plain_piece(text: &[u8]) -> (Piece<'_>, &[u8]) {
    let (plain, rest) = text.split_at(text[1..].find_byteset(b"&\\").map_or(text.len(), |length| length + 1));
    (Piece::Text(plain), rest)
}

struct Substitution<'a> {
    pattern: Pattern,
    replacement: &'a [u8],
    syntax: Syntax,
    /// Which matches to replace, counting from 1.
    which: RangeInclusive<usize>,
}

impl Machine<'_> {
    /// The value of `@/source/`, for a regex that is not in the program's text.
    pub fn typed_regex(&mut self, source: &[u8]) -> Result<Value> {
        self.usage.allocate(compiled_size(source))?;
        Ok(Value::Regex(self.patterns.add(source, self.usage.meter)?))
    }

    /// The regex that a value is or spells.
    pub(super) fn pattern(&mut self, value: &Value) -> Result<Pattern> {
        let meter = self.usage.meter;
        if let Value::Regex(regex) = *value {
            return Ok(self.patterns.numbered(regex, meter)?.clone());
        }
        let pattern = self.patterns.dynamic(self.text(value)?, meter);
        self.patterns.take_warnings().into_iter().for_each(|warning| self.warn(warning));
        Ok(pattern?)
    }

    pub(super) fn match_record(&mut self, regex: u32) -> Result<()> {
        self.refresh_record()?;
        self.usage.scan(self.record.line().len())?;
        let meter = self.usage.meter;
        let found = self.patterns.numbered(regex, meter)?.is_match(self.record.line(), meter)?;
        self.push(found.into());
        Ok(())
    }

    pub(super) fn match_operands(&mut self) -> Result<()> {
        let (regex, text, meter) = (self.pop(), self.pop_text()?, self.usage.meter);
        let found = match regex {
            Value::Regex(regex) => self.patterns.numbered(regex, meter)?.is_match(&text, meter)?,
            _ => self.pattern(&regex)?.is_match(&text, meter)?,
        };
        self.push(found.into());
        Ok(())
    }

    /// The function `match`.
    pub(super) fn locate_match(&mut self, first: usize) -> Result<Value> {
        let text = self.text(&self.stack[first])?;
        let pattern = self.pattern(&self.stack[first + 1].clone())?;
        let found = pattern.find(&text, 0, self.usage.meter)?;
        let charset = self.charset;
        let measure = |span: Span| {
            [charset.count(&text[..span.start]) + 1, charset.count(&text[span])].map(Value::from)
        };
        if self.stack.len() > first + 2 {
            let array = self.array_argument(first + 2, "match", "third")?;
            self.arrays.clear(array);
            let groups =
                found.iter().map(|found| pattern.groups(&text, found.start, self.usage.meter)).next();
            for (index, span) in groups.transpose()?.into_iter().flatten().enumerate() {
                let Some(span) = span else { continue };
                self.insert(array, index, Value::Input(text[span.clone()].into()))?;
                for (name, value) in ["start", "length"].into_iter().zip(measure(span)) {
                    let key =
                        [index.to_string().as_bytes(), &self.settings.subscript_separator, name.as_bytes()]
                            .concat();
                    self.insert(array, Str::from(key), value)?;
                }
            }
        }
        let [start, length] = found.map_or([Value::Number(0.0), Value::Number(-1.0)], measure);
        self.set_special(Special::Rstart, start.clone());
        self.set_special(Special::Rlength, length);
        Ok(start)
    }

    /// `sub` and `gsub`. The regex and the replacement are under the operands of `place`.
    pub(super) fn substitute(&mut self, place: Place, global: bool) -> Result<()> {
        let subject = self.fetch(place)?;
        let first = self.stack.len() - Self::operands(place) - 2;
        let replacement = self.text(&self.stack[first + 1])?;
        let pattern = self.pattern(&self.stack[first].clone())?;
        let which = 1..=if global { usize::MAX } else { 1 };
        let substitution = Substitution { pattern, replacement: &replacement, syntax: sub_piece, which };
        let (result, count) = self.replace(&self.text(&subject)?, &substitution)?;
        match result {
            Some(text) if matches!(subject, Value::Regex(_)) => {
                let regex = self.typed_regex(&text)?;
                self.store(place, regex)?
            }
            Some(text) => self.store(place, Value::String(text))?,
            None => self.leave_unchanged(place)?,
        }
        self.stack.truncate(first);
        self.push(count.into());
        Ok(())
    }

    pub(super) fn gensub(&mut self, first: usize) -> Result<Value> {
        let pattern = self.pattern(&self.stack[first].clone())?;
        let (replacement, how) = (self.text(&self.stack[first + 1])?, self.text(&self.stack[first + 2])?);
        let which = match self.stack[first + 2].number(self.notation) as usize {
            _ if matches!(how.first(), Some(b'g' | b'G')) => 1..=usize::MAX,
            0 => {
                self.warn(format!("gensub: third argument `{}' treated as 1", how.as_bstr()));
                1..=1
            }
            nth => nth..=nth,
        };
        let subject = self.text(&self.stack[first + 3])?;
        let substitution = Substitution { pattern, replacement: &replacement, syntax: gensub_piece, which };
        Ok(Value::String(self.replace(&subject, &substitution)?.0.unwrap_or(subject)))
    }

    /// The new text, unless nothing matched, and the number of matches seen.
    fn replace(&mut self, subject: &[u8], substitution: &Substitution<'_>) -> Result<(Option<Str>, usize)> {
        let (pattern, meter) = (&substitution.pattern, self.usage.meter);
        let Some(mut found) = pattern.find(subject, 0, meter)? else { return Ok((None, 0)) };
        let mut count = 0;
        let text = self.build(|machine, out| {
            let mut copied = 0;
            loop {
                count += 1;
                if substitution.which.contains(&count) {
                    machine.usage.extend(out, &subject[copied..found.start])?;
                    machine.expand(out, subject, &found, substitution)?;
                    copied = found.end;
                }
                let more = count < *substitution.which.end();
                match more.then(|| machine.next_match(pattern, subject, found.end)).transpose()?.flatten() {
                    Some(next) => found = next,
                    None => return machine.usage.extend(out, &subject[copied..]),
                }
            }
        })?;
        Ok((Some(text), count))
    }

    /// An empty match that touches the previous one does not count.
    fn next_match(&self, pattern: &Pattern, subject: &[u8], previous_end: usize) -> Result<Option<Span>> {
        Ok(match pattern.find(subject, previous_end, self.usage.meter)? {
            Some(found) if found.end == previous_end => {
                match self.charset.first_len(&subject[previous_end..]) {
                    0 => None,
                    length => pattern.find(subject, previous_end + length, self.usage.meter)?,
                }
            }
            other => other,
        })
    }

    fn expand(
        &self,
        out: &mut Vec<u8>,
        subject: &[u8],
        found: &Span,
        substitution: &Substitution<'_>,
    ) -> Result<()> {
        let (mut rest, mut groups) = (substitution.replacement, Vec::new());
        while let Some((piece, after)) = (substitution.syntax)(rest) {
            let text = match piece {
                Piece::Text(text) => text,
                Piece::Group(0) => &subject[found.clone()],
                Piece::Group(number) => {
                    if groups.is_empty() {
                        groups = substitution.pattern.groups(subject, found.start, self.usage.meter)?;
                    }
                    &subject[groups.get(number).cloned().flatten().unwrap_or_default()]
                }
            };
            self.usage.extend(out, text)?;
            rest = after;
        }
        Ok(())
    }
}
