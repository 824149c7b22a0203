"""A worker that is killed the moment that its run's journal has grown past a given length."""

import os
import signal
from contextlib import contextmanager

from proofpatch_bot.teammate.working import Shift
from proofpatch_runner.record.runs import Runs
from tests.support.doors import bot_from


class DoomedRuns(Runs):
    def __init__(self, runs, records):
        super().__init__(runs.operator, runs.engine)
        self._records = records

    @contextmanager
    def take(self, run_id):
        def die(_):
            if len(journal.state.events) > self._records:
                os.kill(os.getpid(), signal.SIGKILL)

        with super().take(run_id) as journal:
            journal.listeners.append(die)
            yield journal


def work_until(records, variables):
    bot = bot_from(variables)
    bot.runs = DoomedRuns(bot.runs, records)
    assert Shift(bot).work_next()
