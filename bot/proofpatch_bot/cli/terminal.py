"""A local run in the terminal: live progress on standard error, the result on standard output."""

import getpass
import json
import sys
from typing import NoReturn

import typer
from rich.console import Console
from rich.text import Text

from proofpatch_bot.local.delivery import Outcome, complete
from proofpatch_runner.record import events as e
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.report.render import place
from proofpatch_runner.report.trace import gist
from proofpatch_runner.sandbox.output import printable
from proofpatch_runner.verify.evidence import Concern

STYLES = {"verified": "green", "answered": "green", "unproven": "yellow", "awaiting_confirmation": "cyan"}
_INTERRUPTED = 130


def follow(runs: Runs, run_id: str, as_json: bool) -> NoReturn:
    console = Console(stderr=True, highlight=False)
    console.print(f"Run {run_id}", style="dim")
    try:
        while True:
            with console.status("Working"):
                outcome = complete(runs, run_id, lambda event: _show(console, event))
            asked = outcome.state.waiting
            if as_json or not (asked and sys.stdin.isatty() and (reply := _prompt(console, asked))):
                break
            runs.post(run_id, reply)
    except (KeyboardInterrupt, EOFError):
        console.print(f"\nInterrupted. Nothing is lost: proofpatch resume {run_id}")
        raise typer.Exit(_INTERRUPTED) from None
    if as_json:
        print(json.dumps(outcome.as_json(), indent=2))
    _summarise(console if as_json else Console(highlight=False), outcome)
    raise typer.Exit(outcome.exit_code)


def describe(event: e.Event) -> list[tuple[str, str]]:
    """Lines of progress, each with its style."""
    match event:
        case e.Configured():
            return [(f"sandbox {event.sandbox}; tests: {event.recipe.test or 'none found'}", "dim")]
        case e.SetUp():
            return [(f"set-up  {event.completed.command}", "dim")]
        case e.Measured():
            return [(f"before  {event.baseline.passed} passed, {len(event.baseline.failing)} failed", "dim")]
        case e.Replied():
            calls = [(f"{call.name:7} {gist(call.arguments or {})}", "") for call in event.calls]
            return [(event.text, "italic dim"), *calls] if event.text.strip() else calls
        case e.Observed() if event.outcome != "ok":
            return [(f"        {event.text}", "yellow")]
        case e.Ran() if event.completed.exit_code:
            return [(f"        exit {event.completed.exit_code}: {event.completed.command}", "dim")]
        case e.Planned():
            return [(f"        [{'x' if step.done else ' '}] {step.text}", "cyan") for step in event.steps]
        case e.Verified():
            verdict = event.evidence.verdict
            return [(f"checks  {verdict}: {event.evidence.headline}", STYLES.get(verdict, "red"))]
    return []


def plain(text: str, style: str = "") -> Text:
    """Neither markup nor escape codes in it have any effect."""
    return Text(printable(text.encode(errors="replace")), style)


def bullet(concern: Concern) -> str:
    return f"- {place(concern)}: {concern.text}" if concern.path else f"- {concern.text}"


def _show(console: Console, event: e.Event) -> None:
    for text, style in describe(event):
        console.print(
            plain(text.partition("\n")[0][:300], style),
            no_wrap=console.is_terminal,
            overflow="ellipsis",
            soft_wrap=not console.is_terminal,
        )


def _prompt(console: Console, asked: e.Asked) -> e.Message | None:
    console.print(plain(f"\n{asked.text}\n"))
    hint = "Your answer" if asked.topic == "question" else f"Approve this {asked.topic}? y, n, or say what to change"
    typed = console.input(f"{hint} (empty to decide later): ").strip()
    if asked.topic != "question" and typed.lower() in ("y", "yes", "n", "no"):
        return e.Decided(subject=asked.subject, approved=typed[0] in "yY", by=getpass.getuser())
    return e.Instructed(text=typed, by=getpass.getuser()) if typed else None


def _summarise(console: Console, outcome: Outcome) -> None:
    state, evidence = outcome.state, outcome.state.evidence
    account = state.latest(e.Finished)
    lines = [
        evidence.headline if evidence else "",
        state.ended.reason if state.ended else "",
        state.waiting.text if state.waiting else "",
        account.summary if account and not evidence else "",
        *map(bullet, evidence.concerns[:10] if evidence else ()),
    ]
    console.print()
    console.print(state.status.replace("_", " ").capitalize(), style=f"bold {STYLES.get(state.status, 'red')}")
    for line in (*filter(None, lines), "", *outcome.pointers()):
        console.print(plain(line), soft_wrap=True)
