#!/usr/bin/env python3
"""Makes a repository's latest merges again with real git and with ours, and counts those that agree.

usage: replay-merges.py REPOSITORY [COUNT]

Two merges agree if they leave the same tree, conflict markers included, and the same unmerged entries. The repository
is only read. It needs git 2.38 or later, and the binary (HERMITSH, or the release build).
"""
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
HERMITSH = os.environ.get("HERMITSH", str(TOP / "target/release/hermitsh"))
MERGE = """git -c user.name=a -c user.email=a@example.com merge -q --no-commit --no-ff {} >/dev/null 2>&1; echo "status $?"
git ls-files -u; git add -A && git write-tree"""


def output(*words: str, cwd: str) -> str:
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=True).stdout


def main() -> int:
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    count, agreed, conflicted = sys.argv[2] if len(sys.argv) > 2 else "200", 0, 0
    with tempfile.TemporaryDirectory() as clone:
        output("git", "clone", "-q", str(Path(sys.argv[1]).resolve()), clone, cwd=".")
        merges = output("git", "rev-list", "--parents", "--min-parents=2", "--max-parents=2", "-n", count, "HEAD", cwd=clone)
        for line in merges.splitlines():
            merge, first, second = line.split()
            output("git", "checkout", "-qf", "--detach", first, cwd=clone)
            ours = output(HERMITSH, "--no-runtimes", "--root", clone, "-c", MERGE.format(second) + "; true", cwd=clone)
            real = output("bash", "-c", MERGE.format(second), cwd=clone)
            output("git", "reset", "-q", "--hard", cwd=clone)
            agreed += ours == real
            conflicted += not real.startswith("status 0")
            if ours != real:
                print(f"{merge} differs:\n{real}{ours}", flush=True)
    total = len(merges.splitlines())
    print(f"{agreed} of {total} merges agree; git has conflicts in {conflicted}")
    return int(agreed < total)


if __name__ == "__main__":
    sys.exit(main())
