"""Allow, ask or deny, for every command in a line of shell."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from proofpatch_runner.settings.repository import Commands
from proofpatch_runner.verify.grammar import find, parse_as

INSTALLS = (
    "pip* install", "uv add", "uv sync", "uv pip install", "poetry add", "poetry install", "pipenv install",
    "npm install", "npm i", "npm ci", "npm add", "npm update", "yarn add", "yarn install", "pnpm add", "pnpm install",
    "go get", "go install", "go mod tidy", "cargo add", "cargo install", "gem install", "bundle install",
)  # fmt: skip
_TESTS = ("pytest", "unittest", "tox", "nox", "jest", "vitest", "mocha", "tape", "node --test", "npm test", "yarn test",
          "pnpm test", "go test", "cargo test", "make test")  # fmt: skip
_SILENT = {"cd", "export", "set", "source", "."}
_WRAPPERS = {"builtin", "command", "env", "exec", "nice", "nohup", "npx", "setsid", "stdbuf", "sudo", "time", "timeout",
             "xargs", "find", "uvx", "uv", "poetry"}  # fmt: skip
_SHELLS = {"sh", "bash", "dash", "zsh", "eval"}
_DEPTH_LIMIT = 5

Words = tuple[str, ...]


@dataclass(frozen=True)
class Ruling:
    action: Literal["allow", "ask", "deny"]
    reason: str = ""
    installs: bool = False
    """It needs the package registries."""


def rule_on(line: str, rules: Commands) -> Ruling:
    """The strictest ruling on any command in the line wins."""
    commands = list(_commands(line))
    variants = [(words, variant) for words in commands for variant in _unwrapped(words)]
    for _, variant in variants:
        if rule := _first_match(rules.deny, variant):
            return Ruling("deny", f"the repository's settings deny `{rule}`")
    installing = [words for words, variant in variants if any(_starts_with(variant, rule) for rule in INSTALLS)]
    for _, variant in variants:
        if rule := _first_match(rules.ask, variant):
            return Ruling("ask", f"the repository's settings ask before `{rule}`", bool(installing))
    if (rules.deny or rules.ask) and any(set(words[0]) & set("$`*?{") for words in commands):
        return Ruling("ask", "what it runs cannot be told from its text", bool(installing))
    for words in installing:
        if not any(_starts_with(variant, rule) for variant in _unwrapped(words) for rule in rules.allow):
            return Ruling("ask", "it installs dependencies", installs=True)
    return Ruling("allow", installs=bool(installing))


def runs_tests(line: str, test_command: str | None) -> list[bool]:
    """For each command in the line that prints something of its own, whether it runs tests."""
    rules = [*_TESTS, *(" ".join(next(_unwrapped(words))[:3]) for words in list(_commands(test_command or ""))[-1:])]
    return [
        any(_starts_with(variant, rule) for variant in _unwrapped(words) for rule in rules)
        for words in _commands(line)
        if words[0] not in _SILENT and not (words[0] in ("head", "tail") and "|" in line)
    ]


def _commands(line: str, depth: int = 0) -> Iterator[Words]:
    """Each simple command, wherever it stands: in a pipe, a list, a substitution or a nested shell."""
    for node in find(parse_as("bash", line), "command"):
        parts = [part.text() for part in (node.field("name"), *node.field_children("argument")) if part]
        if not (words := tuple(map(_unquoted, parts))):
            continue
        yield words
        for program, *arguments in _unwrapped(words):
            if program not in _SHELLS:
                continue
            reads_input = all(argument.startswith("-") for argument in arguments)
            if reads_input or depth == _DEPTH_LIMIT:
                yield ("$unknown",)
            else:
                script = " ".join(argument for argument in arguments if not argument.startswith("-"))
                yield from _commands(script, depth + 1)


def _unwrapped(words: Words) -> Iterator[Words]:
    """The command, and whatever it might be starting in turn."""
    program = words[0].rpartition("/")[2]
    yield (program, *words[1:])
    if program in _WRAPPERS or (program.startswith("python") and "-m" in words):
        for index, word in enumerate(words[1:20], 1):
            if not word.startswith("-"):
                yield (word.rpartition("/")[2], *words[index + 1 :])


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _starts_with(words: Words, rule: str) -> bool:
    wanted = rule.split()
    if len(wanted) > 1 and not any(word.startswith("-") for word in wanted):
        words = tuple(word for word in words if not word.startswith("-"))
    return len(words) >= len(wanted) and all(map(fnmatchcase, words, wanted))


def _first_match(rules: Sequence[str], words: Words) -> str | None:
    """A forbidding rule matches its program with its other words anywhere, so `git -C x push` is `git push`."""
    for rule in rules:
        program, *others = rule.split() or [""]
        if fnmatchcase(words[0], program.rpartition("/")[2]) and all(
            any(fnmatchcase(word, other) for word in words[1:]) for other in others
        ):
            return rule
    return None
