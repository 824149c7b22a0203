"""Journal records as pydantic-ai's messages, and back."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from pydantic_ai import messages as m

from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import Turn

_RESPONSE = TypeAdapter(m.ModelResponse)


class History:
    """Converts each turn once, however often the conversation is sent."""

    def __init__(self) -> None:
        self._converted: dict[int, tuple[e.Replied, m.ModelResponse]] = {}

    def messages(self, turns: Sequence[Turn], images: Sequence[tuple[str, bytes]]) -> list[m.ModelMessage]:
        messages: list[m.ModelMessage] = []
        names: dict[str, str] = {}
        for _, group in itertools.groupby(turns, lambda turn: isinstance(turn, e.Replied)):
            parts: list[m.ModelRequestPart] = []
            # Providers want the results straight after the calls, even if a person spoke in between.
            for turn in sorted(group, key=lambda turn: not isinstance(turn, e.Observed)):
                match turn:
                    case e.Replied():
                        messages.append(self._response(turn))
                        names = {call.id: call.name for call in turn.calls}
                    case e.Observed():
                        parts.append(m.ToolReturnPart(names[turn.call_id], turn.text, turn.call_id))
                    case e.Instructed():
                        parts.append(m.UserPromptPart(f"New instruction from {turn.by}:\n{turn.text}"))
                    case e.Briefed() if images:
                        attached = [m.BinaryContent(data, media_type=media_type) for media_type, data in images]
                        parts.append(m.UserPromptPart([turn.text, *attached]))
                    case _:
                        parts.append(m.UserPromptPart(turn.text))
            if parts:
                messages.append(m.ModelRequest(parts))
        return messages

    def _response(self, reply: e.Replied) -> m.ModelResponse:
        if id(reply) not in self._converted:
            self._converted[id(reply)] = reply, _RESPONSE.validate_python(reply.message)
        return self._converted[id(reply)][1]


def record(response: m.ModelResponse, model: str) -> e.Replied:
    calls, parts = [], list(response.parts)
    for index, part in enumerate(parts):
        if isinstance(part, m.ToolCallPart):
            try:
                arguments = part.args_as_dict(raise_if_invalid=True)
            except (ValueError, AssertionError):
                # Providers refuse a history that holds broken JSON.
                arguments, parts[index] = None, replace(part, args="{}")
            calls.append(e.Call(id=part.tool_call_id, name=part.tool_name, arguments=arguments))
    if not calls and not (response.text or "").strip():
        parts.append(m.TextPart("(no reply)"))  # nor do they take an empty message
    message = _RESPONSE.dump_python(replace(response, parts=parts), mode="json", exclude_none=True)
    return e.Replied(model=model, text=response.text or "", calls=tuple(calls), usage=_usage(response), message=message)


def _usage(response: m.ModelResponse) -> e.Usage:
    cost = None
    with contextlib.suppress(LookupError, ValueError):
        cost = float(response.usage.cost or response.cost().total_price)
    counts = {name: getattr(response.usage, name) for name in e.Usage.model_fields if name != "cost"}
    return e.Usage(**counts, cost=cost)
