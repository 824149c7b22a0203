"""Starts a repository's sandboxes, fills them and runs set-up in them."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO
from urllib.parse import urlsplit

from proofpatch_runner.environment.build import Environment, Manifest, SetupFailed, clear, run_setup, save
from proofpatch_runner.environment.cache import digest, exported
from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.git.objects import Change
from proofpatch_runner.git.store import Store
from proofpatch_runner.locking import cached
from proofpatch_runner.sandbox.backend import ROOT, VENV, Backend, Spec
from proofpatch_runner.sandbox.network.rules import Network
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.settings.repository import Service, Settings
from proofpatch_runner.workspace.files import Workspace

_ASK_THE_IMAGE = "npm config get registry; go env GOPROXY GOSUMDB"


class ReadyWorkspace(Workspace):
    """A workspace with an environment in it."""

    def __init__(self, sandbox: Sandbox, store: Store, commit: str, environment: Environment) -> None:
        super().__init__(sandbox, store, commit, environment.manifest.generated)
        self.environment = environment
        self.made_for: set[Change] = set()
        """The edits that were taken into account when the environment was chosen."""

    def change_environment(self, environment: Environment) -> None:
        clear(self.sandbox, self.environment.manifest)
        if environment.archive:
            self.sandbox.unpack(environment.archive, ROOT)
        self.environment, self._generated = environment, environment.manifest.generated
        self.place(self.edits)  # one may have been in a folder that set-up made
        self.watch()


@dataclass(frozen=True)
class Workshop:
    store: Store
    base: str
    settings: Settings
    recipe: Recipe
    operator: Operator
    backend: Backend
    run_id: str
    on_setup: Callable[[Completed], None]

    @cached_property
    def image_id(self) -> str:
        return self.backend.identify(self.recipe.image)

    @property
    def env(self) -> dict[str, str]:
        return self.recipe.env | self.settings.env

    @cached_property
    def registries(self) -> Network:
        """The package registries and the listed hosts, and nothing else."""
        from proofpatch_runner.sandbox.network.clients import learn_clients, registries_in

        clients, named = learn_clients(os.environ), []
        if not (clients.npmrc and "GOPROXY" in clients.env):
            # This machine lacks a client. The image is the repository's choice, so its own count as listed hosts.
            with Sandbox(self.backend, self._spec({})) as sandbox:
                named = registries_in(sandbox.run(_ASK_THE_IMAGE, 60, network=Network(registries=True)).output)
        return self._network(*(urlsplit(url).netloc for url in named), registries=True)

    @cached_property
    def bare(self) -> Environment:
        """No repository's files have a hand in an empty virtual environment, so all of them share one."""

        def make(out: IO[bytes]) -> None:
            with Sandbox(self.backend, replace(self._spec({}), network=Network())) as sandbox:
                if (step := sandbox.run(f"python3 -m venv {VENV}", timeout=300)).exit_code:
                    raise SetupFailed(step, f"A Python project needs `python3` with `venv` in {self.recipe.image}.")
                save(sandbox, Manifest(), out)

        path = self.operator.home / "cache" / f"venv-{digest(self.image_id)}.tar"
        return Environment(cached(path, make).open("rb") if self.recipe.python else None, Manifest())

    def build(self, tree: str, commands: Sequence[str], start: Environment, out: IO[bytes], public: bool) -> Manifest:
        """Runs the commands that `start` has not had yet, and writes the archive."""
        network = self._network(registries=True, public=True) if public else self.registries
        directory, timeout = self.recipe.directory, self.settings.limits.command_seconds
        with self.open(tree, start, services={}).sandbox as sandbox:

            def run(command: str) -> Completed:
                self.on_setup(step := sandbox.run(command, timeout, directory, network=network))
                return step

            manifest = run_setup(sandbox, start.manifest, commands, run, self.store.entries(tree), directory)
            if self.recipe.warm_up:
                sandbox.run(self.recipe.warm_up, timeout, directory)
            save(sandbox, manifest, out)
        return manifest

    def open(self, tree: str, environment: Environment, services: Mapping[str, Service]) -> ReadyWorkspace:
        archives = exported(self.store, self.base, self.operator)
        with ExitStack() as on_error:
            sandbox = on_error.enter_context(Sandbox(self.backend, self._spec(self.env, services)))
            if environment.archive:
                sandbox.unpack(environment.archive, ROOT)
            for path in archives:
                with path.open("rb") as archive:
                    sandbox.unpack(archive)
            workspace = ReadyWorkspace(sandbox, self.store, self.base, environment)
            workspace.checkout(tree)
            sandbox.await_services()
            on_error.pop_all()
        return workspace

    def _spec(self, env: Mapping[str, str], services: Mapping[str, Service] | None = None) -> Spec:
        operator = self.operator
        lifetime = int(operator.max.minutes * 60 + operator.max.command_seconds)
        return Spec(
            self.recipe.image,
            self.run_id,
            operator.resources,
            self._network(),
            env,
            services or {},
            operator.runtime,
            lifetime,
        )

    def _network(self, *hosts: str, registries: bool = False, public: bool = False) -> Network:
        private = tuple(self.operator.private_hosts.replace(",", " ").split())
        return Network((*self.settings.hosts, *hosts), registries, public, private)
