"""What a step of set-up depends on, seen from the files that it opened."""

import hashlib
import posixpath
import re
from collections.abc import Collection, Mapping
from functools import cached_property

from pydantic import BaseModel

from proofpatch_runner.environment.ecosystems.table import is_manifest
from proofpatch_runner.git.objects import Change, Entry

_TEST = re.compile(r"(^|[/._-])(conf)?(tests?|spec)[._-][^/]*$")  # builds leave these out
_PROSE = re.compile(r"(?i)\.(md|rst)$|(^|/)(readme|licen[cs]e|copying|authors|notice|changes|changelog|history)[^/]*$")


class Inputs(BaseModel, frozen=True):
    """A file that is added matters too, where the step would have found it."""

    read: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    """For each kind of file that it read all of: a folder and a slash, or a folder and an extension."""
    directory: str = "."

    def are_touched_by(self, change: Change) -> bool:
        return change.path in self._read or (not (change.old and change.new) and self._would_find(change.path))

    def fingerprint(self, entries: Mapping[str, Entry]) -> str:
        names = sorted(filter(self._would_find, entries))
        return hashlib.sha256(ascii((names, [entries.get(path) for path in self.read])).encode()).hexdigest()[:32]

    def _would_find(self, path: str) -> bool:
        folder = path.rpartition("/")[0] or "."
        if path.startswith(self._trees):
            return True
        return folder in self._folders and (is_manifest(path) or _kind(path) in self.patterns)

    @cached_property
    def _read(self) -> frozenset[str]:
        return frozenset(self.read)

    @cached_property
    def _folders(self) -> set[str]:
        return {self.directory, *(posixpath.dirname(path) or "." for path in self.read)}

    @cached_property
    def _trees(self) -> tuple[str, ...]:
        return tuple(pattern.lstrip("/") for pattern in self.patterns if pattern.endswith("/"))


def everything(entries: Mapping[str, Entry]) -> Inputs:
    """For a file system that does not tell what was read."""
    return Inputs(read=tuple(entries), patterns=("/",))


def inputs_of(read: Collection[str], entries: Mapping[str, Entry], directory: str) -> Inputs:
    """A step that read all of a folder's `.c` files was building that part of the project, whatever is put there."""
    kinds = {_kind(path) for path in read if not is_manifest(path) and not _PROSE.search(path)}
    skipped = {_kind(path) for path in entries if path not in read and not _TEST.search(path)} if kinds else set()
    top = "" if directory == "." else f"{directory}/"
    patterns = set()
    for kind in kinds - skipped:
        start = top if kind.startswith(top) else ""
        part, _, rest = kind.removeprefix(start).partition("/")
        patterns.add(f"{start}{part}/" if rest else kind)
    return Inputs(read=tuple(sorted(read)), patterns=tuple(sorted(patterns)), directory=directory)


def _kind(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}*.{name.rpartition('.')[2]}"
