//! Reading and writing variables, elements and fields.
//!
//! An unset variable becomes an array or a scalar when it is first used as one. So that a callee can do
//! that to its caller's variable, an unset argument is passed as a stand-in: an array whose usage is
//! still undecided. An element differs, as in gawk: reading it decides nothing.

use bstr::ByteSlice;

use super::step::calculate;
use super::{Fault, Machine, Result, fatal};
use crate::array::{ArrayId, Key, Usage};
use crate::code::{Cell, Keep, Place};
use crate::names::Special;
use crate::number;
use crate::record::LONG_FIELD;
use crate::string::Str;
use crate::syntax::ast::{Arithmetic, Var};
use crate::value::Value;

/// A cell whose subscripts have been evaluated.
#[derive(Clone)]
enum Slot {
    Stack(usize),
    Element(ArrayId, Key),
}

impl Machine<'_> {
    #[inline]
    fn position(&self, variable: Var) -> usize {
        match variable {
            Var::Global(slot) => slot as usize,
            Var::Local(index) => self.base + index as usize,
        }
    }

    #[inline]
    fn key(&self, value: &Value) -> Result<Key> {
        match value {
            Value::Number(value) if let Some(integer) = number::integer(*value) => Ok(Key::Integer(integer)),
            _ => self.text(value).map(Key::from),
        }
    }

    /// Follows the subscripts of `cell`, leaving them on the stack.
    #[inline]
    fn locate(&mut self, cell: Cell) -> Result<Slot> {
        let mut slot = Slot::Stack(self.position(cell.variable));
        for level in 0..cell.depth {
            slot = match self.make_array(slot) {
                Some(array) => Slot::Element(array, self.key(self.peek((cell.depth - 1 - level) as usize))?),
                None => self.locate_without_array(cell, level)?,
            };
        }
        Ok(slot)
    }

    /// `SYMTAB` holds a scalar, so that only its own subscripts pay for finding it out.
    #[cold]
    fn locate_without_array(&self, cell: Cell, level: u32) -> Result<Slot> {
        if level > 0 || cell.variable != Var::Global(Special::Symtab as u32) {
            return Err(self.not_an_array(cell, level));
        }
        self.variable_named(self.peek(cell.depth as usize - 1)).map(Slot::Stack)
    }

    #[inline]
    fn at(&mut self, slot: Slot) -> &mut Value {
        match slot {
            Slot::Stack(position) => &mut self.stack[position],
            Slot::Element(array, key) => self.arrays[array].entry(key, &mut self.usage.allocated),
        }
    }

    #[inline]
    fn drop_subscripts(&mut self, cell: Cell) {
        self.stack.truncate(self.stack.len() - cell.depth as usize);
    }

    /// The array in `slot`, or a stand-in if it is unset. `None` if it holds a scalar.
    #[inline]
    fn array_or_stand_in(&mut self, slot: Slot) -> Option<ArrayId> {
        match *self.at(slot.clone()) {
            Value::Array(array) => Some(array),
            Value::Unset => {
                let array = self.arrays.create();
                *self.at(slot) = Value::Array(array);
                Some(array)
            }
            _ => None,
        }
    }

    #[inline]
    fn make_array(&mut self, slot: Slot) -> Option<ArrayId> {
        let array = self.array_or_stand_in(slot)?;
        self.decide(array, Usage::Array).then_some(array)
    }

    /// Gives a stand-in its usage unless it has one, and answers whether that is the usage that it now has.
    #[inline]
    pub(super) fn decide(&mut self, array: ArrayId, usage: Usage) -> bool {
        let current = &mut self.arrays[array].usage;
        if *current == Usage::Undecided {
            *current = usage;
        }
        *current == usage
    }

    pub fn real_array(&self, value: &Value) -> Option<ArrayId> {
        match *value {
            Value::Array(array) if self.arrays[array].usage == Usage::Array => Some(array),
            _ => None,
        }
    }

    /// The argument of a built-in function that has to be an array.
    pub(super) fn array_argument(&mut self, position: usize, function: &str, which: &str) -> Result<ArrayId> {
        if let Value::Array(array) = self.stack[position]
            && self.decide(array, Usage::Array)
        {
            return Ok(array);
        }
        fatal(format!("{function}: {which} argument is not an array"))
    }

    /// One of `ARGV`, `ENVIRON` and `PROCINFO`.
    pub fn special_array(&mut self, special: Special) -> ArrayId {
        self.make_array(Slot::Stack(special as usize)).unwrap_or_else(|| self.arrays.create())
    }

    /// Stores an element in an array, in place of whatever was there.
    pub fn insert(&mut self, array: ArrayId, key: impl Into<Key>, value: Value) -> Result<()> {
        self.usage.allocate(size_of::<Value>() + value.string().map_or(0, |text| text.len()))?;
        let old = std::mem::replace(self.arrays[array].entry(key.into(), &mut self.usage.allocated), value);
        self.arrays.release(old);
        Ok(())
    }

    /// Names `cell` with its first `levels` subscripts, for a message.
    fn describe(&self, cell: Cell, levels: u32) -> String {
        let subscripts =
            (0..levels).filter_map(|level| self.text(self.peek((cell.depth - 1 - level) as usize)).ok());
        subscripts.fold(self.variable_name(cell.variable).into(), |name, key| {
            format!("{name}[\"{}\"]", key.as_bstr())
        })
    }

    #[cold]
    fn not_an_array(&self, cell: Cell, level: u32) -> Fault {
        let kind =
            if level == 0 && matches!(cell.variable, Var::Local(_)) { "scalar parameter" } else { "scalar" };
        Fault::Fatal(format!("attempt to use {kind} `{}' as an array", self.describe(cell, level)))
    }

    /// Takes a stand-in out of `cell`, whose subscripts stay on the stack, and fails for a real array.
    #[cold]
    fn drop_stand_in(&mut self, cell: Cell, array: ArrayId) -> Result<&mut Value> {
        if cell.depth == 0 {
            self.decide(array, Usage::Scalar);
        }
        let scalar = match self.arrays[array].usage {
            Usage::Undecided => Value::Unset,
            Usage::Scalar => Value::Unassigned,
            Usage::Array => {
                let name = self.describe(cell, cell.depth);
                return fatal(format!("attempt to use array `{name}' in a scalar context"));
            }
        };
        let slot = self.locate(cell)?;
        self.arrays.release(Value::Array(array));
        let value = self.at(slot);
        *value = scalar;
        Ok(value)
    }

    /// Pushes a value, paying in advance for an instruction that reads all its text.
    #[inline]
    pub(super) fn push_scanned(&mut self, value: Value) -> Result<()> {
        self.usage.scan(value.string().map_or(0, |text| text.len()))?;
        self.push(value);
        Ok(())
    }

    #[inline]
    pub(super) fn push_variable(&mut self, variable: Var) -> Result<()> {
        let position = self.position(variable);
        match &self.stack[position] {
            &Value::Number(value) => self.push(Value::Number(value)),
            Value::Unset => {
                self.stack[position] = Value::Unassigned;
                self.push(Value::Unassigned);
            }
            &Value::Array(array) => {
                self.drop_stand_in(Cell { variable, depth: 0 }, array)?;
                self.push(Value::Unassigned);
            }
            other => self.push_scanned(other.clone())?,
        }
        Ok(())
    }

    pub(super) fn push_element(&mut self, cell: Cell) -> Result<()> {
        let read =
            |value: &mut Value| Ok(if let Value::Unset = value { Value::Unassigned } else { value.clone() });
        let value = self.with_cell(cell, read)?;
        self.push_scanned(value)
    }

    /// Runs `action` on the scalar in `cell`, and pops the subscripts.
    #[inline]
    fn with_cell<T>(&mut self, cell: Cell, action: impl FnOnce(&mut Value) -> Result<T>) -> Result<T> {
        let position = self.position(cell.variable);
        match &mut self.stack[position] {
            value if cell.depth == 0 && !matches!(value, Value::Array(_)) => action(value),
            _ => self.with_element(cell, action),
        }
    }

    fn with_element<T>(&mut self, cell: Cell, action: impl FnOnce(&mut Value) -> Result<T>) -> Result<T> {
        let slot = self.locate(cell)?;
        let result = match self.at(slot) {
            &mut Value::Array(array) => action(self.drop_stand_in(cell, array)?),
            value => action(value),
        };
        self.drop_subscripts(cell);
        result
    }

    pub(super) fn push_argument(&mut self, cell: Cell, may_become_array: bool) -> Result<()> {
        let slot = self.locate(cell)?;
        let value = match self.at(slot.clone()) {
            Value::Unset if may_become_array => {
                self.array_or_stand_in(slot).map_or(Value::Unset, Value::Array)
            }
            value => value.clone(),
        };
        self.drop_subscripts(cell);
        let value = self.arrays.share(value);
        self.push_scanned(value)
    }

    fn pop_array(&mut self, cell: Cell) -> Result<ArrayId> {
        let slot = self.locate(cell)?;
        let array = self.make_array(slot).ok_or_else(|| self.not_an_array(cell, cell.depth))?;
        self.drop_subscripts(cell);
        Ok(array)
    }

    pub(super) fn push_array(&mut self, cell: Cell) -> Result<()> {
        let array = self.pop_array(cell)?;
        let reference = self.arrays.share(Value::Array(array));
        self.push(reference);
        Ok(())
    }

    pub(super) fn contains(&mut self, cell: Cell) -> Result<()> {
        let array = self.pop_array(cell)?;
        let subscript = self.pop();
        let found = self.arrays[array].get(&self.key(&subscript)?).is_some();
        self.push(found.into());
        Ok(())
    }

    pub(super) fn delete(&mut self, cell: Cell) -> Result<()> {
        if cell.depth == 0 {
            let array = self.pop_array(cell)?;
            self.arrays.clear(array);
        } else if let Slot::Element(array, key) = self.locate(cell)? {
            let removed = self.arrays[array].remove(&key);
            self.arrays.release(removed.unwrap_or_default());
            self.drop_subscripts(cell);
        }
        Ok(())
    }

    /// Rebuilds `$0` if a field has changed.
    #[inline]
    pub(super) fn refresh_record(&mut self) -> Result<()> {
        let Some(fields) = self.record.edited_fields() else { return Ok(()) };
        let mut line = std::mem::take(&mut self.scratch);
        line.clear();
        self.join(&mut line, fields, &self.settings.output_separator, &self.settings.conversion_format)?;
        self.usage.allocate(line.len() + fields.len())?;
        self.record.set_rebuilt(&line);
        self.scratch = line;
        Ok(())
    }

    pub(super) fn pop_field_number(&mut self) -> Result<usize> {
        match self.pop_number() as i64 {
            number @ ..0 => fatal(format!("attempt to access field {number}")),
            number => Ok(usize::try_from(number).unwrap_or(usize::MAX)),
        }
    }

    #[inline]
    pub(super) fn push_field(&mut self, number: usize) -> Result<()> {
        let value = if number == 0 {
            self.refresh_record()?;
            self.record.whole()
        } else {
            self.record.field(number, self.usage.meter)?
        };
        match value.string().map_or(0, |text| text.len()) {
            length @ ..LONG_FIELD => self.usage.allocate(length)?,
            // A long one is shared, so its memory counts only once.
            length => {
                self.usage.allocate(self.record.take_unreported())?;
                self.usage.scan(length)?;
            }
        }
        self.push(value);
        Ok(())
    }

    pub(super) fn push_field_count(&mut self) -> Result<()> {
        let count = self.record.count(self.usage.meter)?;
        self.push(count.into());
        Ok(())
    }

    pub(super) fn resize_record(&mut self, count: usize) -> Result<&mut [Value]> {
        self.usage.allocate(count.saturating_sub(self.record.held()).saturating_mul(size_of::<Value>()))?;
        Ok(self.record.resize(count, self.usage.meter)?)
    }

    fn set_field(&mut self, number: usize, value: Value) -> Result<()> {
        if number == 0 {
            self.record.assign(self.text(&value)?, matches!(value, Value::String(_)));
        } else {
            let count = self.record.count(self.usage.meter)?.max(number);
            self.resize_record(count)?[number - 1] = value;
        }
        Ok(())
    }

    /// How many stack values locate `place`.
    pub(super) fn operands(place: Place) -> usize {
        match place {
            Place::Cell(cell) => cell.depth as usize,
            Place::Setting(_) => 0,
            Place::Field => 1,
        }
    }

    /// Reads `place` and leaves its operands for [`Self::store`].
    pub(super) fn fetch(&mut self, place: Place) -> Result<Value> {
        self.stack.extend_from_within(self.stack.len() - Self::operands(place)..);
        match place {
            Place::Cell(Cell { variable, depth: 0 }) => self.push_variable(variable)?,
            Place::Cell(cell) => self.push_element(cell)?,
            Place::Setting(Special::Nf) => self.push_field_count()?,
            Place::Setting(special) => self.push(self.special(special).clone()),
            Place::Field => self.pop_field_number().and_then(|number| self.push_field(number))?,
        }
        Ok(self.pop())
    }

    /// Pops the operands of `place` and writes `value` there.
    #[inline]
    pub fn store(&mut self, place: Place, value: Value) -> Result<()> {
        match place {
            Place::Cell(cell) => self.with_cell(cell, |slot| {
                *slot = value;
                Ok(())
            }),
            Place::Setting(special) => self.configure(special, value),
            Place::Field => self.pop_field_number().and_then(|number| self.set_field(number, value)),
        }
    }

    /// Pops the operands of `place` without writing. In gawk, `sub(/x/, "", $9)` makes `NF` 9 even so.
    pub(super) fn leave_unchanged(&mut self, place: Place) -> Result<()> {
        let Place::Field = place else {
            self.stack.truncate(self.stack.len() - Self::operands(place));
            return Ok(());
        };
        let number = self.pop_field_number()?;
        if number > 0 && number > self.record.count(self.usage.meter)? {
            self.usage.allocate(number.saturating_mul(size_of::<Value>()))?;
            self.record.resize_quietly(number, self.usage.meter)?;
        }
        Ok(())
    }

    /// Takes the right side of an assignment, which is under the operands of its left side.
    #[inline]
    fn take_right_side(&mut self, place: Place) -> Value {
        match Self::operands(place) {
            0 => self.pop(),
            operands => self.stack.remove(self.stack.len() - 1 - operands),
        }
    }

    #[inline]
    pub(super) fn assign(&mut self, place: Place, keep: Keep) -> Result<()> {
        let value = self.take_right_side(place);
        if keep == Keep::Nothing {
            return self.store(place, value);
        }
        self.store(place, value.clone())?;
        self.push(value);
        Ok(())
    }

    pub(super) fn receive(&mut self, place: Place) -> Result<()> {
        match self.take_right_side(place) {
            Value::Unassigned => self.fetch(place).and_then(|_| self.leave_unchanged(place)),
            record => self.store(place, record),
        }
    }

    #[inline]
    fn modify(&mut self, place: Place, keep: Keep, change: impl Fn(f64) -> Result<f64>) -> Result<()> {
        let notation = self.notation;
        let apply = |value: &mut Value| {
            let old = value.number(notation);
            let new = change(old)?;
            *value = Value::Number(new);
            Ok(if keep == Keep::Old { old } else { new })
        };
        let kept = match place {
            Place::Cell(cell) => self.with_cell(cell, apply)?,
            _ => {
                let mut value = self.fetch(place)?;
                let kept = apply(&mut value)?;
                self.store(place, value).map(|()| kept)?
            }
        };
        if keep != Keep::Nothing {
            self.push(Value::Number(kept));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn update(&mut self, place: Place, operator: Arithmetic, keep: Keep) -> Result<()> {
        let right = self.take_right_side(place).number(self.notation);
        self.modify(place, keep, |left| calculate(operator, left, right, "="))
    }

    #[inline]
    pub(super) fn increment(&mut self, place: Place, by: i8, keep: Keep) -> Result<()> {
        self.modify(place, keep, |value| Ok(value + f64::from(by)))
    }

    pub(super) fn append(&mut self, cell: Cell) -> Result<()> {
        let more = self.take_right_side(Place::Cell(cell));
        let more = self.text(&more)?;
        self.stack.extend_from_within(self.stack.len() - cell.depth as usize..);
        let mut text: Str = match self.with_cell(cell, |value| Ok(std::mem::take(value)))? {
            Value::String(text) | Value::Input(text) => text,
            other => self.text(&other)?,
        };
        self.usage.allocate(text.append_cost(more.len()))?;
        text.append(&more);
        self.store(Place::Cell(cell), Value::String(text))
    }
}
