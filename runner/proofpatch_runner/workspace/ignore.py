"""Which new files git would ignore, judged on the host from the .gitignore files alone."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".venv",
          "node_modules", ".nyc_output", "*.egg-info", "*.pyc")  # fmt: skip


class IgnoreRules:
    def __init__(self, gitignores: Mapping[str, bytes]) -> None:
        lines = {
            PurePosixPath(path).parent: content.decode("utf-8-sig", "replace").splitlines()
            for path, content in gitignores.items()
        }
        root = PurePosixPath()
        lines[root] = [*CACHES, *lines.get(root, [])]
        self._rules = {folder: GitIgnoreSpec.from_lines(filter(_is_valid, rules)) for folder, rules in lines.items()}

    def ignores(self, path: str) -> bool:
        file = PurePosixPath(path)
        for folder in file.parents:  # the nearest rule wins
            if folder in self._rules:
                ignored = self._rules[folder].check_file(file.relative_to(folder)).include
                if ignored is not None:
                    return ignored
        return False


def is_cache(path: str) -> bool:
    """Not worth telling anyone about."""
    return any(fnmatchcase(part, pattern) for part in path.split("/") for pattern in CACHES)


def _is_valid(line: str) -> bool:
    """Git skips a pattern that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True
