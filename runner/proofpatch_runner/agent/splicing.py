"""Edits that change the bytes asked for, and no others."""

import codecs
import difflib
import re

from proofpatch_runner.git.objects import is_binary


class CannotEdit(ValueError):
    """The message tells the model what to do instead."""


def splice(content: bytes, old: str, new: str, every: bool = False) -> tuple[bytes, list[int]]:
    """Replace `old`, or append if it is empty. Also returns the first few lines on which it was found."""
    if is_binary(content):
        raise CannotEdit("It is binary or UTF-16. Change it with a script.")
    old, new = old.removeprefix("\ufeff"), new.removeprefix("\ufeff")
    if not new.isascii() and not _is_utf8(content):
        raise CannotEdit("It is not UTF-8, so only ASCII can be edited without loss. Edit around the other characters.")
    if not old:
        return _appended(content, new), [len(content.splitlines()) + 1]
    pattern = rb"\r?\n".join(map(re.escape, _lines(old)))
    # A lookahead counts overlapping places too. A line ending is never split.
    starts = [match.start() for match in re.finditer(rb"(?!(?<=\r)\n)(?=%b)" % pattern, content)]
    if not starts:
        raise CannotEdit(f"`old` is not in it. Copy it exactly, without line numbers.{_nearest(content, old)}")
    lines = [content.count(b"\n", 0, start) + 1 for start in starts[:20]]
    if len(starts) > 1 and not every:
        raise CannotEdit(f"`old` is in {len(starts)} places, on lines {lines}. Include more lines, or set `all`.")
    return re.sub(pattern, lambda match: _ending(content, match.start()).join(_lines(new)), content), lines


def rewritten(content: bytes, text: str) -> bytes:
    """New text for a file, with the byte order mark and line endings that the file has."""
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) and not text.startswith("\ufeff") else b""
    return mark + (b"\r\n".join(_lines(text)) if _ending(content, 0) == b"\r\n" else text.encode())


def _appended(content: bytes, text: str) -> bytes:
    ending = _ending(content, len(content))
    added = ending.join(_lines(text.removesuffix("\n").removesuffix("\r")))
    is_closed = content.endswith(b"\n") or not content.removeprefix(codecs.BOM_UTF8)
    return content + (added + ending if is_closed else ending + added)


def _lines(text: str) -> list[bytes]:
    return text.encode().replace(b"\r\n", b"\n").split(b"\n")


def _ending(content: bytes, position: int) -> bytes:
    """That of the line at the position, or of the one before if it has none."""
    newline = content.find(b"\n", position)
    newline = newline if newline >= 0 else content.rfind(b"\n")
    return b"\r\n" if newline > 0 and content[newline - 1 : newline] == b"\r" else b"\n"


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _nearest(content: bytes, old: str) -> str:
    lines = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n")
    stripped, wanted = [line.strip()[:300] for line in lines], [line.strip()[:300] for line in old.split("\n")]
    anchor = max(wanted, key=len)
    close = set(difflib.get_close_matches(anchor, set(stripped[:20_000]), n=3, cutoff=0.5))
    starts = [max(n - wanted.index(anchor), 0) for n, line in enumerate(stripped) if line in close][:50]
    if not starts:
        return ""
    start = max(
        starts,
        key=lambda n: difflib.SequenceMatcher(
            None, "\n".join(stripped[n : n + len(wanted)])[:2000], "\n".join(wanted)[:2000]
        ).ratio(),
    )
    shown = range(max(start - 1, 0), min(start + min(len(wanted), 30) + 1, len(lines)))
    return " The nearest lines:\n" + "\n".join(f"{n + 1}\t{lines[n]}" for n in shown if len(lines[n]) < 2000)
