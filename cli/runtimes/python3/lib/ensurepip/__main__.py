"""`python -m ensurepip`, with a quick way for what `venv` asks of it."""

import sys

if __name__ == "__main__":
    if sys.prefix != sys.base_prefix and sys.argv[1:] == ["--upgrade", "--default-pip"]:
        from _hermitsh_setup import lend_pip

        lend_pip()
    else:
        sys.exit(vars(sys.modules["ensurepip"])["_main"]())
