"""What a kind of sandbox must provide: a way to start the supervisor and talk to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Protocol

from proofpatch_runner.sandbox.network.rules import Network
from proofpatch_runner.settings.operator import Resources
from proofpatch_runner.settings.repository import Service

ROOT = "/sandbox"
REPO, HOME, VENV = f"{ROOT}/repo", f"{ROOT}/home", f"{ROOT}/venv"
WRITABLE = (ROOT, "/tmp")
ENVIRONMENT = {
    "HOME": HOME,
    "USER": "nobody",
    "LANG": "C.UTF-8",
    "CI": "true",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    # Images point these at folders that are read-only here.
    "GOPATH": f"{HOME}/go",
    "NPM_CONFIG_PREFIX": f"{HOME}/.local",
    "CARGO_HOME": f"{HOME}/.cargo",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # Bytecode is checked against whole seconds, so it can outlive a quick edit.
    "PYTHONDONTWRITEBYTECODE": "1",
}


@dataclass(frozen=True)
class Spec:
    image: str
    run_id: str
    resources: Resources = field(default_factory=Resources)
    network: Network = field(default_factory=Network)
    """For commands that are given no other."""
    env: Mapping[str, str] = field(default_factory=dict)
    services: Mapping[str, Service] = field(default_factory=dict)
    runtime: str | None = None
    lifetime: int = 6 * 3600
    """Seconds after which it ends by itself."""


class Channel(Protocol):
    """The supervisor's standard input and output."""

    def fileno(self) -> int:
        """Readable when there is output."""

    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes:
        """Some output, or none once the sandbox is gone. Raises TimeoutError."""

    def close(self) -> None:
        """End the sandbox and all that runs in it."""


class Backend(Protocol):
    name: str

    def identify(self, image: str) -> str:
        """Make the image ready, and return something that changes whenever it does."""

    def start(self, spec: Spec) -> Channel: ...

    def advice(self, spec: Spec) -> str:
        """What to check when a sandbox does not start."""

    def reap(self, is_over: Callable[[str], bool]) -> int:
        """Remove what is left of the runs that are over, by id, and whatever outlived its time. Returns how many."""


def supervisor_command(spec: Spec) -> list[str]:
    script = files(__package__).joinpath("supervisor.sh").read_text()
    return ["bash", "--norc", "-c", script, "supervisor", str(spec.lifetime)]
