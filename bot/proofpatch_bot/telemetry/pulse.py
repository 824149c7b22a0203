"""Whether jobs are being consumed. Workers send a message down each queue now and then, and note that it came."""

import time
from contextlib import suppress

import sqlalchemy as sql

from proofpatch_runner.record.database import Schema

QUEUES = ("short", "long")
PULSE_SECONDS = 5
STALE_SECONDS = 4 * PULSE_SECONDS

metadata = sql.MetaData()
pulses = sql.Table(
    "pulses",
    metadata,
    sql.Column("queue", sql.String, primary_key=True),
    sql.Column("at", sql.Float, nullable=False),
)
SCHEMA = Schema("pulses", metadata)


class Pulse:
    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine
        self._noted: dict[str, float] = {}

    def beat(self, queue: str) -> None:
        """A message has come through the broker to a worker."""
        if (now := time.time()) < self._noted.get(queue, 0) + 1:
            return
        self._noted[queue] = now
        with suppress(sql.exc.IntegrityError), self._engine.begin() as connection:
            if not connection.execute(pulses.update().filter_by(queue=queue).values(at=now)).rowcount:
                connection.execute(pulses.insert().values(queue=queue, at=now))

    def consumed(self) -> dict[str, bool]:
        """For each queue, whether any worker has had a message from it lately."""
        query = sql.select(pulses.c.queue).where(pulses.c.at > time.time() - STALE_SECONDS)
        with self._engine.connect() as connection:
            alive = set(connection.scalars(query))
        return {queue: queue in alive for queue in QUEUES}
