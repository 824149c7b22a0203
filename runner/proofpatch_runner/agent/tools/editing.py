"""Changing files, and going back. Policy looks at the outcome of each call, whichever tool made it."""

import re

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.splicing import CannotEdit, rewritten, splice
from proofpatch_runner.agent.tools.calling import Result, SandboxPath, Tool
from proofpatch_runner.agent.tools.reading import missing
from proofpatch_runner.git.command import GitError
from proofpatch_runner.record import events as e
from proofpatch_runner.result import tree_with
from proofpatch_runner.verify.syntax import syntax_error

EDIT_LIMIT = 4 * 2**20
_FILE_HEADER = re.compile(r"^(?=--- .*\n\+\+\+ .*\n@@)", re.MULTILINE)


class Edit(Tool):
    """Replace exact text that is in the file once; an empty `old` appends. Not for new files."""

    changes_files = True

    path: SandboxPath
    old: str
    new: str
    all: bool = False

    def use(self, desk: Desk, subject: str) -> Result:
        if (before := desk.workspace.sandbox.read(self.path, EDIT_LIMIT + 1)) is None:
            return missing(desk, self.path)
        if len(before) > EDIT_LIMIT:
            return Result(f"{self.path} is over the edit limit of {EDIT_LIMIT >> 20} MiB. Use a script.", "error")
        try:
            after, lines = splice(before, self.old, self.new, self.all)
        except CannotEdit as error:
            return Result(f"{self.path} was not changed. {error}", "error")
        if after == before:
            return Result(f"{self.path} was not changed: `old` and `new` are the same.", "error")
        desk.workspace.sandbox.write(self.path, after)
        return Result(f"Edited {self.path}:{','.join(map(str, lines))}{_syntax(self.path, before, after)}")


class Write(Tool):
    """Create or replace a whole file. Not for small changes."""

    changes_files = True

    path: SandboxPath
    content: str

    def use(self, desk: Desk, subject: str) -> Result:
        before = desk.workspace.sandbox.read(self.path, EDIT_LIMIT)
        desk.workspace.sandbox.write(self.path, after := rewritten(before or b"", self.content))
        return Result(
            f"{'Created' if before is None else 'Replaced'} {self.path}" + _syntax(self.path, before or b"", after)
        )


class Patch(Tool):
    """Apply a unified diff, wholly or not at all. Not for one or two changes."""

    changes_files = True

    diff: str

    def use(self, desk: Desk, subject: str) -> Result:
        store = desk.store
        before = tree_with(desk.state.edits, desk.state, store, desk.storage)
        prefixed = any(mark in f"\n{self.diff}" for mark in ("\n--- a/", "\n+++ b/", "\ndiff --git a/"))
        # Models miscount lines. Git recounts them, but then needs a line that says where the next file starts.
        marked = self.diff if "diff --git" in self.diff else _FILE_HEADER.sub("diff -u\n", self.diff)
        try:
            after = store.apply(before, marked.encode(), "--recount", "--ignore-whitespace", f"-p{int(prefixed)}")
        except GitError as error:
            return Result(f"Nothing was changed. {error}\nRead those lines again, or use `edit`.", "error")
        changes = store.changes(before, after)
        desk.workspace.place({path: new for path, _, new in changes})
        problems = "".join(_syntax(path, *contents) for path, contents in store.versions(changes).items())
        return Result(f"Patched {', '.join(change.path for change in changes)}.{problems}")


class Rollback(Tool):
    """Put the files back to a checkpoint (one is made at each passing test run; 0 is the start).
    Not for undoing one edit."""

    checkpoint: int

    def use(self, desk: Desk, subject: str) -> Result:
        checkpoints = desk.state.checkpoints
        if not 0 <= self.checkpoint < len(checkpoints):
            known = "\n".join(f"{number}: {point.label}" for number, point in enumerate(checkpoints))
            return Result(f"There is no such checkpoint. These exist:\n{known}", "error")
        text = f"The files are back at {self.checkpoint}. What you had is checkpoint {len(checkpoints)}."
        return Result(text, records=[e.RolledBack(checkpoint=self.checkpoint)])


def _syntax(path: str, before: bytes, after: bytes) -> str:
    if (error := syntax_error(path, after)) and not (before and syntax_error(path, before)):
        return f"\n{path} now has a syntax error: {error}"
    return ""
