"""Runs tests again, to tell chance from cause."""

import re
import time
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.outcome import stopped
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite, selection_of

CHANCE = re.compile(r"(?i)random|\brand\.|uuid|secrets\.|getpid|flak[ey]|(time|now|nano|_ns)\(\)[\s\d*)]*%")
_TIMING = re.compile(r"(?i)\btime(_ns)?\(|\bnow\(|monotonic|perf_counter|hrtime|thread|sleep|setTimeout|socket")
_TESTS_READ = 50
_FEW = 3


class Effort(NamedTuple):
    runs: int
    seconds: float

    def __call__(self) -> Iterator[int]:
        """The first run whatever the time, and more while there is some left."""
        deadline = time.monotonic() + self.seconds
        return (run for run in range(self.runs) if not run or time.monotonic() < deadline)


_PLAIN, _PUZZLING, _CHANCY = Effort(2, 30), Effort(6, 10), Effort(10, 60)


def flaky(lab: Lab, sides: Sides, tree: str, run: Suite, lost: Sequence[Result], old: Collection[str]) -> set[str]:
    """Of tests that did not pass on a tree, those that can pass on it, or that are old and can fail on the base too.

    `lost` comes from `run`, whose ids are the ones returned.
    """
    if not lost or stopped(run.completed):
        return set()
    effort = _PLAIN
    if _shows(sides, lost, CHANCE) or _shows(sides, lost, _TIMING):
        effort = _CHANCY
    elif len(lost) <= _FEW and any(test.id in old and _is_far_from_the_change(sides, test) for test in lost):
        effort = _PUZZLING
    unsteady = _contradicted(lab, tree, run, lost, effort, passes=False)
    steady = [test for test in lost if test.id not in unsteady and test.id in old]
    return unsteady | _contradicted(lab, sides.base, run, steady, effort._replace(runs=effort.runs // 2), passes=True)


def maybe_lucky(sides: Sides, tests: Sequence[Result]) -> tuple[list[Result], Effort]:
    """Those that may have gone from red to green by luck, and how hard to try them again."""
    if chancy := [test for test in tests[:_TESTS_READ] if _shows(sides, [test], CHANCE)]:
        return chancy, Effort(6, 60)
    unwritten = [test for test in tests if not sides.is_written(test)]
    puzzling = [test for test in unwritten[:_TESTS_READ] if _is_far_from_the_change(sides, test)]
    return (puzzling if len(puzzling) <= _FEW else []), Effort(3, 5)


def _is_far_from_the_change(sides: Sides, test: Result) -> bool:
    return bool(test.name and test.file) and not sides.exercises_the_change(test)


def _shows(sides: Sides, tests: Sequence[Result], signs: re.Pattern[str]) -> bool:
    return any(signs.search(sides.code_of(test)) for test in tests[:_TESTS_READ])


def _contradicted(lab: Lab, tree: str, run: Suite, tests: Sequence[Result], effort: Effort, passes: bool) -> set[str]:
    """The tests that do not always do what `passes` says.

    One that only behaves differently alone depends on the others, so the whole suite has the last word on it.
    """
    agreed, differed = set[str](), set[str]()
    runs_alone = run.probed and selection_of(tests) is not None
    for _ in effort() if runs_alone else ():
        if undecided := [test for test in tests if test.id not in agreed or test.id not in differed]:
            again = lab.test("rerun", tree, selection_of(undecided))
            for id, passed in _passed(again, run, undecided).items():
                (agreed if passed == passes else differed).add(id)
    contradicted = agreed & differed
    suspects = [test for test in tests if test.id in differed or not runs_alone]
    for _ in effort():
        if undecided := [test for test in suspects if test.id not in contradicted]:
            outcomes = _passed(lab.test("rerun", tree), run, undecided)
            contradicted |= {id for id, passed in outcomes.items() if passed != passes}
    return contradicted


def _passed(again: Suite, run: Suite, tests: Sequence[Result]) -> dict[str, bool]:
    """An error in loading a file is gone when tests of that file pass."""
    seen = again.counterparts(run)
    loaded = {place for test in again.passing for place in (test.file, "")}
    return {
        test.id: seen[test.id].passed if test.id in seen else not test.name and test.file in loaded for test in tests
    }
