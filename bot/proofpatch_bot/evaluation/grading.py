"""Finds which hidden tests decide a task, and holds a change against them."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import TypeAdapter

from proofpatch_bot.evaluation.task import Material, digest
from proofpatch_runner.environment.project import Project
from proofpatch_runner.errors import Blocked
from proofpatch_runner.locking import cached
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.paths import is_test_path
from proofpatch_runner.verify.suite import Suite

_LISTED = 20


class Unsound(Blocked):
    """The task's tests cannot tell its fix from no fix."""


@dataclass(frozen=True)
class Key:
    reference: Suite
    turned: list[str]
    """Fail without the reference fix, and pass with it."""
    kept: list[str]
    """Pass both on the base and with the reference fix."""


@dataclass(frozen=True)
class Grade:
    required: int
    passing: int
    failing: list[str]
    """The first few."""

    @property
    def resolved(self) -> bool:
        return self.passing == self.required


@dataclass(frozen=True)
class Grader:
    material: Material
    project: Project
    key: Key

    def grade(self, tree: str) -> Grade:
        """Whatever the change did to tests is put back first. A test that fails gets a second try."""
        material, required = self.material, {*self.key.turned, *self.key.kept}
        graded = material.store.graft(without_tests(material, tree), material.tests)
        failing = required - _passing(Lab(self.project).test("grade", graded), self.key.reference)
        if failing and not failing >= set(self.key.turned):
            failing -= _passing(Lab(self.project).test("grade", graded), self.key.reference)
        return Grade(len(required), len(required - failing), sorted(failing)[:_LISTED])


def grader_for(material: Material, project: Project) -> Grader:
    """Raises Unsound, or Blocked if the task cannot be set up. The key is kept with the environment."""
    made_from = (material.policy(), material.fix, material.tests, material.fail_to_pass, material.pass_to_pass)
    path, adapter = project.cache / "keys" / f"{digest(repr(made_from))}.json", TypeAdapter(Key)
    cached(path, lambda out: out.write(adapter.dump_json(_key(material, Lab(project)))))
    return Grader(material, project, adapter.validate_json(path.read_bytes()))


def without_tests(material: Material, tree: str) -> str:
    """Only what a tree changes outside the tests."""
    changes = material.store.changes(material.base, tree)
    is_source = (path for path, _, _ in changes if not (is_test_path(path) or path in material.tests))
    source = {*is_source, *material.fix}
    return material.store.graft(material.base, {path: new for path, _, new in changes if path in source})


def _key(material: Material, lab: Lab) -> Key:
    store, base = material.store, material.base
    if not (material.fix and material.tests):
        raise Unsound("It has no reference fix, or no tests of its own.")
    baseline, fixed = lab.baseline(), store.graft(base, {**material.fix, **material.tests})
    reference = lab.test("reference", fixed)
    if not reference.passing:
        raise Unsound(f"No test passes with the reference fix: {reference.outcome}.\n\n{reference.completed.output}")
    turned = _passing(reference, reference) - _passing(lab.test("red", store.graft(base, material.tests)), reference)
    steady = _passing(lab.test("reference", fixed), reference) if turned else set()
    turned &= steady
    kept = steady & _passing(baseline, reference)
    if material.fail_to_pass is not None:
        if missing := [name for name in material.fail_to_pass if not _named([name], turned)]:
            raise Unsound(f"These do not go from red to green here: {', '.join(missing[:_LISTED])}")
        turned = _named(material.fail_to_pass, turned)
    if not turned:
        raise Unsound("No test goes from red to green.")
    return Key(reference, sorted(turned), sorted(_named(material.pass_to_pass or kept, kept)))


def _passing(suite: Suite, reference: Suite) -> set[str]:
    """By the ids that they have in the reference run."""
    return {
        id for id, result in suite.counterparts(reference).items() if result.passed and reference.results[id].passed
    }


def _named(names: Iterable[str], ids: Iterable[str]) -> set[str]:
    """A name stands for a test, or for all that are grouped under it."""
    wanted = set(names)
    return {id for id in ids if id in wanted or id.partition(" > ")[0] in wanted}
