"""Tasks from a repository's own commits: those that change both code and tests, newest first."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from proofpatch_bot.evaluation.task import Material, Task, digest, store_of
from proofpatch_bot.local.checkout import Checkout
from proofpatch_runner.git.store import Store
from proofpatch_runner.settings.loading import SETTINGS_PATHS
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.verify.paths import is_code, is_test_path

DEPTH = 1000
MOST_FILES = 20
_TRAILER = re.compile(r"(?im)^[\w-]+-by: .*$")


def read(path: Path, operator: Operator) -> Iterator[Task]:
    """Only running their tests shows which of these go from red to green."""
    checkout = Checkout.open(path, operator)
    origin, head = str(checkout.path), checkout.resolve("HEAD")
    store = store_of(origin, operator)
    store.fetch(origin, head, as_user=True)
    settings = next(iter(store.files(head, SETTINGS_PATHS).values()), None)
    log = store.git("log", "-z", "--no-merges", "--min-parents=1", f"-{DEPTH}", "--format=%H %P %B", head)
    for row in log.decode(errors="replace").split("\0")[:-1]:
        fixed, base, message = row.split(" ", 2)
        paths = [change.path for change in store.changes(base, fixed)]
        kinds = {"test" if is_test_path(path) else "code" if is_code(path) else "other" for path in paths}
        if kinds >= {"test", "code"} and len(paths) <= MOST_FILES:
            make = partial(_make, origin, store, base, fixed, settings)
            yield Task(fixed[:10], _TRAILER.sub("", message).strip(), digest(f"{fixed} {settings!r}"), make)


def _make(origin: str, store: Store, base: str, fixed: str, settings: bytes | None, _: Operator) -> Material:
    changes = {path: new for path, _, new in store.changes(base, fixed)}
    tests = {path: entry for path, entry in changes.items() if is_test_path(path)}
    fix = {path: entry for path, entry in changes.items() if path not in tests}
    return Material(origin, store, base, fix, tests, settings)
