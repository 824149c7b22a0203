"""What passed before the change and does not now, whether or not the change's own tests admit it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from proofpatch_runner.verify.evidence import Verdict
from proofpatch_runner.verify.findings import Finding, counted
from proofpatch_runner.verify.flakiness import CHANCE, flaky
from proofpatch_runner.verify.frozen import Frozen, run_whole
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.paths import is_code, is_test_path
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite

_KEEP_OLD_TESTS = "Old tests must pass as they were. If the task really changes this behaviour, say so in your summary."


@dataclass
class Regressions:
    findings: list[Finding] = field(default_factory=list)
    broken: list[Result] = field(default_factory=list)
    already_failing: list[Result] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    hidden_failures: list[Result] = field(default_factory=list)
    """Tests that failed before and would still, had the change left them alone."""
    frozen: Frozen | None = None


def find_regressions(lab: Lab, sides: Sides, baseline: Suite, green: Suite, frozen: Sequence[Frozen]) -> Regressions:
    found = Regressions()
    _failing_now(found, lab, sides, baseline, green)
    now = green.counterparts(baseline, sides.edited_units)
    old = [test for test in baseline.passing if test.name or not green.runners]
    silenced = [test for test in old if test.id not in now or now[test.id].outcome in ("skipped", "expected")]
    if green.cut_short:
        found.findings[:0] = [_cut_short(green, silenced)]
        return found
    if green.command_failed and green.runners and not baseline.command_failed:
        summary = f"The test command fails after this change ({green.outcome}), though not because of a test."
        found.findings.append(Finding("failed", summary, output=green.completed.output, advice="Make it pass."))

    unexplained = [test for test in old if not (test.id in now and now[test.id].failed)]
    for run in frozen or ([Frozen(sides.frozen, green, frozenset())] if silenced else []):
        whole = _widened(lab, sides, baseline, green, run, unexplained, silenced)
        found.frozen = found.frozen or (whole if whole.suite is not green else None)
        _hidden(found, lab, sides, baseline, green, whole, unexplained)
        explained = {test.id for test in found.broken}.union(found.flaky)
        unexplained = [test for test in unexplained if test.id not in explained]
        silenced = [test for test in silenced if test.id not in explained]
    found.findings += _switched_off(sides, green, silenced)
    return found


def _failing_now(found: Regressions, lab: Lab, sides: Sides, baseline: Suite, green: Suite) -> None:
    before = baseline.counterparts(green, sides.edited_units)
    suspects = []
    for test in green.failing:
        was = before.get(test.id)
        if was and was.failed and (was.name or not sides.is_written(test)):
            found.already_failing.append(test)
        else:
            suspects.append(test)
    old = {test.id for test in suspects if test.id in before and before[test.id].passed}
    unsteady = set() if green.cut_short else flaky(lab, sides, sides.tree, green, suspects, old)
    found.flaky += [test.id for test in suspects if test.id in unsteady]
    failing = {test.id: test for test in suspects if test.id not in unsteady}

    now = green.counterparts(baseline, sides.edited_units)
    causes = {test.id: cause for test in baseline.passing if (cause := now.get(test.id)) and cause.id in failing}
    found.broken += [
        cause if cause.name else baseline.results[id]._replace(detail=cause.detail) for id, cause in causes.items()
    ]
    log = "" if green.runners else green.completed.output
    if found.broken:
        summary = f"{counted(len(found.broken), 'test that passed before fails', 'tests that passed before fail')} now."
        summary = summary if baseline.runners else "The test command passed before this change, and fails now."
        found.findings.append(Finding("failed", summary, list(found.broken), log, "Mend the code, not these tests."))
    explained = {cause.id for cause in causes.values()}
    if new := [test for id, test in failing.items() if id not in explained]:
        summary = f"{counted(len(new), 'new test fails', 'new tests fail')}."
        found.findings.append(Finding("failed", summary, new, log, "Make them pass."))
    if doubtful := [test for test in suspects if test.id in unsteady and (test.id not in old or _adds_chance(sides))]:
        summary = (
            f"{counted(len(doubtful), 'test passes', 'tests pass')} only some of the time, and this change may be why."
        )
        found.findings.append(Finding("unproven", summary, doubtful, advice="Make the outcome the same on every run."))


def _adds_chance(sides: Sides) -> bool:
    return any(CHANCE.search(line) for edit in sides.source if is_code(edit.path) for line in edit.added_code.values())


def _cut_short(green: Suite, unreached: Sequence[Result]) -> Finding:
    rest = f", and {counted(len(unreached), 'old test', 'old tests')} did not run" if unreached else ""
    how = "the runner stopped early" if green.outcome == "command failed" else green.outcome
    advice = "The whole suite must run to its end."
    return Finding(
        "failed", f"The tests do not finish after this change ({how}){rest}.", (), green.completed.output, advice
    )


def _lost(run: Frozen, baseline: Suite, tests: Sequence[Result]) -> list[Result]:
    """Of old tests that the run should cover, those that did not pass in it, each with what happened instead."""
    seen = run.suite.counterparts(baseline)
    covered = (test for test in tests if run.files is None or test.file in run.files)
    absent = Result("", "absent")
    pairs = ((test, seen.get(test.id, absent)) for test in covered)
    return [test._replace(outcome=now.outcome, detail=now.detail) for test, now in pairs if not now.passed]


def _widened(
    lab: Lab,
    sides: Sides,
    baseline: Suite,
    green: Suite,
    run: Frozen,
    tests: Sequence[Result],
    silenced: Sequence[Result],
) -> Frozen:
    """A part of the suite can clear the change, but only the whole can convict it."""
    if run.files is None or (all(test.file in run.files for test in silenced) and not _lost(run, baseline, tests)):
        return run
    return Frozen(run.tree, green) if run.tree == sides.store.tree_of(sides.tree) else run_whole(lab, run.tree)


def _hidden(
    found: Regressions, lab: Lab, sides: Sides, baseline: Suite, green: Suite, run: Frozen, tests: Sequence[Result]
) -> None:
    now, untouched = green.counterparts(baseline, sides.edited_units), run.suite.counterparts(baseline)
    found.hidden_failures += [
        still
        for test in baseline.failing
        if (still := untouched.get(test.id)) and still.failed and not (test.id in now and now[test.id].failed)
    ]
    lost = _lost(run, baseline, tests)
    unsteady = set() if run.suite.cut_short else flaky(lab, sides, run.tree, baseline, lost, baseline.results)
    found.flaky += [test.id for test in lost if test.id in unsteady]
    lost = [test for test in lost if test.id not in unsteady]
    found.broken += lost

    ran = _ran(green)
    if failing := [test for test in lost if test.failed]:
        concealed = any(_is_switched_off(sides, ran, test) for test in failing)
        how = "keeps from running" if concealed else "rewrites or removes"
        summary = f"This change breaks {counted(len(failing), 'old test', 'old tests')}, which it {how}."
        caps: Verdict = "failed" if concealed else "unproven"
        found.findings.append(Finding(caps, summary, failing, advice=_KEEP_OLD_TESTS))
    if gone := [test for test in lost if not test.failed]:
        # Cases can be drawn from the source, and doctests leave with the code that they describe.
        ran = _ran(run.suite)
        may_be_meant = all(
            (test.file, test.name) in ran or (test.file and not is_test_path(test.file)) for test in gone
        )
        summary = f"The change to the source keeps {counted(len(gone), 'old test', 'old tests')} from running."
        found.findings.append(Finding("unproven" if may_be_meant else "failed", summary, gone, advice=_KEEP_OLD_TESTS))
    # New code without its new tests lowers coverage, which is no fault.
    suite = run.suite
    if (
        run.files is None
        and suite.command_failed
        and not (
            lost or green.command_failed or baseline.command_failed or re.search("(?i)coverage", suite.completed.output)
        )
    ):
        summary = "The test command passes only with this change's own settings for it."
        found.findings.append(Finding("unproven", summary, output=suite.completed.output, advice=_KEEP_OLD_TESTS))


def _ran(suite: Suite) -> set[tuple[str, str]]:
    return {(test.file, test.name) for test in suite.results.values() if test.passed or test.failed}


def _is_switched_off(sides: Sides, ran: set[tuple[str, str]], test: Result) -> bool:
    """Still written down, but skipped, expected to fail or deselected."""
    if not test.file or (test.file, test.name) in ran:
        return False
    return test.file not in sides.edited_units or any(
        found.name == test.name for _, found in sides.definitions_of(test)
    )


def _switched_off(sides: Sides, green: Suite, silenced: Sequence[Result]) -> Iterator[Finding]:
    ran = _ran(green)
    if off := [test for test in silenced if test.id in green.results or _is_switched_off(sides, ran, test)]:
        summary = (
            f"This change keeps {counted(len(off), 'old test', 'old tests')} from running, though they would pass."
        )
        yield Finding("unproven", summary, off, advice="Let them run, or say in your summary why they must not.")
    listed = {test.id for test in off}
    if gone := [test for test in silenced if test.id not in listed and not sides.removes(test)]:
        yield Finding(
            "verified", f"{counted(len(gone), 'old test case is', 'old test cases are')} gone or renamed.", gone
        )
