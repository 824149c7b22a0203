"""Notices when a manifest raises a dependency's major version."""

import re

_MANIFEST = re.compile(
    r"(^|/)(package\.json|go\.mod|Cargo\.toml|pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*\.(txt|in)"
    r"|requirements/[^/]+\.(txt|in))$"
)
_SPELLINGS = [
    re.compile(
        r"""(?<![\w./-])([A-Za-z][\w.-]*)(?:\[[\w,. -]*\])?\s*\(?(?:<=?[\d.]+\s*,\s*)?(?:===?|>=?|~=)\s*(\d+)"""
    ),
    re.compile(r"""^\s*([\w.-]+)\s*=\s*(?:\{[^}\n]*?version\s*=\s*)?["'][\^~>= ]*(\d+)""", re.MULTILINE),
    re.compile(r'"([@\w./-]+)"\s*:\s*"[\^~>=v ]*(\d+)'),
    re.compile(r"([\w-]+\.[\w./-]+?)(?:/v\d+)? v(\d+)\."),
]
_NOT_DEPENDENCIES = {"version", "current-version", "minversion"}


def major_upgrades(path: str, old: bytes, new: bytes) -> list[str]:
    """As in "flask from 2 to 3"."""
    if not _MANIFEST.search(path):
        return []
    before, after = _majors(old), _majors(new)
    return [f"{name} from {major} to {after[name]}" for name, major in before.items() if after.get(name, 0) > major]


def _majors(manifest: bytes) -> dict[str, int]:
    majors: dict[str, int] = {}
    for spelling in _SPELLINGS:
        for name, major in spelling.findall(manifest.decode(errors="replace")):
            if (name := name.lower().replace("_", "-")) not in _NOT_DEPENDENCIES:
                majors[name] = max(majors.get(name, 0), int(major[:9]))
    return majors
