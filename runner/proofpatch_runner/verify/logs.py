"""Cuts a long log to the lines that tell what happened.

Logs are redacted later, so nothing here may leave half of a secret: cuts fall between lines, or else between words.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

_LONGEST_LINE = 400
_LINES_PER_FAILURE = 8
_TAIL, _OPENING = 8, 4


def _line_starts(*patterns: str) -> re.Pattern[str]:
    """Beginning with the newline lets the engine skip ahead, which `^` does not."""
    return re.compile(r"\n[ \t]*+(?:" + "|".join(patterns) + ")")


_FAILING_TEST = _line_starts(
    r"_++ [^_\s].* _++(?=\n)",  # pytest
    r"(?:FAIL(?:ED)?|ERROR|UNEXPECTED SUCCESS):? ",  # pytest, unittest, Jest, Vitest
    r"--- FAIL: |FAIL\t",  # Go
    r"not ok\b(?!.*# TODO)",  # TAP
    r"● (?!Console)|[✖✕×] ",  # Jest, node, Vitest  # noqa: RUF001
    r"\d+\) \S",  # Mocha, RSpec
    r"test \S+ \.\.\. FAILED|---- \S+ stdout ----",  # Cargo
)
_ASSERTION = _line_starts(
    r"E  +\S",
    r"(?:[\w.]{0,99}(?:Error|Exception)|error|panic|fatal error|Failed)(?: ?\[\w+\])?(?::|(?=\n))",
    r"(?:[Ee]xpected|Received|actual|left|right)\b.{0,20}:|expect\(",
    r"\S{1,200}\.go:\d+:|thread '.*panicked",
    r"\S{1,200}: (?:fatal )?error\b|npm (?:ERR!|error)|make.*: \*\*\*|Segmentation fault|.{0,80}: command not found",
)
_DETAIL = _line_starts(r"> +\S|[-+] ", r"\S+:\d+: \w", r'File "', r"(?:at|location|operator):|❯ \S+:\d")  # noqa: RUF001
_PASSING_TEST = _line_starts(
    r"ok\s|--- PASS|[✓✔√] |PASS(?:ED)? |\[gw\d+\] .{0,7} PASSED",
    r"[^\s:]++::.* PASSED|.* \.\.\. ok(?=\n)|(?:\S++ )?[.sx]++ ++\[ *\d+%\]",
)
_SMALL_TALK = _line_starts(
    r"[-=]*(?=\n)|(?:\S++ )?[.sxFE]++ *+(?:\[ *\d+%\])?(?=\n)",
    r"=+ (?:test session starts|FAILURES|short test summary info) =|-- Docs: ",
    r"platform \w+ -- |(?:rootdir|cachedir|plugins|configfile|testpaths): |collect(?:ed|ing) ",
    r"TAP version|# Subtest|=== RUN|Start at|Ran all test|Snapshots: +0",
    r"[#ℹ] (?:suites|cancelled 0|skipped 0|todo|duration)",  # noqa: RUF001
)
_WHOLE_SUMMARY = re.compile(r"\nFAILED .* - .*(?<!\.\.\.)\n")
_SUMMARY = re.compile(r"\b\d+ pass(?:ed|ing)\b|^OK\b|^(?:#|ℹ) pass +\d|^ok  \t|^PASS$", re.MULTILINE)  # noqa: RUF001
_FAILURE_COUNT = re.compile(r"\b[1-9]\d* (?:failed|failing|errors?)\b|^FAIL|^(?:#|ℹ) fail +[1-9]", re.MULTILINE)  # noqa: RUF001
# Without its first line, the body of a private key would not be recognised.
_KEY_BODY = re.compile(r"\s*(?:E +)?[A-Za-z0-9+/]{60,}={0,2}\s*")


def telling_lines(output: str, budget_chars: int) -> str:
    """The first error, each failing test's name and assertion, and the tail. Output within the budget is unchanged."""
    if len(output) <= budget_chars:
        return output
    log = _as_lines(output)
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


def reports_passing(output: str) -> bool:
    """Whether a test runner says that all passed, for when the exit code was lost in a pipe or a later command."""
    log = _as_lines(output)
    return _passes(log, log, (match.start() for match in _FAILING_TEST.finditer(log)))


def failure_mentions(output: str) -> int:
    """Lines that name a failing test. Some runners name each one twice."""
    return len(_FAILING_TEST.findall(f"\n{output}\n"))


def shorten(line: str, limit: int = _LONGEST_LINE) -> str:
    """Whole words from the start of a line."""
    if len(line) <= limit:
        return line
    words = re.match(r".*\S(?=\s)", line[: limit + 1], re.DOTALL)
    return f"{words[0] if words else ''} [...]".lstrip()


def first_error(output: str) -> str:
    """The line that best explains a failure."""
    log = _as_lines(output.lstrip())
    match = _ASSERTION.search(log)
    start = match.start() if match else log.rfind("\n", 0, -1)
    return shorten(log[start + 1 : log.index("\n", start + 1)].strip().removeprefix("E ").strip())


def _as_lines(output: str) -> str:
    """Every line has a newline before and after it."""
    return f"\n{output.rstrip()}\n"


def _most_telling_first(log: str) -> Iterator[int]:
    """Lines, each as the position of the newline before it."""
    ending = _ending(log)
    failures = [match.start() for match in _FAILING_TEST.finditer(log)]
    is_test_run = _SUMMARY.search(ending) or _FAILURE_COUNT.search(ending)
    tail = _signal(log, _backwards(log), _TAIL)
    opening = _signal(log, _forwards(log), _OPENING)
    if _passes(log, ending, failures):
        yield from chain([log.rindex("\n", 0, -1)], tail, opening)
        return
    first = _ASSERTION.search(log)
    yield from chain([log.rindex("\n", 0, -1)], tail[:1], [first.start()] if first else [], tail[1:4])
    yield from _failures(log, failures, (tail, opening))
    if first and not failures:
        yield from islice(_backwards(log, first.start()), 6)
        yield from islice(_forwards(log, first.start()), 6)
        yield from _starts(_ASSERTION, log, 0, len(log), 20)
    if not is_test_run:  # so any line may matter
        both_ends = chain.from_iterable(zip(_forwards(log), _backwards(log), strict=True))
        yield from (start for start in islice(both_ends, 20_000) if not _PASSING_TEST.match(log, start))


def _failures(log: str, failures: list[int], then: Iterable[list[int]]) -> Iterator[int]:
    """Every name with its assertion, `then` other lines, and last the rest of each explanation."""
    spans = list(zip(failures, [*failures[1:], len(log)], strict=False))
    # pytest's summary has the full name and the assertion in one line, if the terminal is wide enough.
    told = {_short_name(log, start): start for start in failures if log.startswith("\nFAILED ", start)}
    yield from told.values()
    for start, end in spans:
        summary = told.get(log[start : log.index("\n", start + 1)].strip("\n_ "))
        if summary is None or not _WHOLE_SUMMARY.match(log, summary):
            yield from chain([start], _starts(_ASSERTION, log, start, end, 1))
        if log[start : start + 12].lstrip()[:1].isdigit():  # Mocha gives each level of a name its own line
            yield from islice(_forwards(log, start), 3)
    yield from chain.from_iterable(then)
    for start, end in spans:
        yield start
        yield from _starts(_ASSERTION, log, start, end, _LINES_PER_FAILURE)
    for start, end in spans:
        yield from _starts(_DETAIL, log, start, end, _LINES_PER_FAILURE)


def _short_name(log: str, start: int) -> str:
    """Of a line in pytest's summary, as the heading of its failure has it."""
    line = log[start : log.index("\n", start + 1)]
    return line.partition(" - ")[0].partition("::")[2].replace("::", ".") or line


def _ending(log: str) -> str:
    return log[min(islice(_backwards(log), 2 * _TAIL), default=0) :][-10_000:]


def _passes(log: str, ending: str, failures: Iterable[int]) -> bool:
    """Passing tests log errors too, and pytest rules off its coverage table as it does a failure."""
    named = (start for start in failures if not log[start : start + 200].lstrip().startswith(("ERROR", "_")))
    return bool(_SUMMARY.search(ending)) and not _FAILURE_COUNT.search(ending) and next(named, None) is None


def _signal(log: str, starts: Iterator[int], most: int) -> list[int]:
    """Of the first lines, those that are not a runner's small talk."""
    warnings = log.rfind(" warnings summary =")
    quiet = range(log.rfind("\n", 0, warnings), log.find("\n-- Docs: ", warnings)) if warnings > 0 else range(0)
    nearest = (start for start in islice(starts, 2 * most) if start not in quiet)
    return [start for start in nearest if not (_SMALL_TALK.match(log, start) or _PASSING_TEST.match(log, start))][:most]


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
        if left_out := log[position:start].strip("\n"):
            marker = _gap(log.count("\n", position, start))
            yield marker if len(left_out) > len(marker) else left_out
        if start in kept:
            yield kept[start]
            position = log.index("\n", start + 1)


def _gap(lines: int) -> str:
    return "[...]" if lines < _TAIL else f"[{lines} lines cut]"
