"""Which run goes next, and whether a repository may have another."""

import time

import sqlalchemy as sql

from proofpatch_bot.settings import BotSettings
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.tables import runs as table

HOUR, DAY = 3600, 24 * 3600

# Runs of the command line can share the database. They have no subject.
_FROM_GITHUB = table.c.subject.is_not(None)


def due_runs(runs: Runs, limit: int = 10) -> list[str]:
    """Those of the repository with the fewest at work come first, so that no repository starves the others."""
    now, other = time.time(), table.alias()
    at_work = sql.select(sql.func.count()).where(
        other.c.repository == table.c.repository, other.c.due, other.c.lease_until > now
    )
    query = sql.select(table.c.id).where(_FROM_GITHUB, table.c.due, table.c.lease_until <= now)
    with runs.engine.connect() as connection:
        return list(connection.scalars(query.order_by(at_work.scalar_subquery(), table.c.updated_at).limit(limit)))


def is_due(runs: Runs, run_id: str) -> bool:
    return bool(runs.find(table.c.id == run_id, table.c.due))


def count_unfinished(runs: Runs) -> int:
    """Queued, postponed or at work. A run that waits for a person is not among them."""
    return len(runs.find(_FROM_GITHUB, table.c.due, limit=None))


def cap_reached(runs: Runs, settings: BotSettings, repository: str, subject: str, *, spends: bool) -> str | None:
    """The cap that forbids another run, in words."""
    today = runs.find(table.c.repository == repository, table.c.created_at > time.time() - DAY, limit=None)
    this_hour = [run for run in today if run.created_at > time.time() - HOUR]
    if sum(run.subject == subject for run in this_hour) >= settings.hourly_runs_per_issue:
        return f"{settings.hourly_runs_per_issue} runs an hour for one issue (`PROOFPATCH_HOURLY_RUNS_PER_ISSUE`)"
    if len(this_hour) >= settings.hourly_runs:
        return f"{settings.hourly_runs} runs an hour for this repository (`PROOFPATCH_HOURLY_RUNS`)"
    if spends and sum(run.cost or 0 for run in today) >= settings.daily_cost:
        return f"${settings.daily_cost:.2f} in 24 hours for this repository (`PROOFPATCH_DAILY_COST`)"
    return None
