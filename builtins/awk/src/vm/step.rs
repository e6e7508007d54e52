//! The dispatch loop, with arithmetic and comparison.

use std::cmp::Ordering;

use super::{Machine, Pause, Result, fatal};
use crate::code::{Address, Op};
use crate::names::{Builtin, Special};
use crate::number;
use crate::reader::{Next, Reader};
use crate::syntax::ast::{Arithmetic, Comparison};
use crate::value::Value;

impl Machine<'_> {
    /// Runs until the driver is needed. Every loop has a jump or a call, so the simple instructions are not counted.
    pub fn run(&mut self) -> Result<Pause> {
        let program = self.program;
        macro_rules! step {
            ($transfer:expr) => {{
                $transfer;
                if self.usage.step() {
                    return Ok(Pause::Tick);
                }
            }};
        }
        loop {
            let op = &program.code[self.pc];
            self.pc += 1;
            match *op {
                Op::Number(value) => self.push(Value::Number(value)),
                Op::String(index) => {
                    self.push_scanned(Value::String(program.strings[index as usize].clone()))?
                }
                Op::Regex(index) => self.push(Value::Regex(index)),
                Op::Unassigned => self.push(Value::Unassigned),
                Op::Pop => drop(self.pop()),
                Op::Duplicate => self.push(self.peek(0).clone()),
                Op::Variable(variable) => self.push_variable(variable)?,
                Op::Element(cell) => self.push_element(cell)?,
                Op::FieldCount => self.push_field_count()?,
                Op::Field => self.pop_field_number().and_then(|number| self.push_field(number))?,
                Op::FieldAt(number) => self.push_field(number as usize)?,
                Op::Argument(cell, may_become_array) => self.push_argument(cell, may_become_array)?,
                Op::Array(cell) => self.push_array(cell)?,
                Op::Subscript(count) => self.concatenate(count, true)?,
                Op::Contains(cell) => self.contains(cell)?,
                Op::Delete(cell) => self.delete(cell)?,
                Op::HasVariable => self.has_variable()?,
                Op::FindFunction(must_exist) => self.look_up_function(must_exist)?,

                Op::Assign(place, keep) => self.assign(place, keep)?,
                Op::Update(place, operator, keep) => self.update(place, operator, keep)?,
                Op::Increment(place, by, keep) => self.increment(place, by, keep)?,
                Op::Receive(place) => self.receive(place)?,
                Op::Append(cell) => self.append(cell)?,
                Op::Substitute(place, global) => step!(self.substitute(place, global)?),

                Op::Arithmetic(operator) => {
                    let right = self.pop_number();
                    self.map_top(|left| calculate(operator, left, right, ""))?;
                }
                Op::ArithmeticWith(operator, right) => {
                    self.map_top(|left| calculate(operator, left, right, ""))?
                }
                Op::Negate => self.map_top(|value| Ok(-value))?,
                Op::Plus => self.map_top(Ok)?,
                Op::Not => {
                    let truth = self.pop().is_true(self.notation);
                    self.push((!truth).into());
                }
                Op::Concat(count) => self.concatenate(count, false)?,
                Op::Compare(comparison) => self.compare(comparison).map(|truth| self.push(truth.into()))?,
                Op::Match => step!(self.match_operands()?),
                Op::MatchRecord(regex) => self.match_record(regex)?,

                Op::Jump(target) => step!(self.pc = target as usize),
                Op::JumpIf(wanted, target) => {
                    if self.pop().is_true(self.notation) == wanted {
                        step!(self.pc = target as usize);
                    }
                }
                Op::JumpIfCompare(comparison, wanted, target) => {
                    if self.compare(comparison)? == wanted {
                        step!(self.pc = target as usize);
                    }
                }

                Op::Builtin(builtin, count) => step!(self.builtin(builtin, count as usize)?),
                Op::Call { function, arguments } => step!(self.call(function, arguments)?),
                Op::CallIndirect { arguments } => step!(self.call_indirect(arguments)?),
                Op::Return => step!(self.finish_call()),

                Op::List(listing) => self.list(listing)?,
                Op::Sort => step!(self.sort()?),
                Op::NextKey(end) => self.next_key(end),
                Op::Stringify => self.stringify(),
                Op::EndList => self.end_lists(self.lists.len() - 1),
                Op::StoreList => self.store_list()?,

                Op::Print { formatted, arguments } => {
                    let mut output = std::mem::take(&mut self.output);
                    let outcome = self.print(&mut output, formatted, arguments);
                    self.output = output;
                    step!(outcome?);
                }
                Op::Read { to_record, at_end } => {
                    if !self.read(to_record, at_end)? {
                        self.pc -= 1;
                        return Ok(Pause::NeedsInput);
                    }
                }
                Op::Next => step!(self.next_record("next")?),
                Op::NextFile => {
                    self.input = Reader::default();
                    step!(self.next_record("nextfile")?);
                }
                Op::Exit(has_status) => {
                    if !self.exit(has_status) {
                        return Ok(Pause::Done);
                    }
                }
                Op::Halt => return Ok(Pause::Done),
                Op::Io(io) => return Ok(Pause::Io(io)),
            }
        }
    }

    #[inline]
    pub fn pop_number(&mut self) -> f64 {
        match self.stack.pop() {
            Some(Value::Number(value)) => value,
            other => other.map_or(0.0, |value| value.number(self.notation)),
        }
    }

    /// Replaces the top value with a function of its number.
    #[inline]
    fn map_top(&mut self, function: impl FnOnce(f64) -> Result<f64>) -> Result<()> {
        match self.stack.last_mut() {
            Some(Value::Number(value)) => *value = function(*value)?,
            Some(other) => *other = Value::Number(function(other.number(self.notation))?),
            None => {}
        }
        Ok(())
    }

    fn concatenate(&mut self, count: u32, is_subscript: bool) -> Result<()> {
        let first = self.stack.len() - count as usize;
        let text = self.build(|machine, out| {
            let separator = if is_subscript { &*machine.settings.subscript_separator } else { b"" };
            machine.join(out, &machine.stack[first..], separator, &machine.settings.conversion_format)
        })?;
        self.stack.truncate(first);
        self.push(Value::String(text));
        Ok(())
    }

    #[inline]
    fn compare(&mut self, comparison: Comparison) -> Result<bool> {
        let ordering = match (self.peek(1), self.peek(0)) {
            (Value::Number(left), Value::Number(right)) => left.partial_cmp(right),
            (left, right) => self.order(left, right)?,
        };
        self.stack.truncate(self.stack.len() - 2);
        Ok(ordering.map_or(comparison == Comparison::NotEqual, |ordering| match comparison {
            Comparison::Less => ordering.is_lt(),
            Comparison::LessOrEqual => ordering.is_le(),
            Comparison::Equal => ordering.is_eq(),
            Comparison::NotEqual => ordering.is_ne(),
            Comparison::GreaterOrEqual => ordering.is_ge(),
            Comparison::Greater => ordering.is_gt(),
        }))
    }

    fn order(&self, left: &Value, right: &Value) -> Result<Option<Ordering>> {
        if let Some(right) = right.numeric(self.notation)
            && let Some(left) = left.numeric(self.notation)
        {
            return Ok(left.partial_cmp(&right));
        }
        Ok(Some(match (left.string(), right.string()) {
            (Some(left), Some(right)) if !self.settings.ignore_case => left.cmp(right),
            _ => self.folded(self.text(left)?).cmp(&self.folded(self.text(right)?)),
        }))
    }

    /// Answers false if more input is needed first.
    #[inline]
    fn read(&mut self, to_record: bool, at_end: Address) -> Result<bool> {
        let (text, terminator) = match self.input.next(&self.settings.terminator, self.usage.meter)? {
            Next::Record { text, terminator } => (text, terminator),
            Next::NeedsInput => return Ok(false),
            Next::End => {
                self.pc = at_end as usize;
                return Ok(true);
            }
        };
        self.usage.allocate(text.len())?;
        if self.stack[Special::Rt as usize].string().is_none_or(|previous| !previous.iter().eq(terminator)) {
            self.stack[Special::Rt as usize] = Value::String(terminator.into());
        }
        if to_record {
            self.record.load(text);
        } else {
            self.stack.push(Value::Input(text.into()));
        }
        for counter in [Special::Nr, Special::Fnr] {
            self.set_special(counter, Value::Number(self.special(counter).number(self.notation) + 1.0));
        }
        Ok(true)
    }

    fn builtin(&mut self, builtin: Builtin, count: usize) -> Result<()> {
        let first = self.stack.len() - count;
        let result = match builtin {
            Builtin::Length => self.length()?,
            Builtin::Substr => self.substr(first)?,
            Builtin::Index => self.index()?,
            Builtin::Tolower | Builtin::Toupper => self.change_case(builtin == Builtin::Toupper)?,
            Builtin::Sprintf => Value::String(self.build(|machine, out| {
                machine.format(out, &machine.text(&machine.stack[first])?, &machine.stack[first + 1..])
            })?),
            Builtin::Split | Builtin::Patsplit => self.split(builtin, first)?,
            Builtin::Match => self.locate_match(first)?,
            Builtin::Gensub => self.gensub(first)?,
            Builtin::IsArray => self.real_array(self.peek(0)).is_some().into(),
            Builtin::Mkbool => Value::Bool(self.peek(0).is_true(self.notation)),
            // With no catalogue of messages, each is its own translation.
            Builtin::Dcgettext => Value::String(self.text(&self.stack[first])?),
            Builtin::Dcngettext => {
                let is_plural = self.stack[first + 2].number(self.notation).trunc() != 1.0;
                Value::String(self.text(&self.stack[first + usize::from(is_plural)])?)
            }
            Builtin::Typeof => self.type_name().into(),
            _ => Value::Number(self.math(builtin, first)?),
        };
        self.truncate(first);
        self.push(result);
        Ok(())
    }
}

/// `suffix` is `=` in an assignment, for the message.
#[inline]
pub fn calculate(operator: Arithmetic, left: f64, right: f64, suffix: &str) -> Result<f64> {
    Ok(match operator {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide | Arithmetic::Remainder if right == 0.0 => {
            return division_by_zero(operator, suffix);
        }
        Arithmetic::Divide => left / right,
        // `fmod` takes many times longer than an integer division.
        Arithmetic::Remainder => match (number::integer(left), number::integer(right)) {
            (Some(left @ 1..), Some(right)) => (left % right) as f64,
            _ => left % right,
        },
        Arithmetic::Power => match number::integer(right).map(i32::try_from) {
            Some(Ok(exponent)) => left.powi(exponent),
            _ => left.powf(right),
        },
    })
}

#[cold]
fn division_by_zero(operator: Arithmetic, suffix: &str) -> Result<f64> {
    match (operator, suffix) {
        (Arithmetic::Divide, "") => fatal("division by zero attempted"),
        (Arithmetic::Divide, _) => fatal("division by zero attempted in `/='"),
        _ => fatal(format!("division by zero attempted in `%{suffix}'")),
    }
}
