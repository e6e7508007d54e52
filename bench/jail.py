#!/usr/bin/env python3
"""Times programs in hermitsh's jail beside the same programs run bare, and prints Markdown tables.

With no arguments it times a start, in roots of 100,000 files. With a project and a command it times that command:

    bench/jail.py ~/qs 'npm test'
    bench/jail.py --state ~/ripgrep 'touch crates/core/main.rs; cargo build --offline'

The bare command runs in a copy of the project. It needs Linux, bubblewrap, a release build and an idle machine.
"""
import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import bash, hermitsh

FILES = 100_000
STARTS_IN_A_CALL = 50


def packages() -> Iterator[str]:
    """Has the proportions of react-scripts 5 as npm installs it: in 100 files, 12 directories, 5 *.json and 3 with no extension."""
    for number in range(FILES // 100):
        for part, dirs in enumerate([["lib", "lib/util", "dist", "dist/esm", "dist/cjs"], ["lib", "src"], ["lib"]]):
            package = f"node_modules/package-{number}-{part}"
            yield from (f"{package}/{name}" for name in ("package.json", "LICENSE", "README.md", "index.js"))
            yield from (f"{package}/{name}/module-{file}.js" for name in dirs for file in range(10))
        yield from (f"node_modules/package-{number}-0/data/table-{file}.{'json' if file < 2 else 'js'}" for file in range(8))


def grid(dirs: int, extension: str) -> Callable[[], Iterator[str]]:
    return lambda: (f"d{number % dirs}/f{number}{extension}" for number in range(FILES))


# The files of the last shape are all judged by their contents, so each takes a stat at every start.
SHAPES: dict[str, Callable[[], Iterator[str]]] = {
    "no files": lambda: iter([]),
    "100 directories of *.txt": grid(100, ".txt"),
    "1,000 directories of *.js": grid(1000, ".js"),
    "node_modules": packages,
    "100 directories of *.json": grid(100, ".json"),
}


def seconds(argv: list[str], cwd: Path, cache: Path) -> float:
    """Times one run, which must succeed. The caller's PATH is kept, since toolchains are found through it."""
    env = os.environ | {"XDG_CACHE_HOME": str(cache)}
    start = time.perf_counter()
    done = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    taken = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{argv} ended with {done.returncode}:\n{(done.stdout + done.stderr)[-2000:].decode(errors='replace')}")
    return taken


def in_turns(rounds: int, cache: Path, *contenders: tuple[list[str], Path]) -> list[list[float]]:
    """The times of each contender. They take turns, so that a busy machine slows them alike."""
    times = [[seconds(argv, cwd, cache) for argv, cwd in contenders] for _ in range(rounds)]
    return [list(own) for own in zip(*times, strict=True)]


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heads(*names: str) -> None:
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def beside(jailed: float, bare: float) -> str:
    return f"{(jailed - bare) * 1000:+.1f} ({jailed / bare:.0f}×)"


def starts(top: Path, rounds: int, only: str) -> None:
    program = shutil.which("true") or sys.exit("true is not on the PATH")
    loop = f"for i in {{1..{STARTS_IN_A_CALL}}}; do %s || exit; done"
    one, many = ([*hermitsh(script), "--jail", f"nothing={program}"] for script in ("nothing", loop % "nothing"))
    heads("Milliseconds a start, over the bare program's", "The first ever", "A new process", f"One of {STARTS_IN_A_CALL} in a call")
    root, cache = top / "root", top / "cache"
    for shape, names in SHAPES.items():
        if only not in shape:
            continue
        root.mkdir()
        for name in names():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text("{}\n")
        # The newest files would be looked at again, and writing them out would slow the runs.
        os.sync()
        time.sleep(0.1)
        first = seconds(one, root, cache)
        bare, jailed = map(min, in_turns(rounds * 4, cache, ([program], root), (one, root)))
        bare_loop, jailed_loop = map(min, in_turns(rounds, cache, (bash(loop % program), root), (many, root)))
        in_a_call = beside(jailed_loop / STARTS_IN_A_CALL, bare_loop / STARTS_IN_A_CALL)
        row(shape, beside(first, bare), beside(jailed, bare), in_a_call)
        shutil.rmtree(root)


def suite(top: Path, rounds: int, project: Path, command: str, options: list[str]) -> None:
    copy, cache = top / "copy", top / "cache"
    subprocess.run(["cp", "-a", project, copy], check=True)
    jailed = [*hermitsh(command), "--jail", "*", "--timeout", "3600", *options]
    bare_times, jailed_times = in_turns(1 + rounds, cache, (bash(command), copy), (jailed, project))
    heads(f"`{command}`", "Bare, s", "Jailed, s", "As long")
    summaries: dict[str, Callable[[list[float]], float]] = {
        "the first run": lambda times: times[0],
        f"the quickest of {rounds} more": lambda times: min(times[1:]),
        "their median": lambda times: statistics.median(times[1:]),
    }
    for name, summary in summaries.items():
        theirs, ours = summary(bare_times), summary(jailed_times)
        row(name, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", nargs="?", type=Path, help="the directory to run the command in")
    parser.add_argument("command", nargs="?", help="a shell command that succeeds there")
    parser.add_argument("--state", action="store_true", help="keep the jail's files between runs, as the bare copy does")
    parser.add_argument("--option", action="append", default=[], help="one more word for hermitsh, as in --option=--jail=python3")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="only the roots whose names contain this")
    args = parser.parse_args()
    if args.project and not args.command:
        parser.error("a project needs a command")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        if args.project:
            state = ["--state", str(top / "state")] if args.state else []
            suite(top, args.rounds, args.project.resolve(), args.command, [*state, *args.option])
        else:
            starts(top, args.rounds, args.only)


if __name__ == "__main__":
    main()
