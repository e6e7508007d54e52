//! `alias` and `unalias`.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::Status;

use super::Words;
use super::flags::flags;
use crate::shell::Shell;
use crate::state::Run;

impl Shell {
    /// Prints the `alias` command that would define an alias.
    pub(super) fn print_alias(&mut self, name: &[u8], text: &[u8]) {
        let dashes: &[u8] = if name.starts_with(b"-") { b"-- " } else { b"" };
        self.print(&[b"alias ", dashes, name, b"=", &quote::single(text), b"\n"]);
    }
}

pub fn alias(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "p");
    if flags.has(b'p') || flags.operands.is_empty() {
        sh.state.aliases.clone().iter().for_each(|(name, text)| sh.print_alias(name, text));
    }
    let mut status = Status::SUCCESS;
    for word in flags.operands {
        match word.split_once_str("=").filter(|(name, _)| !name.is_empty()) {
            Some((name, _)) if name.find_byteset(b" \t\n/$`'\"\\|&;()<>").is_some() => {
                status = sh.fail(&[b"`", name, b"': invalid alias name"]);
            }
            Some((name, text)) => sh.define_alias(name, text)?,
            None => match sh.state.aliases.get(word).cloned() {
                Some(text) => sh.print_alias(word, &text),
                None => status = sh.fail(&[word, b": not found"]),
            },
        }
    }
    Ok(status)
}

pub fn unalias(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "a");
    if flags.has(b'a') {
        sh.state.aliases = Default::default();
        return Ok(Status::SUCCESS);
    } else if flags.operands.is_empty() {
        return Ok(sh.usage());
    }
    let mut status = Status::SUCCESS;
    for name in flags.operands {
        if !sh.state.aliases.remove_mut(name) {
            status = sh.fail(&[name, b": not found"]);
        }
    }
    Ok(status)
}
