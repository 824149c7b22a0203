"""HTTP to GitHub: credentials, paging, and telling an outage from a refusal."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import httpx
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from githubkit import GitHub
from githubkit.auth.app import AppAuth
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed

from proofpatch_runner.errors import Blocked

P = ParamSpec("P")
T = TypeVar("T")

TIMEOUT = 30
PAUSES = (0.2, 1, 2, 4)
LONGEST_PAUSE = 10
TOKEN_LIFETIME = 45 * 60  # of GitHub's 60 minutes, so that a long push never starts on a token that is nearly spent

_sessions = threading.local()


class Outage(Exception):
    """GitHub may do this later. The call may also have taken effect."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(Exception):
    """GitHub will not do this until a person changes something."""

    def __init__(self, message: str, status: int = 0, permission: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.permission = permission


def persistent(action: Callable[P, T]) -> Callable[P, T]:
    """Ride out a short outage. Only for what can be repeated, such as a write that first looks for its result."""

    @wraps(action)
    def repeated(*args: P.args, **kwargs: P.kwargs) -> T:
        for pause in PAUSES:
            try:
                return action(*args, **kwargs)
            except Outage as outage:
                if outage.retry_after > LONGEST_PAUSE:
                    raise
                time.sleep(max(pause, outage.retry_after))
        return action(*args, **kwargs)

    return repeated


@dataclass(frozen=True)
class AppKey:
    id: str
    private_key: str = field(repr=False)

    @classmethod
    def parse(cls, app_id: str, pem: str) -> "AppKey":
        pem = pem.replace("\\n", "\n")  # as it is written where a variable must fit on one line
        try:
            load_pem_private_key(pem.encode(), None)
        except (ValueError, TypeError):
            raise Blocked(
                "The App's private key is missing or is not a PEM key. Set PROOFPATCH_GITHUB_APP_PRIVATE_KEY to the "
                "content of the App's .pem file, or PROOFPATCH_GITHUB_APP_PRIVATE_KEY_FILE to its path."
            ) from None
        return cls(app_id, pem)


class Client:
    """Calls GitHub with a token, as an App, or as nobody."""

    def __init__(self, url: str, credential: str | AppKey | None) -> None:
        self.url = url
        self.is_app = isinstance(credential, AppKey)
        self._credential = credential

    def token(self) -> str:
        if not isinstance(key := self._credential, AppKey):
            return key or ""
        return AppAuth(_session(self.url), key.id, key.private_key).get_jwt()

    def renew(self) -> bool:
        """Forget a token that GitHub turned down. True if another can be had."""
        return False

    def call(self, method: str, path: str, body: dict[str, Any] | None = None, **query: str | int) -> Any:
        return self.request(method, path, body, query).json()

    def pages(self, path: str, **query: str | int) -> Iterator[Any]:
        response = self.request("GET", path, query=query | {"per_page": 100})
        yield response.json()
        while "next" in response.links:
            response = self.request("GET", response.links["next"]["url"])
            yield response.json()

    def request(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None = None,
        query: dict[str, str | int] | None = None,
        accept: str = "application/vnd.github+json",
    ) -> httpx.Response:
        def send() -> httpx.Response:
            # Enterprise Server trails github.com, and every release of it has the older version.
            version = "2022-11-28" if self.url.endswith("/api/v3") else "2026-03-10"
            headers = {"X-GitHub-Api-Version": version, "Accept": accept}
            headers |= {"Authorization": f"Bearer {self.token()}"} if self._credential else {}
            return _send(self.url, method, path, json=body, params=query or None, headers=headers)

        try:
            return send()
        except Refused as refusal:
            if refusal.status != 401 or not self.renew():
                raise
        return send()

    def graphql(self, query: str, **variables: str) -> None:
        reply = self.call("POST", f"{self.url.removesuffix('/v3')}/graphql", {"query": query, "variables": variables})
        if message := "; ".join(error["message"] for error in reply.get("errors", ())):
            raise Outage(message, retry_after=60) if "rate limit" in message else Refused(message)


class Installation(Client):
    """An App at work in one repository, with short-lived tokens that reach no other."""

    def __init__(self, app: Client, installation: int | None, repository: str) -> None:
        super().__init__(app.url, app._credential)
        self._app, self._installation = app, installation
        self._scope = {"repositories": [repository.partition("/")[2]]}
        self._lock = threading.Lock()
        self._token, self._stale_at = "", 0.0

    def token(self) -> str:
        with self._lock:
            if time.time() >= self._stale_at:
                if self._installation is None:
                    raise Refused("The event came from a repository's own webhook, not from the App's")
                path = f"/app/installations/{self._installation}/access_tokens"
                self._token = self._app.call("POST", path, self._scope)["token"]
                self._stale_at = time.time() + TOKEN_LIFETIME
            return self._token

    def renew(self) -> bool:
        self._stale_at = 0
        return True


def _session(url: str) -> GitHub[Any]:
    """One for each thread, kept open: a new one costs a TLS handshake. It holds no credential."""
    sessions: dict[str, GitHub[Any]] = vars(_sessions)
    if url not in sessions:
        # githubkit's own retry repeats a POST that may have worked, and sleeps for up to an hour.
        session = GitHub(base_url=url, user_agent="proofpatch", timeout=TIMEOUT, auto_retry=False, http_cache=False)
        sessions[url] = ExitStack().enter_context(session)
    return sessions[url]


def _send(url: str, method: str, path: str, **options: Any) -> httpx.Response:
    try:
        return _session(url).request(method, path, **options).raw_response
    except RateLimitExceeded as error:
        raise Outage("GitHub's rate limit is spent", error.retry_after.total_seconds()) from None
    except RequestFailed as error:
        raise _failure(error.response.raw_response) from None
    except RequestError as error:
        raise Outage(f"GitHub could not be reached: {error.exc}") from None


def _failure(response: httpx.Response) -> Outage | Refused:
    status = response.status_code
    if status >= 500:
        return Outage(f"GitHub answered {status}")
    try:
        body = response.json()
        details = [each.get("message", "") if isinstance(each, dict) else each for each in body.get("errors", ())]
        message = ": ".join(filter(None, [body["message"], *details]))
    except (ValueError, KeyError):
        message = f"GitHub answered {status}"
    if status == 429 or "rate limit" in message:
        return Outage(message, retry_after=60)
    return Refused(message, status, response.headers.get("X-Accepted-GitHub-Permissions", ""))


def download(url: str, limit: int) -> tuple[bytes, str] | None:
    """The content and media type behind a signed link, or None. Sends no credential and follows no redirect."""
    content = bytearray()
    try:
        with httpx.stream("GET", url, timeout=TIMEOUT) as response:
            for chunk in response.raise_for_status().iter_bytes():
                content += chunk
                if len(content) > limit:
                    return None
    except httpx.HTTPError:
        return None
    return bytes(content), response.headers.get("Content-Type", "").partition(";")[0]
