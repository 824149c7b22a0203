"""The user's own repository. We read commits from it and add a branch, and touch nothing else."""

import getpass
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from proofpatch_bot.local.archives import unpacked
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.command import GitError, git
from proofpatch_runner.git.store import Store
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record.request import Mode, Request
from proofpatch_runner.record.state import RunState
from proofpatch_runner.settings.loading import SETTINGS_PATHS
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
            if patch.stat().st_size > PATCH_LIMIT:
                raise Blocked(f"{patch} is larger than the limit of {PATCH_LIMIT >> 20} MiB.")
            content = patch.read_bytes().removeprefix(b"\xef\xbb\xbf")
            if re.search(rb"^@@ .*\r\n", content, re.MULTILINE) and b"\n" not in content.replace(b"\r\n", b""):
                content = content.replace(b"\r\n", b"\n")  # the patch's own lines were converted, not the files'
            tree = self.store.apply(base, content.removesuffix(b"\n") + b"\n")
        except OSError as error:
            raise Blocked(f"{patch} cannot be read: {error.strerror}.") from error
        except GitError as error:
            raise Blocked(
                f"{patch} does not apply to {base[:7]}. It must be a unified diff in UTF-8.\n{error}"
            ) from error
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
        fork = self.store.merge_base(base, head) if head else None
        if head and mode != "change" and not self.store.changes(base, head):
            raise Blocked(f"There is nothing to {mode}: {head[:7]} has the same files as {base[:7]}.")
        origin = Origin(
            path=str(self.path),
            model=self.operator.model,
            model_url=self.operator.model_url,
            makes_branch=mode == "change",
            notices=[] if head else self._unseen_settings(base),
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

    def _unseen_settings(self, commit: str) -> list[str]:
        committed = self.store.files(commit, SETTINGS_PATHS)
        saved = {path: (self.path / path).read_bytes() for path in SETTINGS_PATHS if (self.path / path).is_file()}
        differing = [path for path, content in saved.items() if content.split() != committed.get(path, b"").split()]
        return [f"`{path}` has changes that are not committed, so they were not used." for path in differing]
