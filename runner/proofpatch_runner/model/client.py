"""Requests to Anthropic, OpenAI or any OpenAI-compatible endpoint."""

import asyncio
import itertools
import os
import random
import time
import warnings
from collections.abc import Sequence
from urllib.parse import urlsplit

from pydantic_ai import exceptions as errors
from pydantic_ai import models
from pydantic_ai.direct import model_request
from pydantic_ai.messages import InstructionPart, ModelMessage, ModelResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from proofpatch_runner.errors import Blocked
from proofpatch_runner.model.interface import ModelFailed, Prompt, TooLong
from proofpatch_runner.model.messages import History, record
from proofpatch_runner.record.events import Replied
from proofpatch_runner.record.state import Turn
from proofpatch_runner.settings.operator import Operator

_PASSING = (
    errors.ModelRateLimitError,
    errors.ModelUnavailableError,
    errors.ModelServerError,
    errors.ModelConnectionError,
)
_LONGEST_PAUSE_SECONDS = 30
# An endpoint that has never answered is more likely mistyped than down.
_FIRST_CONTACT_ATTEMPTS = 5
# Such a reply may be charged for, and tells no usage.
_MALFORMED_ATTEMPTS = 3


class Client:
    def __init__(self, name: str, operator: Operator) -> None:
        self.name = name
        self._model = _infer(name, operator.model_url)
        self.context_tokens = min(operator.context_tokens, self._model.profile.get("context_window") or 10**9)
        self._takes_images = self._model.profile.get("supports_image_input") is not False
        self._history = History()
        self._runner = asyncio.Runner()
        warnings.simplefilter("ignore", errors.UnsupportedSettingWarning)

    def reply(
        self, prompt: Prompt, turns: Sequence[Turn], seconds: float, images: Sequence[tuple[str, bytes]] = ()
    ) -> Replied:
        deadline = time.monotonic() + seconds
        for attempt in itertools.count(1):
            messages = self._history.messages(turns, images if self._takes_images else ())
            try:
                return record(self._request(prompt, messages, deadline - time.monotonic()), self.name)
            except errors.ModelContextWindowExceededError as error:
                raise TooLong(f"The task does not fit the context of {self.name}: {error}") from error
            except _PASSING as error:
                pause = error.retry_after or min(2**attempt / 4, _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
                unheard_of = isinstance(error, errors.ModelConnectionError) and len(turns) == 1
                if time.monotonic() + pause >= deadline or (unheard_of and attempt >= _FIRST_CONTACT_ATTEMPTS):
                    host = urlsplit(self._model.base_url or "").netloc.rpartition("@")[2]
                    raise ModelFailed(f"{self.name} at {host} failed {attempt} times in a row: {error}") from error
                time.sleep(pause)
            except errors.UnexpectedModelBehavior as error:
                if attempt >= _MALFORMED_ATTEMPTS:
                    raise ModelFailed(f"The replies of {self.name} cannot be read: {error}") from error
            except errors.ModelAuthenticationError as error:
                raise ModelFailed(f"The provider of {self.name} refused the key. Check it. {error}") from error
            except (errors.AgentRunError, errors.UserError) as error:
                if not (images and self._takes_images):
                    raise ModelFailed(f"The request to {self.name} failed: {error}") from error
                self._takes_images = False  # a compatible endpoint tells us only by refusing
        raise AssertionError

    def close(self) -> None:
        if client := getattr(self._model, "client", None):
            self._runner.run(client.close())
        self._runner.close()

    def _request(self, prompt: Prompt, messages: list[ModelMessage], seconds: float) -> ModelResponse:
        tools = [
            ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=False)
            for t in prompt.tools
        ]
        parameters = models.ModelRequestParameters(
            function_tools=tools, instruction_parts=[InstructionPart(prompt.instructions)]
        )
        settings = ModelSettings(cache=True, max_retries=0, request_timeout=max(seconds, 1))
        request = model_request(self._model, messages, model_settings=settings, model_request_parameters=parameters)
        return self._runner.run(request)


def _infer(name: str, url: str | None) -> models.Model:
    try:
        if not url:
            return models.infer_model(name)
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        return OpenAIChatModel(name, provider=OpenAIProvider(url, os.environ.get("OPENAI_API_KEY") or "no-key"))
    except (errors.UserError, ImportError, ValueError) as error:
        raise Blocked(f"The model {name} cannot be used. Name it as in anthropic:claude-sonnet-5-5. {error}") from error
