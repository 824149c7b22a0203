"""What a repository's CI workflows, devcontainer, Makefile, justfile and hooks say about how it is run."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from proofpatch_runner.environment.folder import Folder, items, lines, scalar, table
from proofpatch_runner.settings.repository import Service

_WORKFLOWS = r"\.github/workflows/[^/\n]+\.ya?ml"
_DEVCONTAINERS = (".devcontainer/devcontainer.json", ".devcontainer.json")
_JUSTFILES = ("justfile", "Justfile", ".justfile")
_HOOKS = ".pre-commit-config.yaml"
_RUNS_TESTS = re.compile(r"\b(py\.?test|unittest|tox|nox|jest|vitest|mocha|runtests)\b|(?<!^)\s(run )?tests?\b")
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_MOST_JOBS = _MOST_STEPS = 100  # aliases can make a small file endless


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    commands: list[str]
    env: dict[str, Any]


class Automation:
    def __init__(self, project: Folder) -> None:
        self._project, self._root = project, project.at(".")

    @cached_property
    def text(self) -> str:
        """All of it, to tell whether a tool is in use at all."""
        local = self._project.text("Makefile", "tox.ini", "noxfile.py", *_JUSTFILES)
        return f"{self._root.text(*self._workflows, _HOOKS)}\n{local}".strip()

    @cached_property
    def commands(self) -> list[str]:
        """Every simple command of the workflows, the Makefile and the justfile."""
        recipes = _recipe_lines(self._project.text("Makefile"), r"\t") + _recipe_lines(self._justfile, r"[ \t]+")
        return [command for job in self._jobs for command in job.commands] + recipes

    @cached_property
    def test_recipe(self) -> list[str]:
        """The commands of `make test` or `just test`."""
        text = f"{self._project.text('Makefile')}\n{self._justfile}"
        bodies = re.findall(r"(?m)^@?tests?(?: [^:\n]*)?:(?!=).*((?:\n[ \t].*)+)", text)
        return _recipe_lines("".join(bodies), r"[ \t]+")

    @property
    def test_commands(self) -> list[str]:
        """What runs before and in the tests."""
        hooks = [self._devcontainer.get(f"{when}Command") for when in ("onCreate", "updateContent", "postCreate")]
        ready = simple_commands([line for hook in hooks if isinstance(hook, str) for line in lines(hook)])
        return self._test_job.commands or ready

    @cached_property
    def hooks(self) -> dict[str, str]:
        """Each pre-commit hook, with its source as `repository@revision`."""
        return {
            scalar(table(hook).get("id")): f"{scalar(source.get('repo'))}@{scalar(source.get('rev'))}"
            for source in items(self._root.yaml(_HOOKS).get("repos"))[:_MOST_JOBS]
            for hook in items(table(source).get("hooks"))[:_MOST_STEPS]
        }

    @property
    def image(self) -> str | None:
        container = self._test_job.settings.get("container")
        images = (table(container).get("image", container), self._devcontainer.get("image"))
        return next(filter(_is_literal, images), None)

    @cached_property
    def services(self) -> dict[str, Service]:
        """Those that the job finds at localhost, on the server's own port."""
        services = {}
        for name, service in table(self._test_job.settings, "services").items():
            ports = [
                re.fullmatch(r"([1-9]\d{1,3}|[1-5]\d{4}):\1(/tcp)?", port)
                for port in lines(table(service).get("ports"))
            ]
            if ports and ports[0] and _is_literal(service.get("image")):
                env = literal_variables(table(service, "env"))
                services[name] = Service(image=service["image"], port=int(ports[0][1]), env=env)
        return services

    @property
    def env(self) -> dict[str, str]:
        """A job's variables matter where they tell the tests how to reach its services."""
        return literal_variables(self._test_job.env) if self.services else {}

    @property
    def _justfile(self) -> str:
        return re.sub(r"\{\{.*?\}\}(?!\})", "", self._project.text(*_JUSTFILES))

    @cached_property
    def _workflows(self) -> list[str]:
        return sorted(self._root.matching(_WORKFLOWS), key=lambda path: not re.search(r"/(tests?|ci|main)\.", path))

    @cached_property
    def _jobs(self) -> list[Job]:
        self._root.texts(self._workflows)
        return [job for path in self._workflows for job in _jobs(self._root.yaml(path), self._project.path)]

    @cached_property
    def _test_job(self) -> Job:
        def runs_tests(job: Job) -> bool:
            on_linux = not re.search("windows|macos", scalar(job.settings.get("runs-on")), re.IGNORECASE)
            return on_linux and any(_RUNS_TESTS.search(line) and "install" not in line for line in job.commands)

        return next(filter(runs_tests, self._jobs), Job({}, [], {}))

    @cached_property
    def _devcontainer(self) -> dict[str, Any]:
        return next(filter(None, map(self._root.json, _DEVCONTAINERS)), {})


def simple_commands(script: list[str]) -> list[str]:
    return [part.removeprefix("then ") for line in script for part in re.split(r"\s*(?:&&|;\s|\|\|)\s*", line) if part]


def words(command: str) -> list[str]:
    try:
        return shlex.split(command, comments=True)
    except ValueError:
        return []


def literal_variables(env: dict[str, Any]) -> dict[str, str]:
    wanted = {name: value for name, value in env.items() if _VARIABLE.fullmatch(name) and name not in ("PATH", "HOME")}
    return {name: value for name, value in wanted.items() if _is_literal(value)}


def _recipe_lines(text: str, indent: str) -> list[str]:
    found = re.findall(rf"(?m)^{indent}[@-]?(.+)", text.replace("\\\n", " "))
    return simple_commands([line.strip() for line in found])


def _jobs(workflow: dict[str, Any], directory: str) -> Iterator[Job]:
    for job in map(table, list(table(workflow, "jobs").values())[:_MOST_JOBS]):
        usual = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        commands, env = [], table(workflow, "env") | table(job, "env")
        for step in map(table, items(job.get("steps"))[:_MOST_STEPS]):
            folder = scalar((usual | step).get("working-directory")).removeprefix("./").rstrip("/") or "."
            script = simple_commands(lines(scalar(step.get("run"))))
            if folder == directory or f"cd {directory}" in script:
                commands += script
                env |= table(step, "env") if any(map(_RUNS_TESTS.search, script)) else {}
        yield Job(job, commands, env)


def _is_literal(value: object) -> bool:
    return isinstance(value, str) and bool(value) and not set(value) & set("${\0")
