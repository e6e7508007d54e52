/* Opening the database, splitting input into statements and dot-commands, and reporting errors. */

#include <ctype.h>
#include <stdarg.h>

#include "shell.h"

sqlite3 *database(void) {
    if (shell.db) return shell.db;
    int flags = shell.read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    if (sqlite3_open_v2(shell.path, &shell.db, flags, NULL)) {
        finish(complain("Error: unable to open database \"%s\": %s", shell.path, sqlite3_errmsg(shell.db)));
    }
    add_functions(shell.db);
    return shell.db;
}

/* Prepares a statement of our own, formatted as by sqlite3_mprintf. Stepping the NULL of a failure fails too. */
sqlite3_stmt *query(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *sql = sqlite3_vmprintf(format, values);
    va_end(values);
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(database(), sql, -1, &statement, NULL)) complain("Error: %s", sqlite3_errmsg(shell.db));
    sqlite3_free(sql);
    return statement;
}

static bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

/* Shows a line's worth of `sql`, and points at the error. */
static void point(const char *sql, int offset) {
    while (offset > 50 || (offset > 0 && continues_character(*sql))) sql++, offset--;
    int length = strnlen(sql, 78);
    while (length > 0 && continues_character(sql[length])) length--;
    char shown[79] = {0};
    for (int i = 0; i < length; i++) shown[i] = isspace((unsigned char)sql[i]) ? ' ' : sql[i];
    if (offset < 25) {
        complain("  %s\n  %*s^--- error here", shown, offset, "");
    } else {
        complain("  %s\n  %*serror here ---^", shown, offset - 14, "");
    }
}

/* `unparsed` is the text that could not be prepared, if that was the failure. */
static int report(int code, const char *message, int line, const char *unparsed) {
    char place[64], number[16] = "";
    if (line) {
        snprintf(place, sizeof place, "%s error near line %d:", unparsed ? "Parse" : "Runtime", line);
    } else {
        snprintf(place, sizeof place, "Error: %s,", unparsed ? "in prepare" : "stepping");
    }
    if (code > SQLITE_ERROR) snprintf(number, sizeof number, " (%d)", code);
    complain("%s %s%s", place, message, number);
    int offset = sqlite3_error_offset(shell.db);
    if (unparsed && offset >= 0 && offset <= (int)strlen(unparsed)) point(unparsed, offset);
    return code;
}

static int run_statements(const char *sql, int line) {
    while (*sql) {
        sqlite3_stmt *statement;
        const char *rest;
        int code = sqlite3_prepare_v2(database(), sql, -1, &statement, &rest);
        if (code) return report(code, sqlite3_errmsg(shell.db), line, sql);
        if (sqlite3_stmt_isexplain(statement) == 2) {
            print_plan(statement);
        } else if (statement) {
            print_rows(statement);
        }
        code = sqlite3_finalize(statement);
        if (code) return report(code, sqlite3_errmsg(shell.db), line, NULL);
        for (sql = rest; isspace((unsigned char)*sql);) sql++;
    }
    return 0;
}

/* `line` is where the text starts in its file, or 0 for an argument. */
int run_sql(const char *sql, int line) {
    if (shell.echo) fprintf(shell.out, "%s\n", sql);
    int status = run_statements(sql, line);
    if (shell.shows_changes && line && !status) {
        fprintf(shell.out, "changes: %lld   total_changes: %lld\n", sqlite3_changes64(shell.db),
                sqlite3_total_changes64(shell.db));
    }
    end_once();
    return status;
}

/* Whether there is only space and finished comments. */
static bool is_blank(const char *sql) {
    while (*sql) {
        if (isspace((unsigned char)*sql)) {
            sql++;
        } else if (!strncmp(sql, "--", 2)) {
            sql += strcspn(sql, "\n");
        } else if (!strncmp(sql, "/*", 2) && strstr(sql + 2, "*/")) {
            sql = strstr(sql + 2, "*/") + 2;
        } else {
            return false;
        }
    }
    return true;
}

int run_input(FILE *in) {
    sqlite3_str *pending = sqlite3_str_new(NULL);
    char *line = NULL;
    size_t capacity = 0;
    int number = 0, start = 0;
    bool failed = false;
    for (ssize_t length; !(failed && shell.bail) && (length = getline(&line, &capacity, in)) > 0;) {
        number++;
        if (line[length - 1] == '\n') {
            line[--length] = 0;
            if (length && line[length - 1] == '\r') line[--length] = 0;
        }
        if (sqlite3_str_length(pending)) {
            sqlite3_str_appendf(pending, "\n%s", line);
        } else if (line[0] == '.') {
            failed |= run_command(line) != 0;
        } else if (line[0] != '#') {
            start = number;
            sqlite3_str_appendall(pending, line + strspn(line, " \t"));
        }
        const char *sql = sqlite3_str_value(pending);
        if (sql && is_blank(sql)) {
            sqlite3_str_reset(pending);
        } else if (sql && (strchr(line, ';') || strstr(line, "*/")) && sqlite3_complete(sql)) {
            failed |= run_sql(sql, start) != 0;
            sqlite3_str_reset(pending);
        }
        fflush(shell.out);
    }
    if (ferror(in)) failed = complain("Error: cannot read: %s", strerror(errno));
    if (sqlite3_str_length(pending)) failed |= run_sql(sqlite3_str_value(pending), start) != 0;
    sqlite3_free(sqlite3_str_finish(pending));
    free(line);
    return failed;
}
