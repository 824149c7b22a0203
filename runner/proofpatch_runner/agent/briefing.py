"""The first message: what a model would otherwise spend its first replies digging for."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import accumulate

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.tools.reading import numbered, overview
from proofpatch_runner.git.objects import is_binary
from proofpatch_runner.policy.changes import ALWAYS_PROTECTED
from proofpatch_runner.record import events as e
from proofpatch_runner.record.recap import work_so_far
from proofpatch_runner.report.markdown import clip
from proofpatch_runner.report.render import absent_content

_CONVENTIONS = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md", ".cursorrules", "GEMINI.md")
_TASKS = {
    "change": "Resolve this. If it only asks a question, answer it and change nothing.",
    "explain": "Answer this, changing nothing. Give the answer to `finish`, citing path:line for each claim.",
    "review": "Review the change below, changing nothing. Give `finish` your findings, worst first, with path:line.",
}
_NAMES_A_TABLE = re.compile(r"(?i)\b(csv|tsv|xlsx?|xlsm|ods|excel|spreadsheet|workbook)s?\b")
_DATA_TASK = (
    "Write a reusable script, try it on a sample, then run it on everything. In `finish`, list the script and its "
    "results in `files`, say how to use it, and give `data`: for each output its columns, the `key` columns that "
    "must be unique, and the greatest share of empty cells."
)
_GOAL_BYTES, _DIFF_BYTES, _CONVENTION_BYTES = 60_000, 30_000, 12_000
_LAYOUT_NAMES, _NAMED_FILES, _FAILURES = 80, 4, 12


def briefing(desk: Desk, with_files: bool = True) -> str:
    state, request = desk.state, desk.state.request
    paths = desk.store.entries(request.start)
    goal = request.goal if request.title in request.goal else f"{request.title}\n\n{request.goal}"
    goal = clip(goal, _GOAL_BYTES).strip().replace("</task>", "<\\/task>")
    told = [text for text in (desk.settings.instructions, *state.instructions) if text]
    sections = {
        "Task": f"{_TASKS[request.mode]}\n<task>\n{goal}\n</task>",
        "Instructions from maintainers": "\n".join(f"- {text}" for text in told),
        "Rules": _rules(desk),
        "Tests": _tests(desk),
        "If this is a data task": _DATA_TASK if request.mode == "change" and _NAMES_A_TABLE.search(goal) else "",
        "Files": f"{layout(paths)}\n{absent_content(desk.store, request.start)}" if with_files else "",
        **(_conventions(desk) | _named_files(desk, "\n".join([goal, *told])) if with_files else {}),
        "The change so far, already in the files": _diff(desk) if with_files else "",
        "Earlier runs": request.earlier,
        "Your work so far (the conversation was restarted; your edits are in place)": work_so_far(state),
    }
    return "\n\n".join(f"# {title}\n{text.strip()}" for title, text in sections.items() if text)


def layout(paths: Collection[str]) -> str:
    """Folders with their files, shallowest first; what does not fit is only counted."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders.setdefault(folder, []).append(name)
    lines, counted, room = {}, Counter[str](), _LAYOUT_NAMES
    for folder in sorted(folders, key=lambda name: (_is_peripheral(name), bool(name), name.count("/"))):
        names = [name for name in folders[folder] if not name.startswith(".")] or folders[folder]
        if not _is_peripheral(folder) and (len(names) <= room or not folder):
            lines[folder] = " ".join(names[:_LAYOUT_NAMES])
            room -= len(names) + 1
        else:
            counted[_group(folder)] += len(folders[folder])
    rest = ", ".join(f"{folder}/ ({count})" for folder, count in sorted(counted.most_common(30)))
    listed = [f"{folder or '.'}/: {names}" for folder, names in sorted(lines.items())]
    return "\n".join([*listed, f"More files in: {rest}"] if rest else listed)


def _group(folder: str) -> str:
    ancestors = list(accumulate(folder.split("/"), "{}/{}".format))
    return next(filter(_is_peripheral, ancestors), ancestors[:2][-1])


def _is_peripheral(folder: str) -> bool:
    return bool(re.search(r"(^|/)(\.|(docs?|examples?|vendor|fixtures|files|locale|testdata)(/|$))", folder))


def _rules(desk: Desk) -> str:
    if desk.state.request.mode != "change":
        return ""
    paths, limits = desk.settings.paths, desk.settings.limits
    rules = [
        f"Change at most {limits.files} files and {limits.lines} lines.",
        f"Do not change: {' '.join((*ALWAYS_PROTECTED[:3], *paths.protect))}",
        paths.allow and f"Change only: {' '.join(paths.allow)}",
        desk.settings.commands.deny and f"Do not run: {', '.join(desk.settings.commands.deny)}",
        desk.plan_needs_approval and "Look around, then call `plan`. A person must approve it before you change files.",
    ]
    return "\n".join(rule for rule in rules if rule)


def _tests(desk: Desk) -> str:
    recipe, measured = desk.project.recipe, desk.state.latest(e.Measured)
    if not recipe.test:
        return "No test command is known, so the harness will run no tests."
    lines = [f"Command: {recipe.test}" + (f" (in {recipe.directory})" if recipe.directory != "." else "")]
    if measured:
        baseline = measured.baseline
        skipped = f", {baseline.skipped} skipped or expected to fail" if baseline.skipped else ""
        lines.append(f"Before any change: {baseline.passed} passed, {len(baseline.failing)} failed{skipped}.")
        lines += [f"{name}: {clip(why, 200)}" for name, why in list(baseline.failing.items())[:_FAILURES]]
        if not baseline.passed:
            lines += [f"({baseline.outcome})\n{clip(run.completed.output, 1000)}" for run in baseline.runs[:1]]
    return "\n".join(lines)


def _conventions(desk: Desk) -> dict[str, str]:
    """From the default branch, since they read as instructions. Links and copies count once."""
    request = desk.state.request
    wanted = [*_CONVENTIONS, *(f"{desk.project.recipe.directory}/{name}" for name in _CONVENTIONS)]
    found = desk.store.files(request.policy or request.base, wanted)
    distinct = {
        content: path
        for path, content in reversed(found.items())
        if content.strip().lstrip(b"@").decode(errors="replace") not in found
    }
    return {path: clip(desk.text(content), _CONVENTION_BYTES) for content, path in distinct.items()}


def _named_files(desk: Desk, text: str) -> dict[str, str]:
    """Files that the task names, in full or by an end of their path that only one file has."""
    paths, named = desk.store.entries(desk.state.request.start), []
    by_name: dict[str, list[str]] = {}
    words = dict.fromkeys(re.findall(r"[\w./-]{1,200}\.\w+", text))
    names = {word.rpartition("/")[2] for word in words}
    for path in paths:
        if (name := path.rpartition("/")[2]) in names:
            by_name.setdefault(name, []).append(path)
    for word in words:
        alike = by_name.get(word.rpartition("/")[2], [])
        fitting = [path for path in alike if f"/{path}".endswith(f"/{word}") or word.endswith(f"/{path}")]
        if word in paths or len(fitting) == 1:
            named.append(word if word in paths else fitting[0])
    unedited = [path for path in dict.fromkeys(named) if path not in desk.state.edits and path not in _CONVENTIONS]
    found = desk.store.files(desk.state.request.start, unedited[:_NAMED_FILES])
    texts = {path: desk.text(content) for path, content in found.items() if not is_binary(content)}
    return {path: overview(path, text) or numbered(text) for path, text in texts.items()}


def _diff(desk: Desk) -> str:
    request = desk.state.request
    return clip(desk.text(desk.store.diff(request.base, request.start)), _DIFF_BYTES) if request.head else ""
