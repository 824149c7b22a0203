"""What a Python project declares that its tests need."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from proofpatch_runner.environment.automation import Automation, words
from proofpatch_runner.environment.ecosystems.python.tox import Tox, read_tox
from proofpatch_runner.environment.folder import Folder, items, lines, scalar, table

TESTS = r"(?:(?:^|/)(?:test[^/\n]*|conftest|tests?/[^/\n]+)|_tests?)\.py"
_SAMPLE = 200
_ALWAYS_IMPORTED = re.compile(r"(?m)^(?:import|from) (\w+)")
_FOR_TESTS = re.compile(r"(?i)(?<![a-z])(py|unit)?test(s|ing)?(?![a-z])")
_FOR_DEVELOPMENT = re.compile(r"(?i)(?<![a-z])(dev|devel|develop|development|local|ci|default)(?![a-z])")
_SPECIAL = re.compile(r"(?i)doc|lint|typ|min|old|pypy|py2|win|integration|e2e|bench|example|upstream|constraint")
_REQUIREMENTS_FILES = r"(?:(?:tests?|ci|\.ci)/)?[\w.-]*(?:requirements|reqs)[\w.-]*(?:/[\w.-]+)?\.(?:txt|pip)"
_MAIN_FILES = ("requirements.txt", "requirements/base.txt", "requirements/common.txt", "requirements/main.txt")
# A developer's tools are slow to install and quick to conflict. They are left out unless the tests import them.
_TOOLS = re.compile(
    r"(tox|nox|poetry|hatch|pdm|sphinx|mkdocs|pre-commit|flake8|pylint|types|jupyter)(-.*)?|pip|pipenv|pip-tools|uv|"
    r"twine|flit|furo|portray|pdoc3?|(python-)?coveralls|codecov|ipdb|ipython|bump.*version|black|isort|ruff|mypy|"
    r"pyright|bandit|safety|vulture|cruft|pep8-naming|"
    r"pytest-(runner|sugar|github.*|flake8|pep8|black|mypy|ruff|checkdocs|enabler)"
)
_TAKES_A_VALUE = {"-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-binary",
                  "--only-binary", "--upgrade-strategy", "--python", "--progress-bar", "--resolution"}  # fmt: skip


@dataclass
class Needs:
    files: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any((self.files, self.extras, self.groups, self.packages))


class Declarations:
    def __init__(self, folder: Folder, automation: Automation) -> None:
        folder.texts(("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini"))  # in one go
        self.folder, self._automation = folder, automation
        self.pyproject, self.cfg, self.script = (
            folder.toml("pyproject.toml"),
            folder.ini("setup.cfg"),
            folder.text("setup.py"),
        )
        self.tool = table(self.pyproject, "tool")
        self.tox: Tox = read_tox(folder, self.tool)

    @property
    def is_installable(self) -> bool:
        if table(self.tool, "poetry").get("package-mode") is False or table(self.tool, "uv").get("package") is False:
            return False
        # An application lists its dependencies under [project] too, but there is nothing to build.
        is_package = "project" in self.pyproject and ("setuptools" in self.tool or self.folder.has_folder("src"))
        is_described = "project" in self.pyproject or "metadata" in self.cfg or {"poetry", "flit"} & self.tool.keys()
        return bool("setup(" in self.script or is_package or ("build-system" in self.pyproject and is_described))

    @cached_property
    def name(self) -> str:
        tables = (table(self.pyproject, "project"), table(self.tool, "poetry"), table(self.cfg, "metadata"))
        names = [*(scalar(found.get("name")) for found in tables), *re.findall(r"""name=["'](.+?)["']""", self.script)]
        return canonicalize_name(next(filter(None, names), ""))

    @cached_property
    def test_sources(self) -> str:
        """A sample, from the top down."""
        files = sorted(self.folder.matching(f".*{TESTS}"), key=lambda path: path.count("/"))
        return self.folder.text(*files[:_SAMPLE])

    @cached_property
    def imported(self) -> set[str]:
        return set(re.findall(r"(?m)^ *(?:import|from) (\w+)", self.test_sources))

    def for_running(self) -> Needs:
        """What installing the project itself does not bring."""
        needs = Needs(files=[name for name in _MAIN_FILES if name in self.folder][:1])
        if not self.is_installable:
            poetry = _from_poetry(table(self.tool, "poetry", "dependencies"))
            needs.packages = [*lines(table(self.pyproject, "project").get("dependencies")), *poetry]
        return needs

    def for_tests(self) -> Needs:
        needs = self._named(_FOR_TESTS)
        guessed, needs.files = needs.files, []
        needs.extras += self.tox.extras
        needs.groups += self.tox.groups
        for line in self.tox.deps:
            self._add_arguments(needs, words(line) if line.startswith(("-", ".")) else [line])
        needs.packages += self._varied_by_tox()
        needs.packages += lines(table(self.cfg, "options").get("tests_require"))
        needs.packages += _strings(
            re.search(r"(?i)tests?_require\w*\s*=\s*[\[(](.*?)[\])]\s*[,)\n]", self.script, re.DOTALL)
        )
        for command in (*self._automation.test_commands, *self._automation.test_recipe):
            self._add_command(needs, command)
        # Beside a list for tests that is in use, another is for some other Python, or stale.
        if not any(_FOR_TESTS.search(name) and name in self.folder for name in needs.files):
            needs.files[:0] = guessed
        if not (needs.files or needs.extras or needs.groups or self.tox.deps):
            development = self._named(_FOR_DEVELOPMENT)
            needs = Needs(
                development.files, development.extras, development.groups, needs.packages + development.packages
            )
        return self._resolved(needs)

    def extras_that_tests_import(self) -> list[str]:
        """The smallest that brings each library. A test that can do without one imports it in a block."""
        chosen = []
        for module in dict.fromkeys(_ALWAYS_IMPORTED.findall(f"{self.test_sources}\n{self._optional_parts()}")):
            name = canonicalize_name(module)
            spellings = {name, f"py{name}", f"python-{name}"} - {self.name}
            offering = [extra for extra, members in self.extras.items() if spellings & set(map(name_of, members))]
            if offering and not any(_FOR_TESTS.search(extra) for extra in offering):
                chosen.append(min(offering, key=lambda extra: len(self.extras[extra])))
        plain = (extra for extra in chosen if re.fullmatch(r"[\w.-]+", extra))
        return [extra for extra in plain if not (_SPECIAL.search(extra) or _FOR_DEVELOPMENT.search(extra))]

    def _optional_parts(self) -> str:
        """The source of each module that is named after an extra, and that the tests name too."""
        names = [re.escape(extra.replace("-", "_")) for extra in self.extras if re.fullmatch(r"[\w-]+", extra)]
        tested = [name for name in names if re.search(rf"""[."']{name}\b|import .*\b{name}\b""", self.test_sources)]
        modules = self.folder.matching(rf".+/(?:{'|'.join(tested)})(?:/__init__)?\.py") if tested else []
        return self.folder.text(*modules[:_SAMPLE])

    def spelled_out(self, needs: Needs) -> list[str]:
        """As single requirements, for when they cannot be installed together."""
        listed = [line for name in needs.files for line in self._listed_in(name)]
        packages, extras = [*listed, *needs.packages], list(needs.extras)
        for extra in extras:  # it grows, since an extra can name others
            packages += (members := self.extras.get(extra, []))
            extras += [other for other in self._own_extras(members) if other not in extras]
        return _unique(package for package in packages if self._is_worth_installing(name_of(package)))

    def _listed_in(self, name: str, follow: bool = True) -> Iterator[str]:
        for line in lines(self.folder.text(name)):
            if follow and (other := re.match(r"(?:-r|--requirement)[ =]*(\S+)", line)):
                yield from self._listed_in(posixpath.join(posixpath.dirname(name), other[1]), follow=False)
            else:
                yield re.split(r"\s(?:#|--)", line)[0].strip()

    def _own_extras(self, packages: Iterable[str]) -> list[str]:
        requirements = filter(None, map(parse_requirement, packages))
        own = (found for found in requirements if canonicalize_name(found.name) == self.name)
        return [extra for found in own for extra in sorted(found.extras)]

    def versions_of(self, name: str) -> str:
        """The range that a group or an extra allows, if any does."""
        declared = (line for members in (*self._groups.values(), *self.extras.values()) for line in lines(members))
        requirements = (parse_requirement(line) for line in declared if name_of(line) == name)
        return next((str(found.specifier) for found in requirements if found and found.specifier), "")

    def everything(self) -> str:
        """All text that can name a requirement."""
        return self.folder.text("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", *self._files)

    @cached_property
    def extras(self) -> dict[str, list[str]]:
        declared = {
            **table(self.tool, "flit", "metadata", "requires-extra"),
            **table(self.tool, "poetry", "extras"),
            **table(self.cfg, "options.extras_require"),
            **table(self.pyproject, "project", "optional-dependencies"),
        }
        _, _, after = self.script.lower().partition("extras")
        computed = (
            re.findall(r"""["']([\w-]+)["']\]?\s*[:=]|\b(\w+)=\[""", after) if "extras_require" in self.script else []
        )
        return {"".join(name): [] for name in computed} | {name: lines(value) for name, value in declared.items()}

    @cached_property
    def _groups(self) -> dict[str, list[Any]]:
        """The standard's dependency groups, and each tool's own kind."""
        poetry = {name: table(group, "dependencies") for name, group in table(self.tool, "poetry", "group").items()}
        poetry["dev"] = poetry.get("dev", {}) | table(self.tool, "poetry", "dev-dependencies")
        groups: dict[str, list[Any]] = {}
        for name, members in (
            *table(self.pyproject, "dependency-groups").items(),
            *table(self.tool, "pdm", "dev-dependencies").items(),
            *((name, _from_poetry(group)) for name, group in poetry.items()),
            *(("dev", table(self.tool, tool).get("dev-dependencies")) for tool in ("uv", "rye")),
            *(
                (name, lines(table(env).get("dependencies")) + lines(table(env).get("extra-dependencies")))
                for name, env in (
                    table(self.tool, "hatch", "envs") | table(self.folder.toml("hatch.toml"), "envs")
                ).items()
            ),
        ):
            groups[name] = groups.get(name, []) + items(members)
        return {name: members for name, members in groups.items() if members}

    @cached_property
    def _files(self) -> list[str]:
        return self.folder.matching(_REQUIREMENTS_FILES)

    def _varied_by_tox(self) -> Iterator[str]:
        """Those that the tests cannot load without. Of several versions, the newest: later ones are untried."""
        needed = {canonicalize_name(module) for module in _ALWAYS_IMPORTED.findall(self.test_sources)}
        for name in dict.fromkeys(map(name_of, self.tox.varied)):
            if name and name in needed:
                versions = [line for line in self.tox.varied if name_of(line) == name and "@" not in line]
                yield max(versions, key=_first_version) if len(versions) > 1 else name

    def _named(self, purpose: re.Pattern[str]) -> Needs:
        def chosen(names: Iterable[str]) -> list[str]:
            return [name for name in names if purpose.search(name) and not _SPECIAL.search(name)]

        return Needs(sorted(chosen(self._files), key=len)[:1], chosen(self.extras), chosen(self._groups))

    def _add_command(self, needs: Needs, command: str) -> None:
        if found := re.search(r"\bpip3? install (.*)", command):
            self._add_arguments(needs, words(re.sub(r"\S*\$\{\{.*?\}\}\S*", "", found[1])))
        elif re.match(r"(uv|poetry|pdm) (sync|install|run)\b", command):
            needs.extras += (
                self.extras if "--all-extras" in command else re.findall(r"(?:--extras?|-E)[ =](\S+)", command)
            )
            needs.groups += ",".join(re.findall(r"(?:--group|--with|-G)[ =](\S+)", command)).split(",")

    def _add_arguments(self, needs: Needs, arguments: list[str]) -> None:
        for before, word in zip(["", *arguments], arguments, strict=False):
            if before in ("-r", "--requirement") or word.startswith("-r"):
                needs.files.append(word.removeprefix("-r").removeprefix("./"))
            elif before == "--group":
                needs.groups.append(word)
            elif own := re.fullmatch(r"(?:-e)?\./?\[(.+)\]", word):
                needs.extras += re.findall(r"[\w-]+", own[1])
            elif before not in _TAKES_A_VALUE and not word.endswith((".whl", ".gz", ".txt")):
                needs.packages.append(word)

    def _resolved(self, needs: Needs) -> Needs:
        """Without groups, and without the project itself, which would come from the index as a released copy."""
        packages = [*needs.packages, *self._members(needs.groups, set())]
        packages += [line for extra in needs.extras if self.is_a_toolbox(extra) for line in self.extras[extra]]
        extras = [*(extra for extra in needs.extras if not self.is_a_toolbox(extra)), *self._own_extras(packages)]
        if not self.is_installable:
            packages, extras = packages + [line for extra in extras for line in self.extras.get(extra, [])], []
        files = [name for name in needs.files if name in self.folder]
        others = [package for package in packages if self._is_worth_installing(name_of(package))]
        extras = [extra for extra in extras if re.fullmatch(r"[\w.-]+", extra)]
        return Needs(_unique(files), _unique(extras), [], _unique(others))

    def is_a_toolbox(self, extra: str) -> bool:
        """Whether to pick from it, as from a group. Poetry's extras hold no versions, and uv's lock pins by extra."""
        can_pick = extra not in table(self.tool, "poetry", "extras") and "uv.lock" not in self.folder
        has_tools = any(_TOOLS.fullmatch(name_of(line) or "") for line in self.extras.get(extra, []))
        return can_pick and has_tools and bool(_FOR_DEVELOPMENT.search(extra))

    def _members(self, groups: Iterable[str], seen: set[str]) -> Iterator[str]:
        for group in groups:
            if group not in seen:
                seen.add(group)
                for member in self._groups.get(group, []):
                    yield from self._members([scalar(table(member).get("include-group"))], seen)
                    yield from lines([member])

    def _is_worth_installing(self, name: str | None) -> bool:
        if not name or name == self.name:
            return False
        return not _TOOLS.fullmatch(name) or name in {canonicalize_name(module) for module in self.imported}


def parse_requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def name_of(text: str) -> str | None:
    return canonicalize_name(requirement.name) if (requirement := parse_requirement(text)) else None


def _from_poetry(dependencies: dict[str, Any]) -> list[str]:
    found = []
    for name, value in dependencies.items():
        details = table(value) or {"version": value}
        if name == "python" or details.get("optional") or details.keys() & {"path", "git", "url"}:
            continue
        version, extras = scalar(details.get("version")), ",".join(lines(details.get("extras")))
        if loose := re.fullmatch(r"([~^])\s*(\d+)(\.\d+)?(\.\d+)?[\w.]*", version):
            fixed = loose[2] + (loose[3] or "" if loose[1] == "~" or loose[2] == "0" else "")
            fixed += loose[4] or "" if loose[1] == "^" and fixed == "0.0" else ""
            version = f">={version[1:].strip()},=={fixed}.*"
        plain = f"{name}[{extras}]" if extras else name
        constrained = f"{plain}=={version}" if version[:1].isdigit() else plain + version
        found.append(constrained if parse_requirement(constrained) else plain)
    return found


def _first_version(requirement: str) -> list[float]:
    """One that names none allows the latest."""
    found = re.search(r"[<=>]\s*(\d+(?:\.\d+)*)", requirement.partition(";")[0])
    return [float(part) for part in found[1].split(".")] if found else [float("inf")]


def _strings(found: re.Match[str] | None) -> list[str]:
    return [text for _, text in re.findall(r"""(["'])(.+?)\1""", found[1])] if found else []


def _unique(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))
