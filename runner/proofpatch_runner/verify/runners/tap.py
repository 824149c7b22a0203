"""The Test Anything Protocol, read from the command's output."""

import re
from collections.abc import Iterator

from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.verify.runners.runner import Event, Runner

_SIGNS = re.compile(r"^(?:TAP version \d+|1\.\.\d+)", re.MULTILINE)
_LINE = re.compile(
    r"""^(?P<indent>(?:\ {4})*)(?:
        (?P<negation>not\ )?ok\b\ *(?P<number>\d*)(?:\ +-)?(?P<title>(?:\\.|[^\#\n])*)(?:\#\ *(?P<directive>\w*).*)?
            (?=(?P<notes>(?:\n\ *\#\ .*){1,8}|\n\ +---(?:\n(?!\ *\.\.\.$).*){1,30})?)
        | \#\ Subtest:\ (?P<subtest>.*)
        | 1\.\.(?P<plan>\d+).*
        | (?P<bail>Bail\ out!)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_UNTELLING = re.compile(
    r"^\s*(---|duration_ms|type|location|failureType|# Subtest)\b.*\n?|^\s*---\n|^\s*#?\s*", re.MULTILINE
)


def _read(sandbox: Sandbox, output: str) -> Iterator[Event]:
    if not _SIGNS.search(output):
        return
    yield Event("began", "TAP")
    parents: list[str] = []
    planned, counted, bailed = None, 0, False
    for line in _LINE.finditer(output):
        depth = len(line["indent"]) // 4
        if line["subtest"] is not None:
            parents[depth:] = [line["subtest"]]
        elif line["bail"]:
            bailed = True
        elif line["plan"]:
            planned = planned if depth else (planned or 0) + int(line["plan"])
        else:
            counted += not depth
            if "type: 'suite'" in (line["notes"] or "") and (not line["negation"] or "subtestsFailed" in line["notes"]):
                continue
            title = line["title"].strip() or f"test {line['number'] or counted}"
            detail = _UNTELLING.sub("", line["notes"] or "") if line["negation"] else ""
            yield Event(_outcome(line), " > ".join([*parents[:depth], title]), "", title, detail)
    if planned == counted and not bailed:
        yield Event("ended", "TAP")


def _outcome(line: re.Match[str]) -> str:
    directive = (line["directive"] or "").upper()
    if directive.startswith("SKIP"):
        return "skipped"
    if not line["negation"]:
        return "passed"
    return "expected" if directive == "TODO" else "failed"


RUNNER = Runner(read=_read)
