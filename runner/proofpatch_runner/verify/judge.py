"""Runs the checks on a change and gives the verdict."""

from collections.abc import Sequence

from proofpatch_runner.environment.project import Project
from proofpatch_runner.verify.evidence import Baseline, Concern, Evidence


def baseline(project: Project) -> Baseline:
    raise NotImplementedError


def verify(project: Project, tree: str, goal: str = "", concerns: Sequence[Concern] = ()) -> Evidence:
    raise NotImplementedError
