"""The records of a journal. FORMAT changes when an old journal could no longer be read as it is."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, JsonValue, TypeAdapter

from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.git.objects import Entry
from proofpatch_runner.record.request import Request
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.settings.repository import Settings, inside_repository
from proofpatch_runner.verify.evidence import Baseline, Evidence

FORMAT = 1

Ending = Literal["verified", "unproven", "failed", "blocked", "answered", "stopped"]
Decision = Literal["allowed", "approved", "denied", "rejected"]
Kind = Literal["fix", "feature", "refactor", "docs", "data", "answer"]


class Usage(BaseModel, frozen=True):
    input_tokens: int = 0
    """Cached ones included."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None
    """US dollars, or None where the price is unknown."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        counts = {name: count + getattr(other, name) for name, count in self if name != "cost"}
        return Usage(**counts, cost=sum(costs) if costs else None)


class Call(BaseModel, frozen=True):
    id: str
    name: str
    arguments: dict[str, JsonValue] | None
    """None if they were not a JSON object."""


class Step(BaseModel, frozen=True):
    text: str
    check: str | None = None
    """A command that must exit 0 before the step counts as done."""
    done: bool = False


class Output(BaseModel, frozen=True):
    """A table that a script makes, and what must hold for it."""

    path: Annotated[str, AfterValidator(inside_repository)]
    columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    rows: int | None = None
    max_null_ratio: dict[str, float] = {}


class DataJob(BaseModel, frozen=True):
    command: str = Field(pattern=r"^[^\x00]+$")
    outputs: tuple[Output, ...] = Field(min_length=1, max_length=20)


class Record(BaseModel, frozen=True):
    at: float = 0
    """Seconds since the epoch, set by the journal."""


class Requested(Record, frozen=True):
    type: Literal["requested"] = "requested"
    format: int = FORMAT
    run_id: str
    request: Request


class Configured(Record, frozen=True):
    """The settings in force, and the way that the repository is set up."""

    type: Literal["configured"] = "configured"
    settings: Settings
    recipe: Recipe
    sandbox: str
    proposed: bool = False
    """The recipe is the model's, after the detected one failed."""


class Resumed(Record, frozen=True):
    """A process takes up a run that was interrupted. The time in between was not work."""

    type: Literal["resumed"] = "resumed"


class SetUp(Record, frozen=True):
    type: Literal["set_up"] = "set_up"
    completed: Completed


class Measured(Record, frozen=True):
    type: Literal["measured"] = "measured"
    baseline: Baseline


class Briefed(Record, frozen=True):
    """Opens a conversation with the model. A later one replaces all that came before it."""

    type: Literal["briefed"] = "briefed"
    text: str
    model: str


class Replied(Record, frozen=True):
    type: Literal["replied"] = "replied"
    model: str
    text: str
    calls: tuple[Call, ...]
    usage: Usage
    message: JsonValue
    """The reply as the provider wants it back, signed thinking included."""
    within: str | None = None
    """Names the side conversation that this belongs to, such as that of an `explore` call."""


class Observed(Record, frozen=True):
    """The result of one call, exactly as the model sees it."""

    type: Literal["observed"] = "observed"
    call_id: str
    text: str
    outcome: Literal["ok", "error", "invalid", "denied"] = "ok"
    decision: Decision = "allowed"
    within: str | None = None


class Ran(Record, frozen=True):
    """A command that the model asked for. Its output is cut to the telling lines."""

    type: Literal["ran"] = "ran"
    completed: Completed
    log: str | None = None
    """Where the whole output is in storage, if it was cut."""


class Edited(Record, frozen=True):
    """Files changed. Storage holds the contents under their blob ids."""

    type: Literal["edited"] = "edited"
    edits: dict[str, Entry | None]
    left_out: dict[str, str] = {}
    refused: dict[str, str] = {}
    """Changes that policy undid, each with the reason."""


class Checkpointed(Record, frozen=True):
    type: Literal["checkpointed"] = "checkpointed"
    label: str


class RolledBack(Record, frozen=True):
    type: Literal["rolled_back"] = "rolled_back"
    checkpoint: int
    by: str | None = None
    """The person who asked, if one did."""


class Planned(Record, frozen=True):
    type: Literal["planned"] = "planned"
    steps: tuple[Step, ...]
    facts: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()


class Asked(Record, frozen=True):
    """The run waits for a person."""

    type: Literal["asked"] = "asked"
    topic: Literal["question", "plan", "command", "diff"]
    text: str
    why: str = ""
    subject: str
    """Exactly what an approval covers: a call's id, or a tree's."""


class Decided(Record, frozen=True):
    """A person approves or rejects. It has no effect unless the run is waiting on that very subject."""

    type: Literal["decided"] = "decided"
    subject: str
    approved: bool
    by: str
    text: str = ""


class Instructed(Record, frozen=True):
    """A person answers the waiting question, or adds a constraint."""

    type: Literal["instructed"] = "instructed"
    text: str
    by: str


class Halted(Record, frozen=True):
    """A person asks the run to stop."""

    type: Literal["halted"] = "halted"
    by: str


class Reminded(Record, frozen=True):
    """The harness speaks to the model."""

    type: Literal["reminded"] = "reminded"
    text: str
    repair: bool = False
    """It hands back a change that was not verified."""


class Finished(Record, frozen=True):
    """The model's account of its work. Nothing in it has been checked."""

    type: Literal["finished"] = "finished"
    summary: str
    title: str | None = None
    kind: Kind = "fix"
    intents: dict[str, str] = {}
    risks: tuple[str, ...] = ()
    replies: dict[str, str] = {}
    """Answers to review comments, by their numbers."""
    data: DataJob | None = None


class Verified(Record, frozen=True):
    type: Literal["verified"] = "verified"
    evidence: Evidence
    edits: dict[str, Entry | None] = {}
    """What makes the verified tree from the commit that the run started from."""
    left_out: dict[str, str] = {}
    """Scratch files that are not in the tree, each with the reason."""
    artifacts: dict[str, str] = {}
    """A data job's scripts, usage note and the results of its rerun: each path, and its key in storage."""


class Ended(Record, frozen=True):
    type: Literal["ended"] = "ended"
    state: Ending
    reason: str = ""
    withdrawn: bool = False
    """There is no change to publish, whatever was verified earlier."""


class Noted(Record, frozen=True):
    """A door remembers an outside effect, such as a comment's id."""

    type: Literal["noted"] = "noted"
    key: str
    value: JsonValue


Message = Decided | Instructed | Halted | RolledBack
"""What people can send to a run."""

Event = (
    Requested | Configured | SetUp | Measured | Briefed | Replied | Observed | Ran | Edited | Checkpointed | Planned
    | Resumed | Asked | Reminded | Finished | Verified | Ended | Noted | Message
)  # fmt: skip

EVENTS: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
