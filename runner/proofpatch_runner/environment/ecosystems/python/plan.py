"""From what a Python project declares to its recipe."""

import re
from collections.abc import Iterable
from shlex import join

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from proofpatch_runner.environment.automation import Automation
from proofpatch_runner.environment.ecosystems.ecosystem import Ecosystem
from proofpatch_runner.environment.ecosystems.python.checks import find_checks
from proofpatch_runner.environment.ecosystems.python.needs import TESTS, Declarations, Needs, name_of, parse_requirement
from proofpatch_runner.environment.ecosystems.python.suite import Suite
from proofpatch_runner.environment.folder import Folder, scalar, table
from proofpatch_runner.environment.recipe import Recipe

_VERSIONS = ("3.13", "3.12", "3.11", "3.10", "3.9", "3.14", "3.8")  # by preference
_MOST_SALVAGED = 40
_LOCKED = "$HOME/locked.txt"
# A package that is locked at several versions, one for each platform, is left to pip.
_PINS = """awk -F'"' '/^name = /{n=$2} /^version = "/{v[n]=$2; c[n]++} END{for(n in v) if(c[n]==1) print n"=="v[n]}'"""


def _plan(folder: Folder, automation: Automation, test: str | None) -> Recipe:
    declared = Declarations(folder, automation)
    suite = Suite(declared, automation)
    command = test or suite.command()
    checks = list(find_checks(declared, automation))
    used = [package for package in suite.undeclared(command or "") if name_of(package) != declared.name]
    running, testing = declared.for_running(), declared.for_tests()
    # First, so that they can neither move a version that the tests need nor stop the tests by failing.
    tools = [f"{install} || true" for install in _pip(check.requirement for check in checks)]
    first = [*tools, *suite.preparations()]
    has_toolbox = any(map(declared.is_a_toolbox, declared.extras))
    if declared.is_installable and (testing.files or testing.extras or declared.tox.deps or has_toolbox):
        running.files = []  # beside a package's own metadata, requirements.txt is a developer's list
    if declared.is_installable:
        testing.extras = list(dict.fromkeys(testing.extras + declared.extras_that_tests_import()))
    # Last, so that no released copy replaces it, and a change to it repeats no other step.
    itself = _itself(declared, testing.extras)
    setup = [*first, *_install(folder, running, testing, used, itself)]
    salvaged = _one_by_one(declared.spelled_out(testing))
    fallback = [*first, *salvaged, *_pip([*running.packages, *used]), *_pip(_itself(declared, []))]
    is_worth_trying = declared.is_installable or not running.files
    return Recipe(
        image=f"python:{_version(declared, automation)}",
        python=True,
        setup=tuple(setup),
        fallback=tuple(fallback) if is_worth_trying and fallback != setup else (),
        test=command,
        checks=tuple(check.command for check in checks),
        env=declared.tox.env,
    )


def _install(folder: Folder, running: Needs, testing: Needs, used: list[str], itself: list[str]) -> list[str]:
    # One at a time: a file with hashes cannot share a command.
    files = [join(["pip", "install", "-r", name]) for name in dict.fromkeys(running.files + testing.files)]
    packages = [*running.packages, *testing.packages, *used]
    if "uv.lock" in folder:
        extras = "".join(f" --extra {extra}" for extra in testing.extras)
        export = f"uv export --quiet --frozen --no-hashes --python python --all-packages --all-groups{extras}"
        # Its groups may hold what cannot be installed here, so the lock only pins. The workspace's members are added.
        members = f"grep '^-e' $HOME/all.txt >$HOME/members.txt; grep '^[a-zA-Z0-9]' $HOME/all.txt >{_LOCKED}"
        pinning = [f"pip install uv && {export} -o $HOME/all.txt && {{ {members}; true; }}"]
        own = [f"pip install -c {_LOCKED} -r $HOME/members.txt {join(itself)}".rstrip()]
        return [*pinning, *files, *_pip(packages, f"-c {_LOCKED} "), *own]
    if lock := next((name for name in ("poetry.lock", "pdm.lock") if name in folder), None):
        pinned = f"-c {_LOCKED} "
        return [f"{_PINS} {lock} >{_LOCKED}", *files, *_pip(packages, pinned), *_pip(itself, pinned)]
    if "Pipfile.lock" in folder:
        files = [f"pip install pipenv && pipenv requirements --dev >{_LOCKED} && pip install -r {_LOCKED}", *files]
    return [*files, *_pip(packages), *_pip(itself)]


def _one_by_one(requirements: list[str]) -> list[str]:
    """So that one which cannot be installed here does not cost the others. A pin may be too old for this Python."""
    attempts = []
    for text in requirements[:_MOST_SALVAGED]:
        parsed = parse_requirement(text)
        unpinned = [parsed.name] if parsed and parsed.specifier else []
        attempts.append(" || ".join(join(["pip", "install", each]) for each in (text, *unpinned)))
    return [f"{'; '.join(attempts)}; true"] if attempts else []


def _itself(declared: Declarations, extras: list[str]) -> list[str]:
    return [f"-e.[{','.join(extras)}]" if extras else "-e."] if declared.is_installable else []


def _pip(requirements: Iterable[str], options: str = "") -> list[str]:
    wanted = [
        word for name in dict.fromkeys(requirements) for word in (("-e", name[2:]) if name[:2] == "-e" else (name,))
    ]
    return [f"pip install {options}{join(wanted)}"] if wanted else []


def _version(declared: Declarations, automation: Automation) -> str:
    """The one that it pins, or else the best that it both allows and names."""
    if pinned := re.match(r"3\.([89]|\d\d)\b", declared.folder.text(".python-version")):
        return pinned[0]
    stated = (
        table(declared.pyproject, "project").get("requires-python"),
        table(declared.cfg, "options").get("python_requires"),
        scalar(table(declared.tool, "poetry", "dependencies").get("python")).replace("^", ">=").replace("~", "=="),
        *re.findall(r"""python_requires\s*=\s*["'](.+?)["']""", declared.script),
    )
    try:
        specifier = SpecifierSet(next(filter(None, map(scalar, stated)), ""))
    except InvalidSpecifier:
        specifier = SpecifierSet()
    allowed = [version for version in _VERSIONS if f"{version}.0" in specifier or f"{version}.99" in specifier]
    text = f"{declared.everything()}\n{automation.text}"
    mentions = re.findall(r"Python :: (3\.\d+)", text) + re.findall(
        r"3\.\d+", " ".join(re.findall("python-version.*", text))
    )
    named = [version for version in allowed if version in mentions]
    # A project that names only versions long gone does best on the oldest that is left.
    return (named or (sorted(allowed, key=len) if mentions else allowed) or _VERSIONS)[0]


def _is_project(folder: Folder) -> bool:
    pyproject = folder.toml("pyproject.toml")
    declares = {"project", "dependency-groups"} & pyproject.keys() or {"poetry", "flit", "uv"} & table(
        pyproject, "tool"
    ).keys()
    return bool(declares) or any(name in folder for name in _OTHER_LANDMARKS)


_OTHER_LANDMARKS = ("setup.py", "setup.cfg", "requirements.txt", "Pipfile", "manage.py")
ECOSYSTEM = Ecosystem(
    landmarks="|".join(map(re.escape, ("pyproject.toml", *_OTHER_LANDMARKS))),
    manifests=r"[^/]*(?:requirements|reqs|constraints)[^/]*(?:/[^/]+)?\.(?:txt|pip)|(?:tox|hatch|uv)\.(?:ini|toml)|"
    r"(?:uv|poetry|pdm|Pipfile)\.lock|pytest\.(?:ini|toml)|MANIFEST\.in",
    tests=TESTS,
    programs=r"python[\d.]*|pip3?|py\.?test|tox|nox|uv|poetry|pdm|hatch|coverage|django-admin",
    plan=_plan,
    is_project=_is_project,
)
