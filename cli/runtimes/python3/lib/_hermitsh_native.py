"""Failing the import of native code, with a notice.

Many packages try an accelerator and go on without it, which deserves no notice. So one is left only if the error is
shown to someone, if code imports another package's extension, or if the extension's own package cannot do without it.
"""

import sys

import _hermitsh

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_NATIVE_CODE = 1

#: What the standard library usually has on Linux, and ours lacks.
_LEFT_OUT = {
    "_curses", "_curses_panel", "_dbm", "_gdbm", "_posixshmem", "_tkinter", "_uuid", "readline", "syslog", "tkinter", "turtle",
}


class _Message(str):
    """The message of an error. It leaves the notice when it is shown."""

    name = ""

    def __str__(self) -> str:
        _hermitsh.refuse(_NATIVE_CODE, self.name)
        return self[:]


def _message(text: str, name: str) -> _Message:
    message = _Message(text)
    message.name = name
    return message


def _extension(name: str, path: "Sequence[str]") -> str | None:
    """Looks in the listings that the search for the module has just made."""
    stem = name.rpartition(".")[2] + "."
    for directory in path:
        finder = sys.path_importer_cache.get(directory or sys.modules["posix"].getcwd())
        for entry in getattr(finder, "_path_cache", ()):
            if entry.endswith(".so") and entry.startswith(stem) and entry.count(".") <= 2:
                return f"{getattr(finder, 'path', directory)}/{entry}"
    return None


def _notice_unless_optional(name: str) -> None:
    package, importer = name.partition(".")[0], sys._getframe(1)
    while "importlib" in importer.f_code.co_filename and importer.f_back:
        importer = importer.f_back
    if str(importer.f_globals.get("__name__")).partition(".")[0] != package:
        _hermitsh.refuse(_NATIVE_CODE, name)
    else:
        import atexit

        atexit.register(lambda: None if package in sys.modules else _hermitsh.refuse(_NATIVE_CODE, name))


class NativeFinder:
    """The last of `sys.meta_path`, so it hears only of modules that were not found."""

    def find_spec(self, name: str, path: "Sequence[str] | None" = None, target: object = None) -> None:
        asker = sys._getframe(1).f_back
        if not asker or asker.f_code.co_name != "_find_and_load_unlocked":
            return  # `importlib.util.find_spec` only asks whether there is such a module.
        if name in _LEFT_OUT:
            raise ModuleNotFoundError(_message(f"No module named {name!r}", name), name=name)
        try:
            file = _extension(name, sys.path if path is None else path)
        except (OSError, TypeError):
            return  # The working directory is gone, or the path holds something other than text.
        if file:
            _notice_unless_optional(name)
            raise ImportError(_message(f"{file}: native extensions cannot be loaded in the sandbox", name), name=name, path=file)
