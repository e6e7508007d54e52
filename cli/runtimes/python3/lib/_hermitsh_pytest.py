"""Caching the test modules whose assertions pytest has rewritten.

pytest would keep them in `__pycache__`. Here the sealed interpreter runs pytest's own rewriter, which is part of the
request. So a sandbox gets an answer only if the very code that it would have run made it.
"""

import builtins
import sys
from collections.abc import Callable
from types import CodeType

import _hermitsh_bytecode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

#: The modules that rewriting uses. The rest of what the rewriter's module imports is for its other work.
_NEEDED = {"__future__", "ast", "collections", "functools", "itertools", "sys"}
_PASS_HOOK = "enable_assertion_pass_hook"


class _Absent:
    """Stands for whatever else is imported. Once the module has loaded, any use fails, and the caller then does the work."""

    is_loading = True

    def _use(self, *_: object, **__: object) -> "_Absent":
        if not _Absent.is_loading:
            raise NotImplementedError
        return self

    __getattr__ = __getitem__ = __call__ = __or__ = __ror__ = _use

    def __bool__(self) -> bool:
        return self._use() is None

    def __mro_entries__(self, _: object) -> tuple[()]:
        return ()


class _Config:
    def getini(self, name: str) -> bool:
        return {_PASS_HOOK: False}[name]


def _import(name: str, *rest: "Any") -> object:
    return __import__(name, *rest) if name.partition(".")[0] in _NEEDED else _Absent()()


def rewrite(rewriter: CodeType, source: bytes) -> "Any":
    """Runs in the sealed interpreter."""
    import ast

    module: dict[str, Any] = {"__name__": "rewrite", "__builtins__": vars(builtins) | {"__import__": _import}}
    _Absent.is_loading = True
    exec(rewriter, module)  # noqa: S102
    _Absent.is_loading = False
    tree = ast.parse(source)
    module["rewrite_asserts"](tree, source, "", _Config())
    return tree


def _adapt(module: "Any") -> None:
    def parts() -> object:
        return module.rewrite_asserts, module.AssertionRewriter, dict(vars(module.AssertionRewriter))

    def rewrite_test(path: "Path", config: "Any") -> object:
        # A plugin may have changed the rewriter. What comes with the code is used only to write `__pycache__`.
        if rewriter and parts() == original_parts and sys.dont_write_bytecode and not config.getini(_PASS_HOOK):
            code = _hermitsh_bytecode.cached(path.read_bytes(), str(path), rewriter=rewriter)
            if code:
                return None, code
        return original(path, config)

    original, original_parts = module._rewrite_test, parts()
    rewriter = b"" if sys.flags.optimize else _hermitsh_bytecode.answer(module.__loader__.get_data(module.__file__), 0)[1:]
    module._rewrite_test = rewrite_test
    module._read_pyc = lambda *_: None


ADAPTERS: "dict[str, Callable[[Any], None]]" = {"_pytest.assertion.rewrite": _adapt}
