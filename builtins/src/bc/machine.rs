//! Runs compiled code. Calls are frames in a list, so bc's recursion takes memory and no stack.

use std::collections::BTreeMap;
use std::sync::Arc;

use hermitsh_kernel::{Charge, Meter, Metering, Stop};

use super::code::{Binary, IBASE, LAST, Local, Name, Names, OBASE, Op, Place, Routine, SCALE};
use super::number::Number;

const LAST_INDEX: i64 = (1 << 24) - 1;
const FRAME_BYTES: usize = 256;

/// Why the machine hands control back. After any but the last three it can go on.
pub enum Event {
    Text(Vec<u8>),
    /// It needs a number to be pushed.
    Read,
    Warning(String),
    /// Other processes are due a turn.
    Pause,
    Error(String),
    Halt,
    Done,
}

impl From<Stop> for Event {
    fn from(_: Stop) -> Self {
        Self::Halt
    }
}

type Step<T = ()> = Result<T, Event>;

fn error(message: impl Into<String>) -> Event {
    Event::Error(message.into())
}

type Array = BTreeMap<i64, Number>;

/// What a name means now. Scope is dynamic: a call hides the meanings of its locals until it returns.
#[derive(Default)]
struct Meaning {
    value: Number,
    /// An index into the machine's arrays.
    array: Option<usize>,
    function: Option<Arc<Routine>>,
}

enum Binding {
    Value(Number),
    Array(Option<usize>),
}

struct Frame {
    routine: Arc<Routine>,
    next: usize,
    /// The base of its constants, which is `ibase` as it was at the call.
    base: Option<u32>,
    hidden: Vec<(Name, Binding)>,
    own_arrays: Vec<usize>,
}

pub struct Machine {
    pub names: Names,
    meanings: Vec<Meaning>,
    arrays: Vec<Array>,
    free_arrays: Vec<usize>,
    /// `ibase`, `obase` and `scale`.
    settings: [u32; 3],
    stack: Vec<Number>,
    frames: Vec<Frame>,
    meter: Meter,
    /// Covers the frames and every number on the stack, in a variable or in an array.
    charge: Charge,
}

impl Machine {
    pub fn new(meter: &Meter) -> Self {
        let (meanings, arrays, free_arrays, stack, frames) = Default::default();
        let (names, meter, charge) = (Names::new(), meter.clone(), meter.charge());
        Self { names, meanings, arrays, free_arrays, settings: [10, 10, 0], stack, frames, meter, charge }
    }

    /// Defines a function, or makes statements the next thing to run.
    pub fn load(&mut self, routine: Routine) -> Result<(), Stop> {
        self.charge.grow((self.names.count() - self.meanings.len()) * FRAME_BYTES)?;
        self.meanings.resize_with(self.names.count(), Meaning::default);
        if let Some(name) = routine.name {
            self.charge.grow(routine.code.iter().map(|op| size_of::<Op>() + op.gnu_size()).sum())?;
            self.meanings[name].function = Some(routine.into());
        } else {
            self.charge.grow(FRAME_BYTES)?;
            self.frames.push(Frame {
                routine: routine.into(),
                next: 0,
                base: None,
                hidden: vec![],
                own_arrays: vec![],
            });
        }
        Ok(())
    }

    /// The running function and how far into it the machine is, in GNU's words.
    pub fn location(&self) -> String {
        let Some(Frame { routine, next, .. }) = self.frames.last() else { return String::new() };
        let address: usize = routine.code[..*next].iter().map(Op::gnu_size).sum();
        format!("func={}, adr={address}", routine.name.map_or("(main)".into(), |name| self.names.text(name)))
    }

    /// Gives up what was running, after an error.
    pub fn unwind(&mut self) {
        while !self.frames.is_empty() {
            self.leave();
        }
        while !self.stack.is_empty() {
            self.pop();
        }
    }

    pub fn input_base(&self) -> u32 {
        self.frames.last().and_then(|frame| frame.base).unwrap_or(self.settings[IBASE])
    }

    pub fn push(&mut self, number: Number) -> Result<(), Stop> {
        self.charge.grow(number.bytes())?;
        self.meter.spend(number.bytes() / 64)?;
        self.stack.push(number);
        Ok(())
    }

    fn pop(&mut self) -> Number {
        self.stack.pop().inspect(|number| self.charge.shrink(number.bytes())).unwrap_or_default()
    }

    pub fn run(&mut self) -> Event {
        while let Some(frame) = self.frames.last() {
            let (routine, depth) = (frame.routine.clone(), self.frames.len());
            while self.frames.len() == depth {
                let frame = &mut self.frames[depth - 1];
                let Some(op) = routine.code.get(frame.next) else {
                    self.leave();
                    break;
                };
                frame.next += 1;
                match self.execute(op) {
                    Err(event) => return event,
                    Ok(()) if self.meter.is_due(1) => return Event::Pause,
                    Ok(()) => {}
                }
            }
        }
        Event::Done
    }

    fn execute(&mut self, op: &Op) -> Step {
        let result = match op {
            Op::Constant(text) => Number::parse(text, self.input_base(), &self.meter)?,
            Op::Load(place) => self.locate(*place).map(|cell| self.get(cell))?,
            Op::Store(place) => {
                let (value, cell) = (self.pop(), self.locate(*place)?);
                self.push(value.clone())?;
                return self.set(cell, value);
            }
            Op::Step { place, by, gives_new } => {
                let cell = self.locate(*place)?;
                let old = self.get(cell);
                let new = old.add(&(*by).into(), &self.meter)?;
                self.push(if *gives_new { new.clone() } else { old })?;
                return self.set(cell, new);
            }
            Op::Duplicate => self.stack.last().cloned().unwrap_or_default(),
            Op::Binary(operator) => return self.binary(*operator),
            Op::Negate => self.pop().negate(),
            Op::Not => i64::from(self.pop().is_zero()).into(),
            Op::SquareRoot => match self.pop() {
                number if number.is_negative() => return Err(error("Square root of a negative number")),
                number => number.square_root(self.settings[SCALE].into(), &self.meter)?,
            },
            Op::Length => (self.pop().length(&self.meter)? as i64).into(),
            Op::Scale => (self.pop().scale() as i64).into(),
            _ => return self.control(op),
        };
        Ok(self.push(result)?)
    }

    fn control(&mut self, op: &Op) -> Step {
        match op {
            Op::Pop => _ = self.pop(),
            Op::Read => return Err(Event::Read),
            Op::Halt => return Err(Event::Halt),
            Op::Text(text) => return Err(Event::Text(text.clone())),
            Op::Print { newline } => {
                let number = self.pop();
                let mut text = number.to_text(self.settings[OBASE], &self.meter)?;
                text.extend(newline.then_some(b'\n'));
                self.set((LAST, None), number)?;
                return Err(Event::Text(text));
            }
            Op::Jump(target) => self.jump(|_| *target),
            Op::JumpIf(truth, target) => {
                let is_taken = self.pop().is_zero() != *truth;
                self.jump(|next| if is_taken { *target } else { next });
            }
            Op::Call(name, arguments) => self.call(*name, arguments)?,
            _ => {
                let is_void = self.frames.last().is_some_and(|frame| frame.routine.is_void);
                self.leave();
                // The call is known to be a statement, whose value is printed next.
                if is_void {
                    self.pop();
                    self.jump(|next| next + 1);
                }
            }
        }
        Ok(())
    }

    fn jump(&mut self, to: impl FnOnce(usize) -> usize) {
        if let Some(frame) = self.frames.last_mut() {
            frame.next = to(frame.next);
        }
    }

    fn binary(&mut self, operator: Binary) -> Step {
        let (right, left) = (self.pop(), self.pop());
        let (scale, meter, is_fractional) = (self.settings[SCALE].into(), &self.meter, right.scale() > 0);
        let result = match operator {
            Binary::Add => left.add(&right, meter)?,
            Binary::Subtract => left.add(&right.negate(), meter)?,
            Binary::Multiply => left.multiply(&right, scale, meter)?,
            Binary::Divide if right.is_zero() => return Err(error("Divide by zero")),
            Binary::Divide => left.divide(&right, scale, meter)?,
            Binary::Remainder if right.is_zero() => return Err(error("Modulo by zero")),
            Binary::Remainder => left.remainder(&right, scale, meter)?,
            Binary::Power => match right.to_integer(meter)? {
                None => return Err(error("exponent too large in raise")),
                Some(..0) if left.is_zero() => return Err(error("divide by zero")),
                Some(exponent) => left.power(exponent, scale, meter)?,
            },
            Binary::Compare(truths) => {
                i64::from(truths[(left.compare(&right, meter)? as i8 + 1) as usize]).into()
            }
        };
        self.push(result)?;
        if operator == Binary::Power && is_fractional {
            return Err(Event::Warning("non-zero scale in exponent".into()));
        }
        Ok(())
    }

    /// A name and, for an element, its index.
    fn locate(&mut self, place: Place) -> Step<(Name, Option<i64>)> {
        match place {
            Place::Variable(name) => Ok((name, None)),
            Place::Element(name) => match self.pop().to_integer(&self.meter)? {
                Some(index @ 0..=LAST_INDEX) => Ok((name, Some(index))),
                _ => Err(error(format!("Array {} subscript out of bounds.", self.names.text(name)))),
            },
        }
    }

    fn get(&self, (name, index): (Name, Option<i64>)) -> Number {
        let meaning = &self.meanings[name];
        match index {
            Some(index) => {
                meaning.array.and_then(|array| self.arrays[array].get(&index)).cloned().unwrap_or_default()
            }
            None if name < LAST => i64::from(self.settings[name]).into(),
            None => meaning.value.clone(),
        }
    }

    fn set(&mut self, (name, index): (Name, Option<i64>), value: Number) -> Step {
        if name < LAST && index.is_none() {
            return self.configure(name, &value);
        }
        self.charge.grow(value.bytes())?;
        let old = match index {
            Some(index) => {
                let array = self.array(name);
                self.arrays[array].insert(index, value)
            }
            None => Some(std::mem::replace(&mut self.meanings[name].value, value)),
        };
        self.charge.shrink(old.map_or(0, |old| old.bytes()));
        Ok(())
    }

    fn configure(&mut self, name: Name, value: &Number) -> Step {
        let (least, most) = [(2, 36), (2, i32::MAX.into()), (0, i32::MAX.into())][name];
        let wanted =
            value.to_integer(&self.meter)?.unwrap_or(if value.is_negative() { -1 } else { i64::MAX });
        let set = wanted.clamp(least, most);
        self.settings[name] = set as u32;
        let problem = match wanted {
            _ if wanted == set => return Ok(()),
            ..0 => format!("negative {}", self.names.text(name)),
            _ => format!("{} too {}", self.names.text(name), if wanted < set { "small" } else { "large" }),
        };
        Err(Event::Warning(format!("{problem}, set to {set}")))
    }

    fn allocate(&mut self, array: Array) -> usize {
        let index = self.free_arrays.pop().unwrap_or_else(|| {
            self.arrays.push(Array::new());
            self.arrays.len() - 1
        });
        self.arrays[index] = array;
        index
    }

    fn array(&mut self, name: Name) -> usize {
        let array = self.meanings[name].array.unwrap_or_else(|| self.allocate(Array::new()));
        *self.meanings[name].array.insert(array)
    }

    /// Gives a name a new meaning, and returns the old one.
    fn bind(&mut self, name: Name, binding: Binding) -> Binding {
        let meaning = &mut self.meanings[name];
        match binding {
            Binding::Value(value) => Binding::Value(std::mem::replace(&mut meaning.value, value)),
            Binding::Array(array) => Binding::Array(std::mem::replace(&mut meaning.array, array)),
        }
    }

    fn callee(&self, name: Name, arguments: &[Option<Name>]) -> Step<Arc<Routine>> {
        let complaint = |before, after| error(format!("{before} {}{after}", self.names.text(name)));
        let routine =
            self.meanings[name].function.clone().ok_or_else(|| complaint("Function", " not defined."))?;
        let mut pairs = routine.locals.iter().zip(arguments);
        let following = self.frames.last().and_then(|frame| frame.routine.code.get(frame.next));
        if arguments.len() != routine.parameters {
            Err(error("Parameter number mismatch"))
        } else if let Some(((name, _), _)) =
            pairs.find(|((_, kind), array)| (*kind == Local::Variable) == array.is_some())
        {
            Err(error(format!("Parameter type mismatch, parameter {}.", self.names.text(*name))))
        } else if routine.is_void && !matches!(following, Some(Op::Print { newline: true })) {
            Err(complaint("Void function", " has no value."))
        } else {
            Ok(routine)
        }
    }

    fn call(&mut self, name: Name, arguments: &[Option<Name>]) -> Step {
        let routine = self.callee(name, arguments)?;
        self.charge.grow(FRAME_BYTES * (1 + routine.locals.len()))?;
        self.meter.spend(routine.locals.len())?;
        let (mut bindings, mut own_arrays) = (Vec::new(), Vec::new());
        for (position, &(local, kind)) in routine.locals.iter().enumerate().rev() {
            let passed = arguments.get(position).map(|array| array.map(|name| self.array(name)));
            let binding = match (kind, passed) {
                (Local::Variable, Some(_)) => Binding::Value(self.stack.pop().unwrap_or_default()),
                (Local::Variable, None) => {
                    self.charge.grow(Number::default().bytes())?;
                    Binding::Value(Number::default())
                }
                (Local::Reference, Some(array)) => Binding::Array(array),
                (_, passed) => {
                    let copy = passed.flatten().map_or(Ok(Array::new()), |array| self.copy(array))?;
                    own_arrays.push(self.allocate(copy));
                    Binding::Array(own_arrays.last().copied())
                }
            };
            bindings.push((local, binding));
        }
        let hidden = bindings.into_iter().map(|(name, binding)| (name, self.bind(name, binding))).collect();
        self.frames.push(Frame { routine, next: 0, base: Some(self.settings[IBASE]), hidden, own_arrays });
        Ok(())
    }

    fn copy(&mut self, array: usize) -> Result<Array, Stop> {
        let copy = |(&index, number): (&i64, &Number)| {
            self.charge.grow(number.bytes())?;
            self.meter.spend(number.bytes() / 64).map(|()| (index, number.clone()))
        };
        self.arrays[array].iter().map(copy).collect()
    }

    fn leave(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        let mut freed = FRAME_BYTES * (1 + frame.hidden.len());
        for (name, binding) in frame.hidden.into_iter().rev() {
            if let Binding::Value(local) = self.bind(name, binding) {
                freed += local.bytes();
            }
        }
        for array in frame.own_arrays {
            freed += std::mem::take(&mut self.arrays[array]).values().map(Number::bytes).sum::<usize>();
            self.free_arrays.push(array);
        }
        self.charge.shrink(freed);
    }
}
