"""The `/agent` commands: one table for the parser, the labels and the help."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum

from proofpatch_bot.triggers.markup import own_lines, visible


class Command(StrEnum):
    FIX = "fix"
    RETRY = "retry"
    PLAN = "plan"
    APPROVE = "approve"
    REJECT = "reject"
    STOP = "stop"
    STATUS = "status"
    ROLLBACK = "rollback"
    EXPLAIN = "explain"
    REVIEW = "review"
    VERIFY = "verify"
    HELP = "help"
    # Nobody types the rest.
    INSTRUCT = "instruct"
    MISTYPED = "mistyped"
    ADDRESS_REVIEW = "address-review"
    REPAIR_CI = "repair-ci"


@dataclass(frozen=True)
class Usage:
    purpose: str
    argument: str = ""
    label: str = ""


USAGE = {
    Command.FIX: Usage("Work on this issue or pull request and show the evidence.", "instructions", "agent:fix"),
    Command.RETRY: Usage("Continue the earlier work. Merges the base branch if it conflicts.", "instructions"),
    Command.PLAN: Usage("Propose a plan and wait for approval before changing anything.", "instructions", "agent:plan"),
    Command.APPROVE: Usage("Go ahead with what the run is waiting for.", "remarks"),
    Command.REJECT: Usage("Turn it down. With a reason, the run tries another way.", "reason"),
    Command.STOP: Usage("End the current run. `/agent retry` picks its work up again."),
    Command.STATUS: Usage("Show the latest run's state, plan and spend."),
    Command.ROLLBACK: Usage("Undo the latest run's change, or go back to one of its checkpoints.", "checkpoint"),
    Command.EXPLAIN: Usage("Answer a question about the code or the change. Changes nothing.", "question"),
    Command.REVIEW: Usage("Review this pull request. Changes nothing.", "focus"),
    Command.VERIFY: Usage("Run the checks on this pull request, from a fork too. Uses no model.", label="agent:verify"),
    Command.HELP: Usage("Show this table."),
}
LABELS = {usage.label: command for command, usage in USAGE.items() if usage.label}

_PUNCTUATION = ".,:;!?\u2026\u3002\u2014\u2013"
_OPENING = re.compile(rf"\s*/agent(?:[{_PUNCTUATION}]*(?:\s+|\Z)|:)", re.IGNORECASE)
_WORD = re.compile(rf"(?P<word>[^\W\d_]+)(?:(?P<stop>[{_PUNCTUATION}]+)(?:\s|\Z)|\s|\Z)")
_FILLER = {"again", "checkpoint", "it", "now", "please", "pls", "pr", "thanks", "this", "to"}
_OTHER_NAMES = {"abort": Command.STOP, "cancel": Command.STOP, "revert": Command.ROLLBACK, "undo": Command.ROLLBACK}


def parse(comment: str) -> tuple[Command, str] | None:
    """The first command in a comment and the text after it. For `MISTYPED`, the text is the likely command."""
    if "/agent" not in comment.lower():  # the workflow's own filter, which must never be stricter than we are
        return None
    text = visible(comment)
    lines = text.split("\n")
    for number in own_lines(text):
        if opening := _OPENING.match(lines[number]):
            return _read("\n".join(lines[number:])[opening.end() :].strip())
    return None


def _read(text: str) -> tuple[Command, str]:
    if not text:
        return Command.HELP, ""
    first = _WORD.match(text)
    if not first:
        return Command.INSTRUCT, text
    word = first["word"].lower()
    stands_alone = set(re.findall(r"[^\W\d_]+", text.partition("\n")[0].lower())[1:]) <= _FILLER
    if word in USAGE:
        command = Command(word)
        # "/agent stop using globals" is advice, not an order to stop.
        takes_words = USAGE[command].argument and command != Command.ROLLBACK
        if takes_words or stands_alone or first["stop"]:
            return command, text[first.end() :].strip()
    elif meant := _meant(word, stands_alone):
        return Command.MISTYPED, meant
    return Command.INSTRUCT, text


def _meant(word: str, stands_alone: bool) -> str | None:
    """A lone word is probably meant as a command. One that opens a sentence must be very near to one."""
    if stands_alone and word in _OTHER_NAMES:
        return _OTHER_NAMES[word]
    shuffled = [name for name in USAGE if sorted(name) == sorted(word) and name[0] == word[0]]
    rivals = [name for name in USAGE if stands_alone or not word.startswith(name)]
    return next(iter(shuffled + get_close_matches(word, rivals, cutoff=0.65 if stands_alone else 0.85)), None)


def help_table() -> str:
    rows = ["| Comment | Label | What it does |", "|---|---|---|"]
    for command, usage in USAGE.items():
        argument = f" [{usage.argument}]" if usage.argument else ""
        rows.append(f"| `/agent {command}{argument}` | {usage.label and f'`{usage.label}`'} | {usage.purpose} |")
    rows.append("| `/agent` and any other text |  | Starts a run, answers its question, or steers it as it works. |")
    return "\n".join(rows)
