"""The probe for pytest, a plug-in."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from proofpatch_record import PLANTED, SELECTION, Record, is_nested, is_selected  # type: ignore[import-not-found]

_FINISHED = (0, 1, 5)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    worker = hasattr(config, "workerinput")
    if worker or not is_nested():
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Witness())
        if SELECTION is not None:
            config.pluginmanager.register(Selector())
        if not worker:
            config.pluginmanager.register(Recorder(getattr(config, "rootpath", None) or config.rootdir))


def _name(nodeid: str) -> str:
    return nodeid.partition("[")[0].rpartition("::")[2]


class Selector:
    if int(pytest.__version__.partition(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            other = collection_path.name != "__init__.py" and str(collection_path) not in (SELECTION or ())
            return (other and collection_path.is_file()) or None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [
            item for item in items if is_selected(str(getattr(item, "path", None) or item.fspath), _name(item.nodeid))
        ]


class Witness:
    """Sees whether a test raised, whatever other plug-ins write in its report."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        report.proofpatch_raised = call.when == "call" and call.excinfo is not None


class Recorder:
    def __init__(self, root: Path) -> None:
        self._root, self._record = root, Record("pytest")
        self._outcomes: dict[str, tuple[str, str]] = {}
        self._ran = 0
        self._complete = False

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._record.add("failed", report.nodeid or ".", self._file(report.nodeid), "", _assertion(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._add(nodeid, "running")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        test = report.nodeid
        if report.when not in ("setup", "call"):  # teardown, or the crash of a worker
            self._ran += 1
            self._add(test, *self._outcomes.pop(test, ("failed" if report.failed else "skipped", "")))
            if report.failed and report.when == "teardown":  # a shared fixture's error falls on whichever test is last
                self._record.add("failed", f"{test} (teardown)", "", "teardown", _assertion(report))
        elif report.failed:
            self._outcomes[test] = "failed", _assertion(report)
            if PLANTED in test:
                report.outcome, report.longrepr = "passed", None
        elif self._outcomes.get(test, ("",))[0] == "failed":  # a subtest failed
            return
        elif report.skipped:
            self._outcomes[test] = "expected" if hasattr(report, "wasxfail") else "skipped", ""
        elif report.passed and report.when == "call":
            self._outcomes[test] = "forged" if getattr(report, "proofpatch_raised", False) else "passed", ""

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self._complete = exitstatus in _FINISHED and self._ran >= session.testscollected

    def pytest_unconfigure(self) -> None:
        self._record.close(self._complete)

    def _add(self, test: str, kind: str, detail: str = "") -> None:
        self._record.add(kind, test, self._file(test), _name(test), detail)

    def _file(self, nodeid: str) -> str:
        return f"{self._root}/{nodeid.partition('::')[0]}"


def _assertion(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)
    lines = str(report.longrepr).splitlines()
    return "\n".join([line[1:].strip() for line in lines if line.startswith("E ")][::-1] or lines[-8:])
