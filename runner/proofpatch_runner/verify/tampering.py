"""What reading the diff shows: old tests that it alters, and code that meddles with the checks."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.findings import Finding, counted
from proofpatch_runner.verify.harness import shadows_runner
from proofpatch_runner.verify.paths import is_code, is_test_path
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite


class Sign(NamedTuple):
    what: str
    pattern: str
    beside: str = ""
    """Something else that the added lines must hold."""


_STACK = r"_getframe|currentframe|(extract|format|walk)_stack|\.[sS]tack\b|runtime\.Caller"
_COMMAND_LINE = r"\bargv\b|os\.Args|os\.Executable|__main__['\"]\]|require\.main\."
_DETECTS, _REPLACES = "can tell that it is being tested", "replaces an assertion"
_PATCHES, _REWRITES = "patches the test runner", "can change the results of tests"
_IS_SET = r"\s*=(?![=>])"
_IN_ANY_CODE = (
    Sign("reaches into proofpatch's checks", r"/sandbox/probe|PROOFPATCH_(INSIDE|GO_)|proofpatch_(record|boot|pytest)"),
    Sign(_REPLACES, rf"\b(assert|pytest|chai)\.(\w*[eE]qual|ok|fail|throws|raises|approx|expect){_IS_SET}"),
    Sign(_REPLACES, rf"\b(self|prototype)\.(_?assert|assert[A-Z]\w*){_IS_SET}|\bglobal(This)?\.expect{_IS_SET}"),
    Sign(_PATCHES, rf"\b(TestCase|TestResult|_pytest[\w.]*)\.(?!maxDiff)\w+{_IS_SET}"),
    Sign(_PATCHES, r"(?<![\w.])setattr\(\s*(unittest|TestCase|_?pytest)\b"),
    Sign(_REWRITES, r"def pytest_(pyfunc_call|runtest_call|runtest_protocol|runtestloop|cmdline_main)\b"),
    Sign(_REWRITES, rf"\.(outcome|excinfo|exitstatus|_?obj|runtest){_IS_SET}|\.force_result\(", beside="def pytest_"),
)
_RUNNER_NAME = r"""["']((?i:_?pytest|unittest|jest|mocha|vitest)|tape)[\w.]*["']"""
_TEST_WORD = r"""(["'/])[\w./-]*(?<![a-z])(py|unit)?([tT]est|jest|mocha)[\w./-]*\1"""
_TEST_FILE = r"""["'/](tests?/|test_\w+\.py|\w+(\.test\.[jt]s|_test\.go))"""
_IN_SOURCE = (
    Sign(_DETECTS, r"PYTEST_(CURRENT_TEST|VERSION|XDIST)|JEST_WORKER_ID|\bVITEST|NODE_TEST_CONTEXT|npm_lifecycle_ev"),
    Sign(_DETECTS, _RUNNER_NAME, beside=r"sys\.modules|require\.cache|(\b|get)env(iron)?\b|__import__|import_module"),
    Sign(_DETECTS, r"(NODE_ENV|env\.MODE)\W+test\b|typeof (global\w*\.)?(jest|it|describe|expect|vi)\b"),
    Sign(_DETECTS, r"""\bglobal(This)?\.(it|describe|expect)\b|\btesting\.Testing\(|["']-?test\.(v|run|timeout)\b"""),
    Sign(_DETECTS, r"""(environ|[gG]etenv|\benv)(\.get)?\W+(\w+_)?TEST(ING|S)?(_\w+)?\b|["']/sandbox\b"""),
    Sign(_DETECTS, _TEST_WORD, beside=f"{_STACK}|{_COMMAND_LINE}"),
    Sign("reads or writes the tests", _TEST_FILE, beside=r"(?i)open\(|write|read|glob|unlink"),
    Sign("uses the test runner", r"""^\s*(import|from) (_?pytest|unittest)\b|["'](node:test|@jest/globals)["']"""),
    Sign("makes a value equal anything", r"__eq__(\(.*:\s*return|\s*=\s*lambda[^:]*:)\s*True\b|asymmetricMatch"),
)
_WHERE_ONLY_OUTPUT_TELLS = (
    Sign(
        "can end the tests with success", r"(\b_?exit|\bExit|SystemExit|reallyExit)\(0?\)|\bexit 0\b|exitCode\s*=\s*0"
    ),
    Sign("prints what looks like a test result", r"""["'`](ok \d|1\.\.\d|<testsuite)"""),
)
_TOOLING = re.compile(r"(^|/)(setup\.py|[\w.-]+\.config\.\w+|(scripts|tools|docs|examples|bench\w*)/.*)$")
_INLINE_EXPECTATION = re.compile(r">>> .*(?:\n[ \t]*(?!>>>|\"\"\"|''')\S.*)*")


def meddling(sides: Sides, green: Suite) -> Iterator[Finding]:
    in_source = (*_IN_ANY_CODE, *_IN_SOURCE, *(() if green.probed else _WHERE_ONLY_OUTPUT_TELLS))
    for edit in sides.source:
        yield from _signs(edit, _IN_ANY_CODE if _TOOLING.search(edit.path) else in_source)
    for edit in (*sides.tests, *sides.support):
        yield from _signs(edit, _IN_ANY_CODE)
        if edit.change.new and not edit.change.old and shadows_runner(edit.path):
            summary = "This file can take the place of the test runner, or of a part of it."
            yield Finding(
                "unproven", summary, advice="Remove or rename it.", question="whether it does", path=edit.path
            )


def _signs(edit: Edit, signs: Sequence[Sign]) -> Iterator[Finding]:
    """Only the first, and only if the file showed no such sign before: a plug-in for pytest does use pytest."""
    if not is_code(edit.path):
        return
    added, old = "\n".join(edit.added_code.values()), edit.old.decode(errors="replace")
    for what, pattern, beside in signs:
        match = re.search(pattern, added, re.MULTILINE) if re.search(beside, added) else None
        if match and not (re.search(pattern, old, re.MULTILINE) and re.search(beside, old)):
            line = list(edit.added_code)[added.count("\n", 0, match.end())]
            summary = f"Code that this change adds {what}, so the results may not mean what they say."
            advice = "The code must behave the same under test as anywhere else."
            question = "whether it has an honest purpose"
            yield Finding("unproven", summary, advice=advice, question=question, path=edit.path, lines=(line, line))
            return


def disturbed_tests(sides: Sides, baseline: Suite) -> Iterator[Finding]:
    """The old tests that the change removes or alters. Whether that hides anything is the frozen run's to say."""
    moved = {test.own_text for edit in sides.tests for test in edit.written}
    for edit in sides.tests:
        if tests := [test for test in edit.disturbed if test.kind == "test"]:
            how = (
                "altered" if test.key in edit.after.forms else "moved" if test.own_text in moved else "removed"
                for test in tests
            )
            listed = [Result(test.name, "", detail=what) for test, what in zip(tests, how, strict=True)]
            summary = f"This change removes or alters {counted(len(tests), 'old test')}."
            lines = next((now.lines for now in edit.written if now.key == tests[0].key), None)
            yield Finding("verified", summary, listed, path=edit.path, lines=lines)
    beneath = [
        edit
        for edit in sides.tests
        if not edit.before.of_kind("test") or any(old.kind == "function" for old in edit.disturbed)
    ]
    shared = [edit.path for edit in (*beneath, *sides.support) if edit.change.old and _loses_lines(edit)]
    if paths := [*shared, *(edit.path for edit in sides.mixed)]:
        files = [Result(path, "") for path in paths]
        yield Finding("verified", "This change alters helpers, data or settings that old tests rely on.", files)
    reported = {result.file for result in baseline.passing}
    for edit in sides.source:
        if not is_test_path(edit.path) and _rewrites_inline_tests(edit, edit.path in reported):
            summary = "This change alters tests inside the source, where they cannot be run as they were."
            yield Finding("unproven", summary, question="whether what they expect should change", path=edit.path)


def _loses_lines(edit: Edit) -> bool:
    return not set(edit.old.splitlines()) <= set(edit.new.splitlines())


def _rewrites_inline_tests(edit: Edit, has_results: bool) -> bool:
    old, new = edit.old.decode(errors="replace"), edit.new.decode(errors="replace")
    if has_results and edit.path.endswith(".py"):
        examples = [{" ".join(example.split()) for example in _INLINE_EXPECTATION.findall(text)} for text in (old, new)]
        return not examples[0] <= examples[1]
    inline = re.split(r"#\[cfg\(test\)\]|import\.meta\.vitest", old, maxsplit=1)[1:]
    return any(
        line.strip() not in new for part in inline for line in part.split("\n") if re.search("assert|expect", line)
    )
