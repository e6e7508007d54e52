/* Making child processes, and waiting for them.
 *
 * `fork` would need a copy of the engine's stack, so there is none. `begin_child` stands in for `vfork`. */

#include "kernel.h"

#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "../process/fdop.h"
#include "syscall.h"

typedef struct {
    uint32_t pid, status, signal;
} Ending;

HERMITSH(proc_identity)(pid_t pid, Identity *out);
HERMITSH(proc_begin_child)(pid_t *pid);
HERMITSH(proc_abandon_child)(int status);
HERMITSH(proc_exec)(const char *path, size_t size, char *const arguments[], char *const environment[]);
HERMITSH(proc_wait)(pid_t pid, int options, Ending *out);
HERMITSH(proc_set_group)(pid_t pid, pid_t group);

PER_THREAD bool is_making_child;

Identity identity(void) {
    Identity own;
    host_proc_identity(0, &own);
    return own;
}

pid_t begin_child(void) {
    pid_t pid;
    if (__syscall_ret(from_wasi(host_proc_begin_child(&pid)))) return -1;
    is_making_child = true;
    adopt_signals_in_child();
    return pid;
}

void abandon_child(int status) {
    host_proc_abandon_child(status);
    is_making_child = false;
}

long sys_execve(const char *path, char *const arguments[], char *const environment[]) {
    TRY(from_wasi(host_proc_exec(PATH(path), arguments, environment)));
    is_making_child = false;
    return 0;
}

/* Runs a program that is found on the PATH. Unlike musl's, this stops at the first success, which returns. */
static int exec_found(const char *name, char *const arguments[], char *const environment[]) {
    if (strchr(name, '/')) return execve(name, arguments, environment);
    int error = ENOENT;
    for (const char *dir = getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin", *end; *name; dir = end + 1) {
        end = strchrnul(dir, ':');
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", (int)(end - dir), dir, end > dir ? "/" : "", name);
        /* Trying a missing file leaves a notice, so only the last one is tried. */
        if (!access(path, F_OK) || (!*end && error == ENOENT)) {
            if (!execve(path, arguments, environment)) return 0;
            error = errno;
        }
        if (!*end) break;
    }
    return errno = error, -1;
}

static int apply_action(const struct fdop *action) {
    switch (action->cmd) {
    case FDOP_CLOSE: return close(action->fd), 0;
    case FDOP_DUP2: return action->srcfd == action->fd ? fcntl(action->fd, F_SETFD, 0) : dup2(action->srcfd, action->fd);
    case FDOP_CHDIR: return chdir(action->path);
    case FDOP_FCHDIR: return fchdir(action->fd);
    }
    int fd = open(action->path, action->oflag, action->mode);
    return fd < 0 || fd == action->fd ? fd : dup2(fd, action->fd) < 0 ? -1 : close(fd);
}

static int set_up_child(const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes) {
    if (attributes->__flags & POSIX_SPAWN_SETSID && setsid() < 0) return -1;
    if (attributes->__flags & POSIX_SPAWN_SETPGROUP && setpgid(0, attributes->__pgrp)) return -1;
    for (int number = 1; attributes->__flags & POSIX_SPAWN_SETSIGDEF && number < _NSIG; number++) {
        if (sigismember(&attributes->__def, number)) signal(number, SIG_DFL);
    }
    /* The list holds the newest action first. */
    const struct fdop *action = actions ? actions->__actions : NULL;
    while (action && action->next) action = action->next;
    for (; action; action = action->prev) {
        if (apply_action(action) < 0) return -1;
    }
    return 0;
}

/* musl's `posix_spawnp`, `system` and `popen` all come here. */
int posix_spawn(pid_t *restrict out, const char *restrict path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *restrict attributes, char *const arguments[restrict],
                char *const environment[restrict]) {
    const posix_spawnattr_t none = {0};
    attributes = attributes ?: &none;
    pid_t pid = begin_child();
    if (pid < 0) return errno;
    if (set_up_child(actions, attributes) || (attributes->__fn ? exec_found : execve)(path, arguments, environment)) {
        int error = errno;
        abandon_child(0);
        return error;
    }
    if (out) *out = pid;
    return 0;
}

long sys_waitid(int kind, pid_t id, siginfo_t *out, int options) {
    if (kind > P_PGID || (kind == P_PID && id <= 0)) return -EINVAL;
    pid_t wanted = kind == P_ALL ? -1 : kind == P_PID ? id : -(id ?: identity().group);
    Ending ending;
    TRY(WAITING(host_proc_wait(wanted, options & (WNOHANG | WNOWAIT), &ending)));
    *out = (siginfo_t){0};
    if (!ending.pid) return 0;
    out->si_signo = SIGCHLD, out->si_pid = ending.pid, out->si_uid = identity().user;
    out->si_code = ending.signal ? CLD_KILLED : CLD_EXITED, out->si_status = ending.signal ?: ending.status;
    return 0;
}

long sys_setpgid(pid_t pid, pid_t group) { return group < 0 ? -EINVAL : from_wasi(host_proc_set_group(pid, group)); }

long sys_getpgid(pid_t pid) {
    Identity found;
    return from_wasi(host_proc_identity(pid, &found)) ?: found.group;
}

/* The sandbox's limits are the host's to set. Setting one to what it is, or to no core files, changes nothing. */
long sys_prlimit(int resource, const struct rlimit *wanted, struct rlimit *found) {
    if ((unsigned)resource >= RLIMIT_NLIMITS) return -EINVAL;
    rlim_t most = resource == RLIMIT_NOFILE ? MOST_FDS : resource == RLIMIT_CORE ? 0 : RLIM_INFINITY;
    if (wanted && wanted->rlim_cur > wanted->rlim_max) return -EINVAL;
    if (wanted && wanted->rlim_cur > most) return -EPERM;
    if (wanted && wanted->rlim_cur < most && resource != RLIMIT_STACK) return refuse("setrlimit", EPERM);
    if (found) *found = (struct rlimit){most, most};
    return 0;
}
