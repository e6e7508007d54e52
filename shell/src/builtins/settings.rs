//! `set` and `shopt`.

use hermitsh_engines::quote;
use hermitsh_kernel::Status;

use super::flags::flags;
use super::{MISUSE, Words};
use crate::shell::Shell;
use crate::state::{Family, Flag, Parameters, Run, is_identifier};
use crate::syntax::print;

impl Shell {
    /// Prints whether an option is on: as a row of a table, or with `as_command` as the command that would
    /// restore it.
    fn show_option(&mut self, flag: Flag, family: Family, as_command: bool) {
        let (name, on) = (flag.name(), self.has(flag));
        self.println(match (as_command, family) {
            (false, _) => format!("{name:<15}\t{}", if on { "on" } else { "off" }),
            (true, Family::Set) => format!("set {}o {name}", if on { '-' } else { '+' }),
            (true, Family::Shopt) => format!("shopt -{} {name}", if on { 's' } else { 'u' }),
        });
    }

    /// Prints every option of a family, as `set -o` does, or with `as_commands` as `set +o` does.
    pub fn list_options(&mut self, family: Family, as_commands: bool) {
        family.flags().for_each(|flag| self.show_option(flag, family, as_commands));
    }

    /// Prints every variable and function, as a bare `set` does.
    pub(super) fn list_everything(&mut self) {
        for name in self.variable_names().iter().filter(|name| is_identifier(name)) {
            if let Some(var) = self.listed_var(name).filter(|var| var.is_set && self.charge_for_printing(var))
            {
                self.print(&[name, &var.assignment(quote::listed), b"\n"]);
            }
        }
        for function in self.state.functions.clone().values() {
            if let (false, Ok(text)) =
                (self.has(Flag::Posix), print::function(&function.definition, self.meter()))
            {
                self.println(text);
            }
        }
    }
}

/// The first of `set`'s option letters that is not known, after its sign. Bash looks for one before it applies any, so
/// `set -e` at the end of a CRLF line does not turn errexit on.
fn first_invalid_option(words: &Words) -> Option<[u8; 2]> {
    let mut takes_name = false;
    for word in words {
        match &word[..] {
            b"-" | b"--" => break,
            [sign @ (b'-' | b'+'), letters @ ..] => {
                let is_known = |letter: u8| b"or".contains(&letter) || Flag::from_letter(letter).is_some();
                if let Some(&letter) = letters.iter().find(|&&letter| !is_known(letter)) {
                    return Some([*sign, letter]);
                }
                takes_name = letters.contains(&b'o');
            }
            _ if std::mem::take(&mut takes_name) => {}
            _ => break,
        }
    }
    None
}

pub fn set(sh: &mut Shell, mut words: &Words) -> Run {
    if words.is_empty() {
        sh.list_everything();
    }
    if let Some(option) = first_invalid_option(words) {
        return Ok(sh.misuse(&[&option, b": invalid option"]));
    }
    let mut replaces = false;
    while let [word, rest @ ..] = words
        && let [sign @ (b'-' | b'+'), letters @ ..] = &word[..]
    {
        words = rest;
        replaces = word == b"--";
        if word == b"-" {
            [Flag::XTrace, Flag::Verbose].into_iter().for_each(|flag| sh.state.options.set(flag, false));
        }
        if replaces || word == b"-" {
            break;
        }
        for &letter in letters {
            match (*sign, letter) {
                (b'-', b'r') => sh.restrict()?,
                (_, b'r') if sh.state.restricted => {
                    sh.misuse(&[b"+r: invalid option"]);
                    return Ok(Status::FAILURE);
                }
                _ => {}
            }
            let flag =
                match (letter, words.first().filter(|name| !matches!(name[..], [] | [b'-' | b'+', ..]))) {
                    (b'r', _) => continue,
                    (b'o', None) => {
                        sh.list_options(Family::Set, *sign == b'+');
                        continue;
                    }
                    (b'o', Some(name)) => {
                        words = &words[1..];
                        Family::Set.find(name).ok_or_else(|| sh.fail(&[name, b": invalid option name"]))
                    }
                    _ => Flag::from_letter(letter).ok_or(MISUSE),
                };
            let Ok(flag) = flag else { return Ok(MISUSE) };
            sh.switch_option(flag, *sign == b'-')?;
        }
    }
    if replaces || !words.is_empty() {
        sh.state.parameters = Parameters::new(words.to_vec(), 0, sh.meter())?;
    }
    Ok(Status::SUCCESS)
}

pub fn shopt(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "psuoq");
    let family = if flags.has(b'o') { Family::Set } else { Family::Shopt };
    let wanted = match (flags.has(b's'), flags.has(b'u')) {
        (true, true) => return Ok(sh.fail(&[b"cannot set and unset shell options simultaneously"])),
        (on, off) => (on || off).then_some(on),
    };
    let show = |sh: &mut Shell, flag| {
        if !flags.has(b'q') {
            sh.show_option(flag, family, flags.has(b'p'));
        }
    };
    if flags.operands.is_empty() {
        let options = sh.state.options;
        family
            .flags()
            .filter(|&flag| wanted.is_none_or(|on| on == options.has(flag)))
            .for_each(|flag| show(sh, flag));
    }
    let mut status = Status::SUCCESS;
    for name in flags.operands {
        status = status.max(match (family.find(name), wanted) {
            (None, _) if family == Family::Set => sh.fail(&[name, b": invalid option name"]),
            (None, _) => sh.fail(&[name, b": invalid shell option name"]),
            (Some(flag), Some(on)) => sh.switch_option(flag, on)?,
            (Some(flag), None) => {
                show(sh, flag);
                Status::from_success(sh.has(flag))
            }
        });
    }
    Ok(status)
}
