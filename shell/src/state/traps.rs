//! The table of traps: which action each event has, and which actions are running.

use std::collections::BTreeMap;
use std::sync::Arc;

use hermitsh_kernel::{Signal, Status};

use super::{Charged, parse_number};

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
            _ => match parse_number(text) {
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
    /// Whether the event has an action that this shell would run.
    #[inline]
    pub fn is_active(&self, event: Event) -> bool {
        self.active & event.bit() != 0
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

    /// Keeps an event's action from running in this shell. `trap` still lists it.
    pub fn deactivate(&mut self, event: Event) {
        self.active &= !event.bit();
    }

    /// Records that an event's action has started or ended.
    pub fn set_running(&mut self, event: Event, is_running: bool) {
        self.running = if is_running { self.running | event.bit() } else { self.running & !event.bit() };
    }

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
