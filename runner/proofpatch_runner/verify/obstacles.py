"""What keeps the tests from running, and whose fault it is."""

from dataclasses import replace

from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.environment.project import Project
from proofpatch_runner.errors import Blocked
from proofpatch_runner.verify.evidence import CheckRun, Verdict
from proofpatch_runner.verify.findings import Finding, code
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.logs import telling_lines
from proofpatch_runner.verify.outcome import CANNOT_RUN, classify
from proofpatch_runner.verify.paths import is_code, is_test_file
from proofpatch_runner.verify.suite import LOG_BUDGET, Suite

BY_READING = "by reading whether the change does what was asked, since no test shows it"
NO_COMMAND = Finding(
    "unproven", "No test command is known, so no test ran. Set `test` in .github/proofpatch.yml.", question=BY_READING
)


def blocked(lab: Lab, error: Blocked) -> Finding:
    cause, _, output = str(error).partition("\n")
    if isinstance(error, SetupFailed):
        _record(lab, error)
    return Finding("blocked", f"The checks could not run. {cause}", output=telling_lines(output, LOG_BUDGET))


def broken_setup(lab: Lab, error: SetupFailed) -> Finding:
    summary, advice = (
        "Set-up works before this change, and fails after it.",
        f"Make {code(error.step.command)} succeed.",
    )
    return Finding("failed", summary, output=_record(lab, error), advice=advice)


def in_the_way(project: Project, baseline: Suite, green: Suite) -> Finding | None:
    """Something that stops the tests with the change and without it."""
    if green.outcome == baseline.outcome == "no tests collected":
        has_tests = any(is_test_file(path) and is_code(path) for path in project.store.entries(project.base))
        caps: Verdict = "blocked" if has_tests or project.settings.test else "unproven"
        advice = "Add a test that fails without your change, in a place where the test command finds it."
        return Finding(caps, "The test command finds no tests.", advice=advice, question=BY_READING)
    same_failure = not green.passing and not baseline.passing and green.outcome == baseline.outcome
    nothing_loads = green.runners and green.failing and not any(test.name for test in green.results.values())
    if (same_failure and (green.outcome in CANNOT_RUN or nothing_loads)) or (green.cut_short and baseline.cut_short):
        summary = f"The tests cannot run here, with or without this change ({green.outcome})."
        return Finding("blocked", summary, green.failing, "" if green.failing else green.completed.output)
    return None


def _record(lab: Lab, error: SetupFailed) -> str:
    step = replace(error.step, output=telling_lines(error.step.output, LOG_BUDGET))
    lab.runs.append(CheckRun(stage="set-up", outcome=classify(error.step), completed=step))
    return step.output
