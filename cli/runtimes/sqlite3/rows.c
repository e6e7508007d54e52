/* The output modes that print each row as it comes. */

#include <ctype.h>
#include <math.h>

#include "shell.h"

static void put(const char *text) { fputs(text, shell.out); }

/* Prints text between quotes, doubling those in it. */
static void put_quoted(const char *text, char quote) {
    fputc(quote, shell.out);
    for (; *text; text++) {
        if (*text == quote) fputc(quote, shell.out);
        fputc(*text, shell.out);
    }
    fputc(quote, shell.out);
}

void append_name(sqlite3_str *text, const char *name) {
    bool is_plain = name[0] && !isdigit((unsigned char)name[0]) && !sqlite3_keyword_check(name, strlen(name));
    for (const char *at = name; *at; at++) is_plain &= isalnum((unsigned char)*at) || *at == '_';
    sqlite3_str_appendf(text, is_plain ? "%s" : "\"%w\"", name);
}

/* A value as a person is shown it, to be given to sqlite3_free. A real number has 15 digits. */
char *shown_value(sqlite3_stmt *row, int column) {
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_FLOAT) return sqlite3_mprintf("%!.15g", sqlite3_column_double(row, column));
    return sqlite3_mprintf("%s", type == SQLITE_NULL ? shell.null_text : text_of(row, column));
}

static void put_csv(const char *text) {
    bool needs_quotes = !text[0] || strstr(text, shell.column_separator);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        needs_quotes |= *at <= ' ' || *at >= 0x7f || *at == '"' || *at == '\'';
    }
    needs_quotes ? put_quoted(text, '"') : put(text);
}

static void put_html(const char *text) {
    static const char SPECIAL[] = "<>&\"'", *const ENTITIES[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&#39;"};
    for (; *text; text++) {
        const char *special = strchr(SPECIAL, *text);
        special ? put(ENTITIES[special - SPECIAL]) : (void)fputc(*text, shell.out);
    }
}

static void put_json(const char *text, int length) {
    static const char SPECIAL[] = "\"\\\b\f\n\r\t", LETTERS[] = "\"\\bfnrt";
    fputc('"', shell.out);
    for (int i = 0; i < length; i++) {
        const char *special = text[i] ? strchr(SPECIAL, text[i]) : NULL;
        if (special) {
            fprintf(shell.out, "\\%c", LETTERS[special - SPECIAL]);
        } else if ((unsigned char)text[i] < ' ') {
            fprintf(shell.out, "\\u%04x", text[i]);
        } else {
            fputc(text[i], shell.out);
        }
    }
    fputc('"', shell.out);
}

/* Prints a number with no more digits than it takes to read the same one back. */
static void put_number(sqlite3_stmt *row, int column) {
    if (sqlite3_column_type(row, column) == SQLITE_INTEGER) return put(text_of(row, column));
    double value = sqlite3_column_double(row, column);
    if (isinf(value)) return put(value > 0 ? "1e999" : "-1e999");
    if (value == 0 && signbit(value)) return put("-0.0");
    char text[40];
    for (int digits = 15; digits <= 20; digits++) {
        if (strtod(sqlite3_snprintf(sizeof text, text, "%!.*g", digits, value), NULL) == value) break;
    }
    put(text);
}

/* Prints a string as an expression on one line, which no conversion of line ends can change. */
static void put_one_line(const char *text) {
    static const struct {
        char byte;
        const char *brief, *octal;
    } BREAKS[] = {{'\r', "\\r", "\\015"}, {'\n', "\\n", "\\012"}};
    char marks[2][24] = {"", ""};
    for (int i = 0; i < 2; i++) {
        if (!strchr(text, BREAKS[i].byte)) continue;
        strcpy(marks[i], strstr(text, BREAKS[i].brief) ? BREAKS[i].octal : BREAKS[i].brief);
        for (int n = 0; strstr(text, marks[i]); n++) snprintf(marks[i], sizeof *marks, "(%s%d)", BREAKS[i].brief, n);
        put("replace(");
    }
    fputc('\'', shell.out);
    for (; *text; text++) {
        if (*text == '\'') fputc('\'', shell.out);
        *text == '\r' || *text == '\n' ? put(marks[*text == '\n']) : (void)fputc(*text, shell.out);
    }
    fputc('\'', shell.out);
    for (int i = 0; i < 2; i++) {
        if (marks[i][0]) fprintf(shell.out, ",'%s',char(%d))", marks[i], BREAKS[i].byte);
    }
}

static void put_literal(sqlite3_stmt *row, int column, bool on_one_line) {
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL) return put("NULL");
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) return put_number(row, column);
    const char *bytes = type == SQLITE_TEXT ? text_of(row, column) : sqlite3_column_blob(row, column);
    size_t length = sqlite3_column_bytes(row, column);
    if (type == SQLITE_TEXT && strlen(bytes) == length) {
        return on_one_line ? put_one_line(bytes) : put_quoted(bytes, '\'');
    }
    /* A string with a NUL in it has no literal. */
    put(type == SQLITE_TEXT ? "CAST(X'" : "X'");
    for (size_t i = 0; i < length; i++) fprintf(shell.out, "%02x", (unsigned char)bytes[i]);
    put(type == SQLITE_TEXT ? "' AS TEXT)" : "'");
}

/* `target` is the table, with its columns if they are wanted, as SQL. */
void print_inserts(sqlite3_stmt *statement, const char *target) {
    while (sqlite3_step(statement) == SQLITE_ROW) {
        fprintf(shell.out, "INSERT INTO %s VALUES(", target);
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            put(i ? "," : "");
            put_literal(statement, i, true);
        }
        put(");\n");
    }
}

static void print_as_inserts(sqlite3_stmt *statement) {
    sqlite3_str *target = sqlite3_str_new(NULL);
    append_name(target, shell.insert_table);
    for (int i = 0, count = sqlite3_column_count(statement); shell.headers && i < count; i++) {
        sqlite3_str_appendall(target, i ? "," : "(");
        append_name(target, sqlite3_column_name(statement, i));
        if (i == count - 1) sqlite3_str_appendall(target, ")");
    }
    print_inserts(statement, sqlite3_str_value(target));
    sqlite3_free(sqlite3_str_finish(target));
}

static void print_object(sqlite3_stmt *row) {
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        const char *name = sqlite3_column_name(row, i);
        put(i ? "," : "{");
        put_json(name, strlen(name));
        put(":");
        int type = sqlite3_column_type(row, i);
        if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
            const char *text = text_of(row, i);
            put_json(text, sqlite3_column_bytes(row, i));
        } else {
            type == SQLITE_NULL ? put("null") : put_number(row, i);
        }
    }
    put("}");
}

static void print_lines(sqlite3_stmt *row) {
    int count = sqlite3_column_count(row), width = 5;
    for (int i = 0; i < count; i++) width = fmax(width, strlen(sqlite3_column_name(row, i)));
    for (int i = 0; i < count; i++) {
        char *text = shown_value(row, i);
        fprintf(shell.out, "%*s = %s%s", width, sqlite3_column_name(row, i), text, shell.row_separator);
        sqlite3_free(text);
    }
}

static void print_cell(sqlite3_stmt *row, int column, bool is_header) {
    if (shell.mode == QUOTE) {
        return is_header ? put_quoted(sqlite3_column_name(row, column), '\'') : put_literal(row, column, false);
    }
    bool is_null = !is_header && sqlite3_column_type(row, column) == SQLITE_NULL;
    char *text = is_header ? sqlite3_mprintf("%s", sqlite3_column_name(row, column)) : shown_value(row, column);
    if (shell.mode == HTML) {
        put(is_header ? "<TH>" : "<TD>");
        put_html(text);
        put(is_header ? "</TH>\n" : "</TD>\n");
    } else if (shell.mode == CSV && !is_null) {
        put_csv(text);
    } else {
        put(text);
    }
    sqlite3_free(text);
}

static void print_cells(sqlite3_stmt *row, bool is_header) {
    if (shell.mode == HTML) put("<TR>");
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        if (i && shell.mode != HTML) put(shell.column_separator);
        print_cell(row, i, is_header);
    }
    put(shell.mode == HTML ? "</TR>\n" : shell.row_separator);
}

void print_rows(sqlite3_stmt *statement) {
    if (shell.mode >= COLUMN) return print_table(statement);
    if (shell.mode == INSERT) return print_as_inserts(statement);
    bool is_first = true;
    for (; sqlite3_step(statement) == SQLITE_ROW; is_first = false) {
        if (shell.mode == JSON) {
            put(is_first ? "[" : ",\n");
            print_object(statement);
        } else if (shell.mode == LINE) {
            put(is_first ? "" : shell.row_separator);
            print_lines(statement);
        } else {
            if (is_first && shell.headers) print_cells(statement, true);
            print_cells(statement, false);
        }
    }
    if (shell.mode == JSON && !is_first) put("]\n");
}
