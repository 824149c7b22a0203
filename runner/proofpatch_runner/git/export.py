"""Commits and edits as tar archives, the only form in which files enter a sandbox."""

import io
import os
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from proofpatch_runner.git.command import git
from proofpatch_runner.git.objects import EXECUTABLE, SUBMODULE, SYMLINK, Entry
from proofpatch_runner.git.store import BYTE_EXACT, Store

HISTORY_DEPTH = 50
_CONFIG = (
    "[user]\nname = proofpatch\nemail = proofpatch@localhost\n[core]\ntrustctime = false\n[fetch]\nunpackLimit = 1\n"
)


def write_files(store: Store, commit: str, out: IO[bytes]) -> None:
    store.git("archive", "--format=tar", commit, stdout=out)


def write_history(store: Store, commit: str, out: IO[bytes]) -> None:
    """A `.git` for `git log`, `git diff` and version plug-ins, with no remote and nothing later than the commit."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
        with (folder / ".git/config").open("a") as config:
            config.write(_CONFIG)
        options = ["--quiet", "--update-head-ok", "--no-write-fetch-head", "--no-auto-gc", f"--depth={HISTORY_DEPTH}"]
        git(folder, "fetch", *options, str(store.path), f"{commit}:refs/heads/main")
        git(folder, "read-tree", "HEAD")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/attributes").write_text(BYTE_EXACT)
        with tarfile.open(fileobj=out, mode="w|") as archive:
            archive.add(folder / ".git", ".git", filter=_without_logs)


def pack(entries: Mapping[str, Entry], contents: Mapping[str, bytes]) -> bytes:
    """The entries, given their contents by blob id."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w|") as archive:
        for path, (mode, oid) in entries.items():
            member = tarfile.TarInfo(path)
            member.mtime = time.time()
            member.mode = 0o755 if mode in (EXECUTABLE, SUBMODULE) else 0o644
            if mode == SUBMODULE:
                member.type = tarfile.DIRTYPE
            elif mode == SYMLINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(contents[oid])
            else:
                member.size = len(contents[oid])
            archive.addfile(member, io.BytesIO(contents[oid]) if member.isfile() else None)
    return out.getvalue()


def _without_logs(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Reflogs name the host's folders."""
    return None if member.name == ".git/logs" else member
