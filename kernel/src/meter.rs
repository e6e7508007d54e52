//! The meter: time, cancellation, fatal signals, memory and stack, as one process sees them.
//!
//! Reaching a limit is recorded in the call, and the scheduler then drops every process. Code that ignores a
//! [`Stop`] only delays that, so nothing can catch a limit.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hermitsh_vfs::Budget;

use crate::process::control::Control;
use crate::{Ending, Limit, Metering, Stop};

/// The units of work between two checks of the clock.
pub(crate) const QUANTUM: usize = 1024;

/// The address of a local variable, as an approximation of the stack pointer.
#[inline(always)]
pub(crate) fn stack_address() -> usize {
    let marker = 0_u8;
    std::hint::black_box(&raw const marker) as usize
}

/// A handle on a process's meter, which enforces the limits on time, memory and stack.
#[derive(Clone)]
pub struct Meter(pub(crate) Arc<Control>);

impl Metering for Meter {
    #[inline]
    fn spend(&self, work: usize) -> Result<(), Stop> {
        // Only the process itself spends, so a load and a store are enough, without an atomic subtraction.
        let left = self.0.work_left.load(Relaxed);
        if work < left {
            self.0.work_left.store(left - work, Relaxed);
            return Ok(());
        }
        self.check_limits()
    }

    fn admit(&self, bytes: usize) -> Result<(), Stop> {
        if self.budget().fits(bytes) { Ok(()) } else { Err(self.exceed(Limit::Memory)) }
    }

    fn boxed_charge(&self, bytes: usize) -> Result<hermitsh_engines::BoxedCharge, Stop> {
        let mut charge = self.lasting_charge();
        charge.set(bytes, self)?;
        Ok(Some(Box::new(charge)))
    }

    #[inline]
    fn descend(&self) -> Result<(), Stop> {
        self.admit_stack(0)
    }
}

impl Meter {
    /// Checks that the stack has room for `bytes` more, before calling code that does not check it.
    #[inline]
    pub fn admit_stack(&self, bytes: usize) -> Result<(), Stop> {
        let wanted = self.stack_used().saturating_add(bytes);
        if wanted < self.stack_size() { Ok(()) } else { self.extend_stack(wanted) }
    }

    /// Lets the process use `wanted` bytes of stack if there is room. A fiber's stack is charged to the budget.
    #[cold]
    fn extend_stack(&self, wanted: usize) -> Result<(), Stop> {
        let Control { call, fiber_stack, stack_size, .. } = &*self.0;
        let mut fiber = crate::lock(fiber_stack);
        let room = fiber.as_ref().map_or(call.stack_size, |stack| stack.room);
        if wanted >= room && !call.system.host.has_spare_stack(wanted) {
            return Err(self.exceed(Limit::Depth));
        }
        if let Some(stack) = &mut *fiber {
            stack_size.store(stack.cover(wanted, self)?, Relaxed);
        }
        Ok(())
    }

    /// The slow path of `spend`, once in each quantum: checks the limits and signals, and whether it is time to yield.
    #[cold]
    fn check_limits(&self) -> Result<(), Stop> {
        let Control { call, work_left, turn_over, .. } = &*self.0;
        work_left.store(0, Relaxed);
        let now = call.check().ok_or(Stop)?;
        self.0.check_alarm(now);
        if self.0.killed_by().is_some() {
            return Err(Stop);
        }
        work_left.store(QUANTUM, Relaxed);
        if now.as_nanos() as u64 >= call.preempt_at.load(Relaxed) || !call.queue.is_empty() {
            turn_over.store(true, Relaxed);
        }
        Ok(())
    }

    /// Spends `work`, and returns whether it is time to await [`Process::tick`](crate::Process::tick).
    ///
    /// This is for a synchronous loop that can return to async code in order to yield.
    #[inline]
    pub fn is_due(&self, work: usize) -> bool {
        self.spend(work).is_err() || self.0.turn_over.load(Relaxed)
    }

    /// Spends `work`, and yields to other processes and the host if it is time.
    #[inline]
    pub async fn tick(&self, work: usize) {
        if self.is_due(work) {
            self.take_turns().await;
        }
    }

    pub(crate) async fn take_turns(&self) {
        self.0.turn_over.store(false, Relaxed);
        futures_lite::future::yield_now().await;
    }

    /// Never returns if the call has ended or the process has been killed.
    pub async fn halt_if_stopped(&self) {
        if self.0.call.has_ended() || self.0.killed_by().is_some() {
            std::future::pending().await
        }
    }

    /// Ends the call because `limit` was reached. Returns the [`Stop`] to pass up.
    #[cold]
    pub fn exceed(&self, limit: Limit) -> Stop {
        self.0.call.end(Ending::Limit(limit));
        self.0.work_left.store(0, Relaxed);
        Stop
    }

    #[inline]
    fn stack_size(&self) -> usize {
        self.0.stack_size.load(Relaxed)
    }

    #[inline]
    pub(crate) fn stack_used(&self) -> usize {
        self.0.stack_base.load(Relaxed).saturating_sub(stack_address())
    }

    /// Whether recursion should move to a fresh stack: see [`Meter::on_fresh_stack`].
    #[inline]
    pub fn is_stack_deep(&self) -> bool {
        self.stack_used() > self.stack_size() / 8
    }

    /// Runs a future as part of this process, on a fresh stack: the scheduler polls it directly, so the frames that led
    /// here do not count.
    pub async fn on_fresh_stack<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let slot = Arc::new(std::sync::Mutex::new(None));
        let result = slot.clone();
        self.0.push_frame(Box::pin(async move {
            let value = future.await;
            *crate::lock(&result) = Some(value);
            crate::Status::SUCCESS.into()
        }));
        // The scheduler polls this frame again as soon as the one above it is done.
        std::future::poll_fn(|_| {
            crate::lock(&slot).take().map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        self.0.call.system.fs.budget()
    }

    /// Charges for something that is kept across an await. Less than 4 KiB is not worth a charge, and gives `None`.
    #[inline]
    pub fn charge_if_large(&self, bytes: usize) -> Result<Option<LastingCharge>, Stop> {
        if bytes < 4096 {
            return Ok(None);
        }
        let mut charge = self.lasting_charge();
        charge.set(bytes, self)?;
        Ok(Some(charge))
    }

    /// An empty charge on the memory budget.
    pub fn charge(&self) -> Charge {
        Charge { inner: self.lasting_charge(), meter: self.clone() }
    }

    /// An empty charge on the memory budget, for memory that may outlive the call.
    pub fn lasting_charge(&self) -> LastingCharge {
        LastingCharge::new(self.budget())
    }
}

/// Bytes charged to the sandbox's budget until this is dropped. Unlike a [`Charge`] it holds no meter, so it can
/// outlive the call.
#[derive(Debug)]
pub struct LastingCharge {
    budget: Arc<Budget>,
    bytes: usize,
    /// The bytes really taken from the budget: a little more than `bytes`, so that most changes need not touch it.
    reserved: usize,
}

const SLACK: usize = 512;

impl LastingCharge {
    pub(crate) fn new(budget: &Arc<Budget>) -> Self {
        Self { budget: budget.clone(), bytes: 0, reserved: 0 }
    }

    /// The bytes charged.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Makes the charge `bytes`, or ends the call if they do not fit.
    #[inline]
    pub fn set(&mut self, bytes: usize, meter: &Meter) -> Result<(), Stop> {
        if bytes > self.reserved {
            let wanted = bytes.saturating_add(bytes.min(SLACK));
            if !self.budget.charge(wanted - self.reserved) {
                return Err(meter.exceed(Limit::Memory));
            }
            self.reserved = wanted;
        } else if self.reserved - bytes > 2 * SLACK {
            self.budget.release(self.reserved - bytes);
            self.reserved = bytes;
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for LastingCharge {
    fn drop(&mut self) {
        self.budget.release(self.reserved);
    }
}

/// A charge on the memory budget for memory that a command uses. Grow it before allocating. Dropping it releases
/// everything.
pub struct Charge {
    inner: LastingCharge,
    meter: Meter,
}

impl Charge {
    /// The bytes charged.
    pub fn bytes(&self) -> usize {
        self.inner.bytes
    }

    /// Makes the charge `bytes`, or ends the call if they do not fit.
    #[inline]
    pub fn set(&mut self, bytes: usize) -> Result<(), Stop> {
        self.inner.set(bytes, &self.meter)
    }

    /// Charges `bytes` more.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> Result<(), Stop> {
        self.set(self.bytes().saturating_add(bytes))
    }

    /// Charges for a buffer's capacity, first growing a long one by half if it lacks room for `more`.
    pub fn make_room(&mut self, buffer: &mut Vec<u8>, more: usize) -> Result<(), Stop> {
        let (len, capacity) = (buffer.len(), buffer.capacity());
        let wanted = if len > more && capacity - len < more { len + more.max(len / 2) } else { capacity };
        self.set(wanted)?;
        buffer.reserve_exact(wanted - len);
        Ok(())
    }

    /// Releases `bytes` of the charge.
    #[inline]
    pub fn shrink(&mut self, bytes: usize) {
        // Charging less cannot fail.
        let _ = self.set(self.bytes().saturating_sub(bytes));
    }
}
