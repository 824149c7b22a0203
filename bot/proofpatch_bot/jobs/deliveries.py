"""Requests that were received and not yet acted on. Keys outlive them, so that a redelivery does nothing."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.record.database import Schema
from proofpatch_runner.record.tables import runs

LEASE_SECONDS = 30
KEEP_SECONDS = 8 * 24 * 3600  # Enterprise Server can redeliver for seven days

metadata = sql.MetaData()
deliveries = sql.Table(
    "deliveries",
    metadata,
    sql.Column("key", sql.String, primary_key=True),
    sql.Column("conversation", sql.String, nullable=False),
    sql.Column("trigger", sql.Text),
    sql.Column("pending", sql.Boolean, nullable=False, index=True),
    sql.Column("received_at", sql.Float, nullable=False, index=True),
    sql.Column("attempts", sql.Integer, nullable=False, default=0),
    sql.Column("lease_until", sql.Float, nullable=False, default=0),
    sql.Column("not_before", sql.Float, nullable=False, default=0),
    # A run that must come to rest first.
    sql.Column("behind", sql.String),
)
SCHEMA = Schema("bot", metadata)


@dataclass(frozen=True)
class Delivery:
    trigger: Trigger
    received_at: float
    attempts: int

    @property
    def done(self) -> sql.Update:
        return self._change(pending=False, trigger=None)

    def later(self, seconds: float) -> sql.Update:
        return self._change(lease_until=0, not_before=time.time() + seconds)

    def behind(self, run_id: str) -> sql.Update:
        return self._change(lease_until=0, behind=run_id)

    def renewal(self) -> sql.Update:
        return self._change(lease_until=time.time() + LEASE_SECONDS).where(deliveries.c.lease_until > 0)

    def _change(self, **values: object) -> sql.Update:
        ours = deliveries.c.key == self.trigger.key, deliveries.c.attempts == self.attempts
        return deliveries.update().where(*ours).values(values)


class Deliveries:
    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine
        insert = sqlite.insert if engine.dialect.name == "sqlite" else postgresql.insert
        self._insert = insert(deliveries).on_conflict_do_nothing().returning(deliveries.c.key)

    def add(self, *triggers: Trigger) -> set[str]:
        """Returns the keys of those that were not known already."""
        rows = [
            {
                "key": trigger.key,
                "conversation": f"{trigger.repository}#{trigger.number}",
                "trigger": trigger.model_dump_json(),
                "pending": True,
                "received_at": time.time(),
            }
            for trigger in triggers
        ]
        with self._engine.begin() as connection:
            return set(connection.scalars(self._insert, rows))

    def apply(self, change: sql.Update | sql.Delete) -> bool:
        with self._engine.begin() as connection:
            return connection.execute(change).rowcount != 0

    def count_pending(self) -> int:
        with self._engine.connect() as connection:
            return connection.scalar(sql.select(sql.func.count()).where(deliveries.c.pending)) or 0

    def any_due(self) -> bool:
        return self._oldest_due() is not None

    @contextmanager
    def take(self) -> Iterator[Delivery | None]:
        """The oldest that is due. Unless the taker applies `done`, `later` or `behind`, it comes due again."""
        delivery, left = self._claim(), threading.Event()
        if delivery:
            threading.Thread(target=self._keep_alive, args=(delivery, left), daemon=True).start()
        try:
            yield delivery
        finally:
            left.set()

    def expire(self) -> None:
        self.apply(deliveries.delete().where(deliveries.c.received_at < time.time() - KEEP_SECONDS))

    def _claim(self) -> Delivery | None:
        while row := self._oldest_due():
            seen = Delivery(Trigger.model_validate_json(row["trigger"]), row["received_at"], row["attempts"])
            if self.apply(seen._change(attempts=seen.attempts + 1, lease_until=time.time() + LEASE_SECONDS)):
                return Delivery(seen.trigger, seen.received_at, seen.attempts + 1)
        return None

    def _oldest_due(self) -> sql.RowMapping | None:
        """One at a time in each conversation, so that `stop` cannot overtake the `fix` before it."""
        now, other = time.time(), deliveries.alias()
        in_hand = sql.select(other.c.conversation).where(other.c.pending, other.c.lease_until > now)
        query = sql.select(deliveries).where(
            deliveries.c.pending,
            deliveries.c.not_before <= now,
            deliveries.c.conversation.not_in(in_hand),
            ~sql.exists().where(runs.c.id == deliveries.c.behind, runs.c.due),
        )
        with self._engine.connect() as connection:
            return connection.execute(query.order_by(deliveries.c.received_at).limit(1)).mappings().first()

    def _keep_alive(self, delivery: Delivery, left: threading.Event) -> None:
        while not left.wait(LEASE_SECONDS / 4):
            with suppress(sql.exc.SQLAlchemyError):
                self.apply(delivery.renewal())
