"""The life of `proofpatch serve` and `proofpatch worker`: start the parts, wait for a signal, hand work back."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

import uvicorn

from proofpatch_bot.service.broker import Broker
from proofpatch_bot.service.health import health_routes
from proofpatch_bot.service.metrics import serve_metrics
from proofpatch_bot.service.receiver import create_app
from proofpatch_bot.service.worker import CATCH_UP_SECONDS, CatchUp, Every, Worker
from proofpatch_bot.settings import BotSettings
from proofpatch_bot.teammate.bot import Bot
from proofpatch_bot.telemetry import traces
from proofpatch_bot.telemetry.logs import configure_logging
from proofpatch_bot.telemetry.pulls import remember
from proofpatch_runner.errors import Blocked

log = logging.getLogger(__name__)


def serve(settings: BotSettings, host: str, port: int, runs_at_once: int) -> NoReturn:
    if not settings.webhook_secret:
        raise Blocked(
            "PROOFPATCH_WEBHOOK_SECRET is not set, so anybody could send commands. "
            "Set it to the webhook's secret, or run `proofpatch setup-app`."
        )
    bot, broker = _start(settings)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Blocked(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    app = create_app(
        settings.webhook_secret, bot.deliveries, partial(broker.wake, "short"), partial(remember, bot.runs.engine)
    )
    app.include_router(health_routes(bot.pulse))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
    parts: list[Callable[[], None]] = [partial(server.run, [listener])]
    if bot.client.is_app:
        parts.append(Every(CATCH_UP_SECONDS, CatchUp(bot)).run)
    log.info("Listening on http://%s:%d/webhook", host, listener.getsockname()[1])
    _live(Worker(bot, broker, runs_at_once), parts)


def work(settings: BotSettings, runs_at_once: int) -> NoReturn:
    worker = Worker(*_start(settings), runs_at_once)
    log.info("Working on up to %d runs at once", runs_at_once)
    _live(worker, [])


def _start(settings: BotSettings) -> tuple[Bot, Broker]:
    configure_logging(settings.log_format, settings.github_token, settings.webhook_secret)
    traces.provider()  # a missing extra is refused now, not in each run
    bot = Bot(settings)
    if settings.metrics_port is not None:
        port = serve_metrics(bot.runs.engine, settings.metrics_host, settings.metrics_port)
        log.info("Metrics are on http://%s:%d/metrics", settings.metrics_host, port)
    return bot, Broker(settings.broker_url)


def _live(worker: Worker, other_parts: Sequence[Callable[[], None]]) -> NoReturn:
    """Ends with 1 if a part dies, so that a supervisor starts the whole again."""
    signalled = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: signalled.set())
    threads = [threading.Thread(target=part, daemon=True) for part in (*worker.threads(), *other_parts)]
    for thread in threads:
        thread.start()
    while not signalled.wait(1) and all(thread.is_alive() for thread in threads):
        pass
    log.info("Handing work back")
    try:
        worker.close()
    finally:
        # An ordinary exit would wait for every model call and command that Celery's threads are still in.
        os._exit(0 if signalled.is_set() else 1)
