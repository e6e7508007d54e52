/* `.tables`, `.indexes`, `.schema` and `.dump`. */

#include "shell.h"

/* Ends one of our own queries. One that could not be prepared has been reported already. */
static int conclude(sqlite3_stmt *statement) {
    if (!statement) return 1;
    return sqlite3_finalize(statement) ? complain("Error: %s", sqlite3_errmsg(shell.db)) : 0;
}

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

/* The schemas of all open databases as one table, in their order. */
static char *all_schemas(void) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    const char *name;
    for (int i = 0; (name = sqlite3_db_name(database(), i)); i++) {
        /* Naming the temporary one would open it. */
        if (sqlite3_db_readonly(shell.db, name) < 0) continue;
        sqlite3_str_appendf(sql, "%sSELECT %d AS db_order, rowid AS own_order, %Q AS db, * FROM \"%w\".sqlite_schema",
                            i ? " UNION ALL " : "", i, name, name);
    }
    return sqlite3_str_finish(sql);
}

/* Prints names down columns that fill 80 characters. */
static int list(const char *condition, const char *pattern) {
    sqlite3_stmt *found = query("SELECT iif(db = 'main', name, db || '.' || name) FROM (%z) WHERE %s LIKE %Q ORDER BY 1",
                                all_schemas(), condition, pattern);
    char **names = NULL;
    int count = 0, width = 0;
    for (; sqlite3_step(found) == SQLITE_ROW; count++) {
        names = reallocarray(names, count + 1, sizeof *names);
        names[count] = strdup(text_of(found, 0));
        if ((int)strlen(names[count]) > width) width = strlen(names[count]);
    }
    int columns = width < 78 ? 80 / (width + 2) : 1, rows = (count + columns - 1) / columns;
    for (int row = 0; row < rows; row++) {
        for (int i = row; i < count; i += rows) fprintf(shell.out, "%s%-*s", i > row ? "  " : "", width, names[i]);
        fputc('\n', shell.out);
    }
    while (count) free(names[--count]);
    free(names);
    return conclude(found);
}

int list_tables(int count, char **words) {
    return list("type IN ('table', 'view') AND name NOT LIKE 'sqlite_%' AND name", count ? words[0] : "%");
}

int list_indexes(int count, char **words) { return list("type = 'index' AND tbl_name", count ? words[0] : "%"); }

/* Prints a definition, in `db` unless that is `main`. A table whose name is quoted may be another's shadow. */
static void print_definition(const char *sql, const char *db) {
    static const char *const STARTS[] = {"CREATE TABLE ", "CREATE INDEX ",   "CREATE UNIQUE INDEX ",
                                         "CREATE VIEW ",  "CREATE TRIGGER ", "CREATE VIRTUAL TABLE "};
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (int i = 0; i < COUNT(STARTS); i++) {
        if (!starts_with(sql, STARTS[i])) continue;
        sql += strlen(STARTS[i]);
        sqlite3_str_appendall(text, STARTS[i]);
        if (!same(db, "main")) {
            same(db, "temp") ? sqlite3_str_appendall(text, db) : append_name(text, db);
            sqlite3_str_appendall(text, ".");
        } else if (i == 0 && (*sql == '"' || *sql == '\'')) {
            sqlite3_str_appendall(text, "IF NOT EXISTS ");
        }
        break;
    }
    fprintf(shell.out, "%s%s", sqlite3_str_value(text) ?: "", sql);
    sqlite3_free(sqlite3_str_finish(text));
}

/* Ends a definition, which may end in a comment. */
static void terminate(const char *sql) {
    static const char *const ENDS[] = {";", "\n;", "*/;"};
    const char *end = ENDS[0];
    for (int i = COUNT(ENDS); i--;) {
        char *whole = sqlite3_mprintf("%s%s", sql, ENDS[i]);
        if (sqlite3_complete(whole)) end = ENDS[i];
        sqlite3_free(whole);
    }
    fprintf(shell.out, "%s\n", end);
}

/* The names of a table's columns that are neither hidden nor generated, or NULL. */
static char *column_names(const char *db, const char *table) {
    sqlite3_stmt *columns = query("SELECT name FROM pragma_table_info(%Q, %Q)", table, db);
    sqlite3_str *names = sqlite3_str_new(NULL);
    while (sqlite3_step(columns) == SQLITE_ROW) {
        if (sqlite3_str_length(names)) sqlite3_str_appendall(names, ",");
        append_name(names, text_of(columns, 0));
    }
    sqlite3_finalize(columns);
    return sqlite3_str_finish(names);
}

int show_schema(int count, char **words) {
    const char *pattern = "%";
    bool shows_own = true;
    for (int i = 0; i < count; i++) {
        if (same(words[i], "--nosys")) {
            shows_own = false;
        } else if ((pattern = words[i])[0] == '-') {
            return complain("Error: .schema %s is not supported", pattern);
        }
    }
    sqlite3_stmt *found = query("SELECT sql, db, name, type = 'view' OR sql LIKE 'CREATE VIRTUAL %%' FROM (%z) "
                                "WHERE sql NOT NULL AND lower(%s) %s %Q AND (%d OR name NOT LIKE 'sqlite_%%') "
                                "ORDER BY db_order, own_order",
                                all_schemas(), strchr(pattern, '.') ? "db || '.' || tbl_name" : "tbl_name",
                                strpbrk(pattern, "*?[") ? "GLOB" : "LIKE", pattern, shows_own);
    while (sqlite3_step(found) == SQLITE_ROW) {
        const char *sql = text_of(found, 0), *db = text_of(found, 1), *name = text_of(found, 2);
        print_definition(sql, db);
        char *columns = sqlite3_column_int(found, 3) ? column_names(db, name) : NULL;
        if (columns) {
            sqlite3_str *label = sqlite3_str_new(NULL);
            if (!same(db, "main")) sqlite3_str_appendf(label, "%s.", db);
            append_name(label, name);
            fprintf(shell.out, "\n/* %s(%s) */;\n", sqlite3_str_value(label), columns);
            sqlite3_free(sqlite3_str_finish(label));
            sqlite3_free(columns);
        } else {
            terminate(sql);
        }
    }
    return conclude(found);
}

static int dump_rows(const char *table) {
    sqlite3_stmt *rows = query("SELECT %z FROM main.\"%w\"", column_names("main", table), table);
    sqlite3_str *target = sqlite3_str_new(NULL);
    append_name(target, table);
    print_inserts(rows, sqlite3_str_value(target));
    sqlite3_free(sqlite3_str_finish(target));
    return conclude(rows);
}

/* Prints what must come before the rows of a table, and says whether it has rows of its own. */
static bool dump_definition(const char *name, const char *sql, bool *edits_schema) {
    if (same(name, "sqlite_sequence")) {
        fputs("DELETE FROM sqlite_sequence;\n", shell.out);
    } else if (starts_with(name, "sqlite_stat")) {
        fputs("ANALYZE sqlite_schema;\n", shell.out);
    } else if (starts_with(sql, "CREATE VIRTUAL TABLE")) {
        /* Running the definition would make its shadow tables afresh. */
        char *insert = sqlite3_mprintf("%sINSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)"
                                       "VALUES('table',%Q,%Q,0,%Q);\n",
                                       *edits_schema ? "" : "PRAGMA writable_schema=ON;\n", name, name, sql);
        fputs(insert, shell.out);
        sqlite3_free(insert);
        *edits_schema = true;
        return false;
    } else {
        print_definition(sql, "main");
        terminate(sql);
    }
    return true;
}

int dump(int count, char **words) {
    bool is_whole = true, shows_own = true, edits_schema = false;
    char *wanted = NULL;
    for (int i = 0; i < count; i++) {
        if (same(words[i], "--data-only")) {
            is_whole = false;
        } else if (same(words[i], "--nosys")) {
            shows_own = false;
        } else if (words[i][0] == '-') {
            sqlite3_free(wanted);
            return complain("Error: .dump %s is not supported", words[i]);
        } else {
            /* A virtual table brings its shadow tables. */
            wanted = sqlite3_mprintf("%z name LIKE %Q ESCAPE '\\' OR EXISTS (SELECT 1 FROM sqlite_schema AS owner "
                                     "WHERE owner.name LIKE %Q ESCAPE '\\' AND owner.sql LIKE 'CREATE VIRTUAL %%' "
                                     "AND instr(entry.name, owner.name || '_') = 1) OR",
                                     wanted, words[i], words[i]);
        }
    }
    /* While this is open, every table is read in one transaction. */
    sqlite3_stmt *found = query("SELECT name, sql, type = 'table' FROM sqlite_schema AS entry WHERE sql NOT NULL "
                                "AND (%z %d) AND (%d OR name NOT LIKE 'sqlite_%%') "
                                "ORDER BY type != 'table', name = 'sqlite_sequence', rowid",
                                wanted, !wanted, shows_own);
    if (!found) return 1;
    int status = 0;
    if (is_whole) fputs("PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n", shell.out);
    while (sqlite3_step(found) == SQLITE_ROW) {
        const char *name = text_of(found, 0), *sql = text_of(found, 1);
        if (sqlite3_column_int(found, 2)) {
            if (is_whole ? dump_definition(name, sql, &edits_schema) : !starts_with(sql, "CREATE VIRTUAL")) {
                status |= dump_rows(name);
            }
        } else if (is_whole) {
            fputs(sql, shell.out);
            terminate(sql);
        }
    }
    status |= conclude(found);
    if (edits_schema) fputs("PRAGMA writable_schema=OFF;\n", shell.out);
    if (is_whole) fputs(status ? "ROLLBACK; -- due to errors\n" : "COMMIT;\n", shell.out);
    return status;
}
