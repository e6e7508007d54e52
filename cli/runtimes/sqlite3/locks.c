/* Locks, which WASI lacks. hermitsh holds them among the programs of one sandbox, and on the host.
 *
 * SQLite's own answer, a directory beside the database, would stay there when a limit ends the program. */

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "shell.h"

/* Sets the lock of `fd` to `level` if all others on its file are under `below`, and gives 0 if so or an errno. */
__attribute__((import_module("hermitsh"), import_name("fd_lock"))) int fd_lock(int fd, int level, int below);

/* Says whether the database that `fd` has locked for writing is in WAL mode from its next commit. */
__attribute__((import_module("hermitsh"), import_name("fd_set_wal"))) int fd_set_wal(int fd, int is_wal);

typedef struct {
    int fd, level;
    const char *path;
} Lock;

static sqlite3_vfs *plain_vfs, locking_vfs;
static const sqlite3_io_methods *plain_methods;
static sqlite3_io_methods locking_methods;

/* It lies after the plain file. */
static Lock *lock_of(sqlite3_file *file) { return (Lock *)((char *)file + plain_vfs->szOsFile); }

static int move_to(Lock *lock, int level, int below) {
    int error = fd_lock(lock->fd, level, below);
    if (error == EAGAIN) return SQLITE_BUSY;
    if (level > SQLITE_LOCK_SHARED && (error == EACCES || error == EPERM || error == EROFS)) return SQLITE_READONLY;
    if (error) return SQLITE_IOERR_LOCK;
    lock->level = level;
    return SQLITE_OK;
}

static int raise_lock(sqlite3_file *file, int level) {
    Lock *lock = lock_of(file);
    if (lock->level >= level) return SQLITE_OK;
    if (level == SQLITE_LOCK_SHARED) return move_to(lock, level, SQLITE_LOCK_PENDING);
    if (level == SQLITE_LOCK_RESERVED) return move_to(lock, level, SQLITE_LOCK_RESERVED);
    /* A pending lock keeps new readers out while the present ones finish. */
    return move_to(lock, SQLITE_LOCK_PENDING, SQLITE_LOCK_RESERVED) ?: move_to(lock, level, SQLITE_LOCK_SHARED);
}

static int lower_lock(sqlite3_file *file, int level) {
    return lock_of(file)->level > level ? move_to(lock_of(file), level, INT_MAX) : SQLITE_OK;
}

static int is_reserved(sqlite3_file *file, int *answer) {
    Lock *lock = lock_of(file);
    *answer = lock->level >= SQLITE_LOCK_RESERVED || move_to(lock, lock->level, SQLITE_LOCK_RESERVED);
    return SQLITE_OK;
}

/* This is how the table pragma_journal_mode gets its answer. */
static int control(sqlite3_file *file, int request, void *argument) {
    char **words = argument;
    if (request == SQLITE_FCNTL_PRAGMA && !sqlite3_stricmp(words[1], "journal_mode") && !words[2] &&
        is_wal(lock_of(file)->path)) {
        words[0] = sqlite3_mprintf("wal");
        return SQLITE_OK;
    }
    return plain_methods->xFileControl(file, request, argument);
}

static int close_file(sqlite3_file *file) {
    close(lock_of(file)->fd);
    return plain_methods->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *opened_as) {
    int code = plain_vfs->xOpen(plain_vfs, name, file, flags, opened_as);
    if (code || !name || !(flags & SQLITE_OPEN_MAIN_DB)) return code;
    *lock_of(file) = (Lock){open(name, O_RDONLY), SQLITE_LOCK_NONE, name};
    if (lock_of(file)->fd < 0) return SQLITE_CANTOPEN;
    plain_methods = file->pMethods;
    locking_methods = *plain_methods;
    locking_methods.xLock = raise_lock;
    locking_methods.xUnlock = lower_lock;
    locking_methods.xCheckReservedLock = is_reserved;
    locking_methods.xFileControl = control;
    locking_methods.xClose = close_file;
    file->pMethods = &locking_methods;
    return SQLITE_OK;
}

int tell_wal(sqlite3 *db, const char *schema, bool is_wal) {
    sqlite3_file *file = NULL;
    sqlite3_file_control(db, schema, SQLITE_FCNTL_FILE_POINTER, &file);
    bool is_ours = file && file->pMethods == &locking_methods;
    return is_ours && !fd_set_wal(lock_of(file)->fd, is_wal) ? SQLITE_OK : SQLITE_IOERR;
}

void add_locks(void) {
    plain_vfs = sqlite3_vfs_find("unix-none");
    locking_vfs = *plain_vfs;
    locking_vfs.zName = "hermitsh";
    locking_vfs.szOsFile += sizeof(Lock);
    locking_vfs.xOpen = open_file;
    sqlite3_vfs_register(&locking_vfs, true);
}
