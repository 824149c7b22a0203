"""Stores the requests that arrive together in one transaction, since each commit waits for the disk."""

import queue
from concurrent.futures import Future, ThreadPoolExecutor

from proofpatch_bot.jobs.deliveries import Deliveries
from proofpatch_bot.triggers.events import Trigger


class Intake:
    def __init__(self, deliveries: Deliveries) -> None:
        self._deliveries, self._writer = deliveries, ThreadPoolExecutor(1)
        self._waiting: queue.SimpleQueue[tuple[Trigger, Future[bool]]] = queue.SimpleQueue()

    def store(self, trigger: Trigger) -> Future[bool]:
        """Once it is committed: whether the request is new."""
        stored = Future[bool]()
        stored.set_running_or_notify_cancel()  # a sender that hangs up cancels nothing
        self._waiting.put((trigger, stored))
        self._writer.submit(self._flush)
        return stored

    def _flush(self) -> None:
        if not (batch := [self._waiting.get() for _ in range(self._waiting.qsize())]):
            return
        try:
            new = self._deliveries.add(*(trigger for trigger, _ in batch))
        except Exception as error:
            for _, stored in batch:
                stored.set_exception(error)
        else:
            for trigger, stored in batch:
                stored.set_result(trigger.key in new)
                new.discard(trigger.key)
