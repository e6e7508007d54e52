//! What to tell someone who ran a command that does not exist.

use bstr::ByteSlice;

use super::Process;
use crate::{Notice, NoticeKind, Obstacle, nearest, path};

/// Real programs whose names are one typo away from a command that is here. They are never treated as typos.
const REAL_PROGRAMS: &[&str] =
    &["cpp", "difft", "fire", "ggrep", "gitk", "pwdx", "ssh", "star", "start", "tset"];

/// Where a real system keeps its programs.
const SYSTEM_DIRECTORIES: &[&str] = &["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"];

/// Programs of other kinds of Unix, which portable scripts try in those directories. Linux has none of them either.
const FOREIGN_PROGRAMS: &[&str] = &["hostinfo", "machine", "oslevel", "sw_vers", "universe"];

impl Process {
    /// Leaves the notice for a name that was not found on the PATH. A command that is here gets none: only the
    /// script's own PATH hid it, as it would anywhere.
    pub fn notice_missing(&self, name: &[u8]) {
        if self.system().command(&name.to_str_lossy()).is_none() {
            self.notice_command(name);
        }
    }

    /// Leaves the notice for a program that was run by a path that does not exist, if a real system might have it
    /// there.
    pub(super) fn notice_missing_path(&self, path: &[u8]) {
        let name = path::basename(path);
        if SYSTEM_DIRECTORIES.iter().any(|dir| path::join(dir.as_bytes(), name) == path)
            && !FOREIGN_PROGRAMS.iter().any(|foreign| foreign.as_bytes() == name)
        {
            self.notice_command(name);
        }
    }

    /// Leaves the notice for a command that was not found, with where it is or the one that was probably meant.
    pub(super) fn notice_command(&self, name: &[u8]) {
        const LISTING: &str = "`ls /usr/bin` lists the commands";
        let name = name.to_str_lossy();
        let commands = self.system().commands().map(|command| command.name());
        let hint = if self.system().command(&name).is_some() {
            format!("it is /usr/bin/{name}")
        } else if let Some(hint) = (self.system().advice)(Obstacle::MissingCommand(&name)) {
            hint
        } else if let Some(meant) = nearest(&name, commands.filter(|command| is_typo(&name, command))) {
            format!("the nearest is {meant}; {LISTING}")
        } else {
            LISTING.to_owned()
        };
        self.meter.is_due(512);
        self.notice(
            Notice::new(NoticeKind::Unsupported, format!("{name}: command not found")).with_hint(hint),
        );
    }
}

/// Whether `typed` looks like a slip of the fingers for `command`, and not like the name of another program.
///
/// Names of programs are short and crowded together: `cc` is one letter from `cp`, and `free` from `tree`. So the
/// shorter a name is, the fewer kinds of slip it is allowed.
fn is_typo(typed: &str, command: &str) -> bool {
    if typed.len().abs_diff(command.len()) > 2 || REAL_PROGRAMS.contains(&typed) {
        return false;
    }
    let (typed, command) = (typed.as_bytes(), command.as_bytes());
    let digits = |name: &[u8]| name.iter().copied().filter(u8::is_ascii_digit).collect::<Vec<_>>();
    let same = typed.iter().zip(command).take_while(|(a, b)| a == b).count();
    match (&typed[same..], &command[same..]) {
        // Two neighbours were swapped, or a letter was struck twice.
        ([a, b, rest @ ..], [c, d, others @ ..]) if (a, b, rest) == (d, c, others) => true,
        ([extra, rest @ ..], others) if rest == others && typed[..same].ends_with(&[*extra]) => true,
        // Another first letter or another number makes another program, as `zcat` and `sha3sum` show.
        _ if same == 0 || digits(typed) != digits(command) => false,
        // A letter was left out.
        (rest, [_, others @ ..]) if rest == others => typed.len() >= 3,
        _ => {
            let allowed = if typed.len() >= 8 { 2 } else { 1 };
            typed.len() >= 4 && strsim::generic_levenshtein(&typed.to_vec(), &command.to_vec()) <= allowed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_typo;

    #[test]
    fn a_slip_is_a_typo_and_another_program_is_not() {
        for (typed, command) in
            [("gerp", "grep"), ("sl", "ls"), ("catt", "cat"), ("grp", "grep"), ("mkdur", "mkdir")]
        {
            assert!(is_typo(typed, command), "{typed}");
        }
        for (typed, command) in [
            ("free", "tree"),
            ("cc", "cp"),
            ("ssh", "sh"),
            ("ip", "id"),
            ("watch", "patch"),
            ("sha3sum", "sha1sum"),
            ("unrar", "unxz"),
            ("stty", "tty"),
        ] {
            assert!(!is_typo(typed, command), "{typed}");
        }
    }
}
