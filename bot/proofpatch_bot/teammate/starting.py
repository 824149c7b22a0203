"""Turns a request into a run: whether there is room for one, where it starts, and where its result goes."""

import re

from proofpatch_bot.github.models import Pull
from proofpatch_bot.jobs.schedule import cap_reached
from proofpatch_bot.teammate import branches, wording
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.branches import Start
from proofpatch_bot.teammate.origin import History, Landed, Origin
from proofpatch_bot.teammate.task import with_task
from proofpatch_bot.triggers.commands import Command
from proofpatch_bot.triggers.events import Trigger
from proofpatch_bot.triggers.markup import plain
from proofpatch_runner.git.command import GitError
from proofpatch_runner.record.events import Edited, Event, Finished
from proofpatch_runner.record.request import Mode, Request
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.result import checkpoint_tree

_MODES: dict[Command, Mode] = {
    Command.EXPLAIN: "explain",
    Command.REVIEW: "review",
    Command.VERIFY: "verify",
    Command.ROLLBACK: "verify",
}
_CONTINUING = (Command.RETRY, Command.INSTRUCT)


class Declined(Exception):
    """No run starts. The message is our own Markdown, and says why."""


def start_run(visit: Visit, trigger: Trigger, pull: Pull | None, history: History, authority: str) -> None:
    mode = _MODES.get(trigger.command, "change")
    if trigger.automatic and not trigger.gate and _is_moot(trigger, pull, history):
        return
    earlier = history.latest_change
    follow_ups = 1 + (Origin.of(earlier).follow_ups if earlier else 0) if trigger.automatic and mode == "change" else 0
    _check_caps(visit, trigger, history, mode, follow_ups)

    start = _prepared(visit, trigger, _starting_point(visit, trigger, pull, history), history)
    status = visit.api.say(trigger.number, trigger.id, wording.QUEUED) if has_status_comment(trigger) else None
    origin = Origin(
        trigger=trigger.model_copy(update={"subject": None, "text": ""}),
        subject=history.subject,
        authority=authority,
        account=status.user if status else None,
        place=start.place,
        follow_ups=follow_ups,
    )
    request = Request(
        repository=trigger.repository,
        base=start.base,
        head=start.head if start.head != start.base else None,
        policy=branches.policy_commit(visit, start),
        mode=mode,
        title=plain(pull.title) if pull else "",
        approve_plan=_wants_plan(trigger, earlier),
        requested_by=authority,
        origin=origin.model_dump(mode="json"),
    )
    if mode != "verify":
        request = with_task(visit, trigger, request, trigger.subject or pull, history, carries_over=bool(start.carried))
    branches.keep(visit.store, Storage(visit.settings, trigger.id), start)
    visit.runs.create(request, str(history.subject), trigger.id, _opening(trigger, start, earlier))


def has_status_comment(trigger: Trigger) -> bool:
    """Not the check that follows each push, which would fill the conversation."""
    return not (trigger.automatic and trigger.command == Command.VERIFY)


def checkpoint_named(trigger: Trigger, run: RunState) -> int:
    digits = re.search(r"\d{1,9}", trigger.text.partition("\n")[0])
    if (number := int(digits[0]) if digits else 0) >= len(run.checkpoints):
        raise Declined(wording.no_checkpoint(run))
    return number


def _is_moot(trigger: Trigger, pull: Pull | None, history: History) -> bool:
    """Whether a follow-up has been overtaken, or has nothing of ours to follow."""
    if pull and (pull.state != "open" or trigger.head not in (None, pull.head.sha)):
        return True
    pushed = next((run for run in history if (landed := Landed.of(run)) and landed.commit == trigger.head), None)
    if trigger.command == Command.REPAIR_CI:
        return pushed is None or pushed.status not in ("verified", "unproven") or pushed.request.mode != "change"
    return pushed is not None


def _check_caps(visit: Visit, trigger: Trigger, history: History, mode: Mode, follow_ups: int) -> None:
    if follow_ups > visit.settings.follow_ups:
        raise Declined(wording.FOLLOW_UP_LIMIT)
    cap = cap_reached(visit.runs, visit.settings, trigger.repository, str(history.subject), spends=mode != "verify")
    if cap and not trigger.gate:
        raise Declined(wording.capped(cap))


def _starting_point(visit: Visit, trigger: Trigger, pull: Pull | None, history: History) -> Start:
    if pull:
        if pull.state != "open" and trigger.command not in (Command.EXPLAIN, Command.REVIEW):
            raise Declined(wording.closed(pull.number, merged=pull.merged))
        pinned = pull.head.sha if pull.state != "open" else trigger.head if trigger.gate else None
        return branches.on_pull(visit, pull, pinned)
    if trigger.command in (Command.REVIEW, Command.VERIFY):
        raise Declined(wording.pulls_only(trigger.command))
    if (landed := history.latest_landed) and (branch := Origin.of(landed).place.branch):
        if not (ours := visit.api.pull_from(branch)):
            return branches.on_branch(visit, branch)
        if ours.state == "open":
            return branches.on_pull(visit, ours)
    title = trigger.subject.title if trigger.subject else history.latest.request.title if history.latest else ""
    return branches.on_branch(visit, branches.new_branch(history.subject, title, trigger.id), is_new=True)


def _prepared(visit: Visit, trigger: Trigger, start: Start, history: History) -> Start:
    if trigger.command == Command.ROLLBACK:
        return _rolled_back(visit, trigger, start, history.latest_landed)
    if trigger.command in (Command.FIX, Command.RETRY):
        start = branches.with_base_if_it_conflicts(visit.store, start)
    earlier = history.latest_change
    if trigger.command in _CONTINUING and earlier and earlier.edits and not Landed.of(earlier):
        start = branches.with_work_of(visit, start, earlier)
    return start


def _rolled_back(visit: Visit, trigger: Trigger, start: Start, run: RunState | None) -> Start:
    if not (run and (landed := Landed.of(run))) or (place := Origin.of(run).place).branch != start.place.branch:
        raise Declined(wording.NOTHING_TO_UNDO)
    if len(place.parents) > 1:
        raise Declined(wording.CANNOT_UNDO)
    store, wanted = visit.store, place.parents[0]
    branches.restore(visit, run)
    visit.remote.fetch(landed.commit)
    if number := checkpoint_named(trigger, run):
        wanted = checkpoint_tree(run, store, Storage(visit.settings, run.run_id), number)
    try:
        tree = store.apply(start.head, store.diff(landed.commit, wanted, "--binary"))
    except GitError:
        raise Declined(wording.CANNOT_UNDO) from None
    return branches.with_files(store, start, tree)


def _opening(trigger: Trigger, start: Start, earlier: RunState | None) -> list[Event]:
    """Work that was finished, and only failed to reach GitHub, is verified again without asking the model."""
    if not (earlier and start.carried):
        return []
    is_finished = earlier.status in ("verified", "unproven") and not (trigger.text or start.place.conflicts)
    account = earlier.latest(Finished) if is_finished and not trigger.review else None
    return [Edited(edits=dict(start.carried)), *([account] if account else [])]


def _wants_plan(trigger: Trigger, earlier: RunState | None) -> bool:
    """Trying a `plan` run again is no way around its approval."""
    unapproved = earlier is not None and earlier.request.approve_plan and not earlier.edits
    return trigger.command == Command.PLAN or (trigger.command in _CONTINUING and unapproved)
