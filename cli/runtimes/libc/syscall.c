/* Linux's system calls, as musl makes them, carried out with hermitsh's imports.
 *
 * So a runtime is built as it would be for Linux, and has Linux's error numbers, flags and signals. */

#include "kernel.h"

#include <sched.h>
#include <stdio.h>
#include <sys/times.h>
#include <sys/utsname.h>

#include "pthread_impl.h"
#include "syscall.h"

/* Arguments arrive as integers, whatever they are. */
#pragma clang diagnostic ignored "-Wint-conversion"

WASI(random_get)(void *buffer, size_t size);
WASI(sched_yield)(void);
__attribute__((import_module("wasi_snapshot_preview1"), import_name("proc_exit"))) _Noreturn void host_proc_exit(int);
HERMITSH(proc_refuse)(int reason, const char *what, size_t size);

/* Linux's error numbers, in the order of WASI's. */
static const unsigned char ERRORS[] = {
    0, E2BIG, EACCES, EADDRINUSE, EADDRNOTAVAIL, EAFNOSUPPORT, EAGAIN, EALREADY, EBADF, EBADMSG, EBUSY, ECANCELED,
    ECHILD, ECONNABORTED, ECONNREFUSED, ECONNRESET, EDEADLK, EDESTADDRREQ, EDOM, EDQUOT, EEXIST, EFAULT, EFBIG,
    EHOSTUNREACH, EIDRM, EILSEQ, EINPROGRESS, EINTR, EINVAL, EIO, EISCONN, EISDIR, ELOOP, EMFILE, EMLINK, EMSGSIZE,
    EMULTIHOP, ENAMETOOLONG, ENETDOWN, ENETRESET, ENETUNREACH, ENFILE, ENOBUFS, ENODEV, ENOENT, ENOEXEC, ENOLCK,
    ENOLINK, ENOMEM, ENOMSG, ENOPROTOOPT, ENOSPC, ENOSYS, ENOTCONN, ENOTDIR, ENOTEMPTY, ENOTRECOVERABLE, ENOTSOCK,
    ENOTSUP, ENOTTY, ENXIO, EOVERFLOW, EOWNERDEAD, EPERM, EPIPE, EPROTO, EPROTONOSUPPORT, EPROTOTYPE, ERANGE, EROFS,
    ESPIPE, ESRCH, ESTALE, ETIMEDOUT, ETXTBSY, EXDEV,
};

long from_wasi(int answer) { return answer < sizeof ERRORS ? -ERRORS[answer] : -EIO; }

long refuse(const char *what, int error) {
    host_proc_refuse(0, what, strlen(what));
    return -error;
}

void refuse_native_code(const char *name) { host_proc_refuse(1, name, strlen(name)); }

static int64_t join(long low, long high) { return (uint64_t)high << 32 | (uint32_t)low; }

static long sys_uname(struct utsname *out) {
    *out = (struct utsname){.sysname = "Linux", .nodename = "sandbox", .release = "6.1.0-hermitsh", .version = "#1 SMP", .machine = "wasm32"};
    return 0;
}

/* The time of children is not counted. */
static long sys_getrusage(int who, long *out) {
    uint64_t used = who == RUSAGE_CHILDREN ? 0 : now(CLOCK_PROCESS_CPUTIME_ID);
    memset(out, 0, 18 * sizeof *out);
    out[0] = used / BILLION, out[1] = used % BILLION / 1000;
    out[4] = __builtin_wasm_memory_size(0) * 64;
    return 0;
}

static long sys_times(struct tms *out) {
    const uint64_t tick = BILLION / 100;
    if (out) *out = (struct tms){.tms_utime = now(CLOCK_PROCESS_CPUTIME_ID) / tick};
    return now(CLOCK_MONOTONIC) / tick & INT32_MAX;
}

static long sys_getaffinity(size_t size, unsigned char *processors) {
    memset(processors, 0, size);
    processors[0] = 1;
    return size;
}

/* The one user can become only itself. */
static long sys_setid(uid_t id) { return id == identity().user ? 0 : -EPERM; }

/* Niceness has no effect here. It can only rise, and the kernel reports it as 20 less the value. */
static int niceness;

static long sys_setpriority(int wanted) { return wanted < niceness ? -EACCES : (niceness = wanted < 19 ? wanted : 19, 0); }

#define ONE(buffer, size) &(struct iovec){buffer, size}, 1

long hermitsh_syscall(long number, long a, long b, long c, long d, long e, long f) {
    switch (number) {
    case SYS_read: return sys_read(a, ONE(b, c));
    case SYS_readv: return sys_read(a, b, c);
    case SYS_write: return sys_write(a, ONE(b, c));
    case SYS_writev: return sys_write(a, b, c);
    case SYS_pread: return sys_pread(a, ONE(b, c), join(d, e));
    case SYS_preadv: return sys_pread(a, b, c, join(d, e));
    case SYS_pwrite: return sys_pwrite(a, ONE(b, c), join(d, e));
    case SYS_pwritev: return sys_pwrite(a, b, c, join(d, e));
    case SYS__llseek: return sys_seek(a, join(c, b), e, d);
    case SYS_close: return sys_close(a);
    case SYS_dup: return sys_dup(a, 0, false, false);
    case SYS_dup3: return a == b ? -EINVAL : sys_dup(a, b, true, c & O_CLOEXEC);
    case SYS_pipe2: return sys_pipe(a, b);
    case SYS_fcntl: return sys_fcntl(a, b, c);
    case SYS_ioctl: return sys_ioctl(a, b, c);
    case SYS_flock: return sys_flock(a, b);
    case SYS_ftruncate: return sys_ftruncate(a, join(b, c));
    case SYS_fallocate: return sys_fallocate(a, b, join(c, d), join(e, f));
    case SYS_fsync:
    case SYS_fdatasync: return sys_fsync(a);
    case SYS_sync: return 0;
    case SYS_getdents: return sys_getdents(a, b, c);

    case SYS_openat: return sys_openat(a, b, c, d);
    case SYS_statx: return sys_statx(a, c & AT_EMPTY_PATH && !*(char *)b ? 0 : b, c, e);
    case SYS_statfs: return sys_statfs(AT_FDCWD, a, c);
    case SYS_fstatfs: return sys_statfs(a, NULL, c);
    case SYS_faccessat: return sys_access(a, b, c, 0);
    case SYS_faccessat2: return sys_access(a, b, c, d);
    case SYS_mkdirat: return sys_make(a, b, S_IFDIR | c & 07777);
    case SYS_mknodat: return S_ISDIR(c) ? -EPERM : sys_make(a, b, c);
    case SYS_unlinkat: return sys_unlink(a, b, c);
    case SYS_renameat2: return e ? -EINVAL : sys_rename(a, b, c, d);
    case SYS_linkat: return sys_link(a, b, c, d, e);
    case SYS_symlinkat: return sys_symlink(a, b, c);
    case SYS_readlinkat: return sys_readlink(a, b, c, d);
    case SYS_fchmod: return sys_chmod(a, NULL, b);
    case SYS_fchmodat: return sys_chmod(a, b, c);
    case SYS_fchmodat2: return sys_chmod_no_follow(a, b, c);
    case SYS_fchown: return sys_chown(a, NULL, b, c, 0);
    case SYS_fchownat: return sys_chown(a, b, c, d, e);
    case SYS_utimensat: return sys_utimens(a, b, c, d);
    case SYS_truncate: return sys_truncate(a, join(b, c));
    case SYS_getcwd: return sys_getcwd(a, b);
    case SYS_chdir: return sys_chdir(AT_FDCWD, a);
    case SYS_fchdir: return sys_chdir(a, NULL);
    case SYS_umask: return sys_umask(a);

    case SYS_mmap2: return sys_mmap(b, c, d, e, (int64_t)f << 12);
    case SYS_munmap: return sys_munmap(a);
    /* Memory has no protection, and no mapping is shared with a file. */
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_msync: return 0;

    case SYS_getpid: return identity().pid;
    case SYS_getppid: return identity().parent;
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid: return identity().user;
    case SYS_setuid:
    case SYS_setgid: return sys_setid(a);
    case SYS_getgroups: return a ? *(gid_t *)b = identity().user, 1 : 1;
    case SYS_getpgid:
    case SYS_getsid: return sys_getpgid(a);
    case SYS_setpgid: return sys_setpgid(a, b);
    case SYS_setsid: return sys_setpgid(0, 0) ?: identity().pid;
    case SYS_execve: return sys_execve(a, b, c);
    case SYS_waitid: return sys_waitid(a, b, c, d);
    case SYS_prlimit64: return sys_prlimit(b, c, d);
    case SYS_getpriority: return 20 - niceness;
    case SYS_setpriority: return sys_setpriority(c);
    case SYS_getrusage: return sys_getrusage(a, b);
    case SYS_times: return sys_times(a);
    case SYS_uname: return sys_uname(a);
    case SYS_getrandom: return from_wasi(host_random_get(a, b)) ?: b;
    case SYS_exit_group: host_proc_exit(a);
    case SYS_clone: return refuse("fork", ENOSYS);

    case SYS_rt_sigaction: return sys_sigaction(a, b, c);
    case SYS_rt_sigprocmask: return sys_sigprocmask(a, b, c);
    case SYS_rt_sigpending: return sys_sigpending(a);
    case SYS_rt_sigtimedwait: return sys_sigtimedwait(a, b, c);
    case SYS_kill: return sys_kill(a, b);
    case SYS_tkill: return sys_kill(identity().pid, b);
    case SYS_setitimer: return sys_setitimer(a, b, c);
    case SYS_getitimer: return sys_setitimer(a, NULL, b);

    case SYS_gettid: return __pthread_self()->tid;
    case SYS_futex: return sys_futex(a, b, c, d);
    case SYS_exit: sys_exit_thread();
    case SYS_sched_yield: return from_wasi(host_sched_yield());
    case SYS_sched_getaffinity: return a < 0 ? -ESRCH : sys_getaffinity(b, c);
    case SYS_sched_setaffinity: return a < 0 ? -ESRCH : b && *(char *)c & 1 ? 0 : -EINVAL;

    case SYS_clock_gettime: return sys_clock_gettime(a, b);
    case SYS_clock_getres: return sys_clock_gettime(a, b) ?: (*(Time *)b = (Time){0, 1}, 0);
    case SYS_clock_nanosleep: return sys_sleep(a, b, c, d);
    case SYS_ppoll: return sys_poll(a, b, deadline_after(c));
    case SYS_pselect6: return sys_select(a, b, c, d, e);

    case SYS_socket ... SYS_recvmsg:
    case SYS_accept4: return sys_socket_call(number, a, b, c, d, e, f);

    /* Programs try these, and have another way. */
    case SYS_membarrier:
    case SYS_pidfd_open:
    case SYS_preadv2:
    case SYS_pwritev2: return -ENOSYS;
    /* These take a privilege that the sandbox's user lacks. */
    case SYS_chroot:
    case SYS_clock_settime:
    case SYS_setgroups:
    case SYS_sethostname: return -EPERM;
    }
    char name[40];
    snprintf(name, sizeof name, "Linux's system call %ld", number);
    return refuse(name, ENOSYS);
}
