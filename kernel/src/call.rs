//! One run of a script: what its processes share, and how it ended.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use hermitsh_engines::merge::three_way;
use hermitsh_vfs::{Caller, Change, Journal, Restriction};

use crate::io::standard::Standard;
use crate::notice::Notices;
use crate::process::control::Control;
use crate::scheduler::{Arrival, RunQueue, Scheduler, Timers};
use crate::{
    BoxFuture, Env, Errno, Exit, Limit, Limits, Notice, NoticeKind, Pid, Policy, Process, Reach, Sink,
    Socket, Status, Stdin, System, Timestamp, lock,
};

/// Stops calls from outside, from any thread. Clones stop the same calls.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Cancellation>);

#[derive(Default)]
struct Cancellation {
    cancelled: AtomicBool,
    waiting: Mutex<Vec<Weak<RunQueue>>>,
}

impl Cancel {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends every call that was given this token, now or later.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
        let waiting = std::mem::take(&mut *lock(&self.0.waiting));
        waiting.iter().filter_map(Weak::upgrade).for_each(|queue| queue.interrupt());
    }

    /// Whether [`Cancel::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Relaxed)
    }

    fn register(&self, queue: &Arc<RunQueue>) {
        let mut waiting = lock(&self.0.waiting);
        waiting.retain(|queue| queue.strong_count() > 0);
        waiting.push(Arc::downgrade(queue));
    }
}

impl std::fmt::Debug for Cancel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cancel").field("cancelled", &self.is_cancelled()).finish()
    }
}

/// The inputs and settings of a call.
#[derive(Default)]
pub struct CallOptions {
    /// The call's limits. `memory` is ignored here: the system's budget sets the memory limit.
    pub limits: Limits,
    /// The call's standard input.
    pub stdin: Stdin,
    /// Where standard output streams to. Without a sink it is captured.
    pub stdout: Option<Arc<dyn Sink>>,
    /// Where standard error streams to. Without a sink it is captured.
    pub stderr: Option<Arc<dyn Sink>>,
    /// A token that cancels the call from outside.
    pub cancel: Option<Cancel>,
    /// The policy that restricts what the call may do.
    pub policy: Option<Arc<dyn Policy>>,
    /// Whether the call's file changes are undone unless it ends with status 0.
    pub rollback: bool,
}

/// Why a call ended before its script did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The call reached a limit.
    Limit(Limit),
    /// The call was cancelled.
    Cancelled,
}

/// The result of a finished call.
pub struct Report {
    /// The script's status; 124 for the time limit, 125 for another, and 130 if cancelled.
    pub status: Status,
    /// Why the call ended early, if it did.
    pub ending: Option<Ending>,
    /// Captured standard output.
    pub stdout: Vec<u8>,
    /// Captured standard error.
    pub stderr: Vec<u8>,
    /// The files that it changed.
    pub changes: Vec<Change>,
    /// Messages for the caller, such as what was denied or unsupported.
    pub notices: Vec<Notice>,
}

/// The state that the processes of one call share.
pub struct Call {
    pub(crate) id: u64,
    /// Set while a process that is being dropped hands in what it wrote, which an ending does not stop.
    pub(crate) is_winding_up: AtomicBool,
    pub(crate) system: Arc<System>,
    pub(crate) limits: Limits,
    pub(crate) standard: Standard,
    pub(crate) policy: Option<Arc<dyn Policy>>,
    pub(crate) queue: Arc<RunQueue>,
    /// Futures that have been started and that the scheduler has not picked up yet.
    pub(crate) arrivals: Mutex<Vec<Arrival>>,
    pub(crate) processes: Mutex<BTreeMap<Pid, Arc<Control>>>,
    pub(crate) timers: Mutex<Timers>,
    /// When the time is up, in monotonic nanoseconds.
    deadline: AtomicU64,
    /// How many processes are waiting for an approver.
    pub(crate) approvals: AtomicU64,
    rollback: bool,
    /// When the running process should hand back to the scheduler, in monotonic nanoseconds.
    pub(crate) preempt_at: AtomicU64,
    /// How many pipes have been made.
    pub(crate) pipes: AtomicU64,
    /// The sockets that have names.
    pub(crate) sockets: Mutex<BTreeMap<Vec<u8>, Weak<Socket>>>,
    pub(crate) stack_size: usize,
    ending: OnceLock<Ending>,
    cancel: Option<Cancel>,
    journal: Arc<Journal>,
    notices: Mutex<Notices>,
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// A guard that rolls back if need be and closes the call's journal, even if the call's future is dropped.
struct Closing<'a> {
    call: &'a Call,
    has_succeeded: bool,
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let Call { system, journal, rollback, .. } = self.call;
        if *rollback && !self.has_succeeded {
            for path in journal.undo(&system.fs, |base, ours, theirs| three_way(base, ours, theirs, None)) {
                let path = hermitsh_engines::quote::shell_escape(&path);
                let message = format!("{path} was not rolled back, since another call has changed it too");
                self.call.notice(Notice::new(NoticeKind::Inexact, message));
            }
        }
        journal.close(&system.fs);
    }
}

impl Call {
    /// Creates a call and starts its time limit.
    pub fn new(system: Arc<System>, options: CallOptions) -> Arc<Self> {
        let CallOptions { limits, stdin, stdout, stderr, cancel, policy, rollback } = options;
        let queue = Arc::<RunQueue>::default();
        if let Some(cancel) = &cancel {
            cancel.register(&queue);
        }
        static CALLS: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            id: CALLS.fetch_add(1, Relaxed),
            is_winding_up: false.into(),
            standard: Standard::new(stdin, [stdout, stderr], system.fs.budget()),
            policy,
            queue,
            arrivals: Mutex::default(),
            processes: Mutex::default(),
            timers: Mutex::default(),
            deadline: nanoseconds(system.host.monotonic().saturating_add(limits.time)).into(),
            approvals: 0.into(),
            rollback,
            preempt_at: AtomicU64::new(0),
            pipes: AtomicU64::new(0),
            sockets: Mutex::default(),
            stack_size: system.host.stack_size(),
            ending: OnceLock::new(),
            cancel,
            journal: Journal::open(&system.fs, rollback),
            notices: Mutex::default(),
            limits,
            system,
        })
    }

    /// Runs the first process, and all that it starts, to the end. Dropping the future ends them all.
    pub async fn run(
        self: Arc<Self>,
        env: Env,
        main: impl FnOnce(Process) -> BoxFuture<'static, Exit>,
    ) -> Report {
        let mut closing = Closing { call: &self, has_succeeded: false };
        let mut scheduler = Scheduler::new(&self);
        let first = Process::first(&self, env).start(main);
        scheduler.run(&first).await;
        drop(scheduler);

        let ending = self.ending.get().copied();
        let status = match ending {
            None => first.exit().map_or(Status::FAILURE, Exit::status),
            Some(Ending::Limit(Limit::Time)) => Status(124),
            Some(Ending::Limit(_)) => Status(125),
            Some(Ending::Cancelled) => Status(130),
        };
        closing.has_succeeded = status.is_success();
        drop(closing);
        if let Some(ending) = ending {
            self.notice(self.explain(ending));
        }
        let [stdout, stderr] = self.standard.take_captured();
        let notices = std::mem::take(&mut lock(&self.notices).all);
        Report { status, ending, stdout, stderr, changes: self.journal.changes(&self.system.fs), notices }
    }

    fn explain(&self, ending: Ending) -> Notice {
        let Ending::Limit(limit) = ending else {
            return Notice::new(NoticeKind::Cancelled, "the call was cancelled");
        };
        let size = |bytes: u64| match bytes % (1 << 20) {
            0 => format!("{} MiB", bytes >> 20),
            _ => format!("{bytes} bytes"),
        };
        let (amount, hint) = match limit {
            Limit::Time => {
                (format!(" of {:?}", self.limits.time), "split the work across calls; files are kept")
            }
            Limit::Memory => (
                format!(" of {}", size(self.system.fs.budget().limit() as u64)),
                "stream the data, or remove large files",
            ),
            Limit::Disk => {
                (format!(" of {}", size(self.limits.disk)), "remove large files, or apply the changes")
            }
            Limit::Output => (
                format!(" of {}", size(self.limits.output as u64)),
                "filter the output, or write it to a file",
            ),
            Limit::Depth => (String::new(), "look for endless recursion or very deep nesting"),
            Limit::Processes => {
                (format!(" of {}", self.limits.processes), "wait for jobs before starting more")
            }
        };
        Notice::new(NoticeKind::Limit, format!("the {limit} limit{amount} ended the call")).with_hint(hint)
    }

    pub(crate) fn notice(&self, notice: Notice) {
        lock(&self.notices).add(notice);
    }

    pub(crate) fn judge_change(&self, path: &[u8], reach: Reach) -> Result<(), Notice> {
        self.policy.as_ref().map_or(Ok(()), |policy| policy.change(path, reach))?;
        self.system.guard_runtimes(path)
    }

    /// Ends the call. The first cause is the one reported.
    pub(crate) fn end(&self, ending: Ending) {
        self.ending.get_or_init(|| ending);
    }

    pub(crate) fn deadline(&self) -> Duration {
        Duration::from_nanos(self.deadline.load(Relaxed))
    }

    pub(crate) fn extend_deadline(&self, by: Duration) {
        self.deadline.store(nanoseconds(self.deadline().saturating_add(by)), Relaxed);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ending.get().is_some()
    }

    /// Ends the call if it is cancelled or out of time. Returns the monotonic time, or `None` if the call has ended.
    pub(crate) fn check(&self) -> Option<Duration> {
        let now = self.system.host.monotonic();
        if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            self.end(Ending::Cancelled);
        } else if now >= self.deadline() {
            self.end(Ending::Limit(Limit::Time));
        }
        (!self.has_ended()).then_some(now)
    }
}

impl Caller for Call {
    fn now(&self) -> Timestamp {
        self.system.host.now()
    }

    fn permit(&self, path: &[u8], reach: Reach) -> Result<(), Errno> {
        if self.has_ended() && !self.is_winding_up.load(Relaxed) {
            return Err(Errno::EINTR);
        }
        let verdict = self.judge_change(path, reach);
        if !self.record_verdict(verdict, || crate::Effect::Change {
            path: String::from_utf8_lossy(path).into(),
            reach,
        }) {
            return Err(Errno::EACCES);
        } else if reach == Reach::Shared {
            self.notice(Notice::new(
                NoticeKind::Shared,
                "changes to a read-write mount are made at once and cannot be undone",
            ));
        }
        Ok(())
    }

    fn guards(&self) -> &dyn hermitsh_vfs::Guards {
        self.system.guards
    }

    fn permit_setting(&self, path: &[u8]) -> Result<(), Errno> {
        if !self.system.allows_git_settings {
            let effect =
                || crate::Effect::Change { path: String::from_utf8_lossy(path).into(), reach: Reach::Shared };
            self.record_verdict(Err(self.system.git_setting_refused(path)), effect);
            return Err(Errno::EACCES);
        }
        Ok(())
    }

    fn may_read(&self, path: &[u8]) -> Option<bool> {
        self.policy.as_ref()?.read(path)
    }

    fn has_read_rules(&self) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.has_read_rules())
    }

    fn restricted(&self, path: &[u8], what: Restriction) {
        let notice = self.system.file_kept(path, what, self.may_read(path) == Some(false));
        lock(&self.notices).add_kept(notice);
    }

    fn link_refused(&self, path: &[u8]) {
        let message = format!(
            "{} was not made, since a link there could lead out of the mount",
            String::from_utf8_lossy(path)
        );
        self.notice(
            Notice::new(NoticeKind::Denied, message)
                .with_hint("use a relative target inside it, as ln -sr makes"),
        );
    }

    fn journal(&self) -> Option<&Journal> {
        Some(&self.journal)
    }

    fn proceed(&self) -> Result<(), Errno> {
        if self.is_winding_up.load(Relaxed) || self.check().is_some() { Ok(()) } else { Err(Errno::EINTR) }
    }

    fn out_of_memory(&self) {
        self.end(Ending::Limit(Limit::Memory));
    }

    fn out_of_disk(&self) {
        self.end(Ending::Limit(Limit::Disk));
    }

    fn load_failed(&self, path: &[u8], error: &std::io::Error) {
        let message = format!("{} could not be loaded: {error}", String::from_utf8_lossy(path));
        self.notice(Notice::new(NoticeKind::Host, message).with_hint("reading it again retries the load"));
    }
}
