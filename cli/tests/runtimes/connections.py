"""Several connections to one database. This passes on the host's Python too."""

import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
import unittest
from typing import Any


class Connections(unittest.TestCase):
    def setUp(self) -> None:
        self.path = f"{self._testMethodName}.db"

    def connect(self, timeout: int = 0) -> sqlite3.Connection:
        options: dict[str, Any] = {"autocommit": True, "check_same_thread": False}
        db: sqlite3.Connection = sqlite3.connect(self.path, timeout=timeout, **options)
        self.addCleanup(db.close)
        return db

    def make(self, mode: str, rows: int = 50) -> sqlite3.Connection:
        db = self.connect()
        db.executescript(f"pragma journal_mode={mode}; pragma cache_size=1; create table t(x, y); begin")
        db.executemany("insert into t values(1, zeroblob(?))", [(1500,)] * rows)
        db.execute("commit")
        return db

    def one(self, db: sqlite3.Connection, sql: str) -> Any:
        return db.execute(sql).fetchone()

    def assert_fails(self, name: str, db: sqlite3.Connection, sql: str) -> None:
        with self.assertRaises(sqlite3.Error) as caught:
            db.execute(sql)
        self.assertEqual(caught.exception.sqlite_errorname, name)

    def test_a_reader_holds_up_a_commit_without_a_log(self) -> None:
        writer, reader = self.make("delete"), self.connect()
        rows = reader.execute("select x from t")
        self.assert_fails("SQLITE_BUSY", writer, "delete from t")
        self.assert_fails("SQLITE_BUSY", writer, "pragma journal_mode=wal")
        self.assertEqual(len(rows.fetchall()), 50)
        writer.execute("delete from t")

    def test_each_reader_keeps_its_commit(self) -> None:
        writer, readers = self.make("wal"), []
        for sql in "update t set x = 2", "delete from t where rowid > 9", "vacuum", "insert into t select * from t":
            reader = self.connect()
            reader.executescript("begin; select 1 from t limit 1")
            readers.append(reader)
            writer.execute(sql)
        self.assertEqual([self.one(db, "select sum(x) from t")[0] for db in readers], [50, 100, 18, 18])
        self.assertEqual({self.one(db, "pragma integrity_check") for db in readers}, {("ok",)})
        self.assert_fails("SQLITE_BUSY_SNAPSHOT", readers[0], "delete from t")
        self.assert_fails("SQLITE_BUSY", writer, "pragma journal_mode=delete")
        readers[0].executescript("commit; update t set x = 3")
        self.assertEqual(self.one(writer, "select sum(x) from t"), (54,))

    def test_a_reader_may_start_while_a_write_is_under_way(self) -> None:
        writer, reader = self.make("wal"), self.connect()
        for ending, expected in ("rollback", 50), ("commit", 200):
            writer.executescript("begin exclusive; update t set x = 2")
            reader.executescript("begin; select 1 from t limit 1")
            self.assert_fails("SQLITE_BUSY", reader, "delete from t")
            writer.executescript(f"insert into t select * from t; {ending}")
            self.assertEqual(self.one(reader, "select sum(x) from t"), (50,))
            reader.execute("commit")
            self.assertEqual(self.one(reader, "select sum(x) from t"), (expected,))

    def test_a_reader_outlives_a_writer_that_is_killed(self) -> None:
        reader = self.make("wal")
        reader.executescript("begin; select 1 from t limit 1")
        script = "pragma cache_size=1; begin; update t set x = 2"
        child = f"import os, sqlite3; db = sqlite3.connect({self.path!r}); db.executescript({script!r}); os._exit(0)"
        subprocess.run([sys.executable, "-c", child], check=True)
        self.connect().execute("update t set x = x + 2")
        self.assertEqual(self.one(reader, "select sum(x) from t"), (50,))
        self.assertEqual(self.one(self.connect(), "select sum(x) from t"), (150,))

    def test_threads_lose_no_update_and_see_only_whole_commits(self) -> None:
        seen: set[tuple[int]] = set()

        def work(db: sqlite3.Connection, seed: int) -> None:
            for is_write in random.Random(seed).sample([True, False] * 5, 10):
                db.execute("begin immediate" if is_write else "begin")
                first = self.one(db, "select x from t")[0]
                time.sleep(0.001)
                seen.add(self.one(db, f"select count(*) from t where x = {first}"))
                db.executescript(f"update t set x = {first + 1}; commit" if is_write else "commit")

        for mode in "delete", "wal":
            self.path = f"threads-{mode}.db"
            db = self.make(mode, 10)
            threads = [threading.Thread(target=work, args=(self.connect(60), seed)) for seed in range(4)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            self.assertEqual((seen, self.one(db, "select min(x), max(x) from t")), ({(10,)}, (21, 21)))

    def test_the_pragmas_answer_each_time(self) -> None:
        db = self.connect()
        db.row_factory = lambda cursor, row: {column[0]: value for column, value in zip(cursor.description, row)}
        for _ in range(2):
            self.assertEqual(self.one(db, "pragma wal_checkpoint"), {"busy": 0, "log": -1, "checkpointed": -1})
            self.assertEqual(self.one(db, "PRAGMA journal_mode = WAL;"), {"journal_mode": "wal"})
            self.assertEqual(self.one(db, "pragma main.journal_mode"), {"journal_mode": "wal"})
            self.assertEqual(self.one(db, "pragma wal_checkpoint(truncate)"), {"busy": 0, "log": 0, "checkpointed": 0})
            self.assertEqual(self.one(db, "pragma journal_mode=truncate"), {"journal_mode": "truncate"})
        db.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_PRAGMA else 0)
        self.assert_fails("SQLITE_AUTH", db, "PRAGMA journal_mode = WAL;")

    def test_exclusive_locking_goes_with_a_log(self) -> None:
        db = self.connect()
        db.executescript("pragma locking_mode=exclusive; pragma journal_mode=wal; create table t(x)")
        db.execute("insert into t values(1)")
        self.assert_fails("SQLITE_BUSY", self.connect(), "delete from t")
        db.close()
        self.assertEqual(self.one(self.connect(), "select * from t, pragma_journal_mode"), (1, "wal"))

    def test_a_backup_has_the_mode(self) -> None:
        source = self.make("wal")
        self.path = "copy.db"
        source.backup(self.connect(), pages=7)
        found = self.one(self.connect(), "select count(*), journal_mode from t, pragma_journal_mode")
        self.assertEqual(found, (50, "wal"))

    def test_the_usual_vfs_may_be_named(self) -> None:
        self.make("wal").execute("begin immediate")
        db = sqlite3.connect(f"file:{self.path}?vfs=unix", uri=True, timeout=0)
        self.addCleanup(db.close)
        self.assertEqual(self.one(db, "select count(*) from t"), (50,))
        self.assert_fails("SQLITE_BUSY", db, "delete from t")

    def test_a_shared_cache_in_memory_makes_no_file(self) -> None:
        before = os.listdir()
        first, second = (sqlite3.connect("file:m?mode=memory&cache=shared", uri=True) for _ in range(2))
        first.executescript("create table t(x); insert into t values(1)")
        self.assertEqual((self.one(second, "select x from t"), os.listdir()), ((1,), before))
        first.close()
        second.close()

    def test_other_code_sees_the_files_as_they_are(self) -> None:
        db = self.make("wal")
        db.executescript("begin; select 1 from t limit 1")
        fd = os.open(self.path, os.O_RDWR | os.O_NOFOLLOW)
        self.assertEqual(os.pread(fd, 2, 18), b"\2\2")
        os.close(fd)


unittest.main()
