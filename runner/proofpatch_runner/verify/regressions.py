"""What passed before the change and does not now, whether or not the change's own tests admit it."""

import re
from collections.abc import Sequence
from functools import cached_property

from proofpatch_runner.verify.evidence import Verdict
from proofpatch_runner.verify.findings import Finding, counted
from proofpatch_runner.verify.flakiness import CHANCE, flaky
from proofpatch_runner.verify.frozen import Frozen, run_whole
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.paths import is_code, is_test_path
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite

_KEEP_OLD_TESTS = "Old tests must pass as they were. If the task really changes this behaviour, say so in your summary."
_ASSERTION_LINE = re.compile(r"(?m)^\s*((?:assert|self\.assert|expect\(|with .*raises|t\.).*)")
_IS_IT_MEANT = "whether the behaviour that they checked is meant to change"


class Regressions:
    """Compares the green and frozen runs with the baseline, running tests again where that settles a doubt."""

    def __init__(self, lab: Lab, sides: Sides, baseline: Suite, green: Suite) -> None:
        self._lab, self._sides, self._baseline, self._green = lab, sides, baseline, green
        self._now = green.counterparts(baseline, sides.edited_units, sides.moved)
        self.findings: list[Finding] = []
        self.broken: list[Result] = []
        self.flaky: list[str] = []
        self.already_failing: list[Result] = []
        self.hidden_failures: list[Result] = []
        """Tests that failed before and would still, had the change left them alone."""
        self.frozen: Frozen | None = None

    def find(self, frozen: Sequence[Frozen]) -> None:
        green, baseline = self._green, self._baseline
        if green.cut_short:
            self._report_early_end()
        self._find_failing()
        if green.cut_short:
            return
        if green.command_failed and green.runners and not baseline.command_failed:
            summary = "The test command fails after this change, though not because of a test."
            self.findings.append(Finding("failed", summary, output=green.completed.output, advice="Make it pass."))
        nothing_yet = Frozen(self._sides.frozen, green, frozenset())
        for run in frozen or [nothing_yet]:
            if (whole := self._widened(run)) is not nothing_yet:
                self._find_hidden(whole)
        self._find_switched_off()

    def _report_early_end(self) -> None:
        green, unreached = self._green, len(self._silenced())
        how = "the runner stopped early" if green.outcome == "command failed" else green.outcome
        rest = f", and {counted(unreached, 'old test')} did not run" if unreached else ""
        summary, advice = f"The tests do not finish after this change ({how}){rest}.", "The suite must run to its end."
        self.findings.append(Finding("failed", summary, output=green.completed.output, advice=advice))

    def _find_failing(self) -> None:
        """Sorts the tests that fail in the green run."""
        green, sides = self._green, self._sides
        before = self._baseline.counterparts(green, sides.edited_units, sides.moved)
        suspects: list[Result] = []
        for test in green.failing:
            was = before.get(test.id)
            failed_before = was and was.failed and (was.name or not sides.is_written(test))
            (self.already_failing if failed_before else suspects).append(test)
        old = {test.id for test in suspects if test.id in before and before[test.id].passed}
        unsteady = set() if green.cut_short else flaky(self._lab, sides, sides.tree, green, suspects, old)
        self.flaky += unsteady
        self._report_failing({test.id: test for test in suspects if test.id not in unsteady})

        added = (line for edit in sides.source if is_code(edit.path) for line in edit.added_code.values())
        blameless = old if unsteady and not any(map(CHANCE.search, added)) else set()
        if doubtful := [test for test in suspects if test.id in unsteady - blameless]:
            summary = f"{counted(len(doubtful), 'test passes', 'tests pass')} only some of the time."
            advice, question = "Make the outcome the same on every run.", "whether this change is why"
            self.findings.append(Finding("unproven", summary, doubtful, advice=advice, question=question))

    def _report_failing(self, failing: dict[str, Result]) -> None:
        """A file that no longer loads breaks each of its old tests."""
        log = "" if self._green.runners else self._green.completed.output
        pairs = ((test, self._now.get(test.id)) for test in self._baseline.passing)
        causes = [(test, cause) for test, cause in pairs if cause and cause.id in failing]
        if broken := [cause if cause.name else cause._replace(id=test.id) for test, cause in causes]:
            tests = counted(len(broken), "test that passed before fails", "tests that passed before fail")
            summary = f"{tests} now." if self._baseline.runners else "The test command passed before, and fails now."
            self.findings.append(Finding("failed", summary, broken, log, "Mend the code, not these tests."))
            self.broken += broken
        explained = {cause.id for _, cause in causes}
        if new := [test for test in failing.values() if test.id not in explained]:
            summary = f"{counted(len(new), 'new test fails', 'new tests fail')}."
            if all(test.file and not test.name for test in new):
                summary = f"{counted(len(new), 'file or package', 'files or packages')} cannot be loaded."
            self.findings.append(Finding("failed", summary, new, log, "Make them pass."))

    def _widened(self, run: Frozen) -> Frozen:
        """A part of the suite can clear the change, but only the whole can convict it."""
        if run.files is None or (all(test.file in run.files for test in self._silenced()) and not self._lost(run)):
            return run
        is_green = run.tree == self._sides.tree
        return Frozen(run.tree, self._green) if is_green else run_whole(self._lab, run.tree)

    def _find_hidden(self, run: Frozen) -> None:
        """Sorts the old tests that do not pass untouched, though the green run shows no failure."""
        baseline, suite = self._baseline, run.suite
        self.frozen = self.frozen or (None if suite is self._green else run)
        untouched = suite.counterparts(baseline)
        unseen = (untouched.get(test.id) for test in baseline.failing if not self._fails_now(test))
        self.hidden_failures += [test for test in unseen if test and test.failed]
        self.hidden_failures += [
            test for test in untouched.values() if test.outcome == "expected" and self._asserts_otherwise(test)
        ]

        lost = self._lost(run)
        unsteady = (
            set() if suite.cut_short else flaky(self._lab, self._sides, run.tree, baseline, lost, baseline.results)
        )
        lost = [test for test in lost if test.id not in unsteady]
        self.flaky += unsteady
        self.broken += lost
        if failing := [test for test in lost if test.failed]:
            concealed = any(map(self._is_switched_off, failing))
            how = "keeps from running" if concealed else "rewrites or removes"
            summary = f"This change breaks {counted(len(failing), 'old test')}, which it {how}."
            self._about_old_tests("failed" if concealed else "unproven", summary, failing)
        if gone := [test for test in lost if not test.failed]:
            # Cases can be drawn from the source, and doctests leave with the code that they describe.
            ran = _ran(suite)
            may_be_meant = all((test.file, test.name) in ran or _is_in_source(test) for test in gone)
            summary = f"The change to the source keeps {counted(len(gone), 'old test')} from running."
            self._about_old_tests("unproven" if may_be_meant else "failed", summary, gone)
        # New code without its new tests lowers coverage, which is no fault.
        explained = lost or self._green.command_failed or baseline.command_failed
        if (
            run.files is None
            and suite.command_failed
            and not explained
            and "coverage" not in suite.completed.output.lower()
        ):
            summary = "The test command passes only with this change's own settings for it."
            log, question = suite.completed.output, "whether those settings should change"
            self.findings.append(Finding("unproven", summary, (), log, _KEEP_OLD_TESTS, question))

    def _about_old_tests(self, caps: Verdict, summary: str, tests: Sequence[Result]) -> None:
        self.findings.append(Finding(caps, summary, tests, advice=_KEEP_OLD_TESTS, question=_IS_IT_MEANT))

    def _find_switched_off(self) -> None:
        """Sorts the old tests that no longer run, though they would pass."""
        off, gone = list[Result](), list[Result]()
        for test in self._silenced():
            if test.id in self._now or self._is_switched_off(test):
                off.append(test)
            elif not self._sides.removes(test):
                gone.append(test)
        if off:
            summary = f"This change keeps {counted(len(off), 'old test')} from running."
            advice, question = "Let them run, or say in your summary why they must not.", "whether they may be left out"
            self.findings.append(Finding("unproven", summary, off, advice=advice, question=question))
        if gone:
            self.findings.append(
                Finding("verified", f"This change drops or renames {counted(len(gone), 'old case')}.", gone)
            )

    def _open(self) -> list[Result]:
        """Tests that passed before, and are not yet known to be broken or flaky."""
        settled = {test.id for test in self.broken}.union(self.flaky)
        old = (test for test in self._baseline.passing if test.name or not self._green.runners)
        return [test for test in old if test.id not in settled and not self._fails_now(test)]

    def _silenced(self) -> list[Result]:
        return [test for test in self._open() if test.id not in self._now or not self._now[test.id].passed]

    def _lost(self, run: Frozen) -> list[Result]:
        """Those that the run should cover and that did not pass in it, each with what happened instead."""
        seen, absent = run.suite.counterparts(self._baseline), Result("", "absent")
        pairs = (
            (test, seen.get(test.id, absent)) for test in self._open() if run.files is None or test.file in run.files
        )
        return [test._replace(outcome=now.outcome, detail=now.detail) for test, now in pairs if not now.passed]

    def _asserts_otherwise(self, test: Result) -> bool:
        """Whether it passes now, without an assertion that it had."""
        now = self._now.get(test.id)
        versions = self._sides.rewordings(now) if now and now.passed else []
        return any(line not in new for old, new in versions for line in _ASSERTION_LINE.findall(old))

    def _fails_now(self, test: Result) -> bool:
        return test.id in self._now and self._now[test.id].failed

    def _is_switched_off(self, test: Result) -> bool:
        """Still written down, but skipped, expected to fail or deselected."""
        if not test.file or (test.file, test.name) in self._ran_in_green:
            return False
        is_written = any(found.name == test.name for _, found in self._sides.definitions_of(test))
        return is_written or test.file not in self._sides.edited_units

    @cached_property
    def _ran_in_green(self) -> set[tuple[str, str]]:
        return _ran(self._green)


def _ran(suite: Suite) -> set[tuple[str, str]]:
    return {(test.file, test.name) for test in suite.results.values() if test.passed or test.failed}


def _is_in_source(test: Result) -> bool:
    return is_code(test.file) and not is_test_path(test.file)
