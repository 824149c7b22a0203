import json
import logging

from proofpatch_bot.telemetry.logs import Formatter
from proofpatch_runner.record.redact import MARKER, Redactor


def formatted(form, message):
    redactor = Redactor()
    redactor.learn("dummy-secret-123")
    try:
        raise ValueError("it held dummy-secret-123")
    except ValueError as error:
        record = logging.makeLogRecord({"msg": message, "levelname": "ERROR", "exc_info": (ValueError, error, None)})
    return Formatter(form, redactor).format(record)


def test_text_from_outside_stays_within_its_event_and_secrets_stay_out():
    message = "A title\r\n2027-01-01 INFO Forged"
    text, line = formatted("text", message), formatted("json", message)
    assert all(later.startswith("    ") for later in text.splitlines()[1:]) and len(line.splitlines()) == 1
    assert json.loads(line)["message"] == f"{message}\nValueError: it held {MARKER}" and text.endswith(MARKER)
