"""`proofpatch serve` and `proofpatch worker`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from proofpatch_runner.errors import Blocked

Runs = Annotated[
    int, typer.Option(min=0, envvar="PROOFPATCH_RUNS", help="How many runs this process works on at once.")
]


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for POST /webhook.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    runs: Runs = 2,
) -> None:
    """Receive GitHub's webhooks and work on them: a whole installation in one process."""
    _prepare()
    from proofpatch_bot.service import process
    from proofpatch_bot.settings import BotSettings

    process.serve(BotSettings.load(), host, port, runs)


def worker(runs: Runs = 2) -> None:
    """Work on the runs in a database that is shared with `proofpatch serve`."""
    _prepare()
    from proofpatch_bot.service import process
    from proofpatch_bot.settings import BotSettings

    process.work(BotSettings.load(), runs)


def _prepare() -> None:
    if not find_spec("celery"):
        raise Blocked("The service needs the `server` extra: install proofpatch[server].")
