"""Generate seeded scripts, run each in hermitsh and in the real tools, and shrink the disagreements.

Run as `PYTHONPATH=scripts python3 -m differential`. A refusal by name is not a disagreement.
"""
import argparse
import hashlib
import re
import sys
from pathlib import Path
from random import Random

import case_file
import oracle

from . import batch
from .batch import Trial
from .choices import Choices
from .generators import GRAMMARS, generator
from .shrink import shrink
from .world import FILES


def show(name: str, trial: Trial) -> None:
    oracle.show_difference({"id": name, "script": trial.script}, vars(trial.real), vars(trial.ours))


def explore(name: str, args: argparse.Namespace) -> list[Trial]:
    generate, random = generator(name), Random(f"{name} {args.seed}")
    made: dict[str, list[int]] = {}
    for _ in range(args.runs):
        choices = Choices(random)
        made[generate(choices)] = choices.made
    trials = batch.run(list(made))
    found = [trial for trial in trials if trial.disagrees(args.stderr)]
    shortest = sorted(found, key=lambda trial: len(trial.script))[:args.show]
    shrunk = [shrink(generate, made[trial.script], trial, args.stderr, args.shrink) for trial in shortest]
    for trial in dict.fromkeys(shrunk):
        show(name, trial)
    refused = sum(trial.is_refused() for trial in trials)
    print(f"{name}: seed {args.seed}, {len(trials)} runs, {refused} refused, {len(found)} disagree", flush=True)
    return shrunk


def as_case(name: str, trial: Trial) -> oracle.Case:
    walks = re.search(r"\bfind\b|\*|\$\{?!", trial.script)
    files = {path: text for path, text in FILES.items() if walks or path.split("/")[0] in trial.script}
    digest = hashlib.sha256(trial.script.encode()).hexdigest()[:6]
    case: oracle.Case = {"id": f"{name}/{digest}", "script": trial.script, "files": files}
    return case | ({"stderr": ""} if trial.real.stdout == trial.ours.stdout and trial.real.status == trial.ours.status else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(GRAMMARS), help=f"{', '.join(GRAMMARS)}, or options:TOOL,…")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=300, help="scripts for each generator")
    parser.add_argument("--show", type=int, default=10, help="how many disagreements to shrink and print")
    parser.add_argument("--shrink", type=int, default=6, metavar="ROUNDS")
    parser.add_argument("--stderr", action="store_true", help="compare standard error too")
    parser.add_argument("--record", type=Path, metavar="CASES", help="add what is printed to a file of cases")
    args = parser.parse_args()
    cases = [as_case(name.split(":")[0], trial) for name in args.names for trial in explore(name, args)]
    if args.record:
        file = case_file.read(args.record) if args.record.exists() else case_file.CaseFile()
        known = {case["id"] for case in file.cases}
        new = list({case["id"]: case for case in cases if case["id"] not in known}.values())
        oracle.record(new)
        file.cases += new
        case_file.write(args.record, file)
    sys.exit(bool(cases))


main()
