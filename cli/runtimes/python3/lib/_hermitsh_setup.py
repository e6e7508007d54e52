"""Providing pip. `hermitsh install` runs this module while the standard library can still be written."""

import os
import sys
from pathlib import Path

from _hermitsh_site import BUNDLED

_SCRIPT = """import sys

from pip._internal.cli.main import main

sys.exit(main())
"""


def _write_scripts(directory: Path, python: str) -> None:
    # A `#!` line can hold neither a blank nor a long path. The other start is a command to sh and a string to Python.
    quoted = python.replace("'", "'\"'\"'")
    start = f"#!{python}\n" if len(python) < 120 and " " not in python else f"#!/bin/sh\n'''exec' '{quoted}' \"$0\" \"$@\"\n' '''\n"
    directory.mkdir(exist_ok=True)
    for name in "pip", "pip3", "pip3.13":
        (directory / name).write_bytes(os.fsencode(start + _SCRIPT))
        (directory / name).chmod(0o755)


def lend_pip() -> None:
    """Gives the running virtual environment the runtime's pip. A copy would take seconds, and add 400 files."""
    Path(sys.prefix, "lib/python3.13/site-packages/pip.pth").write_text(BUNDLED + "\n", encoding="utf-8")
    _write_scripts(Path(sys.prefix, "bin"), sys.executable)


def unpack_pip() -> None:
    import compileall
    import py_compile
    import zipfile

    [wheel] = Path(BUNDLED).with_name("ensurepip").glob("_bundled/pip-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(BUNDLED)
    _write_scripts(Path(BUNDLED, "bin"), "/usr/bin/python3")
    if not compileall.compile_dir(BUNDLED, quiet=1, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH):
        sys.exit("pip does not compile")


if __name__ == "__main__":
    unpack_pip()
