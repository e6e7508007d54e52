//! Starting threads, making them wait for each other, and growing the memory that they share.

use std::future::poll_fn;
use std::task::Poll;

use hermitsh_kernel::Errno;

use crate::abi::{Answer, Fault, PAGE};
use crate::memory::Memory;
use crate::program::{Departure, Launch, Program, Thread};

/// The most threads that a program may have.
const MOST_THREADS: usize = 1024;
/// The most that a shared memory can hold.
const LARGEST_MEMORY: usize = 1 << 31;

/// Takes a thread out of the table of sleepers, however its wait ends.
struct Sleeper<'a>(&'a Program, u64);

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        self.0.state().sleepers.remove(&self.1);
    }
}

impl Thread {
    pub async fn thread_spawn(&mut self, _: &mut Memory<'_>, stack: u32, argument: u32) -> Answer {
        let mut state = self.program.state();
        if state.shared_memory.is_none() {
            return Err(Errno::ENOTSUP.into());
        } else if state.others() >= MOST_THREADS {
            return Err(Fault::AGAIN);
        }
        state.launches.push(Launch { stack, argument });
        Ok(())
    }

    pub async fn sched_yield(&mut self, _: &mut Memory<'_>) -> Answer {
        futures_lite::future::yield_now().await;
        Ok(())
    }

    pub async fn thread_exit(&mut self, _: &mut Memory<'_>) -> Answer {
        self.departure = Some(Departure::Thread);
        Ok(())
    }

    /// Sleeps until `thread_wake` names `word`, if it holds `expected`.
    pub async fn thread_wait(
        &mut self,
        m: &mut Memory<'_>,
        word: u32,
        expected: u32,
        deadline: u64,
    ) -> Answer {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        if m.get_u32(word)? != expected {
            return Err(Fault::AGAIN);
        }
        let sleeper = {
            let state = &mut *self.program.state();
            state.next_sleeper += 1;
            state.sleepers.insert(state.next_sleeper, (word, waker));
            Sleeper(&self.program, state.next_sleeper)
        };
        let is_asleep = || self.program.state().sleepers.contains_key(&sleeper.1);
        let woken = poll_fn(|_| if is_asleep() { Poll::Pending } else { Poll::Ready(()) });
        self.wait_until(deadline, woken).await?.ok_or(Fault::TIMED_OUT)
    }

    pub async fn thread_wake(&mut self, _: &mut Memory<'_>, word: u32, count: u32) -> Answer {
        let mut state = self.program.state();
        let woken = state.sleepers.extract_if(.., |_, sleeper| sleeper.0 == word).take(count as usize);
        woken.for_each(|(_, (_, waker))| waker.wake());
        Ok(())
    }

    /// Charges the budget for pages that the program is about to add. Wasmtime does not ask about a shared memory.
    pub async fn memory_reserve(&mut self, m: &mut Memory<'_>, pages: u32) -> Answer {
        let size = m.0.size().saturating_add((pages as usize).saturating_mul(PAGE));
        if let Some(charge) = &mut self.program.state().shared_memory
            && charge.set(size.min(LARGEST_MEMORY)).is_err()
        {
            self.departure = Some(Departure::Limit);
            return Err(Errno::ENOMEM.into());
        }
        Ok(())
    }
}
