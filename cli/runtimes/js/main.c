/* `js`: runs one script or module on QuickJS, then its promises and timers. */

#include <errno.h>
#include <string.h>

#include "quickjs-libc.h"

static const char USAGE[] =
    "Usage: js [-m] [-e SCRIPT | -p EXPRESSION | FILE | -] [ARG]...\n"
    "Run JavaScript on QuickJS. With no script, it is read from standard input.\n"
    "\n"
    "  -e, --eval SCRIPT       run SCRIPT\n"
    "  -p, --print EXPRESSION  run it, and print its value\n"
    "  -m, --module            take it as an ES module, as for a .mjs file or one that uses import or await\n"
    "  -h, --help              print this\n"
    "  -v, --version           print the version\n"
    "\n"
    "This is not Node: there is no require, process or fetch. There are console, the timers, scriptArgs,\n"
    "and QuickJS's std and os:\n"
    "  std.in.readAsString()  std.in.getline()  std.loadFile(PATH)  std.writeFile(PATH, TEXT)\n"
    "  std.puts(TEXT)  std.getenv(NAME)  std.exit(STATUS)  os.readdir(PATH)  os.getcwd()\n"
    "  std.popen(COMMAND, MODE)  os.exec([PROGRAM, ARG...])\n";

static const char PRELUDE[] = {
#include "prelude.js.inc"
    0};

/* Most of the stack that the linker is asked for. Past it, a script gets a RangeError. */
#define STACK (3584 * 1024)

static _Noreturn void refuse(const char *problem, const char *word) {
    fprintf(stderr, "js: %s: %s\nTry 'js --help' for more information.\n", problem, word);
    exit(2);
}

static bool is(const char *word, const char *brief, const char *full) {
    return !strcmp(word, brief) || !strcmp(word, full);
}

static char *read_all(const char *path, size_t *length) {
    FILE *in = strcmp(path, "-") ? fopen(path, "rb") : stdin;
    char *text = NULL, chunk[16384];
    FILE *out = open_memstream(&text, length);
    for (size_t count; in && (count = fread(chunk, 1, sizeof chunk, in));) fwrite(chunk, 1, count, out);
    if (!in || ferror(in)) {
        fprintf(stderr, "js: %s: %s\n", path, strerror(errno));
        exit(1);
    }
    fclose(out);
    return text;
}

static _Noreturn void uncaught(JSContext *context) {
    fflush(stdout);
    js_std_dump_error(context);
    exit(1);
}

static JSValue checked(JSContext *context, JSValue value) {
    if (JS_IsException(value)) uncaught(context);
    return value;
}

/* Text that is only valid as a module is one. */
static JSValue run(JSContext *context, const char *text, size_t length, const char *name, bool is_module) {
    if (!is_module) {
        JSValue code = JS_Eval(context, text, length, name, JS_EVAL_TYPE_GLOBAL | JS_EVAL_FLAG_COMPILE_ONLY);
        if (!JS_IsException(code)) return checked(context, JS_EvalFunction(context, code));
        JS_FreeValue(context, JS_GetException(context));
    }
    JSValue code = JS_Eval(context, text, length, name, JS_EVAL_TYPE_MODULE | JS_EVAL_FLAG_COMPILE_ONLY);
    if (js_module_set_import_meta(context, checked(context, code), false, true) < 0) uncaught(context);
    JSValue promise = checked(context, JS_EvalFunction(context, code));
    if (JS_PromiseState(context, promise) == JS_PROMISE_REJECTED) {
        checked(context, JS_Throw(context, JS_PromiseResult(context, promise)));
    }
    return promise;
}

static void print(JSContext *context, JSValue value) {
    JSValue console = JS_GetPropertyStr(context, JS_GetGlobalObject(context), "console");
    checked(context, JS_Call(context, JS_GetPropertyStr(context, console, "log"), console, 1, &value));
}

int main(int argc, char **argv) {
    char *text = NULL;
    bool prints = false, is_module = false;
    int next = 1;
    while (next < argc && argv[next][0] == '-' && argv[next][1]) {
        const char *option = argv[next++];
        if (!strcmp(option, "--")) {
            break;
        } else if (is(option, "-e", "--eval") || is(option, "-p", "--print")) {
            if (next == argc) refuse("option requires an argument", option);
            if (text) refuse("only one script may be given", option);
            prints = is(option, "-p", "--print");
            text = argv[next++];
        } else if (is(option, "-m", "--module")) {
            is_module = true;
        } else if (is(option, "-h", "--help")) {
            return fputs(USAGE, stdout) < 0;
        } else if (is(option, "-v", "--version")) {
            return printf("QuickJS-ng %s\n", JS_GetVersion()) < 0;
        } else {
            refuse("unrecognized option", option);
        }
    }

    /* The first of scriptArgs names the script, whatever its source. */
    const char *name = "[eval]";
    size_t length;
    if (text) {
        length = strlen(text);
    } else {
        const char *path = next < argc ? argv[next++] : "-";
        const char *suffix = strrchr(path, '.');
        is_module |= suffix && !strcmp(suffix, ".mjs");
        name = strcmp(path, "-") ? path : "[stdin]";
        text = read_all(path, &length);
    }
    argv[--next] = (char *)name;

    JSRuntime *runtime = JS_NewRuntime();
    JS_SetMaxStackSize(runtime, STACK);
    js_std_init_handlers(runtime);
    JS_SetModuleLoaderFunc2(runtime, NULL, js_module_loader, js_module_check_attributes, NULL);
    JS_SetHostPromiseRejectionTracker(runtime, js_std_promise_rejection_tracker, NULL);
    JSContext *context = JS_NewContext(runtime);
    js_init_module_std(context, "qjs:std");
    js_init_module_os(context, "qjs:os");
    js_std_add_helpers(context, argc - next, argv + next);
    run(context, PRELUDE, sizeof PRELUDE - 1, "[prelude]", true);

    JSValue value = run(context, text, length, name, is_module);
    if (js_std_loop(context)) uncaught(context);
    if (JS_PromiseState(context, value) == JS_PROMISE_FULFILLED) value = JS_PromiseResult(context, value);
    if (prints) print(context, value);
    return fflush(stdout) != 0;
}
