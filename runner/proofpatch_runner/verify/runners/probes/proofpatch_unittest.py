"""The probe for unittest, and for runners built on it such as Django's."""

from __future__ import annotations

import re
import sys
import traceback
import unittest
from collections.abc import Callable
from os.path import realpath
from typing import Any

from proofpatch_record import PLANTED, SELECTION, Record, is_nested, is_selected  # type: ignore[import-not-found]

_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "expected",
}


def watch(run: Callable[[Any, Any], Any], runner: Any, suite: Any) -> Any:
    if is_nested():
        return run(runner, suite)
    record, make_result = Record("unittest"), runner._makeResult
    runner.failfast = False
    runner._makeResult = lambda: Recorder(record, make_result()).result
    if SELECTION is not None:
        _narrow(suite)
    result = None
    try:
        result = run(runner, suite)
        return result
    finally:
        record.close(complete=result is not None and not result.shouldStop)


def _narrow(suite: Any) -> bool:
    """Drops the tests that are not selected, and says whether any is left."""
    if not hasattr(suite, "_tests"):
        _, file, name = _identify(suite)
        return not name or is_selected(file, name)
    suite._tests = [test for test in suite if _narrow(test)]
    return True


def _identify(test: Any) -> tuple[str, str, str]:
    """Its id, file and name. A module or class that could not be set up has no name."""
    if type(test).__name__ == "_FailedTest":
        module = test._testMethodName
        found = re.search(rf'File "([^"]*/{re.escape(module.replace(".", "/"))}\.py)"', str(test._exception))
        return module, found.group(1) if found else module, ""
    if not isinstance(test, unittest.TestCase):
        owner = test.id().partition("(")[2].rstrip(")")
        return test.id(), _file_of(owner) or _file_of(owner.rpartition(".")[0]), ""
    return test.id(), _file_of(type(test).__module__), test._testMethodName


def _file_of(module: str) -> str:
    file = getattr(sys.modules.get(module), "__file__", None)
    return realpath(file) if file else ""


class Recorder:
    def __init__(self, record: Record, result: Any) -> None:
        self._record, self.result = record, result
        self._running: tuple[str, str, str] | None = None
        self._outcome = "skipped", ""
        for method in ("startTest", "stopTest", *_OUTCOMES):
            setattr(result, method, self._wrapped(method, getattr(result, method)))

    def _wrapped(self, method: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def call(test: Any, *details: Any) -> Any:
            self._note(method, test, details)
            planted = method in _OUTCOMES and self._running and PLANTED in self._running[2]
            return None if planted else original(test, *details)

        return call

    def _note(self, method: str, test: Any, details: tuple[Any, ...]) -> None:
        if method == "startTest":
            self._running, self._outcome = _identify(test), ("skipped", "")
            self._record.add("running", *self._running)
        elif method == "stopTest":
            self._record.add(self._outcome[0], *(self._running or _identify(test)), self._outcome[1])
            self._running = None
        elif method != "addSubTest" or details[-1]:
            error = details[-1] if details and isinstance(details[-1], tuple) else None
            outcome = _OUTCOMES[method], _assertion(error) if error else ""
            if not self._running:
                self._record.add(outcome[0], *_identify(test), outcome[1])
            elif self._outcome[0] != "failed":
                self._outcome = outcome


def _assertion(error: tuple[Any, ...]) -> str:
    text = "".join(traceback.format_exception_only(error[0], error[1])).strip()
    return text.rpartition("\n")[2] if "Failed to import test module" in text else text
