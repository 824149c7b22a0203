"""All that `proofpatch show` tells of one run."""

import os
import re
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Self

from proofpatch_bot.inspection.audit import Entry, audit
from proofpatch_bot.local.checkout import LOCAL
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.store import Store
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record import events as e
from proofpatch_runner.record.measures import measure
from proofpatch_runner.record.redact import Redactor
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.result import tree_with
from proofpatch_runner.settings.operator import Operator


@dataclass(frozen=True)
class Account:
    state: RunState
    entries: list[Entry]
    diffs: dict[str, str]
    """By path."""
    notice: str = ""
    """Why there are no diffs, where there should be."""

    @classmethod
    def of(cls, runs: Runs, state: RunState) -> Self:
        try:
            return cls(state, audit(state), _diffs(state, runs.operator))
        except (Blocked, OSError) as error:
            return cls(state, audit(state), {}, f"The diff cannot be made on this machine. {error}")

    def as_json(self) -> dict[str, object]:
        state, claim = self.state, self.state.latest(e.Finished)
        return {
            "run_id": state.run_id,
            "state": state.status,
            "verdict": state.verdict,
            "reason": state.ended.reason if state.ended else None,
            "request": state.request,
            "account": claim,
            "evidence": state.evidence,
            "diff": None if self.notice else "".join(self.diffs.values()),
            "usage": state.usage,
            "measures": asdict(measure(state)),
            "audit": self.entries,
        }


def store_of(state: RunState, operator: Operator) -> Store:
    """This machine's store, with the commit that the run started from. Raises Blocked if that is out of reach."""
    request = state.request
    store = store_for(operator.home, request.repository)
    if not store.missing([request.base, request.start]):
        return store
    if request.repository.startswith(LOCAL):
        store.fetch(request.repository.removeprefix(LOCAL), request.base, request.start, as_user=True)
    elif "trigger" in request.origin:
        _fetch_from_github(state)
    else:
        raise Blocked(f"Commit {request.start[:7]} is no longer in the cache.")
    return store


def _fetch_from_github(state: RunState) -> None:
    from proofpatch_bot.github.client import Outage, Refused
    from proofpatch_bot.settings import BotSettings
    from proofpatch_bot.teammate import branches
    from proofpatch_bot.teammate.bot import Bot
    from proofpatch_bot.teammate.origin import Origin

    try:
        branches.restore(Bot(BotSettings.load()).visit(Origin.of(state).trigger), state)
    except (Outage, Refused) as error:
        raise Blocked(f"{state.request.repository} could not be fetched: {error}") from error


def _diffs(state: RunState, operator: Operator) -> dict[str, str]:
    """Of what was verified or, if nothing was, of the files as they are."""
    store, verified, base = store_of(state, operator), state.latest(e.Verified), state.request.base
    edits = verified.edits if verified and state.ended else state.edits
    tree = tree_with(edits, state, store, Storage(operator, state.run_id))
    redactor = Redactor()
    redactor.learn_repository(store, base, tree)
    pieces = re.split(r"(?m)^(?=diff --git )", redactor.redact(store.diff(base, tree).decode(errors="replace")))[1:]
    # A file that becomes a link has two pieces under one heading.
    by_file = ("".join(same) for _, same in groupby(pieces, lambda piece: piece.partition("\n")[0]))
    paths = (os.fsencode(change.path).decode(errors="replace") for change in store.changes(base, tree))
    return dict(zip(paths, by_file, strict=True))
