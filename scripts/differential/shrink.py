"""Makes a disagreement smaller by making its script again from fewer and smaller choices."""
from collections.abc import Iterator

from . import batch
from .batch import Trial
from .choices import Choices, Generator

TRIED_AT_ONCE = 20


def simpler(made: list[int]) -> Iterator[list[int]]:
    for start in range(len(made)):
        yield made[:start]
        yield made[:start] + [0] + made[start + 1:]
        for length in (2, 3, 4, 6, 9):
            yield made[:start] + made[start + length:]


def shrink(generate: Generator, made: list[int], trial: Trial, with_stderr: bool, rounds: int) -> Trial:
    """Each round is one batch: some of the shorter scripts that have not been tried, long and short."""
    tried: set[str] = set()
    for _ in range(rounds):
        candidates: dict[str, list[int]] = {}
        for numbers in simpler(made):
            choices = Choices(numbers)
            script = generate(choices)
            if len(script) < len(trial.script) and script not in tried:
                candidates[script] = choices.made
        scripts = sorted(candidates, key=len)[::1 + len(candidates) // TRIED_AT_ONCE]
        if not scripts:
            break
        tried.update(scripts)
        trial = next((found for found in batch.run(scripts) if found.disagrees(with_stderr)), trial)
        made = candidates.get(trial.script, made)
    return trial
