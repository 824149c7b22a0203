"""One task: prove it sound, let the agent try it with nobody to help, and grade what comes out."""

from collections.abc import Callable
from dataclasses import replace

from proofpatch_bot.evaluation.grading import Grader, Unsound, grader_for, without_tests
from proofpatch_bot.evaluation.results import Result
from proofpatch_bot.evaluation.task import Material, Task, commit
from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record import events as e
from proofpatch_runner.record import tables
from proofpatch_runner.record.measures import measure
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.runs import Runs, new_run_id
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.result import tree_with
from proofpatch_runner.run import advance

_PROCTOR = "eval"
_NOBODY = "Nobody can answer. Decide for yourself, and say what you assumed."


def attempt(task: Task, runs: Runs, earlier: Result, keep: Callable[[Result], None], *, reference: bool) -> Result:
    """Goes on with the run of `earlier`, if it has one. With `reference`, the known fix stands in for the agent."""
    result = Result(task=task.id, title=earlier.title, version=task.version, run_id=earlier.run_id)
    try:
        material = task.make(runs.operator)
        grader = _grader(task, material, runs)
        if not result.run_id:
            keep(result := result.model_copy(update={"run_id": new_run_id()}))
        state = _run(runs, runs.create(_request(task, material, reference), run_id=result.run_id))
        if (
            state.ended and state.status == "blocked" and not state.steps
        ):  # such as a wrong key: no fault of the model's
            return result.model_copy(update={"run_id": None, "problem": state.ended.reason or "The run was blocked."})
        return result.model_copy(update=_assessed(state, material, grader, runs))
    except Blocked as error:
        problem = runs.redactor.redact(str(error))
        return result.model_copy(update={"problem": problem, "unsound": isinstance(error, Unsound | SetupFailed)})


def _grader(task: Task, material: Material, runs: Runs) -> Grader | str:
    """Or why there is none, for a task that is tried all the same."""
    try:
        return grader_for(material, material.project(runs.operator))
    except Blocked as error:
        if not task.graded_elsewhere:
            raise
        return runs.redactor.redact(str(error))


def _request(task: Task, material: Material, reference: bool) -> Request:
    store, base = material.store, material.base
    fixed = commit(store, store.graft(base, {**material.fix, **material.tests}), "Fix", base) if reference else None
    return Request(
        repository=material.repository,
        base=base,
        head=fixed,
        policy=material.policy(),
        mode="verify" if reference else "change",
        title=task.title,
        goal=task.issue,
        requested_by=_PROCTOR,
    )


def _run(runs: Runs, run_id: str) -> RunState:
    if not runs.find(tables.runs.c.id == run_id, tables.runs.c.due):
        return runs.read(run_id)
    with runs.take(run_id) as journal:
        while True:
            advance(journal, runs.operator)
            if asked := journal.state.waiting:
                runs.post(run_id, _answer(asked))
            elif journal.settle():
                return journal.state


def _answer(asked: e.Asked) -> e.Message:
    """Nothing is published, so plans and diffs are approved. A risky command is not."""
    if asked.topic == "question":
        return e.Instructed(text=_NOBODY, by=_PROCTOR)
    return e.Decided(subject=asked.subject, approved=asked.topic != "command", by=_PROCTOR)


def _assessed(state: RunState, material: Material, grader: Grader | str, runs: Runs) -> dict[str, object]:
    store, base, storage = material.store, material.base, Storage(runs.operator, state.run_id)
    attempts = [tree_with(verified.edits, state, store, storage) for verified in state.all(e.Verified)]
    first, last = (without_tests(material, attempts[n] if state.evidence else base) for n in (0, -1))
    measures = measure(state)
    if state.request.head:  # the reference fix comes as a commit, not as edits
        measures = replace(measures, files_changed=len(store.changes(base, state.request.head)))
    found: dict[str, object] = {
        "state": state.status,
        "measures": measures,
        "patch": store.diff(base, last, "--binary").decode(errors="replace"),
        "strays": [path for path, _, _ in store.changes(base, last) if path not in material.fix],
    }
    if isinstance(grader, str):
        return found | {"problem": grader}
    grade = grader.grade(last)
    return found | {"grade": grade, "resolved_at_once": (grade if first == last else grader.grade(first)).resolved}
