"""The installation's settings for GitHub and the service, read from PROOFPATCH_* variables like the runner's."""

from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from proofpatch_runner.settings.operator import Operator

APP_FILE = "app.env"


class BotSettings(Operator):
    github_url: str = "https://api.github.com"
    github_token: str | None = Field(default=None, repr=False)
    github_app_id: str | None = None
    github_app_private_key: str | None = Field(default=None, repr=False)
    github_app_private_key_file: Path | None = None
    webhook_secret: str | None = Field(default=None, repr=False)
    broker_url: str = Field(default="memory://localhost", repr=False)

    hourly_runs: PositiveInt = 30
    """For one repository."""
    hourly_runs_per_issue: PositiveInt = 10
    daily_cost: PositiveFloat = 50
    """US dollars for one repository in any 24 hours."""
    follow_ups: int = 2
    """How many runs in a row may change a pull request with nobody asking, such as repairs of red CI."""

    log_format: Literal["text", "json"] = "text"
    metrics_port: int | None = Field(default=None, ge=0, le=65535)
    metrics_host: str = "127.0.0.1"
    keep_days: float = Field(default=90, ge=8)
    """How long a finished run is kept. Its id is what makes a redelivery harmless, and those come for a week."""

    @field_validator("github_url")
    @classmethod
    def _api_address(cls, typed: str) -> str:
        """People also give the address that they see in the browser."""
        url = urlsplit(typed.strip().rstrip("/") if "://" in typed else f"https://{typed.strip().rstrip('/')}")
        if url.scheme != "https" or url.path or url.netloc.startswith("api."):
            return url.geturl()
        if url.netloc == "github.com" or url.netloc.endswith(".ghe.com"):
            return f"https://api.{url.netloc}"
        return f"{url.geturl()}/api/v3"

    @field_validator("github_token", "github_app_id")
    @classmethod
    def _trimmed(cls, pasted: str | None) -> str | None:
        return pasted and pasted.strip()

    @property
    def github_web_url(self) -> str:
        return self.github_url.removesuffix("/api/v3").replace("://api.", "://")

    @classmethod
    def load(cls, **overrides: object) -> Self:
        """What `proofpatch setup-app` saved applies unless the environment names a token or an App."""
        settings = super().load(**overrides)
        if settings.github_token or settings.github_app_id:
            return settings
        return super().load(**overrides, _env_file=settings.home / APP_FILE)
