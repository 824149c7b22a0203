"""Turns a request into a run: where it starts, what it is told, and where its result goes."""

import re

from proofpatch_bot.github.models import Issue, Pull
from proofpatch_bot.jobs.schedule import cap_reached
from proofpatch_bot.teammate import branches, wording
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.branches import Start
from proofpatch_bot.teammate.briefing import Briefing, pull_request_template
from proofpatch_bot.teammate.origin import History, Landed, Origin
from proofpatch_bot.triggers.commands import Command
from proofpatch_bot.triggers.events import Trigger
from proofpatch_bot.triggers.markup import plain
from proofpatch_runner.git.command import GitError
from proofpatch_runner.record.recap import recap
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
_THIS_RUN = "\n\n# For this run only\n\n"
_ANSWER_THREADS = "Deal with each review thread, and answer each one in `replies` when you finish, by its number."
_REPAIR_CI = (
    "The repository's own CI failed on this change; its logs follow. Repair it if the change caused it. "
    "If it did not, change nothing and say why."
)
_RESOLVE = "A merge left conflicts in these files. Resolve them so that both sides' intent survives: "
_CARRIED_OVER = "The files already hold the earlier run's unpublished work. If that is complete, just finish."
_USE_TEMPLATE = "Write your summary under the headings of this pull request template. Tick only what you did.\n\n"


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
        policy=branches.tip_of(visit, visit.repository.default_branch),
        mode=mode,
        title=plain(pull.title) if pull else "",
        approve_plan=trigger.command == Command.PLAN,
        requested_by=authority,
        origin=origin.model_dump(mode="json"),
    )
    if mode != "verify":
        request = _briefed(visit, trigger, request, origin, trigger.subject or pull, history)
    branches.keep(visit.store, Storage(visit.settings, trigger.id), start.place)
    visit.runs.create(request, subject=str(history.subject), run_id=trigger.id)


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
    subject, spends = str(history.subject), mode != "verify"
    if not trigger.gate and (
        cap := cap_reached(visit.runs, visit.settings, trigger.repository, subject, spends=spends)
    ):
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
    return branches.on_branch(visit, branches.new_branch(history.subject, title, trigger.id))


def _prepared(visit: Visit, trigger: Trigger, start: Start, history: History) -> Start:
    if trigger.command == Command.ROLLBACK:
        return _rolled_back(visit, trigger, start, history.latest_landed)
    if trigger.command in (Command.FIX, Command.RETRY):
        start = branches.with_base_if_it_conflicts(visit.store, start)
    earlier = history.latest_change
    if trigger.command in (Command.RETRY, Command.INSTRUCT) and earlier and not Landed.of(earlier):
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


def _briefed(
    visit: Visit, trigger: Trigger, request: Request, origin: Origin, subject: Issue | None, history: History
) -> Request:
    briefing, storage, earlier = Briefing(visit, trigger), Storage(visit.settings, trigger.id), history.latest_change
    on_issue = next((run for run in history if run.request.goal and not Origin.of(run).trigger.on_pull), None)
    if on_issue and (trigger.on_pull or not subject):
        # Our own pull request is no description of the task. The issue is, as it stood when it was last approved.
        title, goal = on_issue.request.title, on_issue.request.goal.rsplit(_THIS_RUN, 1)[0]
        images = on_issue.request.images
        for image in images:
            storage.put(Storage(visit.settings, on_issue.run_id).get(image.key))
    else:
        assert subject, "only a follow-up has no subject, and it follows a run"
        title, goal, images = plain(subject.title), briefing.description(subject), briefing.images(subject, storage)

    from_review, threads = briefing.review()
    situation = [*_duties(visit, request, origin, has_threads=bool(threads)), *briefing.failed_jobs()]
    continues = earlier and (origin.place.tip or trigger.command not in (Command.FIX, Command.PLAN))
    return request.model_copy(
        update={
            "title": title,
            "goal": "\n\n".join([goal, *briefing.discussion()])
            + (_THIS_RUN if situation else "")
            + "\n\n".join(situation),
            "instructions": tuple(filter(None, from_review or [trigger.text])),
            "images": images,
            "earlier": recap(earlier) if earlier and continues else "",
            "origin": origin.model_copy(update={"threads": threads}).model_dump(mode="json"),
        }
    )


def _duties(visit: Visit, request: Request, origin: Origin, *, has_threads: bool) -> list[str]:
    """What the situation asks of the model, beyond what people wrote."""
    place = origin.place
    describes = place.is_ours and request.mode == "change"
    template = pull_request_template(visit.store, request.policy or request.base) if describes else ""
    duties = {
        _ANSWER_THREADS: has_threads,
        _REPAIR_CI: origin.trigger.command == Command.REPAIR_CI,
        _RESOLVE + ", ".join(place.conflicts): bool(place.conflicts),
        _CARRIED_OVER: place.prepared is not None and not place.conflicts,
        _USE_TEMPLATE + template: bool(template),
    }
    return [duty for duty, applies in duties.items() if applies]
