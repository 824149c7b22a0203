"""Keeps a run's one status comment current, within GitHub's limits on writes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from proofpatch_bot.github.client import Outage, Refused
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.origin import Origin
from proofpatch_bot.teammate.starting import has_status_comment
from proofpatch_runner.record.events import Planned
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.report.render import progress

# An installation may make 500 writes an hour, for all its runs together.
NEWS_SECONDS = 10
SPEND_SECONDS = 120


@contextmanager
def showing_progress(visit: Visit, journal: Journal) -> Iterator[None]:
    """Edits come from a thread of their own, so that a slow GitHub never holds the run up."""
    state, trigger, done = journal.state, Origin.of(journal.state).trigger, threading.Event()
    if not has_status_comment(trigger):
        yield
        return

    def edit_until_done() -> None:
        shown, shown_at, wait = None, 0.0, 1
        while not done.wait(wait):
            news, wait = (state.status, state.latest(Planned)), NEWS_SECONDS
            if news != shown or time.monotonic() > shown_at + SPEND_SECONDS:
                with suppress(Outage, Refused):
                    visit.api.say(trigger.number, state.run_id, progress(state))
                    shown, shown_at = news, time.monotonic()

    editor = threading.Thread(target=edit_until_done, daemon=True)
    editor.start()
    try:
        yield
    finally:
        done.set()
        editor.join()
