/* System calls on descriptors. */

#include "kernel.h"

#include <dirent.h>
#include <pty.h>
#include <sys/file.h>
#include <sys/ioctl.h>

/* WASI's records. */
typedef struct {
    uint8_t type;
    uint16_t flags;
    uint64_t rights, inheriting;
} Description;

typedef struct {
    uint64_t next, inode;
    uint32_t name_size;
    uint8_t type;
} Entry;

enum { APPENDS = 1, DOES_NOT_BLOCK = 4, MAY_READ = 1 << 1, MAY_WRITE = 1 << 6 };
enum { CLEAR, SET, KEEP };

WASI(fd_read)(int fd, const struct iovec *buffers, int count, size_t *done);
WASI(fd_write)(int fd, const struct iovec *buffers, int count, size_t *done);
WASI(fd_pread)(int fd, const struct iovec *buffers, int count, int64_t offset, size_t *done);
WASI(fd_pwrite)(int fd, const struct iovec *buffers, int count, int64_t offset, size_t *done);
WASI(fd_seek)(int fd, int64_t offset, int whence, int64_t *position);
WASI(fd_close)(int fd);
WASI(fd_sync)(int fd);
WASI(fd_allocate)(int fd, int64_t offset, int64_t size);
WASI(fd_filestat_set_size)(int fd, int64_t size);
WASI(fd_fdstat_get)(int fd, Description *out);
WASI(fd_fdstat_set_flags)(int fd, int flags);
WASI(fd_readdir)(int fd, char *buffer, size_t size, uint64_t cookie, size_t *used);
HERMITSH(fd_duplicate)(int fd, int number, int is_exact, int *out);
HERMITSH(fd_close_on_exec)(int fd, int change, int *was_set);
HERMITSH(fd_close_range)(int first, int end);
HERMITSH(fd_pipe)(int fds[2]);
HERMITSH(fd_flock)(int fd, int operation);

/* How far each open directory has been listed. */
static uint32_t listed[MOST_FDS];

long sys_read(int fd, const struct iovec *buffers, int count) {
    size_t done;
    return WAITING(host_fd_read(fd, buffers, count, &done)) ?: done;
}

long sys_write(int fd, const struct iovec *buffers, int count) {
    size_t done;
    long error = WAITING(host_fd_write(fd, buffers, count, &done));
    size_t wanted = 0;
    for (int i = 0; !error && i < count; i++) wanted += buffers[i].iov_len;
    /* A signal may have cut the write short, or been raised by it. */
    if (error ? error == -EPIPE : done < wanted) run_signal_handlers();
    return error ?: done;
}

long sys_pread(int fd, const struct iovec *buffers, int count, int64_t offset) {
    size_t done;
    return from_wasi(host_fd_pread(fd, buffers, count, offset, &done)) ?: done;
}

long sys_pwrite(int fd, const struct iovec *buffers, int count, int64_t offset) {
    size_t done;
    return from_wasi(host_fd_pwrite(fd, buffers, count, offset, &done)) ?: done;
}

long sys_seek(int fd, int64_t offset, int whence, int64_t *position) {
    long error = from_wasi(host_fd_seek(fd, offset, whence, position));
    if (error != -EISDIR) return error;
    if (whence == SEEK_SET) listed[fd] = offset;
    *position = listed[fd];
    return 0;
}

long sys_close(int fd) { return from_wasi(host_fd_close(fd)); }

void close_fds(int first, int end) { host_fd_close_range(first, end); }

static long close_on_exec(int fd, int change) {
    int was_set;
    return from_wasi(host_fd_close_on_exec(fd, change, &was_set)) ?: was_set;
}

static long change_flag(int fd, int flag, bool is_wanted) {
    Description found;
    TRY(from_wasi(host_fd_fdstat_get(fd, &found)));
    return from_wasi(host_fd_fdstat_set_flags(fd, is_wanted ? found.flags | flag : found.flags & ~flag));
}

/* Finishes a new descriptor with the `O_CLOEXEC` and `O_NONBLOCK` of `flags`, and gives it. */
long adopt_fd(int fd, int flags) {
    if (!is_making_child) listed[fd] = 0;
    if (flags & O_CLOEXEC) close_on_exec(fd, SET);
    if (flags & O_NONBLOCK) change_flag(fd, DOES_NOT_BLOCK, true);
    return fd;
}

long sys_dup(int fd, int number, bool is_exact, bool closes_on_exec) {
    return from_wasi(host_fd_duplicate(fd, number, is_exact, &fd)) ?: adopt_fd(fd, closes_on_exec ? O_CLOEXEC : 0);
}

long sys_pipe(int fds[2], int flags) {
    TRY(from_wasi(host_fd_pipe(fds)));
    adopt_fd(fds[0], flags), adopt_fd(fds[1], flags);
    return 0;
}

long sys_flock(int fd, int operation) { return WAITING(host_fd_flock(fd, operation)); }

/* A record lock on a whole file is taken as `flock` would take it. */
static long lock_records(int fd, const struct flock *lock, bool waits) {
    if (lock->l_whence != SEEK_SET || lock->l_start || lock->l_len) return refuse("a lock on part of a file", ENOLCK);
    int kind = lock->l_type == F_RDLCK ? LOCK_SH : lock->l_type == F_WRLCK ? LOCK_EX : LOCK_UN;
    return sys_flock(fd, waits ? kind : kind | LOCK_NB);
}

static long status_flags(int fd) {
    Description found;
    TRY(from_wasi(host_fd_fdstat_get(fd, &found)));
    int access = !(found.rights & MAY_WRITE) ? O_RDONLY : found.rights & MAY_READ ? O_RDWR : O_WRONLY;
    return access | (found.flags & APPENDS ? O_APPEND : 0) | (found.flags & DOES_NOT_BLOCK ? O_NONBLOCK : 0);
}

long sys_fcntl(int fd, int command, long argument) {
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC: return sys_dup(fd, argument, false, command == F_DUPFD_CLOEXEC);
    case F_GETFD: return close_on_exec(fd, KEEP);
    case F_SETFD: TRY(close_on_exec(fd, argument & FD_CLOEXEC ? SET : CLEAR)); return 0;
    case F_GETFL: return status_flags(fd);
    case F_SETFL:
        return change_flag(fd, APPENDS, argument & O_APPEND) ?: change_flag(fd, DOES_NOT_BLOCK, argument & O_NONBLOCK);
    case F_SETLK:
    case F_SETLKW: return lock_records(fd, (struct flock *)argument, command == F_SETLKW);
    case F_GETPIPE_SZ: TRY(status_flags(fd)); return 65536;
    }
    TRY(status_flags(fd));
    return refuse("this request of fcntl", EINVAL);
}

long sys_ioctl(int fd, int request, int *argument) {
    switch (request) {
    case FIOCLEX:
    case FIONCLEX: return sys_fcntl(fd, F_SETFD, request == FIOCLEX);
    case FIONBIO: return change_flag(fd, DOES_NOT_BLOCK, *argument);
    }
    TRY(close_on_exec(fd, KEEP));
    return request == FIONREAD ? refuse("ioctl's FIONREAD", ENOTTY) : -ENOTTY;
}

int openpty(int *controller, int *terminal, char *name, const struct termios *settings, const struct winsize *size) {
    return errno = -refuse("a pseudo-terminal", ENOSYS), -1;
}

long sys_ftruncate(int fd, int64_t size) { return size < 0 ? -EINVAL : from_wasi(host_fd_filestat_set_size(fd, size)); }

long sys_fallocate(int fd, int mode, int64_t offset, int64_t size) {
    return mode || offset < 0 || size <= 0 ? -EINVAL : from_wasi(host_fd_allocate(fd, offset, size));
}

long sys_fsync(int fd) { return from_wasi(host_fd_sync(fd)); }

long sys_getdents(int fd, char *buffer, size_t size) {
    static const uint8_t TYPES[8] = {DT_FIFO, DT_BLK, DT_CHR, DT_DIR, DT_REG, DT_SOCK, DT_SOCK, DT_LNK};
    if ((unsigned)fd >= MOST_FDS) return -EBADF;
    char entries[2048];
    size_t used, filled = 0;
    TRY(from_wasi(host_fd_readdir(fd, entries, sizeof entries, listed[fd], &used)));
    Entry entry;
    for (size_t at = 0; at + sizeof entry <= used; at += sizeof entry + entry.name_size) {
        memcpy(&entry, entries + at, sizeof entry);
        size_t length = (offsetof(struct dirent, d_name) + entry.name_size + 8) & ~7;
        if (at + sizeof entry + entry.name_size > used || filled + length > size) break;
        struct dirent *out = (struct dirent *)(buffer + filled);
        out->d_ino = entry.inode, out->d_off = entry.next, out->d_reclen = length, out->d_type = TYPES[entry.type & 7];
        *(char *)mempcpy(out->d_name, entries + at + sizeof entry, entry.name_size) = 0;
        listed[fd] = entry.next, filled += length;
    }
    return filled;
}
