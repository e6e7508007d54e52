//! Moving synchronous work that cannot pause to a thread, where the host has threads.
//!
//! The call's other processes, and the host's other tasks, then go on beside it. A call has one worker at a
//! time, so a script can never occupy more than two of the host's processors.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Poll, Wake};
use std::time::Duration;

use crate::meter::stack_address;
use crate::{Limit, Meter, Signal, Stop, lock};

/// The stack that a worker has beyond what its work may use, for code that does not check.
const SPARE_STACK: usize = 1 << 20;

type Outcome<T> = (Mutex<Option<std::thread::Result<T>>>, Condvar);

/// Stops the work and waits for it if the process is dropped, so that no memory outlives the call.
struct Attendant<'a, T> {
    meter: &'a Meter,
    outcome: Option<Arc<Outcome<T>>>,
}

impl<T> Drop for Attendant<'_, T> {
    fn drop(&mut self) {
        if let Some((slot, finished)) = self.outcome.as_deref() {
            self.meter.0.deliver(Signal::KILL);
            let mut slot = finished
                .wait_while(lock(slot), |slot| slot.is_none())
                .unwrap_or_else(PoisonError::into_inner);
            *slot = None;
        }
        self.meter.0.offloaded.store(false, Relaxed);
    }
}

impl Meter {
    /// Whether [`Meter::offload`] is possible.
    pub fn can_offload(&self) -> bool {
        self.0.call.system.host.has_threads()
    }

    /// Whether the host may want to cancel the call, which without threads it can do only when it has a turn.
    pub fn can_be_cancelled(&self) -> bool {
        self.0.call.cancel.is_some()
    }

    /// Whether the process has kept others waiting for longer than `patience`. It never has on a worker.
    pub fn is_overdue(&self, patience: Duration) -> bool {
        let call = &self.0.call;
        self.0.turn_over.load(Relaxed)
            && call.system.host.monotonic() > Duration::from_nanos(call.preempt_at.load(Relaxed)) + patience
    }

    /// Whether three quarters of the stack are used.
    #[inline]
    pub fn is_stack_low(&self) -> bool {
        self.stack_used() > self.stack_size() / 4 * 3
    }

    /// Runs `work` on a worker that has `stack` bytes of stack, which are charged to the budget.
    pub async fn offload<T: Send + 'static>(
        &self,
        stack: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Stop> {
        let call = &self.0.call;
        let _turn = call.worker.lock().await;
        let mut charge = self.charge();
        charge.set(stack)?;
        let outcome = Arc::new((Mutex::new(None), Condvar::new()));
        let mut attendant = Attendant { meter: self, outcome: None };
        self.0.offloaded.store(true, Relaxed);
        self.0.turn_over.store(false, Relaxed);
        let (control, shared) = (self.0.clone(), outcome.clone());
        let job = move || {
            control.stack_base.store(stack_address(), Relaxed);
            control.stack_size.store(stack, Relaxed);
            let bell = control.bell.clone();
            drop(control);
            let result = catch_unwind(AssertUnwindSafe(work));
            *lock(&shared.0) = Some(result);
            shared.1.notify_one();
            bell.wake();
        };
        if call.system.host.spawn_thread(stack + SPARE_STACK, Box::new(job)).is_err() {
            return Err(self.exceed(Limit::Processes));
        }
        attendant.outcome = Some(outcome.clone());
        let result =
            std::future::poll_fn(|_| lock(&outcome.0).take().map_or(Poll::Pending, Poll::Ready)).await;
        attendant.outcome = None;
        drop(attendant);
        // Being polled afresh gives the process the scheduler's stack again.
        futures_lite::future::yield_now().await;
        Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
