/* SQLite's layer for files, which it calls a VFS. Databases and journals are ours, and the rest is left to its own.
 *
 * hermitsh holds the locks, among the programs of one sandbox and on the host. It also deals with any log, and with
 * the journal of a crash (see wasi/src/database). So SQLite is shown neither, and a header that says
 * there is no log. */

#include "engine.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

HERMITSH(database_lock)(int fd, int level, void *found);

static sqlite3_vfs *plain_vfs;
static File *databases;
static pthread_mutex_t databases_lock = PTHREAD_MUTEX_INITIALIZER;

/* Whether these bytes start with the header, whose versions at 18 and 19 are 2 in WAL mode and otherwise 1. The
 * journal has a copy of it, which the host's SQLite would put back after a crash. */
static bool has_header(File *file, const char *bytes, int size, sqlite3_int64 offset) {
    return (file != file->database || offset == 0) && size >= 20 && !memcmp(bytes, "SQLite format 3", 16);
}

static int read_file(sqlite3_file *base, void *buffer, int size, sqlite3_int64 offset) {
    File *file = (File *)base;
    char *bytes = buffer;
    ssize_t count = pread(file->fd, bytes, size, offset);
    if (count < 0) return SQLITE_IOERR_READ;
    if (file->database->found.is_wal && has_header(file, bytes, count, offset)) bytes[18] = bytes[19] = 1;
    /* By this read of the counters SQLite tells whether the pages that it has cached are still good. */
    if (offset == 24 && size == 16 && file->has_stale_cache) {
        sqlite3_randomness(size, bytes);
        file->has_stale_cache = false;
    }
    memset(bytes + count, 0, size - count);
    return count < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_file(sqlite3_file *base, const void *bytes, int size, sqlite3_int64 offset) {
    File *file = (File *)base;
    char *copy = NULL;
    if ((file->database->found.is_wal || file->backup_in) && has_header(file, bytes, size, offset)) {
        if (!(copy = sqlite3_malloc(size))) return SQLITE_IOERR_NOMEM;
        bytes = memcpy(copy, bytes, size);
        copy[18] = copy[19] = 2;
    }
    ssize_t count = pwrite(file->fd, bytes, size, offset);
    int code = count == size ? SQLITE_OK : count >= 0 || errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    sqlite3_free(copy);
    return code;
}

static int truncate_file(sqlite3_file *base, sqlite3_int64 size) {
    return ftruncate(((File *)base)->fd, size) ? SQLITE_IOERR_TRUNCATE : SQLITE_OK;
}

static int sync_file(sqlite3_file *base, int flags) {
    return fsync(((File *)base)->fd) ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int measure_file(sqlite3_file *base, sqlite3_int64 *size) {
    struct stat found;
    if (fstat(((File *)base)->fd, &found)) return SQLITE_IOERR_FSTAT;
    *size = found.st_size;
    return SQLITE_OK;
}

int move_lock(File *file, int level) {
    typeof(file->found) found;
    int error = -from_wasi(host_database_lock(file->fd, level, &found));
    if (error == EAGAIN) return SQLITE_BUSY;
    if (error == ESTALE) return SQLITE_BUSY_SNAPSHOT;
    if (level > SQLITE_LOCK_SHARED && (error == EACCES || error == EPERM || error == EROFS)) return SQLITE_READONLY;
    if (error) return SQLITE_IOERR_LOCK;
    if (level && !file->level) {
        /* A digest can miss a change within one tick of the host's clock. Only a backup relies on it, since one starts
         * again whenever the cache is dropped. */
        file->has_stale_cache |= found.digest != file->found.digest || (found.digest && !file->backup_out);
        file->found = found;
    }
    file->level = level;
    return SQLITE_OK;
}

static int raise_lock(sqlite3_file *base, int level) {
    return ((File *)base)->level < level ? move_lock((File *)base, level) : SQLITE_OK;
}

static int lower_lock(sqlite3_file *base, int level) {
    return ((File *)base)->level > level ? move_lock((File *)base, level) : SQLITE_OK;
}

/* SQLite asks this only of a journal that it can see, which is its own. */
static int is_reserved(sqlite3_file *base, int *answer) {
    *answer = ((File *)base)->level >= SQLITE_LOCK_RESERVED;
    return SQLITE_OK;
}

static int control(sqlite3_file *base, int request, void *argument) {
    File *file = (File *)base;
    if (request == SQLITE_FCNTL_BUSYHANDLER) memcpy(&file->busy, argument, sizeof file->busy);
    return request == SQLITE_FCNTL_PRAGMA ? note_pragma(file, argument) : SQLITE_NOTFOUND;
}

static int sector_size(sqlite3_file *base) { return 4096; }

static int traits(sqlite3_file *base) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE | SQLITE_IOCAP_SUBPAGE_READ; }

static int close_file(sqlite3_file *base) {
    File *file = (File *)base, **link = &databases;
    pthread_mutex_lock(&databases_lock);
    while (*link && *link != file) link = &(*link)->next;
    if (*link) *link = file->next;
    pthread_mutex_unlock(&databases_lock);
    close(file->fd);
    return SQLITE_OK;
}

static const sqlite3_io_methods METHODS = {
    1, close_file, read_file, write_file, truncate_file, sync_file, measure_file, raise_lock, lower_lock, is_reserved,
    control, sector_size, traits,
};

static File *ours(sqlite3_file *base) { return base && base->pMethods == &METHODS ? (File *)base : NULL; }

File *file_of(sqlite3 *db, const char *schema) {
    sqlite3_file *base = NULL;
    sqlite3_file_control(db, schema, SQLITE_FCNTL_FILE_POINTER, &base);
    return ours(base);
}

/* Opening a file for writing counts as a change, so hermitsh does that only when a write begins. */
static int open_database(File *file, int flags) {
    struct stat found;
    int how = O_RDONLY;
    file->is_read_only = !(flags & SQLITE_OPEN_READWRITE);
    if (stat(file->path, &found)) {
        how = flags & SQLITE_OPEN_CREATE ? O_RDWR | O_CREAT : O_RDONLY;
    } else if (S_ISDIR(found.st_mode)) {
        return SQLITE_CANTOPEN;
    } else if (access(file->path, W_OK)) {
        file->is_read_only = true;
    }
    if ((file->fd = open(file->path, how | O_CLOEXEC | O_NOFOLLOW, 0644)) < 0) return SQLITE_CANTOPEN;
    pthread_mutex_lock(&databases_lock);
    file->next = databases, databases = file;
    pthread_mutex_unlock(&databases_lock);
    return SQLITE_OK;
}

/* A journal is as private as its database. */
static int open_journal(File *file, int flags) {
    struct stat found;
    if (fstat(file->database->fd, &found)) return SQLITE_IOERR_FSTAT;
    file->is_read_only = !(flags & SQLITE_OPEN_READWRITE);
    int how = file->is_read_only ? O_RDONLY : flags & SQLITE_OPEN_CREATE ? O_RDWR | O_CREAT : O_RDWR;
    file->fd = open(file->path, how | O_CLOEXEC | O_NOFOLLOW, found.st_mode & 0666 | 0600);
    return file->fd >= 0 ? SQLITE_OK : errno == EACCES ? SQLITE_READONLY_DIRECTORY : SQLITE_CANTOPEN;
}

static int open_file(sqlite3_vfs *vfs, sqlite3_filename path, sqlite3_file *base, int flags, int *opened_as) {
    File *file = (File *)base, *database = NULL;
    if (path && flags & SQLITE_OPEN_MAIN_JOURNAL) {
        database = ours(sqlite3_database_file_object(path));
    } else if (path && flags & SQLITE_OPEN_MAIN_DB) {
        database = sqlite3_uri_boolean(path, "nolock", 0) || sqlite3_uri_boolean(path, "immutable", 0) ? NULL : file;
    }
    if (!database) return plain_vfs->xOpen(plain_vfs, path, base, flags, opened_as);
    *file = (File){.path = path, .database = database};
    int code = database == file ? open_database(file, flags) : open_journal(file, flags);
    if (code) return code;
    if (file->is_read_only) flags = flags & ~(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE) | SQLITE_OPEN_READONLY;
    if (opened_as) *opened_as = flags;
    base->pMethods = &METHODS;
    return SQLITE_OK;
}

/* SQLite asks with the very names that it keeps beside the database's, so their addresses say whose they are. */
static int check_access(sqlite3_vfs *vfs, const char *path, int flags, int *answer) {
    bool is_hidden = false;
    pthread_mutex_lock(&databases_lock);
    for (File *file = databases; file; file = file->next) {
        is_hidden |= path == sqlite3_filename_wal(file->path);
        is_hidden |= path == sqlite3_filename_journal(file->path) && file->level < SQLITE_LOCK_RESERVED;
    }
    pthread_mutex_unlock(&databases_lock);
    *answer = false;
    return is_hidden ? SQLITE_OK : plain_vfs->xAccess(plain_vfs, path, flags, answer);
}

void forget_backup(sqlite3_backup *backup) {
    pthread_mutex_lock(&databases_lock);
    for (File *file = databases; file; file = file->next) {
        if (file->backup_out == backup) file->backup_out = NULL;
        if (file->backup_in == backup) file->backup_in = NULL;
    }
    pthread_mutex_unlock(&databases_lock);
}

/* SQLite calls this when it starts, as its SQLITE_EXTRA_INIT. */
int start_engine(const char *unused) {
    static sqlite3_vfs vfs;
    plain_vfs = sqlite3_vfs_find("unix-none");
    vfs = *plain_vfs;
    /* It takes the name of SQLite's usual one, whose locks on parts of a file would be refused. */
    vfs.zName = "unix", vfs.xOpen = open_file, vfs.xAccess = check_access;
    if (vfs.szOsFile < sizeof(File)) vfs.szOsFile = sizeof(File);
    return sqlite3_vfs_register(&vfs, true) ?: sqlite3_auto_extension((void (*)(void))add_wal_functions);
}
