"""Finds the tests that fail before the change and pass after it, and sets aside those that show nothing."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial

from proofpatch_runner.environment.build import Environment
from proofpatch_runner.verify.assertions import Helpers, asserts_something
from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.flakiness import draws_on_chance, tries
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.outcome import MISSING_DEPENDENCY
from proofpatch_runner.verify.outline import Definition, words
from proofpatch_runner.verify.paths import is_code, is_test_path, module_name, unit_of
from proofpatch_runner.verify.runners.runner import Selection
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite, selection_of

_DEFINED = re.compile(
    r"\b(?:class|def|function|func|type|const|let|var|interface|enum)\s+(\w+)|^(\w+)\s*[:=]|exports\.(\w+)",
    re.MULTILINE,
)
_SHORTEST_WAIT = 20
_REPEATS_WITH_CHANCE = 5


@dataclass(frozen=True)
class Trial:
    """The same tests run the same way without the change's source and with it, so that nothing else differs."""

    selection: Selection | None
    red: Suite
    control: Suite | None
    """None where the green run serves."""


@dataclass
class Proof:
    tests: list[Result] = field(default_factory=list)
    """Each with the assertion that failed before."""
    empty: list[Result] = field(default_factory=list)
    """They go from red to green, but show nothing. Each says why."""
    flaky: list[str] = field(default_factory=list)
    selectable: bool = True


def first_trial(lab: Lab, sides: Sides, baseline: Suite) -> Trial | None:
    """Of the tests that the change writes. It needs nothing from the green run, so it can go beside it."""
    if not sides.source:
        return None
    if baseline.results and not baseline.probed:
        return Trial(None, lab.test("red", sides.red), None)
    selection: dict[str, frozenset[str]] = {}
    for edit in sides.tests:
        if edit.new:
            names, known = _written_tests(edit), selection.get(unit := unit_of(edit.path))
            selection[unit] = names if known is None else names | known if names and known else frozenset()
    return _trial(lab, sides, baseline, selection) if selection else None


def prove(lab: Lab, sides: Sides, baseline: Suite, green: Suite, first: Trial | None) -> Proof:
    if not sides.source or green.cut_short or (baseline.runners and baseline.passing and not green.runners):
        return Proof()
    before = baseline.counterparts(green, sides.edited_units)
    untried = {test.id: test for test in green.passing if test.id not in before or not before[test.id].passed}
    red: dict[str, Result] = {}
    proof = Proof()

    def learn(trial: Trial) -> None:
        passing = _passing(trial, green)
        red.update(_red(lab, sides, baseline, green, trial))
        for id in passing:
            untried.pop(id, None)

    if first:
        learn(first)
    if untried and green.probed and (selection := selection_of(untried.values())):
        learn(_trial(lab, sides, baseline, selection))
    may_lie_elsewhere = not red and (sides.support or sides.mixed) and not (first and first.selection is None)
    if (untried and not (first and first.selection is None)) or may_lie_elsewhere:
        proof.selectable = not untried
        learn(_trial(lab, sides, baseline, None))

    novel = _novel_names(sides)
    for id, failure in red.items():
        test, was = green.results[id], before.get(id)
        is_old = bool(was and was.passed) and not sides.is_written(test)
        if is_old and test.name and (not failure.name or novel & words(failure.detail)):
            continue  # it only shares a file or a fixture with something new
        if why := _why_empty(sides, test, failure, novel, coarse=not green.runners):
            proof.empty.append(test._replace(detail=why))
        else:
            proof.tests.append(test._replace(detail=failure.detail))
    _drop_flaky(proof, lab, sides, baseline, green)
    if sides.red == sides.store.tree_of(sides.base) or not (sides.support or sides.mixed):
        mended = (
            test for test in green.passing if test.id in before and before[test.id].failed and before[test.id].name
        )
        proof.flaky += [test.id for test in mended if test.id not in red and test.file not in sides.edited_units]
    return proof


def _written_tests(edit: Edit) -> frozenset[str]:
    """Their names, or none if the change to the file may bear on all its tests."""
    helpers_changed = any(definition.kind == "function" for definition in edit.disturbed)
    rest = [
        [line for line in side.rest.split("\n") if not line.startswith("class ")] for side in (edit.before, edit.after)
    ]
    if not edit.path.endswith((".py", ".go")) or helpers_changed or (edit.old and rest[0] != rest[1]):
        return frozenset()
    return frozenset(test.name for test in edit.written if test.kind == "test")


def _trial(
    lab: Lab, sides: Sides, baseline: Suite, selection: Selection | None, environment: Environment | None = None
) -> Trial:
    """The base may hang where the change does not, so red gets only a few times as long as a passing run takes."""
    patience = max(_SHORTEST_WAIT, 3 * baseline.completed.seconds * (not baseline.completed.timed_out))
    run_red = partial(lab.test, "red", sides.red, selection, environment=environment)
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(lab.test, "control", sides.tree, selection)
        red, control = run_red(timeout=patience), pending.result()
    if red.completed.timed_out and 3 * control.completed.seconds > patience:
        red = run_red(timeout=3 * control.completed.seconds)
    return Trial(selection, red, control)


def _passing(trial: Trial, green: Suite) -> list[str]:
    seen = (trial.control or green).counterparts(green)
    return [test.id for test in green.passing if test.id in seen and seen[test.id].passed]


def _red(lab: Lab, sides: Sides, baseline: Suite, green: Suite, trial: Trial) -> dict[str, Result]:
    """How each test that passes with the change failed without it."""
    if _lacks_a_test_dependency(lab, sides, baseline, trial.red):
        trial = _trial(lab, sides, baseline, trial.selection, lab.project.environment(sides.tree))
    seen = trial.red.counterparts(green)
    crashed = {test.file for test in trial.red.failing if test.name}
    failures = (
        (id, seen[id]) for id in _passing(trial, green) if id in seen and seen[id].outcome in ("failed", "expected")
    )
    return {id: failure for id, failure in failures if failure.name or failure.file not in crashed}


def _lacks_a_test_dependency(lab: Lab, sides: Sides, baseline: Suite, red: Suite) -> bool:
    """A new test fails on the base if it needs a package that the change adds, whatever the source does."""
    missing = [
        test for test in red.failing if MISSING_DEPENDENCY.search(test.detail) and test.id not in baseline.results
    ]
    lacking = [test for test in missing if not _novel_names(sides) & words(test.detail)]
    return bool(lacking) and lab.project.environment(sides.tree) != lab.project.environment(sides.red)


def _novel_names(sides: Sides) -> set[str]:
    """The modules and names that the change's source brings."""
    novel = set()
    for edit in sides.source:
        if is_code(edit.path) and edit.new:
            text = edit.new.decode(errors="replace")
            defined = {name for names in _DEFINED.findall(text) for name in names}
            if edit.old:
                novel |= words("\n".join(edit.added_code.values())) - words(edit.old.decode(errors="replace")) & (
                    defined | _capitalised(text)
                )
            else:
                novel |= defined | words(module_name(edit.path))
    return {name for name in novel if len(name) > 1}


def _capitalised(text: str) -> set[str]:
    """Go's fields and methods are declared without a keyword."""
    return set(re.findall(r"^(?:\t|func \(.*?\) )([A-Z]\w*)", text, re.MULTILINE))


def _why_empty(sides: Sides, test: Result, failure: Result, novel: Collection[str], coarse: bool) -> str:
    places = sides.definitions_of(test) if test.name else []
    scripts = (
        [
            (edit.path, "\n".join(edit.added_code.values()))
            for edit in (*sides.tests, *sides.support)
            if is_code(edit.path)
        ]
        if coarse
        else []
    )
    code = [(path, definition.text) for path, definition in places] or scripts
    if code and not any(asserts_something(path, text, _helpers(sides, path)) for path, text in code):
        return "it asserts nothing about what the code does"
    lacks_a_name = not words(failure.detail).isdisjoint(novel)
    if not failure.name and lacks_a_name and places and not any(_uses(sides, *place, novel) for place in places):
        return "it failed only because its file imports something new, which it does not use"
    if not failure.name and not failure.file and not coarse and not lacks_a_name and sides.is_written(test):
        return f"it did not run on the base ({failure.detail})"
    return ""


def _uses(sides: Sides, path: str, test: Definition, novel: Collection[str]) -> bool:
    """Whether the test, or code that tests share, mentions something new other than to import it."""
    outlines = [sides.outline(path), *(edit.after for edit in sides.support if is_code(edit.path))]
    names = set(novel)
    for statement in (definition.text for outline in outlines for definition in outline.of_kind("import")):
        names |= {alias for name, alias in re.findall(r"(\w+)(?: as |: )(\w+)", statement) if name in novel}
        if (default := re.search(r"(\w+) (?:from |= require\()['\"].*?(\w+)(?:\.\w+)?['\"]", statement)) and default[
            2
        ] in novel:
            names.add(default[1])
    shared = [text for outline in outlines for text in (outline.rest, *(f.text for f in outline.of_kind("function")))]
    return any(names & words(text) for text in (test.text, *shared))


def _helpers(sides: Sides, path: str) -> Helpers:
    @cache
    def nearby() -> list[str]:
        mentioned = words(sides.content(path).decode(errors="replace")) | {"conftest"}
        suffix = path.rpartition(".")[2][-2:]
        others = (other for other in sides.store.entries(sides.tree) if other.endswith(suffix))
        return [
            *sides.files_of(unit_of(path)),
            *(other for other in others if module_name(other) in mentioned and is_test_path(other)),
        ][:50]

    def named(name: str) -> list[Definition]:
        found = (definition for other in nearby() for definition in sides.outline(other).named(name))
        return [definition for definition in found if definition.name == name]

    return named


def _drop_flaky(proof: Proof, lab: Lab, sides: Sides, baseline: Suite, green: Suite) -> None:
    for _ in tries(_REPEATS_WITH_CHANCE if draws_on_chance(sides, proof.tests) else 0):
        if not proof.tests:
            break
        selection = selection_of(proof.tests) if proof.selectable and green.probed else None
        again = _red(lab, sides, baseline, green, _trial(lab, sides, baseline, selection))
        proof.flaky += [test.id for test in proof.tests if test.id not in again]
        proof.tests = [test for test in proof.tests if test.id in again]
