"""Runs' records under refs/proofpatch/: the pull request's link to the full trace, and the Action's memory."""

import logging
import re
import time
from contextlib import suppress

from proofpatch_bot.github.client import Refused
from proofpatch_bot.jobs.schedule import DAY
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.origin import Origin
from proofpatch_runner.bundle import pack_record, unpack_record
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.runs import AlreadyActive
from proofpatch_runner.record.state import RunState

log = logging.getLogger(__name__)

_PREFIX = "refs/proofpatch/runs/"
_NAME = re.compile(rf"{_PREFIX}(?P<subject>\d+)/(?P<started>\d+)-\w+")


def push_record(visit: Visit, state: RunState) -> str | None:
    """The address of the trace, or None if the record cannot be kept in the repository."""
    ref = f"{_PREFIX}{Origin.of(state).subject}/{int(state.events[0].at * 1000)}-{state.run_id}"
    try:
        commit = pack_record(visit.runs, state, visit.store, parent=visit.remote.tip(ref))
        visit.remote.push(commit, ref)
    except (Refused, Blocked) as error:
        log.warning("The record of %s was not pushed: %s", state.run_id, error)
        return None
    return f"{visit.repository.html_url}/blob/{commit}/trace.md"


def recall(visit: Visit, subject: int) -> None:
    """Fill an empty database with the subject's runs, and with the last day's others, which count against the caps."""
    wanted = sorted(
        (int(name["started"]), name["subject"], commit)
        for ref, commit in visit.remote.refs(f"{_PREFIX}*").items()
        if (name := _NAME.fullmatch(ref))
        and (int(name["subject"]) == subject or int(name["started"]) / 1000 > time.time() - DAY)
    )
    visit.remote.fetch(*(commit for *_, commit in wanted))
    for _, number, commit in wanted:
        with (
            suppress(AlreadyActive),
            visit.runs.take(unpack_record(visit.runs, visit.store, commit, number).run_id) as run,
        ):
            run.settle()  # the job that pushed the record has published it
