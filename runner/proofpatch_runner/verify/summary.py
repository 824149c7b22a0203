"""Puts what the checks found into the words and rows of the evidence."""

from collections.abc import Iterator, Sequence

from proofpatch_runner.verify.evidence import Check
from proofpatch_runner.verify.findings import Finding, counted
from proofpatch_runner.verify.goal import named_in, the_tasks_own
from proofpatch_runner.verify.proof import Proof
from proofpatch_runner.verify.regressions import Regressions
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Suite

_ROWS = 20
COARSE = "The test command gave only an exit code, so this evidence is coarser: it cannot tell one test from another."


def of_proof(goal: str, sides: Sides, green: Suite, proof: Proof, found: Regressions) -> Iterator[Finding]:
    """What is lacking for the tests to show that the change does its job."""
    unmended = [*found.already_failing, *found.hidden_failures]
    if proof.tests:
        # An expectation that was rewritten to fit the change proves nothing about the task.
        rewritten = [
            test for test in the_tasks_own(goal, sides, found.hidden_failures) if _is_an_expectation(test.detail)
        ]
        if left := list({test.id: test for test in (*named_in(goal, unmended), *rewritten)}.values()):
            summary = f"{counted(len(left), 'test', 'tests')} that the task is about would still fail as first written."
            yield Finding(
                "unproven", summary, left, advice="Make them pass as they were, or say in your summary why not."
            )
    elif own := the_tasks_own(goal, sides, unmended):
        summary = f"The task is about {counted(len(own), 'test that still fails', 'tests that still fail')}."
        summary = summary if green.runners else "The test command still fails."
        yield Finding("failed", summary, own, advice="Make them pass as they were, by mending the code.")
    elif proof.empty:
        summary = "The only tests that go from failing to passing show nothing about the change."
        yield Finding("unproven", summary, proof.empty, advice="Assert what the code returns or does.")
    else:
        summary = "No test fails before this change and passes after it."
        summary += " The test command fails both before and after." if not green.runners and green.failing else ""
        advice = "Add a test that fails without your change, in a place where the test command runs it."
        yield Finding("unproven", summary, advice=advice if sides.source else "")


def _is_an_expectation(detail: str) -> bool:
    return not detail.startswith(
        ("NameError", "ImportError", "ModuleNotFound", "SyntaxError", "ReferenceError", "fixture ")
    )


def headline(green: Suite, proof: Proof, findings: Sequence[Finding]) -> str:
    """`findings` has the gravest first."""
    others = len(green.passing) - len(proof.tests)
    if findings and findings[0].caps != "verified":
        calm = findings[0].caps == "unproven" and green.runners and not proof.tests and not green.failing and others
        return findings[0].summary + (f" {counted(others, 'test passes', 'tests pass')}." if calm else "")
    if not green.runners:
        return f"The test command fails before this change and passes after it. {COARSE}"
    shown = counted(
        len(proof.tests), "test fails before this change and passes", "tests fail before this change and pass"
    )
    return f"{shown} after it." + (f" {counted(others, 'other still passes', 'others still pass')}." if others else "")


def rows(baseline: Suite, green: Suite, proof: Proof, found: Regressions) -> Iterator[Check]:
    for test in proof.tests[:_ROWS]:
        yield Check(name=test.id, before=_failure(test.detail), after="passed")
    for test in found.broken[:_ROWS]:
        after = _failure(test.detail) if test.failed else "did not run"
        yield Check(name=test.id, before="passed", after=after)
    if green.runners or baseline.runners:
        yield Check(name=f"Whole suite: {green.completed.command}", before=_tally(baseline), after=_tally(green))
    elif not proof.tests and not found.broken:
        yield Check(name=green.completed.command, before=baseline.outcome, after=green.outcome)
    if found.frozen:
        scope = "The old tests, untouched" if found.frozen.files is None else "The edited test files, as they were"
        yield Check(name=scope, before="", after=_tally(found.frozen.suite))


def not_run(baseline: Suite, green: Suite, sides: Sides) -> Iterator[str]:
    if unloaded := [test.id for test in green.failing if test.file and not test.name]:
        yield f"the tests in {', '.join(unloaded[:_ROWS])} (could not be loaded)"
    if skipped := [test for test in green.results.values() if test.outcome == "skipped"]:
        new = [test.id for test in skipped if test.id not in baseline.results and sides.is_written(test)]
        yield counted(len(skipped), "skipped test", "skipped tests") + (
            f", among them {', '.join(new[:_ROWS])}" if new else ""
        )
    if green.command_failed and baseline.command_failed and green.runners:
        yield "the rest of the test command, which fails with or without this change"
    if green.results and not green.runners:
        yield "results test by test (the command gave only an exit code, so the evidence is coarser)"
    if green.passing and not any(test.failed for test in green.planted):
        yield "a planted test that must fail"


def _failure(detail: str) -> str:
    return f"failed: {' '.join(detail.split(chr(10))[:3]).strip()}".removesuffix(": ")


def _tally(suite: Suite) -> str:
    if not suite.runners or not any(test.name for test in suite.results.values()):
        return suite.outcome
    skipped = len(suite.results) - len(suite.passing) - len(suite.failing)
    counts = {"passed": len(suite.passing), "failed": len(suite.failing), "skipped": skipped}
    text = ", ".join(f"{number:,} {word}" for word, number in counts.items() if number)
    return text if suite.outcome in ("passed", "test failed") else f"{text} ({suite.outcome})"
