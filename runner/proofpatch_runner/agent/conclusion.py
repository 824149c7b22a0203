"""From `finish`, or a stop, to what comes next: a repair, a person's approval, or an ending."""

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.judging import judge
from proofpatch_runner.policy.changes import matches
from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report.markdown import clip
from proofpatch_runner.verify.evidence import Evidence

_DIFF_BYTES = 30_000


def conclude(desk: Desk) -> None:
    """Take the next step with what the model has submitted."""
    state, account = desk.state, desk.state.submitted
    assert account
    if not (evidence := judge(desk)):
        if account.kind == "answer" or state.request.mode != "change":
            desk.journal.append(e.Ended(state="answered", withdrawn=True))
        else:
            desk.journal.append(e.Ended(state="failed", reason="The agent changed nothing.", withdrawn=True))
    elif _deserves_repair(desk, account, evidence):
        desk.journal.append(*_hand_back(state, evidence))
    else:
        _end(desk, evidence)


def stop(desk: Desk, reason: str) -> None:
    """End early. The work is kept, and verified like any other."""
    state = desk.state
    if evidence := judge(desk):
        is_unfinished = state.halted or not state.attempts[-1].account
        _end(desk, evidence, reason, "stopped" if is_unfinished else None)
    else:
        ending: e.Ending = "stopped" if state.steps or state.halted else "blocked"
        desk.journal.append(e.Ended(state=ending, reason=reason, withdrawn=True))


def _deserves_repair(desk: Desk, account: e.Finished, evidence: Evidence) -> bool:
    *earlier, latest = desk.state.attempts
    is_wanting = evidence.verdict == "failed" or (evidence.verdict == "unproven" and account.kind in ("fix", "feature"))
    is_new = latest.account is account and evidence.tree not in desk.state.decisions
    gave_cause = not earlier or any(
        reply.text.strip() for reply in desk.state.all(e.Replied) if reply.at > earlier[-1].verified.at
    )
    has_tries = len(earlier) < desk.settings.limits.repairs
    return is_wanting and bool(evidence.feedback) and is_new and gave_cause and has_tries


def _hand_back(state: RunState, evidence: Evidence) -> list[e.Event]:
    left_out = list(state.attempts[-1].verified.left_out.items())[:10]
    lines = [f"Verdict: {evidence.verdict}. {evidence.headline}", evidence.feedback]
    lines += [f"Left out of the change: {path} ({why}). List it in `files` to keep it." for path, why in left_out]
    records = list[e.Event]()
    if evidence.verdict == "failed" and len(state.attempts) > 1 and (good := _last_good_checkpoint(state)):
        records.append(e.RolledBack(checkpoint=good))
        lines.append(f"The files are now back at checkpoint {good} ({state.checkpoints[good].label}).")
    lines.append(
        "Begin your next reply with the cause and a different approach, or there will be no further try. "
        "If nothing can be done, `finish` again unchanged and say why."
    )
    return [*records, e.Reminded(text="\n".join(lines), repair=True)]


def _last_good_checkpoint(state: RunState) -> int | None:
    refused = [attempt.edits for attempt in state.attempts if attempt.verified.evidence.verdict == "failed"]
    good = [number for number, point in enumerate(state.checkpoints) if point.passed and point.edits not in refused]
    return good[-1] if good else None


def _end(desk: Desk, evidence: Evidence, reason: str = "", ending: e.Ending | None = None) -> None:
    if evidence.verdict == "failed":
        evidence = _best_attempt(desk) or evidence
    desk.journal.append(_unapproved(desk, evidence.tree) or e.Ended(state=ending or evidence.verdict, reason=reason))


def _best_attempt(desk: Desk) -> Evidence | None:
    """Where repairs made things worse, the reviewer gets the attempt that broke nothing."""
    state = desk.state
    for attempt in reversed(state.attempts):
        if attempt.account and attempt.verified.evidence.verdict == "unproven":
            checkpoint = [point.edits for point in state.checkpoints].index(attempt.edits)
            desk.journal.append(e.RolledBack(checkpoint=checkpoint), attempt.account, attempt.verified)
            return state.evidence
    return None


def _unapproved(desk: Desk, tree: str) -> e.Event | None:
    """What stands between a tree that touches guarded paths and its publication."""
    state, store, start = desk.state, desk.store, desk.state.request.start
    guarded = [path for path, _, _ in store.changes(start, tree) if matches(desk.settings.paths.approve, path)]
    decided = state.decisions.get(tree)
    if not guarded or (decided and decided.approved):
        return None
    if not decided and not state.halted:
        diff = desk.journal.redactor.redact(store.diff(start, tree).decode(errors="replace"))
        why = f"it touches {', '.join(guarded[:10])}"
        return e.Asked(topic="diff", text=clip(diff, _DIFF_BYTES), why=why, subject=tree)
    if decided and decided.text and state.submitted and state.submitted.at < decided.at:
        return e.Reminded(text=f"{decided.by} did not approve the diff: {decided.text}")
    return e.Ended(state="stopped", reason="The diff was not approved, so it is not published.", withdrawn=True)
