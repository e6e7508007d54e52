"""Run once, by the interpreter that is being installed, to lay out its library."""

import os
import py_compile
import zipfile
from pathlib import Path

zipfile.ZipFile("/.py/local/lib/python312.zip").extractall("/built/lib")
os.chdir("/built/lib")
# The interpreter warns if this is missing.
os.mkdir("lib-dynload")
py_compile.compile("/sources/_hermitsh.py", "_hermitsh.pyc", "<hermitsh>", doraise=True)

# Only bytecode is to be had, so a package's own is run from ours. It follows a header of 16 bytes.
for name, more in ("asyncio", Path("/sources/event_loop.py").read_text()), ("encodings", "__import__('_hermitsh')"):
    package = Path(name, "__init__.pyc")
    original = f"exec(__import__('marshal').loads({package.read_bytes()[16:]!r}))\n"
    Path("/tmp/package.py").write_text(original + more)
    py_compile.compile("/tmp/package.py", package, "<hermitsh>", doraise=True)
