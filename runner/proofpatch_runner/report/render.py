"""The report: a pull request's body, or the comment that stands in for one. The verdict comes first."""

from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from proofpatch_runner.git.store import Store
from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report import markdown as md
from proofpatch_runner.report.trace import changes_section, commands_section
from proofpatch_runner.settings.loading import SETTINGS_PATHS
from proofpatch_runner.verify.evidence import Concern, Evidence
from proofpatch_runner.verify.findings import counted

_TITLE_CHARACTERS = 100
_GRAVITY = ("blocked", "failed", "unproven", "verified")
_WHAT_IS_KNOWN = {
    "refactor": "For a refactoring, all that is known is that the same tests pass.",
    "docs": "Tests cannot show whether this wording or configuration is right. That was not checked.",
}
_REQUESTS = {
    "question": "The agent has a question.",
    "plan": "The plan needs approval.",
    "command": "A command needs approval",
    "diff": "The diff needs approval",
}


@dataclass(frozen=True)
class Surroundings:
    """What only the door knows. It is trusted Markdown."""

    commit: str | None = None
    closes: str | None = None
    record_url: str | None = None
    check_command: str | None = None
    next_steps: str = ""
    notices: Sequence[str] = ()


def title(state: RunState) -> str:
    account = state.latest(e.Finished)
    text = (account and account.title) or state.request.title or state.request.goal.strip().partition("\n")[0]
    return md.defuse(md.clip(" ".join(text.split()), _TITLE_CHARACTERS)) or "Change by proofpatch"


def report(state: RunState, store: Store, around: Surroundings | None = None) -> str:
    """For any run that has ended or is waiting. Each section has a budget; together they stay under 56,000 bytes."""
    around = around or Surroundings()
    body = [_request(state.waiting), *around.notices] if state.waiting else _ending(state, store, around)
    return "\n\n".join(filter(None, [*body, around.next_steps, _footer(state, around)])) + "\n"


def _ending(state: RunState, store: Store, around: Surroundings) -> list[str]:
    evidence = state.evidence
    check = around.check_command if evidence else None
    return [
        _headline(state, around.commit),
        f"Closes {around.closes}" if around.closes else "",
        *around.notices,
        _look_first(state) if state.request.mode in ("change", "verify") else "",
        _account(state),
        _remaining(state),
        _evidence(state, evidence) if evidence else "",
        absent_content(store, state.request.start) if evidence else "",
        _proposed_settings(state),
        changes_section(state, store, evidence.tree) if evidence else "",
        commands_section(state, around.record_url),
        f"**Check it yourself**, with no model:\n\n{md.fenced(check, 'sh')}" if check else "",
    ]


def progress(state: RunState) -> str:
    heading = f"**{state.status.replace('_', ' ').capitalize()}**"
    return "\n\n".join(part for part in (heading, _checklist(state), f"<sub>{spend(state)}</sub>") if part)


def spend(state: RunState) -> str:
    usage, minutes = state.usage, divmod(round(state.seconds), 60)
    time = "{} min {} s".format(*minutes) if minutes[0] else f"{minutes[1]} s"
    if not state.steps:
        return f"no model · {time}"
    models = ", ".join(dict.fromkeys(md.inline(reply.model) for reply in state.all(e.Replied)))
    cached = f" ({usage.cache_read_tokens / usage.input_tokens:.0%} of input cached)" if usage.cache_read_tokens else ""
    cost = "price unknown" if usage.cost is None else f"${usage.cost:.2f}"
    return f"{models} · {counted(state.steps, 'reply', 'replies')} · {usage.tokens:,} tokens{cached} · {cost} · {time}"


def _headline(state: RunState, commit: str | None) -> str:
    evidence, ended = state.evidence, state.ended
    said, _, log = (ended.reason if ended else "").partition("\n\n")
    reason = "\n\n".join(
        part for part in (md.prose(md.clip(said, 1000)), log and md.fenced(md.clip(log, 3000))) if part
    )
    if not evidence:
        return "" if state.status == "answered" else f"**{state.status.capitalize()}:** {reason}"
    account = state.latest(e.Finished)
    where = f" at {commit[:7]}" if commit else ""
    lines = [f"**{evidence.verdict.capitalize()}{where}:** {md.prose(md.clip(evidence.headline, 1000))}"]
    if account and evidence.verdict == "unproven" and account.kind in _WHAT_IS_KNOWN:
        lines.append(_WHAT_IS_KNOWN[account.kind])
    if reason:
        lines.append(f"**The agent did not finish.** {reason}")
    return "\n\n".join(lines)


def _request(asked: e.Asked) -> str:
    if asked.topic in ("question", "plan"):
        return f"**{_REQUESTS[asked.topic]}**\n\n{_said(asked.text, 20_000)}"
    language = "sh" if asked.topic == "command" else "diff"
    return (
        f"**{_REQUESTS[asked.topic]}:** {md.inline(asked.why)}.\n\n{md.fenced(md.clip(asked.text, 32_000), language)}"
    )


def _look_first(state: RunState) -> str:
    concerns = sorted(state.evidence.concerns if state.evidence else (), key=lambda c: _GRAVITY.index(c.caps))
    refused = {path: why for edited in state.all(e.Edited) for path, why in edited.refused.items()}
    concerns += [
        Concern(text=f"The agent's change here was refused: {why}.", path=path)
        for path, why in refused.items()
        if path not in state.edits
    ]
    lines = map(_bullet, concerns)
    return f"### Look here first\n\n{md.within(4000, lines, len(concerns))}" if concerns else ""


def place(concern: Concern) -> str:
    lines = "-".join(map(str, dict.fromkeys(concern.lines or ())))
    return ":".join(filter(None, [concern.path, lines]))


def _bullet(concern: Concern) -> str:
    text = _said(concern.text, 600).replace("\n", "\n  ")
    return f"- {md.code(place(concern))}: {text}" if concern.path else f"- {text}"


def _account(state: RunState) -> str:
    if not (account := state.latest(e.Finished)):
        return ""
    if state.status == "answered":
        return f"{_said(account.summary, 35_000)}\n\n*This is the model's answer. Nothing was changed or checked.*"
    plan = state.latest(e.Planned)
    remarks = [
        *(("Assumed", text) for text in (plan.assumptions if plan else ())),
        *(("Risk", r) for r in account.risks),
    ]
    listed = md.within(3000, (f"- **{label}:** {md.line(text, 900)}" for label, text in remarks), len(remarks))
    heading = "### The agent's account\n\n*The model's own words, which proofpatch has not checked.*"
    return f"{heading}\n\n{_said(account.summary, 5000)}\n\n{listed}".strip()


def _remaining(state: RunState) -> str:
    plan = state.latest(e.Planned)
    return f"### What remains\n\n{_checklist(state)}" if plan and not all(step.done for step in plan.steps) else ""


def _checklist(state: RunState) -> str:
    steps = plan.steps if (plan := state.latest(e.Planned)) else ()
    lines = (
        f"- [{'x' if step.done else ' '}] {md.line(step.text)}"
        + (f" ({md.code(md.clip(step.check, 150))})" if step.check else "")
        for step in steps
    )
    return md.within(3000, lines, len(steps))


def _evidence(state: RunState, evidence: Evidence) -> str:
    verified = state.latest(e.Verified)
    assert verified
    rows = (
        "| " + " | ".join(md.cell(md.line(text)) for text in (c.name, c.before, c.after)) + " |"
        for c in evidence.checks
    )
    table = "| Check | Before | After |\n|---|---|---|\n" + md.within(6000, rows, len(evidence.checks))
    left_out = state.left_out | verified.left_out
    lists = {
        "Already failing": [md.code(md.clip(name, 200)) for name in evidence.already_failing],
        "Flaky": [md.code(md.clip(name, 200)) for name in evidence.flaky],
        "Not run": [md.line(name) for name in evidence.not_run],
        "Artifacts": [md.code(path) for path in verified.artifacts],
        "Left out of the change": [f"{md.code(md.clip(path, 200))} ({why})" for path, why in left_out.items()],
    }
    parts = [f"**{label}:** {md.within(700, items, len(items), '; ')}" for label, items in lists.items() if items]
    if evidence.verdict == "verified":
        parts.append("*Verified says what the tests showed, not that the change is right.*")
    parts = [table, *parts] if evidence.checks else parts
    return "\n\n".join(["### Evidence", *parts]) if parts else ""


def absent_content(store: Store, commit: str) -> str:
    """What a sandbox lacks of the repository."""
    entries = store.entries(commit)
    attributes = store.files(commit, [path for path in entries if path.endswith(".gitattributes")]).values()
    remarks = {
        "Git LFS content is absent: those files hold only their pointers.": any(b"filter=lfs" in a for a in attributes),
        "Submodules are not checked out.": ".gitmodules" in entries,
    }
    return " ".join(remark for remark, applies in remarks.items() if applies)


def _proposed_settings(state: RunState) -> str:
    if not ((configured := state.latest(e.Configured)) and configured.proposed):
        return ""
    text = yaml.safe_dump({"setup": list(configured.recipe.setup), "test": configured.recipe.test}, width=1000)
    advice = (
        f"The detected set-up failed, and the model proposed this one. To keep it, save it as `{SETTINGS_PATHS[0]}`:"
    )
    return f"{advice}\n\n{md.fenced(md.clip(text, 1500), 'yaml')}"


def _footer(state: RunState, around: Surroundings) -> str:
    run = f"[run {state.run_id}]({around.record_url})" if around.record_url else f"run {state.run_id}"
    return f"<sub>proofpatch {run} · {spend(state)}</sub>"


def _said(text: str, size: int) -> str:
    """Escaping makes text longer, so shorten it until the result fits."""
    room = size
    while len((markdown := md.prose(md.clip(text, room))).encode()) > size + 50:
        room //= 2
    return markdown
