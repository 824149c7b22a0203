"""Finds the tests that fail before the change and pass after it, and sets aside those that show nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from proofpatch_runner.verify.flakiness import maybe_lucky
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.outline import words
from proofpatch_runner.verify.red import Trial, run_trial
from proofpatch_runner.verify.runners.runner import Selection
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.substance import Examiner
from proofpatch_runner.verify.suite import Result, Suite, selection_of


@dataclass
class Proof:
    tests: list[Result] = field(default_factory=list)
    """Each with the assertion that failed before."""
    empty: list[Result] = field(default_factory=list)
    """They go from red to green, but show nothing. Each says why."""
    flaky: list[str] = field(default_factory=list)
    runs_alone: bool = False

    @property
    def selection(self) -> Selection | None:
        return selection_of(self.tests) if self.runs_alone else None


def prove(lab: Lab, sides: Sides, baseline: Suite, green: Suite, first: Trial | None) -> Proof:
    runner_fell_silent = baseline.runners and baseline.passing and not green.runners
    if not sides.source or green.cut_short or runner_fell_silent:
        return Proof()
    before = baseline.counterparts(green, sides.edited_units, sides.moved)
    failures, runs_alone = _red_results(lab, sides, baseline, green, before, first)
    proof, examiner = Proof(runs_alone=runs_alone), Examiner(sides)
    for id, failure in failures.items():
        test = green.results[id]
        is_old = bool(test.name) and id in before and before[id].passed and not examiner.asks_more(test)
        if is_old and (not failure.name or examiner.novel & words(failure.detail)):
            continue  # it only shares a file or a fixture with something new, or calls old code by a new name
        if objection := examiner.objection(test, failure):
            proof.empty.append(test._replace(detail=objection))
        else:
            proof.tests.append(test._replace(detail=failure.detail))

    doubtful, effort = maybe_lucky(sides, proof.tests)
    for _ in effort():
        if doubtful := [test for test in doubtful if test.id not in proof.flaky]:
            again = run_trial(lab, sides, baseline, selection_of(doubtful) if runs_alone else None).failures(green)
            proof.flaky += [test.id for test in doubtful if test.id not in again]
    proof.tests = [test for test in proof.tests if test.id not in proof.flaky]
    if not (sides.support or sides.mixed):
        untouched = (test for test in green.passing if test.id in before and test.file not in sides.edited_units)
        mended = (test.id for test in untouched if before[test.id].failed and before[test.id].name)
        proof.flaky += [id for id in mended if id not in failures]
    return proof


def _red_results(
    lab: Lab, sides: Sides, baseline: Suite, green: Suite, before: Mapping[str, Result], first: Trial | None
) -> tuple[dict[str, Result], bool]:
    """Widens the trial until it covers every test that newly passes. Also says whether they could run alone."""
    untried = {test.id: test for test in green.passing if test.id not in before or not before[test.id].passed}
    failures: dict[str, Result] = {}

    def learn(trial: Trial) -> None:
        failures.update(trial.failures(green))
        for id in trial.passing(green):
            untried.pop(id, None)

    if first:
        learn(first)
        if first.is_whole:
            return failures, False
    if green.probed and (selection := selection_of(untried.values())):
        learn(run_trial(lab, sides, baseline, selection))
    runs_alone = green.probed and not untried
    new_data_may_tell = not failures and (sides.support or sides.mixed)
    if untried or new_data_may_tell:
        learn(run_trial(lab, sides, baseline, None))
    return failures, runs_alone
