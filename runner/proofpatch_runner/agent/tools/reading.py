"""A window on a file, a log or a spreadsheet."""

import difflib
from itertools import pairwise
from shlex import quote

from pydantic import Field

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.outline import definitions, outline
from proofpatch_runner.agent.tools.calling import Result, SandboxPath, Tool
from proofpatch_runner.agent.tools.running import LOG_PREFIX
from proofpatch_runner.data.tables import SHEET_HEADING, TABLES, WORKBOOKS, UnreadableTable, as_text
from proofpatch_runner.git.objects import is_binary
from proofpatch_runner.record import events as e
from proofpatch_runner.sandbox.backend import REPO

PARSE_LIMIT = 2 * 2**20
_WHOLE_LINES, _WHOLE_CHARACTERS = 400, 16_000
_WINDOW_LINES, _WINDOW_CHARACTERS, _DEFAULT_LINES, _PREVIEW_LINES = 2000, 100_000, 200, 40
_LINE_CHARACTERS, _OUTLINE_CHARACTERS = 2000, 3000
_SHEETS, _TOP_ROWS, _BOTTOM_ROWS = 10, 16, 5
_WORKBOOK_LIMIT = 50 * 2**20


class Read(Tool):
    """Show a file, a spreadsheet or a log with line numbers. A big file read whole gives an outline.
    Not for finding things."""

    path: SandboxPath
    offset: int | None = Field(default=None, description="first line, from 1")
    limit: int | None = None

    def use(self, desk: Desk, subject: str) -> Result:
        first = max(self.offset or 1, 1)
        count = min(self.limit if self.limit and self.limit > 0 else _DEFAULT_LINES, _WINDOW_LINES)
        content = self._content(desk)
        if isinstance(content, Result):
            return content
        if is_binary(content):
            return Result(f"{self.path} is binary. Inspect it with `run`.", "error")
        if len(content) > PARSE_LIMIT and not self._is_converted:
            count = count if self.offset or self.limit else _PREVIEW_LINES
            return Result(numbered(self._stream(desk, first, count + 1), first, count, first))
        text = desk.text(content)
        if self.offset is None and self.limit is None:
            return Result(overview(self.path, text) or numbered(text))
        return Result(numbered(text, first, count, quiet=self.limit == count))

    @property
    def _is_converted(self) -> bool:
        return self.path.startswith(LOG_PREFIX) or self.path.lower().endswith(WORKBOOKS)

    def _content(self, desk: Desk) -> bytes | Result:
        if self.path.startswith(LOG_PREFIX):
            logs = [ran.log for ran in desk.state.all(e.Ran) if ran.log]
            key = next((log for log in logs if log.startswith(self.path.removeprefix(LOG_PREFIX))), None)
            return desk.storage.get(key) if key else Result("There is no such log. Run the command again.", "error")
        content = desk.workspace.sandbox.read(self.path, _WORKBOOK_LIMIT if self._is_converted else PARSE_LIMIT + 1)
        if content is None:
            return missing(desk, self.path)
        try:
            return as_text(content).encode() if self._is_converted else content
        except UnreadableTable as error:
            return Result(f"{self.path} cannot be read: {error}", "error")

    def _stream(self, desk: Desk, first: int, count: int) -> str:
        """Lines keep more than is shown, so that a secret which straddles the cut is still recognised."""
        window = f"tail -n +{first} <{quote(self.path)} | head -n {count} | cut -b -{8 * _LINE_CHARACTERS}"
        return desk.text(desk.workspace.sandbox.script(f"cd {REPO} && {window}"))


def numbered(text: str, first: int = 1, count: int = _WINDOW_LINES, starts_at: int = 1, quiet: bool = False) -> str:
    """`count` lines from line `first`, of a text whose own first line is `starts_at`."""
    lines = text.removesuffix("\n").split("\n") if text else []
    rest = lines[first - starts_at :]
    if not rest:
        return f"[the file ends before line {first}]" if first > 1 else "[the file is empty]"
    shown, room = [], _WINDOW_CHARACTERS
    for number, line in enumerate(rest[:count], first):
        cut = "[line cut]" if len(line) > _LINE_CHARACTERS else ""
        shown.append(f"{number}\t{line[:_LINE_CHARACTERS].removesuffix(chr(13))}{cut}")
        if (room := room - len(shown[-1])) < 0:
            break
    if len(shown) < len(rest) and not (quiet and len(shown) == count):
        shown.append(f"[for more, `read` from offset {first + len(shown)}]")
    return "\n".join(shown)


def overview(path: str, text: str) -> str | None:
    """What stands in for a file that is too big to show whole."""
    lines = text.count("\n") + 1
    if lines <= _WHOLE_LINES and len(text) <= _WHOLE_CHARACTERS:
        return None
    if path.lower().endswith(TABLES):
        return _table_ends(text)
    if len(text) <= PARSE_LIMIT and len(found := definitions(path, text)) > 2:
        return f"[{lines} lines; this is an outline, so read by offset]\n{outline(found, _OUTLINE_CHARACTERS)}"
    return f"[{lines} lines]\n{numbered(text, count=_PREVIEW_LINES)}"


def _table_ends(text: str) -> str:
    """Both ends of each sheet: titles and headers are at the top, totals and notes at the bottom."""
    lines = text.removesuffix("\n").split("\n")
    starts = [n for n, line in enumerate(lines) if not n or line.startswith(SHEET_HEADING)]
    shown = []
    for start, end in list(pairwise([*starts, len(lines)]))[:_SHEETS]:
        middle = min(start + _TOP_ROWS, end)
        for first, last in ((start, middle), (max(middle, end - _BOTTOM_ROWS), end)):
            shown += [f"{n + 1}\t{lines[n][:_LINE_CHARACTERS].removesuffix(chr(13))}" for n in range(first, last)]
    return "\n".join([f"[{len(lines)} lines; these are the first and last rows, so read by offset]", *shown])


def missing(desk: Desk, path: str) -> Result:
    paths, name = desk.workspace.paths(), path.rpartition("/")[2]
    if path == "." or any(known.startswith(f"{path}/") for known in paths):
        return Result(f"{path} is a folder. List it with `search` and no pattern.", "error")
    close = [known for known in paths if known.rpartition("/")[2] == name] or difflib.get_close_matches(
        path, paths[:5000]
    )
    advice = f"Did you mean {' or '.join(close[:3])}?" if close else "Find it with `search`."
    return Result(f"There is no file {path}. {advice}", "error")
