"""The agent loop. Each turn looks only at the journal, so resuming is the same as going on."""

from functools import cache
from importlib.resources import files

from proofpatch_runner.agent import stopping
from proofpatch_runner.agent.briefing import briefing
from proofpatch_runner.agent.conclusion import conclude, stop
from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.tools.calling import perform
from proofpatch_runner.agent.tools.table import TOOLS
from proofpatch_runner.errors import Blocked
from proofpatch_runner.model.interface import Model, Prompt, TooLong
from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState

_CONTEXT_SHARE = 0.8


def work(desk: Desk) -> None:
    """Go on until the run ends or waits for a person."""
    while not (desk.state.ended or desk.state.waiting):
        try:
            _step(desk)
        except Blocked as error:
            stop(desk, str(error))
        desk.journal.listen()


def _step(desk: Desk) -> None:
    journal, state, limits = desk.journal, desk.state, desk.settings.limits
    if state.halted:
        stop(desk, f"{state.halted.by} stopped the run.")
    elif state.pending:
        journal.append(*perform(desk, TOOLS, state.pending[0], state.call_subject))
    elif state.submitted:
        conclude(desk)
    elif reason := stopping.reason_to_stop(state, limits):
        stop(desk, reason)
    elif reminder := stopping.reminder(state, limits):
        journal.append(e.Reminded(text=reminder))
    else:
        desk.start_workspace()
        _think(desk)


def _think(desk: Desk) -> None:
    journal, state = desk.journal, desk.state
    model = desk.model(cheap=not any(reminded.repair for reminded in state.all(e.Reminded)))
    briefed = state.latest(e.Briefed)
    if not briefed or briefed.model != model.name or _is_nearly_full(state, model):
        journal.append(e.Briefed(text=briefing(desk), model=model.name))
    images = [(image.media_type, desk.storage.get(image.key)) for image in state.request.images]
    try:
        reply = model.reply(prompt(), state.conversation, desk.seconds_left, images)
    except TooLong:
        shorter = briefing(desk, with_files=False)
        if len(shorter) >= sum(len(turn.text) for turn in state.conversation) or stopping.keeps_overflowing(state):
            raise
        journal.append(e.Briefed(text=shorter, model=model.name))
    else:
        is_answer = state.request.mode != "change" and reply.text.strip() and not reply.calls
        journal.append(reply, *([e.Finished(summary=reply.text, kind="answer")] if is_answer else []))


def _is_nearly_full(state: RunState, model: Model) -> bool:
    """The provider's count up to the last reply, and a cautious guess for what came after it."""
    characters = 0
    for turn in reversed(state.conversation):
        if isinstance(turn, e.Replied):
            return turn.usage.tokens + characters / 3 > _CONTEXT_SHARE * model.context_tokens
        characters += len(turn.text)
    return False


@cache
def prompt() -> Prompt:
    instructions = files(__package__).joinpath("instructions.md").read_text()
    return Prompt(instructions, tuple(tool.describe() for tool in TOOLS.values()))
