#!/usr/bin/env python3
"""Run scripts in real bash and in hermitsh, side by side, and record real bash's answers as cases.

Real bash runs in a bubblewrap jail that looks like the sandbox, with no network.
JQ_PREFIX names a prefix whose bin/ holds jq 1.8. HERMITSH names the binary under test.

docs/testing.md describes the files of cases. A draft is such a file with no answers yet.
"""
import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import case_file
from case_file import Case

TOP = Path(__file__).resolve().parent.parent
HERMITSH = os.environ.get("HERMITSH", str(TOP / "target/debug/hermitsh"))
FIXTURE_TIME = 1_767_225_600
VERBS = ("real prints the real tools' answers, compare sets hermitsh beside them, "
         "replay sets hermitsh beside the recorded answers, and record writes the real answers into FILE")


@contextmanager
def staged(case: Case) -> Iterator[Path]:
    """Lay out the directory that the case starts in."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch) / "project"
        project.mkdir()
        if fixture := case.get("fixture"):
            shutil.copytree(TOP / "tests/fixtures" / fixture, project, dirs_exist_ok=True)
        for name, text in case.get("files", {}).items():
            file = project / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode(errors="surrogateescape"))
        for entry in (*project.rglob("*"), project):
            entry.chmod(0o755 if entry.is_dir() else 0o644)
            os.utime(entry, (FIXTURE_TIME, FIXTURE_TIME))
        yield project


def outcome(command: list[Any], case: Case) -> Case:
    try:
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except subprocess.TimeoutExpired:
        return {"stdout": "", "status": "timed out"}
    result = {"stdout": ended.stdout.decode(errors="surrogateescape"), "status": ended.returncode}
    if "stderr" in case:
        result["stderr"] = re.sub(r"(?m)^hermitsh: .*\n", "", ended.stderr.decode(errors="surrogateescape"))
    return result


def real(case: Case) -> Case:
    """What real bash and the real tools answer."""
    with staged(case) as project:
        accounts = {"passwd": "root:x:0:0:root:/root:/bin/bash\nuser:x:1000:1000::/home/user:/bin/bash\n",
                    "group": "root:x:0:\nuser:x:1000:\n"}
        jail: list[Any] = ("bwrap --unshare-all --die-with-parent --new-session --uid 1000 --gid 1000 --hostname sandbox "
                           "--ro-bind /usr /usr --ro-bind /etc /etc --tmpfs /usr/local --tmpfs /tmp "
                           "--dev /dev --proc /proc --symlink usr/bin /bin --symlink usr/lib /lib "
                           "--symlink usr/lib64 /lib64 --chdir /home/user/project --clearenv").split()
        for name, text in accounts.items():
            (project.parent / name).write_text(text)
            jail += ["--ro-bind", project.parent / name, f"/etc/{name}"]
        if prefix := os.environ.get("JQ_PREFIX"):
            jail += ["--ro-bind", prefix, "/usr/local"]
        for setting in "HOME=/home/user USER=user PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 TZ=UTC".split():
            jail += ["--setenv", *setting.split("=")]
        return outcome([*jail, "--bind", project, "/home/user/project", "bash", "-c", case_file.whole_script(case)], case)


def ours(case: Case) -> Case:
    with staged(case) as project:
        return outcome([HERMITSH, "--root", project, "-c", case_file.whole_script(case)], case)


def show_difference(case: Case, want: Case, got: Case) -> None:
    print(f"### {case['id']}\n{case['script'][:1500]}")
    for key, value in want.items():
        if got.get(key) == value:
            continue
        wanted, gotten = str(value), str(got.get(key))
        start = max(0, len(os.path.commonprefix([wanted, gotten])) - 80)
        print(f"  {key} real {wanted[start:start + 500]!r}\n  {key} ours {gotten[start:start + 500]!r}")


def recorded(case: Case) -> Case:
    return {key: case.get(key) for key in ("stdout", "stderr", "status") if key in case or key == "status"}


def compare(cases: list[Case], expected: Callable[[Case], Case]) -> bool:
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda case: (case, expected(case), ours(case)), cases))
    differing = [answer for answer in answers if answer[1] != answer[2]]
    for answer in differing:
        show_difference(*answer)
    print(f"{len(cases) - len(differing)}/{len(cases)} agree")
    return not differing


def record(cases: list[Case]) -> bool:
    """Give each case the real tools' answer, unless it differs on purpose. Say whether all of them got one."""
    def fill(case: Case) -> bool:
        answer = real(case)
        if answer != real(case) or answer["status"] == "timed out":
            print(f"not repeatable, so not recorded: {case['id']}", file=sys.stderr)
            return False
        case.update(answer)
        return True

    with ThreadPoolExecutor(2) as pool:
        return all(list(pool.map(fill, [case for case in cases if "differs" not in case])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["real", "compare", "replay", "record"], help=VERBS)
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE", help="a file or folder of cases, or - for standard input")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the cases whose names contain this")
    args = parser.parse_args()
    if args.verb == "record" and Path("-") in args.paths:
        parser.error("record needs a file to write to")
    if args.verb != "replay" and any(path.resolve().is_relative_to(TOP / "tests/runaway") for path in args.paths):
        parser.error("runaway scripts would never end in real bash")
    paths = [Path("/dev/stdin") if path == Path("-") else path for path in args.paths]
    files = {file: case_file.read(file) for path in paths for file in case_file.files(path)}
    cases = [case for file in files.values() for case in file.cases if args.only in case["id"]]
    if args.verb == "real":
        for case in cases:
            answer = real(case | {"stderr": ""})
            print(f"### {case['id']}\n{case_file.answer_text(answer)}")
    elif args.verb == "record":
        complete = record(cases)
        for path, file in files.items():
            case_file.write(path, file)
        sys.exit(not complete)
    else:
        sys.exit(not compare(cases, real if args.verb == "compare" else recorded))


if __name__ == "__main__":
    main()
