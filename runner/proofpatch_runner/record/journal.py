"""One run's append-only journal, open for writing."""

import json
import threading
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sql

from proofpatch_runner.record.events import EVENTS, Event
from proofpatch_runner.record.lease import Lease
from proofpatch_runner.record.redact import Redactor
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.tables import inbox, records, summary

_UNHEARD = (
    sql.select(inbox.c.body)
    .where(inbox.c.run_id == sql.bindparam("run_id"), inbox.c.position >= sql.bindparam("heard"))
    .order_by(inbox.c.position)
)

Listener = Callable[[Event], None]


class Journal:
    def __init__(self, engine: sql.Engine, lease: Lease, state: RunState, redactor: Redactor) -> None:
        self.lease, self.state, self.redactor = lease, state, redactor
        self.listeners: list[Listener] = []
        """Called with each record once it is stored."""
        self._engine = engine
        self._lock = threading.RLock()

    def append(self, *events: Event) -> None:
        """Store all the records or none. The state sees what was stored, so a resumed run sees the same."""
        with self._lock:
            bodies = [encode(event, self.redactor) for event in events]
            stored, state = [EVENTS.validate_json(body) for body in bodies], self.state
            rows = [{"run_id": state.run_id, "position": n, "body": b} for n, b in enumerate(bodies, len(state.events))]
            for event in stored:
                state.apply(event)
            with self._engine.begin() as connection:
                self.lease.renew(connection, **summary(state))
                connection.execute(records.insert(), rows)
            for event in stored:
                for listener in self.listeners:
                    listener(event)

    def listen(self) -> None:
        """Take in what people have sent since the last call."""
        with self._engine.connect() as connection:
            bodies = connection.scalars(_UNHEARD, {"run_id": self.state.run_id, "heard": self.state.heard}).all()
        if bodies:
            self.append(*map(EVENTS.validate_json, bodies))

    def settle(self) -> bool:
        """Call once the result is delivered. False means that a message came meanwhile: advance again."""
        return self.lease.settle(self.state.heard, over=self.state.ended is not None)


def encode(event: Event, redactor: Redactor) -> str:
    def clean(value: Any) -> Any:
        match value:
            case str():
                return redactor.redact(value.encode(errors="replace").decode())
            case list() | tuple():
                return [clean(item) for item in value]
            case dict():
                cleaned = {clean(key): clean(item) for key, item in value.items()}
                # A provider's ciphertext, which it wants back byte for byte.
                is_signed = value.get("part_kind") == "thinking" and "signature" in value
                return cleaned | {"signature": value["signature"]} if is_signed else cleaned
        return value

    # Trees are rebuilt from the edits, and policy keeps secrets out of them.
    exact = event.model_dump(include={"edits"}) | {"at": time.time()}
    return json.dumps(clean(event.model_dump(exclude={"edits"})) | exact, separators=(",", ":"))
