#!/usr/bin/env python3
"""Run scripts in real bash and in hermitsh, side by side, and record real bash's answers as cases.

Real bash runs in a bubblewrap jail that looks like the sandbox, with no network.
JQ_PREFIX names a prefix whose bin/ holds jq 1.8. HERMITSH names the binary under test.

A draft is a text file of scripts, each under a heading `### NAME [fixture=repo] [stderr]`.
With `stderr`, the case also compares standard error.
"""
import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parent.parent
HERMITSH = os.environ.get("HERMITSH", str(TOP / "target/debug/hermitsh"))
FIXTURE_TIME = 1_767_225_600
Case = dict[str, Any]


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
            file.write_bytes(text.encode())
        for entry in (*project.rglob("*"), project):
            entry.chmod(0o755 if entry.is_dir() else 0o644)
            os.utime(entry, (FIXTURE_TIME, FIXTURE_TIME))
        yield project


def outcome(command: list[Any], case: Case) -> Case:
    try:
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except subprocess.TimeoutExpired:
        return {"stdout": "", "status": "timed out"}
    result = {"stdout": ended.stdout.decode(errors="backslashreplace"), "status": ended.returncode}
    if "stderr" in case:
        result["stderr"] = re.sub(r"(?m)^hermitsh: .*\n", "", ended.stderr.decode(errors="backslashreplace"))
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
        return outcome([*jail, "--bind", project, "/home/user/project", "bash", "-c", case["script"]], case)


def ours(case: Case) -> Case:
    with staged(case) as project:
        return outcome([HERMITSH, "--root", project, "-c", case["script"]], case)


def read_draft(path: str) -> list[Case]:
    text = sys.stdin.read() if path == "-" else Path(path).read_text()
    cases = []
    for heading, script in re.findall(r"^### ([^\n]+)\n(.*?)(?=^### |\Z)", text, re.M | re.S):
        name, *marks = heading.split()
        case: Case = {"id": name, "script": script.rstrip("\n")}
        case.update(mark.partition("=")[::2] for mark in marks)
        cases.append(case)
    return cases


def show_difference(case: Case, want: Case, got: Case) -> None:
    print(f"### {case['id']}\n{case['script'][:1500]}")
    for key, value in want.items():
        if got.get(key) == value:
            continue
        wanted, gotten = str(value), str(got.get(key))
        start = max(0, len(os.path.commonprefix([wanted, gotten])) - 80)
        print(f"  {key} real {wanted[start:start + 500]!r}\n  {key} ours {gotten[start:start + 500]!r}")


def compare(cases: list[Case]) -> bool:
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda case: (case, real(case), ours(case)), cases))
    differing = [answer for answer in answers if answer[1] != answer[2]]
    for answer in differing:
        show_difference(*answer)
    print(f"{len(cases) - len(differing)}/{len(cases)} agree")
    return not differing


def record(cases: list[Case], into: Path) -> None:
    """Add the cases to a file, replacing those of the same name."""
    lines = into.read_text().split("\n") if into.exists() else []
    kept = {case["id"]: case for case in map(json.loads, filter(None, lines))}
    for case in cases:
        answer = real(case)
        if answer == real(case) and answer["status"] != "timed out":
            kept[case["id"]] = case | answer
        else:
            print(f"not repeatable, left out: {case['id']}", file=sys.stderr)
    into.write_text("".join(json.dumps(case, ensure_ascii=False) + "\n" for case in kept.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["real", "compare", "record"])
    parser.add_argument("draft", help="a draft, or - for standard input")
    parser.add_argument("into", nargs="?", type=Path, help="for record: a file under tests/cases")
    args = parser.parse_args()
    cases = read_draft(args.draft)
    if args.verb == "compare":
        sys.exit(not compare(cases))
    elif args.verb == "real":
        for case in cases:
            answer = real(case | {"stderr": ""})
            print(f"### {case['id']}: status {answer['status']}\n{answer['stdout']}{answer.get('stderr', '')}")
    elif args.into:
        record(cases, args.into)
    else:
        parser.error("record needs the file to write")


if __name__ == "__main__":
    main()
