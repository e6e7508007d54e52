//! The records of a `State` file. The input is a list of rows, which are put into a sound database with the right
//! checksums, so that the fuzzer works on hermitsh's own decoding rather than on SQLite's.
//!
//! A row is a byte that is 1 for a file with hard links, a path, a NUL and the record. [`SEPARATOR`] ends it.
#![no_main]

use std::fs;
use std::sync::OnceLock;

use bstr::ByteSlice;
use hermitsh::{ApplyOptions, State, block_on};
use hermitsh_fuzz::saved;
use rusqlite::{Connection, params};

const SEPARATOR: &[u8] = b"\n--\n";

/// A state file without records, which has the pages that the seeds refer to.
static TEMPLATE: OnceLock<Vec<u8>> = OnceLock::new();

fn plant_seeds() {
    let dir = tempfile::tempdir().unwrap();
    let (template, file) = (dir.path().join("template"), dir.path().join("state"));
    drop(State::open(&template, &saved::sandbox()).unwrap());
    for (number, script) in saved::CHANGES.iter().enumerate() {
        // Each seed starts from the pages of those before it, so the last file has them all.
        fs::copy(&template, &file).unwrap();
        let sandbox = saved::sandbox();
        let state = State::open(&file, &sandbox).unwrap();
        sandbox.exec(*script).blocking();
        block_on(state.save()).unwrap();
        drop(state);

        let database = Connection::open(&file).unwrap();
        let mut rows = database.prepare("SELECT is_linked, path, record FROM records").unwrap();
        let rows = rows.query_map([], |row| <(u8, Vec<u8>, Option<Vec<u8>>)>::try_from(row)).unwrap();
        let seed = rows.map(Result::unwrap).map(|(is_linked, path, record)| {
            [&[is_linked], &path[..], b"\0", &record.unwrap_or_default(), SEPARATOR].concat()
        });
        saved::plant("state", &number.to_string(), &bstr::concat(seed));
        database.execute("DELETE FROM records", []).unwrap();
        fs::copy(&file, &template).unwrap();
    }
    TEMPLATE.get_or_init(|| fs::read(template).unwrap());
}

fn insert_rows(database: &Connection, input: &[u8]) -> rusqlite::Result<()> {
    database.execute_batch("PRAGMA synchronous = OFF; BEGIN")?;
    for (is_linked, row) in input.split_str(SEPARATOR).filter_map(<[u8]>::split_first) {
        let (path, record) = row.split_once_str("\0").unwrap_or((row, b""));
        let dir = &path[..path.rfind_byte(b'/').map_or(0, |slash| slash.max(1))];
        let record = Some(record).filter(|record| !record.is_empty());
        let values = params![path, dir, is_linked & 1, record.map(crc32fast::hash), record];
        database.execute("REPLACE INTO records VALUES (?, ?, ?, ?, NULL, ?)", values)?;
    }
    database.execute_batch("COMMIT")
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("state");
    fs::write(&file, TEMPLATE.get().unwrap()).unwrap();
    insert_rows(&Connection::open(&file).unwrap(), input).unwrap();

    let sandbox = saved::sandbox();
    if let Ok(state) = State::open(&file, &sandbox) {
        let _ = block_on(state.review(&ApplyOptions::default()));
        saved::exercise(&sandbox);
        let _ = block_on(state.save());
        let _ = block_on(state.discard(&["a", "dir"]));
    }
});
