"""What the agent needs of a model. Importing this costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.events import Replied
from proofpatch_runner.record.state import Turn


class ModelFailed(Blocked):
    """The model refused the request, or stayed unreachable."""


class TooLong(ModelFailed):
    """The conversation does not fit the model's context."""


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    """The part of a request that never changes, and so is cached across runs."""

    instructions: str
    tools: tuple[ToolSchema, ...]


class Model(Protocol):
    name: str
    context_tokens: int

    def reply(
        self, prompt: Prompt, turns: Sequence[Turn], seconds: float, images: Sequence[tuple[str, bytes]] = ()
    ) -> Replied:
        """Rides out passing faults for up to `seconds`. Each image is a media type and its bytes."""

    def close(self) -> None: ...
