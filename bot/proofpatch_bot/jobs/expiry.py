"""Clears away old runs and orphaned sandboxes. What was pushed to a repository, the record included, stays."""

import logging
import shutil
import time

from proofpatch_bot.telemetry.pulls import pulls
from proofpatch_runner.record import tables
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.sandbox.choose import choose_backend

log = logging.getLogger(__name__)


def expire(runs: Runs, days: float) -> int:
    """Those that are over and were last touched so long ago. Returns how many there were."""
    before = time.time() - days * 24 * 3600
    old = runs.find(tables.runs.c.active.is_(None), tables.runs.c.updated_at < before, limit=None)
    for run in old:
        shutil.rmtree(runs.operator.home / "runs" / run.id, ignore_errors=True)
        runs.delete(run.id)
    with runs.engine.begin() as connection:  # or their merges would be set against costs that are gone
        connection.execute(pulls.delete().where(pulls.c.created_at < before))
    if old:
        log.info("Deleted %d old runs", len(old))
    return len(old)


def reap_sandboxes(runs: Runs) -> None:
    """Those of runs that nobody holds. A run that we do not know may be another installation's, on the same engine."""

    def is_over(run_id: str) -> bool:
        unheld = tables.runs.c.lease_owner.is_(None) | (tables.runs.c.lease_until < time.time())
        return bool(runs.find(tables.runs.c.id == run_id, unheld))

    if reaped := choose_backend(runs.operator).reap(is_over):
        log.warning("Removed %d orphaned containers", reaped)
