//! How values and filters reach the meter.
//!
//! jaq hands no context to a value's operators, and nothing does to `Drop`. So all work on values happens
//! inside [`BatchedCharge::run`], which lends the meter to the thread for that synchronous stretch. Values add
//! to a thread-local count as they are allocated and take from it as they are freed, and the stretch's
//! net growth is then moved to the process's hold. Nothing carries over from one stretch to the next.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::time::Duration;

use hermitsh_kernel::{Charge, Meter, Metering, Stop};

/// The units of work that pass between two calls to the meter.
const BATCH: usize = 256;
/// The memory that is asked for beyond the need, so that small allocations seldom ask.
const HEADROOM: usize = 16 * 1024;
/// The stack that jaq takes to compile or run one level of a filter's nesting.
const LEVEL_BYTES: usize = if cfg!(debug_assertions) { 8 * 1024 } else { 1024 };

struct Gauge {
    /// Bytes allocated less bytes freed, in this stretch.
    growth: Cell<isize>,
    /// The growth that the meter has agreed to.
    admitted: Cell<isize>,
    /// Work that the meter has not been told of.
    work: Cell<usize>,
    stopped: Cell<bool>,
    /// What the running evaluation may be given up for, and what it has been given up for.
    movable: Cell<Option<Excess>>,
    excess: Cell<Option<Excess>>,
    /// How long past its turn it may run before that is an excess.
    patience: Cell<Duration>,
}

/// Why an evaluation is given up, to be repeated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    /// It keeps others waiting.
    Time,
    /// It needs a larger stack. One that may be given up for this may also be for its time.
    Stack,
}

thread_local! {
    static GAUGE: Gauge = const {
        Gauge { growth: Cell::new(0), admitted: Cell::new(0), work: Cell::new(0), stopped: Cell::new(false), movable: Cell::new(None), excess: Cell::new(None), patience: Cell::new(Duration::ZERO) }
    };
    static METER: RefCell<Option<Meter>> = const { RefCell::new(None) };
}

/// The memory that one command's values hold.
pub struct BatchedCharge {
    meter: Meter,
    charge: Charge,
}

/// Takes the meter back from the thread, even on a panic.
struct Loan;

impl Drop for Loan {
    fn drop(&mut self) {
        METER.set(None);
        GAUGE.with(|gauge| {
            gauge.stopped.set(false);
            gauge.movable.set(None);
            gauge.excess.set(None);
        });
    }
}

impl BatchedCharge {
    pub fn new(meter: &Meter) -> Self {
        Self { meter: meter.clone(), charge: meter.charge() }
    }

    /// Runs `work` under the meter. If the meter stopped it, whatever it made of that is discarded.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, Stop> {
        let _loan = Loan;
        METER.set(Some(self.meter.clone()));
        GAUGE.with(|gauge| {
            gauge.growth.set(0);
            gauge.admitted.set(0);
        });
        let result = work();
        check()?;
        self.charge.set(self.charge.bytes().saturating_add_signed(GAUGE.with(|gauge| gauge.growth.get())))?;
        Ok(result)
    }
}

/// Runs an evaluation that may be given up for `movable`. That unwinds it as a stop does, and goes no further.
pub fn attempt<T>(
    movable: Option<Excess>,
    patience: Duration,
    evaluate: impl FnOnce() -> T,
) -> Result<T, Excess> {
    GAUGE.with(|gauge| {
        gauge.movable.set(movable);
        gauge.patience.set(patience);
    });
    let result = evaluate();
    GAUGE.with(|gauge| {
        gauge.movable.set(None);
        gauge.excess.take().inspect(|_| gauge.stopped.set(false)).map_or(Ok(result), Err)
    })
}

#[inline]
fn give_up_if(excess: Excess, is_so: fn(&Meter) -> bool) -> Result<(), Stop> {
    let movable =
        GAUGE.with(|gauge| gauge.movable.get()).is_some_and(|most| most == Excess::Stack || most == excess);
    if movable && METER.with_borrow(|meter| meter.as_ref().is_some_and(is_so)) {
        GAUGE.with(|gauge| gauge.excess.set(Some(excess)));
        return Err(stop());
    }
    Ok(())
}

/// Asks the meter. Its first refusal is the answer to everything after.
pub fn consult<T, E: From<Stop>>(ask: impl FnOnce(&dyn Metering) -> Result<T, E>) -> Result<T, E> {
    check()?;
    METER.with_borrow(|meter| {
        let meter = meter.as_ref().map_or(&hermitsh_engines::Unmetered as &dyn Metering, |meter| meter);
        ask(meter).inspect_err(|_| {
            // A meter that has stopped refuses all work, which tells a stop from any other failure.
            if meter.spend(usize::MAX).is_err() {
                stop();
            }
        })
    })
}

/// Records that the process has been stopped.
pub fn stop() -> Stop {
    GAUGE.with(|gauge| {
        gauge.stopped.set(true);
        gauge.work.set(BATCH);
    });
    Stop
}

/// Fails if the meter has stopped this stretch.
#[inline]
pub fn check() -> Result<(), Stop> {
    if GAUGE.with(|gauge| gauge.stopped.get()) { Err(Stop) } else { Ok(()) }
}

/// Counts work that cannot be interrupted, for the next [`spend`] to pay.
#[inline]
pub fn note_work(work: usize) {
    GAUGE.with(|gauge| gauge.work.set(gauge.work.get().saturating_add(work)));
}

#[inline]
pub fn spend(work: usize) -> Result<(), Stop> {
    note_work(work);
    if GAUGE.with(|gauge| gauge.work.get()) < BATCH { Ok(()) } else { settle() }
}

#[cold]
fn settle() -> Result<(), Stop> {
    consult(|meter| meter.spend(GAUGE.with(|gauge| gauge.work.take())))?;
    give_up_if(Excess::Time, |meter| meter.is_overdue(GAUGE.with(|gauge| gauge.patience.get())))?;
    ask_for(0)
}

/// Checks that `bytes` more would fit, and counts the work of filling them.
#[inline]
pub fn admit(bytes: usize) -> Result<(), Stop> {
    ask_for(bytes)?;
    spend(1 + bytes / 64)
}

#[inline]
fn ask_for(bytes: usize) -> Result<(), Stop> {
    GAUGE.with(|gauge| {
        let wanted = gauge.growth.get().saturating_add_unsigned(bytes);
        if wanted > gauge.admitted.get() {
            let wanted = wanted.saturating_add_unsigned(HEADROOM);
            consult(|meter| meter.admit(wanted.unsigned_abs()))?;
            gauge.admitted.set(wanted);
        }
        Ok(())
    })
}

/// Counts memory that has been allocated. The next [`spend`] or [`admit`] fails if it is too much.
#[inline]
pub fn charge(bytes: usize) {
    GAUGE.with(|gauge| gauge.growth.set(gauge.growth.get().wrapping_add_unsigned(bytes)));
    note_work(bytes / 64);
}

#[inline]
pub fn refund(bytes: usize) {
    GAUGE.with(|gauge| gauge.growth.set(gauge.growth.get().wrapping_sub_unsigned(bytes)));
}

/// Counts a step, and checks that the stack has room for another level.
#[inline]
pub fn descend() -> Result<(), Stop> {
    spend(1)?;
    give_up_if(Excess::Stack, Meter::is_stack_low)?;
    consult(|meter| meter.descend())
}

/// Checks that the stack has room for `levels` of code that does not check it, by going that deep.
#[inline(never)]
pub fn reserve_stack(levels: usize) -> Result<(), Stop> {
    descend()?;
    let frame = [0_u8; LEVEL_BYTES];
    black_box(&frame);
    let result = if levels == 0 { Ok(()) } else { reserve_stack(levels - 1) };
    black_box(&frame);
    result
}
