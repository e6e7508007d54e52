//! `complete`, which the start-up scripts of many tools run. No terminal ever uses the settings, so they are only
//! checked, kept and listed, as in a bash that is not interactive.

use hermitsh_engines::quote;
use hermitsh_kernel::Status;

use super::completion::{LONG_ACTIONS, OPTIONS, SHORT_ACTIONS};
use super::flags::{Flags, flags};
use super::{MISUSE, Words};
use crate::shell::Shell;
use crate::state::{Run, bash_hash};

/// The size of bash's table of completions, which decides the order that they are listed in.
const BUCKETS: usize = 512;

/// The settings as `complete -p` prints them, each followed by a space.
fn spelled(flags: &Flags) -> Vec<u8> {
    let is_given = |letter, value: &str| flags.given.contains(&(letter, true, value.as_bytes()));
    let mut text = String::new();
    for option in OPTIONS.iter().filter(|option| is_given(b'o', option)) {
        text += &format!("-o {option} ");
    }
    for (letter, _) in
        SHORT_ACTIONS.iter().filter(|(letter, name)| flags.has(*letter) || is_given(b'A', name))
    {
        text += &format!("-{} ", char::from(*letter));
    }
    for action in LONG_ACTIONS.iter().filter(|action| is_given(b'A', action)) {
        text += &format!("-A {action} ");
    }
    let mut text = text.into_bytes();
    for letter in *b"GWPSXCF" {
        if let Some(value) = flags.value(letter) {
            let value = if letter == b'F' { value.to_vec() } else { quote::single(value) };
            text.extend([&[b'-', letter, b' '], &value[..], b" "].concat());
        }
    }
    text
}

pub fn complete(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "abcdefgjkprsuvDEIo:A:G:W:F:C:X:P:S:");
    if !sh.check_completion_names(&flags) {
        return Ok(MISUSE);
    }
    // `-D`, `-E` and `-I` stand in for a command's name, and are listed as they were given.
    let stand_in = flags.last_of(b"DEI").map(|letter| vec![vec![b'-', letter]]);
    let mut names = stand_in.unwrap_or_else(|| flags.operands.to_vec());
    let lists = flags.has(b'p') || flags.given.is_empty() && names.is_empty();
    if names.is_empty() && (lists || flags.has(b'r')) {
        names = sh.state.completions.keys().cloned().collect();
        names.sort_by_cached_key(|name| bash_hash(name) % BUCKETS);
    } else if names.is_empty() {
        return Ok(sh.usage());
    }
    let (settings, mut status) = (spelled(&flags), Status::SUCCESS);
    for name in names {
        hermitsh_kernel::Metering::spend(sh.meter(), 1 + settings.len() / 64)?;
        match sh.state.completions.get(&name).cloned() {
            Some(kept) if lists => sh.print(&[b"complete ", &kept, &quote::traced(&name), b"\n"]),
            Some(_) if flags.has(b'r') => drop(sh.state.completions.remove_mut(&name)),
            None if lists || flags.has(b'r') => status = sh.fail(&[&name, b": no completion specification"]),
            _ => {
                let kept = sh.charged(settings.clone(), name.len() + settings.len())?;
                sh.state.completions.insert_mut(name, kept);
            }
        }
    }
    Ok(status)
}
