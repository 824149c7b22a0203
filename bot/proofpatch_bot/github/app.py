"""What a GitHub App does as itself, outside any repository."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from proofpatch_bot.github.client import Client, Refused, persistent
from proofpatch_bot.github.models import App, Delivery

_MOST_ATTEMPTS = 5


def redeliver_missed(app: Client, since: float) -> int:
    """GitHub never tries a delivery again by itself. Returns how many it was asked to."""
    attempts: dict[str, list[Delivery]] = {}
    for attempt in _attempts(app, since):
        attempts.setdefault(attempt.guid, []).append(attempt)
    missed = [
        tried[0]
        for tried in attempts.values()
        if len(tried) < _MOST_ATTEMPTS and not any(200 <= attempt.status_code < 300 for attempt in tried)
    ]
    for delivery in reversed(missed):
        with suppress(Refused):  # it has just grown too old
            persistent(app.call)("POST", f"/app/hook/deliveries/{delivery.id}/attempts")
    return len(missed)


def _attempts(app: Client, since: float) -> Iterator[Delivery]:
    """Newest first. GitHub's own filter for failures leaves out the connections that were refused."""
    for page in app.pages("/app/hook/deliveries"):
        for attempt in map(Delivery.model_validate, page):
            if datetime.fromisoformat(attempt.delivered_at).timestamp() < since:
                return
            yield attempt


def create_from_manifest(url: str, code: str) -> App:
    return App.model_validate(Client(url, None).call("POST", f"/app-manifests/{quote(code, safe='')}/conversions"))
