"""The measures over an installation's runs. The database adds them up; no journal is read."""

import time
from collections import Counter
from dataclasses import fields
from typing import get_args

import sqlalchemy as sql

from proofpatch_bot.inspection import figures
from proofpatch_bot.inspection.figures import Figure, Sections
from proofpatch_bot.telemetry.pulls import fates, pulls
from proofpatch_runner.record.events import Ending
from proofpatch_runner.record.measures import Measures, total
from proofpatch_runner.record.tables import runs

EVALUATION = "eval:"
"""Begins the repository's name in the runs of `proofpatch eval`, which are not real work."""
REAL = ~runs.c.repository.startswith(EVALUATION)


def statistics(engine: sql.Engine, repository: str | None = None, days: float | None = None) -> Sections:
    def chosen(table: sql.Table) -> list[sql.ColumnElement[bool]]:
        recent = [table.c.created_at > time.time() - days * 24 * 3600] if days else []
        return [*recent, *([sql.func.lower(table.c.repository) == repository.lower()] if repository else [])]

    on_github = sql.func.sum(runs.c.cost).filter(runs.c.subject.is_not(None))
    sums = [sql.func.sum(runs.c[field.name]) for field in fields(Measures)]
    query = sql.select(runs.c.mode, runs.c.status, sql.func.count(), on_github, *sums).where(REAL, *chosen(runs))
    with engine.connect() as connection:
        groups = connection.execute(query.group_by(runs.c.mode, runs.c.status)).all()
        pull_requests = fates(connection, *chosen(pulls))
    endings = {
        status: Measures(*numbers)
        for mode, status, _, _, *numbers in groups
        if mode == "change" and status in get_args(Ending)
    }
    changes = total(endings.values())
    costs = [cost for _, _, _, cost, *_ in groups if cost is not None]
    return {
        "Runs": [
            Figure("all", "All runs", "count", sum(count for _, _, count, *_ in groups)),
            Figure("changes", "Finished attempts at a change", "count", changes.runs),
        ],
        "Outcome": [
            *figures.verdicts(changes),
            *(
                Figure(ending, ending.capitalize(), "share", endings.get(ending, Measures()).runs, changes.runs)
                for ending in get_args(Ending)
                if ending != "verified"
            ),
        ],
        "Pull requests": _merging(pull_requests, costs),
        "Process": figures.process(changes),
        "Spending": figures.spending(changes),
    }


def _merging(fate: Counter[str], costs: list[float]) -> list[Figure]:
    return [
        Figure("open", "Still open", "count", fate["open"]),
        Figure("merge_rate", "Merged, of those closed", "share", fate["merged"], fate["merged"] + fate["closed"]),
        Figure("cost_per_merge", "Cost per merged pull request", "dollars", sum(costs), fate["merged"] * bool(costs)),
    ]
