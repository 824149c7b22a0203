"""From settings to a model, refusing early what cannot work."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from proofpatch_runner.errors import Blocked
from proofpatch_runner.model.interface import Model
from proofpatch_runner.settings.operator import Operator

# In order of preference: the provider's key, how its models' names start, and the model used when none is named.
PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY", ("claude",), "claude-sonnet-5-5"),
    "openai": ("OPENAI_API_KEY", ("gpt", "o3", "o4", "codex"), "gpt-6.1-sol"),
}
_importing = threading.Lock()


def model_name(operator: Operator, named: str | None = None) -> str:
    """With a model URL, the name that the endpoint is sent. Otherwise `provider:model`."""
    name = named or operator.model
    if operator.model_url:
        if not operator.model_url.startswith(("http://", "https://")):
            raise Blocked("The model URL must start with http:// or https://, as in http://localhost:8080/v1.")
        return name or "default"
    for provider, (key, prefixes, default) in PROVIDERS.items():
        if not name:
            if os.environ.get(key):
                return f"{provider}:{default}"
        elif name.startswith((f"{provider}:", f"{provider}/", *prefixes)):
            if not os.environ.get(key):
                raise Blocked(f"The model {name} needs a key. Set {key}.")
            return f"{provider}:{name.removeprefix(f'{provider}:').removeprefix(f'{provider}/')}"
    if not name:
        keys = " or ".join(key for key, _, _ in PROVIDERS.values())
        raise Blocked(f"There is no model key. Set {keys}, or PROOFPATCH_MODEL_URL for an OpenAI-compatible endpoint.")
    return name


@contextmanager
def loading_ahead(operator: Operator) -> Iterator[None]:
    """Refuses a missing key at once. A provider's libraries take a second to import, which set-up can hide."""
    name = model_name(operator)
    with ThreadPoolExecutor(1) as background:
        if "pydantic_ai" not in sys.modules:
            background.submit(lambda: connect(operator, name).close())  # any error comes again when it matters
        yield


def connect(operator: Operator, name: str) -> Model:
    with _importing:
        from proofpatch_runner.model.client import Client

        return Client(name, operator)
