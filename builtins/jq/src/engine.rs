//! Running a compiled filter: our values as jaq sees them, and what a filter can ask of its command.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::ops;

use hermitsh_engines::Stop;
use hermitsh_engines::time::TimeZone;
use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::data::HasLut;
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Ctx, DataT, Error, Filter, Lut, ValR, ValT, ValX, Vars};

use super::library::RegexCache;
use super::library::direct::Direct;
use super::value::{Fallible, Fault, List, Object, Text, Value};
use super::{budget, json};

/// The command that runs a filter. Its methods may [wait](budget::wait).
pub trait Host {
    /// Takes a result.
    fn output(&mut self, value: Value) -> Fallible<()>;
    /// Takes text for standard error.
    fn report(&mut self, text: &[u8]) -> Fallible<()>;
    /// The next input, if there is one.
    fn input(&mut self) -> Fallible<Option<Value>>;
    /// Answers a question about the world outside the filter.
    fn ask(&mut self, question: Question) -> Fallible;
    fn time_zone(&self) -> TimeZone;
}

pub enum Question {
    Environment,
    Now,
    Filename,
    /// The directories that modules are looked for in.
    SearchList,
    /// The directory of the program.
    Origin,
    LineNumber,
    /// What is in a file. For a module, that is its metadata.
    File(Text),
    /// What a native of an extension to the library asks, in a form that its command chooses.
    Extension(Value),
}

/// How an evaluation ended.
pub enum Outcome {
    Finished,
    Failed(Value),
    Halted(i32),
}

pub struct CompiledFilter {
    filter: Filter<Jq>,
    pub constants: Vec<Value>,
    pub directs: Vec<Direct>,
    pub regexes: RefCell<RegexCache>,
}

impl CompiledFilter {
    pub fn new(filter: Filter<Jq>, constants: Vec<Value>, directs: Vec<Direct>) -> Self {
        Self { filter, constants, directs, regexes: RefCell::default() }
    }

    /// Evaluates the filter on one input. Call it inside [`budget::BatchedCharge::run_on_fiber`].
    pub fn run(&self, input: Value, host: &RefCell<impl Host>) -> Result<Outcome, Stop> {
        let context = Context { program: self, host };
        let results = self.filter.id.run((Ctx::<Jq>::new(&context, Vars::new([])), input));
        for result in results {
            budget::spend(1)?;
            return Ok(match result.map(|value| host.borrow_mut().output(value)) {
                Ok(Ok(())) => continue,
                Ok(Err(Fault(error))) => Outcome::Failed(error),
                Err(exception) => match exception.get_err().map_err(jaq_core::Exn::get_halt) {
                    Ok(error) => Outcome::Failed(error.into_val()),
                    Err(Ok(status)) => Outcome::Halted(status),
                    Err(Err(_)) => Outcome::Failed("break".into()),
                },
            });
        }
        Ok(Outcome::Finished)
    }
}

/// The types that jaq runs our filters with.
pub struct Jq;

/// What natives can reach.
pub struct Context<'a> {
    pub program: &'a CompiledFilter,
    pub host: &'a RefCell<dyn Host + 'a>,
}

impl DataT for Jq {
    type V<'a> = Value;
    type Data<'a> = &'a Context<'a>;
}

impl<'a> HasLut<'a, Jq> for &'a Context<'a> {
    fn lut(&self) -> &'a Lut<Jq> {
        &self.program.filter.lut
    }
}

impl From<Fault> for Error<Value> {
    fn from(Fault(value): Fault) -> Self {
        Self::new(value)
    }
}

/// What `select` makes of each child of a container, by position.
pub fn each_child<T: 'static>(
    value: Value,
    select: fn(&Value, usize) -> T,
) -> BoxIter<'static, ValR<T, Value>> {
    match value.child_count() {
        // Ending early after a stop matters, because `.[]?` would swallow an error for each child.
        Ok(count) => {
            Box::new((0..count).map_while(move |i| budget::spend(1).ok().map(|()| Ok(select(&value, i)))))
        }
        Err(fault) => box_once(Err(fault.into())),
    }
}

impl ValT for Value {
    /// Lowering writes `null`, `true` and `false` as numbers too, jaq having no terms for them.
    fn from_num(text: &str) -> ValR<Self> {
        json::word(text.as_bytes()).map_err(|_| Error::str(text))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> ValR<Self> {
        let entries = entries.into_iter().map(|(key, value)| match key {
            Self::String(key) => Ok((key, value)),
            _ => Err(Fault::new(format!("Cannot use {} as object key", key.describe()))),
        });
        Ok(Object::from_entries(List::gather(entries)?).map_err(Fault::from)?.into())
    }

    fn key_values(self) -> BoxIter<'static, ValR<(Self, Self), Self>> {
        each_child(self, |value, i| (value.key_at(i), value.child(i).cloned().into()))
    }

    fn values(self) -> BoxIter<'static, ValR<Self>> {
        each_child(self, |value, i| value.child(i).cloned().into())
    }

    fn index(self, key: &Self) -> ValR<Self> {
        Ok(Self::index(&self, key)?)
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        ValT::index(self, &(range.start.cloned()..range.end.cloned()).into())
    }

    // jaq's updates differ from jq's, so lowering makes none and the next three are never called.

    fn map_values<'a, I>(self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        Err(Error::path_expr(self).into())
    }

    fn map_index<'a, I>(self, _: &Self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        Err(Error::path_expr(self).into())
    }

    fn map_range<'a, I>(self, _: Range<&Self>, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        Err(Error::path_expr(self).into())
    }

    fn as_bool(&self) -> bool {
        self.is_truthy()
    }

    fn into_string(self) -> Self {
        self.to_text().ok().into()
    }
}

impl From<Range<Self>> for Value {
    fn from(range: Range<Self>) -> Self {
        Self::slice_key(range.start.into(), range.end.into())
    }
}

impl FromIterator<Self> for Value {
    /// After a stop, the result is never seen.
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        List::collect(items).ok().into()
    }
}

/// jaq compares only where one side is a scalar.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.is_identical(other)
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.compare_shallow(other))
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident => $ours:ident,)*) => {
        $(impl ops::$operator for Value {
            type Output = ValR<Self>;

            fn $method(self, other: Self) -> ValR<Self> {
                Ok(self.$ours(other)?)
            }
        })*
    };
}

operators! {
    Add::add => plus,
    Sub::sub => minus,
    Mul::mul => times,
    Div::div => divided_by,
    Rem::rem => modulo,
}

impl ops::Neg for Value {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        Ok(self.negate()?)
    }
}
