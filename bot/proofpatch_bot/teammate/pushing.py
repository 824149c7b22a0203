"""Gets a run's verified tree onto its branch, or says why not and keeps it within reach."""

from contextlib import suppress
from dataclasses import dataclass, replace

from proofpatch_bot.github.client import Refused
from proofpatch_bot.teammate import branches, wording
from proofpatch_bot.teammate.bot import Visit
from proofpatch_bot.teammate.origin import Landed, Origin, Place, Signed
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.render import title
from proofpatch_runner.result import commit_change


@dataclass(frozen=True)
class Pushed:
    commit: str | None = None
    """On the branch."""
    notice: str = ""
    overtaken: bool = False
    """The repository moved under the run, and another run can carry the work over."""


@dataclass(frozen=True)
class _Commit:
    id: str
    tree: str
    parents: tuple[str, ...]
    message: str

    @property
    def spare_ref(self) -> str:
        return f"refs/proofpatch/changes/{self.id[:12]}"


def push_change(visit: Visit, journal: Journal) -> Pushed:
    state, place = journal.state, Origin.of(journal.state).place
    if not (commit := _commit(visit, state, place)):
        return Pushed()
    if (landed := Landed.of(state)) and landed.tree == commit.tree:
        return Pushed(landed.commit)
    if conflicted := branches.unresolved(visit.store, commit.tree, place):
        return Pushed(notice=wording.conflicts_left(conflicted))

    journal.lease.confirm()
    pushed = _withheld(visit, state, place) or _push(visit, journal, place, commit)
    if pushed.commit:
        journal.append(Landed(commit=pushed.commit, tree=commit.tree).record())
    elif not pushed.overtaken:
        with suppress(Refused):  # the run's own record still holds the work
            visit.remote.push(commit.id, commit.spare_ref)
            return replace(
                pushed, notice=f"{pushed.notice}\n\n{wording.offer(visit.repository.clone_url, commit.spare_ref)}"
            )
    return pushed


def _commit(visit: Visit, state: RunState, place: Place) -> _Commit | None:
    """The verified tree on top of what GitHub has. What the run was prepared from stays out of the history."""
    store = visit.store
    if not (state.ended and state.evidence) or state.halted:
        return None
    account, landed = Origin.of(state).account, Landed.of(state)
    author = account.git_identity if account else None
    change = commit_change(state, store, Storage(visit.settings, state.run_id), author)
    tree, parents = state.evidence.tree, (landed.commit,) if landed else place.parents
    if change and change != state.request.start:
        message = store.git("log", "-1", "--format=%B", change).decode()
        if parents == (state.request.start,):
            return _Commit(change, tree, parents, message)
    elif place.prepared is not None:
        message = "Roll back the latest change\n" if state.request.mode == "verify" else f"{title(state)}\n"
    else:
        return None
    visit.remote.fetch(*parents)
    return _Commit(store.commit(tree, parents, message, state.ended.at, author), tree, parents, message)


def _withheld(visit: Visit, state: RunState, place: Place) -> Pushed | None:
    if place.branch is None:
        return Pushed(notice=wording.FORK)
    if place.pull and (pull := visit.api.pull(place.pull)).state != "open":
        return Pushed(notice=wording.closed(pull.number, merged=pull.merged))
    if not place.is_ours and state.request.mode == "change" and state.verdict not in ("verified", "unproven"):
        return Pushed(notice=wording.FAILED_ON_THEIRS)
    return None


def _push(visit: Visit, journal: Journal, place: Place, commit: _Commit) -> Pushed:
    ref = f"refs/heads/{place.branch}"
    expected = commit.parents[0] if Landed.of(journal.state) else place.tip
    if (tip := visit.remote.tip(ref)) != expected:
        return _after_move(visit, journal.state, commit, tip)
    try:
        try:
            visit.remote.push(commit.id, ref)
        except Refused as refusal:
            if "verified signatures" not in str(refusal):
                raise
            return Pushed(_push_signed(visit, journal, place, commit, exists=tip is not None))
    except Refused as refusal:
        if (tip := visit.remote.tip(ref)) != expected:
            return _after_move(visit, journal.state, commit, tip)
        return _explained(visit, place, refusal)
    return Pushed(commit.id)


def _after_move(visit: Visit, state: RunState, commit: _Commit, tip: str | None) -> Pushed:
    """The branch is not where the run left it. An earlier attempt of our own may be why."""
    signed = Signed.of(state)
    ours = signed.twin if signed and signed.ours == commit.id else commit.id
    if tip and visit.store.merge_base(ours, tip) == ours:
        return Pushed(ours)
    return Pushed(notice=wording.BRANCH_MOVED, overtaken=True)


def _push_signed(visit: Visit, journal: Journal, place: Place, commit: _Commit, *, exists: bool) -> str:
    """Rules apply only to branches and tags, so git can bring the very tree across for GitHub to commit and sign."""
    assert place.branch
    visit.remote.push(commit.id, commit.spare_ref)
    signed = visit.api.signed_commit(commit.tree, commit.parents, commit.message)
    journal.append(Signed(ours=commit.id, twin=signed).record())
    visit.api.move_branch(place.branch, signed, exists=exists)
    return signed


def _explained(visit: Visit, place: Place, refusal: Refused) -> Pushed:
    if visit.remote.refs("refs/heads/proofpatch"):
        return Pushed(notice=wording.BRANCH_IN_THE_WAY)
    if "create or update workflow" not in str(refusal):
        return Pushed(notice=wording.push_refused(refusal))
    if place.tip is None and branches.tip_of(visit, place.base_branch) != place.parents[0]:
        return Pushed(notice=wording.WORKFLOWS_MOVED, overtaken=True)
    return Pushed(notice=wording.NEEDS_WORKFLOWS)
