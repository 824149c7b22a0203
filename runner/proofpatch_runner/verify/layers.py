"""The checks beside the tests: syntax, the repository's lint, type and format checks, build, smoke and integration."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from shlex import quote

from proofpatch_runner.git.objects import SYMLINK
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.evidence import Check, CheckRun
from proofpatch_runner.verify.findings import Finding, code, counted
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.logs import shorten, telling_lines
from proofpatch_runner.verify.outcome import CANNOT_RUN, Outcome, classify, stopped
from proofpatch_runner.verify.paths import is_test_data
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import LOG_BUDGET
from proofpatch_runner.verify.syntax import doubt, syntax_error

# The project's own tools have the last word: they may be newer than the host's parsers.
_OWN_PARSERS = {
    (".py", ".pyi"): "python3 -c 'import ast, sys; ast.parse(open(sys.argv[1], \"rb\").read())'",
    (".js", ".cjs", ".mjs"): "node --check",
    (".go",): "gofmt -e -l",
    (".rb",): "ruby -c",
    (".php",): "php -l",
}
_ONE_LINE_EACH = {"RUFF_OUTPUT_FORMAT": "concise"}
_LOCATION = re.compile(r":\d+\b|\(\d+,\d+\)")
_LINT_SETTINGS = re.compile(
    r"(^|/)(\.?(ruff\.toml|flake8|mypy\.ini|pylintrc|(eslint|prettier|golangci|biome)[\w.]*)|pyrightconfig\.json)$"
)
_LINT_SECTION = re.compile(rb"(?ms)^\[+(?:tool\.)?(?:ruff|mypy|flake8|black|isort|pylint|pyright).*?(?=\s*^\[|\s*\Z)")
_SHOWN = 30


@dataclass
class Layers:
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)


def check_layers(lab: Lab, sides: Sides) -> Layers:
    settings, lints = lab.project.settings, lab.project.recipe.checks
    named = {"build": settings.build, "smoke": settings.smoke, "integration": settings.integration}
    commands = [*((stage, command) for stage, command in named.items() if command), *(("lint", lint) for lint in lints)]
    changed = [edit for edit in (*sides.source, *sides.tests, *sides.support) if _must_parse(edit)]
    doubts = [
        (edit, why)
        for edit in changed
        if (why := doubt(edit.path, edit.new))
        and not (edit.old and doubt(edit.path, edit.old) and syntax_error(edit.path, edit.old))
    ]

    layers = Layers()
    if commands or doubts:
        with lab.project.open(sides.tree) as workspace:
            doubts = [(edit, why) for edit, why in doubts if _is_confirmed(workspace.sandbox, edit)]
            for stage, command in commands:
                _compare(layers, lab, sides, stage, _run(lab, workspace.sandbox, command))
    layers.findings[:0] = [_syntax_finding(edit, why) for edit, why in doubts]
    after = f"{counted(len(doubts), 'file has', 'files have')} an error" if doubts else "no new error"
    layers.checks.insert(0, Check(name="Syntax of the changed files", before="", after=after))
    if not lints:
        layers.not_run.append("lint, type and format checks (the repository has none that we found)")
    elif changed_settings := [edit.path for edit in (*sides.source, *sides.support) if _changes_lint_settings(edit)]:
        summary = (
            f"The lint checks ran with settings that this change alters, in {', '.join(map(code, changed_settings))}."
        )
        layers.findings.append(Finding("unproven", summary, question="whether those settings should change"))
    return layers


def _must_parse(edit: Edit) -> bool:
    """Test data is often wrong on purpose, and a template is not yet code."""
    is_file = edit.change.new is not None and edit.change.new.mode != SYMLINK
    return is_file and not is_test_data(edit.path) and not re.search(r"\{\{|(^|/)templates?/", edit.path)


def _is_confirmed(sandbox: Sandbox, edit: Edit) -> bool:
    parser = next((command for suffixes, command in _OWN_PARSERS.items() if edit.path.endswith(suffixes)), None)
    exit_code = sandbox.run(f"{parser} {quote(f'./{edit.path}')}", 60).exit_code if parser else 127
    return bool(syntax_error(edit.path, edit.new) if exit_code == 127 else exit_code)


def _syntax_finding(edit: Edit, why: str) -> Finding:
    place = re.match(r"line (\d+): ", why)
    lines = (int(place[1]),) * 2 if place else None
    summary = f"A changed file has a syntax error: {shorten(why[place.end() if place else 0 :])}."
    return Finding("failed", summary, path=edit.path, lines=lines, advice="Correct it.")


def _changes_lint_settings(edit: Edit) -> bool:
    if edit.path.endswith(("pyproject.toml", "setup.cfg", "tox.ini")):
        return _LINT_SECTION.findall(edit.old) != _LINT_SECTION.findall(edit.new)
    return bool(_LINT_SETTINGS.search(edit.path))


def _run(lab: Lab, sandbox: Sandbox, command: str) -> Completed:
    return sandbox.run(command, lab.timeout, lab.project.recipe.directory, _ONE_LINE_EACH)


def _on_base(lab: Lab, command: str) -> Completed:
    build = lab.project.settings.build

    def run() -> Completed:
        with lab.project.open() as workspace:
            if build and build != command:
                _run(lab, workspace.sandbox, build)
            return _run(lab, workspace.sandbox, command)

    return lab.remembered(Completed, f"{build}\n{command}", run)


def _compare(layers: Layers, lab: Lab, sides: Sides, stage: str, after: Completed) -> None:
    """The base is asked only when there is a failure to explain."""
    name = code(after.command) if stage == "lint" else f"{stage.capitalize()}: {code(after.command)}"
    shown = replace(after, output=telling_lines(after.output, LOG_BUDGET))
    lab.runs.append(CheckRun(stage=stage, outcome=classify(after), completed=shown))
    if not after.exit_code:
        layers.checks.append(Check(name=name, before="", after="passed"))
        return
    before = _on_base(lab, after.command)
    paths = {*sides.store.entries(sides.base), *sides.store.entries(sides.tree)}
    paths |= {path.removeprefix(f"{lab.project.recipe.directory}/") for path in paths}
    had, has = list(_findings(before.output, paths)), list(_findings(after.output, paths))
    if before.exit_code and not had and classify(before) == classify(after) in CANNOT_RUN:
        layers.not_run.append(f"{name} ({classify(after)})")
        return
    new = _added(had, has) if stage == "lint" and not stopped(before) else []
    now = counted(len(new), "new finding") if new else _state(after, has)
    layers.checks.append(Check(name=name, before=_state(before, had), after=now))
    if new or not before.exit_code:
        summary = (
            f"{code(after.command)} has {now}."
            if new
            else f"{code(after.command)} passed before this change, and fails now."
        )
        output = "\n".join(map(shorten, new[:_SHOWN])) or shown.output
        layers.findings.append(Finding("failed", summary, output=output, advice="Make it pass."))


def _state(completed: Completed, findings: Sequence[object]) -> Outcome | str:
    return counted(len(findings), "finding") if completed.exit_code and findings else classify(completed)


def _findings(output: str, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each line that names a file or a position, with the file that was named last."""
    file = ""
    for line in output.split("\n"):
        named = next((path for word in re.split(r"[\s:(),\"']+", line) if (path := _relative(word)) in paths), None)
        file = named or file
        is_heading = line.startswith(("/", "> ", "Checking ")) and not _LOCATION.search(line) and "reformat" not in line
        if (named or (file and re.match(r"\s*\d+:\d+\s", line))) and not is_heading and ": note:" not in line:
            yield file, line.strip()


def _relative(word: str) -> str:
    return word.rpartition("/repo/")[2].removeprefix("./")


def _added(had: Sequence[tuple[str, str]], has: Sequence[tuple[str, str]]) -> list[str]:
    """Findings move as lines are added, and diffs are dated, so numbers do not count. Nor does the folder."""

    def kind(file: str, line: str) -> tuple[str, str]:
        return file.rpartition("/")[2], re.sub(r"\S*/|\d+(\.\d+)*|\s+", "", line)

    allowance = Counter(kind(*finding) for finding in had)
    new = []
    for file, line in has:
        allowance[kind(file, line)] -= 1
        if allowance[kind(file, line)] < 0:
            new.append(line if file in line else f"{file}: {line}")
    return new
