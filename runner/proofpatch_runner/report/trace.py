"""What was changed and what was run: in short for the report, and whole for the record."""

import os
from collections.abc import Iterator

from proofpatch_runner.git.store import Store
from proofpatch_runner.record import events as e
from proofpatch_runner.record.redact import Redactor
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report import markdown as md
from proofpatch_runner.sandbox.output import Completed

_CHANGES_BYTES, _COMMANDS_BYTES = 15_000, 10_000
_SHORTEST_DIFF = 600


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"


def commands(state: RunState) -> list[tuple[str, Completed]]:
    """Every command in order, each with who ran it and why."""
    found: list[tuple[str, Completed]] = []
    for event in state.events:
        match event:
            case e.SetUp():
                found.append(("set-up", event.completed))
            case e.Ran():
                found.append(("agent", event.completed))
            case e.Measured():
                found += [(run.stage, run.completed) for run in event.baseline.runs]
            case e.Verified():
                found += [pair for run in event.evidence.runs if (pair := (run.stage, run.completed)) not in found]
    return found


def changes_section(state: RunState, store: Store, tree: str) -> str:
    base, account = state.request.base, state.latest(e.Finished)
    rows = [
        row.split("\t", 2)
        for row in os.fsdecode(store.git("diff-tree", "-r", "-z", "--numstat", base, tree)).split("\0")[:-1]
    ]
    if not rows:
        return ""
    redactor = Redactor()
    redactor.learn_repository(store, tree)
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
    return md.details(f"Changes: {count(len(rows), 'file')}, +{added} -{removed}", body)


def commands_section(state: RunState, record_url: str | None) -> str:
    if not (ran := commands(state)):
        return ""
    share = min(_COMMANDS_BYTES // len(ran) - 200, 1200)
    # When they do not all fit, the latest matter most: verification is among them.
    latest_first = (_command(who, done, share) for who, done in reversed(ran))
    kept, room = [], _COMMANDS_BYTES
    for block in latest_first:
        if (room := room - len(block.encode()) - 2) < 0:
            break
        kept.append(block)
    skipped = f"{count(len(ran) - len(kept), 'earlier command')} left out." if len(kept) < len(ran) else ""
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
        case e.SetUp() | e.Ran():
            return [
                _command(
                    "set-up" if isinstance(event, e.SetUp) else "agent",
                    event.completed,
                    2000 * isinstance(event, e.SetUp),
                )
            ]
        case e.Measured():
            return ["## Baseline", *(_command(run.stage, run.completed, 8000) for run in event.baseline.runs)]
        case e.Replied():
            calls = [md.fenced(describe_call(call)) for call in event.calls]
            return [f"## {'Helper' if event.within else 'Model'}", md.prose(event.text), *calls]
        case e.Observed():
            return [f"Result ({event.decision}, {event.outcome}):", md.fenced(event.text)]
        case e.Verified():
            runs = [_command(run.stage, run.completed, 8000) for run in event.evidence.runs]
            return [f"## Verification: {event.evidence.verdict}", md.prose(event.evidence.headline), *runs]
        case e.Briefed() | e.Reminded() | e.Asked():
            return [f"## proofpatch {event.type}", md.fenced(event.text)]
        case e.Instructed() | e.Decided() | e.Halted() | e.RolledBack() | e.Ended():
            return [
                f"## {event.type.replace('_', ' ').capitalize()}",
                md.fenced(event.model_dump_json(exclude={"at", "type"})),
            ]
    return []


def describe_call(call: e.Call) -> str:
    arguments = (call.arguments or {}).items()
    return "\n".join(
        [call.name, *(f"{name}:{chr(10) if chr(10) in str(value) else ' '}{value}" for name, value in arguments)]
    )


def _command(who: str, done: Completed, output_bytes: int) -> str:
    ending = "timed out" if done.timed_out else f"exit {done.exit_code}"
    lines = done.output.strip().splitlines()
    shown = "\n".join(lines)
    if len(shown.encode()) > output_bytes:  # the last line is usually the summary
        shown = f"{md.clip(shown, output_bytes - 120)}\n{md.clip(lines[-1], 100)}" if output_bytes > 200 else ""
    header = f"**{who}** in {md.code(done.folder)}: {ending}, {done.seconds:.1f} s"
    return f"{header}\n{md.fenced(f'$ {md.clip(done.command, max(output_bytes, 300))}{chr(10)}{shown}', 'console')}"
