"""The rules for a set of changed files. They apply after every call, and again to the finished diff."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from pathspec import GitIgnoreSpec

from proofpatch_runner.git.objects import Change, is_binary
from proofpatch_runner.git.store import Store
from proofpatch_runner.policy.dependencies import major_upgrades
from proofpatch_runner.record.redact import MARKER, Redactor
from proofpatch_runner.settings.loading import SETTINGS_PATHS
from proofpatch_runner.settings.repository import Settings
from proofpatch_runner.verify.evidence import Concern

ALWAYS_PROTECTED = (".github/workflows", ".gitmodules", *SETTINGS_PATHS)
_LFS_POINTER = b"version https://git-lfs"
_NOT_READ_BY_LINE = (".csv", ".tsv", ".jsonl", ".lock", "-lock.json", "-lock.yaml", "go.sum")


@dataclass(frozen=True)
class Breaches:
    files: dict[str, str]
    """Changes that may not be made, each with the reason."""
    size: str | None
    """Why the change as a whole is too large."""


def matches(patterns: tuple[str, ...], path: str) -> bool:
    # Case is ignored because it is on the file systems of macOS and Windows.
    return _compiled(patterns).match_file(path.lower())


def path_breach(path: str, settings: Settings) -> str | None:
    if matches((*settings.paths.protect, *ALWAYS_PROTECTED), path):
        return "the path is protected"
    if settings.paths.allow and not matches(settings.paths.allow, path):
        return f"only these paths may change: {', '.join(settings.paths.allow)}"
    return None


def review(store: Store, changes: Sequence[Change], settings: Settings, redactor: Redactor) -> Breaches:
    files, lines, versions = {}, 0, store.versions(changes)
    secrets = _added_secrets(changes, versions, redactor)
    for path, (old, new) in versions.items():
        if reason := path_breach(path, settings) or secrets.get(path):
            files[path] = reason
        elif new and old.startswith(_LFS_POINTER):
            files[path] = "it is a Git LFS pointer, and its content is not here"
        elif new.count(MARKER.encode()) > old.count(MARKER.encode()):
            files[path] = "it holds a secret or a redaction marker; use a plainly fake value, or edit around that line"
        elif not settings.major_upgrades and (upgrades := major_upgrades(path, old, new)):
            files[path] = f"it is a major upgrade ({', '.join(upgrades)}), and `major_upgrades` is off"
        elif not (path.endswith(_NOT_READ_BY_LINE) or is_binary(old) or is_binary(new)):
            before, after = Counter(old.splitlines()), Counter(new.splitlines())
            lines += (before - after).total() + (after - before).total()
    sizes = (len(changes) - len(files), settings.limits.files, "files"), (lines, settings.limits.lines, "lines")
    over = [f"{size} {unit} change, and `limits.{unit}` is {limit}" for size, limit, unit in sizes if size > limit]
    return Breaches(files, "; ".join(over) or None)


def secret_breach(text: bytes, redactor: Redactor, held: Sequence[bytes] = ()) -> str | None:
    """What was `held` before is not the change's doing."""
    for secret in redactor.find(text.decode(errors="replace")):
        if not any(secret.encode() in old for old in held):
            return "it adds what looks like a secret"
    return None


def _added_secrets(
    changes: Sequence[Change], versions: Mapping[str, tuple[bytes, bytes]], redactor: Redactor
) -> dict[str, str]:
    """In a file or its name. A file that held one already may move."""
    found, deleted = {}, [versions[path][0] for path, _, new in changes if not new]
    for path, was_there, _ in changes:
        old, new = versions[path]
        if why := secret_breach(new if was_there else os.fsencode(f"{path}\n") + new, redactor, [old, *deleted]):
            found[path] = why
    return found


def concerns_for_any_author(
    store: Store, changes: Sequence[Change], settings: Settings, redactor: Redactor
) -> list[Concern]:
    """The agent's limits do not bind people. A secret still fails their change, and a protected path needs a person."""
    concerns, secrets = [], _added_secrets(changes, store.versions(changes), redactor)
    for path, _, _ in changes:
        if reason := secrets.get(path):
            concerns.append(Concern(text=f"Policy refuses this file: {reason}.", path=path, caps="failed"))
        elif matches(settings.paths.protect, path):
            concerns.append(Concern(text="A protected path changes. Judge whether it may.", path=path, caps="unproven"))
        elif matches(ALWAYS_PROTECTED, path):
            concerns.append(Concern(text="This file governs later checks, and had no say in these.", path=path))
    return concerns


@cache
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(pattern.lower().removeprefix("./") for pattern in patterns)
