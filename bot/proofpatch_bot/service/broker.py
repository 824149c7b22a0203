"""Celery. A message says only that there is work: messages repeat and vanish, so the database says which."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from typing import Literal

from celery import Celery
from kombu.exceptions import OperationalError

log = logging.getLogger(__name__)

Queue = Literal["short", "long"]


def reach(url: str) -> str:
    """Connect once. Returns the address without its password."""
    with Celery(broker=url, set_as_current=False).connection(
        transport_options={"socket_connect_timeout": 5}
    ) as connection:
        connection.ensure_connection(max_retries=0)
        return str(connection.as_uri())


class Broker:
    def __init__(self, url: str) -> None:
        self._outbox: queue.SimpleQueue[Queue] = queue.SimpleQueue()
        self._unsent: set[Queue] = set()
        self._celery = Celery("proofpatch", broker=url)
        in_process = url.startswith("memory:")
        self._celery.conf.update(
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=0,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
            broker_transport_options={"polling_interval": 0.05} if in_process else {"socket_timeout": 10},
        )
        threading.Thread(target=self._send_forever, daemon=True).start()

    def wake(self, name: Queue) -> None:
        """Returns at once, also while the broker is down."""
        if name not in self._unsent:
            self._unsent.add(name)
            self._outbox.put(name)

    def consume(self, tasks: Mapping[Queue, Callable[[], None]], threads: int) -> None:
        """Run a Celery worker in this thread, for good."""
        for name, task in tasks.items():
            self._celery.task(name=f"proofpatch.{name}", shared=False, lazy=False)(task)
        self._celery.set_default()  # where the pool's threads look tasks up
        worker = self._celery.WorkController(
            queues=[f"proofpatch.{name}" for name in tasks],
            pool_cls="threads",
            concurrency=threads,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        worker.start()

    def _send_forever(self) -> None:
        while name := self._outbox.get():
            self._unsent.discard(name)
            try:
                self._celery.send_task(f"proofpatch.{name}", queue=f"proofpatch.{name}")
            except OperationalError as error:
                log.warning("The broker is unavailable: %s", error)
                time.sleep(1)
