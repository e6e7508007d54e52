//! Traps: on signals, and on EXIT, DEBUG, ERR and RETURN.

use hermitsh_kernel::{Disposition, Signal, Status};

use super::source::Reading;
use crate::shell::{Origin, Shell};
use crate::state::{Action, Event, Flag, Flow, Run};
use crate::syntax::Parser;

/// The traps that options can pass on to functions and subshells.
const INHERITABLE: [Event; 3] = [Event::Debug, Event::Err, Event::Return];

/// The traps that a function does not inherit, kept until it returns.
pub(super) type Hidden = Vec<(Event, Action)>;

impl Shell {
    #[inline]
    pub(super) fn has_trap(&self, event: Event) -> bool {
        self.state.traps.is_active(event)
    }

    /// Sets an action, which is empty to ignore the event, or with `None` restores the default.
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

    /// Tells the kernel which signals to catch: those with an action, and with an EXIT trap all that are fatal.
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

    pub(super) fn is_dying_of(&self, signal: Signal) -> bool {
        signal.is_fatal() && !self.has_trap(Event::Signal(signal))
    }

    /// Whether functions and subshells inherit one of the [`INHERITABLE`] traps. `traced` is `declare -ft`.
    fn inherits(&self, event: Event, traced: bool) -> bool {
        if event == Event::Err { self.has(Flag::ErrTrace) } else { traced || self.has(Flag::FuncTrace) }
    }

    pub(super) fn disinherit_traps(&mut self) {
        let inherited = INHERITABLE.map(|event| self.inherits(event, false).then_some(event));
        self.state.traps.keep_only(inherited.into_iter().flatten());
    }

    pub(super) fn hide_traps(&mut self, traced: bool) -> Hidden {
        let mut hidden = Hidden::new();
        for event in INHERITABLE {
            if self.has_trap(event) && !self.inherits(event, traced) {
                hidden.extend(self.hide_trap(event));
            }
        }
        hidden
    }

    pub(super) fn hide_trap(&mut self, event: Event) -> Option<(Event, Action)> {
        let action = self.state.traps.actions.get(&event).filter(|_| self.has_trap(event))?.clone();
        self.set_trap(event, None);
        Some((event, action))
    }

    /// Brings hidden traps back, unless others have been set in their place.
    pub(super) fn restore_traps(&mut self, hidden: Hidden) {
        for (event, action) in hidden {
            if !self.state.traps.actions.contains_key(&event) {
                self.set_trap(event, Some(action));
            }
        }
    }

    /// Runs a trap's action, which leaves `$?` and its like as they were, and gives the action's own status.
    pub(super) async fn run_trap(&mut self, event: Event) -> Run {
        let traps = &self.state.traps;
        // The functions that the DEBUG trap calls do not set off the RETURN trap.
        let is_blocked =
            traps.is_running_for(event) || event == Event::Return && traps.is_running_for(Event::Debug);
        let runnable = self.has_trap(event) && !is_blocked;
        let Some(action) = traps.actions.get(&event).filter(|_| runnable).cloned() else {
            return Ok(Status::SUCCESS);
        };
        let (status, line, builtin) = (self.state.status, self.cx.line, self.builtin);
        let saved =
            (self.cx.pipe_status.clone(), self.cx.last_argument.clone(), std::mem::take(&mut self.cx.tested));
        let _saved = self.meter().charge_if_large(saved.1.len())?;
        let interrupted = self.state.traps.interrupted_status.replace(status);
        self.state.traps.set_running(event, true);
        let first_line = if let Event::Exit | Event::Signal(_) = event { 1 } else { line };
        let result = self.run_source(Parser::of(action.to_vec(), first_line), Reading::Trap(event)).await;
        self.state.traps.set_running(event, false);
        self.state.traps.interrupted_status = interrupted;
        (self.state.status, self.cx.line, self.builtin) = (status, line, builtin);
        (self.cx.pipe_status, self.cx.last_argument, self.cx.tested) = saved;
        result
    }

    /// Acts on the signals that have arrived.
    pub async fn run_signal_traps(&mut self) -> Run<()> {
        while let Some(signal) = self.p.take_signal() {
            if self.is_dying_of(signal) {
                return Err(Flow::Killed(signal));
            }
            let times = if signal == Signal::CHLD { std::mem::take(&mut self.jobs.unsignalled) } else { 1 };
            for _ in 0..times.max(1) {
                self.run_trap(Event::Signal(signal)).await?;
            }
        }
        Ok(())
    }

    /// Arranges one run of the CHLD trap for each of `foreground` children, and for each job's that has ended.
    pub async fn children_ended(&mut self, foreground: usize) {
        if self.has_trap(Event::Signal(Signal::CHLD)) && !self.state.traps.is_running() {
            self.meter().is_due(self.jobs.table.size());
            self.jobs.unsignalled += foreground + self.jobs.newly_ended();
            if self.jobs.unsignalled > 0 {
                let _ = self.p.kill(self.p.pid(), Some(Signal::CHLD)).await;
            }
        }
    }

    /// Called as `flow` unwinds out of a function, a sourced file or redirections. Where bash would end the
    /// shell without leaving them, the EXIT trap runs now, so that it sees the call stack and descriptors.
    pub(super) async fn leave_frame(&mut self, flow: Flow) -> Flow {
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
        let discards = self.cx.failed && (self.cx.is_stage || !self.cx.in_subshell) && !self.has(Flag::Posix);
        if discards && self.state.vars.drop_locals(self.p.meter()).is_err() {
            return Flow::Stop;
        }
        match (self.run_exit_trap(self.final_status(Err(flow))).await, flow) {
            (Err(stop), _) => stop,
            (Ok(_), Flow::Killed(_)) => flow,
            (Ok(status), _) => Flow::Exit(status),
        }
    }

    /// Runs the EXIT trap, once, and gives the status to exit with.
    pub(super) async fn run_exit_trap(&mut self, status: Status) -> Run {
        if !self.has_trap(Event::Exit) || self.state.traps.is_running_for(Event::Exit) {
            return Ok(status);
        }
        self.state.status = status;
        let result = self.run_trap(Event::Exit).await;
        self.set_trap(Event::Exit, None);
        match result {
            Err(Flow::Exit(status) | Flow::Replaced(status)) => Ok(status),
            Err(Flow::Stop) => Err(Flow::Stop),
            _ => Ok(status),
        }
    }
}
