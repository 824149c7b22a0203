"""All the runs of an installation: making them, finding them, writing to them and taking them up."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sql

from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record.database import connect
from proofpatch_runner.record.events import EVENTS, FORMAT, Event, Message, Requested
from proofpatch_runner.record.journal import Journal, encode
from proofpatch_runner.record.lease import Lease
from proofpatch_runner.record.redact import Redactor
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.state import RunState, Status
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.record.tables import SCHEMA, inbox, records, runs, summary
from proofpatch_runner.settings.operator import Operator

LEASE_SECONDS = 30


class AlreadyActive(Exception):
    """The subject has a run that is not over."""


@dataclass(frozen=True)
class Listed:
    id: str
    repository: str
    subject: str | None
    title: str
    status: Status
    cost: float | None
    created_at: float
    active: bool | None


def new_run_id() -> str:
    return secrets.token_hex(6)


class Runs:
    def __init__(self, operator: Operator, engine: sql.Engine | None = None) -> None:
        self.operator = operator
        self.engine = engine or connect(operator, SCHEMA)
        self.redactor = Redactor()

    def create(
        self, request: Request, subject: str | None = None, run_id: str | None = None, opening: Sequence[Event] = ()
    ) -> str:
        """Making the same id again does nothing, so derive it from what caused the run. Raises AlreadyActive."""
        run_id, redactor = run_id or new_run_id(), self._redactor_for(request)
        events = [Requested(run_id=run_id, request=request), *opening]
        self.restore([encode(event, redactor) for event in events], subject)
        return run_id

    def restore(self, lines: Sequence[str], subject: str | None = None) -> RunState:
        """Make a run from a journal that was kept elsewhere, unless it is here already. It is due."""
        state = RunState.of(decode(lines))
        row = {
            "id": state.run_id,
            "repository": state.request.repository,
            "subject": subject,
            "mode": state.request.mode,
            "title": state.request.title.replace("\0", ""),
            "created_at": state.events[0].at,
            "active": True,
            "due": True,
            "posted": state.heard,
            **summary(state),
        }
        try:
            with self.engine.begin() as connection:
                connection.execute(runs.insert(), row)
                rows = [{"run_id": state.run_id, "position": n, "body": line} for n, line in enumerate(lines)]
                connection.execute(records.insert(), rows)
        except sql.exc.IntegrityError:
            if not self.find(runs.c.id == state.run_id):
                raise AlreadyActive(subject) from None
        return state

    def post(self, run_id: str, message: Message, along: sql.Executable | None = None) -> bool:
        """Leave a message for the run's next step, and make the run due. False if it is over.

        `along` is executed in the same transaction, so that a sender can note that it has sent.
        """
        body = encode(message, self._redactor_for(self.read(run_id).request))
        claim = runs.update().where(runs.c.id == run_id, runs.c.active).values(posted=runs.c.posted + 1, due=True)
        with self.engine.begin() as connection:
            if (posted := connection.scalar(claim.returning(runs.c.posted))) is None:
                return False
            connection.execute(inbox.insert(), {"run_id": run_id, "position": posted - 1, "body": body})
            if along is not None:
                connection.execute(along)
        return True

    @contextmanager
    def take(self, run_id: str, lease_seconds: float = LEASE_SECONDS) -> Iterator[Journal]:
        """Raises LeaseLost if the run is not due or another process has it. It stays due until it is settled."""
        lease = Lease(self.engine, run_id, lease_seconds)
        try:
            yield Journal(self.engine, lease, self.read(run_id), Redactor(self.redactor))
        finally:
            lease.release()

    def delete(self, run_id: str) -> None:
        """Storage goes first, so that being interrupted leaves nothing that no row points to."""
        Storage(self.operator, run_id).clear()
        with self.engine.begin() as connection:
            for key in (inbox.c.run_id, records.c.run_id, runs.c.id):
                connection.execute(sql.delete(key.table).where(key == run_id))

    def read(self, run_id: str) -> RunState:
        return RunState.of(decode(self.lines(run_id)))

    def lines(self, run_id: str) -> Sequence[str]:
        """The journal as JSON Lines."""
        query = sql.select(records.c.body).where(records.c.run_id == run_id).order_by(records.c.position)
        with self.engine.connect() as connection:
            if lines := connection.scalars(query).all():
                return lines
        raise Blocked(f"There is no run {run_id}. `proofpatch runs` lists them.")

    def find(self, *conditions: sql.ColumnElement[bool], limit: int | None = 1) -> list[Listed]:
        """Newest first."""
        columns = [runs.c[name] for name in Listed.__annotations__]
        query = sql.select(*columns).where(*conditions).order_by(runs.c.created_at.desc()).limit(limit)
        with self.engine.connect() as connection:
            return [Listed(*row) for row in connection.execute(query)]

    def _redactor_for(self, request: Request) -> Redactor:
        """People paste the values of a committed `.env` into what they ask."""
        redactor = Redactor(self.redactor)
        redactor.learn_request(store_for(self.operator.home, request.repository), request)
        return redactor


def decode(lines: Sequence[str]) -> list[Event]:
    if json.loads(lines[0])["format"] > FORMAT:
        raise Blocked("This run was recorded by a newer proofpatch. Upgrade this one.")
    return [EVENTS.validate_json(line) for line in lines]
