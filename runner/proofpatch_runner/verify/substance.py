"""Whether a test that goes from red to green does so for a reason that says something about the change."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import starmap, zip_longest

from proofpatch_runner.verify.assertions import asserts_something, checks_existence
from proofpatch_runner.verify.outline import Definition, words
from proofpatch_runner.verify.paths import is_code, module_name, unit_of
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result

_DEFINED = re.compile(
    r"""\b(?:class|def|function|func|type|const|let|var|interface|enum)\s+(\w+) | ^(\w+)\s*[:=] | exports\.(\w+)
      | ^(?:\t|func\ \(.*?\)\ )([A-Z]\w*)  # Go's fields and methods
      | ^(?:from\ \S+\ import|export\ \{)(.*)  # names that are passed on""",
    re.MULTILINE | re.VERBOSE,
)
_FAILED_IMPORT = re.compile(r"ImportError|ModuleNotFoundError")
_FAILED_ASSERTION = re.compile(r"AssertionError|assert |Failed: DID NOT|(?:Error: )?expect\(|Expected values")
_TOKEN = re.compile(r"\w+|\S")
_MOCKED = re.compile(
    r"""\b(?:patch(?:\.object)?|setattr|stub|spyOn(?=.*\.mock[RI]))\((?:[\w.]+,\s*)?["'](?:[\w.]+\.)?(\w+)["'](?!.*wraps)"""
)
_MOST_HELPER_FILES = 50


def novel_names(sides: Sides) -> set[str]:
    """The modules and names that the change's source brings."""
    novel = set()
    for edit in sides.source:
        if is_code(edit.path) and edit.new:
            defined = words(" ".join(map(" ".join, _DEFINED.findall("\n".join(edit.added_code.values())))))
            novel |= {name for name in defined - words(edit.old.decode(errors="replace")) if len(name) > 1}
            novel |= set() if edit.old else words(module_name(edit.path))
    return novel


class Examiner:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self.novel = novel_names(sides)
        self._asserts = cache(self._find_assertion)
        self._files_near = cache(self._find_files_near)
        self._shared_names = cache(self._find_shared_names)

    def objection(self, test: Result, failure: Result) -> str:
        """Why the test shows nothing, given how it failed on the base. Empty if it does show something."""
        places = self._sides.definitions_of(test) if test.name else []
        code = [(path, found.text) for path, found in places] if test.name else self._added_test_code()
        if code and all(self._reads_the_source(text) for _, text in code):
            return "it reads the source instead of running it"
        if code and all(self._mocks_its_subject(text) for _, text in code):
            return "it puts a mock in place of the code that it tests"
        spoke = bool(failure.name and _FAILED_ASSERTION.match(failure.detail))
        if code and not any((spoke and not checks_existence(text)) or self._asserts(path, text) for path, text in code):
            return "it asserts nothing about what the code does"
        if not test.name or (failure.name and not _FAILED_IMPORT.match(failure.detail)):
            return ""
        if self.novel.isdisjoint(words(failure.detail)):
            never_started = (
                not (failure.file or failure.name) and failure.detail != "timed out" and self._sides.is_written(test)
            )
            return f"it did not run on the base ({failure.detail})" if never_started else ""
        if places and not any(self._uses_something_new(path, found) for path, found in places):
            return "it failed only because it imports something new, which it does not use"
        return ""

    def asks_more(self, test: Result) -> bool:
        """Whether the change does more to an old test than move it and put new names in it."""

        def only_names_differ(old: str, new: str) -> bool:
            pairs = zip_longest(_TOKEN.findall(old), _TOKEN.findall(new))
            return all(was == now or now in self.novel for was, now in pairs)

        return self._sides.is_written(test) and not any(starmap(only_names_differ, self._sides.rewordings(test)))

    def _mocks_its_subject(self, code: str) -> bool:
        called = self._sides.edited_functions.intersection(re.findall(r"(\w+)\(", code))
        return bool(called) and called <= set(_MOCKED.findall(code))

    def _added_test_code(self) -> list[tuple[str, str]]:
        edits = (edit for edit in (*self._sides.tests, *self._sides.support) if is_code(edit.path))
        return [(edit.path, edit.new.decode(errors="replace")) for edit in edits if edit.added_code]

    def _reads_the_source(self, code: str) -> bool:
        opened = re.findall(r"\b(?:open|Path|readFileSync|ReadFile)\([^\n]*?([\w-]+\.\w+)[\"']", code)
        by_module = re.search(r"\bgetsource\(|\b(?:open|Path)\([\w.]+\.__file__\)\.read", code)
        return bool(by_module) or not self._source_files.isdisjoint(opened)

    @cached_property
    def _source_files(self) -> set[str]:
        return {edit.path.rpartition("/")[2] for edit in self._sides.source if is_code(edit.path)}

    def _find_assertion(self, path: str, code: str) -> bool:
        def helpers(name: str) -> Sequence[Definition]:
            return [found for near in self._files_near(path) for found in self._sides.outline(near).callables(name)]

        return asserts_something(path, code, helpers)

    def _find_files_near(self, path: str) -> list[str]:
        """Those in which the helpers of a test file may be."""
        mentioned = words(self._sides.content(path).decode(errors="replace")) | {"conftest"}
        imported = [other for name in mentioned & self._test_modules.keys() for other in self._test_modules[name]]
        return [*self._sides.files_of(unit_of(path)), *sorted(imported)[:_MOST_HELPER_FILES]]

    @cached_property
    def _test_modules(self) -> dict[str, list[str]]:
        modules: dict[str, list[str]] = {}
        for path in self._sides.store.entries(self._sides.tree):
            if ("test" in path or "spec" in path) and is_code(path) and not path.endswith("_test.go"):
                modules.setdefault(module_name(path), []).append(path)
        return modules

    def _uses_something_new(self, path: str, test: Definition) -> bool:
        """Whether the test, or code that tests share, mentions it other than to import it."""
        new_names, shared = self._shared_names(path)
        own = re.sub(r"(?m)^\s*(from \S+ )?import (?!.* as ).*", "", test.text)
        return not new_names.isdisjoint(shared) or not new_names.isdisjoint(words(own))

    def _find_shared_names(self, path: str) -> tuple[set[str], set[str]]:
        """What is new, under the names that a file gives it, and every name in the code that its tests share."""
        outlines = [self._sides.outline(path), *(edit.after for edit in self._sides.support if is_code(edit.path))]
        imports = "\n".join(found.text for outline in outlines for found in outline.of_kind("import"))
        renamed = re.findall(r"(\w+)(?: as |: )(\w+)", imports)
        by_default = re.findall(r"(\w+) (?:from |= require\()['\"][^'\"]*?(\w+)(?:\.\w+)?['\"]", imports)
        aliases = {alias for name, alias in (*renamed, *(pair[::-1] for pair in by_default)) if name in self.novel}
        functions = (found.text for outline in outlines for found in outline.of_kind("function"))
        shared = "\n".join([*functions, *(outline.rest for outline in outlines)])
        return self.novel | aliases, words(shared)
