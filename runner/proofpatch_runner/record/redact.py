"""Finds secrets: those that we hold, a few shapes of our own, and all that Kingfisher knows."""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MARKER = "[redacted by proofpatch]"
_SHORTEST = 8
_SENSITIVE_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_ASSIGNMENT = re.compile(r"""^\s*(?:export\s+)?([\w.:/-]+\s*=\s*["']?)([^\s"']+)""", re.MULTILINE)
_SECRET_FILE = re.compile(r"(^|/)(\.env(\.(?!example|sample|template|dist)[\w.-]+)?|\.npmrc|\.pypirc)$")
_SHAPES = (
    re.compile(r"ghs_[\w.-]{36,}"),
    re.compile(r"(?<=PRIVATE KEY-----\n)(?:[A-Za-z0-9+/=]{16,}\n?)+(?:[A-Za-z0-9+/=]+$)?", re.MULTILINE),
)


class Redactor:
    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        for name, value in os.environ.items():
            if _SENSITIVE_NAME.search(name) and not name.endswith(("_FILE", "_PATH")):
                self.learn(value)
            self.learn(*_URL_PASSWORD.findall(value))

    def learn(self, *secrets: str) -> None:
        self._known = self._known | dict.fromkeys(filter(_is_distinctive, secrets), MARKER)

    def learn_file(self, text: str) -> None:
        """Mask the values of a file such as `.env`, whichever tool shows them."""
        for assignment, value in _ASSIGNMENT.findall(text):
            if _SENSITIVE_NAME.search(assignment.partition("=")[0].strip()):
                self.learn(value)
            if len(value) >= _SHORTEST:
                self._known = {assignment + value: assignment + MARKER} | self._known
            self.learn(*_URL_PASSWORD.findall(value))

    def find(self, text: str) -> set[str]:
        if len(text) < _SHORTEST:
            return set()
        found = {secret for secret in self._known if secret in text}
        found.update(match for shape in _SHAPES for match in shape.findall(text))
        found.update(finding.secret for finding in _scanner().scan(text.encode(errors="replace")) if finding.visible)
        return {secret for secret in found if MARKER.split()[0] not in secret and _is_distinctive(secret)}

    def redact(self, text: str) -> str:
        """Line numbers stay as they were."""
        for secret in sorted(self.find(text), key=len, reverse=True):
            text = text.replace(secret, self._known.get(secret, MARKER) + "\n" * secret.count("\n"))
        return text


def secret_files(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if ("env" in path or "rc" in path) and _SECRET_FILE.search(path)]


def _is_distinctive(secret: str) -> bool:
    """Masking a password such as `postgres` would garble ordinary text, and so give it away."""
    return len(secret) >= (2 * _SHORTEST if secret.isalpha() and secret.islower() else _SHORTEST)


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)
