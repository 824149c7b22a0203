"""The files and commands through which a step talks to the Actions runner."""

import json
import logging
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from proofpatch_bot.triggers import events
from proofpatch_runner.errors import Blocked


def read_trigger() -> events.Trigger | None:
    name, path = os.environ.get("GITHUB_EVENT_NAME"), os.environ.get("GITHUB_EVENT_PATH")
    if not (name and path):
        raise Blocked("GITHUB_EVENT_NAME and GITHUB_EVENT_PATH are not set. This command runs in a GitHub workflow.")
    try:
        return events.read(name, json.loads(Path(path).read_bytes()), in_workflow=True)
    except ValidationError as error:
        raise Blocked(events.malformed(name, error)) from None
    except (OSError, ValueError) as error:
        raise Blocked(f"The event in {path} cannot be read: {error}") from None


def write_outputs(outputs: Mapping[str, str]) -> None:
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextmanager
def guarded_log() -> Iterator[list[str]]:
    """Nothing logged inside can be a workflow command. Yields the errors, which become annotations afterwards."""
    resume, errors = secrets.token_hex(16), _Errors()
    logging.getLogger().addHandler(errors)
    print(f"::stop-commands::{resume}", flush=True)
    try:
        yield errors.messages
    finally:
        print(f"::{resume}::", flush=True)
        for message in errors.messages:
            print("::error::" + message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"), flush=True)


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
