"""A journal as a list of who did what and when. The terminal, JSON and the page all show this one list."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import JsonValue

from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report.trace import gist
from proofpatch_runner.sandbox.backend import ENVIRONMENT
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.verify.evidence import CheckRun

HARNESS, MODEL, HELPER = "proofpatch", "model", "helper"


@dataclass(frozen=True)
class Command:
    purpose: str
    completed: Completed
    env: dict[str, str]
    log: str | None = None
    """Where the whole output is in storage, if it was cut."""


@dataclass(frozen=True)
class Entry:
    who: str
    action: str
    result: str = ""
    outcome: str = "ok"
    arguments: dict[str, JsonValue] = field(default_factory=dict)
    decision: e.Decision | None = None
    """Of policy, on a call."""
    commands: tuple[Command, ...] = ()
    files: tuple[str, ...] = ()
    usage: e.Usage | None = None
    at: float = 0
    """When it was over."""
    seconds: float = 0

    @property
    def gist(self) -> str:
        return (gist(self.arguments) or self.result.strip()).partition("\n")[0]


def audit(state: RunState) -> list[Entry]:
    entries: list[Entry] = []
    unanswered: dict[str | None, deque[e.Call]] = defaultdict(deque)
    env = dict(ENVIRONMENT)
    for event in state.events:
        entry = _entry(event, env)
        match event:
            case e.Configured():
                env = ENVIRONMENT | event.settings.env
            case e.Replied():
                unanswered[event.within] = deque(event.calls)
            case e.Observed():
                entry = _call(unanswered[event.within].popleft(), event)
            case e.Ran():  # this and the next are stored right after the result of the call that caused them
                ran = Command("agent", event.completed, env, event.log)
                entries[-1] = replace(entries[-1], commands=(*entries[-1].commands, ran))
            case e.Edited():
                entries[-1] = replace(entries[-1], files=(*entries[-1].files, *event.edits))
        if entry:
            entries.append(replace(entry, at=event.at, seconds=max(event.at - entries[-1].at, 0) if entries else 0))
    last = state.events[-1].at
    return [*entries, *(Entry(MODEL, c.name, "", "not run", c.arguments or {}, at=last) for c in state.pending)]


def _call(call: e.Call, seen: e.Observed) -> Entry:
    who = HELPER if seen.within else MODEL
    return Entry(who, call.name, seen.text, seen.outcome, call.arguments or {}, seen.decision)


def _entry(event: e.Event, env: dict[str, str]) -> Entry | None:
    def commands(runs: Sequence[CheckRun]) -> tuple[Command, ...]:
        return tuple(Command(run.stage, run.completed, env) for run in runs)

    match event:
        case e.Configured():
            recipe = event.recipe.model_dump(mode="json")
            return Entry(HARNESS, "configure", f"The sandbox is {event.sandbox}.", arguments=recipe)
        case e.SetUp(completed=done):
            ran = (Command("set-up", done, env),)
            return Entry(HARNESS, "set up", done.command, "error" if done.exit_code else "ok", commands=ran)
        case e.Measured(baseline=before):
            summary = f"{before.passed} passed, {len(before.failing)} failed"
            return Entry(HARNESS, "baseline", summary, commands=commands(before.runs))
        case e.Briefed():
            return Entry(HARNESS, "brief", event.text, arguments={"model": event.model})
        case e.Reminded():
            return Entry(HARNESS, "hand back" if event.repair else "remind", event.text)
        case e.Asked():
            return Entry(HARNESS, f"ask about {event.topic}", f"{event.text}\n\n{event.why}".strip())
        case e.Replied():
            return Entry(HELPER if event.within else MODEL, "reply", event.text, usage=event.usage)
        case e.Verified(evidence=found):
            return Entry(HARNESS, "verify", found.headline, found.verdict, commands=commands(found.runs))
        case e.Ended():
            return Entry(HARNESS, "end", event.reason, event.state)
    return _of_a_person(event)


def _of_a_person(event: e.Event) -> Entry | None:
    match event:
        case e.Requested(request=asked):
            text = "\n\n".join(dict.fromkeys(filter(None, [asked.title, asked.goal, *asked.instructions])))
            return Entry(asked.requested_by or "someone", "request", text)
        case e.Decided():
            return Entry(event.by, "approve" if event.approved else "reject", event.text)
        case e.Instructed():
            return Entry(event.by, "instruct", event.text)
        case e.Halted():
            return Entry(event.by, "stop")
        case e.RolledBack():
            return Entry(event.by or HARNESS, "roll back", arguments={"checkpoint": event.checkpoint})
    return None
