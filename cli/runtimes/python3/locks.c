/* CPython's locks, with more patience.
 *
 * A lock is handed straight to a thread that has waited a millisecond. Threads here take turns of that length, so every
 * waiter would qualify, and every release would switch threads: a test with 100 threads took 365 s in place of 2.
 * So the function that decides this sees a clock that is behind. */

#include "Python.h"

#define PATIENCE_NS 50000000

static int read_clock(PyTime_t *time, const char *caller) {
    int error = PyTime_MonotonicRaw(time);
    if (!strcmp(caller, "mutex_unpark")) *time -= PATIENCE_NS;
    return error;
}

#define PyTime_MonotonicRaw(time) read_clock(time, __func__)
#include "Python/lock.c"
