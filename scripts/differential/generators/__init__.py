"""The makers of scripts. Every script ends, stays off the network and answers the same each time."""
from functools import partial

from ..choices import Generator
from . import awk, find, options, printf, regexes, sed, shell
from .tools import TOOLS

GRAMMARS: dict[str, Generator] = {
    "options": partial(options.script, list(TOOLS)),
    "regex": regexes.script,
    "sed": sed.script,
    "awk": awk.script,
    "find": find.script,
    "shell": shell.script,
    "printf": printf.script,
}


def generator(name: str) -> Generator:
    if name.startswith("options:"):
        return partial(options.script, name.removeprefix("options:").split(","))
    return GRAMMARS[name]
