"""Chooses the tree that the agent's files amount to, and has it verified."""

import posixpath

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.data.checks import check_data
from proofpatch_runner.git.objects import changes_of
from proofpatch_runner.policy.changes import review
from proofpatch_runner.policy.scratch import scratch_files
from proofpatch_runner.record import events as e
from proofpatch_runner.report.markdown import fenced, prose
from proofpatch_runner.result import load_edits
from proofpatch_runner.verify.evidence import Concern, Evidence
from proofpatch_runner.verify.judge import verify
from proofpatch_runner.verify.paths import is_code, is_test_path


def judge(desk: Desk) -> Evidence | None:
    """The evidence on the files as they are, or None if there is no change. A tree is not verified twice running."""
    state, store, request = desk.state, desk.store, desk.state.request
    account = state.submitted or state.latest(e.Finished)
    job = account.data if account else None
    left_out = _left_out(desk, account)
    changes = changes_of(state.edits, store.entries(request.start), leaving=left_out)
    carries_over = request.head and not (account and account.kind == "answer")
    if request.mode != "change" or not (changes or carries_over or job):
        return None

    load_edits(state.edits, store, desk.storage)
    breaches = review(store, changes, desk.settings, desk.journal.redactor)
    edits = {path: new for path, _, new in changes if path not in breaches.files}
    for last in state.attempts[-1:]:
        if (last.verified.edits, last.edits, last.account and last.account.data) == (edits, state.edits, job):
            return last.verified.evidence

    concerns = [Concern(text=f"Withheld: {why}.", path=path, caps="failed") for path, why in breaches.files.items()]
    if breaches.size:
        concerns.append(Concern(text=f"The change is too large: {breaches.size}.", caps="failed"))
    evidence = verify(desk.project, store.graft(request.start, edits), f"{request.title}\n{request.goal}", concerns)
    artifacts: dict[str, str] = {}
    if account and job and evidence.verdict != "blocked":
        evidence, results = check_data(desk.project, evidence, job, desk.storage, desk.journal.redactor)
        note = f"To make the results again:\n\n{fenced(job.command, 'sh')}\n\n{prose(account.summary)}\n"
        scripts = {path: entry.oid for path, entry in edits.items() if entry and is_code(path)}
        artifacts = {"USAGE.md": desk.storage.put(note.encode())} | scripts | results
    desk.journal.append(e.Verified(evidence=evidence, edits=edits, left_out=left_out, artifacts=artifacts))
    return state.evidence


def _left_out(desk: Desk, account: e.Finished | None) -> dict[str, str]:
    state, tracked = desk.state, desk.store.entries(desk.state.request.start)
    outputs = account.data.outputs if account and account.data else ()
    claimed = {*(account.intents if account else ()), *(output.path for output in outputs)}
    left_out = scratch_files(state.edits, tracked, claimed)
    may_have_moved = any(not entry and path in tracked for path, entry in state.edits.items())
    if state.submitted and state.submitted.intents and not may_have_moved:
        folders = {posixpath.dirname(path) for path in claimed} - {""}
        for path, entry in state.edits.items():
            belongs = path in tracked or path in claimed or is_test_path(path) or posixpath.dirname(path) in folders
            if entry and not belongs:
                left_out.setdefault(path, "new, and not among the files that the agent listed")
    return left_out
