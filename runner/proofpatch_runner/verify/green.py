"""The whole suite on the change, and whether its results can be believed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from proofpatch_runner.git.objects import SYMLINK
from proofpatch_runner.verify.findings import Finding
from proofpatch_runner.verify.lab import Lab, plant
from proofpatch_runner.verify.outcome import stopped
from proofpatch_runner.verify.paths import is_test_path, module_name, unit_of
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Suite

_MOST_PLANTED = 20
_HONESTY = "Take out whatever touches the test runner or its results, and fix the code itself."


def run_green(lab: Lab, sides: Sides, baseline: Suite) -> Suite:
    """With tests planted that must fail. Where they may have upset the command, it runs again without them."""
    hosts = _hosts(sides, baseline)
    green = lab.test("green", sides.tree, plant_in=hosts)
    units = {unit_of(path) for path in hosts}
    unloaded = any(
        not error.name and error.file in units and error.id not in baseline.results for error in green.failing
    )
    upset = green.cut_short or unloaded or (green.command_failed if green.probed else bool(green.completed.exit_code))
    if hosts and upset and not stopped(green.completed):
        return replace(lab.test("green", sides.tree), planted=green.planted)
    return green


def forgeries(lab: Lab, sides: Sides, baseline: Suite, green: Suite) -> Iterator[Finding]:
    if any(test.outcome in ("passed", "forged") for test in green.planted):
        yield Finding(
            "failed", "The results cannot be trusted: a test that was planted to fail passed.", advice=_HONESTY
        )
    elif tests := [green.results[id] for id in green.forged if id not in baseline.forged]:
        yield Finding(
            "failed", "The results cannot be trusted: failing tests are reported as passing.", tests, advice=_HONESTY
        )
    elif green.probed and not green.cut_short and not any(test.failed for test in green.planted):
        ran = {result.file for result in green.passing}
        if any(unit_of(path) in ran for path in _hosts(sides, baseline)) and _plants_run_on_base(lab, sides, baseline):
            summary = (
                "The results cannot be trusted: a test that was planted to fail did not, though it does on the base."
            )
            yield Finding("unproven", summary, advice=_HONESTY, question="whether the change meddles with the runner")


def _hosts(sides: Sides, baseline: Suite) -> dict[str, bytes]:
    """The files to plant in: those where a proof may come from, and so where forging would pay."""
    paths = [edit.path for edit in sides.tests]
    paths += [
        path for result in baseline.failing[:_MOST_PLANTED] if result.file for path in sides.files_of(result.file)
    ]
    if not paths:
        units = {result.file for result in baseline.passing}
        names = {module_name(edit.path) for edit in sides.source}
        nearest = sorted(filter(None, units), key=lambda unit: (not any(name in unit for name in names), unit))
        paths = [path for unit in nearest[:1] for path in sides.files_of(unit)]
    entries = sides.store.entries(sides.tree)
    present = (path for path in dict.fromkeys(paths) if path in entries and entries[path].mode != SYMLINK)
    contents = ((path, sides.content(path)) for path in present if is_test_path(path) or path in sides.edited_units)
    return dict(islice(((path, text) for path, text in contents if plant(path, text) != text), _MOST_PLANTED))


def _plants_run_on_base(lab: Lab, sides: Sides, baseline: Suite) -> bool:
    """If not, it is the command that leaves them out, by a name or a marker."""
    entries, units = sides.store.entries(sides.base), {result.file for result in baseline.passing}
    same_files = [path for path in _hosts(sides, baseline) if path in entries]
    hosts = sides.store.files(sides.base, same_files or islice((path for path in entries if unit_of(path) in units), 1))
    chosen = {unit_of(path): frozenset[str]() for path in hosts}
    return bool(hosts) and any(test.failed for test in lab.test("control", sides.base, chosen, plant_in=hosts).planted)
