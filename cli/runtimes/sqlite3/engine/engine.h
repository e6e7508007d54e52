/* What we add to SQLite itself, for both the command and Python. */

#pragma once

#include <stdbool.h>

#include "hermitsh.h"
#include "sqlite3.h"

/* A level of lock above SQLite's, which even in WAL mode waits for the readers. */
#define LOCK_ALONE 5

/* A database or its journal. */
typedef struct File {
    sqlite3_file base;
    int fd, level;
    sqlite3_filename path;
    bool is_read_only;
    /* What hermitsh found when the transaction began. */
    struct {
        sqlite3_uint64 is_wal, digest;
    } found;
    /* Whether the pages that SQLite has cached may be out of date, though the header's counters do not show it. */
    bool has_stale_cache;
    /* The file itself, or for a journal its database. */
    struct File *database;
    /* The backups under way: one of this database, and one to it from a database in WAL mode. */
    sqlite3_backup *backup_out, *backup_in;
    /* The function that SQLite calls while a database is busy, and its argument. */
    struct {
        int (*should_retry)(void *);
        void *argument;
    } busy;
    struct File *next;
} File;

/* files.c. An int is one of SQLite's codes. */
File *file_of(sqlite3 *db, const char *schema);
int move_lock(File *file, int level);
void forget_backup(sqlite3_backup *backup);

/* wal.c */
int note_pragma(File *file, char **words);
int add_wal_functions(sqlite3 *db, char **error, const void *api);
