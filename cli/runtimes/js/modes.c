/* The mode of a new file or directory, which WASI drops. The linker sends calls of `open` and `mkdir` here. */

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int __real_open(const char *path, int flags, ...);
int __real_mkdir(const char *path, mode_t mode);

/* Gives hermitsh the mode for the next call that opens or makes something. */
static void create_with(mode_t mode) {
    char request[40];
    snprintf(request, sizeof request, "/\1hermitsh create with %o", mode & 07777);
    close(__real_open(request, O_RDONLY));
}

int __wrap_open(const char *path, int flags, ...) {
    if (flags & O_CREAT) {
        va_list values;
        va_start(values, flags);
        create_with(va_arg(values, mode_t));
        va_end(values);
    }
    return __real_open(path, flags);
}

int __wrap_mkdir(const char *path, mode_t mode) {
    create_with(mode);
    return __real_mkdir(path, mode);
}
