"""The filtering proxy for one command. It listens on no port: the relay hands it each connection."""

import contextlib
import re
import selectors
import socket
import ssl
from collections import deque
from collections.abc import Iterator
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING

import h11

from proofpatch_runner.sandbox.network.clients import Clients
from proofpatch_runner.sandbox.network.outside import FAILURES, Headers, Origin, Outside, origin
from proofpatch_runner.sandbox.network.rules import Network, Refused, admit

if TYPE_CHECKING:
    import trustme

_URL = re.compile(r"https?://([\w.-]{1,253}|\[[0-9a-f:.]+\])(:\d{1,5})?([/?].*)?", re.IGNORECASE | re.ASCII)
_HOP_BY_HOP = re.compile(rb"host|connection|keep-alive|upgrade|expect|te|proxy-.*", re.IGNORECASE)
_MOST_REFUSALS = 10
_CHUNK = 2**18


def authorities(clients: Clients) -> bytes:
    """What a sandbox must trust: the operator's authorities, and ours if a registry needs a login."""
    return clients.authorities.encode() + b"\n" + (_authority().cert_pem.bytes() if clients.logins else b"")


class Proxy:
    def __init__(self, network: Network, clients: Clients) -> None:
        self._network, self._outside = network, Outside(clients)
        self._registries = set(map(origin, clients.registries)) if network.registries else set()
        self._guarded = {origin(start) for start in clients.logins if start.startswith("https:")}
        self._addresses: dict[Origin, str] = {}
        self._locks: dict[Origin, Lock] = {}
        self.refusals: dict[str, None] = {}

    def close(self) -> None:
        self._outside.close()

    def serve(self, connection: socket.socket, inside: str = "") -> None:
        """`inside` is the start of every URL, on a connection whose encryption ends here."""
        client = _Client(connection)
        with connection, contextlib.suppress(h11.ProtocolError, *FAILURES):
            while request := client.next_request():
                try:
                    self._answer(client, request, inside)
                except Refused as refusal:
                    if len(self.refusals) < _MOST_REFUSALS:
                        self.refusals[str(refusal)] = None
                    client.turn_away(403, str(refusal))
                except ValueError:
                    client.turn_away(400, "That is not a request for a proxy.")
                except FAILURES as error:
                    client.turn_away(502, f"The connection failed: {error}")

    def _answer(self, client: "_Client", request: h11.Request, inside: str) -> None:
        method, target = request.method.decode(), request.target.decode()
        url = inside + target if inside or method != "CONNECT" else f"https://{target}"
        if not _URL.fullmatch(url):
            raise ValueError(url)
        host, _ = place = origin(url)
        address = self._address(url)
        if method != "CONNECT":
            with self._outside.request(method, url, address, _end_to_end(request.headers), client.body()) as response:
                client.send(h11.Response(status_code=response.status, headers=_end_to_end(response.headers)))
                for chunk in response.iter_stream():
                    client.send(h11.Data(chunk))
            client.send(h11.EndOfMessage())
        elif place in self._guarded:
            # The login is added here, so that it never enters the sandbox.
            client.send(h11.Response(status_code=200, headers=[]))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            _authority().issue_cert(host).configure_cert(context)
            self.serve(context.wrap_socket(client.connection, server_side=True), inside=url)
        else:
            with self._outside.tunnel(url, address) as server:
                client.send(h11.Response(status_code=200, headers=[]))
                server.sendall(client.unread())
                _splice(client.connection, server)

    def _address(self, url: str) -> str:
        """Found once: a look-up for each of an install's connections would swamp the resolver."""
        host, port = place = origin(url)
        with self._locks.setdefault(place, Lock()):
            if place not in self._addresses:
                is_download = partial(self._outside.serves_downloads, place)
                admitted = host if place in self._registries else admit(self._network, host, port, is_download)
                self._addresses[place] = self._outside.locate(url) if admitted == host else admitted
            return self._addresses[place]


class _Client:
    def __init__(self, connection: socket.socket) -> None:
        self.connection, self._http = connection, h11.Connection(h11.SERVER)

    def next_request(self) -> h11.Request | None:
        if self._http.our_state is not h11.IDLE:
            if self._http.our_state is not h11.DONE:
                return None
            self._http.start_next_cycle()
        event = self._next()
        return event if isinstance(event, h11.Request) else None

    def body(self) -> Iterator[bytes]:
        while self._http.their_state is h11.SEND_BODY and isinstance(event := self._next(), h11.Data):
            yield bytes(event.data)

    def unread(self) -> bytes:
        return self._http.trailing_data[0]

    def send(self, event: h11.Event) -> None:
        if isinstance(event, h11.Response):
            deque(self.body(), maxlen=0)  # what is left of the request
        self.connection.sendall(self._http.send(event) or b"")

    def turn_away(self, status: int, reason: str) -> None:
        """Clients show the status line of a refused tunnel, and never its body."""
        line = " ".join(reason.split()).encode("ascii", "replace")
        headers = [("content-length", "0"), ("connection", "close")]
        self.send(h11.Response(status_code=status, reason=line, headers=headers))
        self.send(h11.EndOfMessage())

    def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self.connection.recv(_CHUNK))
        return event


def _end_to_end(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if not _HOP_BY_HOP.fullmatch(name)]


def _splice(one: socket.socket, other: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while True:
            for key, _ in selector.select():
                source, sink = key.data
                if not (data := source.recv(_CHUNK)):
                    return
                sink.sendall(data)


@cache
def _authority() -> "trustme.CA":
    """Its key lives in this process only."""
    import trustme

    return trustme.CA(organization_name="proofpatch")
