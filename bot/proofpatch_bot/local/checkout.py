"""The user's own repository. We read commits from it and add a branch, and touch nothing else."""

import getpass
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from proofpatch_bot.local.archives import unpacked
from proofpatch_bot.local.inputs import read_input
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.command import GitError, git
from proofpatch_runner.git.store import EMPTY_TREE, Store
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record.request import Mode, Request
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report.markdown import code
from proofpatch_runner.settings.operator import Operator

LOCAL = "local:"
PATCH_LIMIT = 100 * 2**20
_QUIET_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")


class Origin(BaseModel):
    """What a resumed run must remember of how it was started."""

    path: str
    model: str | None = None
    model_url: str | None = None
    makes_branch: bool = False
    notices: list[str] = []

    @classmethod
    def of(cls, state: RunState) -> "Origin":
        if not state.request.repository.startswith(LOCAL):
            raise Blocked(f"Run {state.run_id} belongs to {state.request.repository}. Use /agent commands there.")
        return cls.model_validate(state.request.origin)


@dataclass(frozen=True)
class Checkout:
    path: Path
    operator: Operator

    @classmethod
    def open(cls, given: Path, operator: Operator) -> "Checkout":
        if given.is_file():
            return cls(unpacked(given, operator.home / "projects"), operator)
        try:
            top = cls(given, operator).git("rev-parse", "--show-toplevel")
        except GitError as error:
            raise Blocked(f"{given} is neither a git repository nor an archive.\n{error}") from error
        return cls(Path(top), operator)

    @property
    def store(self) -> Store:
        return store_for(self.operator.home, f"{LOCAL}{self.path}")

    def git(self, *arguments: str) -> str:
        return os.fsdecode(git(self.path, "-c", "core.hooksPath=/dev/null", *arguments, as_user=True)).strip()

    def resolve(self, revision: str) -> str:
        """The commit's id, with the commit in the store."""
        try:
            commit = self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError as error:
            advice = "Commit something first." if revision == "HEAD" else "Fetch it, or check the spelling."
            raise Blocked(f"{self.path} has no commit {revision}. {advice}") from error
        if len(commit) != len(EMPTY_TREE):
            raise Blocked(f"{self.path} names its objects by SHA-256. Like GitHub, proofpatch takes only SHA-1.")
        self.store.fetch(str(self.path), commit, as_user=True)
        return commit

    def default_branch(self) -> str:
        known = self.git("for-each-ref", "--format=%(refname)", "refs/remotes/origin/HEAD").split()
        known = known or self.git("for-each-ref", "--format=%(refname)", "refs/heads/main", "refs/heads/master").split()
        if len(known) != 1:
            raise Blocked("The default branch cannot be told. Name what to compare with: --base REV.")
        return known[0]

    def patched(self, base: str, patch: Path) -> str:
        try:
            content = read_input(patch, PATCH_LIMIT)
            if re.search(rb"^@@ .*\r\n", content, re.MULTILINE) and b"\n" not in content.replace(b"\r\n", b""):
                content = content.replace(b"\r\n", b"\n")  # the patch's own lines were converted, not the files'
            tree = self.store.apply(base, content)
        except GitError as error:
            advice = "" if b"\n@@ " in content else " It must be a unified diff in UTF-8."
            raise Blocked(f"{patch} does not apply to {base[:7]}.{advice}\n{error}") from error
        return self.store.commit(tree, [base], f"Apply {patch.name}\n", time.time())

    def pull_request(self, name: str) -> tuple[str, str]:
        """The commit that it would be merged into, and its head."""
        if not (match := re.fullmatch(r"(?:(https?://.+)/pull/|#)?(\d+)(?:[/#?].*)?", name.strip())):
            raise Blocked(f"{name!r} is neither a pull request's number nor its URL.")
        remote, head, merge = match[1] or "origin", f"refs/pull/{match[2]}/head", f"refs/pull/{match[2]}/merge"
        rows = (row.split() for row in self.git("ls-remote", "--", remote, "HEAD", head, merge).splitlines())
        commits = {ref: commit for commit, ref in rows}
        if head not in commits:
            raise Blocked(f"{remote} has no pull request {match[2]}.")
        self.git(*_QUIET_FETCH, "--", remote, *commits.values())
        return self.resolve(f"{commits[merge]}^" if merge in commits else commits["HEAD"]), self.resolve(commits[head])

    def request(
        self, goal: str, base: str, head: str | None = None, mode: Mode = "change", approve_plan: bool = False
    ) -> Request:
        fork = self._fork(base, head) if head else None
        if head and mode != "change" and not self.store.changes(base, head):
            raise Blocked(f"There is nothing to {mode}: {head[:7]} has the same files as {base[:7]}.")
        origin = Origin(
            path=str(self.path),
            model=self.operator.model,
            model_url=self.operator.model_url,
            makes_branch=mode == "change",
            notices=self._uncommitted() if (head or base) == self.git("rev-parse", "HEAD") else [],
        )
        return Request(
            repository=f"{LOCAL}{self.path}",
            # What the base has gained since the fork is no part of the change.
            base=fork if fork and fork != head else base,
            head=head,
            policy=base,
            mode=mode,
            title=goal.partition("\n")[0].strip("# \t")[:200],
            goal="" if mode == "verify" else goal,
            approve_plan=approve_plan,
            requested_by=getpass.getuser(),
            origin=origin.model_dump(),
        )

    def add_branch(self, name: str, commit: str) -> None:
        self.git(*_QUIET_FETCH, "--", str(self.store.path), f"{commit}:refs/heads/{name}")

    def _fork(self, base: str, head: str) -> str | None:
        """Without it, what the base has gained since would count as deleted by the change."""
        if fork := self.store.merge_base(base, head):
            return fork
        self.store.deepen(str(self.path), base, head)
        fork = self.store.merge_base(base, head)
        # The last commit of a shallow clone still names its parents.
        is_child = f"\nparent {base}\n".encode() in self.store.git("cat-file", "commit", head).partition(b"\n\n")[0]
        if not (fork or is_child) and self.git("rev-parse", "--is-shallow-repository") == "true":
            raise Blocked(
                f"This clone is too shallow to tell where {head[:7]} left {base[:7]}. Run `git fetch --unshallow`."
            )
        return fork

    def _uncommitted(self) -> list[str]:
        status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules")
        rows = git(self.path, "-c", "core.fsmonitor=false", *status, as_user=True).decode(errors="replace")
        paths = [code(row[3:]) for row in rows.split("\0")[:-1]]
        more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
        return [f"Changes that are not committed were not used: {', '.join(paths[:3])}{more}."] if paths else []
