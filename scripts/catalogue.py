"""The option tables, as `hermitsh schema` gives them."""
import json
import subprocess
from functools import cache
from typing import Any

from oracle import HERMITSH


@cache
def schema(*name: str) -> dict[str, Any]:
    table: dict[str, Any] = json.loads(subprocess.check_output([HERMITSH, "--no-runtimes", "schema", *name]))
    return table


def names() -> list[str]:
    return [command["name"] for command in schema()["commands"]]
