"""The shape of .github/proofpatch.yml. Every key is optional."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)


def inside_repository(folder: str) -> str:
    parts = [part for part in folder.split("/") if part not in ("", ".")]
    if folder.startswith("/") or ".." in parts:
        raise ValueError("it must be inside the repository")
    return "/".join(parts) or "."


def _valid_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    if patterns:
        from pathspec import GitIgnoreSpec

        GitIgnoreSpec.from_lines(patterns)
    return patterns


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]
Patterns = Annotated[Texts, AfterValidator(_valid_patterns)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: object) -> object:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Limits(Section):
    """A run stops at the first of these, and keeps its work."""

    steps: PositiveInt = 150
    """Replies from the model."""
    tokens: PositiveInt = 10_000_000
    """Input and output tokens, cached ones included."""
    cost: PositiveFloat = 5
    """US dollars, where the model's price is known."""
    minutes: PositiveFloat = 60
    """Working time. Waiting for a person does not count."""
    repairs: NonNegativeInt = 2
    """How often a change that is not verified goes back to the model."""
    files: PositiveInt = 100
    """Files in the change."""
    lines: PositiveInt = 5000
    """Lines added and removed."""
    command_seconds: PositiveFloat = 900
    """Time for one command, such as a set-up step or the test suite."""
    pinning_seconds: Annotated[float, Field(ge=0)] = 30
    """Time for finding the parts of a verified change that no test pins. 0 turns it off."""

    def within(self, ceilings: "Limits") -> Self:
        return self.model_copy(update={name: min(value, getattr(ceilings, name)) for name, value in self})


class Paths(Section):
    """Patterns as in .gitignore."""

    allow: Patterns = ()
    """If given, the only paths that may change."""
    protect: Patterns = ()
    """Paths that may not change, besides workflows and this file."""
    approve: Patterns = ()
    """Paths whose diff a person must approve before it is published."""


class Commands(Section):
    """Rules for the model's commands: the words that a command starts with, with * as a wildcard."""

    allow: Texts = ()
    """Run without asking, even where a built-in rule would ask."""
    ask: Texts = ()
    """Wait for a person's approval."""
    deny: Texts = ()
    """Never run."""


class Service(Section):
    """A server that runs beside the agent and the checks, at localhost."""

    image: Text
    port: Annotated[int, Field(ge=1, le=65535)]
    """The port that it listens on. Commands wait until it does."""
    env: dict[str, str] = {}
    command: Text | None = None
    """Replaces the command of the image."""


class Settings(Section):
    """proofpatch's settings for one repository, read from its default branch."""

    image: Text | None = None
    """The container image for set-up, the agent and the checks."""
    directory: Annotated[str, AfterValidator(inside_repository)] | None = None
    """The project's folder, where set-up and checks run."""
    setup: Texts | None = None
    """Commands that install the dependencies. Only these have a network."""
    test: Text | None = None
    """The command that runs the tests, as you would type it."""
    checks: Texts | None = None
    """Lint, type and format commands. Only findings that the change adds count."""
    build: Text | None = None
    """Runs before the tests and each other check, without a network."""
    smoke: Text | None = None
    """A quick command that must keep passing, such as starting the program."""
    integration: Text | None = None
    """A slower command that must keep passing."""
    env: dict[VariableName, str] = {}
    """Variables for every command. Not a place for secrets."""
    hosts: Texts = ()
    """Hosts that set-up, the agent and the checks may reach."""
    services: dict[str, Service] | None = None
    """Containers such as PostgreSQL or Redis, by name, that only the sandbox can reach."""
    instructions: str = ""
    """Standing instructions for the agent."""
    approve_plan: bool = False
    """Wait for a person to approve the plan before any file changes."""
    major_upgrades: bool = False
    """Let a change raise a dependency's major version."""
    paths: Paths = Paths()
    commands: Commands = Commands()
    limits: Limits = Limits()
