//! `umask`, `ulimit` and `times`.

use std::sync::Arc;

use hermitsh_engines::mode::ModeSpec;
use hermitsh_kernel::{Errno, MAX_FD, Notice, NoticeKind, Status};

use super::Words;
use super::flags::flags;
use crate::shell::Shell;
use crate::state::{Run, parse_number};

/// The permissions that a mask allows, as `umask -S` prints them: `u=rwx,g=rx,o=rx`.
fn symbolic(mask: u32) -> String {
    let class = |(name, shift): (char, u32)| {
        let rights = "rwx".chars().zip([4, 2, 1]).filter(|(_, bit)| mask >> shift & bit == 0);
        format!("{name}={}", rights.map(|pair| pair.0).collect::<String>())
    };
    [('u', 6), ('g', 3), ('o', 0)].map(class).join(",")
}

/// Checks a symbolic mode, and returns bash's message if it is invalid. `umask` accepts less than `chmod`
/// does: each clause is any of `ugoa`, one operator, and any of `rwx`.
fn check_symbolic(mode: &[u8]) -> Result<(), Vec<u8>> {
    let problem = |byte: Option<&u8>, what: &str| {
        [b"`", &[*byte.unwrap_or(&0)][..], b"': invalid symbolic mode ", what.as_bytes()].concat()
    };
    for clause in mode.split(|&byte| byte == b',') {
        let mut rest = clause.iter().skip_while(|byte| b"ugoa".contains(byte));
        match (rest.next(), rest.find(|byte| !b"rwx".contains(byte))) {
            (Some(b'+' | b'-' | b'='), None) => {}
            (Some(b'+' | b'-' | b'='), other) => return Err(problem(other, "character")),
            (other, _) => return Err(problem(other, "operator")),
        }
    }
    Ok(())
}

pub fn umask(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "pS");
    let mut mask = sh.p.fs().umask();
    if let Some(mode) = flags.operands.first() {
        mask = if mode.first().is_some_and(u8::is_ascii_digit) {
            let octal = str::from_utf8(mode).ok().and_then(|digits| u32::from_str_radix(digits, 8).ok());
            let Some(mask @ ..=0o7777) = octal else {
                return Ok(sh.fail(&[mode, b": octal number out of range"]));
            };
            mask
        } else if let Err(problem) = check_symbolic(mode) {
            return Ok(sh.fail(&[&problem]));
        } else {
            ModeSpec::parse(mode).map_or(mask, |change| !change.apply(!mask & 0o777, false, 0))
        };
        sh.p.fs_mut().set_umask(mask);
    }
    let command = if flags.has(b'p') && flags.operands.is_empty() { "umask " } else { "" };
    if flags.has(b'S') {
        sh.println(format!("{command}{}{}", if command.is_empty() { "" } else { "-S " }, symbolic(mask)));
    } else if flags.operands.is_empty() {
        sh.println(format!("{command}{mask:04o}"));
    }
    Ok(Status::SUCCESS)
}

pub fn times(sh: &mut Shell, _: &Words) -> Run {
    sh.println("0m0.000s 0m0.000s\n0m0.000s 0m0.000s");
    Ok(Status::SUCCESS)
}

const UNLIMITED: u64 = u64::MAX;

/// Each resource's letter, name and unit.
const RESOURCES: [(u8, &str, &str); 17] = [
    (b'R', "real-time non-blocking time", "microseconds, "),
    (b'c', "core file size", "blocks, "),
    (b'd', "data seg size", "kbytes, "),
    (b'e', "scheduling priority", ""),
    (b'f', "file size", "blocks, "),
    (b'i', "pending signals", ""),
    (b'l', "max locked memory", "kbytes, "),
    (b'm', "max memory size", "kbytes, "),
    (b'n', "open files", ""),
    (b'p', "pipe size", "512 bytes, "),
    (b'q', "POSIX message queues", "bytes, "),
    (b'r', "real-time priority", ""),
    (b's', "stack size", "kbytes, "),
    (b't', "cpu time", "seconds, "),
    (b'u', "max user processes", ""),
    (b'v', "virtual memory", "kbytes, "),
    (b'x', "file locks", ""),
];

impl Shell {
    /// The soft and the hard limit of the resource with this option letter.
    fn resource_limit(&self, letter: u8) -> (u64, u64) {
        let both = |limit| (limit, limit);
        self.state.ulimits.get(&letter).copied().unwrap_or(match letter {
            b'c' => (0, UNLIMITED),
            b'e' | b'r' => both(0),
            b'n' => both(u64::from(MAX_FD) + 1),
            b'p' => both(8),
            b's' => (8192, UNLIMITED),
            b'u' => both(self.p.limits().processes as u64),
            _ => both(UNLIMITED),
        })
    }
}

/// `ulimit`. A new limit is recorded and shown but not enforced, and lowering one gives a notice that says
/// so.
pub fn ulimit(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "SHaRcdefilmnpqrstuvx");
    let mut chosen: Vec<_> =
        RESOURCES.iter().filter(|resource| flags.has(b'a') || flags.has(resource.0)).collect();
    if chosen.is_empty() {
        chosen.extend(RESOURCES.iter().filter(|resource| resource.0 == b'f'));
    }
    for &&(letter, name, unit) in &chosen {
        let (soft, hard) = sh.resource_limit(letter);
        let Some(text) = flags.operands.first().filter(|_| !flags.has(b'a')) else {
            let limit = if flags.has(b'H') && !flags.has(b'S') { hard } else { soft };
            let label = format!("{name:<20} {:>20}", format!("({unit}-{}) ", char::from(letter)));
            let value = if limit == UNLIMITED { "unlimited".to_owned() } else { limit.to_string() };
            sh.println(if chosen.len() > 1 { label + &value } else { value });
            continue;
        };
        let new = match (&text[..], parse_number(text).and_then(|number| u64::try_from(number).ok())) {
            (b"unlimited", _) => UNLIMITED,
            (b"soft", _) => soft,
            (b"hard", _) => hard,
            (_, Some(number)) => number,
            _ => return Ok(sh.fail(&[text, b": invalid number"])),
        };
        let limits = match (flags.has(b'S'), flags.has(b'H')) {
            (true, false) => (new, hard),
            (false, true) => (soft, new),
            _ => (new, new),
        };
        if limits.1 > hard || limits.0 > limits.1 {
            let errno = if limits.0 > limits.1 { Errno::EINVAL } else { Errno::EPERM };
            return Ok(sh.fail_with(format!("{name}: cannot modify limit").as_bytes(), errno));
        } else if limits.0 < soft {
            let message = format!("ulimit: the limit on {name} is recorded but not enforced");
            sh.p.notice(
                Notice::new(NoticeKind::Inexact, message).with_hint("`timeout` limits a command's time"),
            );
        }
        Arc::make_mut(&mut sh.state.ulimits).insert(letter, limits);
    }
    Ok(Status::SUCCESS)
}
