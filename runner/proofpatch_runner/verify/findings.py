"""What each check concludes, and how those conclusions make a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from proofpatch_runner.verify.evidence import Concern, Verdict
from proofpatch_runner.verify.logs import shorten, telling_lines
from proofpatch_runner.verify.suite import Result

_GRAVEST_FIRST: tuple[Verdict, ...] = ("failed", "blocked", "unproven", "verified")
_CONCERN_CHARACTERS = 400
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
    question: str = ""
    """What a person must judge, if this leaves the change unproven."""
    path: str | None = None
    lines: tuple[int, int] | None = None

    def concern(self, verdict: Verdict, is_headline: bool) -> Concern | None:
        """None if the headline says it all."""
        question = f"Judge {self.question}." if self.question and verdict == "unproven" else ""
        has_particulars = self.tests or self.output.strip() or self.path
        if is_headline and not has_particulars:
            return Concern(text=question, caps=self.caps) if question else None
        entries = [_entry(test) for test in self.tests[:_EXPLAINED]]
        fitting = max(1, sum(length <= _CONCERN_CHARACTERS for length in accumulate(map(len, entries))))
        log = [
            f"- {code(line)}" for line in telling_lines(self.output, _CONCERN_CHARACTERS).split("\n") if line.strip()
        ]
        parts = [f"{self.summary} {question}".strip(), *entries[:fitting], *_more(self.tests, fitting), *log]
        return Concern(text="\n".join(parts), path=self.path, lines=self.lines, caps=self.caps)

    def feedback(self) -> str:
        if not self.advice:
            return ""
        place = ":".join(map(str, [self.path, *(self.lines or ())[:1]])) + ": " if self.path else ""
        named = [
            f"- {test.id}: {test.detail}".removesuffix(": ").replace("\n", "\n    ") for test in self.tests[:_EXPLAINED]
        ]
        parts = [place + self.summary, *named, *_more(self.tests, _EXPLAINED), self.output.strip(), self.advice]
        return "\n".join(filter(None, parts))


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _GRAVEST_FIRST.index(finding.caps))


def counted(number: int, one: str, several: str | None = None) -> str:
    """As in `2 tests` and `1 test fails`."""
    return f"{number:,} {one if number == 1 else several or f'{one}s'}"


def code(text: str) -> str:
    """A code span, which reports keep as it is."""
    return f"`{shorten(' '.join(text.split()), 200).replace('`', chr(39))}`"


def _entry(test: Result) -> str:
    said = test.detail.partition("\n")[0]
    return f"- {code(test.id)}: {code(said) if test.failed else said}" if said else f"- {code(test.id)}"


def _more(tests: Sequence[Result], shown: int) -> list[str]:
    return [f"- and {len(tests) - shown:,} more"] if len(tests) > shown else []
