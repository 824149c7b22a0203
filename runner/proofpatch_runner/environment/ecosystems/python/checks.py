"""The lint, type and format checks that a Python project uses itself."""

import re
from collections.abc import Iterator
from shlex import quote
from typing import NamedTuple

from proofpatch_runner.environment.automation import Automation
from proofpatch_runner.environment.ecosystems.python.needs import Declarations
from proofpatch_runner.environment.ecosystems.python.tox import as_typed
from proofpatch_runner.environment.folder import lines, table


class Check(NamedTuple):
    requirement: str
    command: str


class _Tool(NamedTuple):
    invocation: str
    hooks: tuple[str, ...]
    files: tuple[str, ...]
    harmless: str
    """The options with which it changes no file."""


_TOOLS = (
    _Tool("ruff check", ("ruff", "ruff-check"), ("ruff.toml", ".ruff.toml"), "--no-fix"),
    _Tool("ruff format", ("ruff-format",), (), "--diff"),
    _Tool("flake8", ("flake8",), (".flake8",), ""),
    _Tool("black", ("black",), (), "--check --diff"),
    _Tool("isort", ("isort",), (".isort.cfg",), "--check --diff"),
    _Tool("mypy", ("mypy",), ("mypy.ini", ".mypy.ini"), ""),
)
_ARGUMENTS = r"(?:[^$={|<>]|(?<=\w)=(?!=))*"  # not those of a setting, a requirement or a pipe
_REPLACED_OPTIONS = re.compile(
    r"\s+--(fix|apply|recursive|check(-only)?|diff|exit-non-zero-on-fix|output-format[ =]\S+)(?!\S)"
)


def find_checks(declared: Declarations, automation: Automation) -> Iterator[Check]:
    tox = (re.sub(r"^commands\s*=\s*", "", line) for line in lines(declared.folder.text("tox.ini")))
    commands = [*automation.commands, *(" ".join(as_typed(line).split()) for line in tox)]
    for tool in _TOOLS:
        program = tool.invocation.split()[0]
        typed = re.compile(rf"(?:(?:python3? -m|(?:uv|poetry|pdm|pipenv) run|uvx) )?{tool.invocation}( {_ARGUMENTS})")
        runs = [found[1] for line in commands if (found := typed.fullmatch(line)) and "--exit-zero" not in line]
        hook = next((name for name in tool.hooks if name in automation.hooks), None)
        if hook or runs or _is_configured(tool, declared, automation):
            arguments = _REPLACED_OPTIONS.sub("", runs[0]).strip() if runs else _target(program, declared)
            command = " ".join(filter(None, (tool.invocation, tool.harmless, arguments)))
            yield Check(program + _pin(program, automation.hooks.get(hook or "", ""), declared), command)


def _is_configured(tool: _Tool, declared: Declarations, automation: Automation) -> bool:
    """Where there is automation and it never names the tool, its section is a leftover."""
    program, _, action = tool.invocation.partition(" ")
    sections = {*declared.tool, *declared.cfg, *declared.folder.ini("tox.ini")}
    if action == "format":
        return "format" in table(declared.tool, program)
    is_used = not automation.text or re.search(rf"(?<!\[)\b{program}\b", automation.text)
    return bool(is_used) and (program in sections or any(name in declared.folder for name in tool.files))


def _target(program: str, declared: Declarations) -> str:
    if program != "mypy":
        return "."
    folder = declared.folder
    settings = table(declared.tool, "mypy") | table(declared.cfg, "mypy") | table(folder.ini("mypy.ini"), "mypy")
    if settings.keys() & {"files", "packages", "modules"}:
        return ""
    return quote(next(filter(folder.has_folder, ("src", declared.name.replace("-", "_") or "src")), "."))


def _pin(program: str, hook: str, declared: Declarations) -> str:
    """Another version would find other things."""
    locks = declared.folder.text("uv.lock", "poetry.lock", "pdm.lock")
    stated = re.search(rf'(?<![\w-]){program}(?: ?== ?|"\nversion = ")(\d[\w.]*)', locks + declared.everything())
    version = re.search(rf"{program}[^/]*/?@v?(\d+\.[\w.]+)$", hook) or stated
    return f"=={version[1]}" if version else declared.versions_of(program)
