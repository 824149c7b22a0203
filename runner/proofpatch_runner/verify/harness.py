"""The files, and parts of files, that say how the tests are run."""

import json
import re
from collections.abc import Iterable

_SETTINGS = re.compile(
    r"""(^|/)(
        \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc | (jest|vitest|karma|ava)\.[\w.-]+
        | vite\.config\.\w+ | \.mocharc[\w.]* | mocha\.opts | \.(tap|nyc|c8|npm)rc[\w.]* | phpunit\.xml[\w.]* | \.rspec
    )$""",
    re.VERBOSE,
)
_TASK_FILES = {"make": r"(GNUm|M|m)akefile|.*\.mk", "just": r"\.?[Jj]ustfile", "task": r"Taskfile\.ya?ml"}
_SHADOW = re.compile(
    r"^(src/|lib/)?(_?pytest|py|unittest|pluggy|(site|user)customize)(\.py$|/__(init|main)__\.py$)|\.pth$"
    r"|(^|/)node_modules/(\.bin|@?(jest|vitest|mocha|tape|chai|expect|assert)[\w-]*)/|^vendor/github\.com/stretchr/"
)
_INTERPRETER = r"\b(?:(?:ba)?sh|python[\d.]*|node|tsx|perl|ruby|source)\s+(?:-[\w=-]+\s+)*"
_RUN_BY = rf"(?:^|[;&|(]\s*|\t@?|{_INTERPRETER}|\s(?:-r|--require|--import)[ =])(?:\./)?"
_TEST_SECTION = re.compile(r"\[+\s*(tool[.:](pytest|tox|coverage)|pytest|tox:|testenv|coverage:)")
_TEST_KEYS = ("jest", "mocha", "ava", "tap", "nyc", "c8")
_TEST_SCRIPT = re.compile("test|spec|unit|cover|check|^ci$")


def is_harness(path: str, commands: str) -> bool:
    """`commands` is the test command and whatever it may run in turn."""
    name = path.rpartition("/")[2]
    by_tool = any(
        re.search(rf"\b{tool}\b", commands) and re.fullmatch(file, name) for tool, file in _TASK_FILES.items()
    )
    is_run = name in commands and re.search(rf"{_RUN_BY}{re.escape(path)}(?![\w./])", commands, re.MULTILINE)
    return bool(_SETTINGS.search(path) or shadows_runner(path) or by_tool or is_run)


def shadows_runner(path: str) -> bool:
    return bool(_SHADOW.search(path))


def is_mixed(path: str) -> bool:
    """Whether it describes the package as well as its tests."""
    return path.rpartition("/")[2] in ("package.json", "pyproject.toml", "setup.cfg")


def scripts_in(package_json: bytes) -> str:
    """The commands that `npm test` may run."""
    return "\n".join(map(str, _split_json(package_json)[0].get("scripts", {}).values()))


def with_test_settings(path: str, content: bytes, donor: bytes) -> bytes:
    """A mixed file, with the donor's settings for tests in place of its own."""
    if path.endswith(".json"):
        (own, rest), (wanted, _) = _split_json(content), _split_json(donor)
        if own == wanted or not rest:
            return content
        scripts = {**rest.get("scripts", {}), **wanted.get("scripts", {})}
        return json.dumps({**rest, **wanted, "scripts": scripts}, indent=2).encode() + b"\n"
    (own_sections, others), (wanted_sections, _) = _split_sections(content), _split_sections(donor)
    return content if own_sections == wanted_sections else _joined([*others, *wanted_sections])


def _split_json(content: bytes) -> tuple[dict[str, dict[str, object]], dict[str, dict[str, object]]]:
    """What is for tests, and the rest."""
    try:
        rest = dict(json.loads(content))
        scripts = dict(rest.get("scripts") or {})
    except (ValueError, TypeError):
        return {}, {}
    for_tests = {key: rest.pop(key) for key in _TEST_KEYS if key in rest}
    for_tests["scripts"] = {name: scripts.pop(name) for name in list(scripts) if _TEST_SCRIPT.search(name)}
    return for_tests, rest | {"scripts": scripts}


def _split_sections(content: bytes) -> tuple[list[str], list[str]]:
    sections = [part.strip() for part in re.split(r"(?m)^(?=\[)", content.decode(errors="surrogateescape"))]
    for_tests = [section for section in sections if _TEST_SECTION.match(section)]
    return for_tests, [section for section in sections if section not in for_tests]


def _joined(sections: Iterable[str]) -> bytes:
    return "".join(f"{section}\n\n" for section in sections).encode(errors="surrogateescape")
