"""A run's state in words, for a model that starts afresh."""

from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState

_RECENT_COMMANDS = 8
_EARLIER_CHARACTERS = 4000


def recap(state: RunState) -> str:
    """For the run that continues this one."""
    told = "\n".join(f"- {instruction}" for instruction in state.instructions)
    parts = [
        state.request.earlier[-_EARLIER_CHARACTERS:],
        told and f"People's instructions, which still hold:\n{told}",
        work_so_far(state),
        state.ended and f"That run ended as {state.ended.state}. {state.ended.reason[:1000]}",
    ]
    return "\n\n".join(part.strip() for part in parts if part)


def work_so_far(state: RunState) -> str:
    plan, account, evidence = state.latest(e.Planned), state.latest(e.Finished), state.evidence
    commands = [ran.completed for ran in state.all(e.Ran)[-_RECENT_COMMANDS:]]
    sections = {
        "Plan": [f"[{'x' if step.done else ' '}] {step.text}" for step in plan.steps] if plan else [],
        "Facts that tools showed": plan.facts if plan else [],
        "Assumptions, still open": plan.assumptions if plan else [],
        "Files changed": [path if entry else f"{path} (deleted)" for path, entry in state.edits.items()][:100],
        "Checkpoints": [f"{n}: {point.label}" for n, point in enumerate(state.checkpoints) if n][-10:],
        "Latest commands": [f"exit {done.exit_code}: {done.command[:200]}" for done in commands],
        "The last of them failed": [done.output for done in commands[-1:] if done.exit_code],
        "Your last account": [account.summary] if account else [],
        "Last verification": [f"{evidence.verdict}: {evidence.headline}\n{evidence.feedback}"] if evidence else [],
        "Open question": [state.waiting.text] if state.waiting else [],
    }
    return "\n\n".join("\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
