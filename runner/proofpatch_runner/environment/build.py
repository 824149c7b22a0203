"""Runs set-up once, and keeps what it made together with what it was made from."""

import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from pydantic import BaseModel

from proofpatch_runner.environment.inputs import Inputs, everything, inputs_of
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import Change, Entry
from proofpatch_runner.sandbox.backend import REPO, ROOT
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.sandbox.session import Sandbox

_DOWNLOAD_CACHES = ("home/.cache/pip", "home/.cache/uv", "home/.cache/yarn", "home/.npm")
_ARCHIVE_LIMIT = 64 * 2**30
_STARTED, _CANARY = "/tmp/.step-started", f"{ROOT}/.canary"
_FILES = r"\( -type f -o -type l \)"


class SetupFailed(Blocked):
    def __init__(self, step: Completed, advice: str | None = None) -> None:
        self.step = step
        how = "timed out" if step.timed_out else f"failed with exit code {step.exit_code}"
        if step.out_of_memory:
            advice = "It was killed, probably for memory. The operator can raise PROOFPATCH_RESOURCES_MEMORY_MB."
        elif step.command.lstrip().startswith(("sudo ", "apt-get ", "apt ")):
            advice = "Set-up does not run as root. Set `image` in .github/proofpatch.yml to one with those packages."
        advice = advice or "Correct `setup` or `image` in .github/proofpatch.yml."
        super().__init__(f"Set-up {how}. {advice}\n\n$ {step.command}\n{step.output}")


class Manifest(BaseModel, frozen=True):
    """Describes an archive of what set-up made."""

    steps: tuple[Completed, ...] = ()
    inputs: tuple[Inputs, ...] = ()
    """Those of each step."""
    separable: int = 0
    """How many steps came before the first that altered a tracked file, which no archive keeps."""
    fingerprints: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    """The topmost files and folders that set-up added to the repository."""

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(step.command for step in self.steps)

    @property
    def read(self) -> frozenset[str]:
        """The repository's files that set-up opened."""
        return frozenset(path for inputs in self.inputs for path in inputs.read)

    def serves(self, entries: Mapping[str, Entry]) -> bool:
        pairs = zip(self.inputs, self.fingerprints, strict=True)
        return all(inputs.fingerprint(entries) == fingerprint for inputs, fingerprint in pairs)

    def depends_on(self, change: Change) -> bool:
        return any(inputs.are_touched_by(change) for inputs in self.inputs)

    def steps_to_keep(self, commands: Sequence[str], changes: Sequence[Change]) -> int:
        """How many of the first steps would do just the same for another tree."""
        kept = 0
        for ran, wanted, inputs in zip(self.commands[: self.separable], commands, self.inputs, strict=False):
            if ran != wanted or any(map(inputs.are_touched_by, changes)):
                break
            kept += 1
        return kept


@dataclass(frozen=True, eq=False)
class Environment:
    archive: IO[bytes] | None
    """Held open, so that it outlasts its place in the cache. The host never reads what is in it."""
    manifest: Manifest

    def __post_init__(self) -> None:
        if self.archive:
            weakref.finalize(self, self.archive.close)


def run_setup(
    sandbox: Sandbox,
    done: Manifest,
    commands: Sequence[str],
    run: Callable[[str], Completed],
    entries: Mapping[str, Entry],
    directory: str,
) -> Manifest:
    """Continues after the steps that are done."""
    steps, inputs, separable = list(done.steps), list(done.inputs), done.separable
    # Version plug-ins run `git status`, which would otherwise open every file.
    sandbox.script(f"cd {REPO} && git update-index -q --refresh; true")
    can_tell = _keeps_access_times(sandbox)
    for command in commands[len(steps) :]:
        # Access times tell which files a step depends on, whatever the tool. A hard link shows in the change time.
        sandbox.script(f"find {REPO} {_FILES} -exec touch -ah -d @0 {{}} + && touch {_STARTED} && sleep 0.01")
        if (step := run(command)).exit_code:
            raise SetupFailed(step, sandbox.explain_full_disk(step.output))
        opened = entries.keys() & _find(sandbox, rf"{_FILES} \( -newerat @1 -o -cnewer {_STARTED} \)")
        if separable == len(steps) and entries.keys().isdisjoint(_find(sandbox, f"{_FILES} -cnewer {_STARTED}")):
            separable += 1
        steps.append(step)
        inputs.append(inputs_of(opened, entries, directory) if can_tell else everything(entries))
    return Manifest(
        steps=tuple(steps),
        inputs=tuple(inputs),
        separable=separable,
        fingerprints=tuple(each.fingerprint(entries) for each in inputs),
        generated=_generated(sandbox, entries),
    )


def save(sandbox: Sandbox, manifest: Manifest, out: IO[bytes]) -> None:
    names = os.fsencode("".join(f"repo/{path}\0" for path in manifest.generated))
    skipped = " ".join(f"--exclude={path}" for path in _DOWNLOAD_CACHES)
    script = f"cd {ROOT} && tar -c -b 512 --anchored {skipped} $(ls -A | grep -vx repo) --null -T - 2>/dev/null"
    sandbox.stream(script, out.write, names, _ARCHIVE_LIMIT)
    out.flush()


def clear(sandbox: Sandbox, manifest: Manifest) -> None:
    """Remove all that an environment brought."""
    names = os.fsencode("".join(f"repo/{path}\0" for path in manifest.generated))
    everything_else = "$(ls -A | grep -vx repo)"
    sandbox.script(
        f"cd {ROOT} && chmod -R u+w {everything_else}; xargs -0 rm -rf -- {everything_else}; mkdir home", names
    )


def _keeps_access_times(sandbox: Sandbox) -> bool:
    read_it = f"echo >{_CANARY} && touch -a -d @0 {_CANARY} && cat {_CANARY} >/dev/null"
    return bool(sandbox.script(f"{read_it} && find {_CANARY} -newerat @1 && rm {_CANARY}"))


def _generated(sandbox: Sandbox, entries: Mapping[str, Entry]) -> tuple[str, ...]:
    known = {"", *entries}
    for path in entries:
        while (path := path.rpartition("/")[0]) not in known:
            known.add(path)
    return tuple(path for path in _find(sandbox, "") if path not in known and path.rpartition("/")[0] in known)


def _find(sandbox: Sandbox, tests: str) -> list[str]:
    listing = sandbox.script(rf"find {REPO} -mindepth 1 -path {REPO}/.git -prune -o {tests} -printf '%P\0'")
    return os.fsdecode(listing).split("\0")[:-1]
