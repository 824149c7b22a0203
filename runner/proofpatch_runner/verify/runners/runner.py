"""What a test runner must provide.

A probe is a small program that is put in the sandbox and joins the runner however that was started. It records each
result, runs only the selected tests if there is a selection, and turns off stopping at the first failure. It also
holds back the exit code that failing tests cause, so that what follows `&&` still runs and the exit code tells
whether anything else failed.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from proofpatch_runner.sandbox.backend import ROOT
from proofpatch_runner.sandbox.session import Sandbox

PROBES = f"{ROOT}/probe"
TEMPORARY = f"{ROOT}/tmp"
"""On the repository's file system, as on a developer's machine: tests rename and link files between the two."""
PLANTED = "proofpatch planted this test, which must fail"

Selection = Mapping[str, frozenset[str]]
"""The files to run, each with the names of its tests to run. No names means all of them."""


class Event(NamedTuple):
    kind: str
    """An outcome; or `running` for a test; or `began` and `ended` for the runner, whose name is the id."""
    id: str
    file: str = ""
    name: str = ""
    """As written in the file, without class or parameters. Empty when the whole file failed to load."""
    detail: str = ""


Reader = Callable[[Sandbox, str], Iterator[Event]]
"""Given the sandbox after the command, and the command's output."""


@dataclass(frozen=True)
class Runner:
    read: Reader
    probes: Mapping[str, str] = field(default_factory=dict)
    """Each file of probes/, with where it goes. A runner with none is read only if no probe reported."""
    activate: Callable[[Selection | None], str] = lambda _: ""
    """Shell that runs before the test command."""
    plant: Callable[[str, str, str], str] = lambda path, text, name: text
    """A file's text with tests added that must fail, with `name` in their names. Unchanged if it is another's."""


def recorded_in(file: str) -> Reader:
    """For probes that write each event as a line of JSON."""

    def read(sandbox: Sandbox, output: str) -> Iterator[Event]:
        for line in (sandbox.read(f"{PROBES}/{file}") or b"").splitlines():
            try:
                yield Event(*map(str, json.loads(line)))
            except (ValueError, TypeError):  # a line cut off by a crash
                continue

    return read
