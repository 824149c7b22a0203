"""Commands that put the agent to work on a local repository."""

from pathlib import Path
from typing import Annotated

import typer

from proofpatch_bot.cli import options
from proofpatch_bot.cli.terminal import follow
from proofpatch_bot.local.checkout import Checkout
from proofpatch_bot.local.inputs import read_text
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.settings.operator import Operator

GOAL_LIMIT = 256 * 1024


def fix(
    goal: Annotated[str, typer.Argument(help="What to do, in words.")] = "",
    repo: options.Repo = Path(),
    issue_file: Annotated[Path | None, typer.Option(help="A file with the issue's text, or - for stdin.")] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Wait for approval of the plan.")] = False,
    model: options.Model = None,
    model_url: options.ModelUrl = None,
    json: options.Json = False,
) -> None:
    """Resolve an issue on a new branch, and verify the change. The checkout is left alone."""
    text = "\n\n".join(filter(None, [read_text(issue_file, GOAL_LIMIT).strip() if issue_file else "", goal.strip()]))
    if not text:
        usage = 'Say what to do: proofpatch fix "the goal", or --issue-file FILE.'
        raise Blocked(f"{issue_file} is empty." if issue_file else usage)
    runs = Runs(Operator.load(model=model, model_url=model_url))
    checkout = Checkout.open(repo, runs.operator)
    follow(runs, runs.create(checkout.request(text, checkout.resolve("HEAD"), approve_plan=plan)), json)


def explain(
    question: str,
    repo: options.Repo = Path(),
    model: options.Model = None,
    model_url: options.ModelUrl = None,
    json: options.Json = False,
) -> None:
    """Answer a question about the code, with file and line references."""
    runs = Runs(Operator.load(model=model, model_url=model_url))
    checkout = Checkout.open(repo, runs.operator)
    follow(runs, runs.create(checkout.request(question, checkout.resolve("HEAD"), mode="explain")), json)


def review(
    focus: Annotated[str, typer.Argument(help="What to look for.")] = "Review this change.",
    repo: options.Repo = Path(),
    base: options.Base = None,
    head: options.Head = "HEAD",
    model: options.Model = None,
    model_url: options.ModelUrl = None,
    json: options.Json = False,
) -> None:
    """Have the model review a change. For checks without a model, see verify."""
    runs = Runs(Operator.load(model=model, model_url=model_url))
    checkout = Checkout.open(repo, runs.operator)
    request = checkout.request(
        focus, checkout.resolve(base or checkout.default_branch()), checkout.resolve(head), "review"
    )
    follow(runs, runs.create(request), json)
