"""Sandboxes as Linux namespaces around the host's own programs, for machines with no Docker engine."""

import contextlib
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import ENVIRONMENT, NOBODY, WRITABLE, Channel, Spec, supervisor_command

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
# The rest of /etc can hold credentials.
_SETTINGS = ["alternatives", "group", "hosts", "ld.so.cache", "localtime", "mime.types", "nsswitch.conf", "os-release",
             "passwd", "protocols", "resolv.conf", "services", "ssl/certs", "ssl/openssl.cnf"]  # fmt: skip
_SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin"]


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        if not (program := shutil.which("bwrap")):
            raise Blocked("bubblewrap is not installed")
        self._program = program
        self._toolchains = _toolchains()

    def identify(self, image: str) -> str:
        """There is no image: the host's programs stand in for it."""
        folders = [*(f"{toolchain}/bin" for toolchain in self._toolchains), "/usr/bin"]
        return " ".join(f"{folder}@{Path(folder).stat().st_mtime_ns}" for folder in folders)

    def start(self, spec: Spec) -> Channel:
        path = [*(f"{toolchain}/bin" for toolchain in self._toolchains), *_SYSTEM_PATH]
        isolation = ["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--new-session"]
        if not spec.network:
            isolation.append("--unshare-net")
        limits = ["prlimit", f"--data={spec.resources.memory_mb * 2**20}", "--core=0"]
        command = [self._program, *isolation, *self._mounts(spec), *_as_nobody(), *limits, *supervisor_command()]
        return _Pipes(command, ENVIRONMENT | {"PATH": ":".join(path)})

    def _mounts(self, spec: Spec) -> list[str]:
        mounts = ["--proc", "/proc", "--dev", "/dev"]
        for folder in (*WRITABLE, "/dev/shm"):
            mounts += ["--perms", "1777", "--size", str(spec.resources.disk_mb * 2**20), "--tmpfs", folder]
        for path in (*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS), *self._toolchains):
            mounts += ["--dir", str(Path(path).parent), "--ro-bind-try", path, path]
        return [*mounts, "--remount-ro", "/", "--chdir", "/"]


def _as_nobody() -> list[str]:
    if os.geteuid():
        return ["--unshare-user", "--uid", str(NOBODY), "--gid", str(NOBODY), "--"]
    # A user namespace made by root would leave the sandbox owning root's files.
    needed = [word for name in ("SETUID", "SETGID", "SETPCAP") for word in ("--cap-add", f"CAP_{name}")]
    drop = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all", "--bounding-set=-all"]
    return ["--cap-drop", "ALL", *needed, "--", "setpriv", *drop]


def _toolchains() -> list[str]:
    """Python, Node and Go where they have a folder of their own outside /usr, as version managers arrange."""
    found = [Path(sys.base_prefix)]
    for program, landmark in (("node", "include/node"), ("go", "src/runtime")):
        if (path := shutil.which(program)) and ((prefix := Path(path).resolve().parents[1]) / landmark).is_dir():
            found.append(prefix)
    private = {Path.home() / ".local", Path.home(), *Path.home().parents}
    return [str(prefix) for prefix in found if prefix not in private and prefix != Path("/usr")]


class _Pipes:
    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=env)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._in, self._out, self._errors = self._process.stdin, self._process.stdout, self._process.stderr
        if not os.geteuid():
            os.fchown(self._out.fileno(), NOBODY, NOBODY)  # or /dev/stdout cannot be opened inside
        self._poll = select.poll()
        self._poll.register(self._out)

    def send(self, data: bytes) -> None:
        if self._in.closed:
            raise ConnectionError("it was closed")
        self._in.write(data)
        self._in.flush()

    def receive(self, timeout: float) -> bytes:
        if not self._poll.poll(timeout * 1000):
            raise TimeoutError
        if not (data := os.read(self._out.fileno(), 2**18)) and (complaint := self._errors.read()):
            raise ConnectionError(complaint.decode(errors="replace").strip())
        return data

    def close(self) -> None:
        if self._process.poll() is None:
            # The kernel ends the namespace with its first process, which is bubblewrap's only child.
            with contextlib.suppress(OSError):
                for child in Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text().split():
                    os.kill(int(child), 9)
        with contextlib.suppress(OSError):
            self._process.__exit__(None, None, None)
