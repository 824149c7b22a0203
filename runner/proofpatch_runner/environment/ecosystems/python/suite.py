"""How a Python project's tests are run, and what they use without declaring it."""

import re
from functools import cached_property
from shlex import join

from proofpatch_runner.environment.automation import Automation, simple_commands, words
from proofpatch_runner.environment.ecosystems.python.django import settings_module
from proofpatch_runner.environment.ecosystems.python.needs import TESTS, Declarations
from proofpatch_runner.environment.folder import table

_FOUND_BY_PYTEST = r"(?:.*/)?(?:test_[^/\n]*|[^/\n]*_test)\.py"
_ONLY_BY_UNITTEST = r"(?:.*/)?test(?!_)\w*\.py"
_PYTEST = re.compile(r"(?:^|\s)py\.?test(?:\s+(.*))?$")
_OTHER_RUNNER = re.compile(r"(?:^|\s)(-m (?:unittest|django test)\b.*|[\w./]*(?:manage\.py test|runtests\.py)\b.*)")
_GIT_IDENTITY = "git config --global user.name Tests && git config --global user.email tests@example.com || true"
_KEPT_OPTIONS = ("--doctest-modules",)
_KEPT_WITH_VALUE = ("-m", "--ignore", "--deselect", "--ds", "--import-mode", "--doctest-glob")
_DROPPED_WITH_VALUE = ("--cov", "--cov-config", "--cov-report", "-c", "-k", "-W", "-p", "-o", "--rootdir", "--basetemp")
# Only well-known names: installing whatever a test imports would hand the sandbox to whoever registers that name.
_LIBRARIES = {
    **{name: name for name in ("hypothesis", "mock", "freezegun", "responses", "parameterized", "pytz", "six", "numpy",
                               "requests", "respx", "httpx", "faker", "pretend", "pyfakefs", "testfixtures", "trio",
                               "typing_extensions", "setuptools", "syrupy", "time_machine", "dirty_equals", "ddt")},
    "yaml": "PyYAML", "dateutil": "python-dateutil", "attr": "attrs", "factory": "factory-boy",
    "django": "Django tzdata", "zoneinfo": "tzdata",  # small images have no time zones
    "requests_mock": "requests-mock", "pytest_asyncio": "pytest-asyncio", "pytest_mock": "pytest-mock",
}  # fmt: skip
_PLUGINS_BY_OPTION = {
    "pytest-cov": r"--(no-)?cov\b",
    "pytest-xdist": r"-n ?(auto|logical|\d)|--numprocesses|--dist\b",
    "pytest-timeout": r"--timeout|\btimeout\b",
    "pytest-asyncio": r"asyncio[_-]",
    "pytest-django": r"DJANGO_SETTINGS_MODULE|--ds\b",
    "pytest-benchmark": r"--benchmark",
    # These are otherwise left out as a developer's tools, but pytest refuses an option that it does not know.
    **{f"pytest-{tool}": rf"--{tool}(?![\w-])" for tool in ("flake8", "black", "mypy", "ruff")},
}
_PLUGINS_BY_USE = {
    "pytest-mock": r"def test\w*\([^)]*\bmocker\b",
    "pytest-asyncio": r"mark\.asyncio",
    "pytest-django": r"mark\.django_db",
    "pytest-timeout": r"mark\.timeout",
}


class Suite:
    def __init__(self, declared: Declarations, automation: Automation) -> None:
        self._declared, self._folder, self._sources = declared, declared.folder, declared.test_sources
        self._automation = automation.text
        self._scripts = (simple_commands(declared.tox.commands), automation.test_commands, automation.commands)

    def command(self) -> str | None:
        for script in self._scripts:
            runs = [line for line in script if "install" not in line]
            if found := [match[1] or "" for line in runs if (match := _PYTEST.search(line))]:
                return self._pytest(found)
            others = [match[1] for line in runs if (match := _OTHER_RUNNER.search(line)) and not set(line) & set("${|")]
            if others and not self._uses_pytest:
                return f"python {re.sub(r' --(testrunner|parallel)([ =][^ -]+)?', '', others[0].strip())}"
        if "manage.py" in self._folder and not self._uses_pytest:
            return "python manage.py test"
        return self._pytest([""]) if self._folder.matching(r".*\.py") else None

    def undeclared(self, command: str) -> list[str]:
        """Asking for these again is harmless, since no version is named."""
        imported = set(re.findall(r"(?m)^(?:import|from) (\w+)", self._sources))
        libraries = [
            package
            for module, packages in _LIBRARIES.items()
            if module in imported and not self._folder.matching(rf"(?:.*/)?{module}(?:\.py|/__init__\.py)")
            for package in packages.split()
        ]
        if not re.search(r"\bpy\.?test\b", command):
            return libraries
        options = f"{command} {self._configuration} {self._declared.tox.env}"
        plugins = [plugin for plugin, sign in _PLUGINS_BY_OPTION.items() if re.search(sign, options)]
        plugins += [plugin for plugin, sign in _PLUGINS_BY_USE.items() if re.search(sign, self._sources)]
        return ["pytest>=6.2.5", *plugins, *libraries]  # older ones break on Python 3.10

    def preparations(self) -> list[str]:
        """What any developer's machine has, and a new one does not."""
        return [_GIT_IDENTITY] if re.search(r"""\bgit["', ]+commit\b""", self._sources) else []

    def _pytest(self, invocations: list[str]) -> str:
        """With the repository's choice of tests, and without its options for coverage and reports."""
        options, _ = self._selection(invocations[0])
        chosen = [self._selection(invocation)[1] for invocation in invocations]
        paths = [path for group in chosen for path in group] if all(chosen) else []
        if "python_files" not in self._configuration and (patterns := self._other_names()):
            options += ["-o", f"python_files={patterns}"]
        stated = f"{options} {self._configuration} {self._declared.tox.env}"
        has_settings = re.search(_PLUGINS_BY_OPTION["pytest-django"], stated, re.IGNORECASE)
        if not has_settings and (module := settings_module(self._declared, self._automation)):
            options.append(f"--ds={module}")
        return join(["python", "-m", "pytest", *options, *dict.fromkeys(paths)])

    def _other_names(self) -> str | None:
        """Patterns for test files, if pytest's own would miss some."""
        folder = self._folder
        if not folder.matching(_FOUND_BY_PYTEST):
            return "test*.py *_test*.py tests/*.py test/*.py" if folder.matching(f".*{TESTS}") else None
        is_for_unittest = not self._uses_pytest and "def test" in folder.text(*folder.matching(_ONLY_BY_UNITTEST))
        return "test*.py *_test.py" if is_for_unittest else None

    def _selection(self, invocation: str) -> tuple[list[str], list[str]]:
        arguments = words(invocation)
        options, paths = [], []
        for before, word in zip(["", *arguments], arguments, strict=False):
            if set(word) & set("${}") or before in _DROPPED_WITH_VALUE:
                continue
            if before in _KEPT_WITH_VALUE:
                options += [before, word]
            elif word in _KEPT_OPTIONS or ("=" in word and word.partition("=")[0] in _KEPT_WITH_VALUE):
                options.append(word)
            elif word in self._folder or self._folder.has_folder(word):
                paths.append(word)
        return options, paths

    @cached_property
    def _configuration(self) -> str:
        declared, folder = self._declared, self._folder
        sections = [table(folder.ini(name), "pytest") for name in ("pytest.ini", ".pytest.ini", "tox.ini")]
        sections += [table(declared.tool, "pytest"), table(declared.cfg, "tool:pytest"), folder.toml("pytest.toml")]
        return " ".join(str(section) for section in sections if section)

    @property
    def _uses_pytest(self) -> bool:
        return bool(self._configuration or re.search(r"(?m)^(import pytest|from pytest|def test_)", self._sources))
