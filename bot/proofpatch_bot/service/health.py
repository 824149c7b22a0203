"""GET /health and GET /ready. They are as public as the webhook, so they tell nothing but yes or no."""

import sqlalchemy as sql
from fastapi import APIRouter
from fastapi.responses import JSONResponse

from proofpatch_bot.telemetry.pulse import Pulse


def health_routes(pulse: Pulse) -> APIRouter:
    router = APIRouter()

    @router.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @router.api_route("/ready", methods=["GET", "HEAD"])
    def ready() -> JSONResponse:
        try:
            checks = {"database": True} | {f"{queue}_jobs": alive for queue, alive in pulse.consumed().items()}
        except sql.exc.SQLAlchemyError:
            checks = {"database": False}
        is_ready = all(checks.values())
        return JSONResponse({"status": "ready" if is_ready else "not ready", **checks}, 200 if is_ready else 503)

    return router
