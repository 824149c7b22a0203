"""The proxy's own connections: straight to an address, or through the operator's proxy."""

import re
import socket
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpcore

from proofpatch_runner.sandbox.network.clients import Clients

Headers = Sequence[tuple[bytes, bytes]]
Origin = tuple[str, int]
FAILURES = (
    OSError,
    httpcore.NetworkError,
    httpcore.TimeoutException,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.UnsupportedProtocol,
)
_CONNECT_SECONDS = 30
_TIMEOUTS = {"timeout": {"connect": _CONNECT_SECONDS, "read": 300, "write": 300, "pool": 300}}
_PACKAGE_LINK = re.compile(r'"([^"\s]+\.(?:whl|tgz))[#"]')
_REDIRECTS = 4
# Some servers would take these for a step up and out of the registry's folder.
_LEAVES_FOLDER = re.compile(r"/\.\.|[\\%]")


def origin(url: str) -> Origin:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


class Outside:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._pools: dict[tuple[str, str | None], httpcore.ConnectionPool] = {}
        self._download_origins: dict[str, set[Origin]] = {}

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.close()

    def serves_downloads(self, wanted: Origin) -> bool:
        """Registries keep their files on other hosts, which only their pages name."""
        for sample in self._clients.samples:
            if sample not in self._download_origins:
                try:
                    self._download_origins[sample] = set(map(origin, self._trail(sample)))
                except FAILURES:
                    continue
            if wanted in self._download_origins[sample]:
                return True
        return False

    def locate(self, url: str) -> str:
        """The address of its host that answers. Behind the operator's proxy, that is the proxy's business."""
        host, port = origin(url)
        if self._proxy_for(url):
            return host
        with socket.create_connection((host, port), _CONNECT_SECONDS) as connection:
            return str(connection.getpeername()[0])

    def request(
        self, method: str, url: str, address: str | None = None, headers: Headers = (), body: Iterable[bytes] = ()
    ) -> AbstractContextManager[httpcore.Response]:
        parts, proxy = urlsplit(url), self._proxy_for(url)
        host, port = origin(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        headers = [(b"host", parts.netloc.encode()), *headers]
        if method in ("GET", "HEAD") and (login := self._login_for(url)):
            headers = [*(h for h in headers if h[0] != b"authorization"), (b"authorization", login.encode())]
        place = httpcore.URL(scheme=parts.scheme, host=host if proxy else address or host, port=port, target=target)
        content = iter(body) if any(name in (b"content-length", b"transfer-encoding") for name, _ in headers) else None
        extensions = _TIMEOUTS | {"sni_hostname": host}
        return self._pool(host, proxy).stream(method, place, headers=headers, content=content, extensions=extensions)

    @contextmanager
    def tunnel(self, url: str, address: str) -> Iterator[socket.socket]:
        host, port = origin(url)
        if not (proxy := self._proxy_for(url)):
            with socket.create_connection((address, port), _CONNECT_SECONDS) as connection:
                yield connection
            return
        way, authority = _way_out(proxy), urlsplit(url).netloc.encode()
        place = httpcore.URL(scheme=way.url.scheme, host=way.url.host, port=way.url.port, target=authority)
        headers = [(b"host", authority), *way.headers]
        with self._pool(host, None).stream("CONNECT", place, headers=headers, extensions=_TIMEOUTS) as response:
            if response.status != 200:
                raise ConnectionError(f"the operator's proxy answered {response.status} for {host}")
            yield response.extensions["network_stream"].get_extra_info("socket")

    def _trail(self, url: str) -> Iterator[str]:
        """Every URL on the way from a page to the package that it links to."""
        for _ in range(_REDIRECTS + 1):
            yield url
            with self.request("GET", url) as response:
                headers = {name.lower(): value.decode("latin-1") for name, value in response.headers}
                is_page = re.search("html|json", headers.get(b"content-type", "")) and not _PACKAGE_LINK.match(
                    f'"{url}"'
                )
                links = _PACKAGE_LINK.findall(response.read().decode(errors="replace")) if is_page else []
            if not (onward := headers.get(b"location") or (links and links[-1])):
                return
            url = urljoin(url, onward)

    def _login_for(self, url: str) -> str | None:
        path = urlsplit(url).path
        if _LEAVES_FOLDER.search(unquote(path)):
            return None
        place = urlsplit(url).scheme, origin(url)
        starts = [
            start
            for start in self._clients.logins
            if (urlsplit(start).scheme, origin(start)) == place and path.startswith(urlsplit(start).path)
        ]
        return self._clients.logins[max(starts, key=len)] if starts else None

    def _proxy_for(self, url: str) -> str | None:
        proxies, parts = self._clients.proxies, urlsplit(url)
        return None if proxy_bypass_environment(parts.netloc, proxies) else proxies.get(parts.scheme)

    def _pool(self, host: str, proxy: str | None) -> httpcore.ConnectionPool:
        """One for each name, since several may share an address but not a certificate."""
        if (key := (host, proxy)) not in self._pools:
            way = _way_out(proxy) if proxy else None
            self._pools.setdefault(key, httpcore.ConnectionPool(self._trust, way, max_connections=None))
        return self._pools[key]

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cadata=self._clients.authorities or None)


def _way_out(proxy: str) -> httpcore.Proxy:
    parts = urlsplit(proxy)
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return httpcore.Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", auth=login)
