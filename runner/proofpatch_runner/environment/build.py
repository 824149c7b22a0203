"""Runs set-up once, and keeps what it made together with what it was made from."""

import hashlib
import os
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from pydantic import BaseModel

from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import Entry
from proofpatch_runner.sandbox.backend import REPO, ROOT
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.sandbox.session import Sandbox

_CA_BUNDLE = "/tmp/ca-bundle.pem"
_CA_VARIABLES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")
_DOWNLOAD_CACHES = ("home/.cache/pip", "home/.cache/uv", "home/.npm")
_ARCHIVE_LIMIT = 64 * 2**30


class SetupFailed(Blocked):
    def __init__(self, step: Completed) -> None:
        self.step = step
        how = "timed out" if step.timed_out else f"failed with exit code {step.exit_code}"
        super().__init__(
            f"Set-up {how}. Correct `setup` or `image` in .github/proofpatch.yml.\n\n$ {step.command}\n{step.output}"
        )


class Manifest(BaseModel, frozen=True):
    """Describes an archive of what set-up made."""

    read: tuple[str, ...] = ()
    """The repository's files that set-up opened."""
    fingerprint: str = ""
    generated: tuple[str, ...] = ()
    """The topmost files and folders that set-up added to the repository."""
    steps: tuple[Completed, ...] = ()

    def serves(self, entries: Mapping[str, Entry]) -> bool:
        return self.fingerprint == fingerprint(entries, self.read)


@dataclass(frozen=True)
class Environment:
    archive: Path | None
    manifest: Manifest


def fingerprint(entries: Mapping[str, Entry], read: tuple[str, ...]) -> str:
    """Covers the files that set-up opened, and the names of their like, which a glob would have found."""
    kinds = {_kind(path) for path in read}
    names = [path for path in entries if _kind(path) in kinds]
    return hashlib.sha256(ascii((names, [entries.get(path) for path in read])).encode()).hexdigest()[:32]


def run_setup(
    sandbox: Sandbox, recipe: Recipe, entries: Mapping[str, Entry], timeout: float, observe: Callable[[Completed], None]
) -> Manifest:
    # Access times tell exactly which files set-up depends on, whatever the tool that it runs.
    sandbox.script(f"cd {REPO} && git update-index -q --refresh; find . -type f -exec touch -a -d @0 {{}} +")
    env = _trust_host_authorities(sandbox)
    steps = []
    for command in recipe.setup:
        steps.append(step := sandbox.run(command, timeout, recipe.directory, env))
        observe(step)
        if step.exit_code:
            raise SetupFailed(step)
    opened = _find(sandbox, "-type f -newerat @1")
    read = tuple(sorted(path for path in opened if path in entries))
    known = {*entries, *(str(folder) for path in entries for folder in PurePosixPath(path).parents)}
    generated = [path for path in _find(sandbox, "") if path not in known and (path.rpartition("/")[0] or ".") in known]
    return Manifest(read=read, fingerprint=fingerprint(entries, read), generated=tuple(generated), steps=tuple(steps))


def save(sandbox: Sandbox, manifest: Manifest, out: IO[bytes]) -> None:
    """The host never opens this archive. It only hands it to the next sandbox."""
    names = os.fsencode("".join(f"repo/{path}\0" for path in manifest.generated))
    skipped = " ".join(f"--exclude={path}" for path in _DOWNLOAD_CACHES)
    script = f"cd {ROOT} && tar -c --anchored {skipped} $(ls -A | grep -vx repo) --null -T - 2>/dev/null"
    sandbox.stream(script, out.write, names, _ARCHIVE_LIMIT)


def _find(sandbox: Sandbox, tests: str) -> list[str]:
    listing = sandbox.script(rf"find {REPO} -mindepth 1 -path {REPO}/.git -prune -o {tests} -printf '%P\0'")
    return os.fsdecode(listing).split("\0")[:-1]


def _trust_host_authorities(sandbox: Sandbox) -> dict[str, str]:
    if not (bundle := ssl.get_default_verify_paths().cafile):
        return {}
    sandbox.write(_CA_BUNDLE, Path(bundle).read_bytes())
    return dict.fromkeys(_CA_VARIABLES, _CA_BUNDLE)


def _kind(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, name.rpartition(".")[2]
