"""Takes a local run as far as it goes, and leaves the branch, the report and the record."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from proofpatch_bot.local.checkout import Checkout, Origin
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record import events as e
from proofpatch_runner.record import tables
from proofpatch_runner.record.journal import Listener
from proofpatch_runner.record.lease import LeaseLost
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.render import Surroundings, report, spend, title
from proofpatch_runner.report.trace import full_trace
from proofpatch_runner.result import commit_change
from proofpatch_runner.run import advance
from proofpatch_runner.verify.evidence import EXIT_CODES

WAITING = 3


@dataclass(frozen=True)
class Outcome:
    state: RunState
    repository: Path
    folder: Path
    branch: str | None
    commit: str | None

    @property
    def exit_code(self) -> int:
        return WAITING if self.state.waiting else EXIT_CODES[self.state.verdict or "verified"]

    def pointers(self) -> list[str]:
        return [
            *Origin.of(self.state).notices,
            *([f"Branch  {self.branch} in {self.repository}"] if self.branch else []),
            f"Report  {self.folder / 'report.md'}",
            f"Spent   {spend(self.state)}",
            *([f"Next    {_next_command(self.state)}"] if self.state.waiting else []),
        ]

    def as_json(self) -> dict[str, object]:
        state, evidence, verified = self.state, self.state.evidence, self.state.latest(e.Verified)
        account = state.latest(e.Finished)
        tests = ("fail_to_pass", "broken", "already_failing", "flaky", "not_run")
        return {
            "run_id": state.run_id,
            "state": state.status,
            "verdict": state.verdict,
            "headline": evidence.headline if evidence else None,
            "reason": state.ended.reason if state.ended else None,
            "branch": self.branch,
            "commit": self.commit,
            "tree": evidence.tree if evidence else None,
            "repository": str(self.repository),
            "report": str(self.folder / "report.md"),
            "summary": account.summary if account else None,
            "waiting": state.waiting.model_dump(include={"topic", "text", "why"}) if state.waiting else None,
            **{name: getattr(evidence, name, ()) for name in tests},
            "concerns": [concern.model_dump() for concern in evidence.concerns] if evidence else [],
            "artifacts": [str(self.folder / "artifacts" / path) for path in verified.artifacts] if verified else [],
            "usage": state.usage.model_dump() | {"replies": state.steps, "seconds": round(state.seconds, 1)},
        }


def complete(runs: Runs, run_id: str, listener: Listener) -> Outcome:
    """Repeating this for a run that is at rest only writes its results again."""
    state = runs.read(run_id)
    checkout, request = Checkout(Path(Origin.of(state).path), runs.operator), state.request
    checkout.store.fetch(str(checkout.path), request.start, request.policy or request.base, as_user=True)
    if not runs.find(tables.runs.c.id == run_id, tables.runs.c.due.is_(True)):
        return _deliver(state, checkout)
    try:
        with runs.take(run_id) as journal:
            journal.listeners.append(listener)
            while True:
                advance(journal, runs.operator)
                outcome = _deliver(journal.state, checkout)
                if journal.settle():
                    return outcome
    except LeaseLost:
        raise Blocked(f"Another process is working on run {run_id}.") from None


def _deliver(state: RunState, checkout: Checkout) -> Outcome:
    store, request, origin = checkout.store, state.request, Origin.of(state)
    storage = Storage(checkout.operator, state.run_id)
    commit = request.head if request.mode == "verify" else commit_change(state, store, storage)
    folder = checkout.operator.home / "runs" / state.run_id
    folder.mkdir(parents=True, exist_ok=True)
    branch = check = None
    if commit and origin.makes_branch:
        branch = f"proofpatch/{'-'.join([*re.findall('[a-z0-9]+', title(state).lower())[:5], state.run_id[:6]])}"
        check = shlex.join(["proofpatch", "verify", "--base", request.base[:12], "--head", branch])
        checkout.add_branch(branch, commit)
        (folder / "change.patch").write_bytes(store.diff(request.base, commit, "--binary"))
    for path, key in verified.artifacts.items() if (verified := state.latest(e.Verified)) else ():
        (file := folder / "artifacts" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(storage.get(key))
    next_steps = f"Go on with `{_next_command(state)}`." if state.waiting else ""
    around = Surroundings(commit, None, "trace.md", check, next_steps, origin.notices)
    (folder / "report.md").write_text(report(state, store, around), encoding="utf-8")
    (folder / "trace.md").write_text(full_trace(state), encoding="utf-8")
    return Outcome(state, checkout.path, folder, branch, commit)


def _next_command(state: RunState) -> str:
    is_question = state.waiting and state.waiting.topic == "question"
    return f"proofpatch resume {state.run_id} " + ('--answer "..."' if is_question else "--approve (or --reject)")
