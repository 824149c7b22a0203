"""Finds secrets: those that we hold, a few shapes of our own, and all that Kingfisher knows."""

import os
import re
import threading
from functools import cache
from typing import TYPE_CHECKING

from proofpatch_runner.git.store import Store
from proofpatch_runner.record.request import Request

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MARKER = "[redacted by proofpatch]"
_SHORTEST = 8
_SENSITIVE_NAME = re.compile(
    r"""(?!.*_(FILE|PATH|DIR|HEADER|NAME|TYPE|PREFIX|LENGTH)$)
        .*((KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)\d*(_|$) | _(PASS|PWD|AUTH)\d*$)""",
    re.IGNORECASE | re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export\s+)?(([\w.:/-]+)[ \t]*=[ \t]*(["'])?)([^\s=].*?)(?(3)(?:\3|$)|(?:[ \t]+#.*|[ \t]*)$)""",
    re.MULTILINE,
)
_SECRET_FILE = re.compile(r"\.env(\.(?!example|sample|template|dist).+)?|\.npmrc|\.pypirc|id_[a-z0-9]+|.+\.(pem|key)")
_MOST_FILES = 50
_KEY_BODY = re.compile(r"PRIVATE KEY-----\r?\n((?:[A-Za-z0-9+/=]+\r?\n)*[A-Za-z0-9+/=]+)")
_SHAPES = (re.compile(r"ghs_[\w.-]{36,}"), _KEY_BODY)
_loading = threading.Lock()


class Redactor:
    def __init__(self, parent: "Redactor | None" = None) -> None:
        """It knows what its parent knows, and keeps what it learns to itself."""
        self._parent = parent
        self._own: dict[str, str] = {}
        self._public = ""
        for name, value in os.environ.items():
            if _SENSITIVE_NAME.match(name):
                self.learn(value)
            self.learn(*_URL_PASSWORD.findall(value))

    def learn(self, *secrets: str) -> None:
        self._own = self._own | dict.fromkeys(filter(_is_distinctive, secrets), MARKER)

    def learn_repository(self, store: Store, *trees: str) -> None:
        """Mask what is in files such as `.env` and keys, whichever tool shows it and in whatever part."""
        for tree in set(trees):
            paths = [path for path in store.entries(tree) if _SECRET_FILE.fullmatch(path.rpartition("/")[2])]
            for content in store.files(tree, paths[:_MOST_FILES]).values():
                self._learn_file(content.decode("utf-8-sig", "replace").replace("\r", ""))

    def learn_request(self, store: Store, request: Request) -> None:
        """A run cannot go on without its repository's name and commits, so no part of those counts as a secret."""
        commits = {request.base, request.start, request.policy or request.base}
        self._public = " ".join([request.repository, *commits])
        self.learn_repository(store, *commits.difference(store.missing(commits)))

    def _learn_file(self, text: str) -> None:
        for body in _KEY_BODY.findall(text):
            self.learn(*body.split())
        for assignment, name, _, value in _ASSIGNMENT.findall(text):
            if _SENSITIVE_NAME.match(name):
                self.learn(value)
            if len(value) >= _SHORTEST:
                self._own = self._own | {assignment + value: assignment + MARKER}
            self.learn(*_URL_PASSWORD.findall(value))

    @property
    def _known(self) -> dict[str, str]:
        return self._parent._known | self._own if self._parent else self._own

    def find(self, text: str) -> set[str]:
        if len(text) < _SHORTEST:
            return set()
        found = {secret for secret in self._known if secret in text and secret not in self._public}
        found.update(match for shape in _SHAPES for match in shape.findall(text))
        found.update(finding.secret for finding in _scanner().scan(text.encode(errors="replace")) if finding.visible)
        return {secret for secret in found if MARKER.split()[0] not in secret and _is_distinctive(secret)}

    def redact(self, text: str) -> str:
        """Line numbers stay as they were."""
        for secret in sorted(self.find(text), key=len, reverse=True):
            text = text.replace(secret, self._known.get(secret, MARKER) + "\n" * secret.count("\n"))
        return text


def _is_distinctive(secret: str) -> bool:
    """Masking a password such as `postgres` would garble ordinary text, and so give it away."""
    return len(secret) >= (2 * _SHORTEST if secret.isalpha() and secret.islower() else _SHORTEST)


def load_rules_ahead() -> None:
    """Loading takes a quarter of a second outside the interpreter's lock, so it can run beside imports."""
    threading.Thread(target=_scanner).start()


def _scanner() -> "Scanner":
    with _loading:
        return _loaded_scanner()


@cache
def _loaded_scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)
