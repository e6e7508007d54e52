"""Supplies what everyday code expects of `os` and WASI lacks, by requests to hermitsh."""

import os
import sys

# __pycache__ would be in every list of changes.
sys.dont_write_bytecode = True
sys.executable = "/usr/bin/python3"


def _open(request, fd=None):
    start = b"/" if fd is None else b""
    return os.open(start + b"\1hermitsh " + request, os.O_RDONLY, dir_fd=fd)


def _ask(request, fd=None):
    reply = _open(request, fd)
    try:
        return int(os.read(reply, 20) or 0)
    finally:
        os.close(reply)


def dup(fd):
    return _open(b"dup", fd)


def dup2(fd, fd2, inheritable=True):
    _ask(b"dup2 from", fd)
    _ask(b"dup2 to", fd2)
    return fd2


def umask(mask):
    return _ask(b"umask %o" % mask)


def chmod(path, mode, *, dir_fd=None, follow_symlinks=True):
    """`stat` shows no permission bits, so a mode that its owner could not read was worked out from it."""
    if dir_fd is not None or not follow_symlinks:
        raise NotImplementedError("chmod: dir_fd and follow_symlinks are unavailable on this platform")
    name = os.path.join(os.getcwdb(), os.fsencode(path))
    try:
        if not mode & 0o400:
            mode |= _ask(b"mode of " + name)
        _ask(b"chmod %o %s" % (mode & 0o7777, name))
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


os.dup, os.dup2, os.umask, os.chmod = dup, dup2, umask, chmod
# `stat` gives 0 as the owner of every file, and callers compare the two.
os.getuid = os.geteuid = os.getgid = os.getegid = lambda: 0
