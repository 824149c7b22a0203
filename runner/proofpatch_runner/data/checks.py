"""Reruns a data job in a fresh sandbox, and measures what it makes."""

from collections import Counter
from dataclasses import replace

from proofpatch_runner.data.tables import TABLES, Rows, UnreadableTable, read_table
from proofpatch_runner.environment.project import Project
from proofpatch_runner.record.events import DataJob, Output
from proofpatch_runner.record.redact import Redactor
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.verify.evidence import Check, CheckRun, Concern, Evidence
from proofpatch_runner.verify.logs import telling_lines

OUTPUT_LIMIT = 200 * 2**20
_NULLS = {"", "null", "nan", "none", "n/a", "nat", "<na>"}


def check_data(
    project: Project, evidence: Evidence, job: DataJob, storage: Storage, redactor: Redactor
) -> tuple[Evidence, dict[str, str]]:
    """The evidence with the job's checks added, and the storage key of each output."""
    paths = [output.path for output in job.outputs]
    delivered = project.store.files(evidence.tree, paths)
    with project.open(evidence.tree) as workspace:
        workspace.place(dict.fromkeys(paths))
        done = workspace.sandbox.run(job.command, project.settings.limits.command_seconds)
        made = {path: workspace.sandbox.read(path, OUTPUT_LIMIT + 1) for path in paths}
    done = replace(done, output=telling_lines(redactor.redact(done.output), 1500))

    problems = [Concern(text=f"The script failed when it was run again:\n{done.output}", caps="failed")] * bool(
        done.exit_code
    )
    checks, artifacts = list[Check](), {}
    for output in job.outputs if not done.exit_code else ():
        content = made[output.path]
        try:
            if content is None or len(content) > OUTPUT_LIMIT:
                raise UnreadableTable(f"the script did not make it, or it is over {OUTPUT_LIMIT >> 20} MiB")
            if redactor.find(content.decode(errors="replace")):
                raise UnreadableTable("it holds what looks like a secret")
            measured, faults = _measure(output, content, delivered.get(output.path))
            checks += measured
            artifacts[output.path] = storage.put(content)
        except UnreadableTable as error:
            faults = [f"It cannot be checked: {error}."]
        problems += [Concern(text=fault, path=output.path, caps="failed") for fault in faults]

    run = CheckRun(stage="data", outcome="command failed" if done.exit_code else "passed", completed=done)
    changed: dict[str, object] = {"checks": (*checks, *evidence.checks), "runs": (*evidence.runs, run)}
    if problems:
        feedback = "\n".join(f"{problem.path or job.command}: {problem.text}" for problem in problems)
        headline = "The script's results do not pass their checks."
        changed |= {
            "verdict": "failed",
            "headline": headline,
            "concerns": (*problems, *evidence.concerns),
            "feedback": feedback,
        }
    elif evidence.verdict == "unproven":
        changed["headline"] = (
            "Run again in a fresh sandbox, the script gives the same results, and they pass their checks. "
            "Whether they are the right results is for you to judge."
        )
    return evidence.model_copy(update=changed), artifacts


def _measure(output: Output, content: bytes, delivered: bytes | None) -> tuple[list[Check], list[str]]:
    differs = "Run again, the script gives something other than this file."
    if not output.path.lower().endswith(TABLES):
        return [], [differs] if delivered not in (None, content) else []
    table = read_table(output.path, content)
    header, rows = (table[0], table[1:]) if table else ([], [])
    faults = (
        [differs] if delivered not in (None, content) and read_table(output.path, delivered or b"") != table else []
    )
    if absent := [name for name in (*output.columns, *output.key, *output.max_null_ratio) if name not in header]:
        return [], [f"These columns are missing: {', '.join(dict.fromkeys(absent))}."]
    if len(rows) != output.rows and (output.rows is not None or not rows):
        faults.append(f"It has {len(rows)} rows, not {output.rows or 'one or more'}.")
    nulls = {name: _null_ratio(rows, index) for index, name in enumerate(header)}
    for name, most in (dict.fromkeys(output.key, 0.0) | output.max_null_ratio).items():
        if nulls[name] > most:
            faults.append(f"{nulls[name]:.1%} of {name} is empty; at most {most:.1%} may be.")
    empty = ", ".join(f"{name} {ratio:.1%}" for name, ratio in nulls.items() if ratio)
    facts = {"rows": f"{len(rows):,}", "columns": ", ".join(header), "empty cells": empty or "none"}
    if output.key:
        keys = Counter(tuple(_cell(row, header.index(name)) for name in output.key) for row in rows)
        repeats = len(rows) - len(keys)
        facts[f"key {', '.join(output.key)}"] = f"{repeats} repeats" if repeats else "unique"
        if repeats:
            faults.append(f"The key repeats in {repeats} rows, such as {', '.join(keys.most_common(1)[0][0])}.")
    return [Check(name=f"{output.path}: {name}", before="", after=value) for name, value in facts.items()], faults


def _null_ratio(rows: Rows, column: int) -> float:
    return sum(_cell(row, column).lower() in _NULLS for row in rows) / max(len(rows), 1)


def _cell(row: list[str], column: int) -> str:
    return row[column].strip() if column < len(row) else ""
