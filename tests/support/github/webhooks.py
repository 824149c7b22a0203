"""Signed deliveries, made from Octokit's example payloads. Like GitHub, it never retries by itself."""

import hashlib
import hmac
import http.client
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, reduce
from urllib.parse import urlsplit

from tests.support import octokit
from tests.support.github.access import INSTALLATION_ID

# In the description of the webhooks, but in none of the examples of the event that needs them.
DOCUMENTED = {"pull_request", "in_reply_to_id", "line"}


@dataclass(frozen=True)
class Event:
    guid: str
    name: str
    payload: dict


def _merge(first, second):
    if isinstance(first, dict) and isinstance(second, dict):
        return second | {key: _merge(value, second.get(key)) for key, value in first.items()}
    return second if first is None else first


@cache
def _example(name, action):
    """The examples of this action, merged, so that it has each field that any of them has."""
    return reduce(_merge, (each for each in octokit.webhook_examples()[name] if each["action"] == action))


def _overlay(example, known):
    if not (isinstance(example, dict) and isinstance(known, dict)):
        return known
    kept = {key: value for key, value in example.items() if key not in DOCUMENTED}
    return kept | {
        key: _overlay(example.get(key), value) for key, value in known.items() if key in example or key in DOCUMENTED
    }


class Webhooks:
    secret = "It's a Secret to Everybody"

    def __init__(self, next_id):
        self.url = None
        self.events, self.attempts = [], []
        self._next_id, self._courier = next_id, ThreadPoolExecutor(1)

    def emit(self, name, known):
        payload = _overlay(_example(name, known["action"]), known) | {"installation": {"id": INSTALLATION_ID}}
        event = Event(str(uuid.uuid4()), name, payload)
        self.events.append(event)
        self.deliver(event)
        return event

    def deliver(self, event):
        if self.url:
            self._courier.submit(self._attempt, event)

    def flush(self):
        self._courier.submit(lambda: None).result()

    def close(self):
        self._courier.shutdown(cancel_futures=True)

    def _attempt(self, event):
        body, url = json.dumps(event.payload).encode(), urlsplit(self.url)
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": event.name,
            "X-GitHub-Delivery": event.guid,
            "X-Hub-Signature-256": "sha256=" + hmac.new(self.secret.encode(), body, hashlib.sha256).hexdigest(),
        }
        connection = http.client.HTTPConnection(url.netloc, timeout=10)
        try:
            connection.request("POST", url.path, body, headers)
            status = connection.getresponse().status
        except (OSError, http.client.HTTPException):
            status = 0
        finally:
            connection.close()
        self.attempts.append(
            {
                "id": self._next_id(),
                "guid": event.guid,
                "event": event.name,
                "action": event.payload["action"],
                "status_code": status,
                "delivered_at": datetime.now(UTC).isoformat(),
                "redelivery": any(attempt["guid"] == event.guid for attempt in self.attempts),
            }
        )
