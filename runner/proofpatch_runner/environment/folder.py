"""One folder of a tree, as detection reads it. A file that is missing or malformed is empty."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import yaml

from proofpatch_runner.git.objects import Entry
from proofpatch_runner.git.store import Store

_LARGEST_DOCUMENT = 2**20
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/|,(?=\s*[]}])')


class Folder:
    def __init__(self, store: Store, entries: Mapping[str, Entry], path: str = ".") -> None:
        self._store, self._entries, self.path = store, entries, path
        self._texts: dict[str, str] = {}

    def at(self, path: str) -> "Folder":
        """Another folder of the same tree, named from its root."""
        if path == self.path:
            return self
        other = Folder(self._store, self._entries, path)
        other._texts = self._texts
        return other

    @cached_property
    def names(self) -> list[str]:
        """Every file in or below it."""
        start = "" if self.path == "." else f"{self.path}/"
        return [path[len(start) :] for path in self._entries if path.startswith(start)]

    def matching(self, pattern: str) -> list[str]:
        return re.findall(f"(?m)^(?:{pattern})$", self._listing)

    def __contains__(self, name: str) -> bool:
        return self._full(name) in self._entries

    def has_folder(self, name: str) -> bool:
        return f"\n{posixpath.normpath(name)}/" in self._listing

    def texts(self, names: Iterable[str]) -> dict[str, str]:
        oids = {name: entry.oid for name in names if (entry := self._entries.get(self._full(name))) and entry.is_blob}
        for oid, content in self._store.blobs(set(oids.values()) - self._texts.keys()).items():
            self._texts[oid] = content[:_LARGEST_DOCUMENT].decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return {name: self._texts[oid] for name, oid in oids.items()}

    def text(self, *names: str) -> str:
        return "\n".join(self.texts(names).values())

    def toml(self, name: str) -> dict[str, Any]:
        return _parsed(tomllib.loads, self.text(name))

    def json(self, name: str) -> dict[str, Any]:
        """Comments and trailing commas are allowed, as in devcontainer.json."""
        return _parsed(json.loads, _JSON_EXTRAS.sub(lambda found: found[1] or "", self.text(name)))

    def yaml(self, name: str) -> dict[str, Any]:
        """Scalars stay text, so Python 3.10 is not 3.1."""
        return _parsed(lambda text: yaml.load(text, yaml.BaseLoader), self.text(name))

    def ini(self, name: str) -> dict[str, Any]:
        return _parsed(parse_ini, self.text(name))

    @cached_property
    def _listing(self) -> str:
        return "\n" + "\n".join(self.names)

    def _full(self, name: str) -> str:
        return posixpath.normpath(f"{self.path}/{name}")


def parse_ini(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


def table(data: object, *keys: str) -> dict[str, Any]:
    """The mapping at those keys. Whatever else is there counts as nothing."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def lines(value: object) -> list[str]:
    """The texts in a list, or the lines of a text."""
    found = value.replace("\\\n", " ").splitlines() if isinstance(value, str) else items(value)
    return [line.strip() for line in found if isinstance(line, str) and line.strip()]


def scalar(value: object) -> str:
    return value if isinstance(value, str) else ""


def _parsed(parse: Callable[[str], object], text: str) -> dict[str, Any]:
    try:
        return table(parse(text)) if text else {}
    except (ValueError, RecursionError, yaml.YAMLError, configparser.Error):
        return {}
