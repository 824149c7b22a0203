"""What a run's journal remembers of GitHub: where the run came from, and where its change went."""

from collections.abc import Iterator
from typing import Self

from proofpatch_bot.github.models import BRANCH_PREFIX, Model, User
from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.git.objects import Entry
from proofpatch_runner.record import events as e
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.tables import runs as table


class Place(Model):
    """Where a run works in the repository."""

    base_branch: str
    branch: str | None
    """None where we may not push, as on a fork."""
    pull: int | None
    tip: str | None
    """Of the branch, when the run began. None if the branch is yet to be made."""
    parents: tuple[str, ...]
    """Of the commit that the run publishes: two when it merges the base branch."""
    prepared: dict[str, Entry | None] | None = None
    """For a merge or a rollback: how the files that the run starts from differ from the last parent."""
    conflicts: tuple[str, ...] = ()

    @property
    def is_ours(self) -> bool:
        return self.branch is not None and self.branch.startswith(BRANCH_PREFIX)


class Thread(Model):
    id: int
    path: str


class Origin(Model):
    trigger: Trigger
    subject: int
    """The issue or pull request where the work began. Our pull request shares the subject of its issue."""
    authority: str
    """The person on whose word the run works."""
    account: User | None = None
    """Ours, as GitHub showed it on the status comment."""
    place: Place
    threads: tuple[Thread, ...] = ()
    follow_ups: int = 0
    """How many runs in a row, up to this one, set out to change something with nobody asking."""

    @classmethod
    def of(cls, state: RunState) -> Self:
        return cls.model_validate(state.request.origin)

    @property
    def closes(self) -> str | None:
        return f"#{self.subject}" if self.place.is_ours and self.subject != self.place.pull else None


class Note(Model):
    """An outside effect that the journal remembers, under the name of its class."""

    @classmethod
    def of(cls, state: RunState) -> Self | None:
        value = state.notes.get(cls.__name__.lower())
        return None if value is None else cls.model_validate(value)

    def record(self) -> e.Noted:
        return e.Noted(key=type(self).__name__.lower(), value=self.model_dump())


class Landed(Note):
    """The run's change is on its branch."""

    commit: str
    tree: str


class Signed(Note):
    """GitHub has made a signed twin of our commit."""

    ours: str
    twin: str


class Published(Note):
    pull: str | None
    report: str


def outcome_key(state: RunState) -> str:
    """Names the comment that tells of the run's latest question or ending. A run can have several."""
    return f"{state.run_id}-{len(state.all(e.Asked)) + len(state.all(e.Ended))}"


class History:
    """The runs of one subject, newest first."""

    def __init__(self, runs: Runs, repository: str, subject: int) -> None:
        self.subject, self._runs = subject, runs
        self._listed = runs.find(table.c.repository == repository, table.c.subject == str(subject), limit=None)
        self._read: dict[str, RunState] = {}

    def __iter__(self) -> Iterator[RunState]:
        for run in self._listed:
            if run.id not in self._read:
                self._read[run.id] = self._runs.read(run.id)
            yield self._read[run.id]

    def __contains__(self, run_id: str) -> bool:
        return any(run.id == run_id for run in self._listed)

    @property
    def latest(self) -> RunState | None:
        return next(iter(self), None)

    @property
    def active(self) -> RunState | None:
        return next((self._runs.read(run.id) for run in self._listed if run.active), None)

    @property
    def authority(self) -> str | None:
        """The last person who asked for a run."""
        return next((origin.authority for origin in map(Origin.of, self) if not origin.trigger.automatic), None)

    @property
    def latest_change(self) -> RunState | None:
        return next((run for run in self if run.request.mode == "change" or Landed.of(run)), None)

    @property
    def latest_landed(self) -> RunState | None:
        return next((run for run in self if Landed.of(run)), None)
