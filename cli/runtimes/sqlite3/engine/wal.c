/* WAL mode. SQLite is shown a database that has no log, so it can neither answer the two pragmas that are about one,
 * nor carry the mode over to a backup.
 *
 * A statement that is one of those pragmas is replaced by a query of a function that does its work. SQLite is
 * compiled with other names for the three functions that this file stands in front of. */

#include "engine.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int plain_prepare(sqlite3 *db, const char *sql, int size, sqlite3_stmt **statement, const char **rest);
sqlite3_backup *plain_backup_init(sqlite3 *to, const char *to_schema, sqlite3 *from, const char *from_schema);
int plain_backup_finish(sqlite3_backup *backup);

/* The pragma in the statement that is being prepared, if it is one of those two. */
typedef struct {
    File *file;
    bool is_checkpoint;
    char *value;
} Pragma;

static PER_THREAD Pragma *noted;

static bool is_word(const char *text, const char *word) { return text && !sqlite3_stricmp(text, word); }

/* Takes a lock, and waits for it as long as the connection would. */
static int wait_for_lock(File *file, int level) {
    int earlier = file->level, code;
    while ((code = move_lock(file, level)) && (code & 0xff) == SQLITE_BUSY) {
        /* Waiting with a lock could keep the other connection from finishing. */
        move_lock(file, earlier);
        if (!file->busy.should_retry(file->busy.argument)) return SQLITE_BUSY;
    }
    if (code) move_lock(file, earlier);
    return code;
}

/* If no lock can be had, the header is read as it stands. */
static bool is_wal(File *file) {
    char versions[2];
    if (!file || file->level) return file && file->found.is_wal;
    if (move_lock(file, SQLITE_LOCK_SHARED)) return pread(file->fd, versions, 2, 18) == 2 && versions[1] == 2;
    move_lock(file, SQLITE_LOCK_NONE);
    return file->found.is_wal;
}

static int run(sqlite3 *db, const char *format, const char *schema, const char *value, sqlite3_context *answered) {
    sqlite3_stmt *statement = NULL;
    char *sql = sqlite3_mprintf(format, schema, value);
    int code = sql ? plain_prepare(db, sql, -1, &statement, NULL) : SQLITE_NOMEM;
    if (!code && sqlite3_step(statement) == SQLITE_ROW && answered) {
        sqlite3_result_value(answered, sqlite3_column_value(statement, 0));
    }
    sqlite3_free(sql);
    return sqlite3_finalize(statement) ?: code;
}

/* Rewrites the header's versions, and counts a change so that other connections read it again. */
static int write_mode(File *file, bool wanted) {
    unsigned char header[100];
    if (pread(file->fd, header, sizeof header, 0) != sizeof header) return SQLITE_IOERR_READ;
    bool is_size_valid = !memcmp(header + 24, header + 92, 4);
    header[18] = header[19] = wanted ? 2 : 1;
    for (int i = 27; i >= 24 && !++header[i]; i--) {
    }
    if (is_size_valid) memcpy(header + 92, header + 24, 4);
    if (pwrite(file->fd, header, sizeof header, 0) != sizeof header) return SQLITE_IOERR_WRITE;
    file->found.is_wal = wanted;
    return SQLITE_OK;
}

static int set_mode(sqlite3 *db, const char *schema, bool wanted) {
    File *file = file_of(db, schema);
    if (file->is_read_only) return SQLITE_READONLY;
    /* The first fails if this is no database. The second is a write that does nothing but give an empty one its
     * header. The third is because a reader in WAL mode relies on the writer's journal. */
    struct stat found;
    int code = run(db, "PRAGMA \"%w\".user_version", schema, NULL, NULL);
    bool is_empty = !fstat(file->fd, &found) && !found.st_size;
    if (!code && is_empty) code = run(db, "PRAGMA \"%w\".incremental_vacuum", schema, NULL, NULL);
    if (!code && wanted) code = run(db, "PRAGMA \"%w\".journal_mode = delete", schema, NULL, NULL);
    /* With `locking_mode = exclusive` SQLite keeps its lock. */
    bool keeps_lock = file->level;
    if (code || (code = wait_for_lock(file, LOCK_ALONE))) return code;
    code = write_mode(file, wanted);
    if (!keeps_lock) move_lock(file, SQLITE_LOCK_NONE);
    return code;
}

/* SQLite takes the first mode whose name starts with the word. */
static const char *mode_named(const char *word) {
    static const char *const MODES[] = {"delete", "persist", "off", "truncate", "memory", "wal", NULL};
    const char *const *mode = MODES;
    while (*mode && !(word && !sqlite3_strnicmp(word, *mode, strlen(word)))) mode++;
    return *mode;
}

static bool is_in_transaction(sqlite3 *db) { return !sqlite3_get_autocommit(db) || sqlite3_txn_state(db, NULL); }

static const char *text(sqlite3_value *value) { return (const char *)sqlite3_value_text(value); }

/* `PRAGMA journal_mode`, given the schema or null for all, and the mode or null. */
static void journal_mode(sqlite3_context *call, int count, sqlite3_value **values) {
    sqlite3 *db = sqlite3_context_db_handle(call);
    const char *only = text(values[0]), *mode = mode_named(text(values[1])), *schema;
    bool wanted = is_word(mode, "wal");
    for (int i = 0; (schema = sqlite3_db_name(db, i)); i++) {
        bool answers = only ? is_word(schema, only) : i == 0;
        if (!answers && (only || !mode)) continue;
        File *file = file_of(db, schema);
        int code = SQLITE_OK;
        if (file && mode && wanted != is_wal(file)) {
            if (is_in_transaction(db)) {
                const char *why = wanted ? "cannot change into wal mode from within a transaction"
                                         : "cannot change out of wal mode from within a transaction";
                return sqlite3_result_error(call, why, -1);
            }
            code = set_mode(db, schema, wanted);
        }
        if (!code && is_wal(file)) {
            if (answers) sqlite3_result_text(call, "wal", -1, SQLITE_STATIC);
        } else if (!code) {
            const char *format = mode && !wanted ? "PRAGMA \"%w\".journal_mode = %s" : "PRAGMA \"%w\".journal_mode";
            code = run(db, format, schema, mode, answers ? call : NULL);
        }
        if (code) return sqlite3_result_error(call, sqlite3_errstr(code), -1), sqlite3_result_error_code(call, code);
    }
}

/* `PRAGMA wal_checkpoint`, given the schema or null for all. Gives 0, 1 if it is busy, or 2 if it has no WAL mode.
 *
 * Our own commits go straight into the database. A log that the host left is moved there when a write begins. */
static void checkpoint(sqlite3_context *call, int count, sqlite3_value **values) {
    sqlite3 *db = sqlite3_context_db_handle(call);
    const char *only = text(values[0]), *schema;
    int answer = 0;
    for (int i = 0; (schema = sqlite3_db_name(db, i)); i++) {
        if (only && !is_word(schema, only)) continue;
        File *file = file_of(db, schema);
        struct stat log;
        if (!is_wal(file)) {
            if (only || i == 0) answer = 2;
        } else if (sqlite3_txn_state(db, schema)) {
            return sqlite3_result_error_code(call, SQLITE_LOCKED);
        } else if (!file->level && !stat(sqlite3_filename_wal(file->path), &log) && log.st_size > 0) {
            int code = file->is_read_only ? SQLITE_READONLY : wait_for_lock(file, SQLITE_LOCK_RESERVED);
            move_lock(file, SQLITE_LOCK_NONE);
            if (code == SQLITE_BUSY) answer = 1;
            else if (code) return sqlite3_result_error_code(call, code);
        }
    }
    sqlite3_result_int(call, answer);
}

int add_wal_functions(sqlite3 *db, char **error, const void *api) {
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    return sqlite3_create_function(db, "hermitsh_journal_mode", 2, flags, NULL, journal_mode, NULL, NULL)
               ?: sqlite3_create_function(db, "hermitsh_checkpoint", 1, flags, NULL, checkpoint, NULL, NULL);
}

/* SQLite offers each pragma to the file first. `words` are an answer, the pragma's name, and its value or null. */
int note_pragma(File *file, char **words) {
    bool is_mode = is_word(words[1], "journal_mode"), is_checkpoint = is_word(words[1], "wal_checkpoint");
    if (noted && (is_mode || is_checkpoint)) {
        sqlite3_free(noted->value);
        *noted = (Pragma){file, is_checkpoint, words[2] ? sqlite3_mprintf("%s", words[2]) : NULL};
    } else if (is_mode && !words[2] && is_wal(file)) {
        /* This is how the table pragma_journal_mode gets its answer. */
        words[0] = sqlite3_mprintf("wal");
        return SQLITE_OK;
    }
    return SQLITE_NOTFOUND;
}

/* The schema that the pragma in `sql` names, or null. The file is that of `main` in both cases. */
static const char *schema_named(sqlite3 *db, const char *sql, const Pragma *pragma) {
    const char *name = pragma->is_checkpoint ? "wal_checkpoint" : "journal_mode", *schema, *before = sql;
    for (const char *at = sql; (at = strcasestr(at, name)); at++) before = at;
    while (before > sql && strchr(" \t\r\n\"'`[", before[-1])) before--;
    for (int i = 0; (schema = sqlite3_db_name(db, i)) && file_of(db, schema) != pragma->file; i++) {
    }
    return before > sql && before[-1] == '.' ? schema : NULL;
}

int sqlite3_prepare_v2(sqlite3 *db, const char *sql, int size, sqlite3_stmt **statement, const char **rest) {
    Pragma pragma = {0}, *outer = noted;
    noted = &pragma;
    int code = plain_prepare(db, sql, size, statement, rest);
    noted = outer;
    if (!code && pragma.file && *statement && !sqlite3_stmt_isexplain(*statement)) {
        const char *format = pragma.is_checkpoint
                                 ? "WITH done(how) AS MATERIALIZED (SELECT hermitsh_checkpoint(%Q)) "
                                   "SELECT how = 1 AS busy, -(how > 0) AS log, -(how > 0) AS checkpointed FROM done"
                                 : "SELECT hermitsh_journal_mode(%Q, %Q) AS journal_mode";
        char *query = sqlite3_mprintf(format, schema_named(db, sqlite3_sql(*statement), &pragma), pragma.value);
        sqlite3_finalize(*statement);
        *statement = NULL;
        code = query ? plain_prepare(db, query, -1, statement, NULL) : SQLITE_NOMEM;
        sqlite3_free(query);
    }
    sqlite3_free(pragma.value);
    return code;
}

/* The mode is in the header, and so goes with a copy. */
sqlite3_backup *sqlite3_backup_init(sqlite3 *to, const char *to_schema, sqlite3 *from, const char *from_schema) {
    sqlite3_backup *backup = plain_backup_init(to, to_schema, from, from_schema);
    if (!backup) return NULL;
    File *source = file_of(from, from_schema), *target = file_of(to, to_schema);
    if (source) source->backup_out = backup;
    if (target && is_wal(source)) target->backup_in = backup;
    return backup;
}

int sqlite3_backup_finish(sqlite3_backup *backup) {
    forget_backup(backup);
    return plain_backup_finish(backup);
}
