//! The table of traps: which action each event has, and which actions are running.
//!
//! An action can be listed without being active. A subshell runs none of its parent's signal traps, yet
//! `trap 'echo x' INT; (trap)` prints the parent's.

use std::collections::BTreeMap;
use std::sync::Arc;

use hermitsh_kernel::{Signal, Status};

use super::{Charged, parse_number};

/// What a trap can be set on. The variants are in the order that `trap` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Exit,
    Signal(Signal),
    Debug,
    Err,
    Return,
}

impl Event {
    /// Parses an operand of `trap`: a signal's name or number, or EXIT, DEBUG, ERR or RETURN.
    pub fn parse(text: &[u8]) -> Option<Self> {
        Some(match &text.to_ascii_uppercase()[..] {
            b"EXIT" => Self::Exit,
            b"DEBUG" => Self::Debug,
            b"ERR" => Self::Err,
            b"RETURN" => Self::Return,
            _ => match parse_number(text) {
                Some(0) => Self::Exit,
                Some(number) => Self::Signal(Signal::new(number.try_into().ok()?)?),
                None => Self::Signal(Signal::parse(text)?),
            },
        })
    }

    /// The event's bit in the sets of [`Traps`].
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

/// The text that a trap runs. An empty one ignores the event.
pub type Action = Arc<Charged<Vec<u8>>>;

#[derive(Clone, Default)]
pub struct Traps {
    /// The actions that `trap` lists. In a subshell these are the parent's, until the subshell sets a trap.
    pub actions: Arc<BTreeMap<Event, Action>>,
    /// The events whose action this shell would run.
    active: u128,
    /// The events whose action is running now.
    running: u128,
    /// The signals that were ignored when the shell started, which `trap` cannot change.
    fixed: u128,
    /// The value of `$?` when the running trap began. In some traps, `exit` or `return` without a number
    /// gives it.
    pub interrupted_status: Option<Status>,
}

impl Traps {
    /// Whether the event has an action that this shell would run.
    #[inline]
    pub fn is_active(&self, event: Event) -> bool {
        self.active & event.bit() != 0
    }

    /// Whether a caught signal ends the shell, because it was caught only for the sake of the EXIT trap.
    pub fn is_fatal(&self, signal: Signal) -> bool {
        signal.is_fatal() && !self.is_active(Event::Signal(signal))
    }

    /// Sets an event's action, or with `None` removes it. Returns false, and changes nothing, for a signal that was
    /// ignored when the shell started.
    pub fn set(&mut self, event: Event, action: Option<Action>) -> bool {
        if self.fixed & event.bit() != 0 {
            return false;
        }
        let actions = Arc::make_mut(&mut self.actions);
        actions.retain(|event, action| self.active & event.bit() != 0 || action.is_empty());
        self.active &= !event.bit();
        match action {
            Some(action) => {
                self.active |= if action.is_empty() { 0 } else { event.bit() };
                actions.insert(event, action);
            }
            None => drop(actions.remove(&event)),
        }
        true
    }

    /// Records a signal that was ignored when the shell started. `empty` is the action that `trap` lists for it.
    pub fn ignore_for_good(&mut self, signal: Signal, empty: Action) {
        Arc::make_mut(&mut self.actions).insert(Event::Signal(signal), empty);
        self.fixed |= Event::Signal(signal).bit();
    }

    /// Deactivates every trap but the `inherited` ones, as a new subshell does. `trap` still lists them all.
    pub fn keep_only(&mut self, inherited: impl Iterator<Item = Event>) {
        self.active &= inherited.map(Event::bit).sum::<u128>();
        self.running &= self.active;
        self.interrupted_status = None;
    }

    /// Records that an event's action has started or ended.
    pub fn set_running(&mut self, event: Event, is_running: bool) {
        self.running = if is_running { self.running | event.bit() } else { self.running & !event.bit() };
    }

    /// Whether any event has an action that this shell would run.
    pub fn any_active(&self) -> bool {
        self.active != 0
    }

    /// Whether the action of any trap is running.
    pub fn is_running(&self) -> bool {
        self.running != 0
    }

    pub fn is_running_for(&self, event: Event) -> bool {
        self.running & event.bit() != 0
    }
}
