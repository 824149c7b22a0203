"""A worker process: two kinds of task, and a sweeper that finds whatever no message announced."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from proofpatch_bot.github.app import redeliver_missed
from proofpatch_bot.jobs.expiry import expire, reap_sandboxes
from proofpatch_bot.jobs.schedule import due_runs
from proofpatch_bot.service.broker import Broker, Queue
from proofpatch_bot.teammate.bot import Bot
from proofpatch_bot.teammate.dispatch import dispatch_next
from proofpatch_bot.teammate.working import Shift
from proofpatch_bot.telemetry.pulse import PULSE_SECONDS
from proofpatch_runner.environment.cache import expire_caches

log = logging.getLogger(__name__)

SHORT_SLOTS = 4
SWEEP_SECONDS = 1
REAP_SECONDS = 30
CATCH_UP_SECONDS = 300
REDELIVERY_WINDOW_SECONDS = 3 * 24 * 3600
GRACE_SECONDS = 8  # Docker kills a container 10 seconds after asking it to stop


class Worker:
    def __init__(self, bot: Bot, broker: Broker, runs_at_once: int) -> None:
        self._bot, self._broker, self._runs_at_once = bot, broker, runs_at_once
        self._shift = Shift(bot)
        self._slots = {"short": threading.Semaphore(SHORT_SLOTS), "long": threading.Semaphore(runs_at_once)}

    def threads(self) -> list[Callable[[], None]]:
        """Each runs until the process ends."""
        chores = [Every(SWEEP_SECONDS, self._sweep), Every(PULSE_SECONDS, self._probe), Every(3600, self._expire)]
        if self._runs_at_once:
            chores.append(Every(REAP_SECONDS, lambda: reap_sandboxes(self._bot.runs)))
        return [self._consume, *(chore.run for chore in chores)]

    def close(self) -> None:
        self._shift.close(GRACE_SECONDS)

    def _consume(self) -> None:
        tasks: dict[Queue, Callable[[], None]] = {"short": self._dispatch}
        if self._runs_at_once:
            tasks["long"] = self._work
        # One thread more than the slots, to turn away the messages for which no slot is free.
        self._broker.consume(tasks, threads=SHORT_SLOTS + self._runs_at_once + 1)

    def _dispatch(self) -> None:
        self._drain("short", lambda: dispatch_next(self._bot))

    def _work(self) -> None:
        self._drain("long", self._shift.work_next)

    def _drain(self, queue: Queue, step: Callable[[], bool]) -> None:
        """Each queue has slots of its own, so short work never waits behind a run."""
        self._bot.pulse.beat(queue)
        if not self._slots[queue].acquire(blocking=False):
            return
        try:
            while not self._shift.closing.is_set() and step():
                self._sweep()
        finally:
            self._slots[queue].release()

    def _sweep(self) -> None:
        if self._bot.deliveries.any_due():
            self._broker.wake("short")
        if due_runs(self._bot.runs, limit=1):
            self._broker.wake("long")

    def _probe(self) -> None:
        """Even with no work, so that readiness can tell an idle queue from a stuck one."""
        self._broker.wake("short")
        if self._runs_at_once:
            self._broker.wake("long")

    def _expire(self) -> None:
        self._bot.deliveries.expire()
        expire(self._bot.runs, self._bot.settings.keep_days)
        expire_caches(self._bot.settings)


class CatchUp:
    """Asks GitHub again for the deliveries that found no receiver, or one that could not store them."""

    def __init__(self, bot: Bot) -> None:
        self._app, self._since = bot.client, time.time() - REDELIVERY_WINDOW_SECONDS

    def __call__(self) -> None:
        started = time.time()
        if missed := redeliver_missed(self._app, self._since):
            log.info("Asked GitHub for %d missed deliveries", missed)
        self._since = started - 6 * CATCH_UP_SECONDS  # an attempt can take minutes to be listed


@dataclass(frozen=True)
class Every:
    seconds: float
    chore: Callable[[], None]

    def run(self) -> None:
        while True:
            try:
                self.chore()
            except Exception as error:  # an outage of the database or of GitHub must not end the chore for good
                log.warning("A periodic task failed and will be tried again: %s", getattr(error, "orig", error))
                time.sleep(min(self.seconds, 5))
            else:
                time.sleep(self.seconds)
