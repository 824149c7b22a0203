"""Limits, and the signs that a model is getting nowhere."""

from collections.abc import Iterable
from itertools import islice, takewhile

from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState
from proofpatch_runner.settings.repository import Limits

_SILENT_REPLIES = 3
_INVALID_REPLIES = 4
_CIRCLING = {1: (3, 6), 2: (6, 10)}
"""For so many distinct replies: how many in a row earn a warning, and how many end the run."""
_LAST_STEPS = 3
_OVERFLOWS = 3


def reason_to_stop(state: RunState, limits: Limits) -> str | None:
    return limit_reached(state, limits) or _lack_of_progress(state)


def limit_reached(state: RunState, limits: Limits) -> str | None:
    used = {
        "steps": state.steps,
        "tokens": state.usage.tokens,
        "cost": state.usage.cost or 0,
        "minutes": state.seconds / 60,
    }
    for name, amount in used.items():
        if amount >= (limit := getattr(limits, name)):
            return f"The run reached its limit: `limits.{name}` is {limit:g}."
    return None


def reminder(state: RunState, limits: Limits) -> str | None:
    match state.conversation[-1:]:
        case [e.Replied()]:
            return "Nothing happens without a tool call. Go on, or call `finish` or `ask`."
        case [e.Observed()] if any(_circles(state, kinds, warn) for kinds, (warn, _) in _CIRCLING.items()):
            return "You are repeating yourself. Say why this is not working, and try a different approach."
        case [e.Observed()] if limits.steps - state.steps == _LAST_STEPS:
            return f"Only {_LAST_STEPS} replies are left. Bring the work to a state that you can `finish`."
    return None


def keeps_overflowing(state: RunState) -> bool:
    """Fresh starts that each last only a reply or two get nowhere either."""
    recent = islice((event for event in reversed(state.events) if isinstance(event, e.Briefed | e.Replied)), 8)
    return sum(isinstance(event, e.Briefed) for event in recent) >= _OVERFLOWS


def _lack_of_progress(state: RunState) -> str | None:
    replies = list(islice(_replies(state), _SILENT_REPLIES))
    if len(replies) == _SILENT_REPLIES and not any(reply.calls for reply in replies):
        return f"The model replied {_SILENT_REPLIES} times in a row without doing anything."
    since_valid = takewhile(
        lambda event: not (isinstance(event, e.Observed) and event.outcome != "invalid"), _recent(state)
    )
    if sum(isinstance(event, e.Replied) for event in since_valid) >= _INVALID_REPLIES:
        return f"The model made no valid call in {_INVALID_REPLIES} replies."
    if any(_circles(state, kinds, end) for kinds, (_, end) in _CIRCLING.items()):
        return "The model kept repeating the same calls."
    return None


def _circles(state: RunState, kinds: int, length: int) -> bool:
    replies = list(islice(_replies(state), length))
    distinct = {repr([(call.name, call.arguments) for call in reply.calls]) for reply in replies}
    return len(replies) == length and len(distinct) <= kinds


def _replies(state: RunState) -> Iterable[e.Replied]:
    return (event for event in _recent(state) if isinstance(event, e.Replied) and not event.within)


def _recent(state: RunState) -> Iterable[e.Event]:
    """Newest first. A person's word gives the model a fresh chance."""
    return takewhile(lambda event: not isinstance(event, e.Instructed), reversed(state.events))
