//! The machine: a synchronous loop over bytecode that pauses whenever it needs the outside world.
//!
//! One stack holds the globals, then each call's parameters and operands. Calls push frames on the
//! heap, so a program's recursion never becomes ours.

mod calls;
mod cells;
mod format;
mod lists;
mod math;
mod random;
mod regexes;
mod settings;
mod step;
mod strings;
mod tables;
mod usage;

use std::task::Poll;

use hermitsh_engines::Stop;

use super::array::Arrays;
use super::charset::Charset;
use super::code::{Bytecode, Io, Op, Place};
use super::names::Special;
use super::number::{self, Notation};
use super::pattern::{PatternError, Patterns};
use super::reader::{Next, Reader};
use super::record::Record;
use super::string::Str;
use super::syntax::Line;
use super::syntax::ast::Var;
use super::value::Value;
pub use usage::Usage;

/// Why the machine handed control back.
pub enum Pause {
    /// It has run for a while, or has output or warnings waiting.
    Tick,
    /// [`Machine::input`] holds no whole record.
    NeedsInput,
    Io(Io),
    Done,
}

/// What ends a program early.
pub enum Fault {
    Fatal(String),
    /// The process is ending, or its output has failed.
    Kernel(hermitsh_kernel::Error),
}

impl From<hermitsh_kernel::Error> for Fault {
    fn from(error: hermitsh_kernel::Error) -> Self {
        Self::Kernel(error)
    }
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Self {
        Self::Kernel(stop.into())
    }
}

impl From<PatternError> for Fault {
    fn from(error: PatternError) -> Self {
        match error {
            PatternError::Invalid(message) => Self::Fatal(format!("invalid regexp: {message}")),
            PatternError::Stop => Stop.into(),
        }
    }
}

pub type Result<T> = std::result::Result<T, Fault>;

pub fn fatal<T>(message: impl Into<String>) -> Result<T> {
    Err(Fault::Fatal(message.into()))
}

pub struct Machine<'a> {
    program: &'a Bytecode,
    /// The next instruction.
    pc: usize,
    stack: Vec<Value>,
    /// Where the running function's parameters begin.
    base: usize,
    frames: Vec<calls::Frame>,
    lists: Vec<lists::List>,
    pub arrays: Arrays,
    record: Record,
    patterns: Patterns,
    charset: Charset,
    pub notation: Notation,
    settings: settings::Settings,
    /// Whether `LINT` was ever turned on. Its warnings are not given.
    pub wants_lint: bool,
    scratch: Vec<u8>,
    pub random: random::Random,
    pub usage: Usage<'a>,
    /// The current file of the main input.
    pub input: Reader,
    /// What is waiting to go to standard output.
    pub output: Vec<u8>,
    pub warnings: Vec<String>,
    pub status: i32,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Bytecode, patterns: Patterns, notation: Notation, usage: Usage<'a>) -> Self {
        let mut machine = Self {
            program,
            pc: 0,
            stack: vec![Value::Unset; program.globals.len()],
            base: 0,
            frames: Vec::new(),
            lists: Vec::new(),
            arrays: Arrays::default(),
            record: Record::unread(),
            charset: patterns.charset,
            patterns,
            notation,
            settings: settings::Settings::default(),
            wants_lint: false,
            scratch: Vec::new(),
            random: random::Random::default(),
            usage,
            input: Reader::default(),
            output: Vec::new(),
            warnings: Vec::new(),
            status: 0,
        };
        machine.predefine();
        machine
    }

    /// The source line of the latest instruction, unless none of the program has run.
    pub fn line(&self) -> Option<Line> {
        let latest = self.pc.checked_sub(1)?;
        let is_first_file = matches!(self.program.code[latest], Op::Io(Io::OpenFile | Io::CheckFile))
            && !self.special(Special::Nr).is_true(self.notation);
        (!is_first_file || self.program.next_record > 0).then(|| self.program.lines[latest])
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        self.stack.push(value);
    }

    #[inline]
    pub fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or_default()
    }

    #[inline]
    pub fn pop_text(&mut self) -> Result<Str> {
        match self.pop() {
            Value::String(text) | Value::Input(text) => Ok(text),
            other => self.text(&other),
        }
    }

    /// The value `depth` places below the top.
    #[inline]
    pub fn peek(&self, depth: usize) -> &Value {
        &self.stack[self.stack.len() - 1 - depth]
    }

    /// Drops everything above the first `length` values.
    fn truncate(&mut self, length: usize) {
        while self.stack.len() > length {
            let value = self.pop();
            self.arrays.release(value);
        }
    }

    pub fn special(&self, special: Special) -> &Value {
        &self.stack[special as usize]
    }

    /// Sets a predefined variable that is not a setting.
    #[inline]
    pub fn set_special(&mut self, special: Special, value: Value) {
        self.stack[special as usize] = value;
    }

    pub fn warn(&mut self, message: String) {
        self.warnings.push(message);
        self.usage.pause_soon();
    }

    /// A value as a string, through `CONVFMT`.
    #[inline]
    pub fn text(&self, value: &Value) -> Result<Str> {
        match value {
            Value::String(text) | Value::Input(text) => Ok(text.clone()),
            Value::Unset | Value::Unassigned | Value::Array(_) => Ok(Str::default()),
            Value::Bool(truth) => Ok(if *truth { "1" } else { "0" }.into()),
            Value::Regex(regex) => Ok(self.patterns.source(*regex).clone()),
            Value::Number(value) => {
                if let Some(integer) = number::integer(*value) {
                    return Ok(number::spell(integer, &mut [0; 20]).into());
                }
                let mut text = Vec::new();
                self.write_number(&mut text, *value, &self.settings.conversion_format)?;
                Ok(text.into())
            }
        }
    }

    /// Appends a value, with `format` for a number that is not an integer.
    #[inline]
    fn write_value(&self, out: &mut Vec<u8>, value: &Value, format: &[u8]) -> Result<()> {
        match value {
            Value::String(text) | Value::Input(text) => self.usage.extend(out, text)?,
            Value::Number(value) => self.write_number(out, *value, format)?,
            Value::Regex(regex) => self.usage.extend(out, self.patterns.source(*regex))?,
            Value::Bool(truth) => out.push(b'0' + u8::from(*truth)),
            Value::Unset | Value::Unassigned | Value::Array(_) => {}
        }
        Ok(())
    }

    /// Appends values with `separator` between them.
    #[inline]
    fn join(&self, out: &mut Vec<u8>, values: &[Value], separator: &[u8], format: &[u8]) -> Result<()> {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.usage.extend(out, separator)?;
            }
            self.write_value(out, value, format)?;
        }
        Ok(())
    }

    /// Makes a string of what `write` puts in a reused buffer.
    #[inline]
    fn build(&mut self, write: impl FnOnce(&Self, &mut Vec<u8>) -> Result<()>) -> Result<Str> {
        let mut buffer = std::mem::take(&mut self.scratch);
        buffer.clear();
        write(self, &mut buffer)?;
        self.usage.allocate(buffer.len())?;
        if buffer.len() > usage::LARGE {
            return Ok(buffer.into());
        }
        let text = buffer[..].into();
        self.scratch = buffer;
        Ok(text)
    }

    /// Pops the arguments of `print` or `printf` and appends what it prints.
    pub fn print(&mut self, out: &mut Vec<u8>, formatted: bool, arguments: u32) -> Result<()> {
        let (first, before) = (self.stack.len() - arguments as usize, out.len());
        let settings = &self.settings;
        match &self.stack[first..] {
            [format, values @ ..] if formatted => {
                self.format(out, &self.text(format)?, values).inspect_err(|_| out.truncate(before))?;
            }
            [] => return fatal("printf: no arguments"),
            values => {
                self.join(out, values, &settings.output_separator, &settings.output_format)?;
                self.usage.extend(out, &settings.output_terminator)?;
            }
        }
        self.stack.truncate(first);
        self.usage.scan(out.len() - before)
    }

    /// Takes the next record from a redirection, unless more input is needed, and sets `RT`.
    pub fn read_from(&mut self, reader: &mut Reader) -> Result<Poll<Option<Value>>> {
        Ok(match reader.next(&self.settings.terminator, self.usage.meter)? {
            Next::Record { text, terminator } => {
                self.usage.allocate(text.len())?;
                self.set_special(Special::Rt, Value::String(terminator.into()));
                Poll::Ready(Some(Value::Input(text.into())))
            }
            Next::NeedsInput => Poll::Pending,
            Next::End => Poll::Ready(None),
        })
    }

    /// Assigns a global variable from the command line. One that the program cannot read is skipped.
    pub fn assign_global(&mut self, name: &str, value: Value) -> Result<()> {
        let Some(slot) = self.program.globals.find(name) else { return Ok(()) };
        self.store(Place::of(Var::Global(slot)), value)
    }

    /// A global variable's value, if the program or its command line names it.
    pub fn global(&self, name: &str) -> Option<&Value> {
        Some(&self.stack[self.program.globals.find(name)? as usize])
    }

    /// The memory that the program's data takes now, and how many values that is.
    pub fn footprint(&self) -> Result<(usize, usize)> {
        let mut bytes = self.stack.iter().map(Value::footprint).sum::<usize>()
            + self.stack.capacity() * size_of::<Value>()
            + self.frames.capacity() * size_of::<calls::Frame>()
            + self.lists.iter().map(lists::List::footprint).sum::<usize>()
            + self.patterns.added_bytes
            + self.record.footprint()
            + self.input.footprint();
        for array in self.arrays.footprints() {
            self.usage.meter.spend(array / 256)?;
            bytes += array + size_of::<super::array::Array>();
        }
        Ok((bytes, self.stack.len() + self.frames.len() + self.arrays.population() + self.record.held()))
    }
}
