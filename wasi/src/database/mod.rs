//! SQLite databases, which the host's programs may be using too.
//!
//! WASI has neither locks nor shared memory, so an SQLite that is built for it cannot share a write-ahead log, and
//! takes the journal of another program's transaction for one that a crash left. Both end in lost commits. So for as
//! long as a program holds one of our [locks](crate::calls::Lock), it is shown a plain database with no file beside it:
//!
//! - The host's own locks are held on its behalf.
//! - Pages that are in a log, or in the journal of a crash, are read from there (`pending`). Reading changes nothing.
//! - Before the program's first write, those pages are moved into the database. That needs exclusive access.
//! - The program sees a header that says there is no log. The real value is put back in each write.
//!
//! Nothing in the program's SQLite need know of this, which matters since CPython's is not ours to change.

mod pending;
mod transaction;
mod transfer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hermitsh_kernel::{Errno, Notice, NoticeKind, Process};
use pending::Pending;
pub use transaction::Database;
use transaction::Refusal;
pub use transfer::read_at;

use crate::abi::{Answer, Fault};
use crate::calls::{EXCLUSIVE, Lock, RESERVED};

/// Which of a database's files a path names.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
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

/// The databases that one program has locks on, by their paths.
#[derive(Default)]
pub struct Databases {
    open: BTreeMap<Vec<u8>, Database>,
    /// The log that was read last, so that the next transaction reads only what has been added to it.
    last_log: Option<Pending>,
    /// The databases that this program could not write at its last attempt, because a program on the host was using
    /// them.
    refused: BTreeSet<Vec<u8>>,
}

/// How many refusals are remembered, which is as many as a call's notices can hold.
const MOST_REFUSED: usize = 50;

impl Databases {
    /// The database that a path is one of the files of.
    pub fn find(&self, path: &[u8]) -> Option<(&Database, Part)> {
        Part::ALL.into_iter().find_map(|part| Some((self.open.get(path.strip_suffix(part.suffix())?)?, part)))
    }

    pub fn get_mut(&mut self, path: &[u8]) -> Option<&mut Database> {
        self.open.get_mut(path)
    }

    /// Whether the program is told that there is nothing at a path. It sees only the journal that it writes itself.
    pub fn hides(&self, path: &[u8]) -> bool {
        self.find(path).is_some_and(|(database, part)| match part {
            Part::Main => false,
            Part::Journal => database.level() < RESERVED,
            Part::Log | Part::LogIndex => true,
        })
    }

    /// Raises the lock on the database at `path` to `level`, for the holder of `lock`. [`Fault::AGAIN`] means that it
    /// is busy.
    pub async fn raise(&mut self, p: &Process, path: &[u8], lock: &Arc<Lock>, level: u32) -> Answer {
        if !self.open.contains_key(path) {
            // Nobody else can find a file that has lost its name.
            if !p.lstat(path).await.is_ok_and(|found| found.is_file()) {
                return Ok(());
            }
            let database = Box::pin(Database::begin(p, path, lock, self.last_log.take())).await?;
            self.open.insert(path.to_vec(), database);
        }
        let database = self.open.get_mut(path).ok_or(Errno::ENOENT)?;
        database.add_holder(lock);
        match Box::pin(database.raise(p, lock, level)).await {
            Ok(()) => {
                if level >= EXCLUSIVE {
                    self.refused.remove(path);
                }
                Ok(())
            }
            Err(Refusal::Host) => {
                if self.refused.len() < MOST_REFUSED {
                    self.refused.insert(path.to_vec());
                }
                Err(Fault::AGAIN)
            }
            Err(Refusal::Other(fault)) => Err(fault),
        }
    }

    /// Releases the database locks that the program's own locks no longer require.
    pub fn follow_locks(&mut self) -> Answer {
        for (_, ended) in self.open.extract_if(.., |_, database| database.holder().is_none()) {
            self.last_log = ended.into_log();
        }
        self.open.values_mut().try_for_each(Database::follow_locks)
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
