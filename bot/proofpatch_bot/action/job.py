"""One workflow event through the service's own code, with a database that lasts for the job."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from proofpatch_bot.github.client import Outage, Refused
from proofpatch_bot.jobs.schedule import count_unfinished, due_runs
from proofpatch_bot.teammate import records, wording
from proofpatch_bot.teammate.bot import Bot, Visit
from proofpatch_bot.teammate.branches import subject_of
from proofpatch_bot.teammate.dispatch import dispatch_next, receipt_key
from proofpatch_bot.teammate.working import Shift
from proofpatch_bot.triggers import events
from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.record.events import Ended
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.tables import runs

log = logging.getLogger(__name__)

LISTEN_SECONDS = 10


def handle(bot: Bot, trigger: Trigger) -> RunState | None:
    """Returns the last run that this job worked on."""
    visit = bot.visit(trigger)
    if trigger.comment and _was_dealt_with(visit, trigger):
        log.info("An earlier job has dealt with this comment.")
        return None
    if not trigger.gate:
        records.recall(visit, subject_of(visit.api.pull(trigger.number)) if trigger.on_pull else trigger.number)
    began = time.time()
    bot.deliveries.add(trigger)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _listening(visit, trigger):
            _drain(bot)
        _drain(bot)
    except KeyboardInterrupt:
        _save_cancelled(bot)
    worked_on = bot.runs.find(runs.c.updated_at >= began)
    return bot.runs.read(worked_on[0].id) if worked_on else None


def _was_dealt_with(visit: Visit, trigger: Trigger) -> bool:
    reply = visit.api.find_comment(trigger.number, trigger.id)
    answered = reply and not reply.body.endswith((wording.QUEUED, wording.BEHIND))
    return bool(answered or visit.api.find_comment(trigger.number, receipt_key(trigger)))


def _drain(bot: Bot) -> None:
    shift = Shift(bot)
    while bot.deliveries.count_pending() or count_unfinished(bot.runs):
        if not (dispatch_next(bot) or shift.work_next()):
            time.sleep(0.2)


def _save_cancelled(bot: Bot) -> None:
    """The runner leaves ten seconds, which is enough to push the record that `/agent retry` continues from."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for run_id in due_runs(bot.runs):
        if not bot.runs.read(run_id).ended:
            with bot.runs.take(run_id) as journal:
                journal.append(Ended(state="stopped", reason=wording.CANCELLED, withdrawn=True))
        Shift(bot).work_next()


@contextmanager
def _listening(visit: Visit, trigger: Trigger) -> Iterator[None]:
    """Fetch later comments too. Their own jobs cannot start before this one ends, and only the last of them will."""
    done, seen = threading.Event(), {trigger.comment}

    def listen() -> None:
        while trigger.subject and not trigger.gate and not done.wait(LISTEN_SECONDS):
            with suppress(Outage, Refused):
                for comment in visit.api.comments(trigger.number, since=trigger.at):
                    later = events.read_comment(trigger, comment)
                    if (
                        later
                        and comment.id not in seen
                        and later.at >= trigger.at
                        and not _was_dealt_with(visit, later)
                    ):
                        visit.bot.deliveries.add(later)
                    seen.add(comment.id)
                while dispatch_next(visit.bot):
                    pass

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield
    finally:
        done.set()
    listener.join()
