//! Our sqlite3 beside the host's.

use std::process::Command;

use hermitsh::Access;
use tempfile::TempDir;

use crate::{builder, check};

/// Runs a script in a directory, and gives standard output, standard error and the status.
type Side = fn(&TempDir, &str) -> (String, String, i32);

const REAL: Side = |dir, script| {
    let output = Command::new("bash").args(["-c", script]).current_dir(dir).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| bytes.escape_ascii().to_string());
    (stdout, stderr, output.status.code().unwrap())
};

const OURS: Side = |dir, script| {
    let sandbox = builder().mount_dir("/work", dir, Access::ReadWrite).cwd("/work").build().unwrap();
    let output = sandbox.exec(script).blocking();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| bytes.escape_ascii().to_string());
    (stdout, stderr, output.exit_code.into())
};

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn each_opens_the_others_databases() {
    let rows = "select value, 'é' || value from generate_series(1, 5000)";
    let make = format!("create table t(a, b); create index i on t(b); insert into t {rows}");
    let read = "sqlite3 db 'pragma integrity_check; select sum(a), max(b) from t'";
    for (first, second, journal) in [(OURS, REAL, "delete"), (REAL, OURS, "delete"), (REAL, OURS, "wal")] {
        let dir = TempDir::new().unwrap();
        assert_eq!(first(&dir, &format!("sqlite3 db \"pragma journal_mode={journal}; {make}\"")).2, 0);
        assert_eq!(second(&dir, read).0, r"ok\n12502500|\xc3\xa9999\n");
        assert_eq!(second(&dir, "sqlite3 db 'delete from t where a > 2'").2, 0);
        assert_eq!(first(&dir, &format!("{read}; ls")).0, r"ok\n3|\xc3\xa92\ndb\n");
    }
}

/// The scripts were written against sqlite3 3.40. Later ones print some of this otherwise.
#[test]
#[ignore = "run by scripts/test-runtimes"]
fn modes_commands_and_errors_are_the_real_ones() {
    let (setup, scripts) = include_str!("sqlite.sh").split_once("\n\n").unwrap();
    let differences = scripts.lines().filter_map(|script| {
        let [real, ours] =
            [REAL, OURS].map(|side| side(&TempDir::new().unwrap(), &format!("{setup}\n{script}")));
        (real != ours).then(|| format!("{script}\n  real: {real:?}\n  ours: {ours:?}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn real_numbers_come_back_from_a_dump_and_from_json_as_they_were() {
    let script = "python3 -c '
import random, sqlite3, struct
random.seed(1)
numbers = [x for x, in struct.iter_unpack(\"d\", random.randbytes(40000)) if x == x] + [random.random() for _ in range(5000)]
with sqlite3.connect(\"db\") as db:
    db.execute(\"create table t(x)\")
    db.executemany(\"insert into t values(?)\", zip(numbers + [5e-324, 1.7976931348623157e308, 2.0 ** 63, -0.0]))'
    sqlite3 db .dump | sqlite3 copy; sqlite3 -json db 'select x from t' > json; python3 <json -c '
import json, sqlite3, sys
db, copy = ([x.hex() for x, in sqlite3.connect(name).execute(\"select x from t\")] for name in (\"db\", \"copy\"))
for other in copy, [row[\"x\"].hex() for row in json.load(sys.stdin)]:
    print([pair for pair in zip(db, other, strict=True) if pair[0] != pair[1]])'";
    check(&[(script, "[]\n[]\n")]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn writers_exclude_each_other_and_a_killed_one_leaves_no_lock() {
    check(&[
        (
            "sqlite3 db 'create table t(a)'
            seq 12 | xargs -P4 -I{} sqlite3 db '.timeout 30000' 'insert into t select {} from generate_series(1, 500)'
            sqlite3 db 'select count(*) from t; pragma integrity_check'",
            "6000\nok\n",
        ),
        (
            "mkfifo in out; sqlite3 db 'create table t(a)'; sqlite3 db <in >out & exec 3>in 4<out
            echo 'pragma cache_size=1; begin; insert into t select zeroblob(9999) from generate_series(1, 99);' >&3
            echo 'select 1;' >&3; read <&4; sqlite3 db 'insert into t values(1)'; { kill -9 $!; wait; } 2>/dev/null
            sqlite3 db 'select count(*) from t; pragma integrity_check'",
            "Error: in prepare, database is locked (5)\n0\nok\n",
        ),
        (
            "mkfifo out; sqlite3 db 'create table t(a)'; open='import sqlite3, time; db = sqlite3.connect(\"db\")'
            python3 -c \"$open; db.execute('insert into t values(1)'); print(flush=True); time.sleep(99)\" >out &
            read <out; sqlite3 db 'delete from t'; { kill -9 $!; wait; } 2>/dev/null
            python3 -c \"$open; db.execute('insert into t values(2)'); db.commit()\"; sqlite3 db 'select * from t'; ls",
            "Error: stepping, database is locked (5)\n2\ndb\nout\n",
        ),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn connections_share_a_database_as_on_the_host() {
    for access in [Access::CopyOnWrite, Access::ReadWrite] {
        let dir = TempDir::new().unwrap();
        let sandbox = builder().mount_dir("/work", &dir, access).cwd("/work").build().unwrap();
        let output = sandbox.exec("python3 -c \"$1\"").args([include_str!("connections.py")]).blocking();
        assert!(output.stderr_text().ends_with("\nOK\n"), "{access:?} {}", output.stderr_text());
    }
}
