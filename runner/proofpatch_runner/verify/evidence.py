"""What verification found. Plain data: the journal stores it and every report is made from it."""

from typing import Literal

from pydantic import BaseModel

from proofpatch_runner.sandbox.output import Completed

Verdict = Literal["verified", "unproven", "failed", "blocked"]
EXIT_CODES: dict[Verdict, int] = {"verified": 0, "unproven": 1, "failed": 1, "blocked": 2}


class Concern(BaseModel, frozen=True):
    """Something that a reviewer should look at first."""

    text: str
    path: str | None = None
    lines: tuple[int, int] | None = None
    """First and last line, in the changed file."""
    caps: Verdict = "verified"
    """The best verdict that is possible beside it."""


class Check(BaseModel, frozen=True):
    """One row of the evidence table."""

    name: str
    before: str
    after: str


class CheckRun(BaseModel, frozen=True):
    """A command that verification ran. Its output is cut to the telling lines."""

    stage: str
    """baseline, red, green, frozen, lint and so on."""
    outcome: str
    completed: Completed


class Baseline(BaseModel, frozen=True):
    """How the suite stands before any change, in short."""

    outcome: str
    passed: int = 0
    skipped: int = 0
    """Or expected to fail."""
    failing: dict[str, str] = {}
    """Each failing test's id, with its assertion."""
    runs: tuple[CheckRun, ...] = ()


class Evidence(BaseModel, frozen=True):
    verdict: Verdict
    tree: str
    headline: str
    """Follows the verdict, as in: 2 tests fail before this change and pass after it. 657 others still pass."""
    concerns: tuple[Concern, ...] = ()
    checks: tuple[Check, ...] = ()
    fail_to_pass: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    already_failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()
    runs: tuple[CheckRun, ...] = ()
    feedback: str = ""
    """For the model: what to mend, with names and assertions. Empty when nothing that it could do would help."""
