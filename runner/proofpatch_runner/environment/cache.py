"""What is kept between runs, and for how long. All of it can be made again."""

import contextlib
import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from proofpatch_runner.environment.build import Environment, Manifest
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git import export
from proofpatch_runner.git.objects import Entry
from proofpatch_runner.git.store import Store
from proofpatch_runner.locking import cached, locked
from proofpatch_runner.sandbox.session import DISK_ERRORS
from proofpatch_runner.settings.operator import Operator

MOST_FILES = 500_000
_DAY = 24 * 3600
_STORE_DAYS = 90  # a store costs a whole clone to make again
_IN_USE_SECONDS = 600


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def shared_environment(
    folder: Path, entries: Mapping[str, Entry], build: Callable[[IO[bytes]], Manifest]
) -> Environment:
    """One from the folder that serves these files, or else a new one."""
    with locked(folder):
        for path in folder.glob("*.environment"):
            with contextlib.suppress(FileNotFoundError, ValidationError):  # expired, or from another version
                if (manifest := Manifest.model_validate_json(path.read_bytes())).serves(entries):
                    archive = path.with_suffix(".tar").open("rb")
                    path.with_suffix(".tar").touch()
                    return Environment(archive, manifest)
        built: list[Manifest] = []
        path = cached(folder / f"{time.time_ns()}.tar", lambda out: built.append(build(out)))
        cached(path.with_suffix(".environment"), lambda out: out.write(built[0].model_dump_json().encode()))
        return Environment(path.open("rb"), built[0])


def exported(store: Store, commit: str, operator: Operator) -> list[Path]:
    """Archives of a commit's files and of its history."""

    def write_files(out: IO[bytes]) -> None:
        _check_size(store, commit, operator.resources.repository_mb)
        expire_caches(operator)
        export.write_files(store, commit, out)

    folder = store.path.parent / "exports"
    files = cached(folder / f"{commit}-files.tar", write_files)
    return [files, cached(folder / f"{commit}-history.tar", partial(export.write_history, store, commit))]


def expire_caches(operator: Operator, now: float | None = None) -> None:
    """Remove what was not used for a while, and then the least recently used until the rest fits."""
    now, root, room = now or time.time(), operator.home / "cache", operator.cache_mb * 2**20
    for lock in root.glob("*/store.git.lock"):
        if now - _last_use(lock)[0] > max(_STORE_DAYS, operator.cache_days) * _DAY:
            shutil.rmtree(lock.parent, ignore_errors=True)
    paths = [*root.glob("*.tar"), *root.glob("*/exports/*"), *root.glob("*/environments/**/*")]
    for (used, size), path in sorted(((_last_use(path), path) for path in paths), reverse=True):
        room -= size
        if now - used > (operator.cache_days * _DAY if room >= 0 or not size else _IN_USE_SECONDS):
            with contextlib.suppress(OSError):  # a folder that is not empty
                path.rmdir() if path.is_dir() else path.unlink()


@contextlib.contextmanager
def explaining_full_disk(operator: Operator) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_ERRORS:
            raise
        raise Blocked(
            f"The disk that holds {operator.home / 'cache'} is full. Free some space, or lower PROOFPATCH_CACHE_MB. "
            "That folder can be deleted while nothing runs."
        ) from error


def _check_size(store: Store, commit: str, most_mb: int) -> None:
    if (count := len(entries := store.entries(commit))) > MOST_FILES:
        raise Blocked(f"The repository has {count:,} files. The limit is {MOST_FILES:,}.")
    oids = "\n".join(entry.oid for entry in entries.values() if entry.is_blob).encode()
    size = sum(map(int, store.git("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=oids).split()))
    if size > most_mb * 2**20:
        raise Blocked(
            f"The repository's files take {size / 2**20:,.0f} MB, and the limit is {most_mb:,} MB. "
            "The operator can raise PROOFPATCH_RESOURCES_REPOSITORY_MB."
        )


def _last_use(path: Path) -> tuple[float, int]:
    try:
        return (found := path.stat()).st_mtime, 0 if path.is_dir() else found.st_size
    except FileNotFoundError:  # another worker was quicker
        return time.time(), 0
