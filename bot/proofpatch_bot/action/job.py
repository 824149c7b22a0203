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
from proofpatch_bot.triggers.commands import Command
from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.record.events import Ended
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.tables import runs

log = logging.getLogger(__name__)

LISTEN_SECONDS = 10
_FOR_A_RUN_AT_WORK = (Command.INSTRUCT, Command.STATUS, Command.STOP)


def handle(bot: Bot, trigger: Trigger) -> RunState | None:
    """Returns the last run that this job worked on."""
    visit = bot.visit(trigger)
    if trigger.comment and visit.api.find_comment(trigger.number, receipt_key(trigger)):
        log.info("The job before this one passed the comment on to its run.")
        return None
    if not trigger.gate:
        records.recall(visit, subject_of(visit.api.pull(trigger.number)) if trigger.on_pull else trigger.number)
    began = time.time()
    bot.deliveries.add(trigger)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _listening(visit, trigger):
            _drain(bot)
    except KeyboardInterrupt:
        _save_cancelled(bot)
    worked_on = bot.runs.find(runs.c.updated_at >= began)
    return bot.runs.read(worked_on[0].id) if worked_on else None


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
    """The jobs for later comments queue behind this one, so it fetches those that are meant for its run itself."""
    done = threading.Event()

    def listen() -> None:
        while not done.wait(LISTEN_SECONDS):
            with suppress(Outage, Refused):
                for comment in visit.api.comments(trigger.number, since=trigger.at):
                    later = events.read_comment(trigger, comment)
                    if later and later.at >= trigger.at and later.command in _FOR_A_RUN_AT_WORK:
                        visit.bot.deliveries.add(later)
                while dispatch_next(visit.bot):
                    pass

    if trigger.subject and not trigger.gate:
        threading.Thread(target=listen, daemon=True).start()
    try:
        yield
    finally:
        done.set()
