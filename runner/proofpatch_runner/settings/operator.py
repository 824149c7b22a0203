"""Settings of the installation, read from PROOFPATCH_* variables."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from proofpatch_runner.errors import Blocked
from proofpatch_runner.settings.repository import Limits


class Resources(BaseModel, frozen=True):
    """What one sandbox may use. Its files live in memory and count towards it."""

    cpus: PositiveFloat = 4
    memory_mb: PositiveInt = 8192
    disk_mb: PositiveInt = 6144
    processes: PositiveInt = 2048
    repository_mb: PositiveInt = 2048


class Ceilings(Limits):
    """The most that a repository's settings can ask for."""

    steps: PositiveInt = 500
    tokens: PositiveInt = 50_000_000
    cost: PositiveFloat = 25
    minutes: PositiveFloat = 180
    repairs: int = 10
    files: PositiveInt = 2000
    lines: PositiveInt = 200_000
    command_seconds: PositiveFloat = 3600
    pinning_seconds: PositiveFloat = 600


class Operator(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PROOFPATCH_", env_nested_delimiter="_", env_nested_max_split=1, env_ignore_empty=True, frozen=True
    )

    home: Path = Field(default_factory=lambda: Path.home() / ".local/state/proofpatch")
    database_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = None

    model: str | None = None
    cheap_model: str | None = None
    model_url: str | None = None
    context_tokens: PositiveInt = 150_000

    sandbox: str | None = None
    image: str | None = None
    runtime: str | None = None
    private_hosts: str = ""
    cache_days: PositiveFloat = 7
    cache_mb: PositiveInt = 20_480
    resources: Resources = Resources()
    max: Ceilings = Ceilings()

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @classmethod
    def load(cls, **overrides: object) -> Self:
        """From the environment, under those overrides that are set."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})  # type: ignore[arg-type]
        except ValidationError as error:
            problems = [f"PROOFPATCH_{'_'.join(map(str, e['loc'])).upper()}: {e['msg']}." for e in error.errors()]
            raise Blocked("\n".join(problems)) from None
