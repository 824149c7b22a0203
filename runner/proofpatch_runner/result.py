"""A run's work as git objects. Any machine can make them, from the journal and storage."""

import ast
import re
import textwrap
import warnings

from proofpatch_runner.git.objects import Edits
from proofpatch_runner.git.store import Store
from proofpatch_runner.policy.scratch import scratch_files
from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.markdown import clip, defuse
from proofpatch_runner.report.render import title

_FREE_FORM = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".go", ".rs", ".java", ".c", ".cpp", ".cs", ".css", ".json")
_TOKEN = re.compile(rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|\w+|\S""")


def load_edits(edits: Edits, store: Store, storage: Storage) -> None:
    store.put(map(storage.get, store.missing(entry.oid for entry in edits.values() if entry and entry.is_blob)))


def tree_with(edits: Edits, state: RunState, store: Store, storage: Storage) -> str:
    load_edits(edits, store, storage)
    return store.graft(state.request.start, edits)


def checkpoint_tree(state: RunState, store: Store, storage: Storage, number: int) -> str:
    """Without its scratch files."""
    edits = state.checkpoints[number].edits
    claimed = [path for account in state.all(e.Finished) for path in account.intents]
    scratch = scratch_files(edits, store.entries(state.request.start), claimed)
    return tree_with({path: entry for path, entry in edits.items() if path not in scratch}, state, store, storage)


def commit_change(state: RunState, store: Store, storage: Storage, author: tuple[str, str] | None = None) -> str | None:
    """The commit whose tree was verified, or None if there is nothing to publish. It has the same id every time."""
    verified, start = state.latest(e.Verified), state.request.start
    if not (verified and state.evidence and state.ended) or state.request.mode != "change":
        return None
    tree = tree_with(verified.edits, state, store, storage)
    assert tree == verified.evidence.tree, "the journal's edits must give the tree that was verified"
    if not (changes := store.changes(start, tree)):
        return start if store.changes(state.request.base, start) else None
    contents = store.versions(changes)
    layout = {path: new for path, old, new in changes if old and new and _is_reformatting(path, *contents[path])}
    if 0 < len(layout) < len(changes):
        start = store.commit(store.graft(start, layout), [start], "Reformat\n\nLayout only.\n", verified.at, author)
    return store.commit(tree, [start], _message(state), verified.at, author)


def _message(state: RunState) -> str:
    account = state.latest(e.Finished)
    lines = defuse(clip(account.summary, 4000)).splitlines() if account else []
    body = "\n".join(textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in lines)
    trailers = f"Proofpatch-Run: {state.run_id}\nProofpatch-Verdict: {state.verdict}"
    return "\n\n".join(part for part in (title(state), body, trailers) if part) + "\n"


def _is_reformatting(path: str, old: bytes, new: bytes) -> bool:
    if old == new:  # only the mode differs
        return False
    if not path.endswith(".py"):
        return path.endswith(_FREE_FORM) and _TOKEN.findall(old) == _TOKEN.findall(new)
    if set(re.findall(rb"\w+", old)) != set(re.findall(rb"\w+", new)):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(old)) == ast.dump(ast.parse(new))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
