/* System calls on names. */

#include "kernel.h"

#include <sys/statfs.h>

typedef struct {
    uint64_t device, inode, mode, links, size, owner;
    Time accessed, modified, changed;
} Status;

WASI(path_unlink_file)(int dir, const char *path, size_t size);
WASI(path_remove_directory)(int dir, const char *path, size_t size);
WASI(path_rename)(int dir, const char *path, size_t size, int new_dir, const char *new_path, size_t new_size);
WASI(path_link)(int dir, int follows, const char *path, size_t size, int new_dir, const char *new_path, size_t new_size);
WASI(path_symlink)(const char *target, size_t target_size, int dir, const char *path, size_t size);
WASI(path_readlink)(int dir, const char *path, size_t size, char *buffer, size_t room, size_t *used);
HERMITSH(file_open)(int dir, const char *path, size_t size, int flags, mode_t mode, int *fd);
HERMITSH(file_make)(int dir, const char *path, size_t size, mode_t mode);
HERMITSH(file_status)(int dir, const char *path, size_t size, int follows, Status *out);
HERMITSH(file_rights)(int dir, const char *path, size_t size, int follows, int wanted);
HERMITSH(file_set_mode)(int dir, const char *path, size_t size, mode_t mode);
HERMITSH(file_set_times)(int dir, const char *path, size_t size, int follows, const Time times[2]);
HERMITSH(file_space)(uint64_t total_and_free[2]);
HERMITSH(cwd_get)(char *buffer, size_t room, size_t *used);
HERMITSH(cwd_set)(int dir, const char *path, size_t size);
HERMITSH(umask_swap)(mode_t mask, mode_t *found);

/* A path as the imports take it, or with a null pointer the descriptor itself. */
#define SUBJECT(text) text, (text ? strlen(text) : 0)
#define FOLLOWS(flags) !((flags) & AT_SYMLINK_NOFOLLOW)

long sys_openat(int dir, const char *path, int flags, mode_t mode) {
    if ((flags & O_TMPFILE) == O_TMPFILE) return -EOPNOTSUPP;
    int fd;
    return WAITING(host_file_open(dir, PATH(path), flags, mode, &fd)) ?: adopt_fd(fd, flags & O_CLOEXEC);
}

static long describe(int dir, const char *path, int flags, Status *out) {
    return from_wasi(host_file_status(dir, SUBJECT(path), FOLLOWS(flags), out));
}

static struct statx_timestamp stamp(Time time) { return (struct statx_timestamp){time.seconds, time.nanos}; }

long sys_statx(int dir, const char *path, int flags, struct statx *out) {
    Status found;
    TRY(describe(dir, path, flags, &found));
    *out = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_dev_major = found.device >> 32,
        .stx_dev_minor = found.device,
        .stx_ino = found.inode,
        .stx_mode = found.mode,
        .stx_nlink = found.links,
        .stx_uid = found.owner,
        .stx_gid = found.owner,
        .stx_size = found.size,
        .stx_blksize = 4096,
        .stx_blocks = (found.size + 4095) / 4096 * 8,
        .stx_atime = stamp(found.accessed),
        .stx_mtime = stamp(found.modified),
        .stx_ctime = stamp(found.changed),
    };
    return 0;
}

long sys_statfs(int dir, const char *path, void *out) {
    uint64_t bytes[2];
    TRY(describe(dir, path, 0, &(Status){0}));
    TRY(from_wasi(host_file_space(bytes)));
    *(struct statfs *)out = (struct statfs){
        .f_bsize = 4096,
        .f_frsize = 4096,
        .f_blocks = bytes[0] / 4096,
        .f_bfree = bytes[1] / 4096,
        .f_bavail = bytes[1] / 4096,
        .f_namelen = 255,
    };
    return 0;
}

long sys_access(int dir, const char *path, int wanted, int flags) {
    return wanted & ~7 ? -EINVAL : from_wasi(host_file_rights(dir, PATH(path), FOLLOWS(flags), wanted));
}

long sys_make(int dir, const char *path, mode_t mode) {
    if (mode & S_IFMT && !S_ISREG(mode)) return from_wasi(host_file_make(dir, PATH(path), mode));
    long fd = sys_openat(dir, path, O_WRONLY | O_CREAT | O_EXCL, mode);
    return fd < 0 ? fd : sys_close(fd);
}

long sys_unlink(int dir, const char *path, int flags) {
    if (flags & AT_REMOVEDIR) return from_wasi(host_path_remove_directory(dir, PATH(path)));
    return from_wasi(host_path_unlink_file(dir, PATH(path)));
}

long sys_rename(int dir, const char *path, int new_dir, const char *new_path) {
    return from_wasi(host_path_rename(dir, PATH(path), new_dir, PATH(new_path)));
}

long sys_link(int dir, const char *path, int new_dir, const char *new_path, int flags) {
    return from_wasi(host_path_link(dir, !!(flags & AT_SYMLINK_FOLLOW), PATH(path), new_dir, PATH(new_path)));
}

long sys_symlink(const char *target, int dir, const char *path) {
    return from_wasi(host_path_symlink(PATH(target), dir, PATH(path)));
}

long sys_readlink(int dir, const char *path, char *buffer, size_t size) {
    return from_wasi(host_path_readlink(dir, PATH(path), buffer, size, &size)) ?: size;
}

long sys_chmod(int dir, const char *path, mode_t mode) {
    return from_wasi(host_file_set_mode(dir, SUBJECT(path), mode));
}

long sys_chmod_no_follow(int dir, const char *path, mode_t mode) {
    Status found;
    TRY(describe(dir, path, AT_SYMLINK_NOFOLLOW, &found));
    return S_ISLNK(found.mode) ? -EOPNOTSUPP : sys_chmod(dir, path, mode);
}

/* The one user can give a file only to the owner that it has. */
long sys_chown(int dir, const char *path, uid_t user, gid_t group, int flags) {
    Status found;
    TRY(describe(dir, path, flags, &found));
    return (user == -1 || user == found.owner) && (group == -1 || group == found.owner) ? 0 : -EPERM;
}

long sys_utimens(int dir, const char *path, const Time times[2], int flags) {
    const Time both_now[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
    return from_wasi(host_file_set_times(dir, SUBJECT(path), FOLLOWS(flags), times ?: both_now));
}

long sys_truncate(const char *path, int64_t size) {
    long fd = sys_openat(AT_FDCWD, path, O_WRONLY | O_NONBLOCK, 0);
    TRY(fd);
    long error = sys_ftruncate(fd, size);
    return sys_close(fd) ?: error;
}

long sys_getcwd(char *buffer, size_t size) {
    TRY(from_wasi(host_cwd_get(buffer, size - 1, &size)));
    buffer[size] = 0;
    return size + 1;
}

long sys_chdir(int dir, const char *path) { return from_wasi(host_cwd_set(dir, SUBJECT(path))); }

long sys_umask(mode_t mask) { return from_wasi(host_umask_swap(mask, &mask)) ?: mask; }
