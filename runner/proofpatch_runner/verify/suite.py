"""One run of the test command, test by test."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from proofpatch_runner.sandbox.backend import REPO
from proofpatch_runner.sandbox.output import Completed, printable
from proofpatch_runner.verify.logs import first_error, shorten, telling_lines
from proofpatch_runner.verify.outcome import NO_TESTS, Outcome, cause, classify, stopped
from proofpatch_runner.verify.runners.runner import Event, Selection

LOG_BUDGET = 4000
_DETAIL_LINES = 6
_OUTCOMES = ("passed", "failed", "skipped", "expected", "forged")
# Failures that Jest and Vitest report apart from any test, and that a held-back exit code would hide.
_FAILS_BESIDE_TESTS = re.compile(r"Jest: .*threshold.* not met|Vitest caught \d+ unhandled error")


class Result(NamedTuple):
    id: str
    outcome: str
    """passed, failed, skipped, or expected (to fail, and it did)."""
    file: str = ""
    name: str = ""
    """Empty when this stands for a whole file or, if there is no file either, for the whole command."""
    detail: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def failed(self) -> bool:
        return self.outcome == "failed"


@dataclass(frozen=True)
class Suite:
    completed: Completed
    outcome: Outcome
    results: Mapping[str, Result]
    runners: tuple[str, ...] = ()
    """Those that reported. With none, the only result is the command's own."""
    probed: bool = False
    """Whether a probe reported, so that tests can be selected."""
    cut_short: bool = False
    command_failed: bool = False
    """For a reason other than a failing test."""
    forged: tuple[str, ...] = ()
    """Tests that failed and were reported as passing."""
    planted: tuple[Result, ...] = ()

    @cached_property
    def passing(self) -> list[Result]:
        return [result for result in self.results.values() if result.passed]

    @cached_property
    def failing(self) -> list[Result]:
        return [result for result in self.results.values() if result.failed]

    def counterparts(
        self, other: "Suite", edited: Collection[str] = (), moved: Collection[str] = ()
    ) -> dict[str, Result]:
        """How each test of another run fared in this one. One that did not load gets the error that kept it out.

        Ids can hold a time, an address or a random value, so those that only one side has are paired in order: within
        a test function, which is known by its name alone if it `moved`, and then within a file that was not `edited`
        and holds as many tests as before.
        """
        found = {id: self.results[id] for id in other.results if id in self.results}
        theirs = [result for result in other.results.values() if result.id not in found]
        ours = [result for result in self.results.values() if result.id not in found and result.name]

        def function(result: Result) -> Hashable:
            return result.name if result.name in moved else _family(result)

        for key, exact in ((function, False), (lambda result: result.file, True)):
            spare = _grouped(ours, key)
            for group, wanted in _grouped((result for result in theirs if result.name), key).items():
                if not exact or (group and group not in edited and len(wanted) == len(spare[group])):
                    found.update(zip((result.id for result in wanted), spare[group], strict=False))
            taken = {result.id for result in found.values()}
            theirs = [result for result in theirs if result.id not in found]
            ours = [result for result in ours if result.id not in taken]
        errors = {result.file: result for result in self.failing if not result.name}
        return found | {result.id: error for result in theirs if (error := _covering(errors, result.file))}


def selection_of(results: Iterable[Result]) -> Selection | None:
    """What runs these tests and little else. None if only the whole suite will."""
    selection = merged({result.file: frozenset({result.name} - {""})} for result in results)
    return None if "" in selection else selection


def merged(selections: Iterable[Selection]) -> Selection:
    names: defaultdict[str, set[str]] = defaultdict(set)
    for selection in selections:
        for file, chosen in selection.items():
            names[file] |= chosen or {""}
    return {file: frozenset(() if "" in chosen else chosen) for file, chosen in names.items()}


def assemble(completed: Completed, events: Iterable[Event], probed: bool, planted: str) -> Suite:
    events = list(events)
    runners = [event.id for event in events if event.kind == "began"]
    cut_short = len(runners) > sum(event.kind == "ended" for event in events) or bool(stopped(completed))
    found = _results(events, "timed out" if completed.timed_out else f"did not finish: {first_error(completed.output)}")
    plants = tuple(result for result in found if planted in result.name)
    forged = [result.id for result in found if result.outcome == "forged" and planted not in result.name]
    results = {result.id: result for result in found if planted not in result.name}
    results |= {id: results[id]._replace(outcome="failed", detail="failed, but reported as passed") for id in forged}
    test_failed = any(result.failed for result in results.values())
    command_failed = bool(completed.exit_code) and (probed or not test_failed)
    command_failed |= bool(runners) and bool(_FAILS_BESIDE_TESTS.search(completed.output))
    outcome = _outcome(completed, results.values(), bool(runners), cut_short, command_failed)
    if outcome == "no tests collected":
        command_failed = False
    elif not results:
        own = Result(completed.command, "passed" if outcome == "passed" else "failed")
        results = {
            own.id: own
            if own.passed
            else own._replace(detail=stopped(completed) or first_error(completed.output) or outcome)
        }
    shown = replace(
        completed,
        exit_code=completed.exit_code or int(test_failed or command_failed),
        output=_log(completed.output, planted, outcome),
    )
    names = tuple(dict.fromkeys(runners))
    return Suite(shown, outcome, results, names, probed, cut_short, command_failed, tuple(forged), plants)


def _results(events: Iterable[Event], unfinished: str) -> list[Result]:
    """A test that started and never ended has failed. Tests that share an id are numbered."""
    running: dict[str, Event] = {}
    finished = []
    for event in events:
        if event.kind == "running":
            running[event.id] = event
        elif event.kind in _OUTCOMES:
            running.pop(event.id, None)
            finished.append(event)
    finished += [event._replace(kind="failed", detail=unfinished) for event in running.values()]
    seen: Counter[str] = Counter()
    results = []
    for kind, id, file, name, detail in finished:
        seen[id] += 1
        unique = _text(id if seen[id] == 1 else f"{id} ({seen[id]})")
        place = "." if file.rstrip("/") == REPO else file.removeprefix(f"{REPO}/")
        results.append(Result(unique, kind, _text(place), _text(name), _brief(detail) if detail else ""))
    return results


def _outcome(
    completed: Completed, results: Collection[Result], reported: bool, cut_short: bool, command_failed: bool
) -> Outcome:
    if not reported:
        nothing_ran = not completed.exit_code and NO_TESTS.search(completed.output[-200:])
        return "no tests collected" if nothing_ran else classify(completed)
    if cut_short:
        lost: Outcome | None = "output cut" if completed.cut else None
        return stopped(completed) or cause(completed.output) or lost or "command failed"
    if failing := [result for result in results if result.failed]:
        causes = {cause(result.detail) for result in failing}
        nothing_passed = not any(result.passed for result in results)
        return (causes.pop() if nothing_passed and len(causes) == 1 else None) or "test failed"
    if not results and (not command_failed or completed.exit_code == 5 or NO_TESTS.search(completed.output)):
        return "no tests collected"
    return (cause(completed.output) or "command failed") if command_failed else "passed"


def _log(output: str, planted: str, outcome: Outcome) -> str:
    if planted not in output:
        return telling_lines(output, LOG_BUDGET)
    note = f"[the tests with {planted} in their names were planted by proofpatch, and must fail]"
    told = "\n".join(output.rstrip().rsplit("\n", 8)[-8:]) if outcome == "passed" else output
    return f"{telling_lines(told, LOG_BUDGET).rstrip()}\n{note}"


def _text(text: str) -> str:
    return text if text.isprintable() else printable(text.encode(errors="replace"))


def _brief(detail: str) -> str:
    lines = [line.rstrip() for line in _text(detail).split("\n") if line.strip()]
    return "\n".join(map(shorten, lines[:_DETAIL_LINES]))


def _family(result: Result) -> tuple[str, str]:
    if not result.name.isidentifier():
        return result.file, re.sub(r"\w*\d[\w.:-]*", "#", result.id)
    return result.file, result.id.partition(result.name)[0] + result.name if result.file else result.name


def _grouped(results: Iterable[Result], key: Callable[[Result], Hashable]) -> defaultdict[Hashable, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def _covering(errors: Mapping[str, Result], file: str) -> Result | None:
    """The error of the file, of a folder above it whose conftest.py failed, or of the whole command."""
    folders = (str(folder) for folder in PurePosixPath(file).parents) if errors and file.endswith(".py") else ()
    return next((errors[place] for place in (file, *folders, "") if place in errors), None)
