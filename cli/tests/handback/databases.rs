//! SQLite databases, with these tests as the host's program.

use rusqlite::Connection;

use crate::Project;

impl Project {
    /// A project with `d/db` and `new`, whose tables hold 1 and 7.
    fn with_database(mode: &str) -> Self {
        let project = Self::new("mkdir d");
        project.connect("d/db", &format!("pragma journal_mode={mode}; create table t as select 1 x"));
        project.connect("new", "create table t as select 7 x");
        project
    }

    fn connect(&self, file: &str, sql: &str) -> Connection {
        let connection = Connection::open(self.root().join(file)).unwrap();
        connection.execute_batch(sql).unwrap();
        connection
    }

    /// Adds a row, and leaves the files as a crash would before the checkpoint.
    fn crash(&self) {
        let connection = self.connect("d/db", "insert into t values(2)");
        self.real("cp -a d ~/crashed");
        drop(connection);
        self.real("cp -p ~/crashed/* d");
    }

    fn rows(&self) -> String {
        self.connect("d/db", "")
            .query_row("select group_concat(x, ' ') from t", [], |row| row.get(0))
            .unwrap()
    }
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
            let project = Project::with_database(mode);
            project.agent(script);
            let connection = project.connect("d/db", "select * from t");
            let text = project.real("set +e; h status; h apply; h apply --ours; echo $?");
            assert!(
                text.matches("has the database open").count() == 3 && text.ends_with("\n75\n"),
                "{script}\n{text}"
            );
            drop(connection);
            assert_eq!((&*project.rows(), &*project.real("ls d")), ("1", "db\n"));
            project.real("h apply");
        }
    }
}

#[test]
fn a_log_is_not_left_beside_another_database() {
    for (side, rows) in [("--ours", "7"), ("--theirs", "1 2")] {
        let project = Project::with_database("wal");
        project.agent("cp new d/db");
        project.crash();
        assert!(project.refuses("h apply", 75).contains("d/db: the host has a log or journal beside it"));
        project.real(&format!("h apply {side} d/db"));
        assert_eq!(project.rows(), rows);
    }
}

#[test]
fn a_database_and_its_log_are_applied_or_dropped_together() {
    for (settle, rows) in [("h apply d/db-wal", "7"), ("h discard d/db; h apply", "1 2")] {
        let project = Project::with_database("wal");
        project.crash();
        project.agent("cp new d/db; rm d/db-*");
        project.real(settle);
        assert_eq!(project.rows(), rows);
    }
}
