//! The lock that SQLite takes on a [`database`](crate::database).

use crate::abi::Answer;
use crate::guest::Guest;
use crate::memory::Memory;

impl Guest {
    /// Moves the lock of `fd` to one of SQLite's levels. While it has one, its size and its reads and writes at an
    /// offset are those of a transaction. Unless the level is 0, gives the transaction's `is_wal` and `digest`.
    pub async fn database_lock(&mut self, m: &mut Memory<'_>, fd: u32, level: u32, out: u32) -> Answer {
        if level == 0 {
            self.databases.unlock(fd);
            return Ok(());
        }
        let stream = self.stream(fd)?.clone();
        let transaction = self.databases.lock(&self.p, fd, &stream, level).await?;
        m.put_words(out, [transaction.is_wal.into(), transaction.digest])
    }
}
