//! The option parser of the builtins. Options are single letters, and they end at the first operand or at
//! `--`.

use super::Words;
use crate::shell::Shell;

/// A builtin's parsed arguments.
pub struct Flags<'a> {
    /// Each option in order: its letter, whether it came after `-` rather than `+`, and its value, which is
    /// empty if it takes none.
    pub given: Vec<(u8, bool, &'a [u8])>,
    pub operands: &'a Words,
}

impl<'a> Flags<'a> {
    pub fn has(&self, letter: u8) -> bool {
        self.value(letter).is_some()
    }

    /// The value of the last `-letter`.
    pub fn value(&self, letter: u8) -> Option<&'a [u8]> {
        self.given.iter().rev().find(|given| given.0 == letter && given.1).map(|given| given.2)
    }

    /// Which of `letters` was given last.
    pub fn last_of(&self, letters: &[u8]) -> Option<u8> {
        self.given.iter().rev().map(|given| given.0).find(|letter| letters.contains(letter))
    }
}

impl Shell {
    /// Parses a builtin's options. `known` lists the letters as for `getopts`, and a leading `+` also allows
    /// `+x`. Returns `None` after reporting a wrong option.
    pub(super) fn flags<'a>(&mut self, mut words: &'a Words, known: &str) -> Option<Flags<'a>> {
        let known = known.as_bytes();
        let mut given = Vec::new();
        while let [word, rest @ ..] = words
            && let [sign, letters @ ..] = &word[..]
            && !letters.is_empty()
            && (*sign == b'-' || *sign == b'+' && known.starts_with(b"+"))
        {
            words = rest;
            if word == b"--" {
                break;
            }
            for (index, &letter) in letters.iter().enumerate() {
                let Some(at) =
                    known.iter().position(|&other| other == letter && letter.is_ascii_alphabetic())
                else {
                    self.misuse(&[&[*sign, letter], b": invalid option"]);
                    return None;
                };
                if known.get(at + 1) != Some(&b':') {
                    given.push((letter, *sign == b'-', &b""[..]));
                    continue;
                }
                let attached = Some(&letters[index + 1..]).filter(|value| !value.is_empty());
                let Some(value) = attached.or_else(|| words.split_off_first().map(Vec::as_slice)) else {
                    self.misuse(&[&[*sign, letter], b": option requires an argument"]);
                    return None;
                };
                given.push((letter, *sign == b'-', value));
                break;
            }
        }
        Some(Flags { given, operands: words })
    }
}

/// Reads a builtin's options, or returns from it with the status for misuse.
macro_rules! flags {
    ($shell:expr, $words:expr, $known:expr) => {
        match $shell.flags($words, $known) {
            Some(flags) => flags,
            None => return Ok($crate::builtins::MISUSE),
        }
    };
}
pub(super) use flags;
