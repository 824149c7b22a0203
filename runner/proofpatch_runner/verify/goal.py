"""Which of the tests that were already failing are the task's own."""

import re
from collections.abc import Sequence

from proofpatch_runner.verify.outline import words
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result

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
_MOST_READ = 200


def named_in(goal: str, failing: Sequence[Result]) -> list[Result]:
    text = _asked(goal)
    mentioned = words(text)

    def is_named(test: Result) -> bool:
        if test.name.isidentifier():
            return test.name in mentioned and test.name.lower().startswith("test") and len(test.name) > len("test")
        return bool(test.file) and (test.id in text or (" " in test.name and test.name in text))

    return [test for test in failing if is_named(test)]


def the_tasks_own(goal: str, sides: Sides, failing: Sequence[Result]) -> list[Result]:
    """The goal names them or says that tests fail, or they call a function that the change edits."""
    text = _asked(goal)
    if _TESTS_FAIL.search(text):
        return list(failing)
    named = {test.id for test in named_in(goal, failing)}
    in_file = {test.id for test in failing if "." in (file := test.file.rpartition("/")[2])[1:] and file in text}
    calling = {test.id for test in failing[:_MOST_READ] if sides.exercises_the_change(test)}
    return [test for test in failing if test.id in named | in_file | calling]


def _asked(goal: str) -> str:
    return "\n".join(sentence for sentence in re.split(r"(?<=[.!?])\s|\n", goal) if not _SETS_ASIDE.search(sentence))
