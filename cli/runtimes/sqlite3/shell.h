/* `sqlite3`: a front end that behaves as SQLite's own does when it is not at a terminal.
 *
 * Allocations are not checked: hermitsh ends a program whose memory cannot grow. */

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sqlite3.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

typedef enum { LIST, CSV, ASCII, QUOTE, LINE, JSON, INSERT, HTML, COLUMN, MARKDOWN, TABLE, BOX } Mode;

typedef struct {
    sqlite3 *db;
    const char *path;
    bool read_only, bail, echo, shows_changes;
    FILE *out;
    /* Whether `out` is for one command only. */
    bool is_once;

    Mode mode;
    bool headers, chose_headers;
    const char *column_separator, *row_separator, *null_text, *insert_table;
    /* In the modes that line columns up: where to wrap, and the widths that `.width` gave. */
    int wrap, *widths, width_count;
} Shell;

extern Shell shell;

static inline bool same(const char *a, const char *b) { return !strcmp(a, b); }

static inline const char *text_of(sqlite3_stmt *statement, int column) {
    return (const char *)sqlite3_column_text(statement, column);
}

/* The functions that give an int give 0, or the status that their failure should end the program with. */

/* main.c */
int complain(const char *format, ...);
_Noreturn void finish(int status);

/* sql.c */
sqlite3 *database(void);
sqlite3_stmt *query(const char *format, ...);
int run_sql(const char *sql, int line);
int run_input(FILE *in);

/* commands.c */
bool set_mode(const char *name, bool is_command);
int run_command(const char *line);
int read_file(const char *path);
void end_once(void);

/* rows.c and tables.c. These leave the statement's failure for its caller to find. */
char *shown_value(sqlite3_stmt *row, int column);
void print_rows(sqlite3_stmt *statement);
void print_inserts(sqlite3_stmt *statement, const char *target);
void print_table(sqlite3_stmt *statement);
void print_plan(sqlite3_stmt *statement);
void append_name(sqlite3_str *text, const char *name);

/* schema.c and import.c */
int list_tables(int count, char **words);
int list_indexes(int count, char **words);
int show_schema(int count, char **words);
int dump(int count, char **words);
int import(int count, char **words);

/* functions.c */
void add_functions(sqlite3 *db);
