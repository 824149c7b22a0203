"""The long work: take a run up, advance it and publish it. Whatever goes wrong, somebody is told."""

import logging
import threading
import time
from contextlib import suppress

import sqlalchemy as sql

from proofpatch_bot.github.client import Outage, Refused
from proofpatch_bot.jobs.schedule import due_runs
from proofpatch_bot.teammate import branches, wording
from proofpatch_bot.teammate.bot import Bot, Visit
from proofpatch_bot.teammate.origin import Origin, outcome_key
from proofpatch_bot.teammate.patience import GIVE_UP_SECONDS, MOST_ATTEMPTS, MOST_FAILURES, pause
from proofpatch_bot.teammate.publishing import publish
from proofpatch_bot.teammate.status import showing_progress
from proofpatch_bot.telemetry.logs import logged
from proofpatch_bot.telemetry.traces import traced
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.events import Ended, Event, Noted
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.record.lease import Lease, LeaseLost
from proofpatch_runner.run import advance

log = logging.getLogger(__name__)


class HandBack(SystemExit):
    """Unwinds a run between two records, closing its sandboxes, so that another worker can resume it."""


class Shift:
    """One process's work on runs, until it is told to close."""

    def __init__(self, bot: Bot) -> None:
        self.closing = threading.Event()
        self._bot = bot
        self._leases: set[Lease] = set()

    def work_next(self) -> bool:
        """Bring one run to rest, or hand it back. False if none is due."""
        for run_id in due_runs(self._bot.runs):
            with suppress(LeaseLost), self._bot.runs.take(run_id) as journal, logged(journal), traced(journal):
                journal.listeners.append(self._hand_back_if_closing)
                self._leases.add(journal.lease)
                try:
                    _attempt(self._bot.visit(Origin.of(journal.state).trigger), journal)
                except HandBack:
                    journal.lease.postpone(0)
                finally:
                    self._leases.discard(journal.lease)
                return True
        return False

    def close(self, grace_seconds: float) -> None:
        """Runs that do not reach their next record in time lose their leases, and so can write no more."""
        self.closing.set()
        deadline = time.monotonic() + grace_seconds
        while self._leases and time.monotonic() < deadline:
            time.sleep(0.05)
        for lease in list(self._leases):
            lease.postpone(0)

    def _hand_back_if_closing(self, event: Event) -> None:
        if self.closing.is_set() and not isinstance(event, Ended | Noted):  # publishing takes only a moment
            raise HandBack


def _attempt(visit: Visit, journal: Journal) -> None:
    state = journal.state
    try:
        _work_or_explain(visit, journal)
    except Outage as outage:
        log.warning("Putting off run %s: %s", state.run_id, outage)
        idle = time.time() - state.events[-1].at
        if idle < GIVE_UP_SECONDS or state.waiting:
            journal.lease.postpone(pause(idle, outage.retry_after))
        else:
            _end(journal, f"GitHub was out of reach for a day: {outage}")
            journal.settle()


def _work_or_explain(visit: Visit, journal: Journal) -> None:
    run_id = journal.state.run_id
    if journal.lease.attempts > MOST_ATTEMPTS:
        return _give_up(visit, journal, wording.broke(run_id))
    try:
        _work(visit, journal)
    except (Outage, LeaseLost, sql.exc.OperationalError, sql.exc.InterfaceError):
        raise
    except (Blocked, Refused, OSError) as error:
        _give_up(visit, journal, visit.runs.redactor.redact(wording.cause(error)))
    except Exception:
        log.exception("Run %s failed", run_id)
        if journal.lease.attempts >= MOST_FAILURES:
            _give_up(visit, journal, wording.broke(run_id))


def _work(visit: Visit, journal: Journal) -> None:
    branches.restore(visit, journal.state)
    while True:
        with showing_progress(visit, journal):
            advance(journal, visit.settings)
        publish(visit, journal)
        if journal.settle():
            log.info("Run %s in %s is %s", journal.state.run_id, visit.api.name, journal.state.status)
            return


def _give_up(visit: Visit, journal: Journal, why: str) -> None:
    """Needs nothing but a comment, since anything else may be what is broken."""
    state, number = journal.state, Origin.of(journal.state).trigger.number
    log.error("Giving up on run %s: %s", state.run_id, why)
    journal.listen()
    _end(journal, why)
    with suppress(Refused):
        visit.api.say(number, state.run_id, wording.GAVE_UP)
        visit.api.say(number, outcome_key(state), wording.undelivered(why))
    journal.settle()


def _end(journal: Journal, reason: str) -> None:
    if not journal.state.ended:
        journal.append(Ended(state="blocked", reason=reason))
