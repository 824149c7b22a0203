"""What the durability tests watch: a model that needs no memory, and the traces that a run leaves."""

import itertools
from collections import Counter
from pathlib import Path

from tests.support import tabsplit
from tests.support.model import ScriptedModel

UNCAPPED = {"PROOFPATCH_HOURLY_RUNS": "10000"}


def step_of(request):
    return sum(message["role"] == "assistant" for message in request["messages"])


def next_move(request):
    return tabsplit.STEP_BY_STEP[step_of(request)]


def steady_model(reply=next_move):
    """It answers from the conversation alone, so any number of runs can share it."""
    return ScriptedModel(itertools.repeat(reply, 100_000))


def pulls_for(issue):
    return [pull for pull in issue.repository.pulls if f"Closes #{issue.number}\n" in pull.body]


def doubled(issue):
    """Each thing that exists more than once for the issue."""
    repository, pulls = issue.repository, pulls_for(issue)
    counts = Counter({"pull request": len(pulls), "comment": len(issue.replies)})
    for pull in pulls:
        counts["commit"] += int(repository.git("rev-list", "--count", f"{pull.base}..{pull.head}"))
        counts["check"] += sum(check["external_id"].startswith(f"{pull.number}:") for check in pull.checks)
        counts["comment"] += len(pull.replies)
    return [f"{number} of {thing} for {issue.url}" for thing, number in counts.items() if number > 1]


def descendants(pid):
    """Each as its id and its start time, since ids are used again."""
    children = {}
    for child, (parent, started) in _processes().items():
        children.setdefault(parent, []).append((child, started))
    found = list(children.get(pid, ()))
    for child, _ in found:
        found += children.get(child, ())
    return set(found)


def still_alive(processes):
    return processes & {(pid, started) for pid, (_, started) in _processes().items()}


def _processes():
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent, *rest = stat.read_text(errors="replace").rpartition(")")[2].split()
        except OSError:
            continue
        if state != "Z":
            found[int(stat.parent.name)] = int(parent), rest[17]
    return found
