"""Says in a few words how a command ended."""

import re
from typing import Literal

from proofpatch_runner.sandbox.output import Completed

Outcome = Literal[
    "passed",
    "test failed",
    "command failed",
    "dependency missing",
    "no tests collected",
    "timed out",
    "out of memory",
    "permission denied",
    "output cut",
]
CANNOT_RUN: tuple[Outcome, ...] = (
    "dependency missing",
    "timed out",
    "out of memory",
    "permission denied",
    "output cut",
)

MISSING_DEPENDENCY = re.compile(
    r"No module named|Cannot find (?:module|package)|MODULE_NOT_FOUND|Failed to resolve import|: (?:command )?not found"
    r"|no required module provides|missing go\.sum entry|module lookup disabled|dial tcp|error while loading shared"
    r"|npm (?:ERR!|error) (?:code E(?:AI_AGAIN|NOTFOUND|NOTCACHED)|canceled due to missing)"
)
NO_TESTS = re.compile(r"no tests ran|Ran 0 tests|No tests found|No test files found|no test specified|no test files")
_CAUSES: dict[Outcome, re.Pattern[str]] = {
    "out of memory": re.compile(r"\bMemoryError\b|out of memory|Cannot allocate memory|std::bad_alloc"),
    "dependency missing": MISSING_DEPENDENCY,
    "permission denied": re.compile(r"[Pp]ermission denied|\bEACCES\b|Read-only file system|Operation not permitted"),
}
_BY_EXIT_CODE: dict[int, Outcome] = {126: "permission denied", 127: "dependency missing"}
_READ_AT_THE_END = 20_000


def stopped(completed: Completed) -> Outcome | None:
    """Why the command was ended from outside, if it was."""
    if completed.timed_out:
        return "timed out"
    if completed.flooded:
        return "output cut"
    return "out of memory" if completed.out_of_memory else None


def classify(completed: Completed) -> Outcome:
    """From the exit code and the output alone."""
    if not completed.exit_code:
        return "passed"
    known = stopped(completed) or _BY_EXIT_CODE.get(completed.exit_code) or cause(completed.output)
    return known or ("no tests collected" if NO_TESTS.search(completed.output[-1000:]) else "command failed")


def cause(output: str) -> Outcome | None:
    ending = output[-_READ_AT_THE_END:]
    return next((outcome for outcome, signs in _CAUSES.items() if signs.search(ending)), None)
