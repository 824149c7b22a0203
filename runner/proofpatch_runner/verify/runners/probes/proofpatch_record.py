"""Writes down results, for the outermost test runner only: suites often start runners of their own."""

from __future__ import annotations

import atexit
import json
import os
import sys

# Tests patch what they like, so these are taken now.
from os import getpid, write
from pathlib import Path

HOME = Path(__file__).parent.parent
_PLAN = json.loads((HOME / "plan.json").read_bytes())
SELECTION: dict[str, list[str]] | None = _PLAN["selection"]
PLANTED: str = _PLAN["planted"]
_encode = json.JSONEncoder().encode


def is_nested() -> bool:
    pid = getpid()
    while pid > 1:
        if (HOME / f"running-{pid}").exists():
            return True
        pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return False


def is_selected(file: str, name: str) -> bool:
    return SELECTION is None or (file in SELECTION and (not SELECTION[file] or name in SELECTION[file]))


class Record:
    def __init__(self, runner: str) -> None:
        self._runner, self._pid, self._failures = runner, getpid(), False
        self._marker = HOME / f"running-{self._pid}"
        self._marker.touch()
        self._file = os.open(HOME / "python.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.add("began", runner)

    def add(self, kind: str, test: str, file: str = "", name: str = "", detail: str = "") -> None:
        self._failures |= kind == "failed" and PLANTED not in name
        write(self._file, f"{_encode([kind, test, file, name, detail])}\n".encode())

    def close(self, complete: bool) -> None:
        self._marker.unlink()
        if complete:
            self.add("ended", self._runner)
            if self._failures or SELECTION is not None:
                _FORGIVEN.add(self._pid)
        os.close(self._file)


_FORGIVEN: set[int] = set()


@atexit.register
def _hold_back_exit_code() -> None:
    if getpid() in _FORGIVEN:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
