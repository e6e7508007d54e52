//! Polls the processes of one call, in the order that they became ready.
//!
//! The scheduler owns every process's future, so killing a process is dropping it, and dropping the
//! scheduler ends the call. A process is a stack of futures of which only the top is polled: that is how deep
//! recursion in a script moves to a fresh native stack.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_lite::future;

use crate::meter::stack_address;
use crate::process::control::Control;
use crate::{BoxFuture, Call, Child, Exit, Notice, NoticeKind, Pid, Signal, lock};

/// How long jobs that are ready to run may go on after the script, so that `echo done &` is not lost.
const GRACE: Duration = Duration::from_millis(50);

/// A future for the scheduler to pick up: a new process, or a new frame for one that is running.
pub(crate) struct Arrival {
    pub control: Arc<Control>,
    pub future: BoxFuture<'static, Exit>,
}

/// The processes that can run. Wakers hold this and not the call, since they may outlive it.
#[derive(Default)]
pub(crate) struct RunQueue(Mutex<Ready>);

#[derive(Default)]
struct Ready {
    pids: VecDeque<Pid>,
    interrupted: bool,
    /// The scheduler's own waker, while it waits for a process to become ready.
    idle: Option<Waker>,
}

impl RunQueue {
    fn notify(&self, change: impl FnOnce(&mut Ready)) {
        let mut ready = lock(&self.0);
        change(&mut ready);
        let idle = ready.idle.take();
        drop(ready);
        if let Some(idle) = idle {
            idle.wake();
        }
    }

    /// Wakes an idle scheduler, so that it checks whether the call has been cancelled.
    pub fn interrupt(&self) {
        self.notify(|ready| ready.interrupted = true);
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).pids.is_empty()
    }

    fn poll_ready(&self, cx: &Context<'_>) -> Poll<()> {
        let mut ready = lock(&self.0);
        if std::mem::take(&mut ready.interrupted) || !ready.pids.is_empty() {
            return Poll::Ready(());
        }
        ready.idle = Some(cx.waker().clone());
        Poll::Pending
    }
}

/// A process's waker. Waking it puts the process on the run queue, unless it is already there.
pub(crate) struct ProcessWaker {
    pid: Pid,
    queued: AtomicBool,
    queue: Arc<RunQueue>,
}

impl ProcessWaker {
    pub fn new(pid: Pid, queue: Arc<RunQueue>) -> Arc<Self> {
        Arc::new(Self { pid, queued: AtomicBool::new(false), queue })
    }
}

impl Wake for ProcessWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.queued.swap(true, Ordering::AcqRel) {
            self.queue.notify(|ready| ready.pids.push_back(self.pid));
        }
    }
}

/// Sleeping processes, by the time that they wake.
#[derive(Default)]
pub(crate) struct Timers {
    pub sleepers: BTreeMap<(Duration, u64), Waker>,
    pub serial: u64,
}

impl Timers {
    /// Wakes the sleepers that are due, and returns the time at which the next is.
    fn fire(&mut self, now: Duration) -> Duration {
        while let Some(first) = self.sleepers.first_entry() {
            if first.key().0 > now {
                return first.key().0;
            }
            first.remove().wake();
        }
        Duration::MAX
    }
}

/// A running process: its stack of futures, of which only the last is polled.
struct Task {
    control: Arc<Control>,
    waker: Waker,
    frames: Vec<BoxFuture<'static, Exit>>,
}

impl Drop for Task {
    fn drop(&mut self) {
        // A command's own values may panic as they are dropped.
        while let Some(frame) = self.frames.pop() {
            drop(catch_unwind(AssertUnwindSafe(|| drop(frame))));
        }
    }
}

pub(crate) struct Scheduler<'a> {
    call: &'a Call,
    tasks: BTreeMap<Pid, Task>,
}

impl<'a> Scheduler<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self { call, tasks: BTreeMap::new() }
    }

    /// Runs until the first process and those that must be waited for have ended, or the call has.
    pub async fn run(&mut self, first: &Child) {
        let call = self.call;
        let host = &call.system.host;
        let mut slice_end = None;
        let mut grace_end = None;
        self.admit_arrivals();
        while let Some(now) = call.check() {
            let next_timer = lock(&call.timers).fire(now);
            if first.exit().is_some() && !self.tasks.values().any(|task| task.control.is_awaited()) {
                let grace_end = *grace_end.get_or_insert(now + GRACE);
                if call.queue.is_empty() || now >= grace_end {
                    return self.report_leftovers();
                }
            }
            let turn_end = *slice_end.get_or_insert_with(|| now + host.time_slice());
            if now >= turn_end {
                host.yield_now().await;
                slice_end = None;
                continue;
            }
            let next = lock(&call.queue.0).pids.pop_front();
            if let Some(pid) = next {
                call.preempt_at.store(turn_end.min(next_timer).as_nanos() as u64, Ordering::Relaxed);
                self.poll(pid);
                self.admit_arrivals();
                if self.tasks.is_empty() {
                    return;
                }
            } else {
                // Waiting for an approver stops the clock. Work that other processes do meanwhile still counts.
                let is_paused = call.approvals.load(Ordering::Relaxed) > 0;
                let nap = (next_timer.min(if is_paused { Duration::MAX } else { call.deadline() }) - now)
                    .min(Duration::from_secs(3600));
                let mut woken_at_once = true;
                let ready = future::poll_fn(|cx| {
                    let poll = call.queue.poll_ready(cx);
                    woken_at_once &= poll.is_ready();
                    poll
                });
                future::or(ready, async { host.sleep(nap).await }).await;
                if is_paused {
                    call.extend_deadline(host.monotonic().saturating_sub(now));
                }
                // If the host woke us straight from its own queue, its timers have not run, so keep the old time slice.
                slice_end =
                    slice_end.filter(|&end| woken_at_once || host.monotonic() < end + host.time_slice());
            }
        }
    }

    fn admit_arrivals(&mut self) {
        for Arrival { control, future } in lock(&self.call.arrivals).drain(..) {
            let task = self.tasks.entry(control.pid).or_insert_with(|| Task {
                waker: control.process_waker.clone().into(),
                control,
                frames: Vec::new(),
            });
            task.frames.push(future);
        }
    }

    fn poll(&mut self, pid: Pid) {
        let Some(task) = self.tasks.get_mut(&pid) else { return };
        task.control.process_waker.queued.swap(false, Ordering::AcqRel);
        task.control.stack_base.store(stack_address(), Ordering::Relaxed);
        task.control.stack_size.store(self.call.stack_size, Ordering::Relaxed);
        let exit = loop {
            if let Some(signal) = task.control.killed_by() {
                break Exit::Signal(signal);
            }
            let Some(top) = task.frames.last_mut().filter(|_| !task.control.is_stopped()) else { return };
            match catch_unwind(AssertUnwindSafe(|| top.as_mut().poll(&mut Context::from_waker(&task.waker))))
            {
                Ok(Poll::Pending) if task.control.killed_by().is_none() => return,
                Ok(Poll::Pending) => {}
                Ok(Poll::Ready(exit)) if task.frames.len() == 1 => {
                    break task.control.killed_by().map_or(exit, Exit::Signal);
                }
                Ok(Poll::Ready(_)) => drop(task.frames.pop()),
                Err(panic) => {
                    let text = panic.downcast_ref::<String>().map(String::as_str);
                    let text = text.or(panic.downcast_ref().copied()).unwrap_or("no message");
                    let message = format!("{} panicked: {text}", task.control.name());
                    self.call.notice(Notice::new(NoticeKind::Host, message));
                    break Exit::Signal(Signal::ABRT);
                }
            }
        };
        // A frame that the process pushed as it died must be dropped with it.
        self.admit_arrivals();
        if let Some(task) = self.tasks.remove(&pid) {
            let control = task.control.clone();
            // Close the process's descriptors before anyone learns that it has ended.
            drop(task);
            lock(&self.call.processes).remove(&pid);
            control.finish(exit);
        }
    }

    fn report_leftovers(&self) {
        if !self.tasks.is_empty() {
            let names: Vec<_> = self.tasks.values().take(5).map(|task| task.control.name()).collect();
            let message =
                format!("jobs still running when the script ended were killed: {}", names.join(", "));
            self.call.notice(Notice::new(NoticeKind::Jobs, message).with_hint("end the script with `wait`"));
        }
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        self.admit_arrivals();
        while let Some((_, task)) = self.tasks.pop_last() {
            task.control.finish(Exit::Signal(Signal::KILL));
        }
        lock(&self.call.processes).clear();
        crate::zlib::trim();
    }
}
