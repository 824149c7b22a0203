"""What a kind of sandbox must provide: a way to start the supervisor and talk to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Protocol

from proofpatch_runner.settings.operator import Resources

ROOT = "/sandbox"
REPO, HOME, VENV = f"{ROOT}/repo", f"{ROOT}/home", f"{ROOT}/venv"
NOBODY = 65534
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
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # Bytecode is checked against whole seconds, so it can outlive a quick edit.
    "PYTHONDONTWRITEBYTECODE": "1",
}


@dataclass(frozen=True)
class Network:
    """What a sandbox may reach. By default, nothing."""

    hosts: tuple[str, ...] = ()
    registries: bool = False
    public: bool = False

    def __bool__(self) -> bool:
        return bool(self.hosts) or self.registries or self.public


@dataclass(frozen=True)
class Spec:
    image: str
    run_id: str
    resources: Resources = field(default_factory=Resources)
    network: Network = field(default_factory=Network)
    env: Mapping[str, str] = field(default_factory=dict)


class Channel(Protocol):
    """The supervisor's standard input and output."""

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


def supervisor_command() -> list[str]:
    return ["bash", "--norc", "-c", files(__package__).joinpath("supervisor.sh").read_text()]
