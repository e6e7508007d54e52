/* Output that needs every row first: the modes that line columns up, and query plans. */

#include <limits.h>

#include "shell.h"

typedef struct {
    char **cells;
    /* For each line, whether a row starts there. A cell with line breaks, or one that is wrapped, takes several. */
    bool *starts_row;
    int columns, lines, capacity, *widths;
    bool has_tall_row;
} Table;

static bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

static int characters(const char *text) {
    int count = 0;
    for (; *text; text++) count += starts_character(*text);
    return count;
}

static int chosen_width(int column) { return column < shell.width_count ? shell.widths[column] : 0; }

/* Takes one line of at most `width` characters from `*rest`, which becomes NULL after the last. */
static char *take_line(const char **rest, int width) {
    sqlite3_str *line = sqlite3_str_new(NULL);
    const char *at = *rest ? *rest : "";
    for (int used = 0; ((unsigned char)*at >= ' ' || *at == '\t') && (used < width || !starts_character(*at)); at++) {
        int count = *at != '\t' ? 1 : 8 - used % 8 < width - used ? 8 - used % 8 : width - used;
        sqlite3_str_appendchar(line, count, *at == '\t' ? ' ' : *at);
        used += starts_character(*at) * count;
    }
    if (at[0] == '\r' && at[1] == '\n') at++;
    if (*at && (unsigned char)*at < ' ') at++;
    *rest = *at ? at : NULL;
    char *text = strdup(sqlite3_str_length(line) ? sqlite3_str_value(line) : "");
    sqlite3_free(sqlite3_str_finish(line));
    return text;
}

/* Adds the next line of each text, and says whether any has more. */
static bool add_line(Table *table, const char **texts, bool starts_row) {
    if (table->lines == table->capacity) {
        table->capacity = table->capacity * 2 + 16;
        table->cells = reallocarray(table->cells, table->capacity, table->columns * sizeof(char *));
        table->starts_row = realloc(table->starts_row, table->capacity);
        if (!table->cells || !table->starts_row) finish(complain("Error: out of memory"));
    }
    bool has_more = false;
    for (int i = 0; i < table->columns; i++) {
        int width = chosen_width(i) ? abs(chosen_width(i)) : shell.wrap ? shell.wrap : INT_MAX;
        char *cell = table->cells[table->lines * table->columns + i] = take_line(&texts[i], width);
        if (characters(cell) > table->widths[i]) table->widths[i] = characters(cell);
        has_more |= texts[i] != NULL;
    }
    table->starts_row[table->lines++] = starts_row;
    return has_more;
}

static void repeat(const char *text, int count) {
    while (count-- > 0) fputs(text, shell.out);
}

/* `parts` is the line itself, then its left end, its crossings and its right end. */
static void print_rule(const Table *table, const char *const parts[4]) {
    for (int i = 0; i < table->columns; i++) {
        fputs(parts[i ? 2 : 1], shell.out);
        repeat(parts[0], table->widths[i] + (shell.mode == COLUMN ? 0 : 2));
    }
    fprintf(shell.out, "%s\n", parts[3]);
}

static void print_line(const Table *table, int line) {
    const char *bar = shell.mode == BOX ? "│" : "|";
    for (int i = 0; i < table->columns; i++) {
        const char *cell = table->cells[line * table->columns + i];
        int spare = table->widths[i] - characters(cell);
        int before = line == 0 && shell.mode != COLUMN ? spare / 2 : chosen_width(i) < 0 ? spare : 0;
        if (shell.mode == COLUMN) {
            repeat("  ", i > 0);
        } else {
            fprintf(shell.out, i ? " %s " : "%s ", bar);
        }
        fprintf(shell.out, "%*s%s%*s", before, "", cell, spare - before, "");
    }
    shell.mode == COLUMN ? fputc('\n', shell.out) : fprintf(shell.out, " %s\n", bar);
}

static void print_lines(const Table *table) {
    static const char *const PLAIN[] = {"-", "", "  ", ""}, *const BARS[] = {"-", "|", "|", "|"};
    static const char *const CROSSES[] = {"-", "+", "+", "+"}, *const TOP[] = {"─", "┌", "┬", "┐"};
    static const char *const MIDDLE[] = {"─", "├", "┼", "┤"}, *const BOTTOM[] = {"─", "└", "┴", "┘"};
    bool is_box = shell.mode == BOX, is_framed = is_box || shell.mode == TABLE;
    const char *const *middle = is_box ? MIDDLE : is_framed ? CROSSES : shell.mode == MARKDOWN ? BARS : PLAIN;
    if (is_framed) print_rule(table, is_box ? TOP : CROSSES);
    if (shell.mode != COLUMN || shell.headers) {
        print_line(table, 0);
        print_rule(table, middle);
    }
    for (int line = 1; line < table->lines; line++) {
        if (line > 1 && table->has_tall_row && table->starts_row[line]) {
            if (is_framed) print_rule(table, middle);
            if (shell.mode == COLUMN) fputc('\n', shell.out);
        }
        print_line(table, line);
    }
    if (is_framed) print_rule(table, is_box ? BOTTOM : CROSSES);
}

void print_table(sqlite3_stmt *statement) {
    if (sqlite3_step(statement) != SQLITE_ROW) return;
    Table table = {.columns = sqlite3_column_count(statement)};
    const char *texts[table.columns];
    int widths[table.columns];
    table.widths = widths;
    for (int i = 0; i < table.columns; i++) {
        texts[i] = sqlite3_column_name(statement, i);
        widths[i] = abs(chosen_width(i));
    }
    add_line(&table, texts, true);
    do {
        char *values[table.columns];
        for (int i = 0; i < table.columns; i++) texts[i] = values[i] = shown_value(statement, i);
        for (bool is_first = true; add_line(&table, texts, is_first); is_first = false) table.has_tall_row = true;
        for (int i = 0; i < table.columns; i++) sqlite3_free(values[i]);
    } while (sqlite3_step(statement) == SQLITE_ROW);
    print_lines(&table);
    for (int i = 0; i < table.lines * table.columns; i++) free(table.cells[i]);
    free(table.cells);
    free(table.starts_row);
}

typedef struct {
    int id, parent;
    char *text;
} Step;

/* A step's children all come after it. */
static void print_steps(const Step *steps, int count, int parent, const char *indent) {
    for (int i = 0; i < count; i++) {
        if (steps[i].parent != parent) continue;
        bool is_last = true;
        for (int later = i + 1; later < count; later++) is_last &= steps[later].parent != parent;
        fprintf(shell.out, "%s%s%s\n", indent, is_last ? "`--" : "|--", steps[i].text);
        char *deeper = sqlite3_mprintf("%s%s", indent, is_last ? "   " : "|  ");
        print_steps(steps + i + 1, count - i - 1, steps[i].id, deeper);
        sqlite3_free(deeper);
    }
}

void print_plan(sqlite3_stmt *statement) {
    Step *steps = NULL;
    int count = 0;
    for (; sqlite3_step(statement) == SQLITE_ROW; count++) {
        steps = reallocarray(steps, count + 1, sizeof *steps);
        steps[count] = (Step){sqlite3_column_int(statement, 0), sqlite3_column_int(statement, 1),
                              strdup(text_of(statement, 3))};
    }
    if (count) fputs("QUERY PLAN\n", shell.out);
    print_steps(steps, count, 0, "");
    while (count) free(steps[--count].text);
    free(steps);
}
