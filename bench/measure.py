"""Running one contender on one script."""
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
BUILT = Path(os.environ.get("HERMITSH_BUILD", HERE.parent / "target/release"))
PATIENCE = 120


class Run(NamedTuple):
    seconds: float
    stdout: str = ""


def environment() -> dict[str, str]:
    """For the real tools. JQ_PREFIX is where jq 1.8 is installed, if the PATH has an older one."""
    jq = [f"{os.environ['JQ_PREFIX']}/bin"] if "JQ_PREFIX" in os.environ else []
    return {"PATH": ":".join([*jq, "/usr/bin", "/bin"]), "LANG": "C.UTF-8", "TZ": "UTC", "HOME": str(Path.home())}


def bash(script: str) -> list[str]:
    return ["bash", "-c", script]


def hermitsh(script: str) -> list[str]:
    return [str(BUILT / "hermitsh"), "-c", script]


def once(argv: list[str], cwd: Path) -> Run:
    start = time.perf_counter()
    done = subprocess.run(argv, cwd=cwd, env=environment(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    return Run(time.perf_counter() - start, done.stdout.decode())


def processes(*contenders: tuple[list[str], Path]) -> list[Run]:
    """The quickest run of each whole process. They take turns, for two seconds and at least five rounds."""
    started, rounds = time.perf_counter(), []
    while len(rounds) < 5 or time.perf_counter() - started < 2:
        rounds.append([once(*contender) for contender in contenders])
    return [min(runs) for runs in zip(*rounds)]


def peak_mib(argv: list[str], cwd: Path) -> float:
    """GNU time measures it, because a child of Python starts out as large as Python."""
    with tempfile.NamedTemporaryFile("r") as report:
        once(["time", "-f%M", "-o", report.name, *argv], cwd)
        return int(report.read().split()[-1]) / 1024


def in_process(engine: str, *words: object) -> Run | None:
    """Nothing if it crashes or outlasts our patience. `native` is the Rust library; the others run in Node."""
    program = [BUILT / "hermitsh-bench"] if engine == "native" else ["node", HERE / "sandbox.js", engine]
    try:
        done = subprocess.run([*program, *map(str, words)], capture_output=True, timeout=PATIENCE, check=True)
    except (subprocess.TimeoutExpired, subprocess.CalledProcessError):
        return None
    return Run(**json.loads(done.stdout))
