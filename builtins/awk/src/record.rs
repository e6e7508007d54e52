//! `$0` and its fields. It is split only as far as it is read, and rebuilt only when asked for.

use hermitsh_engines::{Metering, Stop};

use super::split::{Span, Splitter};
use super::string::Str;
use super::value::Value;

/// A field of this many bytes is copied out only once, so that a loop over `substr($2, i, 1)` takes linear time.
pub const LONG_FIELD: usize = 4096;

#[derive(Default)]
pub struct Record {
    line: Str,
    /// Whether `$0` may compare as a number, which it does not once it has been assigned a string.
    is_input: bool,
    splitter: Splitter,
    spans: Vec<Span>,
    /// The long fields that have been read, by number.
    copies: Vec<(usize, Str)>,
    unreported: usize,
    /// Every field, once one of them has been assigned.
    fields: Vec<Value>,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    #[default]
    PartlySplit,
    Split,
    /// `fields` holds the fields, and `line` agrees with them.
    Rebuilt,
    /// `fields` holds the fields, and `line` is out of date.
    Edited,
}

impl Record {
    /// The record before any input, whose `$0` is as unassigned as its fields.
    pub fn unread() -> Self {
        Self { line: Str::MISSING_FIELD, ..Self::default() }
    }

    fn reset(&mut self, is_string: bool) {
        self.is_input = !is_string;
        self.spans.clear();
        self.copies.clear();
        self.unreported = self.line.len();
        self.fields.clear();
        self.state = State::PartlySplit;
    }

    pub fn load(&mut self, line: &[u8]) {
        self.line.overwrite(line);
        self.reset(false);
    }

    pub fn assign(&mut self, line: Str, is_string: bool) {
        self.line = line;
        self.reset(is_string);
    }

    /// `$0`, as long as [`Self::edited_fields`] has nothing to report.
    pub fn line(&self) -> &Str {
        &self.line
    }

    pub fn whole(&self) -> Value {
        if self.is_input { Value::Input(self.line.clone()) } else { Value::String(self.line.clone()) }
    }

    /// The fields, if `$0` has to be rebuilt from them.
    pub fn edited_fields(&self) -> Option<&[Value]> {
        (self.state == State::Edited).then_some(&self.fields)
    }

    pub fn set_rebuilt(&mut self, line: &[u8]) {
        self.line.overwrite(line);
        (self.state, self.is_input) = (State::Rebuilt, false);
        self.unreported = line.len();
    }

    /// The new splitter applies from the next record on.
    pub fn set_splitter(&mut self, splitter: Splitter, meter: &dyn Metering) -> Result<(), Stop> {
        self.split(usize::MAX, meter)?;
        self.splitter = splitter;
        Ok(())
    }

    #[inline]
    fn split(&mut self, wanted: usize, meter: &dyn Metering) -> Result<(), Stop> {
        if self.state == State::PartlySplit
            && self.spans.len() < wanted
            && self.splitter.split(&self.line, &mut self.spans, wanted, meter)?
        {
            self.state = State::Split;
        }
        Ok(())
    }

    pub fn count(&mut self, meter: &dyn Metering) -> Result<usize, Stop> {
        self.split(usize::MAX, meter)?;
        Ok(if self.state > State::Split { self.fields.len() } else { self.spans.len() })
    }

    /// The field numbered `number`, from 1.
    #[inline]
    pub fn field(&mut self, number: usize, meter: &dyn Metering) -> Result<Value, Stop> {
        self.split(number, meter)?;
        let field = if self.state > State::Split {
            self.fields.get(number - 1).cloned()
        } else {
            self.spans.get(number - 1).cloned().map(|span| match span.len() {
                ..LONG_FIELD => Value::Input(self.line[span].into()),
                _ => Value::Input(self.copy(number, span)),
            })
        };
        Ok(field.unwrap_or_else(missing))
    }

    #[cold]
    fn copy(&mut self, number: usize, span: Span) -> Str {
        let index = self.copies.binary_search_by_key(&number, |(known, _)| *known).unwrap_or_else(|index| {
            self.unreported += span.len();
            self.copies.insert(index, (number, self.line[span].into()));
            index
        });
        self.copies[index].1.clone()
    }

    /// The bytes that the line and the long fields have taken since this was last asked.
    pub fn take_unreported(&mut self) -> usize {
        std::mem::take(&mut self.unreported)
    }

    /// Gives the record `count` fields, for editing.
    pub fn resize(&mut self, count: usize, meter: &dyn Metering) -> Result<&mut [Value], Stop> {
        self.split(usize::MAX, meter)?;
        if self.state == State::Split {
            self.unreported += self.line.len();
            let spans = self.spans.drain(..).take(count);
            self.fields.extend(spans.map(|span| Value::Input(self.line[span].into())));
        }
        self.state = State::Edited;
        self.fields.resize_with(count, missing);
        Ok(&mut self.fields)
    }

    /// Like [`Self::resize`], but leaves `$0` as fresh or as stale as it was.
    pub fn resize_quietly(&mut self, count: usize, meter: &dyn Metering) -> Result<(), Stop> {
        let state = self.state.max(State::Rebuilt);
        self.resize(count, meter)?;
        self.state = state;
        Ok(())
    }

    /// How many fields are held as values.
    pub fn held(&self) -> usize {
        self.fields.len()
    }

    pub fn footprint(&self) -> usize {
        self.line.footprint()
            + self.spans.capacity() * size_of::<Span>()
            + self.copies.iter().map(|(_, text)| text.footprint()).sum::<usize>()
            + self.fields.iter().map(Value::footprint).sum::<usize>()
    }
}

/// A field past the last is the empty string, which is not equal to 0.
fn missing() -> Value {
    Value::String(Str::MISSING_FIELD)
}
