"""The host's side of the supervisor's protocol, which supervisor.sh describes."""

import os
import secrets
import time
from collections.abc import Callable
from typing import IO, NamedTuple

from proofpatch_runner.sandbox.backend import Channel

_GRACE_SECONDS = 5
_CHUNK = 2**20

Sink = Callable[[bytes], object]


class Ending(NamedTuple):
    exit_code: int
    cancelled: bool


class Exchange:
    """One script and its reply. An OSError means that the sandbox cannot be used again."""

    def __init__(self, channel: Channel, timeout: float, limit: int) -> None:
        self._channel, self._timeout, self._limit = channel, timeout, limit
        self._mark = secrets.token_hex(12).encode()

    def plain(self, script: str, stdin: bytes | IO[bytes], sink: Sink) -> Ending:
        """A file is read without moving its position, so threads can share it."""
        self._request(script, size := len(stdin) if isinstance(stdin, bytes) else os.fstat(stdin.fileno()).st_size)
        for start in range(0, size, _CHUNK):
            self._channel.send(
                stdin[start : start + _CHUNK] if isinstance(stdin, bytes) else os.pread(stdin.fileno(), _CHUNK, start)
            )
        return self._await(self._channel.receive, sink, cancel=b"\n")

    def duplex(self, script: str, receive: Callable[[float], bytes], sink: Sink, cancel: bytes) -> Ending:
        self._request(script, -1)
        ending = self._await(receive, sink, cancel)
        self._channel.send(b"\n%b\n" % self._mark)
        self._await(self._channel.receive, len, cancel=b"")
        return ending

    def _request(self, script: str, size: int) -> None:
        self._channel.send(b"%b %d\n%b\0" % (self._mark, size, script.encode(errors="surrogateescape")))

    def _await(self, receive: Callable[[float], bytes], sink: Sink, cancel: bytes) -> Ending:
        deadline, room, held, cancelled = time.monotonic() + self._timeout, self._limit, b"", False
        trailer = len(self._mark) + 3
        while not (len(held) == trailer and held.startswith(self._mark) and held[-3:].isdigit()):
            if cancelled and time.monotonic() > deadline:
                raise TimeoutError("a command could not be stopped")
            if not cancelled and (room < 0 or time.monotonic() > deadline):
                self._channel.send(cancel)
                cancelled, deadline = True, time.monotonic() + _GRACE_SECONDS
            try:
                data = receive(max(deadline - time.monotonic(), 0.001))
            except TimeoutError:
                continue
            if not data:
                raise ConnectionError("it has ended")
            held += data
            # Hold back what could be the ending, which has no newline in it.
            split = max(len(held) - trailer, held.rfind(b"\n", -trailer) + 1)
            output, held = held[:split], held[split:]
            room -= len(output)
            sink(output)
        return Ending(int(held[-3:]), cancelled)
