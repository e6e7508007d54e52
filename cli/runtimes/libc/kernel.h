/* The system calls that `syscall.c` dispatches to. Each gives its result, or a negated error number. */

#pragma once

#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "hermitsh.h"

#define WASI(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) int host_##name

/* Returns from a system call if `result` is an error. */
#define TRY(result)                      \
    do {                                 \
        long tried = (result);           \
        if (tried < 0) return tried;     \
    } while (0)

/* Calls an import that may wait. If a signal ends the wait and no handler runs, the wait goes on. */
#define WAITING(call)                                                            \
    ({                                                                           \
        long waited;                                                             \
        while ((waited = from_wasi(call)) == -EINTR && !run_signal_handlers()) { \
        }                                                                        \
        waited;                                                                  \
    })

/* A path as the imports take it. */
#define PATH(text) text, strlen(text)

#define MOST_FDS 1024
#define BILLION 1000000000
#define NEVER UINT64_MAX

/* The kernel's `timespec`. */
typedef struct {
    int64_t seconds, nanos;
} Time;

typedef struct {
    uint32_t pid, parent, group, user;
} Identity;

/* descriptors.c */
long sys_read(int fd, const struct iovec *buffers, int count);
long sys_write(int fd, const struct iovec *buffers, int count);
long sys_pread(int fd, const struct iovec *buffers, int count, int64_t offset);
long sys_pwrite(int fd, const struct iovec *buffers, int count, int64_t offset);
long sys_seek(int fd, int64_t offset, int whence, int64_t *position);
long sys_close(int fd);
long sys_dup(int fd, int number, bool is_exact, bool closes_on_exec);
long sys_pipe(int fds[2], int flags);
long sys_fcntl(int fd, int command, long argument);
long sys_ioctl(int fd, int request, int *argument);
long sys_flock(int fd, int operation);
long sys_ftruncate(int fd, int64_t size);
long sys_fallocate(int fd, int mode, int64_t offset, int64_t size);
long sys_fsync(int fd);
long sys_getdents(int fd, char *buffer, size_t size);
long adopt_fd(int fd, int flags);

/* files.c. A null path means the descriptor itself. */
long sys_openat(int dir, const char *path, int flags, mode_t mode);
long sys_statx(int dir, const char *path, int flags, struct statx *out);
long sys_statfs(int dir, const char *path, void *out);
long sys_access(int dir, const char *path, int wanted, int flags);
long sys_make(int dir, const char *path, mode_t mode);
long sys_unlink(int dir, const char *path, int flags);
long sys_rename(int dir, const char *path, int new_dir, const char *new_path);
long sys_link(int dir, const char *path, int new_dir, const char *new_path, int flags);
long sys_symlink(const char *target, int dir, const char *path);
long sys_readlink(int dir, const char *path, char *buffer, size_t size);
long sys_chmod(int dir, const char *path, mode_t mode);
long sys_chmod_no_follow(int dir, const char *path, mode_t mode);
long sys_chown(int dir, const char *path, uid_t user, gid_t group, int flags);
long sys_utimens(int dir, const char *path, const Time times[2], int flags);
long sys_truncate(const char *path, int64_t size);
long sys_getcwd(char *buffer, size_t size);
long sys_chdir(int dir, const char *path);
long sys_umask(mode_t mask);

/* memory.c */
long sys_mmap(size_t size, int protection, int flags, int fd, int64_t offset);
long sys_munmap(void *start);

/* messages.c. Adjusts the deadline of a poll of one descriptor, and gives false if it has already been missed. */
bool before_lone_poll(const struct pollfd *polled, uint64_t *deadline);

/* processes.c */
extern bool is_making_child;
Identity identity(void);
long sys_execve(const char *path, char *const arguments[], char *const environment[]);
long sys_waitid(int kind, pid_t id, siginfo_t *out, int options);
long sys_setpgid(pid_t pid, pid_t group);
long sys_getpgid(pid_t pid);
long sys_prlimit(int resource, const struct rlimit *wanted, struct rlimit *found);

/* signals.c */
void start_signals(void);
bool run_signal_handlers(void);
void adopt_signals_in_child(void);
long sys_sigaction(int signal, const void *wanted, void *found);
long sys_sigprocmask(int how, const uint64_t *wanted, uint64_t *found);
long sys_sigpending(uint64_t *out);
long sys_sigtimedwait(const uint64_t *wanted, siginfo_t *out, const Time *timeout);
long sys_kill(pid_t pid, int signal);
long sys_setitimer(int which, const long wanted[4], long found[4]);

/* sockets.c */
long sys_socket_call(long number, long a, long b, long c, long d, long e, long f);

/* threads.c */
void start_threads(void);
bool is_main_thread(void);
long sys_futex(int *word, int operation, int value, const Time *timeout);
_Noreturn void sys_exit_thread(void);

/* waiting.c */
uint64_t now(clockid_t clock);
uint64_t deadline_after(const Time *timeout);
long sys_clock_gettime(clockid_t clock, Time *out);
long sys_sleep(clockid_t clock, int flags, const Time *wanted, Time *left);
long sys_poll(struct pollfd *fds, size_t count, uint64_t deadline);
long sys_select(int count, fd_set *reading, fd_set *writing, fd_set *urgent, const Time *timeout);
