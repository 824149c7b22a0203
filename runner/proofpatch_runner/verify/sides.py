"""Divides a change into its source and its tests, and builds the trees that mix the two with the base."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from proofpatch_runner.environment.project import Project
from proofpatch_runner.git.command import GitError
from proofpatch_runner.git.objects import FILE, Entry, blob_id
from proofpatch_runner.git.store import Store
from proofpatch_runner.verify import harness
from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.grammar import family_of
from proofpatch_runner.verify.outline import Definition, Outline, outline
from proofpatch_runner.verify.paths import (
    ambiguous_folder,
    is_code,
    is_prose,
    is_test_file,
    is_test_path,
    unit_of,
)
from proofpatch_runner.verify.suite import Result, Suite


@dataclass(frozen=True)
class Sides:
    store: Store
    base: str
    tree: str
    source: Sequence[Edit]
    tests: Sequence[Edit]
    """Files that hold tests."""
    support: Sequence[Edit]
    """Their helpers, data and settings."""
    mixed: Sequence[Edit]
    """Source files whose settings for tests changed."""

    @cached_property
    def red(self) -> str:
        """The base's source with the change's tests."""
        settings = {edit.path: harness.with_test_settings(edit.path, edit.old, edit.new) for edit in self.mixed}
        tests = {edit.path: edit.change.new for edit in (*self.tests, *self.support)}
        return self.graft(self.base, settings, tests)

    @cached_property
    def frozen(self) -> str:
        """The change's source with the base's tests."""
        settings = {edit.path: harness.with_test_settings(edit.path, edit.new, edit.old) for edit in self.mixed}
        tests = {edit.path: edit.change.old for edit in (*self.tests, *self.support)}
        return self.graft(self.tree, settings, tests)

    @cached_property
    def edited_units(self) -> Collection[str]:
        return {unit_of(edit.path) for edit in self.tests}

    def graft(self, tree: str, contents: Mapping[str, bytes], entries: Mapping[str, Entry | None] | None = None) -> str:
        """The tree with other contents in some of its files."""
        self.store.put(contents.values())
        present = self.store.entries(tree) if contents else {}
        modes = {path: present[path].mode if path in present else FILE for path in contents}
        edits = {**(entries or {}), **{path: Entry(modes[path], blob_id(text)) for path, text in contents.items()}}
        return self.store.graft(tree, edits) if edits else self.store.tree_of(tree)

    def files_of(self, unit: str) -> list[str]:
        """The files in which the tests of a result's `file` may be written."""
        if not unit:
            return [edit.path for edit in self.tests if edit.new]
        return [unit] if unit in self.store.entries(self.tree) else self._go_packages.get(unit, [])

    def content(self, path: str) -> bytes:
        if path not in self._contents:
            self._contents[path] = self.store.files(self.tree, [path]).get(path, b"")
        return self._contents[path]

    def outline(self, path: str) -> Outline:
        if path not in self._outlines:
            edit = self._edits.get(path)
            self._outlines[path] = edit.after if edit else outline(path, self.content(path))
        return self._outlines[path]

    def definitions_of(self, result: Result) -> list[tuple[str, Definition]]:
        """Where a test is written in the changed tree."""
        found = [(path, test) for path in self.files_of(result.file) for test in self.outline(path).named(result.name)]
        return [(path, test) for path, test in found if test.scope.rpartition(".")[2] in result.id] or found

    def is_written(self, result: Result) -> bool:
        """Whether the change adds or alters this test."""
        written = self._written
        return result.file in self.edited_units and any(
            (path, test.lines) in written for path, test in self.definitions_of(result)
        )

    def removes(self, result: Result) -> bool:
        """Whether the change removes or alters this old test's definition."""
        return (result.file, result.name) in self._disturbed

    def mentioning(self, words: Iterable[str]) -> list[str]:
        """The base's files that hold one of the words."""
        patterns = "".join(f"{word}\n" for word in words if word).encode(errors="replace")
        try:
            found = self.store.git("grep", "-lzIwF", "-f", "-", self.base, stdin=patterns) if patterns else b""
        except GitError:  # none does
            return []
        return [name.partition(":")[2] for name in found.decode(errors="replace").split("\0")[:-1]]

    @cached_property
    def _edits(self) -> Mapping[str, Edit]:
        return {edit.path: edit for edit in (*self.source, *self.tests, *self.support)}

    @cached_property
    def _written(self) -> Collection[tuple[str, tuple[int, int]]]:
        return {(edit.path, definition.lines) for edit in self.tests for definition in edit.written}

    @cached_property
    def _disturbed(self) -> Collection[tuple[str, str]]:
        return {(unit_of(edit.path), definition.name) for edit in self.tests for definition in edit.disturbed}

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        return {path: edit.new for path, edit in self._edits.items()}

    @cached_property
    def _outlines(self) -> dict[str, Outline]:
        return {}

    @cached_property
    def _go_packages(self) -> Mapping[str, list[str]]:
        packages = defaultdict(list)
        for path in self.store.entries(self.tree):
            if path.endswith("_test.go"):
                packages[unit_of(path)].append(path)
        return packages


def divide(project: Project, tree: str, baseline: Suite | None) -> Sides:
    store = project.store
    changes = store.changes(project.base, tree)
    blobs = store.blobs(
        entry.oid for change in changes for entry in change[1:] if isinstance(entry, Entry) and entry.is_blob
    )
    edits = [
        Edit(change, *(blobs.get(entry.oid, b"") if entry else b"" for entry in (change.old, change.new)))
        for change in changes
    ]
    reported = {result.file for result in baseline.results.values()} if baseline else set()
    folders = (
        {ambiguous_folder(path) for path in store.entries(tree) if is_test_file(path)}
        if any(ambiguous_folder(edit.path) for edit in edits)
        else set()
    )
    commands = _commands(project)
    directory = f"{project.recipe.directory}/"

    source, tests, support = list[Edit](), list[Edit](), list[Edit]()
    for edit in edits:
        among_tests = is_test_path(edit.path) or ambiguous_folder(edit.path) in folders - {None}
        if _holds_tests(edit, among_tests, edit.path in reported):
            tests.append(edit)
        elif (among_tests and not _only_named_like_a_test(edit)) or harness.is_harness(
            edit.path.removeprefix(directory), commands
        ):
            support.append(edit)
        else:
            source.append(edit)
    fixtures = _data_for_tests(source, tests)
    source = [edit for edit in source if edit.path not in fixtures]
    mixed = [
        edit
        for edit in source
        if harness.is_mixed(edit.path) and harness.with_test_settings(edit.path, edit.new, edit.old) != edit.new
    ]
    return Sides(store, project.base, tree, source, tests, [*support, *fixtures.values()], mixed)


def _holds_tests(edit: Edit, among_tests: bool, reported: bool) -> bool:
    """Source files have results too, from doctests and lint plug-ins."""
    if not is_code(edit.path):
        return reported and not harness.is_mixed(edit.path)
    if family_of(edit.path) not in ("python", "javascript", "go"):
        return is_test_file(edit.path)
    if edit.path.endswith(".go") or not (among_tests or reported):
        return edit.path.endswith("_test.go")
    has_tests = bool(edit.before.of_kind("test") or edit.after.of_kind("test"))
    return (has_tests and (reported or is_test_file(edit.path) or not edit.path.endswith(".py"))) or (
        reported and is_test_file(edit.path)
    )


def _only_named_like_a_test(edit: Edit) -> bool:
    """Such as ab_test.py in a statistics package."""
    by_name_alone = is_test_file(edit.path) and not is_test_path(f"{edit.path.rpartition('/')[0]}/_".lstrip("/"))
    return (
        by_name_alone
        and edit.path.endswith(".py")
        and not re.search(rb"assert|exit|pytest|unittest|mock", edit.old + edit.new)
    )


def _data_for_tests(source: Sequence[Edit], tests: Sequence[Edit]) -> dict[str, Edit]:
    """Data outside the test folders that the tests name and the changed code does not."""
    code = b"\n".join(edit.new for edit in source if is_code(edit.path))
    in_tests = b"\n".join(edit.new for edit in tests) if code else b""
    data = (edit for edit in source if not (is_code(edit.path) or is_prose(edit.path) or harness.is_mixed(edit.path)))
    names = ((edit, edit.path.rpartition("/")[2].encode(errors="replace")) for edit in data)
    return {edit.path: edit for edit, name in names if name in in_tests and name not in code}


def _commands(project: Project) -> str:
    command, folder = project.recipe.test or "", f"{project.recipe.directory}/".removeprefix("./")
    files = project.store.files(project.base, [f"{folder}package.json", f"{folder}Makefile"])
    scripts = harness.scripts_in(files.get(f"{folder}package.json", b"")) if re.search(r"npm|yarn", command) else ""
    target = re.search(rb"(?m)^(?:test|check)\w*:.*\n((?:\t.*\n?)+)", files.get(f"{folder}Makefile", b""))
    return "\n".join([command, scripts, target[1].decode(errors="replace") if target and "make" in command else ""])
