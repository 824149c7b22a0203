"""Puts a run's task together from the conversation, the earlier runs and what the situation asks for."""

from dataclasses import replace

from proofpatch_bot.github.models import Issue
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.briefing import Briefing, pull_request_template
from proofpatch_bot.teammate.origin import History, Origin
from proofpatch_bot.triggers.commands import Command
from proofpatch_bot.triggers.events import Trigger
from proofpatch_bot.triggers.markup import plain
from proofpatch_runner.record.recap import recap
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage

_THIS_RUN = "For this run: "
_ANSWER_THREADS = "deal with each review thread, and answer each in `replies` when you finish, by its number."
_REPAIR_CI = (
    "the repository's own CI failed on this change, and its logs are in the task. Repair it if the change caused it. "
    "If it did not, change nothing and say why."
)
_RESOLVE = "a merge left conflicts. Resolve them so that both sides' intent survives: "
_CARRIED_OVER = "the files hold an earlier run's unpublished edits, which are part of your change (see `git diff`)."
_USE_TEMPLATE = "give your summary the shape of the repository's pull request template, claiming only what you did:\n\n"


def with_task(
    visit: Visit, trigger: Trigger, request: Request, subject: Issue | None, history: History, *, carries_over: bool
) -> Request:
    briefing, storage = Briefing(visit, trigger), Storage(visit.settings, trigger.id)
    on_issue = next((run for run in history if run.request.goal and not Origin.of(run).trigger.on_pull), None)
    if on_issue and (trigger.on_pull or not subject):
        # Our own pull request is no description of the task. The issue is, as it stood when it was last approved.
        title, goal, images = on_issue.request.title, on_issue.request.goal, on_issue.request.images
        for image in images:
            storage.put(Storage(visit.settings, on_issue.run_id).get(image.key))
    else:
        assert subject, "only a follow-up has no subject, and it follows a run"
        title, goal, images = plain(subject.title), briefing.description(subject), briefing.images(subject, storage)

    origin, earlier = Origin.model_validate(request.origin), history.latest_change
    from_review, threads = briefing.review()
    if earlier and trigger.automatic and trigger.command == Command.RETRY:
        threads = Origin.of(earlier).threads  # the run that was overtaken has not answered them
    origin = origin.model_copy(update={"threads": threads})
    asked = from_review or filter(None, [trigger.text])
    starts_afresh = trigger.command in (Command.FIX, Command.PLAN) and not origin.place.tip
    return request.model_copy(
        update={
            "title": title,
            "goal": "\n\n".join([goal, *briefing.discussion(), *briefing.failed_jobs()]),
            "instructions": (*asked, *_duties(visit, request, origin, carries_over)),
            "images": images,
            "earlier": _memory_of(earlier) if earlier and not starts_afresh else "",
            "origin": origin.model_dump(mode="json"),
        }
    )


def _duties(visit: Visit, request: Request, origin: Origin, carries_over: bool) -> list[str]:
    place = origin.place
    describes = place.is_ours and request.mode == "change"
    template = pull_request_template(visit.store, request.policy or request.base) if describes else ""
    duties = {
        _ANSWER_THREADS: bool(origin.threads),
        _REPAIR_CI: origin.trigger.command == Command.REPAIR_CI,
        _RESOLVE + ", ".join(place.conflicts): bool(place.conflicts),
        _CARRIED_OVER: carries_over,
        _USE_TEMPLATE + template: bool(template),
    }
    return [_THIS_RUN + duty for duty, applies in duties.items() if applies]


def _memory_of(run: RunState) -> str:
    return recap(replace(run, instructions=[text for text in run.instructions if not text.startswith(_THIS_RUN)]))
