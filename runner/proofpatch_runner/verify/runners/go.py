"""`go test`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from shlex import quote

from proofpatch_runner.sandbox.backend import REPO
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.verify.runners.runner import PLANTED, PROBES, Event, Runner, Selection

_KINDS = {"run": "running", "pass": "passed", "fail": "failed", "skip": "skipped"}
_NOT_BUILT = re.compile(r"FAIL\t(\S+) \[\w+ failed\]")
_COMPILER_ERROR = re.compile(r"^\S+\.go:\d+:\d+: .*", re.MULTILINE)
_PACKAGE_ERRORS = re.compile(r"^# (\S+?)(?:_test)?(?: \[.*\])?\n(\S+\.go:\d+:\d+: (?!warning|note).*)", re.MULTILINE)


def _activate(selection: Selection | None) -> str:
    if selection is None:
        return ""
    packages = "\n".join(f"{REPO}/{folder}".removesuffix("/.") for folder in selection)
    names = sorted(name for names in selection.values() for name in names) if all(selection.values()) else []
    tests = f"^({'|'.join(map(re.escape, names))})$" if names else ""
    return f"export PROOFPATCH_GO_PACKAGES={quote(packages)} PROOFPATCH_GO_TESTS={quote(tests)}"


def _rows(sandbox: Sandbox) -> Iterator[Mapping[str, str]]:
    for line in sandbox.script(f"cat {PROBES}/go-*.jsonl 2>/dev/null; true").decode(errors="replace").split("\n"):
        if not_built := _NOT_BUILT.match(line):  # before Go 1.20, this is not an event
            yield {"Action": "fail", "Package": not_built[1]}
        elif line.startswith("{"):
            try:
                yield {key: str(value) for key, value in json.loads(line).items()}
            except ValueError:
                continue


def _read(sandbox: Sandbox, output: str) -> Iterator[Event]:
    modules: dict[str, str] = {}
    said: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    explained: set[str] = set()
    unreported = dict(_PACKAGE_ERRORS.findall(output))  # of a package with no tests, Go may say nothing else
    not_compiled = "\n".join(_COMPILER_ERROR.findall(output))
    running = False
    for row in _rows(sandbox):
        action, package, test = row.get("Action"), row.get("Package", ""), row.get("Test", "")
        if not running:
            yield Event("began", "go test")
        running = action != "ended"
        if action in ("pass", "fail"):
            unreported.pop(package, None)
        if action == "ended":
            yield Event("ended", "go test")
        elif action == "module":
            modules[package] = row.get("Output", "")
        elif action == "output" and not (line := row.get("Output", "").strip()).startswith(("===", "---", "FAIL")):
            said[package, test].append(line)
        elif test and action in _KINDS:
            detail = "\n".join(said[package, test]) if action == "fail" else ""
            if action == "fail" and "panic: " not in detail:  # a panic also ends the package's other tests
                explained.add(package)
            yield Event(_KINDS[action], f"{package}.{test}", _folder(package, modules), test.partition("/")[0], detail)
        elif action == "fail" and package not in explained:
            yield Event("failed", package, _folder(package, modules), "", not_compiled or "\n".join(said[package, ""]))
    for package, error in unreported.items() if modules else ():
        yield Event("failed", package, _folder(package, modules), "", error)


def _folder(package: str, modules: Mapping[str, str]) -> str:
    module = max((module for module in modules if f"{package}/".startswith(f"{module}/")), key=len, default=None)
    return modules[module] + package.removeprefix(module) if module else package


def _plant(path: str, text: str, name: str) -> str:
    if not path.endswith("_test.go") or "*testing.T" not in text:
        return text
    return f'{text}\nfunc Test_{name}(t *testing.T) {{\n\tt.Error("{PLANTED}")\n}}\n'


RUNNER = Runner(read=_read, probes={"shims/go": "go.sh"}, activate=_activate, plant=_plant)
