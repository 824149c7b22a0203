"""The short work: whether the sender may, and what the request means while a run is or is not active."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sql

from proofpatch_bot.github.client import Outage, Refused
from proofpatch_bot.github.models import Pull
from proofpatch_bot.jobs.deliveries import Delivery
from proofpatch_bot.jobs.schedule import is_due
from proofpatch_bot.teammate import wording
from proofpatch_bot.teammate.bot import Bot, Visit
from proofpatch_bot.teammate.branches import subject_of
from proofpatch_bot.teammate.origin import History, Origin, outcome_key
from proofpatch_bot.teammate.patience import GIVE_UP_SECONDS, MOST_FAILURES, pause
from proofpatch_bot.teammate.starting import Declined, checkpoint_named, has_status_comment, start_run
from proofpatch_bot.triggers.commands import Command
from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record import events as e
from proofpatch_runner.record.runs import AlreadyActive
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report.render import progress

log = logging.getLogger(__name__)

_ASKS_FOR_CHANGE = (Command.FIX, Command.RETRY, Command.PLAN, Command.INSTRUCT)


@dataclass(frozen=True)
class Reply:
    text: str


@dataclass(frozen=True)
class Tell:
    """Send a message to the active run."""

    run: RunState
    message: e.Message
    receipt: str


@dataclass(frozen=True)
class Behind:
    run: RunState


Decision = Reply | Tell | Behind | None


def dispatch_next(bot: Bot) -> bool:
    """Act on the oldest delivery that is due. False if there is none."""
    with bot.deliveries.take() as delivery:
        if delivery:
            bot.deliveries.apply(_attempt(bot.visit(delivery.trigger), delivery))
        return delivery is not None


def receipt_key(trigger: Trigger) -> str:
    return f"{trigger.id}-heard"


def _attempt(visit: Visit, delivery: Delivery) -> sql.Update:
    trigger = delivery.trigger
    try:
        return _carry_out(visit, delivery, _decide_or_explain(visit, delivery))
    except AlreadyActive:
        return delivery.later(0)
    except Refused as refusal:
        log.error("Cannot answer on %s#%d: %s", trigger.repository, trigger.number, wording.cause(refusal))
        return delivery.done
    except Outage as outage:
        log.warning("Putting off %s: %s", trigger.key, outage)
        age = time.time() - delivery.received_at
        return delivery.later(pause(age, outage.retry_after)) if age < GIVE_UP_SECONDS else delivery.done


def _decide_or_explain(visit: Visit, delivery: Delivery) -> Decision:
    try:
        return _decide(visit, delivery.trigger)
    except Declined as declined:
        return Reply(str(declined))
    except (Blocked, Refused, OSError) as error:
        return Reply(visit.runs.redactor.redact(wording.could_not_start(error)))
    except (Outage, AlreadyActive, sql.exc.OperationalError):
        raise
    except Exception:
        log.exception("Request %s failed", delivery.trigger.id)
        if delivery.attempts < MOST_FAILURES:
            raise Outage("an internal error") from None
        return Reply(wording.broke(delivery.trigger.id))


def _carry_out(visit: Visit, delivery: Delivery, decision: Decision) -> sql.Update:
    trigger = delivery.trigger
    match decision:
        case Reply(text):
            visit.api.say(trigger.number, trigger.id if has_status_comment(trigger) else "after-a-push", text)
        case Behind(run):
            if not trigger.automatic:
                visit.api.say(trigger.number, trigger.id, wording.BEHIND)
            return delivery.behind(run.run_id)
        case Tell(run, message, receipt):
            at_work = is_due(visit.runs, run.run_id)  # a run that rests shows its reaction soon enough
            if not visit.runs.post(run.run_id, message, along=delivery.done):
                return delivery.later(0)  # the run has just ended, so the request means something else now
            if at_work:
                visit.api.say(trigger.number, receipt_key(trigger), receipt)
    return delivery.done


def _decide(visit: Visit, trigger: Trigger) -> Decision:
    if not trigger.automatic:
        if not _admit(visit, trigger):
            return None
        if trigger.command == Command.HELP:
            return Reply(wording.help_text())
        if trigger.command == Command.MISTYPED:
            return Reply(wording.mistyped(trigger.text))

    pull = visit.api.pull(trigger.number) if trigger.on_pull else None
    history = History(visit.runs, trigger.repository, subject_of(pull) if pull else trigger.number)
    if trigger.id in history:
        return None
    if trigger.command == Command.STATUS:
        return Reply(progress(history.latest) if history.latest else wording.NO_RUNS)
    if active := history.active:
        return _while_active(visit, trigger, active)
    return _while_idle(visit, trigger, pull, history)


def _admit(visit: Visit, trigger: Trigger) -> bool:
    try:
        allowed = visit.api.may_write(trigger.sender)
    except (Refused, Outage) as error:
        raise Declined(wording.access_unknown(trigger.sender, error)) from None
    if allowed:
        with suppress(Refused, Outage):
            visit.api.react(trigger.number, trigger.comment, trigger.review_comment)
    elif trigger.command != Command.ADDRESS_REVIEW:  # anybody may review, and that is not addressed to us
        # One answer for each person, however often they ask.
        visit.api.say(trigger.number, f"denied-{trigger.sender}", wording.not_allowed(trigger.sender))
    return allowed


def _while_idle(visit: Visit, trigger: Trigger, pull: Pull | None, history: History) -> Decision:
    if trigger.command == Command.STOP:
        return Reply(wording.NOT_RUNNING)
    if trigger.command in (Command.APPROVE, Command.REJECT):
        return Reply(wording.NOT_WAITING)
    authority = (trigger.automatic and history.authority) or trigger.sender
    if not trigger.automatic or trigger.gate or visit.api.may_write(authority):
        start_run(visit, trigger, pull, history, authority)
    return None


def _while_active(visit: Visit, trigger: Trigger, run: RunState) -> Decision:
    by, changing = trigger.sender, run.request.mode == "change" and not run.ended
    match trigger.command:
        case Command.STOP:
            return Behind(run) if run.ended else Tell(run, e.Halted(by=by), wording.STOPPING)
        case Command.APPROVE | Command.REJECT:
            return _decision(visit, trigger, run)
        case Command.ROLLBACK if changing and not run.waiting:
            return Tell(run, e.RolledBack(checkpoint=checkpoint_named(trigger, run), by=by), wording.ROLLING_BACK)
        case command if command in _ASKS_FOR_CHANGE and (changing or run.waiting) and not trigger.automatic:
            if trigger.text and (run.waiting or not trigger.review):
                return Tell(run, e.Instructed(text=trigger.text, by=by), wording.HEARD)
            if not (run.waiting or run.halted or trigger.review):
                return Reply(wording.ALREADY_RUNNING)
    if not run.waiting or is_due(visit.runs, run.run_id):
        return Behind(run)
    return None if trigger.automatic else Reply(wording.STILL_WAITING)


def _decision(visit: Visit, trigger: Trigger, run: RunState) -> Decision:
    if not run.waiting:
        return Reply(wording.NOT_WAITING)
    # Deliveries can be minutes late. An approval covers only what its sender could have read.
    asked = visit.api.find_comment(Origin.of(run).trigger.number, outcome_key(run))
    if not asked or trigger.at < asked.created_at:
        return Reply(wording.TOO_EARLY)
    approved = trigger.command == Command.APPROVE
    if not (approved or trigger.text) and run.waiting.topic == "plan":
        return Tell(run, e.Halted(by=trigger.sender), wording.STOPPING)
    decided = e.Decided(subject=run.waiting.subject, approved=approved, by=trigger.sender, text=trigger.text)
    return Tell(run, decided, wording.HEARD)
