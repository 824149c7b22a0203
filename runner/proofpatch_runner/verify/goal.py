"""Whether the tests show that the change does its job, and which of the failing ones are the task's own."""

import re
from collections.abc import Iterator, Sequence

from proofpatch_runner.verify.findings import Finding, counted
from proofpatch_runner.verify.obstacles import BY_READING
from proofpatch_runner.verify.outline import words
from proofpatch_runner.verify.proof import Proof
from proofpatch_runner.verify.regressions import Regressions
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite

_TESTS_FAIL = re.compile(
    r"""(?ix) \b(tests?|specs?|suite|CI|pytest)\s+
                ((is|are|was|were|now|still|currently|all|keeps?|started|have|has|been)\s+)*
                (fail|broken|red\b|(do|does)(\ not|n['’]t)\ pass|no\ longer\ pass|not\ passing)
            | \b(failing|broken|red)\s+(\w+\s+)?(tests?|specs?|suite|CI)\b | \btest\ failures?\b
            | \b(make|get)\b.{0,30}\b(tests?|suite|CI)\b.{0,10}\b(pass|green) | \bfix\ (the\ )?(tests?|suite|CI)\b"""  # noqa: RUF001
)
_SETS_ASIDE = re.compile(
    r"(?i)\b(unrelated|ignore|out of scope|leave|known|flaky|no tests?|(add|writ|includ)\w* (a|some|one)\b)"
)
_FAULT_OF_THE_TEST = ("NameError", "ImportError", "ModuleNotFoundError", "SyntaxError", "ReferenceError", "fixture ")
_MOST_READ = 200


def shortfalls(goal: str, sides: Sides, green: Suite, proof: Proof, regressions: Regressions) -> Iterator[Finding]:
    unmended = [*regressions.already_failing, *regressions.hidden_failures]
    if proof.tests:
        # An expectation that was rewritten to fit the change proves nothing about the task.
        proving = {test.id for test in proof.tests}
        hidden = _the_tasks_own(goal, sides, regressions.hidden_failures)
        hidden += [test for test in regressions.hidden_failures if test.id in proving]
        rewritten = [test for test in hidden if not test.detail.startswith(_FAULT_OF_THE_TEST)]
        if left := list({test.id: test for test in (*_named_in(goal, unmended), *rewritten)}.values()):
            summary = f"{counted(len(left), 'test')} that the task is about would still fail as first written."
            advice = "Make them pass as they were, or say in your summary why not."
            yield Finding("unproven", summary, left, advice=advice, question="whether the test or the change is wrong")
    elif own := _the_tasks_own(goal, sides, unmended):
        tests = counted(len(own), "test that still fails", "tests that still fail")
        untouched = "" if all(test in regressions.already_failing for test in own) else " as first written"
        summary = f"The task is about {tests}{untouched}." if green.runners else "The test command still fails."
        yield Finding("failed", summary, own, advice="Make them pass as they were, by mending the code.")
    elif proof.empty:
        summary = "The only tests that go from failing to passing show nothing about the change."
        advice = "Assert what the code returns or does."
        yield Finding("unproven", summary, proof.empty, advice=advice, question=BY_READING)
    elif sides.source or not any(finding.caps == "failed" for finding in regressions.findings):
        summary = "No test fails before this change and passes after it."
        summary += " The test command fails both before and after." if not green.runners and green.failing else ""
        advice = "Add a test that fails without your change, in a place where the test command runs it."
        yield Finding("unproven", summary, advice=advice if sides.source else "", question=BY_READING)


def _named_in(goal: str, failing: Sequence[Result]) -> list[Result]:
    text = _asked(goal)
    mentioned = words(text)

    def is_named(test: Result) -> bool:
        if test.name.isidentifier():
            return test.name in mentioned and test.name.lower().startswith("test") and len(test.name) > len("test")
        return bool(test.file) and (test.id in text or (" " in test.name and test.name in text))

    return [test for test in failing if is_named(test)]


def _the_tasks_own(goal: str, sides: Sides, failing: Sequence[Result]) -> list[Result]:
    """The goal names them or says that tests fail, or they call a function that the change edits."""
    text = _asked(goal)
    if _TESTS_FAIL.search(text):
        return list(failing)
    named = {test.id for test in _named_in(goal, failing)}
    in_file = {test.id for test in failing if "." in (file := test.file.rpartition("/")[2])[1:] and file in text}
    calling = {test.id for test in failing[:_MOST_READ] if sides.exercises_the_change(test)}
    return [test for test in failing if test.id in named | in_file | calling]


def _asked(goal: str) -> str:
    return "\n".join(sentence for sentence in re.split(r"(?<=[.!?])\s|\n", goal) if not _SETS_ASIDE.search(sentence))
