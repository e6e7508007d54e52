//! SQLite databases, which the host's programs may be using too.
//!
//! There is no shared memory here, so our SQLite cannot share a write-ahead log. Its layer for files, in
//! `cli/runtimes/sqlite3/engine`, shows it a plain database with no log, and no journal but its own. This module makes
//! that true, for as long as a connection has a lock:
//!
//! - The host's own locks are held on its behalf.
//! - Pages that are in a log, or in the journal of a crash, are read from there (`pending`). Reading changes nothing.
//! - Before its first write, those pages are moved into the database. That needs the host's programs to be gone.
//! - In WAL mode it goes on reading the same commit while another connection writes (`lock`, `earlier`).

mod earlier;
mod lock;
mod pending;
mod transaction;
mod transfer;

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_kernel::{Errno, Notice, NoticeKind, Process};
use lock::{ALONE, EXCLUSIVE, SHARED};
use pending::Pending;
use transaction::Refusal;
pub use transaction::Transaction;
use transfer::read_at;

use crate::abi::{Answer, Fault};
use crate::guest::Stream;

/// Which of a database's files a path names.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Main,
    Journal,
    Log,
    LogIndex,
}

impl Part {
    const ALL: [Self; 4] = [Self::Main, Self::Journal, Self::Log, Self::LogIndex];

    fn suffix(self) -> &'static [u8] {
        match self {
            Self::Main => b"",
            Self::Journal => b"-journal",
            Self::Log => b"-wal",
            Self::LogIndex => b"-shm",
        }
    }

    fn of(self, database: &[u8]) -> Vec<u8> {
        [database, self.suffix()].concat()
    }
}

/// One program's connections.
#[derive(Default)]
pub struct Databases {
    /// The transactions under way, by the descriptors of their databases.
    open: BTreeMap<u32, Transaction>,
    /// The log that was read last, so that the next transaction reads only what has been added to it.
    last_log: Option<Pending>,
    /// The databases that this program could not write at its last attempt, because a program on the host was using
    /// them.
    refused: BTreeSet<Vec<u8>>,
}

/// How many refusals are remembered, which is as many as a call's notices can hold.
const MOST_REFUSED: usize = 50;

impl Databases {
    pub fn get(&self, fd: u32) -> Option<&Transaction> {
        self.open.get(&fd)
    }

    /// Moves the lock of `fd` to a level from `SHARED` up. [`Fault::AGAIN`] means that the database is busy.
    pub async fn lock(&mut self, p: &Process, fd: u32, stream: &Stream, level: u32) -> Answer<&Transaction> {
        if !self.open.contains_key(&fd) {
            self.open.insert(fd, Box::pin(Transaction::begin(p, stream, self.last_log.take())).await?);
        }
        let transaction = self.open.get_mut(&fd).filter(|_| level <= ALONE).ok_or(Errno::EINVAL)?;
        if level == SHARED {
            transaction.lock.stop_writing()?;
            return Ok(transaction);
        }
        match Box::pin(transaction.raise(p, level)).await {
            Ok(()) => {
                if level >= EXCLUSIVE {
                    self.refused.remove(&transaction.path);
                }
                Ok(transaction)
            }
            Err(Refusal::Host) => {
                if self.refused.len() < MOST_REFUSED {
                    self.refused.insert(transaction.path.clone());
                }
                Err(Fault::AGAIN)
            }
            Err(Refusal::Other(fault)) => Err(fault),
        }
    }

    /// Ends the transaction of `fd`, if it has one.
    pub fn unlock(&mut self, fd: u32) {
        if let Some(ended) = self.open.remove(&fd) {
            self.last_log = ended.pending.filter(|pending| pending.part == Part::Log);
        }
    }

    /// Leaves a notice of each write that was refused and did not succeed later.
    pub fn report(&self, p: &Process) {
        for path in &self.refused {
            let [program, path] = [p.name(), path].map(String::from_utf8_lossy);
            let message =
                format!("{program}: {path} was not written, since a program on the host is using it");
            let hint = "ask the user to stop that program, or work on a copy that `.backup` makes";
            p.notice(Notice::new(NoticeKind::Denied, message).with_hint(hint));
        }
    }
}
