/* QuickJS's `std` and `os` modules, with stand-ins for `fork` and for loading libraries. */

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "hermitsh.h"

/* Set once the child of `os.exec` runs its program. */
static bool has_started;

/* QuickJS tries each directory of the PATH until the error is not ENOENT. Trying a missing file leaves a notice. */
static int start_program(const char *path, char **arguments, char **environment) {
    has_started = !access(path, F_OK) && !execve(path, arguments, environment);
    if (has_started) errno = 0;
    return -1;
}

static void close_from(int first) { close_fds(first, sysconf(_SC_OPEN_MAX)); }

/* `os.exec` has `pid = fork()`, then a branch for the child that always ends in `_exit`, and then the parent's code.
 * These run the child's branch first, and then come back as the parent. Of the variables that the branch changes, the
 * parent reads `file`. */
#define fork()                           \
    begin_child();                       \
    const int child = pid;               \
    const char *const given_file = file; \
    has_started = false;                 \
    if (pid > 0) pid = 0;                \
    if (false) as_parent: pid = child, file = given_file
#define _exit(status)                            \
    do {                                         \
        if (!has_started) abandon_child(status); \
        goto as_parent;                          \
    } while (0)
#define execve start_program

/* No library can be opened, so the only name that is ever looked up is the C library's `closefrom`. */
#define dlopen(path, flags) (refuse("a native module", ENOSYS), NULL)
#define dlerror() "native code cannot be loaded"
#define dlsym(library, name) (void *)close_from
#define dlclose(library)

#pragma clang diagnostic ignored "-Weverything"
#include "quickjs-libc.c"
