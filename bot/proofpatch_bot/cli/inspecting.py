"""Commands that show what happened."""

import sys
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, get_args

import sqlalchemy as sql
import typer
from pydantic_core import to_json
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from proofpatch_bot.cli import options
from proofpatch_bot.cli.terminal import STYLES, bullet, plain
from proofpatch_bot.inspection import figures
from proofpatch_bot.inspection.account import Account
from proofpatch_bot.inspection.stats import REAL, statistics
from proofpatch_bot.local.checkout import LOCAL
from proofpatch_bot.telemetry import pulls
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record import events as e
from proofpatch_runner.record import tables
from proofpatch_runner.record.database import connect
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.state import RunState, Status
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.render import spend, title
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.verify.findings import counted

Run = Annotated[str | None, typer.Argument(help="A run's id, or the start of it. Default: the latest run.")]
Repository = Annotated[str | None, typer.Option("--repo", help="Only this repository: owner/name, or a folder.")]

_STATES = [state for states in get_args(Status) for state in get_args(states)]
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def runs(
    repository: Repository = None,
    state: Annotated[str | None, typer.Option(help="Only runs in this state, such as failed.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    json: options.Json = False,
) -> None:
    """List the latest runs."""
    if state and state not in _STATES:
        raise Blocked(f"--state must be one of {', '.join(_STATES)}.")
    table, name = tables.runs, _repository_name(repository)
    conditions = [REAL, *([table.c.status == state] if state else [])]
    conditions += [sql.func.lower(table.c.repository) == name.lower()] if name else []
    found = Runs(Operator.load()).find(*conditions, limit=limit)
    if json:
        names = {"id": "run_id", "status": "state"}
        print_json([{names.get(key, key): value for key, value in asdict(run).items()} for run in found])
        return
    listing = _table("Run", "Started", "State", "Cost", "Where", Column("Title", ratio=1))
    for run in found:
        where = f"{run.repository}#{run.subject}" if run.subject else Path(run.repository).name
        started = f"{datetime.fromtimestamp(run.created_at):%Y-%m-%d %H:%M}"
        listing.add_row(run.id, started, _styled(run.status), figures.dollars(run.cost), plain(where), plain(run.title))
    _console().print(listing if found else "There are no such runs.")


def show(
    run: Run = None,
    html: Annotated[Path | None, typer.Option(help="Write one page with everything in it to this file.")] = None,
    json: options.Json = False,
) -> None:
    """Show one run: its evidence, each step, and its diff."""
    known = Runs(Operator.load())
    account = Account.of(known, _find(known, run))
    if html:
        from proofpatch_bot.inspection.pages import write_run_page

        write_run_page(html, account, Storage(known.operator, account.state.run_id))
    if json:
        print_json(account.as_json())
    elif html:
        print(html.absolute())
    else:
        _print_account(_console(), account)


def replay(run: Run = None, json: options.Json = False) -> None:
    """Make a run's recorded calls again, with no model. Exits with 0 if they lead to the same files."""
    from proofpatch_bot.inspection.replay import replay as replay_calls

    known = Runs(Operator.load())
    state = _find(known, run)
    with Console(stderr=True).status(f"Replaying run {state.run_id}"):
        found = replay_calls(state, known.operator)
    if json:
        print_json({"run_id": state.run_id, "same": found.same, **asdict(found)})
    elif found.same:
        print(f"The same tree, {found.recorded_tree[:7]}, after {counted(found.calls, 'call')}.")
    else:
        lines = [f"A different tree after {counted(found.calls, 'call')}. These files differ:", *found.differing]
        lines += ["", "The first call that had another effect:", found.first_difference or "a rollback"]
        _console().print(plain("\n".join(lines)), soft_wrap=True)
    raise typer.Exit(0 if found.same else 1)


def stats(
    repository: Repository = None,
    days: Annotated[int | None, typer.Option(min=1, help="Only what began in so many days before now.")] = None,
    json: options.Json = False,
) -> None:
    """Measure the real runs: verdicts, merges, process and cost."""
    sections = statistics(connect(Operator.load(), tables.SCHEMA, pulls.SCHEMA), _repository_name(repository), days)
    if json:
        print_json(figures.as_json(sections))
    else:
        print_sections(_console(), sections)


def print_json(value: object) -> None:
    print(to_json(value, indent=2, ensure_ascii=True).decode())


def print_sections(console: Console, sections: Mapping[str, list[figures.Figure]]) -> None:
    table = Table(box=None, show_header=False, pad_edge=False)
    for name, members in sections.items():
        table.add_row(plain(name, "bold"))
        for figure in members:
            table.add_row(f"  {figure.label}", str(figure))
    console.print(table)


def _find(known: Runs, typed: str | None) -> RunState:
    wanted = tables.runs.c.id.startswith(typed.strip().lower(), autoescape=True) if typed else REAL
    match known.find(wanted, limit=2 if typed else 1):
        case [run]:
            return known.read(run.id)
        case []:
            raise Blocked(f"There is no run {typed or 'yet'}. `proofpatch runs` lists them.")
    raise Blocked(f"Several runs begin with {typed}. Give more of the id.")


def _repository_name(typed: str | None) -> str | None:
    return f"{LOCAL}{Path(typed).resolve()}" if typed and Path(typed, ".git").exists() else typed


def _print_account(console: Console, account: Account) -> None:
    state, evidence, claim = account.state, account.state.evidence, account.state.latest(e.Finished)
    console.print(_styled(state.status), plain(title(state), "bold"), soft_wrap=True)
    lines = [
        (f"Run {state.run_id} in {state.request.repository} · {spend(state)}\n", "dim"),
        (evidence.headline if evidence else "", ""),
        (state.ended.reason if state.ended else state.waiting.text if state.waiting else "", ""),
        *((bullet(concern), "yellow") for concern in (evidence.concerns if evidence else ())),
        (f"\nThe agent's account, unchecked: {claim.summary}" if claim else "", "italic"),
    ]
    for text, style in lines:
        if text:
            console.print(plain(text, style), soft_wrap=True)
    if evidence and evidence.checks:
        checks = Table("Check", "Before", "After", box=None, pad_edge=False)
        for check in evidence.checks:
            checks.add_row(plain(check.name), plain(check.before), plain(check.after))
        console.print("", checks)
    console.print("", _timeline(account), "")
    for line in (account.notice or "".join(account.diffs.values())).splitlines():
        console.print(plain(line, _DIFF_STYLES.get(line[:1], "")), soft_wrap=True)


def _timeline(account: Account) -> Table:
    timeline = _table("Time", "Who", "Action", "Policy", "Result", Column("", ratio=1))
    for entry in account.entries:
        code = entry.commands[-1].completed.exit_code if entry.decision and entry.commands else None
        result = _styled(entry.outcome) if entry.outcome != "ok" else "" if code is None else f"exit {code}"
        gist = entry.gist or (f"{entry.usage.tokens:,} tokens" if entry.usage else "")
        at = f"{datetime.fromtimestamp(entry.at):%H:%M:%S}"
        timeline.add_row(at, plain(entry.who), plain(entry.action), entry.decision, result, plain(gist))
    return timeline


def _table(*columns: str | Column) -> Table:
    """One line a row. The last column gives way."""
    table = Table(*columns, box=None, pad_edge=False, expand=True)
    for column in table.columns:
        column.no_wrap = True
        column.max_width = None if column.ratio else 30
    return table


def _styled(state: str) -> Text:
    under_way = state in ("queued", "planning", "executing")
    return plain(state.replace("_confirmation", ""), "cyan" if under_way else STYLES.get(state, "red"))


def _console() -> Console:
    """Output that goes to a file or a pipe has room for whole lines."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else 140)
