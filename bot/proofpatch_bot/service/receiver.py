"""POST /webhook: check the signature, store the request, answer. A 2xx means that it is stored."""

import asyncio
import hmac
import json
import logging
from collections.abc import Callable
from urllib.parse import parse_qs

import sqlalchemy as sql
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from proofpatch_bot.github.models import Pull
from proofpatch_bot.jobs.deliveries import Deliveries
from proofpatch_bot.service.intake import Intake
from proofpatch_bot.triggers import events

log = logging.getLogger(__name__)

PAYLOAD_LIMIT = 25 * 1024 * 1024  # GitHub sends nothing larger


def create_app(
    secret: str, deliveries: Deliveries, wake: Callable[[], None], remember: Callable[[Pull], None]
) -> FastAPI:
    """`wake` tells the workers. It must not block, and nothing is lost if it does not reach them."""
    app = FastAPI(openapi_url=None)
    intake = Intake(deliveries)

    async def accept(trigger: events.Trigger | None, pull: Pull | None) -> JSONResponse:
        try:
            if pull:
                await asyncio.to_thread(remember, pull)
            if not trigger:
                return JSONResponse({"status": "ignored"})
            is_new = await asyncio.wrap_future(intake.store(trigger))
        except sql.exc.SQLAlchemyError as error:
            log.error("A delivery was not stored: %s", getattr(error, "orig", error))
            raise HTTPException(503, "The database is unavailable, so the delivery was not stored.") from None
        wake()
        return JSONResponse({"status": "queued" if is_new else "duplicate", "command": trigger.command}, 202)

    @app.post("/webhook")
    async def webhook(request: Request) -> JSONResponse:
        if not (signature := request.headers.get("X-Hub-Signature-256")):
            raise HTTPException(401, "The delivery is not signed. Set the webhook's secret on GitHub.")
        body = await _read(request)
        expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
        if not hmac.compare_digest(signature.encode(), expected.encode()):
            raise HTTPException(401, "Wrong signature. GitHub's secret must equal PROOFPATCH_WEBHOOK_SECRET.")
        if not (name := request.headers.get("X-GitHub-Event")):
            raise HTTPException(400, "The X-GitHub-Event header is missing.")
        return await accept(*_understand(name, body))

    return app


async def _read(request: Request) -> bytes:
    too_large = HTTPException(413, f"The payload is over the limit of {PAYLOAD_LIMIT // 2**20} MiB.")
    if int(request.headers.get("Content-Length", 0)) > PAYLOAD_LIMIT:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > PAYLOAD_LIMIT:
            raise too_large
    return bytes(body)


def _understand(name: str, body: bytes) -> tuple[events.Trigger | None, Pull | None]:
    """The request in an event, and the pull request that it opens or closes."""
    try:
        # A repository's webhook sends a form unless its owner chooses JSON.
        payload = json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
        return events.read(name, payload), events.opened_or_closed(name, payload)
    except ValidationError as error:
        raise HTTPException(400, events.malformed(name, error)) from None
    except (ValueError, KeyError, RecursionError):
        raise HTTPException(400, "The payload is not JSON.") from None
