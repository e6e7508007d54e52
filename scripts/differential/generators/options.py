"""Invocations made from the option tables: short and long, attached and apart, before and after operands."""
import re
import shlex
from typing import Any

from catalogue import schema

from ..choices import Choices
from ..world import SETUP, STATE, TEXTS
from .tools import NUMBERS, TOOLS, VALUES, Tool

PATHS = ["words", "dir", "link", "nope", "deep", "dirlink", "broken", "hollow", "empty", "dir/", "'dir/a b.txt'", "words/", "deep/sub"]


def key(option: dict[str, Any]) -> str:
    return str(option["long"] or option["short"])


def spell(c: Choices, tool: Tool, option: dict[str, Any]) -> list[str]:
    is_long = not option["short"] or (option["long"] and c.chance(30))
    name = f"--{option['long']}" if is_long else f"-{option['short'][0]}"
    if not option["value"] or (option["valueOptional"] and not c.chance(60)):
        return [name]
    value = c.pick(shlex.split(tool.values.get(key(option)) or VALUES.get(option["value"], NUMBERS)))
    if option["valueOptional"] or (value and c.chance(50)):
        return [name + ("=" if is_long else "") + value]
    return [name, value]


def script(names: list[str], c: Choices) -> str:
    name = c.pick(names)
    tool = TOOLS[name]
    avoided = ["help", "version", *tool.avoided.split()]
    offered = [option for option in schema(name)["options"] if option["supported"] and key(option) not in avoided]
    rules = {"text": lambda: c.pick(TEXTS + ["nope"]), "path": lambda: c.pick(PATHS)}
    operands = c.fill(c.pick(re.split(r"(?<![\\)])\|", tool.operands)), rules)
    options = " ".join(c.some(lambda: shlex.join(spell(c, tool, c.pick(offered))), 1, 4))
    come_last = name not in ("xargs", "tr", "xxd", "basename", "seq", "tar") and c.chance(10)
    command = " ".join(filter(None, [name, tool.first, *([operands, options] if come_last else [options, operands])]))
    return (SETUP if tool.linked or tool.changes else "") + command + (STATE if tool.changes else "")
