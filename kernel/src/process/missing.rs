//! What to tell someone who ran a command that does not exist.

use bstr::ByteSlice;

use super::Process;
use crate::{Notice, NoticeKind, nearest};

/// What a program that is missing is usually wanted for, and what does that here.
const ALTERNATIVES: &[(&[&str], &str)] = &[
    #[cfg(unix)]
    (&["python", "python3"], "use awk or jq; on the host, `hermitsh install python3` adds it"),
    #[cfg(unix)]
    (&["sqlite3"], "on the host, `hermitsh install sqlite3` adds it"),
    #[cfg(unix)]
    (
        &["js", "node", "qjs"],
        "js runs JavaScript without Node's modules; on the host, `hermitsh install js` adds it",
    ),
    (&["python", "python3", "node", "ruby", "php"], "awk and jq are the languages here, beside bash"),
    (&["perl"], "use sed -E, awk or grep -P"),
    (&["vi", "vim", "nano", "ed", "emacs"], "edit files with sed -i, patch or a here-document"),
    (&["sudo", "su"], "there is one user; run the command without it"),
    (
        &["apt", "apt-get", "brew", "pip", "pip3", "npm", "npx"],
        "nothing can be installed; `ls /usr/bin` lists the commands",
    ),
    (&["ag", "ack"], "use rg or grep -r"),
    (&["fd", "fdfind", "locate"], "use find or rg --files"),
    (&["bat"], "use cat -n"),
    (&["rsync"], "use cp -a"),
    (&["free", "top", "htop", "vmstat"], "df shows the sandbox's memory, and ps its processes"),
    (&["man", "info"], "use COMMAND --help, or help for a builtin"),
];

/// Real programs whose names are one slip away from a command that is here. Whoever types one means it.
const REAL_PROGRAMS: &[&str] =
    &["cpp", "difft", "fire", "ggrep", "gitk", "pwdx", "ssh", "star", "start", "tset", "zegrep", "zfgrep"];

impl Process {
    /// Leaves the notice for a command that does not exist, with the one that was probably meant.
    pub fn notice_missing(&self, name: &[u8]) {
        const LISTING: &str = "`ls /usr/bin` lists the commands";
        let name = name.to_str_lossy();
        let commands = self.system().commands().map(|command| command.name());
        let hint = if self.system().command(&name).is_some() {
            format!("it is /usr/bin/{name}; check PATH")
        } else if let Some((_, hint)) = ALTERNATIVES.iter().find(|(names, _)| names.contains(&&*name)) {
            (*hint).to_owned()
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
