//! The part of a process that others can reach: its identity, its signals and its exit.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use crate::fiber::StackUse;
use crate::meter::QUANTUM;
use crate::scheduler::{Arrival, ProcessWaker};
use crate::{BoxFuture, Call, Signal, lock};

/// A process id. They are not reused within a sandbox.
pub type Pid = u32;

/// An exit status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Status(pub u8);

impl Status {
    /// 0.
    pub const SUCCESS: Self = Self(0);
    /// 1.
    pub const FAILURE: Self = Self(1);

    /// Whether the status is 0.
    pub fn is_success(self) -> bool {
        self.0 == 0
    }

    /// 0 for true and 1 for false.
    pub fn from_success(success: bool) -> Self {
        Self(u8::from(!success))
    }
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// By itself.
    Status(Status),
    /// By a signal.
    Signal(Signal),
}

impl Exit {
    /// What `$?` shows for it.
    pub fn status(self) -> Status {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => Status(128 + signal.number()),
        }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        Self::Status(status)
    }
}

/// What a signal does to a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// What the signal does by default, which for most is to end the process.
    Default,
    /// Nothing. Children inherit this.
    Ignore,
    /// The signal stays pending until [`Process::take_signal`](crate::Process::take_signal) takes it.
    Catch,
}

/// One row of the process table.
#[derive(Clone, Debug)]
pub struct ProcessInfo {
    /// The process's id.
    pub pid: Pid,
    /// The id of the process's parent.
    pub parent: Pid,
    /// The id of the process's group.
    pub group: Pid,
    /// The process's command line.
    pub command: Arc<[u8]>,
    /// If it was started as a script with a `#!` line, that script's path, whose last part Linux takes for its name.
    pub script: Option<Arc<[u8]>>,
}

/// The state of one process that is shared with its meter, its parent and the scheduler.
pub(crate) struct Control {
    pub call: Arc<Call>,
    pub pid: Pid,
    pub parent: Pid,
    /// The waker that puts this process on the run queue.
    pub process_waker: Arc<ProcessWaker>,
    /// The units of work left before the meter next checks the limits.
    pub work_left: AtomicUsize,
    /// Whether the process should yield to the scheduler at its next tick.
    pub turn_over: AtomicBool,
    /// An address near the top of the stack that the process runs on, and how much of that stack it may use
    /// before the meter must look again.
    pub stack_base: AtomicUsize,
    pub stack_size: AtomicUsize,
    /// Set while the process runs on a fiber, in which case the two fields above describe the fiber's stack.
    pub fiber_stack: Mutex<Option<StackUse>>,
    /// Signal masks, one bit for each signal: those ignored, those caught, and those caught and not yet taken.
    pub ignored: AtomicU64,
    pub caught: AtomicU64,
    pub pending: AtomicU64,
    /// Which of the pending signals were sent to the process's whole group.
    pub pending_for_group: AtomicU64,
    /// Whether the call waits for this process after the script has ended.
    pub awaited: AtomicBool,
    /// Whether it catches even STOP, to pass it on to a real program.
    pub catches_stop: AtomicBool,
    pub details: Mutex<Details>,
    /// The number of the signal that killed the process, or 0.
    killed: AtomicU8,
    stopped: AtomicBool,
    exit: OnceLock<Exit>,
}

pub(crate) struct Details {
    pub group: Pid,
    pub command: Arc<[u8]>,
    pub script: Option<Arc<[u8]>>,
    /// A signal that is due at a monotonic time. The meter checks it, so it ends even synchronous work.
    pub alarm: Option<(Duration, Signal)>,
    waiter: Option<Waker>,
}

impl Control {
    pub fn new(call: &Arc<Call>, parent: Option<&Control>) -> Arc<Self> {
        let pid = call.system.next_pid();
        let details = match parent.map(|parent| lock(&parent.details)) {
            Some(parent) => {
                let alarm = parent.alarm.filter(|(due, _)| call.system.host.monotonic() < *due);
                Details {
                    group: parent.group,
                    command: parent.command.clone(),
                    script: parent.script.clone(),
                    alarm,
                    waiter: None,
                }
            }
            None => {
                Details { group: pid, command: b"bash"[..].into(), script: None, alarm: None, waiter: None }
            }
        };
        Arc::new(Self {
            call: call.clone(),
            pid,
            parent: parent.map_or(1, |parent| parent.pid),
            process_waker: ProcessWaker::new(pid, call.queue.clone()),
            work_left: QUANTUM.into(),
            turn_over: false.into(),
            stack_base: 0.into(),
            stack_size: call.stack_size.into(),
            fiber_stack: Mutex::new(None),
            ignored: parent.map_or(0, |parent| parent.ignored.load(Relaxed)).into(),
            caught: 0.into(),
            pending: 0.into(),
            pending_for_group: 0.into(),
            awaited: false.into(),
            catches_stop: false.into(),
            details: Mutex::new(details),
            killed: 0.into(),
            stopped: false.into(),
            exit: OnceLock::new(),
        })
    }

    /// Hands the scheduler a future to run on top of this process's stack of futures.
    pub fn push_frame(self: &Arc<Self>, future: BoxFuture<'static, Exit>) {
        lock(&self.call.arrivals).push(Arrival { control: self.clone(), future });
        self.process_waker.wake_by_ref();
    }

    pub fn info(&self) -> ProcessInfo {
        let details = lock(&self.details);
        ProcessInfo {
            pid: self.pid,
            parent: self.parent,
            group: details.group,
            command: details.command.clone(),
            script: details.script.clone(),
        }
    }

    pub fn name(&self) -> String {
        let command = self.info().command;
        String::from_utf8_lossy(command.split(|&byte| byte == b' ').next().unwrap_or_default()).into_owned()
    }

    pub fn killed_by(&self) -> Option<Signal> {
        Signal::new(self.killed.load(Relaxed))
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited.load(Relaxed)
    }

    /// Whether its parent has begun to wait for it.
    pub fn is_waited_for(&self) -> bool {
        lock(&self.details).waiter.is_some()
    }

    pub fn disposition(&self, signal: Signal) -> Disposition {
        match signal {
            Signal::STOP if self.catches_stop.load(Relaxed) => Disposition::Catch,
            Signal::KILL | Signal::STOP => Disposition::Default,
            _ if self.caught.load(Relaxed) & signal.bit() != 0 => Disposition::Catch,
            _ if self.ignored.load(Relaxed) & signal.bit() != 0 => Disposition::Ignore,
            _ => Disposition::Default,
        }
    }

    pub fn deliver(&self, signal: Signal) {
        if signal == Signal::CONT {
            self.stopped.store(false, Relaxed);
            self.pending.fetch_and(!Signal::STOP.bit(), Relaxed);
        }
        match self.disposition(signal) {
            Disposition::Catch => drop(self.pending.fetch_or(signal.bit(), Relaxed)),
            Disposition::Default if signal.stops() => self.stopped.store(true, Relaxed),
            Disposition::Default if signal.is_fatal() && self.killed_by().is_none() => {
                self.killed.store(signal.number(), Relaxed);
                self.work_left.store(0, Relaxed);
            }
            _ => {}
        }
        self.process_waker.wake_by_ref();
    }

    pub fn check_alarm(&self, now: Duration) {
        let alarm = lock(&self.details).alarm;
        if let Some((_, signal)) = alarm.filter(|(due, _)| now >= *due)
            && self.disposition(signal) == Disposition::Default
        {
            self.deliver(signal);
        }
    }

    pub fn finish(&self, exit: Exit) {
        self.exit.get_or_init(|| exit);
        if let Some(waiter) = lock(&self.details).waiter.take() {
            waiter.wake();
        }
    }
}

/// A process that has been started. Dropping this leaves it running.
#[derive(Clone)]
pub struct Child(pub(crate) Arc<Control>);

impl Child {
    /// The child's id.
    pub fn pid(&self) -> Pid {
        self.0.pid
    }

    /// How the child ended, if it has.
    pub fn exit(&self) -> Option<Exit> {
        self.0.exit.get().copied()
    }

    /// Ready when the child has ended. Only the most recent waker is kept.
    pub fn poll_exit(&self, cx: &Context<'_>) -> Poll<Exit> {
        if self.exit().is_none() {
            lock(&self.0.details).waiter = Some(cx.waker().clone());
        }
        self.exit().map_or(Poll::Pending, Poll::Ready)
    }

    /// Sends the child a signal.
    pub fn signal(&self, signal: Signal) {
        self.0.deliver(signal);
    }
}
