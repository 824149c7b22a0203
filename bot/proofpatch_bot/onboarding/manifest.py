"""GitHub's manifest flow: a local page sends the manifest, and GitHub sends the browser back with a code."""

import html
import json
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from proofpatch_bot.github.app import create_from_manifest
from proofpatch_bot.github.client import Outage, Refused
from proofpatch_bot.github.models import App
from proofpatch_bot.settings import APP_FILE, BotSettings
from proofpatch_runner.errors import Blocked


class Registration(ThreadingHTTPServer):
    timeout = 0.2

    def __init__(self, settings: BotSettings, public_url: str, organisation: str | None, port: int) -> None:
        self.saved_at = settings.home / APP_FILE
        if self.saved_at.exists():
            raise Blocked(f"{self.saved_at} already holds an App's credentials. Move it away to make another.")
        if not public_url.startswith(("https://", "http://")):
            raise Blocked("--url must start with https://, as in https://proofpatch.example.com.")
        try:
            super().__init__(("127.0.0.1", port), _Page)
        except OSError as error:
            raise Blocked(f"Cannot listen on port {port}: {error.strerror}.") from None
        self._settings, self._organisation = settings, organisation
        self._public_url = public_url.rstrip("/").removesuffix("/webhook")
        self._state = secrets.token_urlsafe(16)
        self._outcome: App | Blocked | None = None
        self.url = f"http://127.0.0.1:{self.server_port}/{self._state}"

    def wait(self) -> App:
        while self._outcome is None:
            self.handle_request()
        if isinstance(self._outcome, Blocked):
            raise self._outcome
        return self._outcome

    def respond(self, path: str, query: dict[str, str]) -> tuple[str, App | Blocked | None] | None:
        """A page, and the outcome if it is the last. The secret path keeps other sites and users out."""
        if path != f"/{self._state}":
            return None
        if "code" not in query or query.get("state") != self._state:
            return self._form(), None
        try:
            app = create_from_manifest(self._settings.github_url, query["code"])
        except (Refused, Outage) as error:
            return "GitHub did not hand over the App.", Blocked(f"GitHub did not hand over the App: {error}.")
        self._save(app)
        return f'The App is made. <a href="{html.escape(app.html_url)}/installations/new">Install it</a>.', app

    def finish(self, outcome: App | Blocked | None) -> None:
        self._outcome = self._outcome or outcome

    def _form(self) -> str:
        manifest = json.loads(files(__package__).joinpath("app-manifest.json").read_text()) | {
            "name": f"proofpatch-{self._organisation or secrets.token_hex(3)}"[:34],  # names are unique on GitHub
            "url": self._public_url,
            "hook_attributes": {"url": f"{self._public_url}/webhook"},
            "redirect_url": self.url,
        }
        owner = f"/organizations/{quote(self._organisation, safe='')}" if self._organisation else ""
        target = f"{self._settings.github_web_url}{owner}/settings/apps/new?state={self._state}"
        return (
            f'<form method="post" action="{html.escape(target)}">'
            f'<input type="hidden" name="manifest" value="{html.escape(json.dumps(manifest))}">'
            "<button>Continue to GitHub</button></form><script>document.forms[0].submit()</script>"
        )

    def _save(self, app: App) -> None:
        values = {
            "GITHUB_URL": self._settings.github_url,
            "GITHUB_APP_ID": str(app.id),
            "GITHUB_APP_PRIVATE_KEY": app.pem,
            "WEBHOOK_SECRET": app.webhook_secret,
        }
        _write_private(
            self.saved_at, "".join(f"PROOFPATCH_{name}={json.dumps(value)}\n" for name, value in values.items())
        )


def _write_private(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(text)


class _Page(BaseHTTPRequestHandler):
    server: Registration

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if not (response := self.server.respond(url.path, dict(parse_qsl(url.query)))):
            return self.send_error(404)
        try:
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"<!doctype html><title>proofpatch</title>{response[0]}".encode())
        finally:
            self.server.finish(response[1])

    def log_message(self, *_: Any) -> None:
        """The address holds the code."""
