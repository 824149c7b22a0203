"""The service's log: one event a line, as text or JSON, with the id of the run that it is about."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Literal

from proofpatch_runner.record import events as e
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.record.redact import Redactor

log = logging.getLogger(__name__)

LogFormat = Literal["text", "json"]

_run: ContextVar[dict[str, str] | None] = ContextVar("run", default=None)


def configure_logging(form: LogFormat, *secrets: str | None) -> None:
    redactor = Redactor()
    redactor.learn(*filter(None, secrets))
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(form, redactor))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("proofpatch_bot").setLevel(logging.INFO)


@contextmanager
def logged(journal: Journal) -> Iterator[None]:
    """Whatever this thread logs meanwhile names the run."""
    state = journal.state
    token = _run.set({"run_id": state.run_id, "repository": state.request.repository})
    journal.listeners.append(_log_milestone)
    log.info("Taken up", extra={"fields": {"attempt": journal.lease.attempts, "records": len(state.events)}})
    try:
        yield
    finally:
        _run.reset(token)


class Formatter(logging.Formatter):
    def __init__(self, form: LogFormat, redactor: Redactor) -> None:
        super().__init__()
        self._form, self._redactor = form, redactor

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message, fields = self._redactor.redact(super().format(record)), _run.get() or {}
        fields = fields | getattr(record, "fields", {})
        if self._form == "json":
            known = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return json.dumps(known | fields)
        # Later lines are indented, so that text from outside cannot pass for an event of its own.
        first, *rest = message.splitlines() or [""]
        head = " ".join([time, record.levelname, first, *(f"{name}={value}" for name, value in fields.items())])
        return "\n    ".join([head, *rest])


def _log_milestone(event: e.Event) -> None:
    """Numbers and states only: what was said and run stays in the journal."""
    match event:
        case e.Replied(usage=used):
            log.info("The model replied", extra={"fields": {"tokens": used.tokens, "cost": used.cost}})
        case e.Verified():
            log.info("The checks ran", extra={"fields": {"verdict": event.evidence.verdict}})
        case e.Asked():
            log.info("Waiting for a person", extra={"fields": {"topic": event.topic}})
        case e.Ended():
            log.info("Ended", extra={"fields": {"state": event.state}})
