"""A bare repository that no sandbox ever writes to."""

import io
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from proofpatch_runner.git.command import GitError, git
from proofpatch_runner.git.objects import Change, Edits, Entry
from proofpatch_runner.locking import locked

# This outranks every .gitattributes, so a repository can neither drop files from an archive nor convert their bytes.
BYTE_EXACT = "* -export-ignore -export-subst -text -ident -filter -working-tree-encoding !diff\n"
_CONFIG = "[gc]\nauto = 0\n[maintenance]\nauto = false\n[tar]\numask = 022\n[core]\nquotePath = false\n"
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_NAMES_ONE_PATH_TWICE = re.compile(rb"(?m)^diff --git (.+) \1$|^--- (\S+).*\n\+\+\+ \2\s.*\n?@@")
_NO_OBJECT = "0" * 40
_AUTHOR = ("proofpatch", "proofpatch@users.noreply.github.com")


class Store:
    """Wherever a method takes a tree, a commit id serves too. Pass ids, not names: listings are cached."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = lru_cache(maxsize=8)(self._entries)
        with locked(self.path):
            if not (path / "info/attributes").exists():
                git(path.parent, "init", "--bare", "--quiet", "--template=", path.name)
                with (path / "config").open("a") as config:
                    config.write(_CONFIG)
                (path / "info").mkdir(exist_ok=True)
                (path / "info/attributes").write_text(BYTE_EXACT)

    def git(
        self, *arguments: str, stdin: bytes = b"", stdout: IO[bytes] | None = None, env: Mapping[str, str] | None = None
    ) -> bytes:
        return git(self.path, *arguments, stdin=stdin, stdout=stdout, env=env)

    def fetch(self, source: str, *commits: str, env: Mapping[str, str] | None = None, as_user: bool = False) -> None:
        """Bring in the commits that are not here yet, with their history and the tags on it."""
        with locked(self.path):
            if missing := self.missing(commits):
                git(self.path, *_fetching("--update-shallow", source, missing), env=env, as_user=as_user)

    def deepen(self, repository: str, *commits: str) -> None:
        """Bring in the history that the user's clone has gained since it was fetched from while shallow."""
        with locked(self.path):
            if (self.path / "shallow").exists():
                git(self.path, *_fetching("--unshallow", repository, commits), as_user=True)

    def has(self, oid: str) -> bool:
        return not self.missing([oid])

    def missing(self, oids: Iterable[str]) -> list[str]:
        rows = self.git("cat-file", "--batch-check", stdin="\n".join(set(oids)).encode()).decode().splitlines()
        return [row.split()[0] for row in rows if row.endswith(" missing")]

    def tree_of(self, revision: str) -> str:
        return self._line("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")

    def merge_base(self, one: str, other: str) -> str | None:
        try:
            return self._line("merge-base", one, other)
        except GitError:
            return None

    def _entries(self, tree: str) -> Mapping[str, Entry]:
        rows = os.fsdecode(self.git("ls-tree", "-r", "-z", tree)).split("\0")[:-1]
        fields = (row.split("\t", 1) for row in rows)
        return {path: Entry(meta[:6], meta[-40:]) for meta, path in fields}

    def blobs(self, oids: Iterable[str]) -> dict[str, bytes]:
        if not (wanted := list(dict.fromkeys(oids))):
            return {}
        stream = io.BytesIO(self.git("cat-file", "--batch", stdin="\n".join(wanted).encode()))
        return {oid: stream.read(int(stream.readline().split()[2]) + 1)[:-1] for oid in wanted}

    def files(self, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those paths that are files in the tree. A link gives its target's name."""
        entries = self.entries(tree)
        oids = {path: entry.oid for path in paths if (entry := entries.get(path)) and entry.is_blob}
        contents = self.blobs(oids.values())
        return {path: contents[oid] for path, oid in oids.items()}

    def changes(self, old: str, new: str) -> list[Change]:
        """A rename is a deletion and an addition, so that policy sees both paths."""
        fields = os.fsdecode(self.git("diff-tree", "-r", "-z", "--no-renames", old, new)).split("\0")
        changes = []
        for meta, path in zip(fields[0:-1:2], fields[1::2], strict=True):
            old_mode, new_mode, old_oid, new_oid, _ = meta[1:].split()
            changes.append(Change(path, _entry(old_mode, old_oid), _entry(new_mode, new_oid)))
        return changes

    def versions(self, changes: Sequence[Change]) -> dict[str, tuple[bytes, bytes]]:
        """Each file before and after. One that is absent is empty."""
        blobs = self.blobs(entry.oid for _, old, new in changes for entry in (old, new) if entry and entry.is_blob)

        def content(entry: Entry | None) -> bytes:
            return blobs.get(entry.oid, b"") if entry else b""

        return {path: (content(old), content(new)) for path, old, new in changes}

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "-p", "--no-renames", *options, old, new)

    def put(self, contents: Iterable[bytes]) -> None:
        if stream := b"".join(b"blob\ndata %d\n%b\n" % (len(content), content) for content in contents):
            self.git("fast-import", "--quiet", stdin=stream)

    def graft(self, tree: str, edits: Edits) -> str:
        """The tree with those edits. Their blobs must be in the store."""
        deletions_first = sorted(edits.items(), key=lambda edit: edit[1] is not None)
        rows = [f"{' '.join(entry or ('0', _NO_OBJECT))}\t{path}\0" for path, entry in deletions_first]
        with self._index(tree) as env:
            self.git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)), env=env)
            return self._line("write-tree", env=env)

    def apply(self, tree: str, patch: bytes, *options: str) -> str:
        """The tree with a patch applied, whether or not its paths begin with a/ and b/."""
        strip = "-p0" if _NAMES_ONE_PATH_TWICE.search(patch) else "-p1"
        with self._index(tree) as env:
            whole = patch.removesuffix(b"\n") + b"\n"
            self.git("apply", "--cached", "--whitespace=nowarn", strip, *options, stdin=whole, env=env)
            return self._line("write-tree", env=env)

    def commit(
        self, tree: str, parents: Sequence[str], message: str, at: float, author: tuple[str, str] | None = None
    ) -> str:
        """The same arguments give the same id, so a repeated publish pushes nothing new."""
        name, email = author or _AUTHOR
        identity = {"NAME": name, "EMAIL": email, "DATE": f"@{int(at)} +0000"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
        links = [word for parent in parents for word in ("-p", parent)]
        return self._line("commit-tree", tree, *links, stdin=message.encode(), env=env)

    def _line(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.git(*arguments, stdin=stdin, env=env).decode().strip()

    @contextmanager
    def _index(self, tree: str) -> Iterator[Mapping[str, str]]:
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", tree, env=env)
            yield env


def _fetching(option: str, source: str, commits: Iterable[str]) -> list[str]:
    pins = (f"+{commit}:refs/pins/{commit}" for commit in commits)
    return ["--git-dir=.", "fetch", "--quiet", "--no-write-fetch-head", option, "--", source, *pins]


def _entry(mode: str, oid: str) -> Entry | None:
    return None if oid == _NO_OBJECT else Entry(mode, oid)
