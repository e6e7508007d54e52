//! Traps: on signals, and on EXIT, DEBUG, ERR and RETURN.

use std::collections::BTreeMap;
use std::sync::Arc;

use hermitsh_kernel::{Disposition, Signal, Status};

use super::source::Reading;
use crate::flow::{Flow, Run};
use crate::options::Flag;
use crate::shell::{Charged, Origin, Shell};
use crate::syntax::Parser;

/// In the order that `trap` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Exit,
    Signal(Signal),
    Debug,
    Err,
    Return,
}

impl Event {
    pub fn parse(text: &[u8]) -> Option<Self> {
        Some(match &text.to_ascii_uppercase()[..] {
            b"EXIT" => Self::Exit,
            b"DEBUG" => Self::Debug,
            b"ERR" => Self::Err,
            b"RETURN" => Self::Return,
            _ => match crate::builtins::parse_number(text) {
                Some(0) => Self::Exit,
                Some(number) => Self::Signal(Signal::new(number.try_into().ok()?)?),
                None => Self::Signal(Signal::parse(text)?),
            },
        })
    }

    fn bit(self) -> u128 {
        1 << match self {
            Self::Exit => 0,
            Self::Signal(signal) => signal.number(),
            Self::Debug => 65,
            Self::Err => 66,
            Self::Return => 67,
        }
    }
}

pub type Action = Arc<Charged<Vec<u8>>>;

#[derive(Clone, Default)]
pub struct Traps {
    /// A subshell still lists its parent's actions, until it sets one of its own.
    pub actions: Arc<BTreeMap<Event, Action>>,
    /// The events that have an action to run in this shell, and those whose action is running.
    active: u128,
    running: u128,
    /// The signals that were ignored when the shell started, which `trap` cannot change.
    fixed: u128,
    /// `$?` before the running trap, which a bare `exit` or `return` may give.
    pub interrupted_status: Option<Status>,
}

impl Traps {
    pub fn any_active(&self) -> bool {
        self.active != 0
    }

    pub fn is_running(&self) -> bool {
        self.running != 0
    }

    pub fn is_running_for(&self, event: Event) -> bool {
        self.running & event.bit() != 0
    }
}

/// The traps that a function does not inherit, kept until it returns.
pub(super) type Hidden = Vec<(Event, Action)>;

impl Shell {
    #[inline]
    pub fn has_trap(&self, event: Event) -> bool {
        self.state.traps.active & event.bit() != 0
    }

    /// Sets an action, which is empty to ignore the event, or with `None` restores the default.
    pub fn set_trap(&mut self, event: Event, action: Option<Action>) {
        let Traps { actions, active, fixed, .. } = &mut self.state.traps;
        if *fixed & event.bit() != 0 {
            return;
        }
        let actions = Arc::make_mut(actions);
        actions.retain(|event, action| *active & event.bit() != 0 || action.is_empty());
        *active &= !event.bit();
        if let (Event::Signal(signal), None) = (event, &action) {
            self.p.set_disposition(signal, Disposition::Default);
        }
        match action {
            Some(action) => {
                *active |= if action.is_empty() { 0 } else { event.bit() };
                actions.insert(event, action);
            }
            None => drop(actions.remove(&event)),
        }
        if let Event::Exit | Event::Signal(_) = event {
            self.apply_traps();
        }
    }

    /// Notes the signals that a new shell finds ignored, as under `nohup`.
    pub fn inherit_ignored_signals(&mut self) -> Run<()> {
        for signal in Signal::all() {
            if self.p.disposition(signal) == Disposition::Ignore {
                let (event, action) = (Event::Signal(signal), self.charged(Vec::new(), 0)?);
                Arc::make_mut(&mut self.state.traps.actions).insert(event, action);
                self.state.traps.fixed |= event.bit();
            }
        }
        Ok(())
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

    /// The traps that functions and subshells inherit under the current options.
    fn inherited(&self, traced: bool) -> u128 {
        let debugging =
            if traced || self.has(Flag::FuncTrace) { Event::Debug.bit() | Event::Return.bit() } else { 0 };
        debugging | if self.has(Flag::ErrTrace) { Event::Err.bit() } else { 0 }
    }

    pub(super) fn disinherit_traps(&mut self) {
        self.state.traps.active &= self.inherited(false);
        self.state.traps.running &= self.state.traps.active;
        self.state.traps.interrupted_status = None;
    }

    pub(super) fn forget_traps(&mut self, events: &[Event]) {
        self.state.traps.active &= !events.iter().map(|event| event.bit()).sum::<u128>();
    }

    pub(super) fn hide_traps(&mut self, traced: bool) -> Hidden {
        let mut hidden = Hidden::new();
        for event in [Event::Debug, Event::Err, Event::Return] {
            if self.has_trap(event) && self.inherited(traced) & event.bit() == 0 {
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
        let blockers = event.bit() | if event == Event::Return { Event::Debug.bit() } else { 0 };
        let runnable = self.has_trap(event) && traps.running & blockers == 0;
        let Some(action) = traps.actions.get(&event).filter(|_| runnable).cloned() else {
            return Ok(Status::SUCCESS);
        };
        let (status, line, builtin) = (self.state.status, self.cx.line, self.builtin);
        let saved =
            (self.cx.pipe_status.clone(), self.cx.last_argument.clone(), std::mem::take(&mut self.cx.tested));
        let _saved = self.meter().charge_if_large(saved.1.len())?;
        let interrupted = self.state.traps.interrupted_status.replace(status);
        self.state.traps.running |= event.bit();
        let first_line = if let Event::Exit | Event::Signal(_) = event { 1 } else { line };
        let result = self.run_source(Parser::of(action.to_vec(), first_line), Reading::Trap(event)).await;
        self.state.traps.running &= !event.bit();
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
