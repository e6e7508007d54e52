"""Both ends of the cache of bytecode.

`_hermitsh.compile(request)` gives what a new, sealed interpreter answers when it runs `serve` on the request. The host
remembers the answer. A request is the optimisation level, the size and bytecode of pytest's rewriter if that is to be
applied, and the source. An answer is whether the compiler warned and the bytecode, or is empty if it failed.
"""

import _frozen_importlib_external as external
import _imp
import _warnings
import marshal
import os
import sys

import _hermitsh

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import SourceFileLoader
    from types import CodeType
    from typing import Any

#: A source of fewer bytes compiles faster than a sealed interpreter starts.
_SMALL = 400

#: No script can change the files in these, apart from the sandbox's own packages.
_RUNTIME = "/usr/local/lib/python3.13/", "/usr/local/python3-packages/"
_OWN_PACKAGES = "/usr/local/lib/python3.13/site-packages/"

_get_code: "Any" = external.SourceFileLoader.get_code
_source_to_code: "Any" = external.SourceFileLoader.source_to_code


def answer(source: bytes, optimize: int, rewriter: bytes = b"") -> bytes:
    return _hermitsh.compile(bytes([optimize]) + len(rewriter).to_bytes(4) + rewriter + source)


def cached(source: bytes, path: str, optimize: int = -1, rewriter: bytes = b"") -> "CodeType | None":
    """Gives None if the caller must compile the source, which also reports its errors and warnings."""
    found = len(source) >= _SMALL and answer(source, min(sys.flags.optimize if optimize < 0 else optimize, 2), rewriter)
    # Elsewhere pip compiles what it installs, and nobody sees those warnings.
    if not found or (found[0] and "/site-packages/" not in path):
        return None
    code: CodeType = marshal.loads(memoryview(found)[1:])
    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code


def source_to_code(self: "SourceFileLoader", data: object, path: object, *, _optimize: int = -1) -> "Any":
    code = type(data) is bytes and type(path) is str and _optimize in (-1, 0, 1, 2) and cached(data, path, _optimize)
    return code or _source_to_code(self, data, path, _optimize=_optimize)


def get_code(self: "SourceFileLoader", fullname: str) -> "Any":
    """Uses `__pycache__` only in the runtime. Elsewhere the source can change while its time and size do not."""
    path = self.get_filename(fullname)
    if str(path).startswith(_RUNTIME) and not str(path).startswith(_OWN_PACKAGES):
        return _get_code(self, fullname)
    return self.source_to_code(self.get_data(path), path)


def _compile(request: bytes, on_warning: str) -> bytes:
    start = 5 + int.from_bytes(request[1:5])
    rewriter, source = request[5:start], request[start:]
    vars(_warnings)["filters"][:] = [(on_warning, None, Warning, None, 0)]
    if not rewriter:
        return marshal.dumps(_hermitsh.translate(source, request[0]))
    from _hermitsh_pytest import rewrite

    return marshal.dumps(compile(rewrite(marshal.loads(rewriter), source), "", "exec", dont_inherit=True, optimize=request[0]))


def serve() -> None:
    __import__("gc").disable()
    request = b"".join(iter(lambda: os.read(0, 1 << 18), b""))
    for has_warned, on_warning in enumerate(["error", "ignore"]):
        try:
            rest = memoryview(bytes([has_warned]) + _compile(request, on_warning))
        except Exception:  # noqa: BLE001, S112
            continue
        while rest:
            rest = rest[os.write(1, rest) :]
        break
    os._exit(0)
