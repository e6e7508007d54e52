//! `trap`.

use hermitsh_engines::quote;
use hermitsh_kernel::{Signal, Status};

use super::Words;
use super::flags::flags;
use crate::shell::Shell;
use crate::state::{Event, Flag, Run, parse_number};

impl Shell {
    /// Prints the table of `trap -l` and `kill -l`.
    pub(super) fn list_signals(&mut self) -> Status {
        for (index, signal) in Signal::all().enumerate() {
            let gap = if index % 5 == 4 { '\n' } else { '\t' };
            self.print(&[format!("{:2}) SIG{}{gap}", signal.number(), signal.name()).as_bytes()]);
        }
        self.println("");
        Status::SUCCESS
    }

    fn show_trap(&mut self, event: Event) {
        let Some(action) = self.state.traps.actions.get(&event).cloned() else { return };
        let name = match event {
            Event::Signal(signal) => {
                format!("{}{}", if self.has(Flag::Posix) { "" } else { "SIG" }, signal.name())
            }
            other => format!("{other:?}").to_uppercase(),
        };
        self.print(&[b"trap -- ", &quote::single(&action), b" ", name.as_bytes(), b"\n"]);
    }
}

pub fn trap(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "lp");
    let (action, events) = match flags.operands {
        _ if flags.has(b'l') => return Ok(sh.list_signals()),
        [] => {
            sh.state.traps.actions.clone().keys().for_each(|&event| sh.show_trap(event));
            return Ok(Status::SUCCESS);
        }
        all if flags.has(b'p') => (None, all),
        [only] if Event::parse(only).is_none() => return Ok(sh.usage()),
        all @ [_] => (None, all),
        all @ [first, ..]
            if first.iter().all(u8::is_ascii_digit)
                && parse_number(first).is_some_and(|number| number <= 64) =>
        {
            (None, all)
        }
        [first, rest @ ..] if first == b"-" => (None, rest),
        [first, rest @ ..] => (Some(sh.charged(first.clone(), first.len())?), rest),
    };
    let mut status = Status::SUCCESS;
    for name in events {
        match Event::parse(name) {
            Some(event) if flags.has(b'p') => sh.show_trap(event),
            Some(event) => sh.set_trap(event, action.clone()),
            None => status = sh.fail(&[name, b": invalid signal specification"]),
        }
    }
    Ok(status)
}
