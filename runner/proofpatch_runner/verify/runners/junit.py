"""Any runner that writes JUnit XML, wherever it puts the files."""

import os
from collections.abc import Iterator

from proofpatch_runner.sandbox.backend import REPO
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.verify.runners.runner import PROBES, TEMPORARY, Event, Runner

# Only what the command wrote counts: a committed report proves nothing. File times move in ticks, hence the wait.
_MARK_START = f": >{PROBES}/started; sleep 0.01"
_FIND_REPORTS = rf"""
find {REPO} /tmp {TEMPORARY} \( -name node_modules -o -name .git \) -prune -o -type f -iname '*.xml' \
    -newercc {PROBES}/started -exec grep -lZ '<testsuite' {{}} + 2>/dev/null | sort -z
"""


def _read(sandbox: Sandbox, output: str) -> Iterator[Event]:
    for path in os.fsdecode(sandbox.script(_FIND_REPORTS)).split("\0")[:-1]:
        yield Event("began", "JUnit XML")
        try:
            yield from _cases(sandbox.read(path) or b"")
        except (SyntaxError, ValueError):
            continue
        yield Event("ended", "JUnit XML")


def _cases(report: bytes) -> Iterator[Event]:
    from junitparser import JUnitXml, JUnitXmlError, Skipped

    try:
        suites = JUnitXml.fromstring(report)
    except JUnitXmlError as error:
        raise ValueError(error) from error
    for case in (case for suite in suites for case in suite):
        faults = [result for result in case.result if not isinstance(result, Skipped)]
        outcome = "failed" if faults else "skipped" if case.result else "passed"
        detail = (faults[0].message or faults[0].text or "") if faults else ""
        name = case.name or "unnamed"
        yield Event(
            outcome, f"{case.classname}.{name}" if case.classname else name, "", name.removesuffix("()"), detail
        )


RUNNER = Runner(read=_read, activate=lambda _: _MARK_START)
