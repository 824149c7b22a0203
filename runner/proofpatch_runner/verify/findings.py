"""What each check concludes, and how those conclusions make a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from proofpatch_runner.verify.evidence import Concern, Verdict
from proofpatch_runner.verify.logs import shorten, telling_lines
from proofpatch_runner.verify.suite import Result

_GRAVEST_FIRST: tuple[Verdict, ...] = ("failed", "blocked", "unproven", "verified")
_CONCERN_CHARACTERS = 450
_EXPLAINED = 30


@dataclass(frozen=True)
class Finding:
    caps: Verdict
    summary: str
    """A sentence that can serve as the headline."""
    tests: Sequence[Result] = ()
    output: str = ""
    advice: str = ""
    """For the model. Without it, the finding is not the model's to mend."""
    path: str | None = None
    lines: tuple[int, int] | None = None

    @property
    def has_particulars(self) -> bool:
        """Whether it says more than a headline would."""
        return bool(self.tests or self.output or self.path) or self.caps == "verified"

    def concern(self) -> Concern:
        entries = [_entry(test, test.detail.partition("\n")[0]) for test in self.tests[:_EXPLAINED]]
        fitting = max(1, sum(length <= _CONCERN_CHARACTERS for length in accumulate(map(len, entries))))
        parts = [
            self.summary,
            *entries[:fitting],
            _more(self.tests, fitting),
            telling_lines(self.output.strip(), _CONCERN_CHARACTERS),
        ]
        return Concern(text="\n".join(filter(None, parts)), path=self.path, lines=self.lines, caps=self.caps)

    def feedback(self) -> str:
        if not self.advice:
            return ""
        place = f"{self.path}{f':{self.lines[0]}' if self.lines else ''}: " if self.path else ""
        named = [_entry(test, test.detail.replace("\n", "\n    ")) for test in self.tests[:_EXPLAINED]]
        return "\n".join(
            filter(None, [place + self.summary, *named, _more(self.tests, _EXPLAINED), self.output, self.advice])
        )


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _GRAVEST_FIRST.index(finding.caps))


def counted(number: int, one: str, several: str) -> str:
    """As in `1 test fails` and `2 tests fail`."""
    return f"{number:,} {one if number == 1 else several}"


def _entry(test: Result, detail: str) -> str:
    return f"{shorten(test.id)}: {detail}" if detail else shorten(test.id)


def _more(tests: Sequence[Result], shown: int) -> str:
    return f"and {len(tests) - shown:,} more" if len(tests) > shown else ""
