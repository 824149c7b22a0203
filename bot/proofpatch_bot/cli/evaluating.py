"""`proofpatch eval`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from proofpatch_bot.cli import options
from proofpatch_bot.cli.inspecting import print_json, print_sections
from proofpatch_bot.cli.terminal import plain
from proofpatch_bot.evaluation.results import Evaluation, Result
from proofpatch_bot.evaluation.session import Selection, Session, file_name, select
from proofpatch_bot.inspection.figures import as_json
from proofpatch_runner.errors import Blocked
from proofpatch_runner.locking import locked
from proofpatch_runner.model.choose import model_name
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.settings.operator import Operator

_STYLES = {"resolved": "green", "unresolved": "red"}
_INTERRUPTED = 130


def evaluate(
    source: Annotated[
        Path, typer.Argument(help="A .yaml list of tasks, a SWE-bench .jsonl file, or a git repository.")
    ],
    only: Annotated[list[str] | None, typer.Option(help="Only tasks whose id begins so. It can be repeated.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="How many tasks. Default: all, or 10 commits.")] = None,
    jobs: Annotated[int, typer.Option(min=1, help="How many tasks at once.")] = 2,
    reference: Annotated[bool, typer.Option("--reference", help="Grade the known fixes. It needs no model.")] = False,
    name: Annotated[str | None, typer.Option(help="The same name resumes. Default: the model's.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for results. Its page compares all in it.")] = None,
    model: options.Model = None,
    model_url: options.ModelUrl = None,
    json: options.Json = False,
) -> None:
    """Measure how well a model does on tasks with hidden tests, and what it costs."""
    operator, source = Operator.load(model=model, model_url=model_url), source.resolve()
    selection, tried = select(source, operator, only or [], limit), "reference" if reference else model_name(operator)
    choose_backend(operator)
    folder = (out or operator.home / "evals" / file_name("-".join(source.parts[-2:]))).absolute()
    if folder.exists() and not folder.is_dir():
        raise Blocked(f"--out must be a folder, and {folder} is a file.")
    session = Session(
        Runs(operator), folder, Evaluation(name=name or tried, model=tried, source=source.name), reference
    )
    with locked(session.path):
        session.resume()
        results = _follow(session, selection, jobs)
        paths = session.write_reports()
    shown = session.evaluation.model_copy(update={"results": results})
    if json:
        tasks = [result.model_dump(exclude={"patch"}) | {"outcome": result.outcome} for result in results.values()]
        print_json({"name": shown.name, "model": shown.model, **as_json(shown.sections), **paths, "by_task": tasks})
    else:
        print_sections(Console(highlight=False), shown.sections)
        print("", *(f"{label.capitalize():12}{path}" for label, path in paths.items()), sep="\n")
    raise typer.Exit(0 if sum(bool(result.state) for result in results.values()) == selection.wanted else 1)


def _follow(session: Session, selection: Selection, jobs: int) -> dict[str, Result]:
    console, results = Console(stderr=True, highlight=False), {}
    if done := sum(bool(result.state) for result in session.evaluation.results.values()):
        console.print(f"Keeping the {done} finished earlier. To start afresh, give another --name.", style="dim")
    try:
        with Progress(BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=console, transient=True) as bar:
            counted = bar.add_task("", total=selection.wanted)
            for result in session.work(selection, jobs):
                results[result.task] = result
                remark = result.problem.partition("\n")[0] or f"the run ended {result.state}"
                line = plain(f"{result.outcome:11}{result.task}: {remark[:300]}", _STYLES.get(result.outcome, "yellow"))
                console.print(line, soft_wrap=True)
                bar.update(counted, completed=min(len(results), selection.wanted))
    except KeyboardInterrupt:
        print("\nInterrupted. Nothing is lost: the same command goes on from here.", file=sys.stderr, flush=True)
        os._exit(_INTERRUPTED)  # an ordinary exit would wait for every task
    return dict(sorted(results.items()))
