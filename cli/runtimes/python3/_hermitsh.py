"""Supplies what everyday code expects of `os` and WASI lacks, by requests to hermitsh.

`encodings` imports this, so it runs whatever the options and the path are, and before `os` takes its names from
`posix`. Only modules that are built in can be imported so early.
"""

import _frozen_importlib_external
import gc
import posix
import sys

# __pycache__ would be in every list of changes.
sys.dont_write_bytecode = True
sys.executable = "/usr/bin/python3"

# Anything with `__fspath__` is a path too.
Path = str | bytes
# The number of the sandbox's one user, and of that user's group.
_USER = 1000

_open, _mkdir, _scandir = posix.open, posix.mkdir, posix.scandir
_stat, _lstat, _fstat = posix.stat, posix.lstat, posix.fstat
# Importing needs no modes, and looks at many files.
_frozen_importlib_external._path_stat = _stat


def _export(function: object) -> staticmethod:
    """Puts a function in `posix`. Like a built-in one, it does not become a method when a class holds it."""

    def call(*args: object, **options: object) -> object:
        # A request is about the call before or after it, so no finalizer may run between the two.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return function(*args, **options)
        finally:
            if was_collecting:
                gc.enable()

    call.__module__, call.__name__, call.__qualname__ = "posix", function.__name__, function.__name__
    call.__wrapped__ = function
    exported = staticmethod(call)
    setattr(posix, function.__name__, exported)
    return exported


def _request(words: bytes, fd: int | None = None) -> int:
    start = b"/" if fd is None else b""
    return _open(start + b"\1hermitsh " + words, posix.O_RDONLY, dir_fd=fd)


def _ask(words: bytes, fd: int | None = None) -> list[int]:
    reply = _request(words, fd)
    try:
        return [int(number) for number in posix.read(reply, 40).split()]
    finally:
        posix.close(reply)


def _with_mode(found: posix.stat_result) -> posix.stat_result:
    """Adds the mode and owner to the result of the last `stat`."""
    mode, owner = _ask(b"last stat")
    (kind, inode, device, links, _, _, *rest), named = found.__reduce__()[1]
    return posix.stat_result((kind | mode, inode, device, links, owner, owner, *rest), named)


def _create(mode: int, make: object, *args: object, **options: object) -> int | None:
    _ask(b"create with %o" % (mode & 0o7777))
    try:
        return make(*args, **options)
    except BaseException:
        _ask(b"create")
        raise


@_export
def stat(path: Path | int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> posix.stat_result:
    return _with_mode(_stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks))


@_export
def lstat(path: Path, *, dir_fd: int | None = None) -> posix.stat_result:
    return _with_mode(_lstat(path, dir_fd=dir_fd))


@_export
def fstat(fd: int) -> posix.stat_result:
    return _with_mode(_fstat(fd))


@_export
def open(path: Path, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    if not flags & posix.O_CREAT:
        return _open(path, flags, dir_fd=dir_fd)
    return _create(mode, _open, posix.fspath(path), flags, dir_fd=dir_fd)


@_export
def mkdir(path: Path, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    _create(mode, _mkdir, posix.fspath(path), dir_fd=dir_fd)


@_export
def chmod(path: Path | int, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    found = _stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
    if found.st_mode & 0o170000 == 0o120000:
        raise NotImplementedError("chmod: follow_symlinks unavailable on this platform")
    try:
        _ask(b"chmod last %o" % (mode & 0o7777))
    except OSError as error:
        raise OSError(error.errno, error.strerror, path if isinstance(path, int) else posix.fspath(path)) from None


@_export
def fchmod(fd: int, mode: int) -> None:
    chmod(fd, mode)


@_export
def access(
    path: Path, mode: int, *, dir_fd: int | None = None, effective_ids: bool = False, follow_symlinks: bool = True
) -> bool:
    try:
        _stat(posix.fspath(path), dir_fd=dir_fd, follow_symlinks=follow_symlinks)
    except OSError:
        return False
    [rights] = _ask(b"last rights")
    # The C library's numbers for these are not POSIX's usual ones.
    return all(rights & bit for flag, bit in ((posix.R_OK, 4), (posix.W_OK, 2), (posix.X_OK, 1)) if mode & flag)


class DirEntry:
    """An entry of `scandir`, whose `stat` has a mode."""

    __module__ = "posix"
    __slots__ = ("_entry", "_found", "inode", "is_dir", "is_file", "is_junction", "is_symlink", "name", "path")
    __class_getitem__ = classmethod(type(list[int]))

    def __init__(self, entry: object) -> None:
        self._entry, self._found, self.name, self.path = entry, {}, entry.name, entry.path
        self.inode, self.is_dir, self.is_file = entry.inode, entry.is_dir, entry.is_file
        self.is_junction, self.is_symlink = entry.is_junction, entry.is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> posix.stat_result:
        if follow_symlinks not in self._found:
            self._found[follow_symlinks] = stat(self.path, follow_symlinks=follow_symlinks)
        return self._found[follow_symlinks]

    def __fspath__(self) -> Path:
        return self.path

    def __repr__(self) -> str:
        return repr(self._entry)


class ScandirIterator:
    def __init__(self, entries: object) -> None:
        self._entries, self.close = entries, entries.close

    def __iter__(self) -> "ScandirIterator":
        return self

    def __next__(self) -> DirEntry:
        return DirEntry(next(self._entries))

    __enter__ = __iter__

    def __exit__(self, *error: object) -> None:
        self.close()


@_export
def scandir(path: Path | None = None) -> ScandirIterator:
    return ScandirIterator(_scandir(path))


@_export
def dup(fd: int) -> int:
    return _request(b"dup", fd)


@_export
def dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
    _ask(b"dup2 from", fd)
    _ask(b"dup2 to", fd2)
    return fd2


@_export
def umask(mask: int) -> int:
    return _ask(b"umask %o" % mask)[0]


@_export
def getuid() -> int:
    return _USER


posix.DirEntry = DirEntry
posix.geteuid = posix.getgid = posix.getegid = getuid
