"""`proofpatch verify`: the verdict on anyone's change."""

from pathlib import Path
from typing import Annotated

import typer

from proofpatch_bot.cli import options
from proofpatch_bot.cli.terminal import follow
from proofpatch_bot.local.checkout import Checkout
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.settings.operator import Operator


def verify(
    repo: options.Repo = Path(),
    base: options.Base = None,
    head: Annotated[str | None, typer.Option(help="The revision that holds the change. Default: HEAD.")] = None,
    patch: Annotated[Path | None, typer.Option(help="A patch file or -, applied to the base (default: HEAD).")] = None,
    pr: Annotated[str | None, typer.Option(help="A pull request: its number on origin, or its URL.")] = None,
    json: options.Json = False,
) -> None:
    """Judge a change by running its tests before and after. It needs no model."""
    if sum(option is not None for option in (head, patch, pr)) > 1:
        raise Blocked("Give only one of --head, --patch and --pr.")
    runs = Runs(Operator.load())
    checkout = Checkout.open(repo, runs.operator)
    if patch:
        before = checkout.resolve(base or "HEAD")
        after = checkout.patched(before, patch)
    elif pr:
        target, after = checkout.pull_request(pr)
        before = checkout.resolve(base) if base else target
    else:
        before, after = checkout.resolve(base or checkout.default_branch()), checkout.resolve(head or "HEAD")
    title = f"Verify {patch or pr or head or 'HEAD'}"
    follow(runs, runs.create(checkout.request(title, before, after, "verify")), json)
