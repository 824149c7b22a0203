"""A change divided into its source and its tests, and the trees that mix the two with the base."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from proofpatch_runner.git.command import GitError
from proofpatch_runner.git.objects import FILE, Entry, blob_id
from proofpatch_runner.git.store import Store
from proofpatch_runner.verify import harness
from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.outline import Definition, Outline, outline, words
from proofpatch_runner.verify.paths import (
    is_code,
    is_test_path,
    unit_of,
)
from proofpatch_runner.verify.suite import Result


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

    @cached_property
    def moved(self) -> Collection[str]:
        """The names of the tests that are now in another file or class, word for word."""
        gone = {(old.name, old.own_text) for old in self._old_tests}
        return {new.name for edit in self.tests for new in edit.written if (new.name, new.own_text) in gone}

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

    def code_of(self, result: Result) -> str:
        """A test as it is or as it was, with the functions beside it that it calls."""
        outlines = [self.outline(path) for path in self.files_of(result.file)]
        outlines += [edit.before for edit in self.tests if unit_of(edit.path) == result.file]
        own = "\n".join(test.text for each in outlines for test in each.named(result.name)) if result.name else ""
        return "\n".join(
            [own, *(found.text for word in words(own) for each in outlines for found in each.callables(word))]
        )

    def exercises_the_change(self, result: Result) -> bool:
        """Whether a test calls a function that the change edits."""
        return not self.edited_functions.isdisjoint(re.findall(r"(\w+)\s*[(,)]", self.code_of(result)))

    def is_written(self, result: Result) -> bool:
        """Whether the change adds or alters this test."""
        written = self._written
        return result.file in self.edited_units and any(
            (path, test.lines) in written for path, test in self.definitions_of(result)
        )

    def rewordings(self, result: Result) -> list[tuple[str, str]]:
        """The text of an old test that the change moves or alters, as it was and as it is."""
        earlier = [old for old in self._old_tests if old.name == result.name]
        return [(old.own_text, new.own_text) for old in earlier for _, new in self.definitions_of(result)]

    def removes(self, result: Result) -> bool:
        """Whether the change removes or alters this old test's definition."""
        return (result.file, result.name) in self._disturbed

    @cached_property
    def _edits(self) -> Mapping[str, Edit]:
        return {edit.path: edit for edit in (*self.source, *self.tests, *self.support)}

    @cached_property
    def _old_tests(self) -> list[Definition]:
        return [old for edit in self.tests for old in edit.disturbed if old.kind == "test"]

    @cached_property
    def edited_functions(self) -> set[str]:
        edited = (found for edit in self.source if is_code(edit.path) for found in (*edit.disturbed, *edit.written))
        return {found.scope.rpartition(".")[2] if found.name.startswith("__") else found.name for found in edited}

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


def mentioning(store: Store, tree: str, names: Iterable[str]) -> list[str]:
    """The files that hold one of the names."""
    patterns = "".join(f"{name}\n" for name in names if name).encode(errors="replace")
    try:
        found = store.git("grep", "-lzIwF", "-f", "-", tree, stdin=patterns) if patterns else b""
    except GitError:  # none does
        return []
    return [name.partition(":")[2] for name in found.decode(errors="replace").split("\0")[:-1]]


def known_only_to_tests(store: Store, tree: str, names: Mapping[str, str]) -> set[str]:
    """Of paths, each with the name that code would use for it, those that tests name and no other code does."""
    holders = [path for path in mentioning(store, tree, names.values()) if is_code(path) and path not in names]
    contents = store.files(tree, holders)
    by_tests = b"\n".join(content for path, content in contents.items() if is_test_path(path))
    by_others = b"\n".join(content for path, content in contents.items() if not is_test_path(path))
    encoded = {path: name.encode(errors="replace") for path, name in names.items()}
    return {path for path, name in encoded.items() if name in by_tests and name not in by_others}
