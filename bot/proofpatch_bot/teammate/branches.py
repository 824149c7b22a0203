"""The commit that a run starts from: a branch's tip, with the base merged in or earlier work carried over as needed."""

import os
import re
import tempfile
import unicodedata
from dataclasses import dataclass, field, replace

from proofpatch_bot.github.models import BRANCH_PREFIX, Pull
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.origin import Origin, Place
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.command import GitError
from proofpatch_runner.git.objects import Edits
from proofpatch_runner.git.store import Store
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.result import load_edits, tree_with

_SUBJECT = re.compile(rf"{BRANCH_PREFIX}(\d+)-")
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)


@dataclass(frozen=True)
class Start:
    base: str
    """What the change is judged against."""
    base_tip: str
    head: str
    place: Place
    carried: Edits = field(default_factory=dict)
    """On top of the head."""


def new_branch(subject: int, title: str, run_id: str) -> str:
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    return BRANCH_PREFIX + "-".join([str(subject), *(word[:15] for word in words[:4]), run_id[:4]])


def subject_of(pull: Pull) -> int:
    found = _SUBJECT.match(pull.head.ref) if pull.is_ours else None
    return int(found[1]) if found else pull.number


def tip_of(visit: Visit, branch: str) -> str:
    if tip := visit.remote.tip(f"refs/heads/{branch}"):
        return tip
    raise Blocked(f"The branch {branch} does not exist or has no commits, so there is nothing to start from.")


def on_branch(visit: Visit, branch: str, *, is_new: bool = False) -> Start:
    tip = None if is_new else visit.remote.tip(f"refs/heads/{branch}")
    return _start(visit, visit.repository.default_branch, branch, None, tip)


def policy_commit(visit: Visit, start: Start) -> str:
    default = visit.repository.default_branch
    return start.base_tip if start.place.base_branch == default else tip_of(visit, default)


def on_pull(visit: Visit, pull: Pull, pinned: str | None = None) -> Start:
    # A fork's branch can have the name of one of ours. And nobody wants an agent's commit on the default branch.
    if pull.from_fork or pull.head.ref == visit.repository.default_branch:
        return _start(visit, pull.base.ref, None, pull.number, pinned or pull.head.sha)
    return _start(visit, pull.base.ref, pull.head.ref, pull.number, pinned or tip_of(visit, pull.head.ref))


def _start(visit: Visit, base_branch: str, branch: str | None, pull: int | None, tip: str | None) -> Start:
    base_tip = tip_of(visit, base_branch)
    visit.remote.fetch(head := tip or base_tip)
    place = Place(base_branch=base_branch, branch=branch, pull=pull, tip=tip, parents=(head,))
    return Start(visit.store.merge_base(base_tip, head) or base_tip, base_tip, head, place)


def with_base_if_it_conflicts(store: Store, start: Start) -> Start:
    if start.base == start.base_tip:
        return start
    tree, conflicts = _merge(store, start.head, start.base_tip)
    if not conflicts:
        return start
    place = start.place.model_copy(update={"parents": (start.head, start.base_tip)})
    return with_files(store, replace(start, base=start.base_tip, place=place), tree, conflicts)


def with_work_of(visit: Visit, start: Start, earlier: RunState) -> Start:
    """What an earlier run left unpublished becomes this run's own edits, so that policy and approval apply to it."""
    store, place = visit.store, Origin.of(earlier).place
    restore(visit, earlier)
    tree = tree_with(earlier.edits, earlier, store, Storage(visit.settings, earlier.run_id))
    conflicts: tuple[str, ...] = ()
    if place.parents != start.place.parents:
        tree, conflicts = _merge(store, start.head, _scaffold(store, tree, place.parents))
    carried = {change.path: change.new for change in store.changes(start.head, tree)}
    return replace(start, carried=carried, place=_with_conflicts(start.place, (*conflicts, *place.conflicts)))


def with_files(store: Store, start: Start, tree: str, conflicts: tuple[str, ...] = ()) -> Start:
    parents = start.place.parents
    prepared = {change.path: change.new for change in store.changes(parents[-1], tree)}
    place = _with_conflicts(start.place, conflicts).model_copy(update={"prepared": prepared})
    return replace(start, head=_scaffold(store, tree, parents), place=place)


def keep(store: Store, storage: Storage, start: Start) -> None:
    """Let any machine `restore` what this one prepared."""
    entries = [*(start.place.prepared or {}).values(), *start.carried.values()]
    for content in store.blobs(entry.oid for entry in entries if entry and entry.is_blob).values():
        storage.put(content)


def restore(visit: Visit, state: RunState) -> None:
    """Bring the commits that a run needs into this machine's store."""
    request, place, store = state.request, Origin.of(state).place, visit.store
    visit.remote.fetch(*{request.base, request.policy or request.base, *place.parents})
    if place.prepared is not None:
        load_edits(place.prepared, store, Storage(visit.settings, state.run_id))
        _scaffold(store, store.graft(place.parents[-1], place.prepared), place.parents)


def unresolved(store: Store, tree: str, place: Place) -> list[str]:
    return [path for path, content in store.files(tree, place.conflicts).items() if _CONFLICT_MARKER.search(content)]


def _with_conflicts(place: Place, more: tuple[str, ...]) -> Place:
    return place.model_copy(update={"conflicts": tuple(dict.fromkeys(place.conflicts + more))})


def _scaffold(store: Store, tree: str, parents: tuple[str, ...]) -> str:
    """A commit to work on that is never published. It has the same id on every machine."""
    return store.commit(tree, parents, "Work in progress", at=0)


def _merge(store: Store, ours: str, theirs: str) -> tuple[str, tuple[str, ...]]:
    """The merged tree, conflict markers included, and the paths that conflict."""
    with tempfile.TemporaryFile() as output:
        try:
            store.git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs, stdout=output)
        except GitError as error:
            if not output.tell():  # git also exits with 1 for a merge that has conflicts
                raise Blocked(
                    f"The branches cannot be merged here, which takes git 2.38 or later.\n\n{error}"
                ) from None
        output.seek(0)
        tree, *conflicts = os.fsdecode(output.read()).split("\0")[:-1]
    return tree, tuple(conflicts)
