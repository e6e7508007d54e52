"""Where packages are found. Importing this adapts `site` and the import system, so an image has that done already.

Beside a sandbox's own site-packages there are *borrowed* directories. They come after it, and pip leaves them alone.
"""

import _frozen_importlib_external as external
import os
import sys

import _hermitsh
import _hermitsh_bytecode
import _hermitsh_native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from importlib.machinery import ModuleSpec, SourceFileLoader
    from types import ModuleType
    from typing import Any

#: The pip that CPython bundles, which `_hermitsh_setup` unpacks.
BUNDLED = "/usr/local/lib/python3.13/bundled"

_borrowed = [
    "/usr/local/lib/python3.12/site-packages",  # a documented place to mount packages
    "/usr/local/python3-packages/lib/python3.13/site-packages",
]


class _WithoutSite:
    """Stands in for `sys.flags`, so that importing `site` does not yet run it."""

    no_site, flags = True, sys.flags

    def __getattr__(self, name: str) -> object:
        return getattr(self.flags, name)


def _import_site() -> "Any":
    vars(sys)["flags"] = _WithoutSite()
    try:
        __import__("site")
    finally:
        vars(sys)["flags"] = _WithoutSite.flags
    return sys.modules.pop("site")


_site = _import_site()
_own_site_packages = _site.getsitepackages


def _site_packages_in(prefix: str) -> list[str]:
    """Those of any version of Python, since the host's may have made the virtual environment."""
    try:
        return [f"{prefix}/lib/{name}/site-packages" for name in sorted(os.listdir(f"{prefix}/lib")) if name[:7] == "python3"]
    except OSError:
        return []


def getsitepackages(prefixes: "Iterable[str] | None" = None) -> list[str]:
    """Returns a list containing all global site-packages directories."""
    prefixes = list(_site.PREFIXES if prefixes is None else prefixes)
    found: list[str] = _own_site_packages(prefixes)
    if sys.prefix != sys.base_prefix and sys.prefix in prefixes:
        found += [path for path in _site_packages_in(sys.prefix) if path not in found]
    if sys.base_prefix in prefixes:
        found += filter(os.path.isdir, _borrowed)
    return found


def _borrow_from_host(named: str) -> None:
    """Finds an active virtual environment that was made on the host, and so knows itself by a path that is not here."""
    try:
        above = os.getcwd()
    except OSError:
        return
    while above != "/":
        prefix = os.path.join(above, os.path.basename(named))
        try:
            with open(f"{prefix}/bin/activate", "rb") as script:
                if os.fsencode(named) in script.read():
                    _borrowed[:0] = _site_packages_in(prefix)
                    return
        except OSError:
            pass
        above = os.path.dirname(above)
    _hermitsh.refuse(0, "using the host's virtual environment from outside its project")


def create_module(self: "SourceFileLoader", spec: "ModuleSpec") -> None:
    """Has a few modules of pip and pytest adapted once they have run, whichever copy of them is imported."""
    if spec.name.startswith("pip._"):
        from _hermitsh_pip import ADAPTERS
    elif spec.name == "_pytest.assertion.rewrite":
        from _hermitsh_pytest import ADAPTERS
    else:
        return

    def exec_module(module: "ModuleType") -> None:
        del vars(self)["exec_module"]
        self.exec_module(module)
        try:
            ADAPTERS[spec.name](module)
        except AttributeError:
            pass  # This version has no such part.

    if spec.name in ADAPTERS:
        vars(self)["exec_module"] = exec_module


def _install(owner: type, *functions: "Any") -> None:
    """Makes each function a method. Tracebacks and warnings then pass over it, as they do the rest of the import system."""
    for function in functions:
        function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap_external>")
        setattr(owner, function.__name__, function)


_site.getsitepackages = getsitepackages
_install(external.SourceFileLoader, create_module, _hermitsh_bytecode.get_code, _hermitsh_bytecode.source_to_code)
_install(_hermitsh_native.NativeFinder, _hermitsh_native.NativeFinder.find_spec)


def start() -> None:
    """Does what importing `site` would have done."""
    if not sys.flags.no_site:
        active = os.environ.get("VIRTUAL_ENV")
        if active and not sys.flags.ignore_environment and not os.path.exists(active):
            _borrow_from_host(active)
        sys.modules["site"] = _site
        _site.PREFIXES = [sys.prefix, sys.exec_prefix]
        _site.main()
        # pip has no `.pth` file or `sitecustomize`, so `site` is spared the search for them.
        if sys.base_prefix in _site.PREFIXES and BUNDLED not in sys.path:
            sys.path.append(BUNDLED)
    sys.meta_path.append(_hermitsh_native.NativeFinder())
