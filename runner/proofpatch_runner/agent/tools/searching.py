"""Finding files, text and definitions."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from pathspec import GitIgnoreSpec
from pydantic import Field

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.outline import Definition, definitions, has_definitions, outline
from proofpatch_runner.agent.tools.calling import Result, SandboxPath, Tool
from proofpatch_runner.agent.tools.reading import PARSE_LIMIT, missing, numbered
from proofpatch_runner.sandbox.backend import REPO

_HITS, _PASSAGE_LINES, _HIT_CHARACTERS, _NAMES = 200, 500, 240, 300
_GREP_BYTES = 4 * 2**20
_GREP_ROW = re.compile(r"^([^\0\n]+)\0(\d+)[:-](.*)\n", re.MULTILINE)
_PARSED_FILES, _SHOWN_DEFINITIONS, _SHOWN_LINES, _REFERENCES = 40, 3, 400, 30


class Hit(NamedTuple):
    path: str
    line: int
    text: str


class Search(Tool):
    """Find lines by regex or plain text; with no pattern, list files. Not for a definition: use symbols."""

    pattern: str = ""
    path: SandboxPath = "."
    glob: str | None = Field(default=None, description="such as *.py")
    context: int = Field(default=0, ge=0, le=50, description="lines around each hit")

    def use(self, desk: Desk, subject: str) -> Result:
        try:
            paths = _files(desk, self.path, self.glob)
        except ValueError as error:
            return Result(f"The glob is not valid: {error}", "invalid")
        if not paths:
            return Result("No such files. Leave out path or glob to widen the search.", "error")
        if not self.pattern:
            rest = f"\n[and {len(paths) - _NAMES} more; narrow path or glob]" if len(paths) > _NAMES else ""
            return Result("\n".join(paths[:_NAMES]) + rest)
        around = f" -C {self.context}"
        hits = _grep(desk, paths, f"-P{around}", self.pattern) or _grep(desk, paths, f"-F{around}", self.pattern)
        if hits:
            return Result(_passages(hits) if self.context else _listed(hits, _HITS))
        named = [path for path in paths if self.pattern.lower() in path.lower()][:20]
        return Result("\n".join(["No line matches. These file names do:", *named]) if named else "No matches.")


class Symbols(Tool):
    """Show a function's or class's source and its uses; with only a path, outline that file. Not for other text."""

    name: str = ""
    path: SandboxPath = "."

    def use(self, desk: Desk, subject: str) -> Result:
        if not self.name:
            if (text := _source(desk, self.path)) is None:
                return missing(desk, self.path)
            found = definitions(self.path, text)
            return Result(outline(found, 12_000) if found else "No definitions are known in it. Use `read`.")
        *owners, name = self.name.split(".")
        hits = _grep(desk, [path for path in desk.workspace.paths() if has_definitions(path)], "-wF", name)
        if not hits:
            return Result(f"{name} is in no source file that this tool can parse. Try `search`.")
        places = _defined(desk, [hit for hit in hits if _is_within(hit.path, self.path)], name)
        places = [place for place in places if owners and owners[-1] in place.owners] or places
        sections = [place.shown(whole=rank < _SHOWN_DEFINITIONS) for rank, place in enumerate(places[:_REFERENCES])]
        defining = {(place.path, place.definition.first) for place in places}
        uses = _listed([hit for hit in hits if hit[:2] not in defining], _REFERENCES)
        return Result("\n".join([*(sections or ["No function or class has that name."]), "Uses:", uses or "none"]))


class Place(NamedTuple):
    path: str
    source: str
    definition: Definition
    owners: list[str]

    def shown(self, whole: bool) -> str:
        first, last = self.definition.first, self.definition.last
        heading = f"{self.path}:{first}-{last} {'.'.join([*self.owners, self.definition.name])}"
        length = last - first + 1
        source = numbered(self.source, first, min(length, _SHOWN_LINES), quiet=length <= _SHOWN_LINES)
        return f"{heading}\n{source}" if whole else heading


def _defined(desk: Desk, hits: Sequence[Hit], name: str) -> list[Place]:
    likely_first = sorted(
        hits, key=lambda hit: not hit.text.lstrip().startswith(("def ", "class ", "func", "export ", "async "))
    )
    places = []
    for path in list(dict.fromkeys(hit.path for hit in likely_first))[:_PARSED_FILES]:
        found = definitions(path, source := _source(desk, path) or "")
        for one in found:
            if one.name.rpartition(".")[2] == name:
                owners = [d.name for d in found if d.depth < one.depth and d.first <= one.first <= d.last]
                places.append(Place(path, source, one, owners))
    return places


def _files(desk: Desk, folder: str, glob: str | None) -> list[str]:
    """The repository's own files; or, for a place such as a dependency's folder, whatever is there."""
    paths = [path for path in desk.workspace.paths() if _is_within(path, folder)]
    if not paths:
        start = quote(folder if folder.startswith("/") else f"./{folder}")
        found = desk.workspace.sandbox.script(
            f"cd {REPO}; find {start} -xdev -type f -print0 2>/dev/null | head -zn 50000"
        )
        paths = [path.removeprefix("./") for path in os.fsdecode(found).split("\0")[:-1]]
    return list(GitIgnoreSpec.from_lines([glob]).match_files(paths)) if glob else paths


def _is_within(path: str, folder: str) -> bool:
    return folder in (".", REPO, path) or path.startswith(f"{folder}/")


def _grep(desk: Desk, paths: Sequence[str], options: str, pattern: str) -> list[Hit]:
    grep = f"timeout 60 xargs -0r grep -sIHnZ {options} -e {quote(pattern)} -- 2>/dev/null"
    script = f"cd {REPO}; {grep} | cut -b -{16 * _HIT_CHARACTERS} | head -c {_GREP_BYTES}"
    output = desk.workspace.sandbox.script(script, os.fsencode("\0".join(paths)))
    rows = _GREP_ROW.findall(desk.text(output))
    return [Hit(path, int(number), text.rstrip()[:_HIT_CHARACTERS]) for path, number, text in rows]


def _listed(hits: Sequence[Hit], most: int) -> str:
    lines, path = [], None
    for hit in hits[:most]:
        if hit.path != path:
            lines.append(path := hit.path)
        lines.append(f"{hit.line}: {hit.text.lstrip()}")
    return "\n".join([*lines, *_rest(hits[most:])])


def _passages(hits: Sequence[Hit]) -> str:
    """As `read` shows lines, so that they can be copied into an edit."""
    lines, following = [], None
    for hit in hits[:_PASSAGE_LINES]:
        if hit[:2] != following:
            lines.append(hit.path)
        lines.append(f"{hit.line}\t{hit.text}")
        following = hit.path, hit.line + 1
    return "\n".join([*lines, *_rest(hits[_PASSAGE_LINES:])])


def _rest(hits: Sequence[Hit]) -> list[str]:
    where = ", ".join(f"{path} ({count})" for path, count in Counter(hit.path for hit in hits).most_common(15))
    return [f"[{len(hits)} more lines; narrow the search to see them: {where}]"] if hits else []


def _source(desk: Desk, path: str) -> str | None:
    content = desk.workspace.sandbox.read(path, PARSE_LIMIT)
    return None if content is None else desk.text(content)
