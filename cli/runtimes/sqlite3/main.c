/* The command line. */

#include <locale.h>
#include <stdarg.h>

#include "shell.h"

static const char USAGE[] =
    "Usage: sqlite3 [OPTIONS] [FILE [SQL | .COMMAND]...]\n"
    "With no SQL, it is read from standard input. `.help` lists the dot-commands.\n"
    "\n"
    "  -list -csv -tabs -json -line -column -table -box -markdown -quote -html -ascii\n"
    "                    set the output mode\n"
    "  -header, -noheader  print column names, or do not\n"
    "  -separator TEXT   put TEXT between columns\n"
    "  -newline TEXT     put TEXT after rows\n"
    "  -nullvalue TEXT   print TEXT for NULL\n"
    "  -cmd COMMAND      run COMMAND first\n"
    "  -init FILE        run FILE first\n"
    "  -bail             stop at the first error\n"
    "  -batch            do not prompt, as is always so\n"
    "  -echo             print each input before running it\n"
    "  -readonly         open the database for reading only\n"
    "  -help, -version\n";

Shell shell = {
    .path = ":memory:", .column_separator = "|", .row_separator = "\n", .null_text = "", .insert_table = "table"};

int complain(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fflush(shell.out);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    return 1;
}

void finish(int status) {
    sqlite3_close_v2(shell.db);
    if (fflush(shell.out) || ferror(shell.out)) status = complain("Error: cannot write: %s", strerror(errno));
    exit(status);
}

static int run_argument(const char *text) { return text[0] == '.' ? run_command(text) : run_sql(text, 0); }

static bool takes_value(const char *option) {
    static const char *const NAMES[] = {"separator", "newline", "nullvalue", "cmd", "init"};
    for (int i = 0; i < COUNT(NAMES); i++) {
        if (same(option, NAMES[i])) return true;
    }
    return false;
}

/* Applies an option that takes no value, if it is one. */
static bool apply_flag(const char *option) {
    if (same(option, "header") || same(option, "noheader")) {
        shell.headers = same(option, "header");
        shell.chose_headers = true;
    } else if (same(option, "echo")) {
        shell.echo = true;
    } else if (same(option, "help")) {
        finish(fputs(USAGE, stdout) < 0);
    } else if (same(option, "version")) {
        finish(printf("%s %s\n", sqlite3_libversion(), sqlite3_sourceid()) < 0);
    } else {
        return same(option, "bail") || same(option, "batch") || same(option, "readonly") || set_mode(option, false);
    }
    return true;
}

static const char *option_name(const char *word) { return word[0] == '-' ? word + 1 + (word[1] == '-') : NULL; }

int main(int argc, char **argv) {
    shell.out = stdout;
    /* So that REGEXP matches characters. */
    setlocale(LC_CTYPE, "C.UTF-8");

    /* What decides how the database is opened comes first, wherever it stands. */
    const char **operands = calloc(argc, sizeof *operands), *init = NULL;
    int count = 0;
    for (int i = 1; i < argc; i++) {
        const char *option = option_name(argv[i]);
        if (!option) {
            operands[count++] = argv[i];
        } else if (takes_value(option)) {
            if (++i == argc) finish(complain("sqlite3: Error: missing argument to %s", argv[i - 1]));
            if (same(option, "init")) init = argv[i];
        } else {
            shell.read_only |= same(option, "readonly");
            shell.bail |= same(option, "bail");
        }
    }
    if (count) shell.path = operands[0];
    if (init && read_file(init) && shell.bail) finish(1);

    for (int i = 1; i < argc; i++) {
        const char *option = option_name(argv[i]);
        if (option && takes_value(option)) {
            const char *value = argv[++i];
            if (same(option, "separator")) shell.column_separator = value;
            if (same(option, "newline")) shell.row_separator = value;
            if (same(option, "nullvalue")) shell.null_text = value;
            int status = same(option, "cmd") ? run_argument(value) : 0;
            if (status && shell.bail) finish(status);
        } else if (option && !apply_flag(option)) {
            finish(complain("sqlite3: Error: unknown option: -%s\nUse -help for a list of options.", option));
        }
    }

    int status = count > 1 ? 0 : run_input(stdin);
    for (int i = 1; i < count && !status; i++) status = run_argument(operands[i]);
    finish(status);
}
