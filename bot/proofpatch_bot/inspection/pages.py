"""HTML pages that stand alone: no script, nothing fetched, and every value escaped."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from proofpatch_bot.inspection import figures
from proofpatch_bot.inspection.account import Account
from proofpatch_bot.inspection.audit import Command
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record import events as e
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.markdown import clip
from proofpatch_runner.report.render import place, title

_TEXT_BYTES = 200_000


def write_page(path: Path, template: str, **values: object) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "duration": figures.duration,
        "dollars": figures.dollars,
        "number": "{:,.0f}".format,
        "utc": lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC",
        "code_spans": _code_spans,
        "clip": lambda text: clip(text, _TEXT_BYTES),
    }
    try:
        path.write_text(pages.get_template(template).render(values), encoding="utf-8", errors="replace")
    except OSError as error:
        raise Blocked(f"{path} cannot be written: {error.strerror}.") from error


def write_run_page(path: Path, account: Account, storage: Storage) -> None:
    def output(command: Command) -> str:
        whole = storage.get(command.log).decode() if command.log and command.log in stored else ""
        return whole if 0 < len(whole) <= _TEXT_BYTES else command.completed.output

    state, stored = account.state, set(storage.list())
    write_page(
        path,
        "run.html",
        account=account,
        state=state,
        title=title(state),
        claim=state.latest(e.Finished),
        replies=state.all(e.Replied),
        place=place,
        output=output,
        diff_rows=_diff_rows,
    )


def _code_spans(text: str) -> Markup:
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def _diff_rows(diff: str) -> Iterator[tuple[str, int | str, int | str, str]]:
    """Each line's kind, its numbers before and after, and its text."""
    heading, mark, hunks = clip(diff, _TEXT_BYTES).removesuffix("\n").partition("\n@@")
    yield from (
        ("note", "", "", line)
        for line in heading.split("\n")
        if not line.startswith(("diff --git", "index ", "--- ", "+++ "))
    )
    old = new = 0
    for line in f"@@{hunks}".split("\n") if mark else ():
        if start := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = map(int, start.groups())
        kind = {"+": "added", "-": "removed", " ": "same"}.get(line[:1], "note")
        in_old, in_new = kind in ("removed", "same"), kind in ("added", "same")
        yield kind, old if in_old else "", new if in_new else "", line
        old, new = old + in_old, new + in_new
