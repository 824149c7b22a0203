"""Servers on loopback that stand for registries, other hosts and a company's proxy."""

import contextlib
import os
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site(ThreadingHTTPServer):
    """Serves `pages`, bytes or a URL to redirect to, and notes each request. It also tunnels, to loopback only."""

    request_queue_size = 512

    def __init__(self, pages=None, authority=None, login=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.login, self.requests = pages or {}, login, []
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if authority else 'http'}://{self.place}"
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers))
        page = self.server.pages.get(self.path, body or None)
        if self.server.login and self.headers["Authorization"] != self.server.login:
            self._reply(401)
        elif isinstance(page, str):
            self._reply(302, Location=page)
        else:
            self._reply(404 if page is None else 200, page or b"")

    do_POST = do_GET  # noqa: N815

    def do_CONNECT(self):
        self.server.requests.append((self.command, self.path, self.headers))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with contextlib.suppress(OSError):
                while data := (source := select.select([far, self.connection], [], [])[0][0]).recv(2**16):
                    (self.connection if source is far else far).sendall(data)

    def _reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Content-Type": "text/html", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def use_registry(monkeypatch, folder, url, **variables):
    """Configures this process as an operator would, so that every client names `url` and no other registry."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    (folder / "npmrc").touch()
    configuration = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": f"{url}/simple",
        "NPM_CONFIG_USERCONFIG": str(folder / "npmrc"),
        "NPM_CONFIG_REGISTRY": f"{url}/npm/",
        "NETRC": str(folder / "netrc"),
        "GOPROXY": "off",
        "GOSUMDB": "off",
    }
    for name, value in (configuration | variables).items():
        monkeypatch.setenv(name, value)
