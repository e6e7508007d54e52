//! Notices for a program that has run into the jail's walls.
//!
//! The kernel refuses it without telling us, so these go by what the program was given and by what it said.

use std::collections::VecDeque;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Process, Status, path};

use super::replica::Replica;
use crate::{Kind, Notice, NoticeKind};

/// How much of the latest output is searched.
const TAIL: usize = 32 << 10;

/// How the C library, node, pip, cargo and their like say that they reached no host.
const OFFLINE: [&str; 8] = [
    "EAI_AGAIN",
    "ENETUNREACH",
    "ENOTFOUND",
    "Could not resolve host",
    "Network is unreachable",
    "failure in name resolution",
    "--offline",
    "offline mode",
];

pub fn about_arguments(p: &Process, words: &[Vec<u8>]) {
    let is_fifo = |word: &&Vec<u8>| {
        !word.starts_with(b"/dev/")
            && matches!(p.fs().look_up_now(word, true), Some(Ok(found)) if found.kind == Kind::Fifo)
    };
    if let Some(word) = words.iter().take(64).find(is_fifo) {
        let message =
            format!("the named pipe {} joins jailed programs only to each other", quote::if_needed(word));
        p.notice(Notice::new(NoticeKind::Inexact, message).with_hint("to reach other commands, use < or >"));
    }
}

/// What is known of one run.
#[derive(Default)]
pub struct Clues {
    tail: VecDeque<u8>,
    /// The files that the program was not shown.
    hidden: Vec<Vec<u8>>,
    has_foreign_files: bool,
}

impl Clues {
    pub fn note_output(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    pub fn note_files(&mut self, replica: &Replica) {
        self.hidden.extend(replica.protected.iter().cloned());
        self.has_foreign_files = replica.has_foreign_files();
    }

    pub async fn explain(self, p: &Process, status: Status) {
        let tail = Vec::from(self.tail);
        let says = |words: &[&str]| words.iter().any(|word| tail.contains_str(word));
        let note = |kind, message: &str, hint: &str| p.notice(Notice::new(kind, message).with_hint(hint));
        for at in self.hidden.iter().filter(|at| tail.contains_str(path::basename(at))) {
            // Asking leaves the notice.
            p.fs().withholds(at).await;
        }
        if says(&["EXDEV", "nvalid cross-device link"]) {
            let message = "a jailed program cannot rename a directory of the host, nor a file from one mount to another";
            note(NoticeKind::Inexact, message, "move it with mv, which copies");
        }
        if !status.is_success() && says(&OFFLINE) {
            note(
                NoticeKind::Denied,
                "jailed programs have no network",
                "ask the user to fetch dependencies on the host",
            );
        }
        if !status.is_success() && self.has_foreign_files {
            let message =
                "jailed programs cannot change the files of a mount that have another owner or group";
            note(NoticeKind::Inexact, message, "on the host, chown -R them");
        }
    }
}
