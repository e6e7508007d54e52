//! A running program and its threads, apart from the engine that runs them.
//!
//! Threads take turns within the one process. Most calls lock the [`Guest`] and are its methods. A call that may wait
//! for long is a method of [`Thread`] instead, and waits without that lock, so that the other threads go on.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_lite::future::or;
use hermitsh_kernel::{Charge, Child, Errno, LoadedCommand, Pid, Process, lock};

use crate::abi::Answer;
use crate::guest::Guest;
use crate::relay::Relays;
use crate::run::Role;

/// What the threads of a program share.
pub struct Program {
    /// A handle on the process that has no descriptors, for waiting with.
    pub p: Process,
    pub guest: Arc<async_lock::Mutex<Guest>>,
    pub relays: Relays,
    pub role: Role,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// The charge for a memory that threads share. The engine charges any other.
    pub shared_memory: Option<Charge>,
    /// The threads that the engine is yet to start.
    pub launches: Vec<Launch>,
    /// How many threads have started and not ended, apart from the main one.
    pub started: usize,
    /// The threads in `thread_wait`, oldest first, each with the address that it waits on.
    pub sleepers: BTreeMap<u64, (u32, Waker)>,
    pub next_sleeper: u64,
    /// The stack for a thread that runs signal handlers, or 0.
    pub handler_stack: u32,
    /// Whether another thread has run a handler that the main thread must learn of.
    pub is_interrupted: bool,
    /// When SIGALRM is next due, and the interval at which it repeats.
    pub alarm: Option<(Duration, Duration)>,
    /// The children that have not been waited for.
    pub children: Vec<Offspring>,
    /// The threads in `proc_wait`. A child keeps only one waker, which is that of `send_signals`.
    pub parents: Vec<Waker>,
}

/// The stack pointer that a new thread starts with, and the argument of its `run_thread`.
pub struct Launch {
    pub stack: u32,
    pub argument: u32,
}

pub struct Offspring {
    pub child: Child,
    pub group: Pid,
    /// Whether SIGCHLD has been sent for its end.
    pub is_announced: bool,
}

/// Why a thread stops running.
pub enum Departure {
    /// The program ends with this status.
    Exit(u32),
    /// Only this thread ends.
    Thread,
    /// The program is to be replaced.
    Exec(LoadedCommand),
    /// The program is to run again without its image.
    Restart,
    /// The call has reached a limit.
    Limit,
}

/// One thread of a program.
pub struct Thread {
    pub program: Arc<Program>,
    /// What the thread's calls act on: the program's own state, or that of a child that the thread is making.
    pub guest: Arc<async_lock::Mutex<Guest>>,
    pub is_main: bool,
    /// Set by a call that does not return. The engine then unwinds the thread.
    pub departure: Option<Departure>,
}

impl State {
    /// How many threads there are beside the main one.
    pub fn others(&self) -> usize {
        self.started + self.launches.len()
    }
}

impl Program {
    pub fn new(mut guest: Guest, role: Role) -> Arc<Self> {
        guest.is_sealed = role.is_sealed();
        Arc::new(Self {
            p: guest.p.placeholder(),
            guest: Arc::new(guest.into()),
            relays: Relays::default(),
            role,
            state: Mutex::default(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Thread {
    pub fn new(program: &Arc<Program>, is_main: bool) -> Self {
        Self { program: program.clone(), guest: program.guest.clone(), is_main, departure: None }
    }

    pub fn p(&self) -> &Process {
        &self.program.p
    }

    pub fn is_making_child(&self) -> bool {
        !Arc::ptr_eq(&self.guest, &self.program.guest)
    }

    /// Waits for `future`. In the main thread, a caught signal ends the wait with `EINTR`.
    pub async fn wait<T>(&self, future: impl Future<Output = T>) -> Answer<T> {
        // Whatever makes one of these true also wakes the process.
        let signalled = poll_fn(|_| {
            let is_signalled = || {
                self.p().pending_signal().is_some()
                    || std::mem::take(&mut self.program.state().is_interrupted)
            };
            if self.is_main && !self.program.role.is_sealed() && !self.is_making_child() && is_signalled() {
                Poll::Ready(Err(Errno::EINTR.into()))
            } else {
                Poll::Pending
            }
        });
        or(async { Ok(future.await) }, signalled).await
    }

    /// Waits for `future` or a signal, and gives `None` at a monotonic time in nanoseconds. `u64::MAX` is never.
    pub async fn wait_until<T>(&self, deadline: u64, future: impl Future<Output = T>) -> Answer<Option<T>> {
        let expiry = async {
            match deadline {
                u64::MAX => std::future::pending().await,
                _ => self.p().sleep_until(Duration::from_nanos(deadline)).await,
            }
            None
        };
        self.wait(or(async { Some(future.await) }, expiry)).await
    }
}
