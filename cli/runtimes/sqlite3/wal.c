/* WAL mode. hermitsh deals with the log, and shows SQLite a database that has none, so SQLite cannot answer the two
 * pragmas that are about it. */

#include <strings.h>
#include <sys/stat.h>

#include "shell.h"

/* The pragma in the statement that is being prepared, if it is one of those two. */
static struct {
    bool is_noted, is_checkpoint;
    char *schema, *value;
} pragma;

/* The header's read version is 2 in WAL mode. A file that is opened like this is read as it really is. */
bool is_wal(const char *path) {
    char header[20] = {0};
    FILE *file = path && path[0] ? fopen(path, "rb") : NULL;
    if (file) {
        fread(header, 1, sizeof header, file);
        fclose(file);
    }
    return header[19] == 2;
}

static bool has_log(const char *path) {
    struct stat found;
    return !stat(sqlite3_filename_wal(path), &found) && found.st_size > 0;
}

/* Gives a database its mode and empties its log, by a commit that writes the header back as it is. */
int set_wal(sqlite3 *db, const char *schema, bool wanted) {
    sqlite3_stmt *row = NULL;
    char *sql = sqlite3_mprintf("PRAGMA \"%w\".user_version", schema);
    /* Only the second waits for a lock, but it would lock the attached databases too. */
    const char *begin = sqlite3_db_name(db, 2) ? "BEGIN" : "BEGIN IMMEDIATE";
    int code = sqlite3_exec(db, begin, NULL, NULL, NULL) ?: sqlite3_prepare_v2(db, sql, -1, &row, NULL);
    if (!code && sqlite3_step(row) == SQLITE_ROW) sql = sqlite3_mprintf("%z = %d", sql, sqlite3_column_int(row, 0));
    code = sqlite3_finalize(row) ?: code ?: sqlite3_exec(db, sql, NULL, NULL, NULL) ?: tell_wal(db, schema, wanted);
    sqlite3_free(sql);
    if (!code) code = sqlite3_exec(db, "COMMIT", NULL, NULL, NULL);
    if (code && !sqlite3_get_autocommit(db)) sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return code;
}

/* An authorizer. It keeps SQLite from starting a log of its own. */
int note_pragma(void *unused, int action, const char *name, const char *value, const char *schema, const char *trigger) {
    if (action != SQLITE_PRAGMA) return SQLITE_OK;
    bool is_checkpoint = !strcasecmp(name, "wal_checkpoint");
    if (!is_checkpoint && strcasecmp(name, "journal_mode")) return SQLITE_OK;
    free(pragma.schema), free(pragma.value);
    pragma = (typeof(pragma)){true, is_checkpoint, schema ? strdup(schema) : NULL, value ? strdup(value) : NULL};
    return value && !is_checkpoint && !strcasecmp(value, "wal") ? SQLITE_IGNORE : SQLITE_OK;
}

static bool names_rollback_mode(const char *word) {
    static const char *const MODES[] = {"delete", "persist", "off", "truncate", "memory"};
    for (int i = 0; word && i < COUNT(MODES); i++) {
        if (!strncasecmp(word, MODES[i], strlen(word))) return true;
    }
    return false;
}

/* Does to one database what the pragma says. `why` is set for a failure that has no code of its own. */
static int apply_pragma(sqlite3 *db, const char *schema, const char **why) {
    const char *path = sqlite3_db_filename(db, schema);
    if (!path || !path[0]) return SQLITE_OK;
    bool was = is_wal(path), wanted = was;
    if (pragma.is_checkpoint) {
        if (!was || !has_log(path)) return SQLITE_OK;
        if (!sqlite3_get_autocommit(db)) return *why = "database table is locked", SQLITE_LOCKED;
    } else {
        if (pragma.value && !strcasecmp(pragma.value, "wal")) wanted = true;
        if (names_rollback_mode(pragma.value)) wanted = false;
        if (wanted == was) return SQLITE_OK;
        if (!sqlite3_get_autocommit(db)) {
            *why = wanted ? "cannot change into wal mode from within a transaction"
                          : "cannot change out of wal mode from within a transaction";
            return SQLITE_ERROR;
        }
    }
    return set_wal(db, schema, wanted);
}

/* If `statement` is one of the two pragmas, carries it out, and may put one that gives its answer in its place. */
int answer_pragma(sqlite3_stmt **statement, const char **why) {
    if (!pragma.is_noted || !*statement || sqlite3_stmt_isexplain(*statement)) return SQLITE_OK;
    sqlite3 *db = sqlite3_db_handle(*statement);
    int code = SQLITE_OK;
    const char *schema;
    for (int i = 0; !code && (schema = sqlite3_db_name(db, i)); i++) {
        if (!pragma.schema || !strcasecmp(schema, pragma.schema)) code = apply_pragma(db, schema, why);
    }
    if (code && !(pragma.is_checkpoint && code == SQLITE_BUSY)) return code;
    schema = pragma.schema ?: "main";
    char *sql;
    if (pragma.is_checkpoint) {
        if (!code && !is_wal(sqlite3_db_filename(db, schema))) return SQLITE_OK;
        sql = sqlite3_mprintf("SELECT %d AS busy, %d AS log, %d AS checkpointed", !!code, -!!code, -!!code);
    } else if (is_wal(sqlite3_db_filename(db, schema))) {
        sql = sqlite3_mprintf("SELECT 'wal' AS journal_mode");
    } else if (pragma.value && !strcasecmp(pragma.value, "wal")) {
        /* A database in memory stays as it is. */
        sql = sqlite3_mprintf("PRAGMA \"%w\".journal_mode", schema);
    } else {
        return SQLITE_OK;
    }
    sqlite3_finalize(*statement);
    code = sqlite3_prepare_v2(db, sql, -1, statement, NULL);
    sqlite3_free(sql);
    return code;
}

void forget_pragma(void) { pragma.is_noted = false; }
