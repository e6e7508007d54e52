/* How a program starts: afresh, or from an image of its memory that an earlier run saved. */

#include "kernel.h"

#include "libc.h"

WASI(args_sizes_get)(size_t *count, size_t *size);
WASI(args_get)(char **pointers, char *buffer);
WASI(environ_sizes_get)(size_t *count, size_t *size);
WASI(environ_get)(char **pointers, char *buffer);
HERMITSH(proc_discard_image)(void);

void __wasm_call_ctors(void);
/* This is what clang calls a `main` that takes arguments. */
int __main_argc_argv(int count, char **arguments);

bool is_resumed;

static char **fetch_strings(int (*measure)(size_t *, size_t *), int (*fetch)(char **, char *), size_t *count) {
    size_t size;
    measure(count, &size);
    char **strings = calloc((*count + 1) * sizeof *strings + size, 1);
    if (!strings || fetch(strings, (char *)(strings + *count + 1))) __builtin_trap();
    return strings;
}

__attribute__((export_name("_start"))) void _start(void) {
    static size_t no_auxiliary_values[2];
    libc.auxv = no_auxiliary_values, libc.page_size = 4096;
    start_threads();
    start_signals();
    if (!is_resumed) __wasm_call_ctors();
    size_t count;
    __environ = fetch_strings(host_environ_sizes_get, host_environ_get, &count);
    char **arguments = fetch_strings(host_args_sizes_get, host_args_get, &count);
    __progname = __progname_full = arguments[0];
    exit(__main_argc_argv(count, arguments));
}

int save_image(const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    /* Memory starts at address 0, which the compiler must not take for a null pointer. */
    char *volatile start = 0;
    size_t size = __builtin_wasm_memory_size(0) << 16;
    is_resumed = true;
    bool is_saved = fd >= 0 && write(fd, start, size) == size;
    is_resumed = false;
    return is_saved ? close(fd) : -1;
}

void discard_image(void) {
    host_proc_discard_image();
    __builtin_trap();
}
