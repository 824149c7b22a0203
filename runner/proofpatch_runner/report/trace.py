"""What was changed and what was run: in short for the report, and whole for the record."""

import os
from collections.abc import Iterator, Mapping

from proofpatch_runner.git.store import Store
from proofpatch_runner.record import events as e
from proofpatch_runner.record.redact import Redactor
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report import markdown as md
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.verify.findings import counted

_CHANGES_BYTES, _COMMANDS_BYTES = 15_000, 10_000
_SHORTEST_DIFF = 600
_TELLING = ("command", "pattern", "name", "path", "question", "summary", "model", "checkpoint")
_PURPOSES = {
    "baseline": "before the change",
    "red": "new tests, old source",
    "control": "a few tests on their own",
    "green": "after the change; the count includes tests planted to catch forged results",
    "frozen": "old tests, new source",
}


def commands(state: RunState) -> list[tuple[str, Completed]]:
    """Every command in order, each with who ran it and why."""
    # A baseline appears again in the evidence that rests on it.
    return list(dict.fromkeys(command for event in state.events for command in _commands_in(event)))


def _commands_in(event: e.Event) -> list[tuple[str, Completed]]:
    match event:
        case e.SetUp():
            return [("set-up", event.completed)]
        case e.Ran():
            return [("agent", event.completed)]
        case e.Measured():
            return [(run.stage, run.completed) for run in event.baseline.runs]
        case e.Verified():
            return [(run.stage, run.completed) for run in event.evidence.runs]
    return []


def changes_section(state: RunState, store: Store, tree: str) -> str:
    base, account = state.request.base, state.latest(e.Finished)
    counts = os.fsdecode(store.git("diff-tree", "-r", "-z", "--numstat", base, tree))
    rows = [row.split("\t", 2) for row in counts.split("\0")[:-1]]
    if not rows:
        return ""
    redactor = Redactor()
    redactor.learn_repository(store, base, tree)
    share = _CHANGES_BYTES // len(rows) - 400

    def described() -> Iterator[str]:
        for added, removed, path in rows:
            shown = os.fsencode(path).decode(errors="replace")
            line = f"{md.code(shown)} " + ("binary" if added == "-" else f"+{added} -{removed}")
            if account and (intent := account.intents.get(path)):
                line += f": {md.line(intent)}"
            if share < _SHORTEST_DIFF:
                yield f"- {line}"
                continue
            diff = redactor.redact(store.git("diff-tree", "-p", base, tree, "--", path).decode(errors="replace"))
            hunks = diff[diff.find("\n@@") + 1 :] if "\n@@" in diff else diff.partition("\n")[2]
            yield f"{line}\n\n{md.fenced(md.clip(hunks, share), 'diff')}"

    added, removed = (sum(int(row[column]) for row in rows if row[column] != "-") for column in (0, 1))
    body = md.within(_CHANGES_BYTES, described(), len(rows), "\n" if share < _SHORTEST_DIFF else "\n\n")
    return md.details(f"Changes: {counted(len(rows), 'file')}, +{added} -{removed}", body)


def commands_section(state: RunState, record_url: str | None) -> str:
    if not (ran := commands(state)):
        return ""
    share = min(_COMMANDS_BYTES // len(ran) - 200, 1200)
    # When they do not all fit, the latest matter most: verification is among them.
    latest_first = (
        _command(who, done, 1 if who == "set-up" and not done.exit_code else max(share, 1))
        for who, done in reversed(ran)
    )
    kept, room = [], _COMMANDS_BYTES
    for block in latest_first:
        if (room := room - len(block.encode()) - 2) < 0:
            break
        kept.append(block)
    skipped = f"{counted(len(ran) - len(kept), 'earlier command')} left out." if len(kept) < len(ran) else ""
    link = f"[The full record]({record_url}) has every step." if record_url else ""
    return md.details(f"Commands: {len(ran)}", "\n\n".join(filter(None, [skipped, *reversed(kept), link])))


def full_trace(state: RunState) -> str:
    blocks = [f"# Run {state.run_id}", f"## Request by {md.inline(state.request.requested_by or 'someone')}"]
    blocks.append(
        md.fenced("\n\n".join([state.request.title, state.request.goal, *state.request.instructions]).strip())
    )
    for event in state.events:
        blocks += _told(event)
    return "\n\n".join(block for block in blocks if block) + "\n"


def _told(event: e.Event) -> list[str]:
    match event:
        case e.SetUp() | e.Measured() | e.Verified():
            heading = f"## Verification: {event.evidence.verdict}" if isinstance(event, e.Verified) else ""
            return [heading, *(_command(who, done, 8000) for who, done in _commands_in(event))]
        case e.Ran():  # its output is in the result above
            return [_command("agent", event.completed, 0)]
        case e.Replied():
            calls = [md.fenced(describe_call(call)) for call in event.calls]
            return [f"## {'Helper' if event.within else 'Model'}", md.prose(event.text), *calls]
        case e.Observed():
            return [f"Result ({event.decision}, {event.outcome}):", md.fenced(event.text)]
        case e.Briefed() | e.Reminded() | e.Asked():
            return [f"## proofpatch {event.type}", md.fenced(event.text)]
        case e.Instructed() | e.Decided() | e.Halted() | e.RolledBack() | e.Ended():
            facts = event.model_dump_json(exclude={"at", "type"})
            return [f"## {event.type.replace('_', ' ').capitalize()}", md.fenced(facts)]
    return []


def gist(arguments: Mapping[str, object]) -> str:
    """The few arguments that tell a call from the others of its tool."""
    return " ".join(str(arguments[name]) for name in _TELLING if name in arguments)


def describe_call(call: e.Call) -> str:
    lines = [call.name]
    for name, value in (call.arguments or {}).items():
        lines.append(f"{name}:\n{value}" if "\n" in str(value) else f"{name}: {value}")
    return "\n".join(lines)


def _command(who: str, done: Completed, output_bytes: int) -> str:
    ending = "timed out" if done.timed_out else f"exit {done.exit_code}"
    shown = done.output.strip()
    if len(shown.encode()) > output_bytes:  # the last line is usually the summary
        last = md.clip(shown.rpartition("\n")[2], 100)
        shown = f"{md.clip(shown, output_bytes - 120)}\n{last}" if output_bytes > 200 else last * bool(output_bytes)
    purpose = f" ({_PURPOSES[who]})" if who in _PURPOSES else ""
    session = md.fenced(f"$ {md.clip(done.command, max(output_bytes, 600))}\n{shown}", "console")
    return f"**{who}**{purpose} in {md.code(done.folder)}: {ending}, {done.seconds:.1f} s\n{session}"
