"""What trees are made of."""

import hashlib
from collections.abc import Container, Mapping
from typing import NamedTuple

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_blob(self) -> bool:
        return self.mode != SUBMODULE


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


Edits = Mapping[str, Entry | None]
"""What to put at each path of a tree. None deletes."""


def changes_of(edits: Edits, entries: Mapping[str, Entry], leaving: Container[str] = ()) -> list[Change]:
    """What the edits really change in a tree, leaving some paths out."""
    changes = (Change(path, entries.get(path), entry) for path, entry in edits.items() if path not in leaving)
    return [change for change in changes if change.old != change.new]


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def is_binary(content: bytes) -> bool:
    """Git's own rule."""
    return b"\0" in content[:8000]
