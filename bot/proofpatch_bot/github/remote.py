"""Git between the host's store and GitHub. It never forces a push, and the token is never in a URL or an argument."""

import base64
import re
from collections.abc import Callable
from typing import TypeVar

from proofpatch_bot.github.client import Client, Outage, Refused, persistent
from proofpatch_runner.git.command import GitError
from proofpatch_runner.git.store import Store

T = TypeVar("T")

_UNAUTHORIZED = re.compile(r"Authentication failed|could not read Username|error: 401|HTTP 401")
_PASSING = re.compile(
    r"(?:error:|HTTP) (?:5\d\d|429)|Internal Server Error|Could not resolve|Failed to connect|timed out|too slow"
    r"|Connection re(?:set|fused)|Empty reply|early EOF|curl (?:18|5[256]|92)|TLS connection"
)


class Remote:
    def __init__(self, client: Client, url: str, store: Store) -> None:
        self._client, self._url, self.store = client, url, store

    def refs(self, pattern: str) -> dict[str, str]:
        # Without --heads GitHub sends every ref, and it has one for each pull request there ever was.
        options = ["--heads", "--"] if pattern.startswith("refs/heads/") else ["--"]
        listing = self._connected(lambda env: self.store.git("ls-remote", *options, self._url, pattern, env=env))
        return {ref: commit for commit, ref in (line.split("\t") for line in listing.decode().splitlines())}

    def tip(self, ref: str) -> str | None:
        """Where a ref points now. That commit is in the store afterwards."""
        if commit := self.refs(ref).get(ref):
            self.fetch(commit)
        return commit

    def fetch(self, *commits: str) -> None:
        self._connected(lambda env: self.store.fetch(self._url, *commits, env=env))

    def push(self, commit: str, ref: str) -> None:
        self._connected(lambda env: self.store.git("push", "--quiet", "--", self._url, f"{commit}:{ref}", env=env))

    @persistent
    def _connected(self, operation: Callable[[dict[str, str]], T], *, renewed: bool = False) -> T:
        credential = base64.b64encode(f"x-access-token:{self._client.token()}".encode()).decode()
        env = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{self._url}.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {credential}",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": "120",
        }
        try:
            return operation(env)
        except GitError as error:
            said = str(error)
        if _UNAUTHORIZED.search(said) and not renewed and self._client.renew():
            return self._connected(operation, renewed=True)
        raise Outage(said) if _PASSING.search(said) else Refused(said)
