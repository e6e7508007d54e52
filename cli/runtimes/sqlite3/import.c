/* `.import`: CSV, or any text with one-byte separators, into a table. */

#include "shell.h"

typedef struct {
    FILE *file;
    const char *name;
    int line, column_separator, row_separator;
    bool has_quotes;
    /* The fields of the row that was last read. */
    char **fields;
    int count;
} Reader;

static int next_byte(Reader *in) {
    int byte = getc(in->file);
    in->line += byte == in->row_separator;
    return byte;
}

static bool ends_field(const Reader *in, int byte) {
    return byte == EOF || byte == in->column_separator || byte == in->row_separator;
}

/* Reads what follows an opening quote, and gives the byte that ended the field. */
static int read_quoted(Reader *in, sqlite3_str *field) {
    int start = in->line, byte;
    while ((byte = next_byte(in)) != EOF) {
        if (byte == '"' && (byte = next_byte(in)) != '"') {
            bool had_return = byte == '\r';
            if (had_return) byte = next_byte(in);
            if (ends_field(in, byte)) return byte;
            complain("%s:%d: unescaped \" character", in->name, in->line);
            sqlite3_str_appendall(field, had_return ? "\"\r" : "\"");
        }
        sqlite3_str_appendchar(field, 1, byte);
    }
    complain("%s:%d: unterminated \"-quoted field", in->name, start);
    return EOF;
}

/* Reads a field that starts with `byte`, and gives the byte that ended it. */
static int read_field(Reader *in, int byte, bool starts_file) {
    sqlite3_str *field = sqlite3_str_new(NULL);
    bool is_quoted = false;
    while (!ends_field(in, byte) && !(is_quoted = in->has_quotes && byte == '"' && !sqlite3_str_length(field))) {
        sqlite3_str_appendchar(field, 1, byte);
        if (starts_file && same(sqlite3_str_value(field), "\xef\xbb\xbf")) sqlite3_str_reset(field);
        byte = next_byte(in);
    }
    if (is_quoted) byte = read_quoted(in, field);
    int length = sqlite3_str_length(field);
    const char *text = length ? sqlite3_str_value(field) : "";
    if (in->has_quotes && !is_quoted && byte == in->row_separator && length && text[length - 1] == '\r') length--;
    in->fields = reallocarray(in->fields, in->count + 1, sizeof *in->fields);
    in->fields[in->count++] = strndup(text, length);
    sqlite3_free(sqlite3_str_finish(field));
    return byte;
}

static bool read_row(Reader *in) {
    while (in->count) free(in->fields[--in->count]);
    bool starts_file = in->line == 1;
    int byte = next_byte(in);
    if (byte == EOF) return false;
    while (read_field(in, byte, starts_file && !in->count) == in->column_separator) byte = next_byte(in);
    return true;
}

/* Makes a table whose columns are named by the next row. Names that repeat are numbered. */
static int create_table(Reader *in, const char *table) {
    if (!read_row(in)) return complain("%s: empty file", in->name);
    sqlite3_str *columns = sqlite3_str_new(NULL), *renamed = sqlite3_str_new(NULL);
    for (int i = 0; i < in->count; i++) {
        int uses = 0;
        for (int other = 0; other < in->count; other++) uses += !sqlite3_stricmp(in->fields[i], in->fields[other]);
        const char *given = in->fields[i][0] ? in->fields[i] : "?";
        char *name = sqlite3_mprintf(uses > 1 ? "%s_%d" : "%s", given, i + 1);
        sqlite3_str_appendf(columns, "%s\"%w\" TEXT", i == 0 ? "" : i % 4 ? ", " : ",\n ", name);
        if (uses > 1) {
            sqlite3_str_appendf(renamed, "%s\"%w\" to \"%w\"", sqlite3_str_length(renamed) ? ",\n" : "", given, name);
        }
        sqlite3_free(name);
    }
    if (sqlite3_str_length(renamed)) {
        complain("Columns renamed during .import %s due to duplicates:\n%s", in->name, sqlite3_str_value(renamed));
    }
    sqlite3_free(sqlite3_str_finish(renamed));
    sqlite3_stmt *create = query("CREATE TABLE %s(\n%z)", table, sqlite3_str_finish(columns));
    if (!create) return 1;
    sqlite3_step(create);
    return sqlite3_finalize(create) ? complain("Error: %s", sqlite3_errmsg(shell.db)) : 0;
}

static int insert_rows(Reader *in, const char *table, int columns) {
    sqlite3_str *places = sqlite3_str_new(NULL);
    for (int i = 0; i < columns; i++) sqlite3_str_appendall(places, i ? ",?" : "?");
    sqlite3_stmt *insert = query("INSERT INTO %s VALUES(%z)", table, sqlite3_str_finish(places));
    if (!insert) return 1;
    bool is_own_transaction = sqlite3_get_autocommit(shell.db), failed = false;
    if (is_own_transaction) sqlite3_exec(shell.db, "BEGIN", NULL, NULL, NULL);
    for (int line = in->line; read_row(in); line = in->line) {
        if (in->count != columns) {
            complain("%s:%d: expected %d columns but found %d - %s", in->name, line, columns, in->count,
                     in->count < columns ? "filling the rest with NULL" : "extras ignored");
        }
        for (int i = 0; i < columns; i++) {
            sqlite3_bind_text(insert, i + 1, i < in->count ? in->fields[i] : NULL, -1, SQLITE_TRANSIENT);
        }
        sqlite3_step(insert);
        if (sqlite3_reset(insert)) failed = complain("%s:%d: INSERT failed: %s", in->name, line, sqlite3_errmsg(shell.db));
    }
    sqlite3_finalize(insert);
    if (is_own_transaction && sqlite3_exec(shell.db, "COMMIT", NULL, NULL, NULL)) {
        failed = complain("Error: %s", sqlite3_errmsg(shell.db));
        sqlite3_exec(shell.db, "ROLLBACK", NULL, NULL, NULL);
    }
    return failed;
}

static int load(Reader *in, const char *schema, const char *name) {
    sqlite3_stmt *known = query("SELECT count(*) FROM pragma_table_info(%Q, %Q)", name, schema);
    sqlite3_step(known);
    int columns = sqlite3_column_int(known, 0), status = 0;
    sqlite3_finalize(known);
    char *table = schema ? sqlite3_mprintf("\"%w\".\"%w\"", schema, name) : sqlite3_mprintf("\"%w\"", name);
    if (!columns) {
        status = create_table(in, table);
        columns = in->count;
    }
    if (!status) status = insert_rows(in, table, columns);
    sqlite3_free(table);
    return ferror(in->file) ? complain("Error: cannot read \"%s\"", in->name) : status;
}

int import(int count, char **words) {
    const char *operands[2], *schema = NULL, *column = NULL, *row = NULL;
    int operand_count = 0, skip = 0;
    bool has_quotes = shell.mode != ASCII;
    for (int i = 0; i < count; i++) {
        const char *option = words[i] + (words[i][0] == '-' && words[i][1] == '-');
        if (option[0] != '-' && operand_count < 2) {
            operands[operand_count++] = words[i];
        } else if (same(option, "-csv")) {
            column = ",", row = "\n", has_quotes = true;
        } else if (same(option, "-ascii")) {
            column = "\x1f", row = "\x1e", has_quotes = false;
        } else if (same(option, "-skip") && i + 1 < count) {
            skip = atoi(words[++i]);
        } else if (same(option, "-schema") && i + 1 < count) {
            schema = words[++i];
        } else {
            return complain("Error: .import %s is not supported", words[i]);
        }
    }
    if (operand_count < 2) return complain("Error: .import needs FILE and TABLE");
    if (!column) {
        /* As in SQLite's own shell, this holds for later output too. */
        if (shell.mode == CSV && same(shell.row_separator, "\r\n")) shell.row_separator = "\n";
        column = shell.column_separator, row = shell.row_separator;
    }
    if (strlen(column) != 1 || strlen(row) != 1) return complain("Error: .import needs separators of one byte");
    if (operands[0][0] == '|') return complain("Error: importing from a program is not supported; use /dev/stdin");

    Reader in = {fopen(operands[0], "rb"), operands[0], 1, (unsigned char)*column, (unsigned char)*row, has_quotes};
    if (!in.file) return complain("Error: cannot open \"%s\"", in.name);
    while (skip > 0 && read_row(&in)) skip--;
    int status = load(&in, schema, operands[1]);
    while (in.count) free(in.fields[--in.count]);
    free(in.fields);
    fclose(in.file);
    return status;
}
