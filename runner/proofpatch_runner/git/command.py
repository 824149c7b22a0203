"""Runs git with none of the host's configuration."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from proofpatch_runner.disk import raise_if_disk_is_full
from proofpatch_runner.errors import Blocked

_NEEDED_TO_CONNECT = (
    "PATH",
    "GIT_SSL_CAINFO",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
)
_NAMING_A_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class GitError(Blocked):
    """Git refused. The message ends with git's own words."""


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    stdout: IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
    as_user: bool = False,
) -> bytes:
    """Credentials belong in `env`: arguments show in process lists and in errors.

    `as_user` is for the user's own repository, where their configuration decides what is safe and how to log in.
    """
    inherited = {name: value for name, value in os.environ.items() if name.upper() in _NEEDED_TO_CONNECT}
    done = subprocess.run(
        ["git", "-C", folder, *arguments],
        input=stdin,
        stdout=stdout or subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=_of_user() if as_user else {**inherited, **_ISOLATED, **(env or {})},
    )
    if done.returncode:
        said = (done.stderr or done.stdout or b"").decode(errors="replace").strip()
        raise_if_disk_is_full(said)
        raise GitError(f"git failed: {said}")
    return done.stdout or b""


def _of_user() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _NAMING_A_REPOSITORY}
