"""A repository at one commit, from which any number of ready sandboxes can be opened."""

import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import IO

from proofpatch_runner.environment.build import Environment, Manifest, SetupFailed
from proofpatch_runner.environment.cache import digest, explaining_full_disk, shared_environment
from proofpatch_runner.environment.detect import recipe_for
from proofpatch_runner.environment.ecosystems.table import is_manifest
from proofpatch_runner.environment.folder import Folder
from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.environment.workshop import ReadyWorkspace, Workshop
from proofpatch_runner.git.objects import Change, changes_of
from proofpatch_runner.git.store import Store
from proofpatch_runner.sandbox.backend import Backend
from proofpatch_runner.sandbox.network.rules import Network
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.settings.repository import Settings

_PRIVATE_ENVIRONMENTS = 6


@dataclass
class _Built:
    """What one Project has made. An environment that a change has influenced is kept here only, and ends with it."""

    lock: RLock = field(default_factory=RLock)
    base: Environment | SetupFailed | None = None
    private: deque[Environment] = field(default_factory=lambda: deque(maxlen=_PRIVATE_ENVIRONMENTS))
    failures: dict[str, SetupFailed] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """Safe to use from several threads."""

    store: Store
    base: str
    settings: Settings
    recipe: Recipe
    operator: Operator
    backend: Backend
    run_id: str
    on_setup: Callable[[Completed], None] = lambda _: None
    trusted: bool = True
    """Whether the base and the recipe are the default branch's. If not, set-up is treated like a change's."""
    _built: _Built = field(default_factory=_Built, init=False, repr=False, compare=False)

    @cached_property
    def cache(self) -> Path:
        """A folder for what can be rebuilt, private to this repository and this way of setting it up."""
        return self._shelf(self.recipe.setup, self.recipe.services)

    @property
    def registries(self) -> Network:
        """For `Sandbox.run`: the package registries and the listed hosts, for that one command."""
        return self._workshop.registries

    def open(self, tree: str | None = None, environment: Environment | None = None) -> ReadyWorkspace:
        """A fresh sandbox holding a tree, by default the base, and the environment that belongs to it."""
        tree = tree or self.base
        environment = environment or self.environment(tree)
        # Services that only a workflow asks for are a guess, and no reason to refuse a machine without Docker.
        services = self.recipe.services if self.settings.services or self.backend.name == "docker" else {}
        with explaining_full_disk(self.operator):
            workspace = self._workshop.open(tree, environment, services)
        workspace.made_for = self._bearing_on(workspace)
        return workspace

    def refresh(self, workspace: ReadyWorkspace) -> bool:
        """Give an open sandbox the environment of its files as last scanned, if that is another. Raises SetupFailed."""
        if (changes := self._bearing_on(workspace)) == workspace.made_for:
            return False
        workspace.made_for = changes  # a failure is not repeated until these files change again
        if (environment := self.environment(self.store.graft(self.base, workspace.edits))) is workspace.environment:
            return False
        workspace.change_environment(environment)
        workspace.made_for = self._bearing_on(workspace)
        return True

    def environment(self, tree: str) -> Environment:
        """Built on first use, and again for a tree that differs in what set-up reads. Raises SetupFailed."""
        changes = [] if tree == self.base else self.store.changes(self.base, tree)
        with self._built.lock, explaining_full_disk(self.operator):
            base = self._base_environment()
            if isinstance(base, SetupFailed):
                if not changes:
                    raise base
                return self._private(tree, self._recipe_after(changes).setup, lambda: self._workshop.bare)
            recipe = self._recipe_after(changes)
            commands = recipe.setup if base.manifest.commands == self.recipe.setup else recipe.fallback or recipe.setup
            if commands == base.manifest.commands and not any(map(base.manifest.depends_on, changes)):
                return base
            kept = commands[: base.manifest.steps_to_keep(commands, changes)]
            return self._private(tree, commands, lambda: self._of_base(kept) if kept else self._workshop.bare)

    def _base_environment(self) -> Environment | SetupFailed:
        if not self._built.base:
            try:
                self._built.base = self._of_base(self.recipe.setup, self.recipe.fallback if self.trusted else ())
            except SetupFailed as failure:
                self._built.base = failure
        return self._built.base

    def _of_base(self, commands: tuple[str, ...], fallback: tuple[str, ...] = ()) -> Environment:
        workshop = self._workshop
        if not (commands or self.recipe.warm_up):
            return workshop.bare
        if not self.trusted:
            return self._private(self.base, commands, lambda: workshop.bare)

        def build(out: IO[bytes]) -> Manifest:
            try:
                return workshop.build(self.base, commands, workshop.bare, out, public=True)
            except SetupFailed as failure:
                if fallback:
                    with suppress(SetupFailed):
                        return workshop.build(self.base, fallback, workshop.bare, out, public=True)
                raise failure

        return shared_environment(self._shelf(commands), self.store.entries(self.base), build)

    def _private(self, tree: str, commands: tuple[str, ...], start: Callable[[], Environment]) -> Environment:
        """Set-up can lie about what it read, so what a change has built must never serve a later run."""
        built, entries = self._built, self.store.entries(tree)
        for environment in built.private:
            if environment.manifest.commands == commands and environment.manifest.serves(entries):
                return environment
        if failure := built.failures.get(tree):
            raise failure
        with ExitStack() as on_error:
            archive = on_error.enter_context(tempfile.TemporaryFile(dir=self.store.path.parent))
            try:
                manifest = self._workshop.build(tree, commands, start(), archive, public=False)
            except SetupFailed as failure:
                built.failures[tree] = failure
                raise
            on_error.pop_all()
        built.private.appendleft(environment := Environment(archive, manifest))
        return environment

    def _recipe_after(self, changes: Sequence[Change]) -> Recipe:
        """A detected set-up follows the change's manifests, and nothing else of it."""
        manifests = {path: new for path, _, new in changes if is_manifest(path)}
        if not manifests or self.settings.setup is not None:
            return self.recipe
        settings = self.settings.model_copy(update={"directory": self.recipe.directory})
        entries = self.store.entries(self.base)
        if recipe_for(Folder(self.store, entries), settings).setup != self.recipe.setup:
            return self.recipe  # someone chose it
        changed = {path: entry for path, entry in {**entries, **manifests}.items() if entry}
        return recipe_for(Folder(self.store, changed), settings)

    def _bearing_on(self, workspace: ReadyWorkspace) -> set[Change]:
        changes = changes_of(workspace.edits, self.store.entries(self.base)) if workspace.edits else []
        depends_on = workspace.environment.manifest.depends_on
        return {change for change in changes if is_manifest(change.path) or depends_on(change)}

    def _shelf(self, *key: object) -> Path:
        made_with = self._workshop.image_id, self._workshop.env, self.recipe.directory, self.recipe.python
        return self.store.path.parent / "environments" / digest(*made_with, *key)

    @cached_property
    def _workshop(self) -> Workshop:
        return Workshop(
            self.store, self.base, self.settings, self.recipe, self.operator, self.backend, self.run_id, self.on_setup
        )
