"""Runs the repository's commands on any tree, each time in a fresh sandbox."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from typing import TypeVar

from pydantic import TypeAdapter

from proofpatch_runner.environment.build import Environment, SetupFailed
from proofpatch_runner.environment.project import Project
from proofpatch_runner.git import export
from proofpatch_runner.git.objects import EXECUTABLE, Entry
from proofpatch_runner.locking import cached
from proofpatch_runner.sandbox.backend import REPO, ROOT
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.verify.dividing import commands_of
from proofpatch_runner.verify.evidence import CheckRun
from proofpatch_runner.verify.outcome import stopped
from proofpatch_runner.verify.runners import tap
from proofpatch_runner.verify.runners.runner import PROBES, TEMPORARY, Event, Selection
from proofpatch_runner.verify.runners.table import RUNNERS
from proofpatch_runner.verify.suite import Suite, assemble

T = TypeVar("T")

_ACTIVATE = f"""
for shim in {PROBES}/shims/*; do command -v "${{shim##*/}}" >/dev/null || rm "$shim"; done
export PATH={PROBES}/shims:$PATH
mkdir -p {TEMPORARY} && export TMPDIR=${{TMPDIR:-{TEMPORARY}}}
"""
# These have no probe, so one that runs beside them does not tell of the whole suite.
_ONLY_PRINTS = re.compile(r"(?m)(^|&&|;)\s*((npx|nyc|c8) )?(tap|ava)(\s|$)")


@dataclass(frozen=True)
class Lab:
    """Safe to use from several threads."""

    project: Project
    runs: list[CheckRun] = field(default_factory=list)
    """Every command that ran, for the evidence."""
    planted: str = field(default_factory=lambda: f"x{secrets.token_hex(6)}")
    """Part of the name of each planted test. Code cannot spare what it cannot predict."""
    patience: float | None = None
    """How long the tests may take, if that is less than the settings allow."""

    @property
    def timeout(self) -> float:
        return self.project.settings.limits.command_seconds

    def baseline(self) -> Suite:
        base = self.project.base
        suite = self.remembered(Suite, self._test_command(), lambda: Lab(self.project).test("baseline", base))
        self.runs.append(CheckRun(stage="baseline", outcome=suite.outcome, completed=suite.completed))
        return suite

    def test(
        self,
        stage: str,
        tree: str,
        selection: Selection | None = None,
        *,
        plant_in: Mapping[str, bytes] | None = None,
        timeout: float | None = None,
        environment: Environment | None = None,
    ) -> Suite:
        """A tree that cannot be set up gives a suite in which the whole command failed."""
        try:
            workspace = self.project.open(tree, environment)
        except SetupFailed as failure:
            suite = assemble(failure.step, (), probed=False, planted=self.planted)
        else:
            with workspace:
                self._plant(workspace.sandbox, plant_in or {})
                suite = self._test(
                    workspace.sandbox, selection, min(timeout or self.patience or self.timeout, self.timeout)
                )
        self.runs.append(CheckRun(stage=stage, outcome=suite.outcome, completed=suite.completed))
        return suite

    def remembered(self, kind: type[T], command: str, run: Callable[[], T]) -> T:
        """What a command gives on the base, kept for as long as the environment is."""
        project, adapter = self.project, TypeAdapter(kind)
        made_from = project.environment(project.base).manifest.model_dump_json()
        key = (project.store.tree_of(project.base), made_from, command, self.timeout, _probes())
        lasting = project.cache / "baselines" / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.json"
        # A busy machine may have caused a time-out, so no later run takes it on trust.
        passing = lasting.with_suffix(f".{hashlib.sha256(project.run_id.encode()).hexdigest()[:8]}.json")
        path = cached(passing if passing.exists() else lasting, lambda out: out.write(adapter.dump_json(run())))
        value = adapter.validate_json(path.read_bytes())
        completed = value.completed if isinstance(value, Suite) else value
        if isinstance(completed, Completed) and stopped(completed):
            path.replace(passing)
        return value

    def _test_command(self) -> str:
        build, test = self.project.settings.build, self.project.recipe.test or "true"
        return f"(\n{build}\n) || exit\n{test}" if build else test

    def _test(self, sandbox: Sandbox, selection: Selection | None, timeout: float) -> Suite:
        chosen = None if selection is None else {f"{REPO}/{file}": sorted(names) for file, names in selection.items()}
        activation = "\n".join([_ACTIVATE, *(runner.activate(selection) for runner in RUNNERS)])
        own = {"plan.json": json.dumps({"selection": chosen, "planted": self.planted}), "activate": activation}
        contents = {**_probes(), **{name: text.encode() for name, text in own.items()}}
        folder = PROBES.removeprefix(f"{ROOT}/")
        sandbox.unpack(export.pack({f"{folder}/{name}": Entry(EXECUTABLE, name) for name in contents}, contents), ROOT)
        recipe = self.project.recipe
        completed = sandbox.run(f". {PROBES}/activate; {self._test_command()}", timeout, recipe.directory)
        completed = replace(completed, command=recipe.test or "")
        events = [event for runner in RUNNERS if runner.probes for event in runner.read(sandbox, completed.output)]
        if events:
            printed = list(tap.RUNNER.read(sandbox, completed.output))
            if not (printed and self._runs_an_unprobed_runner(events)):
                return assemble(completed, events, probed=True, planted=self.planted)
            return assemble(completed, [*events, *printed], probed=False, planted=self.planted)
        others = (list(runner.read(sandbox, completed.output)) for runner in RUNNERS if not runner.probes)
        return assemble(completed, next(filter(None, others), []), probed=False, planted=self.planted)

    def _runs_an_unprobed_runner(self, events: Iterable[Event]) -> bool:
        """Going by the base's commands, since any code can print TAP. tape and node's runner print their own."""
        prints_tap = any(event.kind == "began" and event.id in ("tape", "node") for event in events)
        return not prints_tap and bool(_ONLY_PRINTS.search(commands_of(self.project)))

    def _plant(self, sandbox: Sandbox, tests: Mapping[str, bytes]) -> None:
        for number, (path, content) in enumerate(tests.items()):
            sandbox.write(path, plant(path, content, f"{self.planted}{number}"))


def plant(path: str, content: bytes, name: str = "") -> bytes:
    """The file with tests that must fail, or unchanged if no runner knows its kind."""
    text = content.decode(errors="surrogateescape")
    for runner in RUNNERS:
        text = runner.plant(path, text, name)
    return text.encode(errors="surrogateescape")


@cache
def _probes() -> dict[str, bytes]:
    folder = files("proofpatch_runner.verify.runners") / "probes"
    return {place: (folder / name).read_bytes() for runner in RUNNERS for place, name in runner.probes.items()}
