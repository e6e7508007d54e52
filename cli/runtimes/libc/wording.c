/* glibc's words for errors and signals, where musl has others. Programs and their tests compare them. */

#include "kernel.h"

#include <stdio.h>

static const char *const MUSL_ERRORS[] = {
#define E(number, text) [number] = text,
#include "../errno/__strerror.h"
};

static const char *const ERRORS[] = {
    [0] = "Success",
    [EADDRINUSE] = "Address already in use",
    [EADDRNOTAVAIL] = "Cannot assign requested address",
    [EBUSY] = "Device or resource busy",
    [ECHILD] = "No child processes",
    [ECONNABORTED] = "Software caused connection abort",
    [EDEADLK] = "Resource deadlock avoided",
    [EDOM] = "Numerical argument out of domain",
    [EDQUOT] = "Disk quota exceeded",
    [EHOSTUNREACH] = "No route to host",
    [EILSEQ] = "Invalid or incomplete multibyte or wide character",
    [EINPROGRESS] = "Operation now in progress",
    [EIO] = "Input/output error",
    [EISCONN] = "Transport endpoint is already connected",
    [ELOOP] = "Too many levels of symbolic links",
    [EMFILE] = "Too many open files",
    [EMSGSIZE] = "Message too long",
    [ENAMETOOLONG] = "File name too long",
    [ENETRESET] = "Network dropped connection on reset",
    [ENETUNREACH] = "Network is unreachable",
    [ENOMEM] = "Cannot allocate memory",
    [ENOTCONN] = "Transport endpoint is not connected",
    [ENOTSOCK] = "Socket operation on non-socket",
    [ENOTSUP] = "Operation not supported",
    [ENOTTY] = "Inappropriate ioctl for device",
    [EOVERFLOW] = "Value too large for defined data type",
    [EOWNERDEAD] = "Owner died",
    [ERANGE] = "Numerical result out of range",
    [ESHUTDOWN] = "Cannot send after transport endpoint shutdown",
    [ESPIPE] = "Illegal seek",
    [ETIME] = "Timer expired",
    [ETIMEDOUT] = "Connection timed out",
    [EXDEV] = "Invalid cross-device link",
};

#define ENTRY(table, number) ((unsigned)(number) < sizeof table / sizeof *table ? table[number] : NULL)

static char *numbered(const char *words, int number) {
    static PER_THREAD char text[32];
    snprintf(text, sizeof text, "%s %d", words, number);
    return text;
}

char *strerror(int number) {
    return (char *)(ENTRY(ERRORS, number) ?: ENTRY(MUSL_ERRORS, number)) ?: numbered("Unknown error", number);
}

#define strsignal musl_strsignal
#include "../string/strsignal.c"
#undef strsignal

char *strsignal(int number) {
    /* glibc's SIGRTMIN. */
    const int real_time = 34;
    if (number == SIGFPE) return "Floating point exception";
    if (number == SIGCHLD) return "Child exited";
    if (number > 0 && number <= SIGSYS) return musl_strsignal(number);
    return number >= real_time && number < _NSIG ? numbered("Real-time signal", number - real_time)
                                                 : numbered("Unknown signal", number);
}
