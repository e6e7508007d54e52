//! The built-in functions on strings. Each reads its arguments from the stack and leaves them there.

use bstr::ByteSlice;

use hermitsh_engines::FastPath;

use super::{Machine, Result, fatal};
use crate::array::ArrayId;
use crate::array::{ELEMENT_SIZE, Usage};
use crate::names::{Builtin, Special};
use crate::split::{Span, Splitter};
use crate::string::Str;
use crate::value::Value;

impl Machine<'_> {
    pub(super) fn length(&mut self) -> Result<Value> {
        if let Value::Array(array) = *self.peek(0) {
            self.decide(array, Usage::Scalar);
            return Ok(self.arrays[array].len().into());
        }
        let text = self.text(self.peek(0))?;
        Ok(if text.is_plain() && FastPath::AwkAscii.is_on() { text.len() } else { text.count(self.charset) }
            .into())
    }

    /// Positions are truncated, and one before the start does not shorten the result.
    pub(super) fn substr(&mut self, first: usize) -> Result<Value> {
        let text = self.text(&self.stack[first])?;
        let skipped = (self.stack[first + 1].number(self.notation) as usize).saturating_sub(1);
        let count =
            self.stack.get(first + 2).map_or(usize::MAX, |count| count.number(self.notation) as usize);
        let part = if text.is_plain() && FastPath::AwkAscii.is_on() {
            let rest = &text[skipped.min(text.len())..];
            &rest[..count.min(rest.len())]
        } else {
            let rest = &text[text.offset(self.charset, skipped)..];
            &rest[..self.charset.offset(rest, count)]
        };
        self.usage.allocate(part.len())?;
        Ok(Value::String(part.into()))
    }

    pub(super) fn index(&self) -> Result<Value> {
        let (text, part) = (self.folded(self.text(self.peek(1))?), self.folded(self.text(self.peek(0))?));
        Ok(text.find(&*part).map_or(0, |offset| self.charset.count(&text[..offset]) + 1).into())
    }

    /// `text` as it is compared: in lower case under `IGNORECASE`.
    pub(super) fn folded(&self, text: Str) -> Str {
        if !self.settings.ignore_case {
            return text;
        }
        let mut lower = Vec::with_capacity(text.len());
        self.charset.write_in_case(&mut lower, &text, false);
        lower.into()
    }

    pub(super) fn change_case(&mut self, upper: bool) -> Result<Value> {
        let text = self.text(self.peek(0))?;
        let changed = self.build(|machine, out| {
            machine.usage.grow(out, text.len()).map(|()| machine.charset.write_in_case(out, &text, upper))
        });
        changed.map(Value::String)
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self.peek(0) {
            &Value::Array(array) => match self.arrays[array].usage {
                Usage::Undecided => "untyped",
                Usage::Array => "array",
                Usage::Scalar => "unassigned",
            },
            Value::Unset => "untyped",
            Value::Unassigned => "unassigned",
            Value::Bool(_) => "number|bool",
            Value::String(text) if text.is_missing_field() => "unassigned",
            Value::Number(_) => "number",
            Value::Regex(_) => "regexp",
            value if value.numeric(self.notation).is_some() => "strnum",
            _ => "string",
        }
    }

    /// `split` and `patsplit`.
    pub(super) fn split(&mut self, builtin: Builtin, first: usize) -> Result<Value> {
        let (text, name) = (self.text(&self.stack[first])?, builtin.name());
        let fields = self.array_argument(first + 1, name, "second")?;
        let default = if builtin == Builtin::Split { Special::Fs } else { Special::Fpat };
        let splitter = match self.stack.get(first + 2).unwrap_or(self.special(default)).clone() {
            how if builtin == Builtin::Split => self.splitter(&how)?,
            how => Splitter::Content(self.pattern(&how)?),
        };
        let mut spans = Vec::with_capacity(16);
        splitter.split(&text, &mut spans, usize::MAX, self.usage.meter)?;
        self.usage.allocate(spans.len().saturating_mul(ELEMENT_SIZE / 3))?;
        self.arrays.clear(fields);
        if self.stack.len() > first + 3 {
            let separators = self.array_argument(first + 3, name, "fourth")?;
            if separators == fields {
                return fatal(format!("{name}: cannot use the same array for second and fourth args"));
            }
            self.store_separators(separators, &text, &spans, &splitter)?;
        }
        for (index, span) in spans.iter().enumerate() {
            self.insert(fields, index + 1, Value::Input(text[span.clone()].into()))?;
        }
        Ok(spans.len().into())
    }

    /// Separator `n` follows field `n`; number 0 is what precedes the first field.
    fn store_separators(
        &mut self,
        array: ArrayId,
        text: &[u8],
        spans: &[Span],
        splitter: &Splitter,
    ) -> Result<()> {
        self.usage.allocate(spans.len().saturating_mul(ELEMENT_SIZE / 3))?;
        self.arrays.clear(array);
        let starts = [0].into_iter().chain(spans.iter().map(|span| span.end));
        let ends = spans.iter().map(|span| span.start).chain([text.len()]);
        for (index, (start, end)) in starts.zip(ends).enumerate() {
            let is_inner = index > 0 && index < spans.len();
            if start < end || is_inner || matches!(splitter, Splitter::Content(_)) && !text.is_empty() {
                self.insert(array, index, Value::Input(text[start..end].into()))?;
            }
        }
        Ok(())
    }
}
