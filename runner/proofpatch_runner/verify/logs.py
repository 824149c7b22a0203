"""Cuts a long log to the lines that tell what happened.

Logs are redacted later, so nothing here may leave half of a secret: cuts fall between lines, or else between words.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice

_LONGEST_LINE = 400
_LINES_PER_FAILURE = 8
_TAIL = 8


def _line_starts(*patterns: str) -> re.Pattern[str]:
    """Beginning with the newline lets the engine skip ahead, which `^` does not."""
    return re.compile(r"\n[ \t]*+(?:" + "|".join(patterns) + ")")


_FAILING_TEST = _line_starts(
    r"_+ [^_\s].* _+(?=\n)",  # pytest
    r"(?:FAIL(?:ED)?|ERROR|UNEXPECTED SUCCESS):? ",  # pytest, unittest, Jest, Vitest
    r"--- FAIL: |FAIL\t",  # Go
    r"not ok\b(?!.*# TODO)",  # TAP
    r"● (?!Console)|[✖✕×] ",  # Jest, node, Vitest  # noqa: RUF001
    r"\d+\) \S",  # Mocha, RSpec
    r"test \S+ \.\.\. FAILED|---- \S+ stdout ----",  # Cargo
)
_ASSERTION = _line_starts(
    r"E  +\S",
    r"(?:[\w.]*(?:Error|Exception)|error|panic|fatal error|Failed)(?: ?\[\w+\])?(?::|(?=\n))",
    r"(?:[Ee]xpected|Received|actual|left|right)\b.{0,20}:|expect\(",
    r"\S+\.go:\d+:|thread '.*panicked",
    r"\S+: (?:fatal )?error\b|npm (?:ERR!|error)|make.*: \*\*\*|Segmentation fault|.{0,80}: command not found",
)
_DETAIL = _line_starts(r"> +\S|[-+] ", r"\S+:\d+: \w", r'File "', r"(?:at|location|operator):|❯ \S+:\d")  # noqa: RUF001
_PASSING_TEST = _line_starts(
    r"ok\s|--- PASS|[✓✔√] |PASS(?:ED)? |\[gw\d+\] .{0,7} PASSED",
    r"[^\s:]++::.* PASSED|.* \.\.\. ok(?=\n)|\S* ?[.sx]+ +\[ *\d+%\]",
)
_SUMMARY = re.compile(r"\b\d+ pass(?:ed|ing)\b|^OK\b|^(?:#|ℹ) pass +\d|^ok  \t|^PASS$", re.MULTILINE)  # noqa: RUF001
_FAILURE_COUNT = re.compile(r"\b[1-9]\d* (?:failed|failing|errors?)\b|^FAIL|^(?:#|ℹ) fail +[1-9]", re.MULTILINE)  # noqa: RUF001
# Without its first line, the body of a private key would not be recognised.
_KEY_BODY = re.compile(r"\s*(?:E +)?[A-Za-z0-9+/]{60,}={0,2}\s*")


def telling_lines(output: str, budget_chars: int) -> str:
    """The first error, each failing test's name and assertion, and the tail. Output within the budget is unchanged."""
    if len(output) <= budget_chars:
        return output
    log = f"\n{output.rstrip()}\n"
    kept: dict[int, str] = {}
    room = budget_chars - len(_gap(len(log)))
    marker = len(_gap(log.count("\n"))) + 1
    for start in _most_telling_first(log):
        if start in kept:
            continue
        end = log.index("\n", start + 1)
        if _KEY_BODY.fullmatch(log, start, min(end, start + 200)):
            continue
        line = shorten(log[start + 1 : end], min(_LONGEST_LINE, budget_chars // 3))
        neighbours = (end in kept) + (log.rfind("\n", 0, start) in kept)
        room -= len(line) + 1 + marker * (1 - neighbours)
        if room < 0:
            break
        kept[start] = line
    return "\n".join(_with_gaps(log, kept))


def shorten(line: str, limit: int = _LONGEST_LINE) -> str:
    """Whole words from the start of a line."""
    if len(line) <= limit:
        return line
    words = re.match(r".*\S(?=\s)", line[: limit + 1], re.DOTALL)
    return f"{words[0] if words else ''} [...]".lstrip()


def first_error(output: str) -> str:
    """The line that best explains a failure."""
    log = f"\n{output.strip()}\n"
    match = _ASSERTION.search(log)
    start = match.start() if match else log.rfind("\n", 0, -1)
    return shorten(log[start + 1 : log.index("\n", start + 1)].strip().removeprefix("E ").strip())


def _most_telling_first(log: str) -> Iterator[int]:
    """Lines, each as the position of the newline before it."""
    tail = list(islice(_backwards(log), _TAIL))
    ending = log[tail[-1] :]
    failures = [match.start() for match in _FAILING_TEST.finditer(log)]
    if _SUMMARY.search(ending) and not _FAILURE_COUNT.search(ending) and not any(_names_a_failure(log, failures)):
        yield from (start for start in tail if start == tail[0] or not _PASSING_TEST.match(log, start))
        return
    first = _ASSERTION.search(log)
    yield from chain(tail[:2], [first.start()] if first else [], tail[2:4])
    spans = list(zip(failures, [*failures[1:], len(log)], strict=False))
    yield from (start for start in failures if _repeats_assertion(log, start))
    for start, end in spans:
        yield from chain([start], _starts(_ASSERTION, log, start, end, 1))
        if log[start : start + 12].lstrip()[:1].isdigit():  # Mocha gives each level of a name its own line
            yield from islice(_forwards(log, start), 3)
    yield from tail
    for pattern in (_ASSERTION, _DETAIL):
        for start, end in spans:
            yield from _starts(pattern, log, start, end, _LINES_PER_FAILURE)
    if first and not failures:
        yield from islice(_backwards(log, first.start()), 6)
        yield from islice(_forwards(log, first.start()), 6)
        yield from _starts(_ASSERTION, log, 0, len(log), 20)
    if not _SUMMARY.search(ending) and not _FAILURE_COUNT.search(ending):  # not a test run, so any line may matter
        both_ends = chain.from_iterable(zip(_forwards(log), _backwards(log), strict=True))
        yield from (start for start in islice(both_ends, 20_000) if not _PASSING_TEST.match(log, start))


def _names_a_failure(log: str, failures: list[int]) -> Iterator[bool]:
    """Passing tests log errors too, and pytest rules off its coverage table as it does a failure."""
    return (not log[start : start + 200].lstrip().startswith(("ERROR", "_")) for start in failures)


def _repeats_assertion(log: str, start: int) -> bool:
    """pytest's summary has a test's full name and its assertion in one line."""
    return log.startswith("\nFAILED ", start)


def _starts(pattern: re.Pattern[str], log: str, start: int, end: int, most: int) -> Iterator[int]:
    return (match.start() for match in islice(pattern.finditer(log, start, end + 1), most))


def _forwards(log: str, start: int = 0) -> Iterator[int]:
    while start < len(log) - 1:
        yield start
        start = log.index("\n", start + 1)


def _backwards(log: str, before: int | None = None) -> Iterator[int]:
    start = len(log) - 1 if before is None else before
    while start > 0:
        yield (start := log.rindex("\n", 0, start))


def _with_gaps(log: str, kept: dict[int, str]) -> Iterator[str]:
    position = 0
    for start in [*sorted(kept), len(log) - 1]:
        if log[position:start].strip():
            yield _gap(log.count("\n", position, start))
        if start in kept:
            yield kept[start]
            position = log.index("\n", start + 1)


def _gap(lines: int) -> str:
    return f"[{lines} {'line' if lines == 1 else 'lines'} cut]"
