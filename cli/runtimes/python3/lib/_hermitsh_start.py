"""hermitsh's part of starting the interpreter. `main.c` calls each function.

This module is frozen. Until `finish`, only modules that are built in or frozen can be imported.
"""

import sys

_LIBRARY = "/usr/local/lib/python3.13"


def open_library() -> None:
    """Makes the standard library importable for `preload`, which CPython does only in its second phase."""
    bootstrap, external = __import__("_frozen_importlib"), __import__("_frozen_importlib_external")
    external._set_bootstrap_module(bootstrap)
    vars(bootstrap)["_bootstrap_external"] = external
    sys.pycache_prefix, sys.dont_write_bytecode, vars(sys)["_stdlib_dir"] = None, True, _LIBRARY
    sys.prefix = sys.exec_prefix = "/usr/local"
    sys.meta_path.append(external.PathFinder)
    sys.path, sys.path_hooks = [_LIBRARY], [external.FileFinder.path_hook(*external._get_supported_file_loaders())]


def preload() -> None:
    """Imports what every run needs, before the image is saved. Nothing here may depend on the environment."""
    for name in "encodings.utf_8", "io", "os", "zipimport", "linecache", "_hermitsh_site":
        __import__(name)
    sys.meta_path.pop()
    sys.path_hooks.clear()
    del sys.modules["time"]  # It reads TZ when it is imported.
    # No collection then visits the image's objects, which would copy every page that they are on.
    gc = __import__("gc")
    gc.collect()
    gc.freeze()


def prepare() -> None:
    """Runs before the second phase of CPython's start, which finds the library and would import `site`."""
    sys.modules["site"] = sys  # `finish` imports the real one.


def finish() -> None:
    """Runs last before the user's code."""
    del sys.modules["site"]
    sys.dont_write_bytecode = True
    import _hermitsh_site

    _hermitsh_site.start()


def serve() -> None:
    """Runs in place of the second phase, in the sealed interpreter that fills the cache of bytecode."""
    open_library()
    import _hermitsh_bytecode

    _hermitsh_bytecode.serve()
