"""What every source of tasks gives: an issue, a commit to start from, and an answer that stays hidden."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import ValidationError

from proofpatch_bot.inspection.stats import EVALUATION
from proofpatch_runner.environment.project import Project
from proofpatch_runner.git.objects import FILE, Edits, Entry, blob_id
from proofpatch_runner.git.store import Store
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record.runs import new_run_id
from proofpatch_runner.run import project_at
from proofpatch_runner.settings.loading import SETTINGS_PATHS
from proofpatch_runner.settings.operator import Operator

SOURCE_LIMIT = 1024 * 2**20
"""For a file of tasks."""


@dataclass(frozen=True)
class Material:
    """A task as git objects. Sandboxes get `base` and its ancestors, so the rest of the store is hidden."""

    origin: str
    """Tasks of one origin share a store and its caches."""
    store: Store
    base: str
    fix: Edits
    tests: Edits
    settings: bytes | None = None
    """In place of the base's own settings file."""
    fail_to_pass: tuple[str, ...] | None = None
    """By default, every test that the fix turns from red to green."""
    pass_to_pass: tuple[str, ...] | None = None
    """By default, every test that passes both without the fix and with it."""

    @property
    def repository(self) -> str:
        return EVALUATION + self.origin

    def policy(self) -> str:
        if self.settings is None:
            return self.base
        edits = dict.fromkeys(SETTINGS_PATHS) | files(self.store, {SETTINGS_PATHS[0]: self.settings})
        return commit(self.store, self.store.graft(self.base, edits), "Settings", self.base)

    def project(self, operator: Operator) -> Project:
        return project_at(self.store, self.base, self.policy(), operator, f"eval-{new_run_id()}")


@dataclass(frozen=True)
class Task:
    id: str
    issue: str
    version: str
    """Changes whenever the task does, so that an old result is not taken for it."""
    make: Callable[[Operator], Material]
    graded_elsewhere: bool = False
    """It is worth an attempt even where we cannot grade it."""

    @property
    def title(self) -> str:
        return self.issue.strip().partition("\n")[0].strip()[:200]


def store_of(origin: str, operator: Operator) -> Store:
    return store_for(operator.home, EVALUATION + origin)


def files(store: Store, contents: dict[str, bytes]) -> dict[str, Entry | None]:
    store.put(contents.values())
    return {path: Entry(FILE, blob_id(content)) for path, content in contents.items()}


def commit(store: Store, tree: str, message: str, *parents: str) -> str:
    """With a fixed date, so that a task has the same ids every time."""
    return store.commit(tree, parents, f"{message}\n", at=1_577_836_800)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def explain(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))}: {each['msg']}".removeprefix(": ") for each in error.errors()[:5]
    )
