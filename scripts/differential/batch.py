"""Runs many scripts in one jail and in one sandbox, and says where the two disagree."""
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

import oracle

from .world import FILES, SETUP

MARK = "\n@@@@ "
SIZE = 100
# The real tool gives no verdict if it times out, aborts or crashes, as gawk can.
NO_VERDICT = ("lost", "124", "134", "139")


@dataclass(frozen=True)
class Answer:
    stdout: str
    status: str
    stderr: str


@dataclass(frozen=True)
class Trial:
    script: str
    real: Answer
    ours: Answer

    def is_refused(self) -> bool:
        return "is not supported" in self.ours.stderr and self.ours != self.real

    def disagrees(self, with_stderr: bool) -> bool:
        if self.is_refused() or self.real.status in NO_VERDICT:
            return False
        differs = (self.real.stdout, self.real.status) != (self.ours.stdout, self.ours.status)
        return differs or (with_stderr and self.real.stderr != self.ours.stderr)


def step(script: str) -> str:
    place = "cd ~/project/world"
    if script.startswith(SETUP):
        place = "cd /tmp; chmod -R u+rwx copy 2>&-; rm -rf copy; cp -a ~/project/world copy; cd copy"
    run = f"timeout 2 bash -c {shlex.quote(script)} 2>/tmp/stderr </dev/null"
    return f"{place}; {run}; printf '{MARK}%s{MARK}%s{MARK}' $? \"$(</tmp/stderr)\"\n"


def answers(side: Callable[[oracle.Case], oracle.Case], scripts: list[str]) -> list[Answer]:
    """If a script takes the whole batch down with it, the halves are run apart."""
    files = {f"world/{name}": text for name, text in FILES.items()} | {"batch": "".join(map(step, scripts))}
    fields = side({"script": ". ./batch", "files": files})["stdout"].split(MARK)
    if len(fields) == 3 * len(scripts) + 1:
        triples = zip(fields[0::3], fields[1::3], fields[2::3])
        return [Answer(out, status, re.sub(r"(?m)^hermitsh: .*\n?", "", err)) for out, status, err in triples]
    if len(scripts) == 1:
        return [Answer("", "lost", "")]
    half = len(scripts) // 2
    return answers(side, scripts[:half]) + answers(side, scripts[half:])


def run(scripts: list[str]) -> list[Trial]:
    trials: list[Trial] = []
    for start in range(0, len(scripts), SIZE):
        some = scripts[start:start + SIZE]
        trials += map(Trial, some, answers(oracle.real, some), answers(oracle.ours, some))
    return trials
