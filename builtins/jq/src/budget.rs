//! How values and filters reach the meter, and how they pause.
//!
//! jaq hands no context to a value's operators, and nothing does to `Drop`. So all work on values happens
//! inside [`BatchedCharge::run`] or [`BatchedCharge::run_on_fiber`], which lend the meter to the thread. Values
//! add to a thread-local gauge as they are allocated and take from it as they are freed, and at the end the net
//! growth is added to the charge.
//!
//! On a fiber, [`wait`] and anything that spends can pause, and may go on in another thread. So a pause takes
//! the loan off the thread and puts it back afterwards, and the thread-locals are touched only in functions that
//! are never inlined, as [`fiber`] requires.

use std::cell::{Cell, RefCell};

use hermitsh_kernel::{Charge, Meter, Metering, Stop, fiber};

/// The units of work that pass between two calls to the meter.
const BATCH: usize = 256;
/// The memory that is asked for beyond the need, so that small allocations seldom ask.
const HEADROOM: usize = 16 * 1024;
/// The stack that jaq takes to compile or run one level of a filter's nesting.
const LEVEL_BYTES: usize = if cfg!(debug_assertions) { 9 * 1024 } else { 1152 };

/// What has happened since the meter was lent.
struct Gauge {
    /// Bytes allocated less bytes freed.
    growth: Cell<isize>,
    /// The growth that the meter has agreed to.
    admitted: Cell<isize>,
    /// Work that the meter has not been told of.
    work: Cell<usize>,
    stopped: Cell<bool>,
    /// Whether this is a fiber, outside [`without_pauses`].
    may_pause: Cell<bool>,
}

impl Gauge {
    const fn new(may_pause: bool) -> Self {
        Self {
            growth: Cell::new(0),
            admitted: Cell::new(0),
            work: Cell::new(0),
            stopped: Cell::new(false),
            may_pause: Cell::new(may_pause),
        }
    }

    /// Counts work, and says whether it is time to tell the meter.
    #[inline]
    fn add_work(&self, work: usize) -> bool {
        self.work.set(self.work.get().saturating_add(work));
        self.work.get() >= BATCH
    }

    #[inline]
    fn has_room_for(&self, bytes: usize) -> bool {
        self.growth.get().saturating_add_unsigned(bytes) <= self.admitted.get()
    }
}

thread_local! {
    static GAUGE: Gauge = const { Gauge::new(false) };
    static METER: RefCell<Option<Meter>> = const { RefCell::new(None) };
}

/// The only way to the gauge. `action` must not pause. WebAssembly has one thread, so there it may be inlined.
#[cfg_attr(not(target_family = "wasm"), inline(never))]
#[cfg_attr(target_family = "wasm", inline(always))]
fn with_gauge<T>(action: impl FnOnce(&Gauge) -> T) -> T {
    GAUGE.with(action)
}

/// Runs `action`, which must not pause, with the meter if one is lent.
#[inline(never)]
fn with_meter<T>(action: impl FnOnce(Option<&Meter>) -> T) -> T {
    METER.with_borrow(|meter| action(meter.as_ref()))
}

/// Gives the thread another meter and gauge, and the old ones back when it is dropped, even by a panic.
struct Loan {
    meter: Option<Meter>,
    gauge: Gauge,
}

impl Loan {
    fn new(meter: Option<Meter>, may_pause: bool) -> Self {
        let mut loan = Self { meter, gauge: Gauge::new(may_pause) };
        loan.swap();
        loan
    }

    #[inline(never)]
    fn swap(&mut self) {
        self.meter = METER.replace(self.meter.take());
        with_gauge(|gauge| {
            gauge.growth.swap(&self.gauge.growth);
            gauge.admitted.swap(&self.gauge.admitted);
            gauge.work.swap(&self.gauge.work);
            gauge.stopped.swap(&self.gauge.stopped);
            gauge.may_pause.swap(&self.gauge.may_pause);
        });
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.swap();
    }
}

/// The charge for the memory that one command's values use.
pub struct BatchedCharge {
    meter: Meter,
    charge: Charge,
}

impl BatchedCharge {
    pub fn new(meter: &Meter) -> Self {
        Self { meter: meter.clone(), charge: meter.charge() }
    }

    /// Runs `work` under the meter. If the meter stopped it, whatever it made of that is discarded.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, Stop> {
        self.lend(false, work)
    }

    /// Runs `work` as [`Self::run`] does, but on a fiber, where it can [`wait`] and gives others their turn.
    pub async fn run_on_fiber<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> Result<T, Stop> {
        fiber::run(&self.meter.clone(), || self.lend(true, work)).await?
    }

    fn lend<T>(&mut self, may_pause: bool, work: impl FnOnce() -> T) -> Result<T, Stop> {
        let _loan = Loan::new(Some(self.meter.clone()), may_pause);
        let result = work();
        check()?;
        let (growth, work) = with_gauge(|gauge| (gauge.growth.get(), gauge.work.get()));
        self.charge.set(self.charge.bytes().saturating_add_signed(growth))?;
        self.meter.spend(work).map(|()| result)
    }
}

/// Pauses until `future` is done. Call it only inside [`BatchedCharge::run_on_fiber`].
///
/// The future runs outside the loan, so values that it makes need a [`BatchedCharge`] of their own.
pub fn wait<T: Send>(future: impl Future<Output = T> + Send) -> Result<T, Stop> {
    let pause = begin_pause()?;
    let output = fiber::wait(future);
    drop(pause);
    output.map_err(|Stop| stop())
}

/// Takes the loan off the thread, and charges the growth so far so that other processes cannot have that memory too.
fn begin_pause() -> Result<(Loan, Option<Charge>), Stop> {
    check()?;
    let growth = with_gauge(|gauge| {
        // Others may take what was admitted and not used.
        gauge.admitted.set(0);
        gauge.growth.get().max(0).unsigned_abs()
    });
    let mut charge = with_meter(|meter| meter.map(Meter::charge));
    charge.iter_mut().try_for_each(|charge| charge.set(growth)).map_err(|Stop| stop())?;
    Ok((Loan::new(None, false), charge))
}

/// Runs `work` with no pauses in it.
///
/// In WebAssembly, code that can pause is rewritten to be larger and slower. This keeps that from spreading to
/// code that other commands share: regular expressions, yq's operators and anything that `core::fmt` calls.
/// `npm/scripts/asyncify.js` finds this function by name.
#[inline(never)]
pub fn without_pauses<T>(work: impl FnOnce() -> T) -> T {
    let may_pause = with_gauge(|gauge| gauge.may_pause.replace(false));
    let result = work();
    with_gauge(|gauge| gauge.may_pause.set(may_pause));
    result
}

/// Runs an engine that takes the meter itself. The meter's first refusal is the answer to everything after.
pub fn consult<T, E: From<Stop>>(engine: impl FnOnce(&dyn Metering) -> Result<T, E>) -> Result<T, E> {
    check()?;
    without_pauses(|| {
        with_meter(|meter| {
            let Some(meter) = meter else { return engine(&hermitsh_engines::Unmetered) };
            let result = engine(meter);
            // A meter that has stopped refuses all work, which tells a stop from any other failure.
            if result.is_err() && meter.spend(usize::MAX).is_err() {
                stop();
            } else if meter.is_due(0) {
                note_work(BATCH);
            }
            result
        })
    })
}

/// Puts a question to the meter, and records a refusal.
fn ask(question: impl FnOnce(&Meter) -> Result<(), Stop>) -> Result<(), Stop> {
    check()?;
    with_meter(|meter| meter.map_or(Ok(()), question)).map_err(|Stop| stop())
}

/// Records that the process has been stopped.
pub fn stop() -> Stop {
    with_gauge(|gauge| {
        gauge.stopped.set(true);
        gauge.work.set(BATCH);
    });
    Stop
}

/// Fails if the process has been stopped.
#[inline]
pub fn check() -> Result<(), Stop> {
    if with_gauge(|gauge| gauge.stopped.get()) { Err(Stop) } else { Ok(()) }
}

/// Counts work that cannot be interrupted, for the next [`spend`] to pay.
#[inline]
pub fn note_work(work: usize) {
    with_gauge(move |gauge| _ = gauge.add_work(work));
}

/// Counts work. On a fiber, this is where a busy filter pauses to give others their turn.
#[inline]
pub fn spend(work: usize) -> Result<(), Stop> {
    if with_gauge(move |gauge| gauge.add_work(work)) { settle() } else { Ok(()) }
}

#[cold]
fn settle() -> Result<(), Stop> {
    ask(|meter| meter.spend(with_gauge(|gauge| gauge.work.take())))?;
    if with_gauge(|gauge| gauge.may_pause.get())
        && let Some(meter) = with_meter(|meter| meter.filter(|meter| meter.is_due(0)).cloned())
    {
        wait(meter.tick(0))?;
    }
    ask_for(0)
}

/// Checks that `bytes` more would fit, and counts the work of filling them.
#[inline]
pub fn admit(bytes: usize) -> Result<(), Stop> {
    let must_ask = with_gauge(move |gauge| gauge.add_work(1 + bytes / 64) || !gauge.has_room_for(bytes));
    if must_ask { spend(0).and_then(|()| ask_for(bytes)) } else { Ok(()) }
}

#[cold]
fn ask_for(bytes: usize) -> Result<(), Stop> {
    if !with_gauge(|gauge| gauge.has_room_for(bytes)) {
        let growth = with_gauge(|gauge| gauge.growth.get());
        let wanted = growth.saturating_add_unsigned(bytes).saturating_add_unsigned(HEADROOM);
        ask(|meter| meter.admit(wanted.unsigned_abs()))?;
        with_gauge(|gauge| gauge.admitted.set(wanted));
    }
    Ok(())
}

/// Counts memory that has been allocated. The next [`spend`] or [`admit`] fails if it is too much.
#[inline]
pub fn charge(bytes: usize) {
    with_gauge(move |gauge| {
        gauge.growth.set(gauge.growth.get().wrapping_add_unsigned(bytes));
        gauge.add_work(bytes / 64);
    });
}

/// Counts memory that has been freed.
#[inline]
pub fn refund(bytes: usize) {
    with_gauge(move |gauge| gauge.growth.set(gauge.growth.get().wrapping_sub_unsigned(bytes)));
}

/// Counts a step, and checks that the stack has room for another level.
#[inline]
pub fn descend() -> Result<(), Stop> {
    reserve_stack(0)
}

/// Counts a step, and checks that the stack has room for `levels` of jaq's code, which does not check it.
#[inline]
pub fn reserve_stack(levels: usize) -> Result<(), Stop> {
    spend(1 + levels)?;
    ask(|meter| meter.admit_stack(levels.saturating_mul(LEVEL_BYTES)))
}
