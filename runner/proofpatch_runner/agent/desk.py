"""All that the agent works with. It keeps the sandbox's files equal to the journal's, and within policy."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from itertools import accumulate
from posixpath import join
from typing import Self

from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.environment.project import Project
from proofpatch_runner.environment.workshop import ReadyWorkspace
from proofpatch_runner.git.objects import Edits, Entry, changes_of
from proofpatch_runner.model import choose
from proofpatch_runner.model.interface import Model
from proofpatch_runner.policy.changes import review, secret_breach
from proofpatch_runner.policy.scratch import scratch_files
from proofpatch_runner.record import events as e
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.result import load_edits
from proofpatch_runner.workspace.files import Scan

_LISTED = 30


class Desk:
    def __init__(self, journal: Journal, project: Project) -> None:
        self.journal, self.state, self.project = journal, journal.state, project
        self.settings, self.store = project.settings, project.store
        self.storage = Storage(project.operator, self.state.run_id)
        self._models: dict[str, Model] = {}
        self._opening: Future[ReadyWorkspace] | None = None
        self._synced: Edits = {}
        self._background = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as closing:
            closing.callback(self._background.shutdown)
            for model in self._models.values():
                closing.callback(model.close)
            self.close_workspace()

    def model(self, cheap: bool = False) -> Model:
        operator = self.project.operator
        name = choose.model_name(operator, operator.cheap_model if cheap else None)
        if name not in self._models:
            self._models[name] = choose.connect(operator, name)
        return self._models[name]

    def text(self, content: bytes) -> str:
        """A file as the model may see it. Redaction comes before any cut."""
        return self.journal.redactor.redact(content.decode("utf-8-sig", "replace"))

    @property
    def seconds_left(self) -> float:
        return self.settings.limits.minutes * 60 - self.state.seconds

    @property
    def plan_needs_approval(self) -> bool:
        wanted = self.settings.approve_plan or self.state.request.approve_plan
        plans = (asked.subject for asked in self.state.all(e.Asked) if asked.topic == "plan")
        return wanted and not any((answer := self.state.decisions.get(plan)) and answer.approved for plan in plans)

    def start_workspace(self) -> Future[ReadyWorkspace]:
        """The sandbox starts while the model thinks."""
        if not self._opening:
            self._opening, self._synced = self._background.submit(self._open), {}
        return self._opening

    def close_workspace(self) -> None:
        if (opening := self._opening) and not opening.exception():
            opening.result().sandbox.close()
        self._opening = None

    @property
    def workspace(self) -> ReadyWorkspace:
        workspace = self.start_workspace().result()
        if self._synced != self.state.edits:  # after a resume or a rollback
            load_edits(self.state.edits, self.store, self.storage)
            self._put_back(workspace, self.state.edits)
        return workspace

    def collect(self) -> tuple[list[e.Event], dict[str, str]]:
        """Record what a call did to the files, after undoing what it may not do. Also returns why each was undone."""
        workspace = self.start_workspace().result()
        scan = workspace.scan()
        undone = self._forbidden(scan) if scan.edits else {}
        kept = {path: entry for path, entry in scan.edits.items() if path not in undone}
        self._synced = {**self._synced, **kept}
        if undone:
            self._put_back(workspace, self._synced)
        for oid in {entry.oid for entry in kept.values() if entry}:
            self.storage.put(scan.contents[oid])
        left_out = dict([item for item in scan.left_out.items() if item[0] not in self.state.left_out][:_LISTED])
        refused = dict(list(undone.items())[:_LISTED])
        return [e.Edited(edits=kept, left_out=left_out, refused=refused)] if kept or left_out or undone else [], refused

    def _forbidden(self, scan: Scan) -> dict[str, str]:
        tracked, redactor = self.store.entries(self.state.request.start), self.journal.redactor
        proposed = {**self._synced, **scan.edits}
        scratch = scratch_files(proposed, tracked)
        breaches = review(self.store, changes_of(proposed, tracked, scratch), self.settings, redactor)

        def objection(path: str, entry: Entry | None) -> str | None:
            if any(place in tracked and not tracked[place].is_blob for place in accumulate(path.split("/"), join)):
                return "it is in a submodule, which is not checked out and cannot be changed"
            if entry and path in scratch:  # it stays out of the change, but goes into the record
                return secret_breach(f"{path}\n".encode() + scan.contents[entry.oid], redactor)
            if self.state.request.mode != "change":
                return "this task is read-only"
            if self.plan_needs_approval:
                return "a person must approve your `plan` first"
            return breaches.files.get(path) or breaches.size

        refused = {path: reason for path, entry in scan.edits.items() if (reason := objection(path, entry))}
        if any(map(scan.edits.get, refused)):  # half of a move would lose the file
            deleted = (path for path, entry in scan.edits.items() if not entry and path not in refused)
            refused |= dict.fromkeys(deleted, "it may have been moved to a path that was refused")
        return refused

    def _open(self) -> ReadyWorkspace:
        project, start = self.project, self.state.request.start
        try:
            workspace = project.open(start)
        except SetupFailed:  # mending that may be the very task
            workspace = project.open(start, project.environment(project.base))
        workspace.watch()
        return workspace

    def _put_back(self, workspace: ReadyWorkspace, edits: Edits) -> None:
        workspace.restore({**self._started_with, **edits})
        workspace.watch()
        self._synced = dict(edits)

    @cached_property
    def _started_with(self) -> Edits:
        return {path: new for path, _, new in self.store.changes(self.project.base, self.state.request.start)}
