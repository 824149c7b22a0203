"""Commands that take a local run further."""

import getpass
from json import dumps
from typing import Annotated

import typer

from proofpatch_bot.cli import options
from proofpatch_bot.cli.terminal import follow
from proofpatch_bot.local.checkout import LOCAL, Origin
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record import events as e
from proofpatch_runner.record import tables
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.result import checkpoint_tree
from proofpatch_runner.sandbox.output import printable
from proofpatch_runner.settings.operator import Operator


def resume(
    run_id: Annotated[str | None, typer.Argument(help="Default: the latest unfinished run.")] = None,
    answer: Annotated[str, typer.Option(help="Answer its question, or give it a new instruction.")] = "",
    approve: Annotated[bool, typer.Option("--approve", help="Approve the plan, command or diff.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Reject it. --answer can say why.")] = False,
    model: options.Model = None,
    model_url: options.ModelUrl = None,
    json: options.Json = False,
) -> None:
    """Go on with a run that was interrupted, or that waits for you."""
    runs = Runs(Operator.load())
    unfinished = runs.find(tables.runs.c.active.is_(True), tables.runs.c.repository.startswith(LOCAL))
    if not run_id and not unfinished:
        raise Blocked("No local run is unfinished. `proofpatch runs` lists them all.")
    state = runs.read(run_id or unfinished[0].id)
    origin = Origin.of(state)
    message: e.Message | None = e.Instructed(text=answer, by=getpass.getuser()) if answer else None
    if approve or reject:
        if approve and reject:
            raise Blocked("Give only one of --approve and --reject.")
        if not state.waiting:
            raise Blocked(f"Run {state.run_id} is not waiting for a decision.")
        if state.waiting.topic == "question" and not answer:
            raise Blocked(f'Run {state.run_id} has a question. Give --answer "...".')
        message = e.Decided(subject=state.waiting.subject, approved=approve, by=getpass.getuser(), text=answer)
    if message and not runs.post(state.run_id, message):
        raise Blocked(f"Run {state.run_id} is over. Check out its branch and run `proofpatch fix` there.")
    operator = Operator.load(model=model or origin.model, model_url=model_url or origin.model_url)
    follow(Runs(operator, runs.engine), state.run_id, json)


def rollback(
    run_id: str,
    checkpoint: Annotated[int | None, typer.Argument(help="Leave it out to list them.")] = None,
    json: options.Json = False,
) -> None:
    """Go back to one of a run's checkpoints. For a finished run, this verifies that state on a new branch."""
    runs = Runs(Operator.load())
    state = runs.read(run_id)
    Origin.of(state)
    known = [f"{n}: {point.label} ({len(point.edits)} changed)" for n, point in enumerate(state.checkpoints)]
    if checkpoint is None:
        print(dumps({"checkpoints": known}) if json else printable("\n".join(known).encode()))
    elif not 0 <= checkpoint < len(known):
        raise Blocked("\n".join(["Name one of these checkpoints:", *known]))
    elif runs.post(run_id, e.RolledBack(checkpoint=checkpoint, by=getpass.getuser())):
        resume(run_id, json=json)
    else:
        follow(runs, _verify_checkpoint(runs, state, checkpoint), json)


def _verify_checkpoint(runs: Runs, state: RunState, number: int) -> str:
    request = state.request
    store = store_for(runs.operator.home, request.repository)
    store.fetch(Origin.of(state).path, request.start)
    tree = checkpoint_tree(state, store, Storage(runs.operator, state.run_id), number)
    if tree == store.tree_of(request.start):
        raise Blocked(f"Checkpoint {number} has the files of {request.start[:7]}, which the run left as it was.")
    title = f"Checkpoint {number} of run {state.run_id}"
    head = store.commit(tree, [request.start], f"{title}\n", state.events[-1].at)
    origin = request.origin | {"makes_branch": True}
    return runs.create(request.model_copy(update={"mode": "verify", "head": head, "title": title, "origin": origin}))
