"""Everything that is known of a run, folded from its journal."""

from dataclasses import dataclass, field
from typing import Literal, TypeVar

from pydantic import JsonValue

from proofpatch_runner.git.objects import Edits, Entry
from proofpatch_runner.record import events as e
from proofpatch_runner.record.request import Request
from proofpatch_runner.verify.evidence import Evidence, Verdict

Status = Literal["queued", "planning", "executing", "awaiting_confirmation"] | e.Ending
Turn = e.Briefed | e.Replied | e.Observed | e.Reminded | e.Instructed
R = TypeVar("R", bound=e.Record)


@dataclass(frozen=True)
class Checkpoint:
    label: str
    edits: Edits
    passed: bool = False
    """A check passed on these files."""


@dataclass(frozen=True)
class Attempt:
    account: e.Finished | None
    verified: e.Verified
    edits: Edits


@dataclass
class RunState:
    run_id: str
    request: Request
    events: list[e.Event] = field(default_factory=list)
    usage: e.Usage = field(default_factory=e.Usage)
    seconds: float = 0
    """Working time."""
    steps: int = 0
    heard: int = 0
    """Messages taken from the inbox."""
    notes: dict[str, JsonValue] = field(default_factory=dict)

    conversation: list[Turn] = field(default_factory=list)
    pending: list[e.Call] = field(default_factory=list)
    """Calls of the last reply that have no result yet."""
    instructions: list[str] = field(default_factory=list)
    submitted: e.Finished | None = None
    """A `finish` that has led neither to an ending nor back to the model yet."""
    attempts: list[Attempt] = field(default_factory=list)
    """Since a person last changed the task."""
    waiting: e.Asked | None = None
    decisions: dict[str, e.Decided] = field(default_factory=dict)
    halted: e.Halted | None = None
    ended: e.Ended | None = None

    edits: dict[str, Entry | None] = field(default_factory=dict)
    """How the files differ from the commit that the run started from."""
    left_out: dict[str, str] = field(default_factory=dict)
    checkpoints: list[Checkpoint] = field(default_factory=lambda: [Checkpoint("the start", {})])

    _clock: float = 0
    _latest: dict[type, e.Record] = field(default_factory=dict)

    @classmethod
    def of(cls, events: list[e.Event]) -> "RunState":
        first = events[0]
        assert isinstance(first, e.Requested)
        state = cls(first.run_id, first.request, instructions=list(first.request.instructions))
        for event in events:
            state.apply(event)
        return state

    def latest(self, kind: type[R]) -> R | None:
        found = self._latest.get(kind)
        return found if isinstance(found, kind) else None

    def all(self, kind: type[R]) -> list[R]:
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def evidence(self) -> Evidence | None:
        verified = self.latest(e.Verified)
        return verified.evidence if verified and not (self.ended and self.ended.withdrawn) else None

    @property
    def call_subject(self) -> str:
        """Names the next pending call. Providers' own ids can repeat."""
        replies = [turn for turn in self.conversation if isinstance(turn, e.Replied)]
        return f"{replies[-1].at}/{len(self.pending)}"

    @property
    def verdict(self) -> Verdict | None:
        """None while the run goes on, and for an answer."""
        if not self.ended or self.ended.state == "answered":
            return None
        return (
            self.ended.state if self.ended.state != "stopped" else self.evidence.verdict if self.evidence else "failed"
        )

    @property
    def is_under_way(self) -> bool:
        return e.Configured in self._latest and not (self.waiting or self.ended)

    @property
    def status(self) -> Status:
        if self.ended:
            return self.ended.state
        if self.waiting:
            return "awaiting_confirmation"
        if not self.latest(e.Configured):
            return "queued"
        return "executing" if self.edits or self.latest(e.Planned) or self.request.mode == "verify" else "planning"

    def side_conversation(self, name: str) -> tuple[list[e.Replied | e.Observed], list[e.Replied], list[e.Call]]:
        """Its turns, the replies among them, and the calls that have no result yet."""
        turns = [turn for turn in self.events if isinstance(turn, e.Replied | e.Observed) and turn.within == name]
        replies = [turn for turn in turns if isinstance(turn, e.Replied)]
        return turns, replies, [call for reply in replies for call in reply.calls][len(turns) - len(replies) :]

    def apply(self, event: e.Event) -> None:
        self._keep_time(event)
        self.events.append(event)
        self._latest[type(event)] = event
        match event:
            case e.Briefed() | e.Replied() | e.Observed() | e.Reminded():
                self._converse(event)
            case e.Edited() | e.Checkpointed() | e.RolledBack():
                self._track_files(event)
            case e.Decided() | e.Instructed() | e.Halted():
                self._hear(event)
            case e.Finished():
                self.submitted = event
            case e.Verified():
                self.attempts.append(Attempt(self.submitted, event, dict(self.edits)))
                if event.evidence.verdict in ("verified", "unproven"):
                    self.checkpoints.append(Checkpoint(event.evidence.verdict, dict(self.edits), passed=True))
            case e.Asked():
                self.waiting = event
            case e.Ended():
                self.ended, self.waiting, self.submitted = event, None, None
            case e.Noted():
                self.notes[event.key] = event.value

    def _keep_time(self, event: e.Event) -> None:
        if isinstance(event, e.Noted):
            return
        if self.is_under_way and not isinstance(event, e.Resumed):
            self.seconds += event.at - self._clock
        self._clock = event.at

    def _converse(self, event: e.Briefed | e.Replied | e.Observed | e.Reminded) -> None:
        match event:
            case e.Briefed():
                self.conversation, self.pending = [event], []
            case e.Replied():
                self.usage += event.usage
                self.steps += 1
                if not event.within:
                    self.conversation.append(event)
                    self.pending = list(event.calls)
            case e.Observed(within=None):
                self.conversation.append(event)
                del self.pending[0]
            case e.Reminded():
                self.conversation.append(event)
                self.submitted = None

    def _track_files(self, event: e.Edited | e.Checkpointed | e.RolledBack) -> None:
        match event:
            case e.Edited():
                self.edits |= event.edits
                self.left_out = {path: why for path, why in self.left_out.items() if path not in event.edits}
                self.left_out |= event.left_out
            case e.Checkpointed():
                self.checkpoints.append(Checkpoint(event.label, dict(self.edits), passed=True))
            case e.RolledBack():
                self.heard += event.by is not None
                if 0 <= event.checkpoint < len(self.checkpoints):
                    self.checkpoints.append(Checkpoint("before a rollback", dict(self.edits)))
                    self.edits = dict(self.checkpoints[event.checkpoint].edits)
                    if event.by is not None:
                        text = f"{event.by} rolled the files back to checkpoint {event.checkpoint}."
                        self._redirect(e.Reminded(text=text))

    def _hear(self, event: e.Decided | e.Instructed | e.Halted) -> None:
        self.heard += 1
        match event:
            case e.Decided() if self.waiting and self.waiting.subject == event.subject:
                self.decisions[event.subject], self.waiting = event, None
                if event.text:
                    self.instructions.append(event.text)
            case e.Instructed() if self.waiting:
                # Words answer a question. In place of an approval they mean "not like that".
                answered = self.waiting.topic == "question"
                decision = e.Decided(
                    subject=self.waiting.subject, approved=answered, by=event.by, text=event.text, at=event.at
                )
                self.instructions.append(f'Asked "{self.waiting.text}": {event.text}' if answered else event.text)
                self.decisions[decision.subject], self.waiting = decision, None
            case e.Instructed():
                self.instructions.append(event.text)
                self._redirect(event)
            case e.Halted():
                self.halted, self.waiting = event, None

    def _redirect(self, word: e.Instructed | e.Reminded) -> None:
        """A person has changed the task, so what was about to be delivered no longer is."""
        self.conversation.append(word)
        self.attempts = []
        self.ended = self.halted = self.submitted = self.waiting = None
