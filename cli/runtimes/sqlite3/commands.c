/* Dot-commands: their table, their words, and those that only change a setting. */

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "shell.h"

#define MOST_WORDS 64
#define MOST_FILES 25

static const struct {
    const char *name;
    Mode mode;
    /* The separators that choosing it sets. As an option, only `ascii` sets the second. */
    const char *column, *row;
} MODES[] = {
    {"list", LIST, "|", "\n"},        {"csv", CSV, ",", "\r\n"},   {"tabs", LIST, "\t", NULL},
    {"ascii", ASCII, "\x1f", "\x1e"}, {"quote", QUOTE, ",", "\n"}, {"line", LINE, NULL, "\n"},
    {"column", COLUMN, NULL, "\n"},   {"json", JSON},              {"insert", INSERT},
    {"html", HTML},                   {"markdown", MARKDOWN},      {"table", TABLE},
    {"box", BOX},
};

/* `.mode` takes the start of a name, and also `lines` and `columns`. */
static bool names_mode(const char *word, const char *name) {
    size_t length = strlen(word), whole = strlen(name);
    return length && (!strncmp(word, name, length) || (!strncmp(word, name, whole) && same(word + whole, "s")));
}

bool set_mode(const char *word, bool is_command) {
    for (int i = 0; i < COUNT(MODES); i++) {
        if (is_command ? !names_mode(word, MODES[i].name) : !same(word, MODES[i].name)) continue;
        shell.mode = MODES[i].mode;
        if (MODES[i].column && (is_command || !same(word, "list"))) shell.column_separator = MODES[i].column;
        if (MODES[i].row && (is_command || shell.mode == ASCII)) shell.row_separator = MODES[i].row;
        if (is_command && shell.mode == COLUMN && !shell.chose_headers) shell.headers = true;
        return true;
    }
    return false;
}

static int mode(int count, char **words) {
    if (!count) {
        int i = 0;
        while (MODES[i].mode != shell.mode) i++;
        fprintf(shell.out, "current output mode: %s\n", MODES[i].name);
        return 0;
    } else if (!set_mode(words[0], true)) {
        return complain("Error: mode should be one of: ascii box column csv html insert json line list markdown "
                        "quote table tabs");
    }
    shell.wrap = 60;
    shell.insert_table = "table";
    for (int i = 1; i < count; i++) {
        if ((same(words[i], "--wrap") || same(words[i], "-wrap")) && i + 1 < count) {
            shell.wrap = abs(atoi(words[++i]));
        } else if (words[i][0] != '-' && shell.mode == INSERT) {
            shell.insert_table = strdup(words[i]);
        } else {
            return complain("Error: .mode %s is not supported", words[i]);
        }
    }
    return 0;
}

static int set_switch(bool *setting, const char *word) {
    static const char *const WORDS[] = {"off", "on", "no", "yes", "0", "1", "false", "true"};
    for (int i = 0; i < COUNT(WORDS); i++) {
        if (!strcasecmp(word, WORDS[i])) return *setting = i % 2, 0;
    }
    return complain("Error: not a boolean value: \"%s\"", word);
}

static int bail(int count, char **words) { return set_switch(&shell.bail, words[0]); }

static int changes(int count, char **words) { return set_switch(&shell.shows_changes, words[0]); }

static int echo(int count, char **words) { return set_switch(&shell.echo, words[0]); }

static int headers(int count, char **words) {
    shell.chose_headers = true;
    return set_switch(&shell.headers, words[0]);
}

static int nullvalue(int count, char **words) {
    shell.null_text = strdup(words[0]);
    return 0;
}

static int separator(int count, char **words) {
    shell.column_separator = strdup(words[0]);
    if (count > 1) shell.row_separator = strdup(words[1]);
    return 0;
}

static int width(int count, char **words) {
    shell.widths = realloc(shell.widths, (count + 1) * sizeof *shell.widths);
    shell.width_count = count;
    for (int i = 0; i < count; i++) shell.widths[i] = atoi(words[i]);
    return 0;
}

static int timeout(int count, char **words) { return sqlite3_busy_timeout(database(), atoi(words[0])); }

static int print(int count, char **words) {
    for (int i = 0; i < count; i++) fprintf(shell.out, i ? " %s" : "%s", words[i]);
    fputc('\n', shell.out);
    return 0;
}

static int quit(int count, char **words) { finish(count ? atoi(words[0]) : 0); }

/* Refuses an option, or a pipe to a program, where a file is expected. */
static bool is_file(const char *word) {
    bool is_other = word[0] == '|' || (word[0] == '-' && word[1]);
    return !(is_other && complain("Error: \"%s\" is not supported", word));
}

static int output(int count, char **words) {
    FILE *earlier = shell.out;
    bool failed = earlier != stdout && (ferror(earlier) | fclose(earlier));
    shell.out = stdout;
    shell.is_once = false;
    if (failed) finish(complain("Error: cannot write: %s", strerror(errno)));
    if (!count || same(words[0], "stdout")) return 0;
    if (!is_file(words[0])) return 1;
    FILE *file = fopen(words[0], "w");
    if (!file) return complain("Error: cannot open \"%s\"", words[0]);
    fflush(stdout);
    shell.out = file;
    return 0;
}

static int once(int count, char **words) {
    int status = output(count, words);
    shell.is_once = true;
    return status;
}

void end_once(void) {
    if (shell.is_once) output(0, NULL);
}

int read_file(const char *path) {
    static int depth;
    if (!is_file(path)) return 1;
    if (depth == MOST_FILES) return complain("Error: input files are nested more than %d deep", MOST_FILES);
    FILE *file = fopen(path, "r");
    if (!file) return complain("Error: cannot open \"%s\"", path);
    depth++;
    int status = run_input(file);
    depth--;
    fclose(file);
    return status;
}

static int read_script(int count, char **words) { return read_file(words[0]); }

static int open_database(int count, char **words) {
    const char *path = ":memory:";
    bool is_new = false, read_only = false;
    for (int i = 0; i < count; i++) {
        if (same(words[i], "--new")) {
            is_new = true;
        } else if (same(words[i], "--readonly")) {
            read_only = true;
        } else if (!is_file(path = words[i])) {
            return 1;
        }
    }
    sqlite3_close_v2(shell.db);
    shell.db = NULL;
    shell.path = strdup(path);
    shell.read_only = read_only;
    if (is_new) unlink(path);
    database();
    return 0;
}

/* Copies between the file that the last word names, and the database that the first does or `main`. */
static int copy(int count, char **words, bool is_outward) {
    const char *schema = count > 1 ? words[0] : "main", *path = words[count - 1];
    if (!is_file(schema) || !is_file(path)) return 1;
    sqlite3 *file, *open = database();
    int flags = is_outward ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY, status = 0;
    if (sqlite3_open_v2(path, &file, flags, NULL)) {
        status = complain("Error: cannot open \"%s\"", path);
    } else {
        sqlite3_backup *backup = is_outward ? sqlite3_backup_init(file, "main", open, schema)
                                            : sqlite3_backup_init(open, schema, file, "main");
        int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
        sqlite3_backup_finish(backup);
        if (code != SQLITE_DONE) {
            status = complain("Error: %s", backup ? sqlite3_errstr(code) : sqlite3_errmsg(is_outward ? file : open));
        }
    }
    sqlite3_close(file);
    return status;
}

static int backup(int count, char **words) { return copy(count, words, true); }

static int restore(int count, char **words) { return copy(count, words, false); }

static int databases(int count, char **words) {
    const char *name;
    for (int i = 0; (name = sqlite3_db_name(database(), i)); i++) {
        const char *path = sqlite3_db_filename(shell.db, name);
        int access = sqlite3_db_readonly(shell.db, name);
        if (access >= 0) fprintf(shell.out, "%s: %s %s\n", name, path[0] ? path : "\"\"", access ? "r/o" : "r/w");
    }
    return 0;
}

static int help(int count, char **words);

static const struct {
    const char *name, *operands;
    int fewest, most;
    int (*run)(int count, char **words);
} COMMANDS[] = {
    {"backup", "?DB? FILE", 1, 2, backup},
    {"bail", "on|off", 1, 1, bail},
    {"changes", "on|off", 1, 1, changes},
    {"databases", "", 0, 0, databases},
    {"dump", "?--data-only? ?--nosys? ?PATTERN ...?", 0, MOST_WORDS, dump},
    {"echo", "on|off", 1, 1, echo},
    {"exit", "?CODE?", 0, 1, quit},
    {"headers", "on|off", 1, 1, headers},
    {"help", "?COMMAND?", 0, 1, help},
    {"import", "?--csv? ?--ascii? ?--skip N? ?--schema DB? FILE TABLE", 2, MOST_WORDS, import},
    {"indexes", "?TABLE?", 0, 1, list_indexes},
    {"indices", "?TABLE?", 0, 1, list_indexes},
    {"mode", "?MODE? ?TABLE? ?--wrap N?", 0, 4, mode},
    {"nullvalue", "STRING", 1, 1, nullvalue},
    {"once", "FILE", 1, 1, once},
    {"open", "?--new? ?--readonly? ?FILE?", 0, 3, open_database},
    {"output", "?FILE?", 0, 1, output},
    {"print", "STRING ...", 0, MOST_WORDS, print},
    {"quit", "", 0, 0, quit},
    {"read", "FILE", 1, 1, read_script},
    {"restore", "?DB? FILE", 1, 2, restore},
    {"schema", "?--nosys? ?PATTERN?", 0, 2, show_schema},
    {"save", "FILE", 1, 1, backup},
    {"separator", "COL ?ROW?", 1, 2, separator},
    {"tables", "?PATTERN?", 0, 1, list_tables},
    {"timeout", "MS", 1, 1, timeout},
    {"width", "NUM ...", 0, MOST_WORDS, width},
};

static int help(int count, char **words) {
    const char *wanted = count ? words[0] + (words[0][0] == '.') : "";
    for (int i = 0; i < COUNT(COMMANDS); i++) {
        if (strncmp(wanted, COMMANDS[i].name, strlen(wanted))) continue;
        fprintf(shell.out, ".%s%s%s\n", COMMANDS[i].name, COMMANDS[i].most ? " " : "", COMMANDS[i].operands);
    }
    return 0;
}

/* Reads what follows a backslash. */
static char unescape(char **at) {
    static const char LETTERS[] = "abtnvfr";
    const char *letter = strchr(LETTERS, **at);
    if (letter) return ++*at, '\a' + (letter - LETTERS);
    int value = 0, digits = 0;
    for (; digits < 3 && **at >= '0' && **at <= '7'; digits++) value = value * 8 + *(*at)++ - '0';
    return digits ? value : *(*at)++;
}

/* Splits `at` in place. Backslashes are escapes, except between single quotes. */
static int split(char *at, char **words) {
    int count = 0;
    for (; count <= MOST_WORDS; count++) {
        while (isspace((unsigned char)*at)) at++;
        if (!*at) break;
        char quote = *at == '\'' || *at == '"' ? *at++ : 0, *end = words[count] = at;
        while (*at && (quote ? *at != quote : !isspace((unsigned char)*at))) {
            char byte = *at++;
            *end++ = byte == '\\' && quote != '\'' && *at ? unescape(&at) : byte;
        }
        if (*at) at++;
        *end = 0;
    }
    return count;
}

static int dispatch(int count, char **words) {
    if (count > MOST_WORDS) return complain("Error: a dot-command may have %d words", MOST_WORDS);
    for (int i = 0; i < COUNT(COMMANDS); i++) {
        if (!words[0][0] || strncmp(words[0], COMMANDS[i].name, strlen(words[0]))) continue;
        if (count - 1 < COMMANDS[i].fewest || count - 1 > COMMANDS[i].most) {
            return complain("Usage: .%s %s", COMMANDS[i].name, COMMANDS[i].operands);
        }
        int status = COMMANDS[i].run(count - 1, words + 1);
        if (COMMANDS[i].run != once) end_once();
        return status;
    }
    return complain("Error: unknown command or invalid arguments:  \"%s\". Enter \".help\" for help", words[0]);
}

int run_command(const char *line) {
    if (shell.echo) fprintf(shell.out, "%s\n", line);
    char *text = strdup(line + 1), *words[MOST_WORDS + 1];
    int count = split(text, words), status = count ? dispatch(count, words) : 0;
    free(text);
    return status;
}
