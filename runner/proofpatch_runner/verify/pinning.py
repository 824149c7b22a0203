"""Undoes each part of the source change in turn, to find those that the proving tests do not notice."""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from proofpatch_runner.environment.build import Environment
from proofpatch_runner.sandbox.session import SandboxLost
from proofpatch_runner.verify.edit import Edit, is_comment
from proofpatch_runner.verify.evidence import Concern, Evidence
from proofpatch_runner.verify.findings import counted
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.paths import is_code
from proofpatch_runner.verify.proof import Proof
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Suite

_HEADER = re.compile(rb"^(?:index (\w+)\.\.(\w+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE)
_AT_ONCE = 2
_SHORTEST_WAIT = 3


class Hunk(NamedTuple):
    edit: Edit
    old: slice
    new: slice

    def undone(self) -> bytes:
        lines = self.edit.new.split(b"\n")
        lines[self.new] = self.edit.old.split(b"\n")[self.old]
        return b"\n".join(lines)

    def concern(self) -> Concern:
        lines = (min(self.new.start + 1, max(self.new.stop, 1)), max(self.new.stop, 1))
        text = "none of the proving tests fails when this part is undone"
        return Concern(text=text, path=self.edit.path, lines=lines if self.edit.new else None)


def pin(lab: Lab, sides: Sides, green: Suite, proof: Proof, evidence: Evidence) -> Evidence:
    """The evidence with the hunks that no test pins, and a note on those that were not tried."""
    budget = lab.project.settings.limits.pinning_seconds
    hunks = list(_hunks(sides)) if budget else []
    if len(hunks) == len(sides.source) == 1:  # undoing it gave the red run
        return evidence
    deadline = time.monotonic() + budget
    patience = _SHORTEST_WAIT + 3 * green.completed.seconds  # code with a part undone can hang
    environment = lab.project.environment(sides.tree)
    read_by_setup, setup_seconds = (
        set(environment.manifest.read),
        sum(step.seconds for step in environment.manifest.steps),
    )

    def notices(tree: str, within: Environment | None) -> bool | None:
        if (left := deadline - time.monotonic()) <= (0 if within else setup_seconds):
            return None
        # These runs are many and alike, so the evidence keeps only what they show.
        suite = Lab(lab.project).test("pinning", tree, proof.selection, timeout=min(left, patience), environment=within)
        seen = suite.counterparts(green)
        unmoved = all(test.id in seen and seen[test.id].passed for test in proof.tests)
        return None if suite.completed.timed_out and left < patience else not unmoved

    def is_pinned(hunk: Hunk) -> bool | None:
        if time.monotonic() > deadline:
            return None
        tree = sides.graft(sides.tree, {hunk.edit.path: hunk.undone()})
        try:
            answer = notices(tree, environment)
            may_be_a_built_copy = answer is False and hunk.edit.path in read_by_setup
            return notices(tree, None) if may_be_a_built_copy else answer
        except SandboxLost:  # the verdict stands without this
            return None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = list(pool.map(is_pinned, hunks))
    loose = [hunk.concern() for hunk, pinned in zip(hunks, answers, strict=True) if pinned is False]
    note = f"undoing {answers.count(None)} of the {counted(len(hunks), 'part')} of the change (out of time)"
    not_run = (*evidence.not_run, note) if None in answers else evidence.not_run
    return evidence.model_copy(update={"concerns": (*evidence.concerns, *loose), "not_run": not_run})


def _hunks(sides: Sides) -> Iterator[Hunk]:
    """Those that change code. Files are told apart by their ids, since a diff quotes unusual names."""
    spans: dict[tuple[str, str], list[tuple[slice, slice]]] = {}
    current: list[tuple[slice, slice]] = []
    for old, new, *numbers in _HEADER.findall(sides.store.diff(sides.base, sides.tree, "-U0", "--full-index")):
        if old:
            current = spans[old.decode().strip("0"), new.decode().strip("0")] = []
        else:
            current.append((_span(*numbers[:2]), _span(*numbers[2:])))
    for edit in sides.source:
        old_id, new_id = (entry.oid.strip("0") if entry else "" for entry in (edit.change.old, edit.change.new))
        before, after = edit.old.split(b"\n"), edit.new.split(b"\n")
        for old, new in spans.get((old_id, new_id), []) if is_code(edit.path) else []:
            if _code(before[old]) != _code(after[new]) and not _is_in_docstring(edit, after, new):
                yield Hunk(edit, old, new)


def _span(start: bytes, count: bytes) -> slice:
    length = int(count or 1)
    first = int(start) - bool(length)
    return slice(first, first + length)


def _code(lines: Sequence[bytes]) -> list[bytes]:
    return [line.rstrip() for line in lines if not is_comment(line.decode(errors="replace"))]


def _is_in_docstring(edit: Edit, lines: Sequence[bytes], span: slice) -> bool:
    if not edit.path.endswith(".py"):
        return False
    above, changed = b"\n".join(lines[: span.start]), b"\n".join(lines[span])
    if above.count(b'"""') % 2:
        return b'"""' not in changed and not above.rpartition(b'"""')[0].rpartition(b"\n")[2].strip()
    return bool(re.fullmatch(rb'\s*"""[^"]*"""\s*', changed))
