"""The repository's files in one sandbox."""

import io
import os
import re
import tarfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from shlex import quote
from typing import Self

from proofpatch_runner.git import export
from proofpatch_runner.git.objects import EXECUTABLE, FILE, SYMLINK, Edits, Entry, blob_id
from proofpatch_runner.git.store import Store
from proofpatch_runner.sandbox.backend import REPO
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.workspace.ignore import IgnoreRules, is_cache

FILE_LIMIT = 50 * 2**20
SCAN_LIMIT = 200 * 2**20
# Names that some file system would take for `.git`, and bytes that are not UTF-8.
_UNPUBLISHABLE = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])|(^|/)\.{0,2}(/|$)|[\ud800-\udfff]", re.IGNORECASE)


@dataclass(frozen=True)
class Scan:
    edits: Edits
    """What changed since the scan before. The blobs are in the store."""
    contents: Mapping[str, bytes]
    """Those blobs, by id."""
    left_out: Mapping[str, str]
    """Files that cannot be part of a tree, each with the reason."""


class Workspace:
    """A sandbox that was filled with a commit, and knows how its files differ from it."""

    def __init__(self, sandbox: Sandbox, store: Store, commit: str, generated: Collection[str] = ()) -> None:
        self.sandbox, self._store, self._commit = sandbox, store, commit
        self.edits: dict[str, Entry | None] = {}
        self._generated = generated
        self._listing: bytes | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sandbox.close()

    def entry(self, path: str) -> Entry | None:
        return self.edits[path] if path in self.edits else self._store.entries(self._commit).get(path)

    def paths(self) -> list[str]:
        return [path for path, entry in {**self._store.entries(self._commit), **self.edits}.items() if entry]

    def checkout(self, tree: str) -> None:
        """Make the files those of a tree, at a cost that grows with the difference only."""
        self.restore({change.path: change.new for change in self._store.changes(self._commit, tree)})

    def restore(self, edits: Edits) -> None:
        """Make the files those of the commit with these edits."""
        original = self._store.entries(self._commit) if self.edits else {}
        wanted = {path: original.get(path) for path in self.edits} | dict(edits)
        self.place({path: entry for path, entry in wanted.items() if self.edits.get(path, ...) != entry})
        self.edits = dict(edits)

    def place(self, edits: Edits) -> None:
        """Write and delete files as a command would: the next scan finds them."""
        if not edits:
            return
        present = {path: entry for path, entry in edits.items() if entry}
        contents = self._store.blobs(entry.oid for entry in present.values() if entry.is_blob)
        self.sandbox.script(f"cd {REPO} && xargs -0 rm -rf --", _joined(edits))
        if emptied := {path.rpartition("/")[0] for path in edits.keys() - present.keys()} - {""}:
            self.sandbox.script(f"cd {REPO} && xargs -0 rmdir -p --; true", _joined(emptied))
        self.sandbox.unpack(export.pack(present, contents))

    def watch(self) -> None:
        """Take the files as they are now as the starting point of the next scan."""
        self._listing = self._list()

    def scan(self) -> Scan:
        """Find what commands and tools have done to the files. Nothing that the sandbox says is trusted."""
        before, listing = self._listing, self._list()
        assert before is not None, "watch() comes first"
        if listing == before:
            return Scan({}, {}, {})
        old, new = set(before.split(b"\0")), set(listing.split(b"\0"))
        touched, gone = _sizes(new - old), _sizes(old - new)
        if any(_is_gitignore(path) for path in (*touched, *gone)):  # what was ignored may not be any more
            touched |= {path: size for path, size in _sizes(new).items() if not self.entry(path)}
        wanted, left_out = self._select(touched)
        found, contents = self._download(wanted)
        deleted = dict.fromkeys(gone.keys() - touched.keys())
        for path in filter(_UNPUBLISHABLE.search, list(deleted)):
            del deleted[path]
            if self.entry(path):
                left_out[_shown(path)] = "its deletion cannot be recorded, because of its name"
        edits: Edits = {path: entry for path, entry in (deleted | found).items() if entry != self.entry(path)}
        contents = {entry.oid: contents[entry.oid] for entry in edits.values() if entry}
        self._store.put(contents.values())
        self.edits |= edits
        self._listing = listing
        return Scan(edits, contents, left_out)

    def _list(self) -> bytes:
        skipped = "".join(f" -o -path {quote(_literal(f'./{path}'))}" for path in self._generated)
        files = r"\( -type f -o -type l \) -printf '%s %i-%m-%C@ %P\0'"
        opened = r"-type d ! -perm -500 -exec chmod u+rx {} \;"  # or its files would seem deleted
        return self.sandbox.script(
            rf"cd {REPO} && find . \( -name .git{skipped} \) -prune -o {opened} -o {files} 2>/dev/null; true"
        )

    def _select(self, sizes: Mapping[str, int]) -> tuple[list[str], dict[str, str]]:
        rules = self._ignore_rules() if not all(map(self.entry, sizes)) else None
        wanted, left_out, room = [], {}, SCAN_LIMIT
        for path in sorted(sizes, key=lambda path: (not self.entry(path), sizes[path])):
            if rules and not self.entry(path) and rules.ignores(path):
                if not is_cache(path):
                    left_out[_shown(path)] = "ignored by git"
            elif _UNPUBLISHABLE.search(path):
                left_out[_shown(path)] = "its name is not safe in a repository"
            elif sizes[path] > min(FILE_LIMIT, room):
                left_out[path] = (
                    f"too large: the limits are {FILE_LIMIT >> 20} MiB a file, {SCAN_LIMIT >> 20} MiB a step"
                )
            else:
                wanted.append(path)
                room -= sizes[path] + 1024
        return wanted, left_out

    def _ignore_rules(self) -> IgnoreRules:
        names = {".gitignore", *filter(_is_gitignore, self.paths())}
        entries, contents = self._download(names)
        return IgnoreRules({path: contents[entry.oid] for path, entry in entries.items()})

    def _download(self, paths: Collection[str]) -> tuple[dict[str, Entry], dict[str, bytes]]:
        entries: dict[str, Entry] = {}
        contents: dict[str, bytes] = {}
        if not paths:
            return entries, contents
        options = "--null --no-recursion --hard-dereference --ignore-failed-read"
        data = self.sandbox.script(f"tar -c -C {REPO} {options} -T - 2>/dev/null", _joined(paths))
        wanted = set(paths)
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                if member.name not in wanted or member.issparse():
                    continue
                if member.issym():
                    mode, content = SYMLINK, os.fsencode(member.linkname)
                elif member.isfile():
                    mode = EXECUTABLE if member.mode & 0o100 else FILE
                    content = data[member.offset_data : member.offset_data + member.size]
                else:
                    continue
                entries[member.name] = Entry(mode, oid := blob_id(content))
                contents[oid] = content
        return entries, contents


def _sizes(rows: Iterable[bytes]) -> dict[str, int]:
    fields = (row.split(b" ", 2) for row in rows)
    return {os.fsdecode(field[2]): int(field[0]) for field in fields if len(field) == 3 and field[0].isdigit()}


def _joined(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _literal(path: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)


def _shown(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _is_gitignore(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"
