"""An evaluation's results, kept in one file that is rewritten after each task."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from proofpatch_bot.evaluation.grading import Grade
from proofpatch_bot.inspection import figures
from proofpatch_bot.inspection.figures import Figure, Sections
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.measures import Measures, total
from proofpatch_runner.record.state import Status

SUFFIX = ".results.json"


class Result(BaseModel, frozen=True):
    task: str
    title: str
    version: str
    run_id: str | None = None
    state: Status | None = None
    """None until the run is over."""
    measures: Measures = Measures()
    patch: str = ""
    """The change, without what it does to tests."""
    strays: list[str] = []
    """Files that it changes and the reference fix does not, tests apart."""
    grade: Grade | None = None
    resolved_at_once: bool = False
    problem: str = ""
    """Why there is no grade."""
    unsound: bool = False

    @property
    def outcome(self) -> str:
        if self.grade:
            return "resolved" if self.grade.resolved else "unresolved"
        return "ungraded" if self.state else "unsound" if self.unsound else "not run"


class Evaluation(BaseModel):
    name: str
    model: str
    source: str
    results: dict[str, Result] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise Blocked(f"{path} does not hold the results of an evaluation. Move it away.") from None

    def write(self, path: Path) -> None:
        partial = path.with_suffix(".part")
        partial.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        partial.replace(path)

    @property
    def sections(self) -> Sections:
        ran = [result for result in self.results.values() if result.state]
        graded = [(result, result.grade) for result in ran if result.grade]
        measures, resolved = total(result.measures for result in ran), sum(grade.resolved for _, grade in graded)
        verified = [grade.resolved for result, grade in graded if result.state == "verified"]
        at_once = sum(result.resolved_at_once for result, _ in graded)
        passing, required = sum(grade.passing for _, grade in graded), sum(grade.required for _, grade in graded)
        strays = sum(len(result.strays) for result, _ in graded)
        spent = total(result.measures for result, _ in graded)
        return {
            "Tasks": [
                Figure("graded", "Graded", "count", len(graded)),
                Figure("not_graded", "Not graded", "count", len(self.results) - len(graded)),
            ],
            "Outcome": [
                Figure("resolved", "Resolved", "share", resolved, len(graded)),
                Figure("resolved_at_first_attempt", "Resolved at first attempt", "share", at_once, len(graded)),
                Figure("tests_passing", "Tests passing", "share", passing, required),
                *figures.verdicts(measures),
                Figure("verified_and_resolved", "Resolved, of those verified", "share", sum(verified), len(verified)),
            ],
            "Process": [
                *figures.process(measures),
                Figure("files_outside_fix", "Files outside the reference fix per run", "mean", strays, len(graded)),
            ],
            "Spending": [
                *figures.spending(measures),
                Figure(
                    "cost_per_resolved", "Cost per resolved task", "dollars", spent.dollars, spent.priced and resolved
                ),
            ],
        }
