"""`proofpatch action`."""

import json
import logging
import os
import sys
import tempfile
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from proofpatch_bot.triggers.events import Trigger
    from proofpatch_runner.record.state import RunState

log = logging.getLogger(__name__)


def action(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Contact nobody. Print what the event asks for.")] = False,
    allow_unproven: Annotated[
        bool, typer.Option("--allow-unproven", envvar="PROOFPATCH_ALLOW_UNPROVEN", help="Let `unproven` pass the gate.")
    ] = False,
) -> None:
    """Act on the event of the GitHub workflow that this runs in."""
    from proofpatch_bot.action import workflow

    trigger = workflow.read_trigger()
    if dry_run:
        print(json.dumps(_described(trigger)))
        return
    workflow.write_outputs({"command": trigger.command if trigger else ""})
    if not trigger:
        print("This event asks nothing of proofpatch.")
        return

    # The runner reads its commands from both streams. One stream keeps the log inside the guard.
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    logging.getLogger("proofpatch_bot").setLevel(logging.INFO)
    with workflow.guarded_log() as errors:
        state = _handled(trigger)
    if state:
        _report(state)
    raise typer.Exit(2 if errors else _exit_code(trigger, state, allow_unproven))


def _described(trigger: "Trigger | None") -> dict[str, object]:
    """`command` is what would start. A mistyped one starts nothing."""
    if trigger is None:
        return {"command": None}
    if trigger.command == "mistyped":
        return {"command": None, "suggestion": trigger.text}
    return trigger.model_dump(include={"command", "text", "repository", "number", "sender"})


def _handled(trigger: "Trigger") -> "RunState | None":
    from proofpatch_bot.action.job import handle
    from proofpatch_bot.github.client import Outage, Refused
    from proofpatch_bot.settings import BotSettings
    from proofpatch_bot.teammate.bot import Bot
    from proofpatch_runner.errors import Blocked

    url = os.environ.get("PROOFPATCH_GITHUB_URL") or os.environ.get("GITHUB_API_URL")
    token = os.environ.get("PROOFPATCH_GITHUB_TOKEN") or os.environ.get("GITHUB_TOKEN")
    with tempfile.TemporaryDirectory() as folder:
        try:
            settings = BotSettings.load(github_url=url, github_token=token, database_url=f"sqlite:///{folder}/job.db")
            return handle(Bot(settings), trigger)
        except (Blocked, Outage, Refused) as error:
            log.error("%s", error)
            return None


def _report(state: "RunState") -> None:
    from proofpatch_bot.action import workflow
    from proofpatch_bot.teammate.origin import Landed, Published

    published, landed = Published.of(state), Landed.of(state)
    workflow.write_summary(published.report if published else "")
    workflow.write_outputs(
        {
            "run-id": state.run_id,
            "state": state.status,
            "verdict": state.verdict or "",
            "commit": landed.commit if landed else "",
            "pull-request": (published and published.pull) or "",
        }
    )


def _exit_code(trigger: "Trigger", state: "RunState | None", allow_unproven: bool) -> int:
    """A gate is judged by its verdict. Any other job has done its part once the result is delivered."""
    from proofpatch_runner.verify.evidence import EXIT_CODES

    verdict = state.verdict if state else None
    if not trigger.gate:
        return EXIT_CODES["blocked"] if verdict == "blocked" else 0
    return 0 if verdict == "unproven" and allow_unproven else EXIT_CODES[verdict or "blocked"]
