//! The file of a state: an SQLite database of records and pages. `docs/formats.md` specifies it.
//!
//! Everything is written inside one transaction, which [`Database::commit`] ends. So after a crash the file is as the
//! last commit left it. A page counts the records that name it, and is freed when none does and nothing in memory
//! refers to it.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hermitsh_kernel::{lock, path};
use hermitsh_vfs::{Listed, PageStore, Record, Store};
use rusqlite::types::{FromSql, ToSql};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, params};

use super::StateError;

/// "HRMT": SQLite's application id, which distinguishes a state from other databases.
const APPLICATION_ID: i32 = 0x4852_4d54;
pub const FORMAT: u32 = 2;
const CACHED_PAGES: usize = 16;

const SCHEMA: &str = "
    CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE records (
        path BLOB NOT NULL UNIQUE, dir BLOB NOT NULL, is_linked INTEGER NOT NULL, checksum INTEGER, pages BLOB, record BLOB
    );
    CREATE INDEX records_by_dir ON records (dir);
    CREATE INDEX linked_records ON records (path) WHERE is_linked;
    CREATE TABLE pages (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, bytes BLOB NOT NULL);
    CREATE TABLE usage (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, records INTEGER NOT NULL);
    CREATE INDEX unused_pages ON usage (id) WHERE records = 0;
    CREATE TABLE reads (path BLOB PRIMARY KEY, version BLOB NOT NULL) WITHOUT ROWID;";

struct Open {
    connection: Connection,
    /// The bytes of all the pages.
    size: u64,
    is_writing: bool,
    /// The pages that were read last, since a file is often read a little at a time.
    cache: VecDeque<(u64, Arc<Vec<u8>>)>,
}

/// The number of references from memory to each page.
#[derive(Default)]
struct Pins {
    counts: HashMap<u64, u32>,
    /// The pages that have lost their last reference from memory, and may now be freed.
    released: Vec<u64>,
}

pub struct Database {
    /// The connection, or why there no longer is one.
    open: Mutex<Result<Open, String>>,
    pins: Mutex<Pins>,
    limit: u64,
    file: PathBuf,
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the state is damaged")
}

fn convert(error: rusqlite::Error) -> io::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => io::Error::new(io::ErrorKind::StorageFull, "the disk is full"),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(),
        _ => io::Error::other(error),
    }
}

impl Open {
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> rusqlite::Result<Option<T>> {
        self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()
    }

    fn column<T: FromSql>(&self, sql: &str) -> rusqlite::Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect()
    }

    fn change(&mut self, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
        if !self.is_writing {
            self.connection.execute_batch("BEGIN IMMEDIATE")?;
            self.is_writing = true;
        }
        self.connection.prepare_cached(sql)?.execute(params)
    }

    /// Frees those of these pages that no record names.
    fn free(&mut self, ids: impl IntoIterator<Item = u64>) -> rusqlite::Result<()> {
        for id in ids {
            let unused =
                self.value::<i64>("SELECT size FROM usage WHERE id = ? AND records = 0", [id as i64])?;
            if let Some(size) = unused {
                self.change("DELETE FROM pages WHERE id = ?", [id as i64])?;
                self.change("DELETE FROM usage WHERE id = ?", [id as i64])?;
                self.size = self.size.saturating_sub(size as u64);
                self.cache.retain(|(cached, _)| *cached != id);
            }
        }
        Ok(())
    }

    fn commit(&mut self, is_pinned: impl Fn(u64) -> bool) -> rusqlite::Result<()> {
        let unused = self.column::<i64>("SELECT id FROM usage WHERE records = 0")?;
        self.free(unused.into_iter().map(|id| id as u64).filter(|&id| !is_pinned(id)))?;
        if self.is_writing {
            self.change("REPLACE INTO settings VALUES ('size', ?)", [self.size as i64])?;
            self.connection.execute_batch("COMMIT")?;
            self.is_writing = false;
        }
        Ok(())
    }

    fn put_record(&mut self, at: &[u8], record: Option<&Record>) -> rusqlite::Result<()> {
        let old = self.value::<Option<Vec<u8>>>("SELECT pages FROM records WHERE path = ?", [at])?.flatten();
        let mut counts = HashMap::<u64, i64>::new();
        old.unwrap_or_default()
            .as_chunks()
            .0
            .iter()
            .for_each(|&id| *counts.entry(u64::from_le_bytes(id)).or_default() -= 1);
        record.iter().flat_map(|record| &record.pages).for_each(|&id| *counts.entry(id).or_default() += 1);
        for (id, change) in counts.into_iter().filter(|(_, change)| *change != 0) {
            self.change("UPDATE usage SET records = records + ? WHERE id = ?", [change, id as i64])?;
        }
        let Some(Record { bytes, pages, is_linked }) = record else {
            self.change("UPDATE records SET is_linked = 0, checksum = NULL, pages = NULL, record = NULL WHERE path = ?", [at])?;
            let prune = "DELETE FROM records WHERE path = ?1 AND record IS NULL AND NOT EXISTS (SELECT 1 FROM records WHERE dir = ?1)";
            for at in path::ancestors(at).chain([at]).rev() {
                if self.change(prune, [at])? == 0 {
                    break;
                }
            }
            return Ok(());
        };
        let pages: Vec<u8> = pages.iter().flat_map(|id| id.to_le_bytes()).collect();
        let row = params![at, path::dirname(at), is_linked, crc32fast::hash(bytes), pages, bytes];
        self.change("REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)", row)?;
        for dir in path::ancestors(at).rev() {
            if self.change(
                "INSERT OR IGNORE INTO records (path, dir, is_linked) VALUES (?, ?, 0)",
                [dir, path::dirname(dir)],
            )? == 0
            {
                break;
            }
        }
        Ok(())
    }
}

impl Database {
    /// Opens a file that is there, and sets it up if it is empty. Its pages may hold `limit` bytes.
    pub fn open(file: &Path, limit: u64) -> Result<Self, StateError> {
        let refusal = |error| match convert(error) {
            error if error.kind() == io::ErrorKind::InvalidData => StateError::Damaged,
            error => StateError::Io(error),
        };
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(file, flags).map_err(refusal)?;
        connection.set_prepared_statement_cache_capacity(32);
        let mut open = Open { connection, size: 0, is_writing: false, cache: VecDeque::new() };
        let pragma = |name: &str| {
            Ok::<_, StateError>(
                open.value::<i64>(&format!("PRAGMA {name}"), []).map_err(refusal)?.unwrap_or(0),
            )
        };
        match (pragma("page_count")?, pragma("application_id")?, pragma("user_version")?) {
            // Setting `auto_vacuum` writes the first page, which is all that an interrupted start leaves.
            (0 | 1, 0, 0) => {
                let layout = "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL;";
                let marks =
                    format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};");
                open.connection
                    .execute_batch(&format!("{layout} BEGIN; {marks} {SCHEMA} COMMIT;"))
                    .map_err(refusal)?;
            }
            (_, id, _) if id != i64::from(APPLICATION_ID) => return Err(StateError::NotAState),
            (_, _, format) if format > i64::from(FORMAT) => return Err(StateError::Newer(format as u32)),
            // SQLite takes a last page that is cut short to end in zeros.
            (pages, ..) if std::fs::metadata(file)?.len() < (pages * pragma("page_size")?) as u64 => {
                return Err(StateError::Damaged);
            }
            _ => {}
        }
        open.size = open
            .value::<i64>("SELECT value FROM settings WHERE name = 'size'", [])
            .map_err(refusal)?
            .unwrap_or(0) as u64;
        Ok(Self { open: Mutex::new(Ok(open)), pins: Mutex::default(), limit, file: file.into() })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Open) -> rusqlite::Result<T>) -> io::Result<T> {
        let mut open = lock(&self.open);
        let database = open.as_mut().map_err(|why| io::Error::other(why.clone()))?;
        let result = work(database).map_err(convert);
        // After some errors SQLite undoes the whole transaction, and with it pages that files now rely on.
        if let Err(error) = &result
            && database.is_writing
            && database.connection.is_autocommit()
        {
            *open = Err(error.to_string());
        }
        result
    }

    pub fn setting<T: FromSql>(&self, name: &str) -> io::Result<Option<T>> {
        self.with(|open| open.value("SELECT value FROM settings WHERE name = ?", [name]))
    }

    pub fn set(&self, name: &str, value: Option<impl ToSql>) -> io::Result<()> {
        self.with(|open| match value {
            Some(value) => open.change("REPLACE INTO settings VALUES (?, ?)", params![name, value]).map(drop),
            None => open.change("DELETE FROM settings WHERE name = ?", [name]).map(drop),
        })
    }

    /// Whether there are records beneath a directory.
    pub fn has_records_in(&self, dir: &[u8]) -> io::Result<bool> {
        Ok(self.with(|open| open.value::<i64>("SELECT 1 FROM records WHERE dir = ?", [dir]))?.is_some())
    }

    pub fn forget_reads(&self) -> io::Result<()> {
        self.with(|open| open.change("DELETE FROM reads", []).map(drop))
    }

    pub fn commit(&self) -> io::Result<()> {
        self.with(|open| open.commit(|id| lock(&self.pins).counts.contains_key(&id)))
    }

    /// Rolls back what has not been committed and closes the file. It shrinks the file if most of it is unused.
    pub fn close(&self) {
        let tidy = |open: &mut Open| {
            if std::mem::take(&mut open.is_writing) {
                open.connection.execute_batch("ROLLBACK")?;
                open.size = open
                    .value::<i64>("SELECT value FROM settings WHERE name = 'size'", [])?
                    .unwrap_or(0) as u64;
            }
            open.commit(|_| false)?;
            let [free, all] =
                ["freelist_count", "page_count"].map(|name| open.value::<i64>(&format!("PRAGMA {name}"), []));
            let (free, all) = (free?.unwrap_or(0), all?.unwrap_or(0));
            if free > 64 && 3 * free > 2 * all {
                open.connection.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            }
            Ok(())
        };
        // Whatever this fails to free is freed by a later commit or close.
        let _ = self.with(tidy);
        *lock(&self.open) = Err("the state has been closed".into());
    }
}

impl PageStore for Database {
    fn put_page(&self, bytes: &[u8]) -> io::Result<u64> {
        self.with(|open| {
            open.change(
                "INSERT INTO pages (checksum, bytes) VALUES (?, ?)",
                params![crc32fast::hash(bytes), bytes],
            )?;
            let id = open.connection.last_insert_rowid();
            open.change("INSERT INTO usage VALUES (?, ?, 0)", [id, bytes.len() as i64])?;
            open.size += bytes.len() as u64;
            // Reference the page at once, or a commit on another thread would free it.
            self.set_pinned(id as u64, true);
            Ok(id as u64)
        })
    }

    fn page(&self, id: u64) -> io::Result<Arc<Vec<u8>>> {
        let read = |open: &mut Open| {
            if let Some((_, bytes)) = open.cache.iter().find(|(cached, _)| *cached == id) {
                return Ok(Some(bytes.clone()));
            }
            let mut select =
                open.connection.prepare_cached("SELECT checksum, bytes FROM pages WHERE id = ?")?;
            let row = select
                .query_row([id as i64], |row| Ok((row.get::<_, u32>(0)?, row.get::<_, Vec<u8>>(1)?)))
                .optional()?;
            let page = row
                .filter(|(checksum, bytes)| *checksum == crc32fast::hash(bytes))
                .map(|(_, bytes)| Arc::new(bytes));
            open.cache.truncate(CACHED_PAGES - 1);
            page.iter().for_each(|page| open.cache.push_front((id, page.clone())));
            Ok(page)
        };
        self.with(read)?.ok_or_else(damaged)
    }

    fn set_pinned(&self, id: u64, is_pinned: bool) {
        let pins = &mut *lock(&self.pins);
        let count = pins.counts.entry(id).or_default();
        *count = if is_pinned { *count + 1 } else { count.saturating_sub(1) };
        if *count == 0 {
            pins.counts.remove(&id);
            pins.released.push(id);
        }
    }

    fn fits(&self, bytes: u64) -> bool {
        let fits = |open: &mut Open| {
            let released: Vec<_> = {
                let Pins { counts, released } = &mut *lock(&self.pins);
                released.drain(..).filter(|id| !counts.contains_key(id)).collect()
            };
            open.free(released).map(|()| open.size.saturating_add(bytes) <= self.limit)
        };
        // If the database has failed, say yes: the write that follows reports the real cause.
        self.with(fits).unwrap_or(true)
    }

    fn location(&self) -> Option<&Path> {
        Some(&self.file)
    }
}

impl Store for Database {
    fn records_in(&self, dir: &[u8]) -> io::Result<Vec<Listed>> {
        let select = "SELECT path, record, checksum, EXISTS (SELECT 1 FROM records AS child WHERE child.dir = parent.path)
                      FROM records AS parent WHERE dir = ?";
        let rows: Vec<_> = self.with(|open| {
            open.connection.prepare_cached(select)?.query_map([dir], |row| row.try_into())?.collect()
        })?;
        let listed = |(at, record, checksum, has_children): (Vec<u8>, Option<Vec<u8>>, Option<u32>, bool)| {
            let is_whole = record.as_deref().map(crc32fast::hash) == checksum
                && path::normalize(b"/", &at) == at
                && path::dirname(&at) == dir
                && at != dir;
            is_whole
                .then(|| Listed { name: path::basename(&at).to_vec(), record, has_children })
                .ok_or_else(damaged)
        };
        rows.into_iter().map(listed).collect()
    }

    fn linked(&self) -> io::Result<Vec<Vec<u8>>> {
        self.with(|open| open.column("SELECT path FROM records WHERE is_linked"))
    }

    fn put_record(&self, at: &[u8], record: Option<&Record>) -> io::Result<()> {
        self.with(|open| open.put_record(at, record))
    }

    fn last_read(&self, at: &[u8]) -> io::Result<Option<Vec<u8>>> {
        self.with(|open| open.value("SELECT version FROM reads WHERE path = ?", [at]))
    }

    fn put_last_read(&self, at: &[u8], version: &[u8]) -> io::Result<()> {
        if self.last_read(at)?.as_deref() == Some(version) {
            return Ok(());
        }
        self.with(|open| open.change("REPLACE INTO reads VALUES (?, ?)", [at, version]).map(drop))
    }
}
