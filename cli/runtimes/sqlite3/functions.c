/* What SQLite's own shell adds to SQL: REGEXP, readfile, writefile and generate_series. */

#include <regex.h>

#include "shell.h"

static void free_regex(void *regex) {
    regfree(regex);
    free(regex);
}

static void regexp(sqlite3_context *context, int count, sqlite3_value **values) {
    const char *pattern = (const char *)sqlite3_value_text(values[0]);
    const char *text = (const char *)sqlite3_value_text(values[1]);
    if (!pattern || !text) return;
    regex_t *known = sqlite3_get_auxdata(context, 0), *regex = known ?: malloc(sizeof *regex);
    int code = known ? 0 : regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char message[80];
        regerror(code, regex, message, sizeof message);
        free(regex);
        return sqlite3_result_error(context, message, -1);
    }
    sqlite3_result_int(context, !regexec(regex, text, 0, NULL, 0));
    if (!known) sqlite3_set_auxdata(context, 0, regex, free_regex);
}

static FILE *open_named(sqlite3_value *name, const char *mode) {
    const char *path = (const char *)sqlite3_value_text(name);
    return path ? fopen(path, mode) : NULL;
}

static void readfile(sqlite3_context *context, int count, sqlite3_value **values) {
    FILE *file = open_named(values[0], "rb");
    if (!file) return;
    sqlite3_str *bytes = sqlite3_str_new(sqlite3_context_db_handle(context));
    char chunk[16384];
    for (size_t length; (length = fread(chunk, 1, sizeof chunk, file));) sqlite3_str_append(bytes, chunk, length);
    if (ferror(file) || sqlite3_str_errcode(bytes)) {
        sqlite3_result_error_code(context, sqlite3_str_errcode(bytes) ?: SQLITE_IOERR);
    } else {
        sqlite3_result_blob(context, sqlite3_str_value(bytes) ?: "", sqlite3_str_length(bytes), SQLITE_TRANSIENT);
    }
    sqlite3_free(sqlite3_str_finish(bytes));
    fclose(file);
}

static void writefile(sqlite3_context *context, int count, sqlite3_value **values) {
    FILE *file = open_named(values[0], "wb");
    const void *bytes = sqlite3_value_blob(values[1]);
    size_t length = sqlite3_value_bytes(values[1]);
    if (!file || (fwrite(bytes, 1, length, file) != length) | fclose(file)) {
        return sqlite3_result_error(context, strerror(errno), -1);
    }
    sqlite3_result_int64(context, length);
}

enum { VALUE, START, STOP, STEP, COLUMNS };

typedef struct {
    sqlite3_vtab_cursor base;
    sqlite3_int64 columns[COLUMNS];
    bool has_ended;
} Series;

static int series_connect(sqlite3 *db, void *data, int count, const char *const *words, sqlite3_vtab **table,
                          char **error) {
    *table = calloc(1, sizeof **table);
    sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
    return sqlite3_declare_vtab(db, "CREATE TABLE x(value, start HIDDEN, stop HIDDEN, step HIDDEN)");
}

static int series_disconnect(sqlite3_vtab *table) { return free(table), SQLITE_OK; }

/* The plan's number has a bit for each argument that is given. */
static int series_plan(sqlite3_vtab *table, sqlite3_index_info *plan) {
    int given = 0, unusable = 0;
    for (int column = START; column < COLUMNS; column++) {
        for (int i = 0; i < plan->nConstraint && !(plan->idxNum & 1 << column); i++) {
            if (plan->aConstraint[i].iColumn != column || plan->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
            if (plan->aConstraint[i].usable) {
                plan->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++given, true};
                plan->idxNum |= 1 << column;
            } else {
                unusable |= 1 << column;
            }
        }
    }
    if (unusable & ~plan->idxNum) return SQLITE_CONSTRAINT;
    if (!(plan->idxNum & 1 << START)) {
        table->zErrMsg = sqlite3_mprintf("first argument to \"generate_series()\" missing or unusable");
        return SQLITE_ERROR;
    }
    plan->estimatedCost = plan->estimatedRows = 1000;
    return SQLITE_OK;
}

static int series_open(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
    *cursor = calloc(1, sizeof(Series));
    return SQLITE_OK;
}

static int series_close(sqlite3_vtab_cursor *cursor) { return free(cursor), SQLITE_OK; }

static int series_start(sqlite3_vtab_cursor *cursor, int given, const char *text, int count, sqlite3_value **values) {
    Series *series = (Series *)cursor;
    *series = (Series){*cursor, {[STOP] = 0xffffffff}};
    for (int column = START; column < COLUMNS; column++) {
        if (!(given & 1 << column)) continue;
        series->has_ended |= sqlite3_value_type(*values) == SQLITE_NULL;
        series->columns[column] = sqlite3_value_int64(*values++);
    }
    series->columns[VALUE] = series->columns[START];
    if (!series->columns[STEP]) series->columns[STEP] = 1;
    return SQLITE_OK;
}

static int series_next(sqlite3_vtab_cursor *cursor) {
    sqlite3_int64 *columns = ((Series *)cursor)->columns;
    ((Series *)cursor)->has_ended = __builtin_add_overflow(columns[VALUE], columns[STEP], &columns[VALUE]);
    return SQLITE_OK;
}

static int series_has_ended(sqlite3_vtab_cursor *cursor) {
    const sqlite3_int64 *columns = ((Series *)cursor)->columns;
    bool is_past = columns[STEP] > 0 ? columns[VALUE] > columns[STOP] : columns[VALUE] < columns[STOP];
    return is_past || ((Series *)cursor)->has_ended;
}

static int series_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column) {
    sqlite3_result_int64(context, ((Series *)cursor)->columns[column]);
    return SQLITE_OK;
}

static int series_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid) {
    *rowid = ((Series *)cursor)->columns[VALUE];
    return SQLITE_OK;
}

static const sqlite3_module SERIES = {
    .xConnect = series_connect, .xDisconnect = series_disconnect, .xBestIndex = series_plan,
    .xOpen = series_open,       .xClose = series_close,           .xFilter = series_start,
    .xNext = series_next,       .xEof = series_has_ended,         .xColumn = series_column,
    .xRowid = series_rowid,
};

void add_functions(sqlite3 *db) {
    int pure = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, direct = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    sqlite3_create_function(db, "regexp", 2, pure, NULL, regexp, NULL, NULL);
    sqlite3_create_function(db, "readfile", 1, direct, NULL, readfile, NULL, NULL);
    sqlite3_create_function(db, "writefile", 2, direct, NULL, writefile, NULL, NULL);
    sqlite3_create_module(db, "generate_series", &SERIES, NULL);
}
