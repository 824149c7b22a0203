"""Puts a run that has ended, or that waits, in front of people. Doing it again changes nothing."""

import logging
import re
from dataclasses import replace

from proofpatch_bot.github.client import Refused
from proofpatch_bot.github.models import Annotation, Check, Conclusion, Level, Pull, marker
from proofpatch_bot.teammate import wording
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.briefing import pull_request_template
from proofpatch_bot.teammate.origin import Origin, Published, outcome_key
from proofpatch_bot.teammate.pushing import Pushed, push_change
from proofpatch_bot.teammate.records import push_record
from proofpatch_bot.teammate.starting import has_status_comment
from proofpatch_bot.triggers.commands import Command
from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.record import events as e
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report.markdown import clip, defuse, line, prose
from proofpatch_runner.report.render import Surroundings, progress, report, title
from proofpatch_runner.verify.evidence import Concern, Verdict

log = logging.getLogger(__name__)

_END_OF_BANNER = marker("end of banner")
# Nothing is neutral: GitHub lets that satisfy a branch rule, and an unproven change must not.
_CONCLUSIONS: dict[Verdict | None, Conclusion] = {"verified": "success", "failed": "failure"}
_LEVELS: dict[Verdict, Level] = {"verified": "notice", "failed": "failure"}


def publish(visit: Visit, journal: Journal) -> None:
    state, origin = journal.state, Origin.of(journal.state)
    pushed = push_change(visit, journal)
    if pushed.overtaken:
        visit.bot.deliveries.add(_follow_up(state, origin))
    judged = pushed.commit or _unchanged_tip(visit, state, origin)
    around = Surroundings(
        commit=judged,
        record_url=push_record(visit, state),
        check_command=judged and wording.check_command(state.request.base, judged),
        next_steps=wording.FOLLOWING_UP if pushed.overtaken else wording.next_steps(state),
        notices=(pushed.notice,) if pushed.notice else (),
    )

    journal.lease.confirm()
    pull = None
    if judged and origin.place.is_ours and (pushed.commit or not origin.place.pull):
        try:
            pull = _describe_pull(visit, state, origin, around)
        except Refused as refusal:
            compare = f"{visit.repository.html_url}/compare/{origin.place.base_branch}...{origin.place.branch}?expand=1"
            around = replace(around, notices=(wording.pull_refused(refusal, compare),))
    elif judged and origin.place.is_ours and origin.place.pull:
        _mark_verified_again(visit, state, visit.api.pull(origin.place.pull), around)

    text = report(state, visit.store, around)
    if judged:
        _report_check(visit, state, pull.number if pull else origin.place.pull, around, text)
    if state.ended and not pushed.overtaken:
        _answer_threads(visit, state, origin, pushed)
    if has_status_comment(origin.trigger):
        where = f"The change and its evidence are in #{pull.number}." if pull else "The details follow below."
        visit.api.say(origin.trigger.number, state.run_id, f"{progress(state)}\n\n{where}")
        if not pull:  # a comment of its own, because an edit notifies nobody
            visit.api.say(origin.trigger.number, outcome_key(state), text)
    journal.append(Published(pull=pull.html_url if pull else None, report=text).record())


def _follow_up(state: RunState, origin: Origin) -> Trigger:
    asked = origin.trigger.model_dump(include={"repository", "installation", "number", "on_pull", "at"})
    key = f"{origin.trigger.repository}:overtaken-{state.run_id}"
    return Trigger(**asked, key=key, sender=origin.authority, command=Command.RETRY, automatic=True)


def _unchanged_tip(visit: Visit, state: RunState, origin: Origin) -> str | None:
    """The pull request's own commit, if that is what the verdict is about."""
    tip = origin.place.tip
    if not (tip and state.ended) or state.halted:
        return None
    if origin.trigger.command == Command.VERIFY:
        return tip
    return tip if state.evidence and state.evidence.tree == visit.store.tree_of(tip) else None


def _describe_pull(visit: Visit, state: RunState, origin: Origin, around: Surroundings) -> Pull:
    place, draft = origin.place, state.verdict != "verified"
    assert place.branch
    notices = [wording.ROLLED_BACK] if origin.trigger.command == Command.ROLLBACK else []
    if origin.account and origin.account.login == "github-actions[bot]":
        notices.append(wording.WORKFLOW_TOKEN)
    has_change = state.evidence and visit.store.changes(state.request.base, state.evidence.tree)
    around = replace(around, closes=origin.closes if has_change else None, notices=notices)
    body = report(state, visit.store, around) + _template(visit, state)
    pull = visit.api.open_pull(place.branch, place.base_branch, title(state), body, draft=draft)
    visit.api.describe_pull(pull, body, draft=draft)
    return pull


def _template(visit: Visit, state: RunState) -> str:
    """The model is asked to fill in the repository's template. Where it has not, a person still can."""
    template = pull_request_template(visit.store, state.request.policy or state.request.base)
    account, headings = state.latest(e.Finished), re.findall(r"(?m)^#+ +(.*\S)", template)
    followed = account and headings and all(heading.lower() in account.summary.lower() for heading in headings)
    return f"\n\n---\n\n{template}" if template and not followed else ""


def _mark_verified_again(visit: Visit, state: RunState, pull: Pull, around: Surroundings) -> None:
    """The new verdict goes on top. The agent's account of its own commit stays below it."""
    assert around.commit
    verdict = f"**{str(state.verdict).capitalize()} at {around.commit[:7]}:**"
    if pull.head.sha != around.commit or pull.state != "open" or pull.body.startswith(verdict):
        return
    link = f" [Full record]({around.record_url})." if around.record_url else ""
    banner = (
        f"{verdict} {line(_headline(state))}{link}\n\n"
        f"_The report below is from an earlier run._\n\n---\n{_END_OF_BANNER}\n\n"
    )
    body = banner + pull.body.rpartition(_END_OF_BANNER)[2].lstrip()
    visit.api.describe_pull(pull, body, draft=state.verdict != "verified")


def _headline(state: RunState) -> str:
    reason = state.ended.reason if state.ended else ""
    return clip(state.evidence.headline if state.evidence else reason.partition("\n")[0], 200)


def _report_check(visit: Visit, state: RunState, pull: int | None, around: Surroundings, summary: str) -> None:
    assert around.commit
    concerns = state.evidence.concerns if state.evidence else ()
    check = Check(
        key=f"{pull or ''}:{outcome_key(state)}",
        commit=around.commit,
        conclusion=_CONCLUSIONS.get(state.verdict, "action_required"),
        title=defuse(f"{str(state.verdict).capitalize()}: {_headline(state)}"),
        summary=summary,
        url=around.record_url or visit.repository.html_url,
        annotations=tuple(filter(None, map(_annotation, concerns))),
    )
    try:
        visit.api.report_check(check)
    except Refused as refusal:
        log.warning("No check was made, which takes Checks: write or Commit statuses: write. %s", refusal)


def _annotation(concern: Concern) -> Annotation | None:
    if not concern.path:
        return None
    first, last = concern.lines or (1, 1)
    return Annotation(
        path=concern.path,
        start_line=first,
        end_line=last,
        annotation_level=_LEVELS.get(concern.caps, "warning"),
        message=clip(concern.text, 4000),
    )


def _answer_threads(visit: Visit, state: RunState, origin: Origin, pushed: Pushed) -> None:
    account = state.latest(e.Finished)
    changed = (
        {change.path for change in visit.store.changes(state.request.start, state.evidence.tree)}
        if state.evidence and pushed.commit
        else set()
    )
    for thread in origin.threads:
        answer = account and (account.replies.get(str(thread.id)) or account.intents.get(thread.path))
        if account and not answer and state.status == "answered":
            answer = account.summary
        if not pushed.commit:
            fact = "Nothing was pushed. The conversation has the details."
        else:
            verb = "changes" if thread.path in changed else "does not change"
            fact = f"{pushed.commit} {verb} this file, and is **{state.verdict}**."
        text = f"{prose(clip(answer, 4000))}\n\n{fact}" if answer else fact
        try:
            visit.api.answer_thread(origin.trigger.number, thread.id, state.run_id, text)
        except Refused as refusal:  # its author may have deleted it
            log.warning("Thread %d was not answered: %s", thread.id, refusal)
