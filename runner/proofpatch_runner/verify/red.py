"""The change's tests on the base's source."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from proofpatch_runner.environment.build import Environment, SetupFailed
from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.outcome import MISSING_DEPENDENCY
from proofpatch_runner.verify.outline import words
from proofpatch_runner.verify.paths import unit_of
from proofpatch_runner.verify.runners.runner import Selection
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.substance import novel_names
from proofpatch_runner.verify.suite import Result, Suite, merged, selection_of

_SHORTEST_WAIT = 20
_SLOWEST = 3


@dataclass(frozen=True)
class Trial:
    """The same tests run the same way without the change's source and with it, so that nothing else differs."""

    is_whole: bool
    red: Suite
    control: Suite | None
    """None where the green run serves."""

    def passing(self, green: Suite) -> list[str]:
        """The tests that pass with the change, here as in the green run."""
        seen = (self.control or green).counterparts(green)
        return [test.id for test in green.passing if test.id in seen and seen[test.id].passed]

    def failures(self, green: Suite) -> dict[str, Result]:
        """How each of those failed without it. One that another's crash kept from running is not among them."""
        seen = self.red.counterparts(green)
        crashed = {test.file for test in self.red.failing if test.name}
        results = {id: seen[id] for id in self.passing(green) if id in seen}
        failed = {id: result for id, result in results.items() if result.outcome in ("failed", "expected")}
        return {id: result for id, result in failed.items() if result.name or result.file not in crashed}


def first_trial(lab: Lab, sides: Sides, baseline: Suite) -> Trial | None:
    """Of the tests that the change writes or may mend. It needs nothing from the green run, so it goes beside it."""
    if not sides.source:
        return None
    if baseline.results and not baseline.probed:
        return Trial(True, lab.test("red", sides.red), None)
    written = [{unit_of(edit.path): _written_tests(edit)} for edit in sides.tests if edit.new]
    selection = merged(written) or selection_of(baseline.failing)
    return run_trial(lab, sides, baseline, selection) if selection else None


def run_trial(lab: Lab, sides: Sides, baseline: Suite, selection: Selection | None) -> Trial:
    trial = _run(lab, sides, baseline, selection, None)
    if _lacks_a_test_dependency(lab, sides, baseline, trial.red):
        return _run(lab, sides, baseline, selection, lab.project.environment(sides.tree))
    return trial


def _run(lab: Lab, sides: Sides, baseline: Suite, selection: Selection | None, within: Environment | None) -> Trial:
    """The base may hang where the change does not, so red gets only a few times as long as a passing run takes."""
    patience = max(_SHORTEST_WAIT, 0 if baseline.completed.timed_out else _SLOWEST * baseline.completed.seconds)
    run_red = partial(lab.test, "red", sides.red, selection, environment=within)
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(lab.test, "control", sides.tree, selection)
        red, control = run_red(timeout=patience), pending.result()
    if red.completed.timed_out and not control.completed.timed_out and _SLOWEST * control.completed.seconds > patience:
        red = run_red(timeout=_SLOWEST * control.completed.seconds)
    return Trial(selection is None, red, control)


def _written_tests(edit: Edit) -> frozenset[str]:
    """Their names, or none if the change to the file may bear on all its tests."""
    old, new = (set(side.rest.split("\n")) for side in (edit.before, edit.after))
    shared_code_changed = edit.old and any(not line.startswith("class ") for line in old ^ new if line)
    helpers_changed = any(definition.kind == "function" for definition in edit.disturbed)
    if shared_code_changed or helpers_changed or not edit.path.endswith((".py", ".go")):
        return frozenset()
    return frozenset(test.name for test in edit.written if test.kind == "test")


def _lacks_a_test_dependency(lab: Lab, sides: Sides, baseline: Suite, red: Suite) -> bool:
    """A new test fails on the base if it needs a package that the change adds, whatever the source does."""
    reasons = {test.detail for test in red.failing if test.id not in baseline.results}
    missing = [words(reason) for reason in reasons if MISSING_DEPENDENCY.search(reason)]
    novel = novel_names(sides) if missing else set()
    try:
        lacking = any(names.isdisjoint(novel) for names in missing)
        return lacking and lab.project.environment(sides.tree) != lab.project.environment(sides.red)
    except SetupFailed:
        return False
