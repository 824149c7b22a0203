"""A running sandbox, spoken to over one channel that stays open."""

import errno
import io
import posixpath
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from shlex import quote
from typing import IO, Self

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import HOME, REPO, VENV, Backend, Spec
from proofpatch_runner.sandbox.exchange import Ending, Exchange, Sink
from proofpatch_runner.sandbox.network.relay import Relay, frame, relay_command
from proofpatch_runner.sandbox.network.rules import Network
from proofpatch_runner.sandbox.output import Completed, Ends, printable

OUTPUT_LIMIT = 256 * 2**20
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT)
_PLUMBING_SECONDS = 600
_SERVICE_SECONDS = 90
_PATH = f"{VENV}/bin:{HOME}/.local/bin:{HOME}/go/bin:$PWD/node_modules/.bin:{REPO}/node_modules/.bin:$PATH"
_OFFLINE = {"UV_NO_SYNC": "1"}  # or `uv run` would try to build the project again
_DISK_IS_FULL = "No space left on device"


class SandboxLost(Blocked):
    """The sandbox ended or stopped answering."""


class ScriptFailed(Blocked):
    """One of our own scripts failed inside the sandbox."""


class Sandbox:
    """Not thread-safe: one command at a time. Whatever a command started ends with it."""

    def __init__(self, backend: Backend, spec: Spec) -> None:
        self._spec = spec
        self._channel = backend.start(spec)
        try:
            self.script(f"mkdir -p {REPO} {HOME} && find {REPO} -printf '' && tar --version | grep -q GNU")
        except Blocked as error:
            self.close()
            raise Blocked(f"The sandbox did not start. {backend.advice(spec)}\n\n{error}") from error
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def run(
        self,
        command: str,
        timeout: float,
        folder: str = ".",
        env: Mapping[str, str] | None = None,
        network: Network | None = None,
    ) -> Completed:
        """Run a command of the repository's or the model's, in a folder of the repository."""
        network = self._spec.network if network is None else network
        env = {**self._spec.env, **(env or {})}
        output, started = Ends(), time.monotonic()
        if network:
            ending = self._run_with_network(command, timeout, folder, env, network, output)
        else:
            with self._exchange(
                script := _launcher(command, folder, _OFFLINE | env), timeout, OUTPUT_LIMIT
            ) as exchange:
                ending = exchange.plain(script, b"", output.write)
        flooded = ending.cancelled and output.size > OUTPUT_LIMIT
        timed_out, seconds = ending.cancelled and not flooded, time.monotonic() - started
        return Completed(command, folder, ending.exit_code, output.text(), seconds, timed_out, output.cut, flooded)

    def script(self, script: str, stdin: bytes | IO[bytes] = b"", limit: int = OUTPUT_LIMIT) -> bytes:
        """Run shell of our own, with only the image's programs on the path, and return its exact output."""
        output = io.BytesIO()
        try:
            self.stream(script, output.write, stdin, limit)
        except ScriptFailed as error:
            said = printable(output.getvalue()[-2000:]).strip()
            raise ScriptFailed(self.explain_full_disk(said) or said or str(error)) from None
        return output.getvalue()

    def stream(self, script: str, sink: Sink, stdin: bytes | IO[bytes] = b"", limit: int = OUTPUT_LIMIT) -> None:
        with self._exchange(script, _PLUMBING_SECONDS, limit) as exchange:
            exit_code, cancelled = exchange.plain(script, stdin, sink)
        if exit_code:
            raise ScriptFailed("it took too long or gave too much data" if cancelled else f"exit code {exit_code}")

    def unpack(self, archive: bytes | IO[bytes], folder: str = REPO) -> None:
        self.script(f"tar -x -b 512 -C {quote(folder)}", archive)

    def write(self, path: str, content: bytes) -> None:
        """Paths are absolute or relative to the repository."""
        file, folder = quote(path), quote(posixpath.dirname(path) or ".")
        no_pipe = f"if [ -p {file} ]; then echo it is a named pipe; exit 1; fi"  # opening one waits for a reader
        self.script(f"cd {REPO} && {no_pipe} && mkdir -p -- {folder} && cat >{file}", content)

    def read(self, path: str, limit: int = OUTPUT_LIMIT) -> bytes | None:
        """Up to `limit` bytes of a regular file, or None if there is none."""
        try:
            return self.script(
                f"cd {REPO} && test -f {quote(path)} && exec head -c {limit} <{quote(path)}", limit=limit
            )
        except ScriptFailed:
            return None

    def await_services(self) -> None:
        for name, service in self._spec.services.items():
            wait = f"until (: </dev/tcp/127.0.0.1/{service.port}) 2>/dev/null; do sleep 0.05; done"
            if self.run(wait, _SERVICE_SECONDS, network=Network()).exit_code:
                raise Blocked(
                    f"The service `{name}` ({service.image}) did not listen on port {service.port} "
                    f"within {_SERVICE_SECONDS} seconds. Correct `services` in .github/proofpatch.yml."
                )

    def explain_full_disk(self, output: str) -> str | None:
        if _DISK_IS_FULL not in output:
            return None
        size = self._spec.resources.disk_mb
        return f"The sandbox's disk of {size} MB is full. The operator can raise PROOFPATCH_RESOURCES_DISK_MB."

    def _run_with_network(
        self, command: str, timeout: float, folder: str, env: Mapping[str, str], network: Network, output: Ends
    ) -> Ending:
        from proofpatch_runner.sandbox.network.access import Access  # most sandboxes never need it

        if self.script("command -v perl >/dev/null || echo missing"):
            raise Blocked(
                f"{self._spec.image} has no `perl`, which carries a sandbox's connections to the proxy. "
                "Set `image` to one that has it, as those based on Debian or Ubuntu do."
            )
        access = Access(network)
        for path, content in access.files.items():
            self.write(path, content)
        script = f"exec {relay_command()} /bin/bash -c {quote(_launcher(command, folder, {**access.env, **env}))}"

        def keep(data: bytes) -> None:
            output.write(data)
            if output.size > OUTPUT_LIMIT:
                self._channel.send(frame(0))

        with (
            closing(access.proxy) as proxy,
            closing(Relay(self._channel, keep, proxy.serve)) as relay,
            self._exchange(script, timeout, limit=2**63) as exchange,
        ):
            ending = exchange.duplex(script, relay.receive, relay.feed, cancel=frame(0))
        for refusal in list(proxy.refusals):
            output.write(f"\nproofpatch refused a connection: {refusal}\n".encode())
        return Ending(ending.exit_code, ending.cancelled or output.size > OUTPUT_LIMIT)

    @contextmanager
    def _exchange(self, script: str, timeout: float, limit: int) -> Iterator[Exchange]:
        if "\0" in script:
            raise ScriptFailed("a command or path cannot hold a NUL character")
        try:
            yield Exchange(self._channel, timeout, limit)
        except BaseException as error:
            self.close()  # the channel is left in the middle of a reply
            if isinstance(error, OSError) and error.errno not in DISK_ERRORS:
                raise SandboxLost(f"The sandbox stopped answering: {error}") from error
            raise


def _launcher(command: str, folder: str, env: Mapping[str, str]) -> str:
    exports = " ".join(quote(f"{name}={value}") for name, value in env.items())
    return (
        f"echo 1000 2>/dev/null >/proc/self/oom_score_adj; cd {REPO} && cd -- {quote(folder)} && "
        f'export VIRTUAL_ENV={VENV} PATH="{_PATH}" {exports} && exec /bin/bash -c {quote(command)}'
    )
