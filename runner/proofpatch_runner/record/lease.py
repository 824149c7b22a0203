"""The right to work on a run, held by one process at a time."""

import contextlib
import os
import secrets
import socket
import threading
import time
from pathlib import Path

import sqlalchemy as sql

from proofpatch_runner.record.tables import runs


class LeaseLost(Exception):
    """Another process has the run. Write nothing more, and publish nothing."""


class Lease:
    """Renews itself until it is released."""

    def __init__(self, engine: sql.Engine, run_id: str, seconds: float) -> None:
        self._engine, self._seconds = engine, seconds
        self._released = threading.Event()
        owner = f"{_machine()} {os.getpid()} {secrets.token_hex(4)}"
        with engine.begin() as connection:
            held = connection.execute(sql.select(runs).where(runs.c.id == run_id, runs.c.due)).first()
            if not held or (held.lease_until > time.time() and not _has_died(held.lease_owner)):
                raise LeaseLost(run_id)
            unchanged = runs.c.id == run_id, runs.c.due, runs.c.lease_owner.is_not_distinct_from(held.lease_owner)
            taken = {"lease_owner": owner, "lease_until": time.time() + seconds, "attempts": runs.c.attempts + 1}
            if not connection.execute(runs.update().where(*unchanged).values(taken)).rowcount:
                raise LeaseLost(run_id)
        self.attempts: int = held.attempts + 1
        """How often the run was taken up since it last came to rest."""
        self._run_id, self._while_ours = run_id, runs.update().where(runs.c.id == run_id, runs.c.lease_owner == owner)
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def renew(self, connection: sql.Connection, **columns: object) -> None:
        """Call this in every transaction that writes for the run: it fails, and so undoes the writes, if we lost it."""
        if not connection.execute(self._while_ours, {"lease_until": time.time() + self._seconds, **columns}).rowcount:
            raise LeaseLost(self._run_id)

    def confirm(self) -> None:
        """Call this before an outside effect."""
        with self._engine.begin() as connection:
            self.renew(connection)

    def settle(self, heard: int, over: bool) -> bool:
        """Mark the run as having nothing to do, unless a message has come that it has not heard."""
        rested = {"due": False, "attempts": 0, "active": None if over else True}
        with self._engine.begin() as connection:
            self.renew(connection)
            return bool(connection.execute(self._while_ours.where(runs.c.posted == heard), rested).rowcount)

    def postpone(self, seconds: float) -> None:
        """Release the run so that nobody takes it for a while. This take-up does not count as an attempt."""
        self._let_go(lease_until=time.time() + seconds, attempts=self.attempts - 1)

    def release(self) -> None:
        self._let_go(lease_until=0)

    def _let_go(self, **columns: object) -> None:
        self._released.set()
        with contextlib.suppress(sql.exc.OperationalError), self._engine.begin() as connection:  # it expires anyway
            connection.execute(self._while_ours, {"lease_owner": None, **columns})

    def _keep_alive(self) -> None:
        while not self._released.wait(self._seconds / 4):
            try:
                self.confirm()
            except LeaseLost:
                return
            except sql.exc.SQLAlchemyError:
                continue


def _machine() -> str:
    """Process ids mean the same only on one host and in one namespace."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _has_died(owner: str | None) -> bool:
    if not owner:
        return False
    machine, pid, _ = owner.split()
    if machine != _machine():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
