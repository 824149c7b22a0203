"""Makes a run's recorded calls again, in a fresh sandbox and with no model, and compares the files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest

from proofpatch_bot.inspection.account import store_of
from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.tools.calling import perform
from proofpatch_runner.agent.tools.table import TOOLS
from proofpatch_runner.environment.project import Project
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import Edits
from proofpatch_runner.record import events as e
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.trace import describe_call
from proofpatch_runner.result import tree_with
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.settings.operator import Operator

# One would need a model and changes nothing. The effect of the other is a record, which is copied.
_TAKEN_AS_RECORDED = ("explore", "rollback")


@dataclass(frozen=True)
class Replay:
    recorded_tree: str
    replayed_tree: str
    calls: int
    differing: list[str]
    first_difference: str | None
    """The first call after which one of those files was not as recorded."""

    @property
    def same(self) -> bool:
        return not self.differing


def replay(recorded: RunState, operator: Operator) -> Replay:
    if recorded.request.mode == "verify" or not recorded.latest(e.Configured):
        raise Blocked(f"Run {recorded.run_id} made no calls, so there is nothing to replay.")
    with _scratch_desk(recorded, operator) as desk:
        steps = list(_steps(recorded, desk))
        left_out = verified.left_out if (verified := recorded.latest(e.Verified)) else {}
        before, after = (
            tree_with(_without(left_out, state.edits), state, desk.store, Storage(operator, state.run_id))
            for state in (recorded, desk.state)
        )
        differing = [change.path for change in desk.store.changes(before, after)]
    first = next((describe_call(call) for call, paths in steps if paths.intersection(differing)), None)
    return Replay(before, after, len(steps), differing, first)


def _steps(recorded: RunState, desk: Desk) -> Iterator[tuple[e.Call, set[str]]]:
    """Each call once it is made again, with the paths that then differ from the record."""
    original, events = RunState.of(recorded.events[:1]), recorded.events[1:]
    for event, following in zip_longest(events, events[1:]):
        call = None
        match event:
            case e.Observed(within=None):
                call = original.pending[0]
                _call_again(desk, call, event, original.decisions.get(original.call_subject))
            case e.Configured() | e.Briefed() | e.Replied(within=None) | e.Reminded() | e.RolledBack() | e.Verified():
                desk.journal.append(event)
            case e.Instructed() if not original.waiting:
                desk.journal.append(event)
        original.apply(event)
        if call:
            edits = original.edits | (following.edits if isinstance(following, e.Edited) else {})
            yield call, _differences(edits, desk.state.edits)


def _call_again(desk: Desk, call: e.Call, seen: e.Observed, decided: e.Decided | None) -> None:
    journal, subject = desk.journal, desk.state.call_subject
    if decided:
        asked = e.Asked(topic="plan" if call.name == "plan" else "command", text="", subject=subject)
        journal.append(asked, decided.model_copy(update={"subject": subject}))
    records = [seen] if call.name in _TAKEN_AS_RECORDED else perform(desk, TOOLS, call, subject)
    if isinstance(records[0], e.Asked):
        raise Blocked(f"This call now needs a person, which it did not when it was recorded:\n{describe_call(call)}")
    journal.append(*records)


def _differences(one: Edits, other: Edits) -> set[str]:
    return {path for path, _ in one.items() ^ other.items()}


def _without(left_out: dict[str, str], edits: Edits) -> Edits:
    return {path: entry for path, entry in edits.items() if path not in left_out}


@contextmanager
def _scratch_desk(recorded: RunState, operator: Operator) -> Iterator[Desk]:
    """With the recorded settings, and a journal that is thrown away afterwards."""
    configured, request = recorded.latest(e.Configured), recorded.request
    assert configured
    store, backend = store_of(recorded, operator), choose_backend(operator)
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(operator.model_copy(update={"database_url": f"sqlite:///{folder}/replay.db"}))
        run_id = runs.create(request)
        project = Project(store, request.base, configured.settings, configured.recipe, operator, backend, run_id)
        try:
            with runs.take(run_id) as journal, Desk(journal, project) as desk:
                journal.redactor.learn_request(store, request)
                yield desk
        finally:
            Storage(operator, run_id).clear()
