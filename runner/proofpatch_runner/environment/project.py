"""A repository at one commit, from which any number of ready sandboxes can be opened."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from proofpatch_runner.environment.build import Environment, Manifest, SetupFailed, run_setup, save
from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.git import export
from proofpatch_runner.git.store import Store
from proofpatch_runner.locking import cached, locked
from proofpatch_runner.sandbox.backend import ROOT, VENV, Backend, Spec
from proofpatch_runner.sandbox.network.rules import Network
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.settings.repository import Settings
from proofpatch_runner.workspace.files import Workspace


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

    @cached_property
    def cache(self) -> Path:
        """A folder for what can be rebuilt, private to this repository and this way of setting it up."""
        setup = self.recipe.model_dump(include={"directory", "python", "setup"})
        return self.store.path.parent / "environments" / _digest(self._image_id, setup, self.settings.env)

    def open(self, tree: str | None = None, environment: Environment | None = None) -> Workspace:
        """A fresh sandbox holding a tree, by default the base, and the environment that belongs to it."""
        tree = tree or self.base
        environment = environment or self.environment(tree)
        with _closed_on_error(self._start(Network(hosts=self.settings.hosts))) as sandbox:
            return self._fill(sandbox, tree, environment)

    def environment(self, tree: str) -> Environment:
        """Built on first use, and again for a tree that differs in what set-up reads. Raises SetupFailed."""
        if not self.recipe.setup:
            return self._bare_environment()
        entries = self.store.entries(tree)
        with locked(self.cache):
            for path in self.cache.glob("*.environment"):
                manifest = Manifest.model_validate_json(path.read_bytes())
                if manifest.serves(entries) and (archive := path.with_suffix(".tar")).exists():
                    archive.touch()
                    return Environment(archive, manifest)
            return self._build(tree)

    def _build(self, tree: str) -> Environment:
        bare = self._bare_environment()
        with self._start(Network(self.settings.hosts, registries=True, public=tree == self.base)) as sandbox:
            self._fill(sandbox, tree, bare)
            timeout = self.settings.limits.command_seconds
            manifest = run_setup(sandbox, self.recipe, self.store.entries(tree), timeout, self.on_setup)
            archive = cached(self.cache / f"{manifest.fingerprint}.tar", partial(save, sandbox, manifest))
        cached(archive.with_suffix(".environment"), lambda out: out.write(manifest.model_dump_json().encode()))
        return Environment(archive, manifest)

    def _bare_environment(self) -> Environment:
        """No repository has a hand in an empty virtual environment, so all of them share one."""

        def make(out: IO[bytes]) -> None:
            with Sandbox(self.backend, Spec(self.recipe.image, self.run_id, self.operator.resources)) as sandbox:
                if (step := sandbox.run(f"python3 -m venv {VENV}", timeout=300)).exit_code:
                    raise SetupFailed(step)
                save(sandbox, Manifest(), out)

        path = self.operator.home / "cache" / f"venv-{_digest(self._image_id)}.tar"
        return Environment(cached(path, make) if self.recipe.python else None, Manifest())

    def _fill(self, sandbox: Sandbox, tree: str, environment: Environment) -> Workspace:
        if environment.archive:
            with environment.archive.open("rb") as archive:
                sandbox.unpack(archive, ROOT)
        for part, write in (("files", export.write_files), ("history", export.write_history)):
            path = self.store.path.parent / "exports" / f"{self.base}-{part}.tar"
            with cached(path, partial(write, self.store, self.base)).open("rb") as archive:
                sandbox.unpack(archive)
        workspace = Workspace(sandbox, self.store, self.base, environment.manifest.generated)
        workspace.checkout(tree)
        return workspace

    def _start(self, network: Network) -> Sandbox:
        spec = Spec(self.recipe.image, self.run_id, self.operator.resources, network, self.settings.env)
        return Sandbox(self.backend, spec)

    @cached_property
    def _image_id(self) -> str:
        return self.backend.identify(self.recipe.image)


@contextmanager
def _closed_on_error(sandbox: Sandbox) -> Iterator[Sandbox]:
    try:
        yield sandbox
    except BaseException:
        sandbox.close()
        raise


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
