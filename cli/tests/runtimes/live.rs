//! Databases that a program on the host is using, or was using when it crashed.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use hermitsh::{Access, ApplyError, NoticeKind, Sandbox, block_on};
use tempfile::TempDir;

use crate::builder;

const ACCESSES: [Access; 3] = [Access::ReadOnly, Access::CopyOnWrite, Access::ReadWrite];

/// Each runs the SQL that follows it on `db`, and prints the first column.
const CLIENTS: [&str; 2] = [
    "sqlite3 db",
    "python3 -c 'import sqlite3, sys
with sqlite3.connect(\"db\", timeout=0) as db: [print(x) for x, in db.execute(sys.argv[1])]'",
];

const WAL: &str = "pragma journal_mode=wal; create table t(x); insert into t values(1);";
const ROLLBACK: &str = "create table t(x); insert into t values(1);";
/// Leaves a journal that has its header, as one does that a crash left.
const BEGIN: &str = "pragma synchronous=off; begin; insert into t values(2);";
/// Writes much of a transaction into the database itself.
const SPILL: &str = "pragma cache_size=1; begin; update t set x = 9;
                     insert into t select zeroblob(3000) from generate_series(1, 99);";

/// The host's sqlite3, connected to `db` in a directory of its own.
struct App {
    dir: TempDir,
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl App {
    fn new(sql: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let mut command = Command::new("sqlite3");
        command.args(["-bail", "db"]).current_dir(&dir).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut app = Self { dir, answers: BufReader::new(child.stdout.take().unwrap()), child };
        app.run(sql);
        app
    }

    fn run(&mut self, sql: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{sql}\nselect 'done';").unwrap();
        assert!(self.answers.by_ref().lines().any(|line| line.unwrap() == "done"), "{sql}");
    }

    fn crash(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    fn quit(&mut self) {
        assert!(self.child.wait().unwrap().success());
    }

    /// What another program on the host is told.
    fn query(&self, sql: &str) -> String {
        let output = Command::new("sqlite3").args(["db", sql]).current_dir(&self.dir).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn rows(&self) -> String {
        self.query("pragma integrity_check; pragma journal_mode; select group_concat(x) from t")
            .replace('\n', " ")
    }

    fn files(&self) -> Vec<impl PartialEq + use<>> {
        let mut paths: Vec<_> = fs::read_dir(&self.dir).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let describe =
            |path| (fs::metadata(&path).unwrap().modified().unwrap(), fs::read(&path).unwrap(), path);
        paths.into_iter().map(describe).collect()
    }

    fn sandbox(&self, access: Access) -> Sandbox {
        builder().mount_dir("/work", &self.dir, access).cwd("/work").build().unwrap()
    }

    #[track_caller]
    fn assert_reads(&self, expected: &str) {
        let before = self.files();
        for (access, client) in ACCESSES.into_iter().flat_map(|access| CLIENTS.map(|it| (access, it))) {
            let output = self
                .sandbox(access)
                .exec(format!("{client} 'select group_concat(x) from t' 2>&1"))
                .blocking();
            assert_eq!(output.stdout_text().trim_end(), expected, "{access:?} {client}");
            assert!(output.changes.is_empty() && output.notices.is_empty(), "{access:?} {output:?}");
            assert!(self.files() == before, "{access:?} {client}");
        }
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.crash();
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_read_sees_the_commits_in_a_log_and_changes_nothing() {
    let mut app = App::new(WAL);
    app.assert_reads("1");
    app.run(&format!("insert into t values(2); {SPILL}"));
    app.assert_reads("1,2");
    app.run("rollback; pragma wal_checkpoint(restart); insert into t values(3);");
    app.assert_reads("1,2,3");
    app.crash();
    app.assert_reads("1,2,3");
    assert_eq!(app.rows(), "ok wal 1,2,3 ");
    app.assert_reads("1,2,3");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_read_leaves_a_journal_alone() {
    let mut app = App::new(&format!("{ROLLBACK} {BEGIN}"));
    app.assert_reads("1");
    app.run(&format!("commit; pragma synchronous=full; {SPILL}"));
    for access in ACCESSES {
        let output = app.sandbox(access).exec("sqlite3 db 'select * from t'").blocking();
        assert_eq!(output.stderr_text(), "Error: in prepare, database is locked (5)\n");
    }
    app.crash();
    app.assert_reads("1,2");
    assert_eq!(app.rows(), "ok delete 1,2 ");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_write_beside_a_program_that_could_be_harmed_is_refused() {
    let cases = [
        (WAL.into(), "insert into t values(2);", "ok wal 1,2 "),
        (format!("{ROLLBACK} {BEGIN}"), "commit;", "ok delete 1,2 "),
    ];
    for ((first, next, rows), client) in
        cases.iter().flat_map(|case: &(String, _, _)| CLIENTS.map(|it| (case, it)))
    {
        let mut app = App::new(first);
        let before = app.files();
        let output =
            app.sandbox(Access::ReadWrite).exec(format!("{client} 'insert into t values(7)'")).blocking();
        let kinds: Vec<_> = output.notices.iter().map(|notice| notice.kind).collect();
        assert!(
            output.exit_code != 0 && kinds == [NoticeKind::Denied] && output.changes.is_empty(),
            "{output:?}"
        );
        assert!(app.files() == before, "{client}");
        app.run(next);
        assert_eq!(app.rows(), *rows);
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_write_after_a_crash_keeps_the_commits_and_the_mode() {
    for (sql, rows) in [(WAL, "ok wal 1,7 "), (ROLLBACK, "ok delete 1,7 ")] {
        for (access, client) in ACCESSES[1..].iter().flat_map(|&access| CLIENTS.map(|it| (access, it))) {
            let mut app = App::new(&format!("{sql} {SPILL}"));
            app.crash();
            let sandbox = app.sandbox(access);
            let output = sandbox.exec(format!("{client} 'insert into t values(7)' 2>&1; ls")).blocking();
            assert_eq!(output.stdout_text(), "db\n");
            if access == Access::CopyOnWrite {
                block_on(sandbox.snapshot().apply("/work", &app.dir)).unwrap();
            }
            assert_eq!((app.files().len(), &*app.rows()), (1, rows), "{access:?} {client}");
        }
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn the_sandboxs_copy_of_a_live_database_is_its_own_and_is_not_applied() {
    let mut app = App::new(WAL);
    let sandbox = app.sandbox(Access::CopyOnWrite);
    let rows = || {
        sandbox.exec("sqlite3 db 'select group_concat(x) from t' 2>&1").blocking().stdout_text().into_owned()
    };
    sandbox.exec("touch db").blocking();
    assert_eq!(rows(), "1\n");
    assert_eq!(sandbox.exec("sqlite3 db 'insert into t values(7)'").blocking().exit_code, 0);
    let apply = || block_on(sandbox.snapshot().apply("/work", &app.dir));
    assert!(matches!(apply(), Err(ApplyError::Conflicts(_))));
    app.run("insert into t values(2);");
    assert_eq!((&*rows(), &*app.rows()), ("1,7\n", "ok wal 1,2 "));
    app.quit();
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_log_that_the_host_starts_later_is_neither_read_nor_removed() {
    let mut app = App::new(WAL);
    app.quit();
    let sandbox = app.sandbox(Access::CopyOnWrite);
    let insert =
        || sandbox.exec("sqlite3 db 'insert into t values(7); select sum(x) from t'").blocking().stdout;
    assert_eq!(insert(), b"8\n");
    let mut later = Command::new("sqlite3");
    later.args(["db", ".dbconfig no_ckpt_on_close on", "insert into t values(2)"]).current_dir(&app.dir);
    assert!(later.output().unwrap().status.success());
    assert_eq!((insert(), app.files().len()), (b"15\n".into(), 3));
    assert!(matches!(block_on(sandbox.snapshot().apply("/work", &app.dir)), Err(ApplyError::Conflicts(_))));
    assert_eq!(app.rows(), "ok wal 1,2 ");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn writers_on_both_sides_take_turns() {
    let mut app = App::new(&format!(".timeout 60000\n{ROLLBACK}"));
    let sandbox = app.sandbox(Access::ReadWrite);
    let script = "yes 'update t set x = x + 1;' | head -100 | sqlite3 -cmd '.timeout 60000' db";
    let ours = std::thread::spawn(move || sandbox.exec(script).blocking());
    let mut count = 101;
    while !ours.is_finished() {
        app.run("update t set x = x + 1;");
        count += 1;
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let output = ours.join().unwrap();
    assert!(
        output.exit_code == 0 && output.notices.iter().all(|it| it.kind == NoticeKind::Shared),
        "{output:?}"
    );
    assert_eq!(app.rows(), format!("ok delete {count} "));
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn each_read_sees_one_commit_while_the_host_writes_and_checkpoints() {
    let rows = "insert into t select 0, zeroblob(500) from generate_series(1, 200);";
    let mut app = App::new(&format!(
        "pragma journal_mode=wal; pragma wal_autocheckpoint=60; create table t(x, y); {rows}"
    ));
    for access in ACCESSES {
        let sandbox = app.sandbox(access);
        let script = "yes 'select count(*), max(x) - min(x) from t;' | head -200 | sqlite3 db 2>&1 | sort -u";
        let ours = std::thread::spawn(move || sandbox.exec(script).blocking());
        while !ours.is_finished() {
            app.run("update t set x = x + 1;");
        }
        assert_eq!(ours.join().unwrap().stdout_text(), "200|0\n", "{access:?}");
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn the_host_recovers_from_a_writer_that_is_killed() {
    let mut app = App::new(WAL);
    app.quit();
    let script = format!(
        "chmod 600 db; mkfifo /tmp/in /tmp/out; sqlite3 db </tmp/in >/tmp/out & exec 3>/tmp/in 4</tmp/out
        echo '{SPILL} select 1;' >&3; read <&4; stat -c %a db-journal; kill -9 $!; wait"
    );
    assert_eq!(app.sandbox(Access::ReadWrite).exec(script).blocking().stdout_text(), "600\n");
    app.assert_reads("1");
    assert_eq!(app.rows(), "ok wal 1 ");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_reader_keeps_its_commit_while_the_hosts_log_is_moved_and_written_over() {
    for access in [Access::CopyOnWrite, Access::ReadWrite] {
        let mut app = App::new(&format!("{WAL} create table u(y);"));
        app.crash();
        let script = "mkfifo /tmp/in /tmp/out; sqlite3 db </tmp/in >/tmp/out & exec 3>/tmp/in 4</tmp/out
            echo 'begin; select count(*) from u;' >&3; read <&4; sqlite3 db 'update t set x = 7'
            echo 'select x from t; commit; select x from t; update t set x = x + 1;' >&3; exec 3>&-; cat <&4";
        let sandbox = app.sandbox(access);
        let output = sandbox.exec(script).blocking();
        assert_eq!((&*output.stdout_text(), &*output.stderr_text()), ("1\n7\n", ""), "{access:?}");
        if access == Access::CopyOnWrite {
            block_on(sandbox.snapshot().apply("/work", &app.dir)).unwrap();
        }
        assert_eq!(app.rows(), "ok wal 8 ");
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_backup_in_steps_of_the_hosts_database_ends() {
    let app = App::new(&format!("{WAL} create table u as select zeroblob(99999);"));
    let script =
        "python3 -c 'from sqlite3 import connect; connect(\"db\").backup(connect(\"/tmp/copy\"), pages=5)'
        sqlite3 /tmp/copy 'pragma integrity_check; pragma journal_mode; select x from t'";
    assert_eq!(app.sandbox(Access::ReadOnly).exec(script).blocking().stdout_text(), "ok\nwal\n1\n");
}
