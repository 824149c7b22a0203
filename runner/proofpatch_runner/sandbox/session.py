"""A running sandbox, spoken to over one channel that stays open."""

import io
import os
import secrets
import time
from collections.abc import Callable, Mapping
from shlex import quote
from typing import IO, Self

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import HOME, REPO, VENV, Backend, Spec
from proofpatch_runner.sandbox.output import Completed, Ends, printable

OUTPUT_LIMIT = 256 * 2**20
_PLUMBING_SECONDS = 600
_GRACE_SECONDS = 10
_CHUNK = 2**20
_USER_ENVIRONMENT = f"export VIRTUAL_ENV={VENV} PATH={VENV}/bin:{HOME}/.local/bin:{HOME}/go/bin:$PATH"

Sink = Callable[[bytes], object]


class SandboxLost(Blocked):
    """The sandbox ended or stopped answering."""


class ScriptFailed(Blocked):
    """One of our own scripts failed inside the sandbox."""


class Sandbox:
    """Not thread-safe: one command at a time. Whatever a command started ends with it."""

    def __init__(self, backend: Backend, spec: Spec) -> None:
        self._env = dict(spec.env)
        self._channel = backend.start(spec)
        try:
            self.script(f"mkdir -p {REPO} {HOME} && find {REPO} -printf '' && tar --version | grep -q GNU")
        except Blocked as error:
            self.close()
            raise Blocked(
                f"The sandbox ({backend.name}, image {spec.image}) did not start: {error}\n"
                "It needs bash and GNU find, grep and tar, as images based on Debian, Ubuntu or Fedora have."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def run(self, command: str, timeout: float, folder: str = ".", env: Mapping[str, str] | None = None) -> Completed:
        """Run a command of the repository's or the model's, in a folder of the repository."""
        exports = " ".join(quote(f"{name}={value}") for name, value in {**self._env, **(env or {})}.items())
        script = (
            f"echo 1000 2>/dev/null >/proc/self/oom_score_adj; cd {REPO} && cd -- {quote(folder)} && "
            f"{_USER_ENVIRONMENT} {exports} && exec /bin/bash -c {quote(command)}"
        )
        output, started = Ends(), time.monotonic()
        exit_code, cancelled = self._exchange(script, io.BytesIO(), output.write, timeout, OUTPUT_LIMIT)
        flooded = cancelled and output.size > OUTPUT_LIMIT
        seconds = time.monotonic() - started
        return Completed(
            command, folder, exit_code, output.text(), seconds, cancelled and not flooded, output.cut, flooded
        )

    def script(self, script: str, stdin: bytes | IO[bytes] = b"", limit: int = OUTPUT_LIMIT) -> bytes:
        """Run shell of our own, with only the image's programs on the path, and return its exact output."""
        output = io.BytesIO()
        try:
            self.stream(script, output.write, stdin, limit)
        except ScriptFailed as error:
            raise ScriptFailed(printable(output.getvalue()[-2000:]).strip() or str(error)) from None
        return output.getvalue()

    def stream(self, script: str, sink: Sink, stdin: bytes | IO[bytes] = b"", limit: int = OUTPUT_LIMIT) -> None:
        source = io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin
        exit_code, cancelled = self._exchange(script, source, sink, _PLUMBING_SECONDS, limit)
        if exit_code:
            raise ScriptFailed("it took too long or gave too much data" if cancelled else f"exit code {exit_code}")

    def unpack(self, archive: bytes | IO[bytes], folder: str = REPO) -> None:
        self.script(f"tar -x -C {quote(folder)}", archive)

    def write(self, path: str, content: bytes) -> None:
        """Paths are absolute or relative to the repository."""
        self.script(f"cd {REPO} && mkdir -p -- {quote(os.path.dirname(path) or '.')} && cat >{quote(path)}", content)  # noqa: PTH120

    def read(self, path: str, limit: int = OUTPUT_LIMIT) -> bytes | None:
        """Up to `limit` bytes of a regular file, or None if there is none."""
        try:
            return self.script(
                f"cd {REPO} && test -f {quote(path)} && exec head -c {limit} <{quote(path)}", limit=limit
            )
        except ScriptFailed:
            return None

    def _exchange(self, script: str, stdin: IO[bytes], sink: Sink, timeout: float, limit: int) -> tuple[int, bool]:
        """Returns the exit code, and whether we had to cancel."""
        if "\0" in script:
            raise ScriptFailed("a command or path cannot hold a NUL character")
        mark = secrets.token_hex(12).encode()
        try:
            self._channel.send(b"%b %d\n%b\0" % (mark, stdin.seek(0, os.SEEK_END), os.fsencode(script)))
            stdin.seek(0)
            while chunk := stdin.read(_CHUNK):
                self._channel.send(chunk)
            return self._await(mark, sink, time.monotonic() + timeout, limit)
        except OSError as error:
            self.close()
            raise SandboxLost(f"The sandbox stopped answering: {error}") from error

    def _await(self, mark: bytes, sink: Sink, deadline: float, limit: int) -> tuple[int, bool]:
        trailer, held, cancelled = len(mark) + 3, b"", False
        while not (held.startswith(mark) and held[len(mark) :].isdigit() and len(held) == trailer):
            if cancelled and time.monotonic() > deadline:
                raise TimeoutError("a command could not be stopped")
            if not cancelled and (limit < 0 or time.monotonic() > deadline):
                self._channel.send(b"\n")
                cancelled, deadline = True, time.monotonic() + _GRACE_SECONDS
            try:
                data = self._channel.receive(max(deadline - time.monotonic(), 0.001))
            except TimeoutError:
                continue
            if not data:
                raise ConnectionError("it has ended")
            held += data
            output, held = held[:-trailer], held[-trailer:]
            limit -= len(output)
            sink(output)
        return int(held[-3:]), cancelled
