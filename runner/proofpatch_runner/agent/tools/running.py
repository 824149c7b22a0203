"""Shell commands."""

from dataclasses import replace

from pydantic import Field

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.tools.calling import Result, Tool
from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.policy.commands import rule_on, runs_tests
from proofpatch_runner.record import events as e
from proofpatch_runner.record.redact import MARKER
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.verify.logs import failure_mentions, reports_passing, telling_lines

LOG_PREFIX = "log:"
_DEFAULT_SECONDS = 120
_APPROVABLE_CHARACTERS = 4000
_OUTPUT_CHARACTERS, _TEST_LOG_CHARACTERS, _TRACE_CHARACTERS = 12_000, 1500, 1500
_CHARACTERS_PER_FAILURE, _MOST_CHARACTERS = 150, 40_000


class Run(Tool):
    """Run bash in the repository's root. Each call is a new shell, and background jobs end with it.
    Long logs are condensed for you. Not for editing files."""

    changes_files = True

    command: str
    timeout: float | None = Field(default=None, description="seconds")

    def use(self, desk: Desk, subject: str) -> Result | e.Asked:
        if MARKER in self.command:
            return Result("Not run: it holds what looks like a secret. Use a plainly fake value.", "denied")
        ruling = rule_on(self.command, desk.settings.commands)
        if ruling.action == "deny":
            return Result(f"Not run: {ruling.reason}. Find another way, or say in `finish` what is needed.", "denied")
        if ruling.action == "ask":
            if len(self.command) > _APPROVABLE_CHARACTERS:
                return Result(f"Not run: {ruling.reason}, and it is too long for a person to check.", "denied")
            if not (decided := desk.state.decisions.get(subject)):
                return e.Asked(topic="command", text=self.command, why=ruling.reason, subject=subject)
            if not decided.approved:
                return Result(f"Not run: {decided.by} did not approve it. {decided.text}", "denied")
        return execute(desk, self.command, self.timeout, installs=ruling.installs)


def execute(desk: Desk, command: str, timeout: float | None, is_check: bool = False, installs: bool = False) -> Result:
    """Run a command that policy has allowed. A check that passes makes a checkpoint."""
    tests = runs_tests(command, desk.project.recipe.test)
    is_check = is_check or any(tests)
    longest = desk.settings.limits.command_seconds
    wanted = timeout if timeout and timeout > 0 else longest if is_check or installs else _DEFAULT_SECONDS
    stale = _refresh(desk)
    seconds, network = max(min(wanted, longest, desk.seconds_left), 1), desk.project.registries if installs else None
    done = desk.workspace.sandbox.run(command, seconds, network=network)
    output = desk.journal.redactor.redact(done.output)
    room = _TEST_LOG_CHARACTERS if tests and all(tests) else _OUTPUT_CHARACTERS
    shown = telling_lines(output, min(room + _CHARACTERS_PER_FAILURE * failure_mentions(output), _MOST_CHARACTERS))
    traced = telling_lines(shown, _TRACE_CHARACTERS)
    log = desk.storage.put(output.encode()) if traced != output else None
    records: list[e.Event] = [e.Ran(completed=replace(done, output=traced), log=log)]
    notes = [_ending(done), log and shown != output and f"condensed; `read` {LOG_PREFIX}{log[:8]} for all of it"]
    # After a pipe or a semicolon, the exit code is no longer the check's.
    passed = not done.exit_code and (not set(command) & set("|;") or reports_passing(output))
    if is_check and passed and desk.state.edits != desk.state.checkpoints[-1].edits:
        records.append(e.Checkpointed(label=f"passed: {command[:100]}"))
        notes.append(f"checkpoint {len(desk.state.checkpoints)}")
    remarks = "; ".join(note for note in notes if note)
    text = "\n".join(part for part in (stale, shown.rstrip(), remarks and f"[{remarks}]") if part)
    return Result(text or "[no output]", records=records)


def _refresh(desk: Desk) -> str:
    """Set up again if the edits call for it, so that no command meets a stale build. Returns what went wrong."""
    try:
        desk.project.refresh(desk.workspace)
    except SetupFailed as failure:
        return f"[With your edits, set-up fails, so the old environment is used.]\n{shown_failure(desk, failure)}\n"
    return ""


def shown_failure(desk: Desk, failure: SetupFailed) -> str:
    return f"$ {failure.step.command}\n{telling_lines(desk.journal.redactor.redact(failure.step.output), 4000)}"


def _ending(done: Completed) -> str | None:
    if done.timed_out:
        return f"stopped after {done.seconds:.0f} s; run less, or pass a larger timeout"
    if done.flooded:
        return "stopped for printing too much"
    if done.out_of_memory:
        return "killed, probably out of memory"
    return f"exit code {done.exit_code}" if done.exit_code else None
