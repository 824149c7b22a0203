"""What tox's default environment installs and runs. tox itself would test a packaged copy, and need a network."""

import re
from dataclasses import dataclass
from shlex import join
from typing import Any

from proofpatch_runner.environment.automation import literal_variables
from proofpatch_runner.environment.folder import Folder, items, lines, scalar, table
from proofpatch_runner.sandbox.backend import REPO

_CONDITION = re.compile(r"([\w{},!.-]+)\s*:\s+(.*)")


@dataclass(frozen=True)
class Tox:
    deps: list[str]
    varied: list[str]
    """The dependencies that a factor other than Python's version chooses, such as each version of a framework."""
    extras: list[str]
    groups: list[str]
    commands: list[str]
    env: dict[str, str]


def read_tox(folder: Folder, tool: dict[str, Any]) -> Tox:
    ini = folder.ini("tox.ini") or folder.ini("setup.cfg")
    native = table(folder.toml("tox.toml") or tool.get("tox"), "env_run_base")

    def setting(*names: str) -> list[str]:
        found = [line for name in names for line in lines(native.get(name)) or _lines(ini, "testenv", name)]
        return [re.sub(r"\{tox(inidir|_root)\}/", "", line) for line in found]

    def names(key: str) -> list[str]:
        return [name for line in setting(key) for name in re.findall(r"[\w.-]+", line) if "{" not in line]

    commands = [join(map(scalar, filter(scalar, items(command)))) for command in items(native.get("commands"))]
    pairs = (line.partition("=") for line in _lines(ini, "testenv", "setenv") + _lines(ini, "testenv", "set_env"))
    env = {name.strip(): value.strip().replace("{toxinidir}", f"{REPO}/{folder.path}") for name, _, value in pairs}
    conditional = map(_CONDITION.fullmatch, lines(table(ini, "testenv").get("deps")))
    return Tox(
        deps=setting("deps"),
        varied=[found[2] for found in conditional if found and not re.match(r"!|(py)+(?![a-z])", found[1])],
        extras=names("extras"),
        groups=names("dependency_groups"),
        commands=commands or list(map(as_typed, setting("commands"))),
        env=literal_variables(
            {name: env[name] for name in ("DJANGO_SETTINGS_MODULE", "PYTHONPATH", "TZ") if name in env}
        ),
    )


def as_typed(command: str) -> str:
    """What tox would run, given no arguments, as one would type it in the project's folder."""
    command = re.sub(r"\{(env_?bin_?dir|toxinidir|tox_root)\}(/|\{/\})", "", command)
    command = re.sub(r"\{(toxinidir|tox_root)\}", ".", re.sub(r"\{env_?python\}", "python", command))
    return re.sub(r"\{posargs:?([^{}]*)\}|\[\]", r"\1", command)


def _lines(ini: dict[str, Any], section: str, key: str, follow: bool = True) -> list[str]:
    """Those that hold when no factor is chosen."""
    found = []
    for line in lines(table(ini, section).get(key)):
        if condition := _CONDITION.fullmatch(line):
            if not all(factor.startswith("!") for factor in condition[1].split("-")):
                continue
            line = condition[2]
        reference = re.fullmatch(r"\{\[(.+)\](\w+)\}", line)
        found += _lines(ini, reference[1], reference[2], follow=False) if reference and follow else [line]
    return found
