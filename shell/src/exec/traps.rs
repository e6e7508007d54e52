//! Setting and running traps: on signals, and on EXIT, DEBUG, ERR and RETURN.
//!
//! The kernel only records a signal that is caught. Its trap runs between two commands, or while `read`
//! waits.

use std::task::Poll;

use hermitsh_kernel::{Disposition, Signal, Status};

use super::source::Reading;
use crate::shell::{Origin, Shell};
use crate::state::{Action, Event, Flag, Flow, Run};
use crate::syntax::Parser;

/// The traps that options can pass on to functions and subshells.
const INHERITABLE: [Event; 3] = [Event::Debug, Event::Err, Event::Return];

/// The traps that a function or sourced file does not inherit, which are put back when it returns.
pub(super) type Hidden = Vec<(Event, Action)>;

impl Shell {
    /// Whether the event has an action that this shell would run.
    #[inline]
    pub(super) fn has_trap(&self, event: Event) -> bool {
        self.state.traps.is_active(event)
    }

    /// Sets an event's action. An empty action ignores the event, and `None` restores the default.
    pub fn set_trap(&mut self, event: Event, action: Option<Action>) {
        let is_reset = action.is_none();
        if !self.state.traps.set(event, action) {
            return;
        }
        if let (Event::Signal(signal), true) = (event, is_reset) {
            self.p.set_disposition(signal, Disposition::Default);
        }
        if let Event::Exit | Event::Signal(_) = event {
            self.apply_traps();
        }
    }

    /// Tells the kernel which signals to catch or ignore. With an EXIT trap, every fatal signal is caught, so
    /// that the trap can run before the shell dies.
    pub fn apply_traps(&self) {
        for signal in Signal::all() {
            let event = Event::Signal(signal);
            let disposition = match self.state.traps.actions.get(&event) {
                _ if self.has_trap(event) => Disposition::Catch,
                Some(action) if action.is_empty() => Disposition::Ignore,
                _ if self.p.disposition(signal) == Disposition::Ignore => continue,
                _ if self.has_trap(Event::Exit) && signal.is_fatal() => Disposition::Catch,
                _ => Disposition::Default,
            };
            self.p.set_disposition(signal, disposition);
        }
    }

    /// A future that gives [`Flow::Killed`] once a signal arrives that was caught only for the sake of the EXIT trap.
    /// Race it against any wait that can be long, since that signal must end the shell at once.
    pub fn killed<T>(&self) -> impl Future<Output = Run<T>> + use<T> {
        let watched = self.has_trap(Event::Exit).then(|| (self.meter().clone(), self.state.traps.clone()));
        // Delivery wakes the process, so no waker is registered here.
        std::future::poll_fn(move |_| {
            let signal = watched
                .as_ref()
                .and_then(|(meter, traps)| meter.take_signal_if(|signal| traps.is_fatal(signal)));
            signal.map_or(Poll::Pending, |signal| Poll::Ready(Err(Flow::Killed(signal))))
        })
    }

    /// Whether functions and subshells inherit one of the [`INHERITABLE`] traps. `traced` is `declare -ft`.
    fn inherits(&self, event: Event, traced: bool) -> bool {
        if event == Event::Err { self.has(Flag::ErrTrace) } else { traced || self.has(Flag::FuncTrace) }
    }

    /// Deactivates the traps that a new subshell does not inherit.
    pub(super) fn disinherit_traps(&mut self) {
        let inherited = INHERITABLE.map(|event| self.inherits(event, false).then_some(event));
        self.state.traps.keep_only(inherited.into_iter().flatten());
    }

    /// Removes and returns the traps that a function does not inherit. `traced` is `declare -ft`.
    pub(super) fn hide_traps(&mut self, traced: bool) -> Hidden {
        let mut hidden = Hidden::new();
        for event in INHERITABLE {
            if self.has_trap(event) && !self.inherits(event, traced) {
                hidden.extend(self.hide_trap(event));
            }
        }
        hidden
    }

    /// Removes and returns an event's trap, if it is active.
    pub(super) fn hide_trap(&mut self, event: Event) -> Option<(Event, Action)> {
        let action = self.state.traps.actions.get(&event).filter(|_| self.has_trap(event))?.clone();
        self.set_trap(event, None);
        Some((event, action))
    }

    /// Puts hidden traps back, except where another trap has been set in the meantime.
    pub(super) fn restore_traps(&mut self, hidden: Hidden) {
        for (event, action) in hidden {
            if !self.state.traps.actions.contains_key(&event) {
                self.set_trap(event, Some(action));
            }
        }
    }

    /// Runs an event's action, if it has one that is not already running, and returns the action's status.
    /// `$?`, `$_`, PIPESTATUS and LINENO are restored afterwards.
    pub(super) async fn run_trap(&mut self, event: Event) -> Run {
        let traps = &self.state.traps;
        // The functions that the DEBUG trap calls do not set off the RETURN trap.
        let is_blocked =
            traps.is_running_for(event) || event == Event::Return && traps.is_running_for(Event::Debug);
        // For a stage's own command, the parent runs these two. What that command calls does set them off here.
        let is_parents =
            matches!(event, Event::Debug | Event::Err) && self.cx.stage_depth == Some(self.cx.depth);
        let runnable = self.has_trap(event) && !is_blocked && !is_parents;
        let Some(action) = traps.actions.get(&event).filter(|_| runnable).cloned() else {
            return Ok(Status::SUCCESS);
        };
        let (status, line, builtin) = (self.state.status, self.cx.line, self.builtin);
        let saved = (
            self.cx.pipe_status.clone(),
            self.cx.last_argument.clone(),
            std::mem::take(&mut self.cx.in_condition),
        );
        let _saved = self.meter().charge_if_large(saved.1.len())?;
        let interrupted = self.state.traps.interrupted_status.replace(status);
        self.state.traps.set_running(event, true);
        let first_line = if let Event::Exit | Event::Signal(_) = event { 1 } else { line };
        let result = self.run_source(Parser::of(action.to_vec(), first_line), Reading::Trap(event)).await;
        self.state.traps.set_running(event, false);
        self.state.traps.interrupted_status = interrupted;
        (self.state.status, self.cx.line, self.builtin) = (status, line, builtin);
        (self.cx.pipe_status, self.cx.last_argument, self.cx.in_condition) = saved;
        result
    }

    /// Runs the trap of each signal that has arrived. A fatal signal without a trap gives [`Flow::Killed`].
    pub async fn run_signal_traps(&mut self) -> Run<()> {
        while let Some(signal) = self.p.take_signal() {
            if self.state.traps.is_fatal(signal) {
                return Err(Flow::Killed(signal));
            }
            let times = if signal == Signal::CHLD { std::mem::take(&mut self.jobs.unsignalled) } else { 1 };
            for _ in 0..times.max(1) {
                self.run_trap(Event::Signal(signal)).await?;
            }
        }
        Ok(())
    }

    /// If CHLD is trapped, raises it for the children that have ended: `foreground` of them, and any
    /// processes of jobs. The trap then runs once for each.
    pub async fn children_ended(&mut self, foreground: usize) {
        if self.has_trap(Event::Signal(Signal::CHLD)) && !self.state.traps.is_running() {
            self.meter().is_due(self.jobs.table.size());
            self.jobs.unsignalled += foreground + self.jobs.newly_ended();
            if self.jobs.unsignalled > 0 {
                let _ = self.p.kill(self.p.pid(), Some(Signal::CHLD)).await;
            }
        }
    }

    /// Call this before a jump leaves a function, a sourced file or a command's redirections. It returns the
    /// jump to go on with.
    ///
    /// Bash often exits without leaving those, so its EXIT trap still sees them:
    /// `f() { trap 'echo $FUNCNAME' EXIT; exit; }; f` prints `f`. In such cases the trap is run here.
    pub(super) async fn before_unwinding(&mut self, flow: Flow) -> Flow {
        let is_top_string = self.cx.origin == Origin::String && !self.cx.in_subshell;
        self.cx.died_in_function |=
            matches!(flow, Flow::Fatal) && self.state.vars.function_level > 0 && !self.cx.is_session;
        let ends_here = match flow {
            // If `f >log` fails under `set -e`, the trap runs outside that call and does not write to the log.
            Flow::Exit(_) if self.cx.failed => self.cx.redirected_calls == 0,
            Flow::Exit(_) => !is_top_string || self.state.vars.function_level > 0,
            Flow::Fatal if self.cx.in_subshell => true,
            Flow::Fatal => self.has(Flag::ErrExit) && !self.cx.is_session,
            Flow::Killed(_) => true,
            _ => false,
        };
        if !ends_here || !self.has_trap(Event::Exit) || self.state.traps.is_running_for(Event::Exit) {
            return flow;
        }
        // After a failure under `set -e`, bash has discarded the locals, except within `( … )`. Dash keeps them.
        let discards = self.cx.failed
            && (self.cx.stage_depth.is_some() || !self.cx.in_subshell)
            && !self.has(Flag::Posix);
        if discards && self.state.vars.drop_locals(self.p.meter()).is_err() {
            return Flow::Stop;
        }
        self.run_exit_trap(Err(flow)).await
    }

    /// Runs the EXIT trap of a script that has ended with `ending`, and removes it. Returns the jump that ends the
    /// shell, which the trap can change with `exit` or a fatal signal.
    ///
    /// When a signal ends the shell, `$?` in the trap is that of the last command, and not 128 plus the signal.
    pub(super) async fn run_exit_trap(&mut self, ending: Run) -> Flow {
        let status = self.final_status(ending);
        if !matches!(ending, Err(Flow::Killed(_))) {
            self.state.status = status;
        }
        let result = self.run_trap(Event::Exit).await;
        self.set_trap(Event::Exit, None);
        match (ending, result) {
            (_, Err(flow @ (Flow::Stop | Flow::Killed(_)))) | (Err(flow @ Flow::Killed(_)), _) => flow,
            (_, Err(Flow::Exit(status) | Flow::Replaced(status))) => Flow::Exit(status),
            _ => Flow::Exit(status),
        }
    }
}
