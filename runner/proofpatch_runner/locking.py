"""Lets the processes of one machine share cached files."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock that goes with a file or folder. The kernel frees it if we die."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(path: Path, write: Callable[[IO[bytes]], object]) -> Path:
    """The file, written by whoever asks first. Nobody sees half of it, and its time stamp tells its last use."""
    with locked(path):
        if path.exists():
            path.touch()
            return path
        partial = path.with_name(f"{path.name}.part")
        try:
            with partial.open("wb") as file:
                write(file)
            return partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
