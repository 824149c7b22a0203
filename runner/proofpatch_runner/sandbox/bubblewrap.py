"""Sandboxes as Linux namespaces around the host's own programs, for machines with no Docker engine."""

import contextlib
import os
import secrets
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import ENVIRONMENT, HOME, WRITABLE, Channel, Spec, supervisor_command

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
# The rest of /etc can hold credentials.
_SETTINGS = ["alternatives", "ld.so.cache", "localtime", "mime.types", "os-release", "protocols", "services",
             "ssl/certs", "ssl/openssl.cnf", "pki/ca-trust/extracted", "pki/tls/certs"]  # fmt: skip
# Beside the programs, these can hold a mirror's login or the operator's own application.
_HIDDEN = ["etc", "pip.conf", ".condarc"]
_APPLICATIONS = ["/usr/src", "/usr/local/src", "/usr/app"]
_SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin"]
_ISOLATION = ["--unshare-net", "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
              "--hostname", "localhost", "--new-session", "--die-with-parent"]  # fmt: skip
_NOBODY = 65534
_UNUSED_IDS = range(0x7000_0000, 0x7FFE_0000)  # neither systemd nor container engines hand these out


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
        if spec.services or spec.runtime:
            wanted = "`services` need" if spec.services else "PROOFPATCH_RUNTIME needs"
            raise Blocked(f"{wanted} a Docker engine, and the sandbox here is bubblewrap.")
        user = _NOBODY if os.geteuid() else _user_of_its_own()
        path = [*(f"{toolchain}/bin" for toolchain in self._toolchains), *_SYSTEM_PATH]
        resources = spec.resources
        limits = ["prlimit", f"--data={resources.memory_mb * 2**20}", f"--nproc={resources.processes}", "--core=0"]
        with contextlib.ExitStack() as stack:
            files = {name: stack.enter_context(_readable(text)) for name, text in _identity(user).items()}
            mounts = [
                word for name, file in files.items() for word in ("--perms", "644", "--file", str(file), f"/etc/{name}")
            ]
            command = [*_tether(), self._program, *_ISOLATION, *self._mounts(spec, mounts), *_become(user), *limits]
            env = ENVIRONMENT | {"PATH": ":".join(path)}
            return _Process([*command, *supervisor_command(spec)], env, files.values(), user)

    def advice(self, spec: Spec) -> str:
        return (
            "It needs bubblewrap 0.8 or later, and either root or unprivileged user namespaces "
            "(Ubuntu: `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`). Docker works too."
        )

    def reap(self, is_over: Callable[[str], bool]) -> int:
        """There is never anything left: the kernel ends these sandboxes with the process that started them."""
        return 0

    def _mounts(self, spec: Spec, generated: list[str]) -> list[str]:
        mounts = ["--proc", "/proc", "--dev", "/dev"]
        for folder in (*WRITABLE, "/dev/shm"):
            mounts += ["--perms", "1777", "--size", str(spec.resources.disk_mb * 2**20), "--tmpfs", folder]
        for path in (*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS), *self._toolchains):
            mounts += ["--dir", str(Path(path).parent), "--ro-bind-try", path, path]
        prefixes = ("/usr", "/usr/local", *self._toolchains)
        for hidden in (*(Path(prefix, name) for prefix in prefixes for name in _HIDDEN), *map(Path, _APPLICATIONS)):
            if hidden.exists() and not hidden.is_symlink():
                cover = ["--tmpfs", str(hidden), "--remount-ro"] if hidden.is_dir() else ["--ro-bind", os.devnull]
                mounts += [*cover, str(hidden)]
        return [*mounts, *generated, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


def _user_of_its_own() -> int:
    """The kernel counts processes by user, so sandboxes that shared one could starve each other."""
    ranges = (map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines())
    exists = any(first <= _UNUSED_IDS.start and _UNUSED_IDS.stop <= first + count for first, _, count in ranges)
    return secrets.choice(_UNUSED_IDS) if exists else _NOBODY


def _tether() -> list[str]:
    """Root's bubblewrap may not signal a sandbox of another user. As the first of a namespace, it takes all with it."""
    if os.geteuid():
        return []
    return ["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--mount-proc", "--kill-child"]


def _become(user: int) -> list[str]:
    if os.geteuid():
        return ["--unshare-user", "--disable-userns", "--uid", str(user), "--gid", str(user), "--"]
    # A user namespace made by root would leave the sandbox owning root's files.
    needed = [word for name in ("SETUID", "SETGID", "SETPCAP") for word in ("--cap-add", f"CAP_{name}")]
    drop = [f"--reuid={user}", f"--regid={user}", "--clear-groups", "--inh-caps=-all", "--bounding-set=-all"]
    return ["--cap-drop", "ALL", *needed, "--", "setpriv", *drop]


def _identity(user: int) -> dict[str, str]:
    """In place of the host's own lists of users and machines."""
    return {
        "passwd": f"root:x:0:0::/root:/bin/bash\nnobody:x:{user}:{user}::{HOME}:/bin/bash\n",
        "group": f"root:x:0:\nnogroup:x:{user}:\n",
        "hosts": "127.0.0.1 localhost\n::1 localhost\n",
    }


@contextlib.contextmanager
def _readable(text: str) -> Iterator[int]:
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    try:
        yield reader
    finally:
        os.close(reader)


def _toolchains() -> list[str]:
    """Python, Node and Go where they have a folder of their own outside /usr, as version managers arrange."""
    found = [Path(sys.base_prefix)]
    for program, landmark in (("node", "include/node"), ("go", "src/runtime")):
        if (path := shutil.which(program)) and ((prefix := Path(path).resolve().parents[1]) / landmark).is_dir():
            found.append(prefix)
    private = {Path.home() / ".local", Path.home(), *Path.home().parents}
    return [str(prefix) for prefix in found if prefix not in {*private, Path("/usr")} and os.access(prefix, os.X_OK)]


class _Process:
    def __init__(self, command: list[str], env: dict[str, str], files: Iterable[int], user: int) -> None:
        self._in, theirs = socket.socketpair()
        self._in.settimeout(60)
        # To the kernel, the parent that it dies with is a thread. This one lasts as long as the sandbox.
        self._parent = ThreadPoolExecutor(max_workers=1)

        def spawn() -> subprocess.Popen[bytes]:
            pipe = subprocess.PIPE
            return subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=pipe, stderr=pipe, env=env, pass_fds=[*files]
            )

        with theirs:
            self._process = self._parent.submit(spawn).result()
        assert self._process.stdout and self._process.stderr
        self._out, self._errors = self._process.stdout, self._process.stderr
        if not os.geteuid():
            os.fchown(self._out.fileno(), user, user)  # or /dev/stdout cannot be opened inside
        self._poll = select.poll()
        self._poll.register(self._out)

    def fileno(self) -> int:
        return self._out.fileno()

    def send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # receive() finds out why
            self._in.sendall(data)

    def receive(self, timeout: float) -> bytes:
        if not self._poll.poll(timeout * 1000):
            raise TimeoutError
        if not (data := os.read(self._out.fileno(), 2**18)) and (complaint := self._errors.read()):
            raise ConnectionError(complaint.decode(errors="replace").strip())
        return data

    def close(self) -> None:
        if self._process.poll() is None:
            # The kernel ends the namespace with its first process, which is the only child of ours.
            with contextlib.suppress(OSError):
                for child in Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text().split():
                    os.kill(int(child), signal.SIGKILL)
        self._in.close()
        self._process.__exit__(None, None, None)
        self._parent.shutdown()
