"""JavaScript and TypeScript packages."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import filter as matching
from pathlib import PurePosixPath
from shlex import join, quote
from typing import Any

from proofpatch_runner.environment.automation import Automation, words
from proofpatch_runner.environment.ecosystems.ecosystem import Ecosystem
from proofpatch_runner.environment.folder import Folder, scalar, table
from proofpatch_runner.environment.recipe import Recipe

_TESTS = r"(?:[._-](?:test|spec)|(?:^|/)(?:tests?|__tests__|spec)(?:/.+)?)\.[cm]?[jt]sx?"
_USUAL_VERSION = 22
_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "ava": "ava", "tap": "tap"}
_RUNS_TESTS = re.compile(
    r"\b(_?mocha|jest|vitest|tape?|ava|uvu|jasmine|borp)\b(?!-)|\b(node|tsx|ts-node|babel-node)\b.*test"
)
# A test script often runs these too. They would hide the tests' results, or need a network.
_IS_NO_TEST = re.compile(
    r"lint|\b(xo|(semi|ts-)?standard|jshint|jscs|prettier|biome|dprint|tsd|tstyche|attw|flow|evalmd|remark|cspell|aud|"
    r"audit|nsp|snyk|coveralls|codecov|size-limit|karma|playwright|cypress|(nyc|c8) (report|check-coverage))\b|--noEmit"
)
_CHECK_SCRIPTS = (
    ("lint", "eslint", "test:lint"),
    ("typecheck", "type-check", "check-types", "check:types", "test:types", "types"),
    ("format:check", "check-format", "check:format", "prettier:check", "fmt:check"),
)
_REWRITES = re.compile(r"--(fix|write|apply)\b")
_RUNNER_CONFIGURATION = r"\.?(?:babel|jest|vite|mocha|ava|nyc|tap|tsconfig)[^/\n]*|test/mocha\.opts"
_COMPILES = re.compile(r"babel|jest|vitest|jsdom|^typescript$|^ts-node$|^@types/|^@swc/")  # loaded without being named
_SAMPLE = 200
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}
_QUIET = "--ignore-scripts --no-audit --no-fund"
_DEEPEST_SCRIPT, _MOST_STEPS = 4, 10


def _plan(folder: Folder, automation: Automation, test: str | None) -> Recipe:
    package = folder.json("package.json")
    scripts = {name: script for name, script in table(package, "scripts").items() if isinstance(script, str)}
    needs = {*table(package, "dependencies"), *table(package, "devDependencies")}
    setup = _install(folder) if needs or package.get("workspaces") else []
    # Install scripts build native modules, but some only try to download a browser.
    builds = ["npm rebuild || true"] if setup else []
    command = _test(folder, scripts, needs)
    if command and "build" in scripts and "build" not in command and _tests_need_a_build(folder, package):
        command = f"npm run build && {command}"
    return Recipe(
        image=f"node:{_version(folder, package)}",
        setup=(*setup, *builds),
        fallback=(_install_for_tests(folder, package, test or command or "", scripts), *builds) if setup else (),
        test=command,
        checks=tuple(_checks(folder, scripts, needs)),
    )


def _install(folder: Folder) -> list[str]:
    """A workspace's lock file is in a folder above."""
    for place in (PurePosixPath(folder.path), *PurePosixPath(folder.path).parents):
        top = folder.at(str(place))
        is_workspace = top.json("package.json").get("workspaces") or "pnpm-workspace.yaml" in top
        if (top is folder or is_workspace) and (commands := _install_locked(top)):
            way_up = "" if top is folder else f"cd {posixpath.relpath(f'/{place}', f'/{folder.path}')} && "
            return [way_up + command for command in commands]
    # Some versions of npm copy a folder that is a dependency, so that every change would need a new install.
    package = folder.json("package.json")
    sources = map(scalar, (table(package, "dependencies") | table(package, "devDependencies")).values())
    linked = " --install-links=false" if any(source.startswith((".", "file:")) for source in sources) else ""
    return [f"npm install --no-package-lock {_QUIET}{linked}"]


def _install_for_tests(folder: Folder, package: dict[str, Any], command: str, scripts: dict[str, str]) -> str:
    """Without the development tools that no test, test command or runner's configuration names."""
    steps = list(_steps(scripts, "test")) if "npm" in command else []
    settings = {key: package.get(key) for key in ("ava", "babel", "jest", "mocha", "nyc", "tap")}
    files = folder.matching(_RUNNER_CONFIGURATION) + folder.matching(f".*{_TESTS}")[:_SAMPLE]
    named = set(re.findall(r"@[\w.-]+/[\w.-]+|[\w.-]+", f"{command} {steps} {settings} {folder.text(*files)}"))
    unused = [name for name in table(package, "devDependencies") if name not in named and not _COMPILES.search(name)]
    prune = f"npm pkg delete {join(f'devDependencies[{name}]' for name in unused)} && " if unused else ""
    return f"{prune}npm install --no-package-lock --legacy-peer-deps {_QUIET}"


def _install_locked(folder: Folder) -> list[str]:
    named = re.match(r"(pnpm|yarn)@([\d.]+)", scalar(folder.json("package.json").get("packageManager")))
    version = named[2] if named else None
    if "pnpm-lock.yaml" in folder:
        lock = "".join(re.findall(r"^lockfileVersion: '?(\d)", folder.text("pnpm-lock.yaml")))
        return [
            f"npm install -g pnpm@{version or _PNPM_FOR_LOCK.get(lock, '9')}",
            "pnpm install --frozen-lockfile --ignore-scripts",
        ]
    if "package-lock.json" in folder or "npm-shrinkwrap.json" in folder:
        return [f"npm ci {_QUIET}"]
    if "__metadata:" in folder.text("yarn.lock"):
        return [f"npm install -g @yarnpkg/cli-dist@{version or '4'}", "yarn install --immutable"]
    if "yarn.lock" in folder:
        # Yarn 1 writes its default registry into the lock file, and would pass a mirror by.
        mirror = (
            "sed -i \"s#https://registry\\.[a-z]*\\.[a-z]*/#$(npm config get registry | sed 's#/*$#/#')#\" yarn.lock"
        )
        return [
            "npm install -g yarn@1",
            f"{mirror} && yarn install --frozen-lockfile --ignore-scripts --ignore-engines",
        ]
    return []


def _test(folder: Folder, scripts: dict[str, str], needs: set[str]) -> str | None:
    if "no test specified" in scripts.get("test", "no test specified"):
        usual = "node --test" if folder.matching(f".*{_TESTS}") else None
        return next((command for runner, command in _RUNNERS.items() if runner in needs), usual)
    steps = list(_steps(scripts, "test"))
    kept = [step for step in steps if not _IS_NO_TEST.search(step) or _RUNS_TESTS.match(step)]
    return " && ".join(kept) if kept and kept != steps else "npm test"


def _steps(scripts: dict[str, str], name: str, depth: int = 0) -> Iterator[str]:
    """The commands that a script comes down to, with those of its hooks."""
    for script in filter(None, map(scripts.get, (f"pre{name}", name, f"post{name}"))):
        for step in re.split(r"\s*&&\s*", script)[:_MOST_STEPS]:
            program, *arguments = [word for word in words(step) if word not in ("run", "-s", "--silent")] or [""]
            if program in ("npm-run-all", "run-s", "run-p"):
                called = [found for pattern in arguments for found in matching(scripts, pattern)][:_MOST_STEPS]
            else:
                called = arguments if program in ("npm", "yarn", "pnpm") and len(arguments) == 1 else []
            if called and depth < _DEEPEST_SCRIPT and scripts.keys() >= set(called):
                for inner in called:
                    yield from _steps(scripts, inner, depth + 1) if "lint" not in inner else [f"npm run {quote(inner)}"]
            else:
                yield step


def _tests_need_a_build(folder: Folder, package: dict[str, Any]) -> bool:
    """Whether they import the package's entry point, and a build has to make it."""
    entry = posixpath.normpath(scalar(package.get("main")) or "dist/index.js")
    if any(name in folder for name in (entry, f"{entry}.js", f"{entry}/index.js", "index.js")):
        return False
    output, name = re.escape(entry.partition("/")[0]), re.escape(scalar(package.get("name")) or "..")
    imported = rf"""(from |require\()['"](\.\./?|{name}|[./]+/{output}(/.*)?)['"]"""
    return bool(re.search(imported, folder.text(*folder.matching(f".*{_TESTS}")[:_SAMPLE])))


def _checks(folder: Folder, scripts: dict[str, str], needs: set[str]) -> Iterator[str]:
    defaults = (
        "eslint ." if "eslint" in needs and folder.matching(r"\.eslintrc.*|eslint\.config\..*") else None,
        "tsc --noEmit" if "typescript" in needs and "tsconfig.json" in folder else None,
        "prettier --check ." if "prettier" in needs and folder.matching(r"\.prettierrc.*|prettier\.config.*") else None,
    )
    in_test = [step for step in _steps(scripts, "test") if re.fullmatch(r"xo|(semi|ts-)?standard", step)]
    for names, default in zip(_CHECK_SCRIPTS, defaults, strict=True):
        usable = (name for name in names if name in scripts and not _REWRITES.search(" ".join(_steps(scripts, name))))
        if command := next((f"npm run {name}" for name in usable), default):
            yield command
    yield from in_test


def _version(folder: Folder, package: dict[str, Any]) -> int:
    if pinned := re.match(r"v?(\d\d)\b", folder.text(".nvmrc", ".node-version") or folder.at(".").text(".nvmrc")):
        return int(pinned[1])
    engines = scalar(table(package, "engines").get("node"))
    if not (named := [int(major) for major in re.findall(r"(?<![\d.<])(\d\d)\b", engines)]):
        return _USUAL_VERSION
    return max(*named, _USUAL_VERSION) if ">" in engines and "<" not in engines else max(named)


def _is_project(folder: Folder) -> bool:
    package = folder.json("package.json")
    has_script = "no test specified" not in str(table(package, "scripts").get("test", "no test specified"))
    has_runner = not _RUNNERS.keys().isdisjoint(table(package, "devDependencies"))
    return has_script or has_runner or not folder.matching(r".+/package\.json")


ECOSYSTEM = Ecosystem(
    landmarks=r"package\.json",
    manifests=r"package-lock\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-(?:lock|workspace)\.yaml|\.(?:npm|yarn)rc.*",
    tests=_TESTS,
    programs=r"npm|npx|node|yarn|pnpm|jest|vitest|mocha|tape?|ava|tsx",
    plan=_plan,
    is_project=_is_project,
)
