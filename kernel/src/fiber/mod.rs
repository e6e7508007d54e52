//! Fibers: synchronous code that can pause, because it runs on a stack of its own.
//!
//! This is for an evaluator that is not ours and cannot be made async, as jq's is. [`run`] starts the code on
//! a fiber. When the code needs to await something it calls [`wait`], which hands the future to `run`. That
//! awaits it on the scheduler's stack, as any command would, and then resumes the fiber.
//!
//! Killing the process drops `run`'s future. The fiber is then resumed with [`Stop`] until its code has
//! returned, so everything on its stack is dropped without unwinding, which WebAssembly lacks.
//!
//! # Thread-locals
//!
//! A call may be polled by any thread, so code may come back from [`wait`] on another one. The compiler does
//! not know that, and may reuse the address of a thread-local throughout a function. So code on a fiber must
//! touch thread-locals only in `#[inline(never)]` functions that do not wait, and keep nothing across a wait
//! that belongs to its thread, such as a mutex guard. That includes the keys of a new `HashMap`: take them
//! from [`random_state`].
//!
//! `native` and `wasm` switch the stacks. This module has the only unsafe code in the kernel.
#![allow(unsafe_code)]

#[cfg_attr(not(target_family = "wasm"), path = "native.rs")]
#[cfg_attr(target_family = "wasm", path = "wasm.rs")]
mod target;

use std::hash::RandomState;
use std::sync::atomic::Ordering::Relaxed;

use crate::{BoxFuture, LastingCharge, Meter, Stop, lock};

/// A fiber's stack is charged to the budget in steps of this size, as the code on it goes deeper.
const STACK_STEP: usize = 32 * 1024;

/// A future that a paused fiber wants awaited. It borrows from the fiber's stack, whatever its type says.
type Request = BoxFuture<'static, ()>;

/// Runs `work` on a fiber, where it may call [`wait`]. The module's rule on thread-locals applies to it.
pub async fn run<T: Send>(meter: &Meter, work: impl FnOnce() -> T + Send) -> Result<T, Stop> {
    let (mut work, mut result) = (Some(work), None);
    let mut body = || result = work.take().map(|work| work());
    let mut running = Running::new(meter, &mut body)?;
    while let Some(request) = running.resume() {
        request.await;
    }
    drop(running);
    result.ok_or(Stop)
}

/// Pauses the current fiber until `future` is done. It gives [`Stop`] if the process is killed first.
///
/// # Panics
///
/// If it is not called inside [`run`].
// `npm/scripts/asyncify.js` finds this function by name, so it must not be inlined.
#[inline(never)]
pub fn wait<T: Send>(future: impl Future<Output = T> + Send) -> Result<T, Stop> {
    let mut output = None;
    let request: BoxFuture<'_, ()> = Box::pin(async { output = Some(future.await) });
    // SAFETY: only the lifetime changes. `run` and `Running::drop` both drop the request before they resume
    // the fiber, and until then this frame and all that the request borrows stay where they are.
    target::suspend(unsafe { std::mem::transmute::<BoxFuture<'_, ()>, Request>(request) });
    output.ok_or(Stop)
}

/// The keys for a hash table that is made on a fiber. `RandomState::new` uses a thread-local.
#[inline(never)]
pub fn random_state() -> RandomState {
    RandomState::new()
}

/// What the meter needs to know about the stack of the fiber that is running.
pub(crate) struct StackUse {
    /// How many bytes the code may use without asking the host.
    pub room: usize,
    /// The memory charge for the most stack that the fiber has used so far.
    charge: LastingCharge,
}

impl StackUse {
    /// Charges for `used` bytes of stack, and returns how many may now be used before the meter must check again.
    pub fn cover(&mut self, used: usize, meter: &Meter) -> Result<usize, Stop> {
        if used >= self.charge.bytes() {
            self.charge.set((used + 1).next_multiple_of(STACK_STEP), meter)?;
        }
        Ok(self.allowance())
    }

    fn allowance(&self) -> usize {
        self.charge.bytes().min(self.room)
    }
}

/// A fiber, and the process that it is part of.
struct Running<'a> {
    meter: &'a Meter,
    fiber: target::Fiber<'a>,
    /// The fiber's stack use. It is `None` while the fiber runs, because the meter has it then.
    stack: Option<StackUse>,
}

impl<'a> Running<'a> {
    fn new(meter: &'a Meter, body: &'a mut (impl FnMut() + Send)) -> Result<Self, Stop> {
        let mut stack = StackUse { room: target::room(meter), charge: meter.lasting_charge() };
        stack.cover(0, meter)?;
        Ok(Self { meter, fiber: target::Fiber::new(meter, stack.room, body)?, stack: Some(stack) })
    }

    /// Runs the fiber until it has a request, or has finished. Meanwhile the meter measures the fiber's stack.
    fn resume(&mut self) -> Option<Request> {
        let control = &self.meter.0;
        let allowance = self.stack.as_ref()?.allowance();
        let base = control.stack_base.swap(self.fiber.stack_base(), Relaxed);
        let size = control.stack_size.swap(allowance, Relaxed);
        *lock(&control.fiber_stack) = self.stack.take();
        let request = self.fiber.resume();
        self.stack = lock(&control.fiber_stack).take();
        control.stack_base.store(base, Relaxed);
        control.stack_size.store(size, Relaxed);
        request
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // A request that is dropped unfinished makes `wait` give `Stop`.
        while !self.fiber.is_finished() && self.resume().is_some() {}
        // After a panic on the fiber, nothing says how much of the stack it used.
        if let Some(stack) = &self.stack {
            self.fiber.release(stack.charge.bytes());
        }
    }
}
