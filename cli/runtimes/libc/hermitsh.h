/* What a runtime may ask of hermitsh beyond POSIX. docs/wasi-imports.md describes the imports. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Declares an import. Each gives 0, or an error number of WASI's. */
#define HERMITSH(name) __attribute__((import_module("hermitsh"), import_name(#name))) int host_##name

/* Gives each thread its own copy of a variable, which starts as zero. hermitsh swaps these when the turn passes. */
#define PER_THREAD __attribute__((section("per_thread")))

/* Turns an import's answer into a system call's: 0, or a negated error number of Linux's. */
long from_wasi(int answer);

/* Leaves a notice that `what` is not supported, and gives `-error`. */
long refuse(const char *what, int error);

/* Leaves a notice that `name` is native code, which cannot run here. */
void refuse_native_code(const char *name);

/* Starts to make a child process, and gives its id. Until `execve` succeeds or `abandon_child` is called, this
 * thread's system calls act on the child, as after `vfork`. Both return, in the parent. An abandoned child ends with
 * `status`, or if that is 0 leaves nothing to wait for. */
pid_t begin_child(void);
void abandon_child(int status);

/* Closes the descriptors from `first` up to, but not including, `end`. */
void close_fds(int first, int end);

/* Writes the program's memory to a file, as an image that later runs start from. Gives 0 or -1. */
int save_image(const char *path);

/* Whether this run started from an image. */
extern bool is_resumed;

/* Runs the program again from the start, without its image. */
_Noreturn void discard_image(void);
