"""hermitsh's part of starting the interpreter. `main.c` calls each function.

This module is frozen. Until `finish`, only modules that are built in or frozen can be imported.
"""

import sys

_LIBRARY = "/usr/local/lib/python3.13"


def open_library() -> None:
    """Makes the standard library importable for `preload`, which CPython does only in its second phase."""
    import _frozen_importlib as bootstrap
    import _frozen_importlib_external as external

    external._set_bootstrap_module(bootstrap)
    bootstrap._bootstrap_external = external
    sys.pycache_prefix, sys.dont_write_bytecode, sys._stdlib_dir = None, True, _LIBRARY
    sys.meta_path.append(external.PathFinder)
    sys.path, sys.path_hooks = [_LIBRARY], [external.FileFinder.path_hook(*external._get_supported_file_loaders())]


def preload() -> None:
    """Imports what every run needs, before the image is saved. Nothing here may depend on the environment."""
    for name in "encodings.utf_8", "io", "os", "_sitebuiltins":
        __import__(name)
    sys.meta_path.pop()
    sys.path_hooks.clear()


def prepare() -> None:
    """Runs before the second phase of CPython's start, which finds the library and imports `site`."""


def finish() -> None:
    """Runs last before the user's code."""
    sys.dont_write_bytecode = True
