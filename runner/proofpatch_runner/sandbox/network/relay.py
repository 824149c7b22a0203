"""The host's end of relay.pl: sorts a command's output from its connections."""

import contextlib
import selectors
import socket
import struct
import time
from collections.abc import Callable
from importlib.resources import files
from shlex import quote
from threading import Thread

from proofpatch_runner.sandbox.backend import Channel

_HEADER = struct.Struct(">II")
_LARGEST_FRAME = 2**20
_MOST_CONNECTIONS = 256  # relay.pl keeps well below this
_STALL_SECONDS = 10


def relay_command() -> str:
    """Runs the words that follow it."""
    return f"perl -e {quote(files(__package__).joinpath('relay.pl').read_text())} --"


def frame(stream: int, data: bytes = b"") -> bytes:
    return _HEADER.pack(stream, len(data)) + data + b"\n"


class Relay:
    """Nothing that comes from the sandbox is trusted: the command can write frames of its own."""

    def __init__(self, channel: Channel, output: Callable[[bytes], object], serve: Callable[[socket.socket], None]):
        self._channel, self._output, self._serve = channel, output, serve
        self._received = bytearray()
        self._connections: dict[int, socket.socket] = {}
        self._latest = 0
        self._selector = selectors.DefaultSelector()
        self._selector.register(channel, selectors.EVENT_READ)

    def receive(self, timeout: float) -> bytes:
        """Passes on the proxy's answers until the channel has something."""
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            ready = [key.data for key, _ in self._selector.select(left)]
            for stream in filter(None, ready):
                self._answer(stream)
            if None in ready:
                return self._channel.receive(left)
        raise TimeoutError

    def feed(self, data: bytes) -> None:
        self._received += data
        while len(self._received) > _HEADER.size:
            stream, size = _HEADER.unpack_from(self._received)
            if size > _LARGEST_FRAME:
                raise ConnectionError("its relay sent nonsense")
            if len(self._received) <= (end := _HEADER.size + size):
                return
            content = bytes(self._received[_HEADER.size : end])
            del self._received[: end + 1]
            if stream > self._latest:
                self._open(stream)
            elif stream:
                self._pass_on(stream, content)
            else:
                self._output(content)

    def close(self) -> None:
        self._selector.close()
        for connection in self._connections.values():
            connection.close()

    def _pass_on(self, stream: int, data: bytes) -> None:
        if not (connection := self._connections.get(stream)):
            return
        try:
            if data:
                connection.sendall(data)
            else:
                connection.shutdown(socket.SHUT_WR)
        except TimeoutError:
            self._hang_up(stream)
        except OSError:
            pass  # the proxy has finished, and its last words are still to be read

    def _open(self, stream: int) -> None:
        self._latest = stream
        if len(self._connections) >= _MOST_CONNECTIONS:
            self._channel.send(frame(stream))
            return
        ours, theirs = socket.socketpair()
        ours.settimeout(_STALL_SECONDS)
        self._connections[stream] = ours
        self._selector.register(ours, selectors.EVENT_READ, stream)
        Thread(target=self._serve, args=[theirs], daemon=True).start()

    def _answer(self, stream: int) -> None:
        data = b""
        with contextlib.suppress(OSError):
            data = self._connections[stream].recv(_LARGEST_FRAME)
        if data:
            self._channel.send(frame(stream, data))
        else:
            self._hang_up(stream)

    def _hang_up(self, stream: int) -> None:
        with self._connections.pop(stream) as connection:
            self._selector.unregister(connection)
        self._channel.send(frame(stream))
