//! SQLite databases, with Python's `sqlite3` module as the host's program.

use crate::Project;

/// Defines `sql FILE SQL`, and `app SQL COMMAND`, which runs a command while it is connected to `d/db`.
/// With `kill -9 $PPID` as the command, it crashes.
const HOST: &str = "app() { python3 -c 'import os, sqlite3, subprocess, sys
db = sqlite3.connect(\"d/db\", isolation_level=None); db.executescript(sys.argv[1])
sys.exit(subprocess.call([\"bash\", \"-c\", sys.argv[2]]))' \"$@\"; }
sql() { python3 -c 'import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db: print(*(x for x, in db.execute(sys.argv[2])))' \"$@\"; }
export -f h";

/// A project with `d/db` and `new`, whose tables hold 1 and 7.
fn project(mode: &str) -> Project {
    Project::new(&format!(
        "{HOST}; mkdir d; app 'pragma journal_mode={mode}; create table t as select 1 x' :
        sql new 'create table t as select 7 x'"
    ))
}

#[test]
fn a_database_that_is_open_is_not_replaced_moved_or_removed() {
    for mode in if cfg!(target_os = "linux") { &["wal", "delete"][..] } else { &["wal"] } {
        for script in [
            "cp new d/db",
            "mv new d/db",
            "rm d/db",
            "rm -r d",
            "mv d e",
            "mv d/db old",
            "echo > d/db-journal",
        ] {
            let project = project(mode);
            project.agent(script);
            let text = project
                .real(&format!("{HOST}; app 'select * from t' 'h status; h apply; h apply --ours; echo $?'"));
            assert!(
                text.matches("has the database open").count() == 3 && text.ends_with("\n75\n"),
                "{script}\n{text}"
            );
            assert_eq!(project.real(&format!("{HOST}; sql d/db 'select x from t'; ls d")), "1\ndb\n");
            project.real("h apply");
        }
    }
}

#[test]
fn a_log_is_not_left_beside_another_database() {
    for (side, rows) in [("--ours", "7\n"), ("--theirs", "1 2\n")] {
        let project = project("wal");
        project.agent("cp new d/db");
        project.real(&format!("{HOST}; ! app 'insert into t values(2)' 'kill -9 $PPID'"));
        assert!(project.refuses("h apply", 75).contains("d/db: the host has a log or journal beside it"));
        project.real(&format!("h apply {side} d/db"));
        assert_eq!(project.real(&format!("{HOST}; sql d/db 'select x from t'")), rows);
    }
}

#[test]
fn a_database_and_its_log_are_applied_or_dropped_together() {
    for (settle, rows) in [("h apply d/db-wal", "7\n"), ("h discard d/db; h apply", "1 2\n")] {
        let project = project("wal");
        project.real(&format!("{HOST}; ! app 'insert into t values(2)' 'kill -9 $PPID'"));
        project.agent("cp new d/db; rm d/db-*");
        project.real(settle);
        assert_eq!(project.real(&format!("{HOST}; sql d/db 'select x from t'")), rows);
    }
}
