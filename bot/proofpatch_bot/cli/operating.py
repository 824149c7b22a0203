"""Commands that look after an installation."""

from typing import Annotated

import typer
from rich.console import Console

from proofpatch_bot.cli import options
from proofpatch_bot.cli.inspecting import print_json
from proofpatch_bot.cli.terminal import plain
from proofpatch_bot.jobs.expiry import expire
from proofpatch_bot.operations.schema import settings_schema
from proofpatch_bot.settings import BotSettings
from proofpatch_bot.telemetry import pulls
from proofpatch_runner.record import tables
from proofpatch_runner.record.database import connect
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.verify.findings import counted

_STYLES = {"ok": "green", "failed": "bold red", "skipped": "dim"}


def doctor(
    repository: Annotated[str | None, typer.Option("--repo", help="Also check the access to this owner/name.")] = None,
    model: options.Model = None,
    model_url: options.ModelUrl = None,
    json: options.Json = False,
) -> None:
    """Try the sandbox, model, GitHub, database, storage and broker. It sends the model one short request."""
    from proofpatch_bot.operations.doctor import examine

    console, findings = Console(highlight=False, quiet=json), []
    for finding in examine(BotSettings.load(model=model, model_url=model_url), repository):
        findings.append(finding)
        detail = f"{finding.name:9}{finding.detail}".replace("\n", "\n" + " " * 18)
        console.print(plain(f"{finding.status:8}", _STYLES[finding.status]), plain(detail), soft_wrap=True)
    is_well = all(finding.status != "failed" for finding in findings)
    if json:
        print_json({"ok": is_well, "checks": findings})
    raise typer.Exit(0 if is_well else 1)


def schema() -> None:
    """Print the JSON Schema of .github/proofpatch.yml."""
    print(settings_schema(), end="")


def prune(
    days: Annotated[int | None, typer.Option(min=0, help="Default: PROOFPATCH_KEEP_DAYS, or 90.")] = None,
) -> None:
    """Delete finished runs that are older than so many days. A worker does this by itself."""
    settings = BotSettings.load()
    runs = Runs(settings, connect(settings, tables.SCHEMA, pulls.SCHEMA))
    print(f"Deleted {counted(expire(runs, settings.keep_days if days is None else days), 'run')}.")
