"""Runs tests again, to tell chance from cause."""

import re
import time
from collections.abc import Collection, Iterator, Sequence

from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.outcome import stopped
from proofpatch_runner.verify.outline import words
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite, selection_of

CHANCE = re.compile(r"(?i)random|\brand\.|uuid|secrets\.|getpid|\bhash\(|(time|now|nano|_ns|monotonic)\(\)[\s\d*)]*%")
_TIMING = re.compile(r"(?i)\btime(_ns)?\(|\bnow\(|monotonic|perf_counter|hrtime|thread|sleep|setTimeout|socket")
_RERUNS, _RERUNS_WITH_CHANCE = 2, 10
_SECONDS = 60
_TESTS_READ = 50


def draws_on_chance(sides: Sides, tests: Sequence[Result], signs: Sequence[re.Pattern[str]] = (CHANCE,)) -> bool:
    """Going by the tests' own code, and the functions beside them that they call."""
    for test in tests[:_TESTS_READ]:
        for path, definition in sides.definitions_of(test):
            outline = sides.outline(path)
            called = (
                found.text for word in words(definition.text) for found in outline.named(word) if found.name == word
            )
            text = "\n".join([definition.text, outline.rest, *called])
            if any(sign.search(text) for sign in signs):
                return True
    return False


def tries(number: int) -> Iterator[int]:
    """At least one, and more while there is time."""
    deadline = time.monotonic() + _SECONDS
    for attempt in range(number):
        if attempt and time.monotonic() > deadline:
            return
        yield attempt


def flaky(lab: Lab, sides: Sides, tree: str, run: Suite, lost: Sequence[Result], old: Collection[str]) -> set[str]:
    """Of tests that did not pass on a tree, those that can pass on it, or that are old and can fail on the base too.

    `lost` comes from `run`, whose ids are the ones returned.
    """
    if not lost or stopped(run.completed):
        return set()
    attempts = _RERUNS_WITH_CHANCE if draws_on_chance(sides, lost, (CHANCE, _TIMING)) else _RERUNS
    unsteady = _contradicted(lab, tree, run, lost, attempts, passes=False)
    steady = [test for test in lost if test.id not in unsteady and test.id in old]
    return unsteady | _contradicted(lab, sides.base, run, steady, attempts // 2, passes=True)


def _contradicted(lab: Lab, tree: str, run: Suite, tests: Sequence[Result], attempts: int, passes: bool) -> set[str]:
    """A test that only behaves differently alone depends on the others, so the whole suite has the last word on it."""
    agreed, differed = set[str](), set[str]()
    selection = selection_of(tests) if run.probed else None

    def rerun(some: Sequence[Result], whole: bool) -> set[str]:
        again = lab.test("rerun", tree, None if whole else selection_of(some))
        seen = again.counterparts(run)
        loads = {result.file for result in again.passing} | ({""} if again.passing else set())
        return {
            test.id
            for test in some
            if (seen[test.id].passed if test.id in seen else not test.name and test.file in loads) != passes
        }

    for _ in tries(attempts if selection is not None else 0):
        if not (open_ := [test for test in tests if test.id not in agreed & differed]):
            break
        differed |= (now := rerun(open_, whole=False))
        agreed |= {test.id for test in open_} - now
    settled = agreed & differed
    for _ in tries(attempts):
        if not (
            open_ := [test for test in tests if test.id not in settled and (selection is None or test.id in differed)]
        ):
            break
        settled |= rerun(open_, whole=True)
    return settled
