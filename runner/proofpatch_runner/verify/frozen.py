"""The old tests, untouched, on the change's source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.grammar import family_of
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.paths import is_code, is_test_path, module_name, unit_of
from proofpatch_runner.verify.sides import Sides, known_only_to_tests, mentioning
from proofpatch_runner.verify.suite import Suite

# Test code that changes something for the tests of other files.
_REACHES_OUT = re.compile(
    r"""^\s*(?!self\.|this\.|t\.)\w+(\.\w+|\[.+\])+\s*=(?!=) | (?<![\w.])(setattr|exec|eval|open)\( | \.(start|update)\(
      | pytest_plugins | sys\.(modules|path) | Object\.(assign|defineProperty) | \.write_?(text|bytes|File)
      | ^(?!(it|test|describe|tape|suite|context)\b)[\w.]+\( | \b(stub|spyOn|vars|globals)\( | \b[A-Z_]{3,}\.\w+\(
    """,
    re.VERBOSE,
)
_ASSERTING = re.compile(r"\bassert\w*\b|\bexpect\(|\bt\.(Error|Fatal|Fail)")
_LIKE_A_HELPER = re.compile(r"(?i)assert|expect|check|verify|ensure|must|should|helper|support|testing")


@dataclass(frozen=True)
class Frozen:
    tree: str
    suite: Suite
    files: frozenset[str] | None = None
    """Those that ran, if not all did."""


def run_frozen(lab: Lab, sides: Sides, baseline: Suite) -> Frozen | None:
    """Only as much of the suite as the change's tests can have affected. None if that is nothing."""
    files = _affected(sides, baseline)
    if not baseline.results or files == frozenset():
        return None
    if files is None or not baseline.probed:
        return run_whole(lab, sides.frozen)
    return Frozen(sides.frozen, lab.test("frozen", sides.frozen, dict.fromkeys(files, frozenset())), files)


def run_whole(lab: Lab, tree: str) -> Frozen:
    return Frozen(tree, lab.test("frozen", tree))


def run_with_old_helpers(lab: Lab, sides: Sides) -> Frozen | None:
    """Assertions and expected values that are kept among the source can be bent like any others, so they go back."""
    restored = {edit.path: text for edit in sides.source if (text := _with_old_helpers(edit)) != edit.new}
    code = {edit.path: edit for edit in sides.source if is_code(edit.path)}
    values = {path: module_name(path) for path, edit in code.items() if _holds_only_values(edit)}
    if len(values) < len(code):
        restored |= {path: code[path].old for path in known_only_to_tests(sides.store, sides.tree, values)}
    return run_whole(lab, sides.graft(sides.frozen, restored)) if restored else None


def _affected(sides: Sides, baseline: Suite) -> frozenset[str] | None:
    if sides.mixed or not all(map(_is_new_data, sides.support)):
        return None
    shares_a_process = (edit for edit in sides.tests if not edit.path.endswith(".go"))
    if any(_REACHES_OUT.search(line) for edit in shares_a_process for line in edit.added_code.values()):
        return None
    touched = [edit for edit in sides.tests if not _only_adds_tests(edit)]
    if not touched:
        return frozenset()
    if not baseline.probed:
        return None
    units = {result.file for result in baseline.results.values()}
    modules = (module_name(edit.path) for edit in touched if not edit.path.endswith(".go"))
    importers = mentioning(sides.store, sides.base, modules)
    if any(is_test_path(path) and is_code(path) and unit_of(path) not in units for path in importers):
        return None
    return frozenset(unit_of(path) for path in (*(edit.path for edit in touched), *importers)) & units


def _is_new_data(edit: Edit) -> bool:
    is_data = not is_code(edit.path) and is_test_path(edit.path) and not re.search(r"\.(ini|toml|cfg|opts)$", edit.path)
    return not edit.change.old and (is_data or not edit.new.strip())


def _only_adds_tests(edit: Edit) -> bool:
    changed = {definition.kind for definition in (*edit.written, *edit.disturbed)}
    keeps_tests = not any(definition.kind == "test" for definition in edit.disturbed)
    if edit.path.endswith(".go"):  # a package's files are all one, but an import can hide nothing
        rest = [re.sub(r"(?m)^\s*(package |//).*\n?", "", side.rest).strip() for side in (edit.before, edit.after)]
        assigns = any(re.search(r"^\s*\S+ = ", line) for line in edit.added_code.values())
        return keeps_tests and changed <= {"test", "import"} and rest[0] == rest[1] and not assigns
    return not edit.old or (keeps_tests and changed == {"test"} and edit.before.rest == edit.after.rest)


def _holds_only_values(edit: Edit) -> bool:
    has_outline = family_of(edit.path) in ("python", "javascript")
    return has_outline and bool(edit.old) and not edit.before.definitions and not edit.after.definitions


def _with_old_helpers(edit: Edit) -> bytes:
    if not is_code(edit.path) or not _ASSERTING.search(edit.old.decode(errors="replace")):
        return edit.new
    helpers = {
        old.key: old
        for old in edit.disturbed
        if old.kind == "function" and _ASSERTING.search(old.text) and _LIKE_A_HELPER.search(f"{edit.path} {old.name}")
    }
    return _spliced(edit.new, ((new.lines, helpers[new.key].text) for new in edit.written if new.key in helpers))


def _spliced(content: bytes, replacements: Iterable[tuple[tuple[int, int], str]]) -> bytes:
    lines = content.split(b"\n")
    for (first, last), text in sorted(replacements, reverse=True):
        lines[first - 1 : last] = [text.encode()]
    return b"\n".join(lines)
