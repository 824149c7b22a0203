"""A run's record as a commit, so that it can travel with the repository."""

from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import FILE, Entry, blob_id
from proofpatch_runner.git.store import EMPTY_TREE, Store
from proofpatch_runner.record import events as e
from proofpatch_runner.record.runs import Runs, decode
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.trace import full_trace

JOURNAL, TRACE, EVIDENCE = "journal.jsonl", "trace.md", "evidence.json"
_OBJECTS = "objects/"
_LARGEST_FILE = 50 * 2**20


def pack_record(runs: Runs, state: RunState, store: Store, parent: str | None = None) -> str:
    """Its text was redacted on the way in, and policy kept secrets out of the edited files."""
    storage = Storage(runs.operator, state.run_id)
    lines = runs.lines(state.run_id)[: len(state.events)]
    files = {JOURNAL: "\n".join([*lines, ""]).encode(), TRACE: full_trace(state).encode()}
    files |= {_OBJECTS + key: storage.get(key) for key in storage.list()}
    if (verified := state.latest(e.Verified)) and state.evidence:
        files[EVIDENCE] = state.evidence.model_dump_json(indent=2).encode()
        files |= {f"artifacts/{path}": files[_OBJECTS + key] for path, key in verified.artifacts.items()}
    files = {path: content for path, content in files.items() if len(content) <= _LARGEST_FILE}
    store.put(files.values())
    tree = store.graft(EMPTY_TREE, {path: Entry(FILE, blob_id(content)) for path, content in files.items()})
    return store.commit(tree, [parent] if parent else [], f"Record of run {state.run_id}\n", state.events[-1].at)


def unpack_record(runs: Runs, store: Store, commit: str, subject: str | None) -> RunState:
    """Make the run here, unless it is here already. It is then due."""
    files = store.files(
        commit, [path for path in store.entries(commit) if path == JOURNAL or path.startswith(_OBJECTS)]
    )
    if JOURNAL not in files:
        raise Blocked(f"Commit {commit[:7]} is not the record of a run.")
    lines = files.pop(JOURNAL).decode().removesuffix("\n").split("\n")
    storage = Storage(runs.operator, RunState.of(decode(lines[:1])).run_id)
    for content in files.values():
        storage.put(content)
    return runs.restore(lines, subject)
