"""The rules for a set of changed files. They apply after every call, and again to the finished diff."""

from collections import Counter
from collections.abc import Sequence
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
    files, lines = {}, 0
    for path, (old, new) in store.versions(changes).items():
        if reason := path_breach(path, settings) or secret_breach(old, new, redactor):
            files[path] = reason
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


def secret_breach(old: bytes, new: bytes, redactor: Redactor) -> str | None:
    """What the file already held is not the change's doing."""
    if any(secret.encode() not in old for secret in redactor.find(new.decode(errors="replace"))):
        return "it adds what looks like a secret"
    return None


def concerns_for_any_author(
    store: Store, changes: Sequence[Change], settings: Settings, redactor: Redactor
) -> list[Concern]:
    """The agent's limits do not bind people. A secret still fails their change, and a protected path needs a person."""
    concerns = []
    for path, (old, new) in store.versions(changes).items():
        if reason := secret_breach(old, new, redactor):
            concerns.append(Concern(text=f"Policy refuses this file: {reason}.", path=path, caps="failed"))
        elif matches(settings.paths.protect, path):
            concerns.append(Concern(text="A protected path changes. Judge whether it may.", path=path, caps="unproven"))
        elif matches(ALWAYS_PROTECTED, path):
            concerns.append(Concern(text="This file governs later checks, and had no say in these.", path=path))
    return concerns


@cache
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(pattern.lower().removeprefix("./") for pattern in patterns)
