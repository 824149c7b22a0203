"""How a repository is set up and tested."""

from pydantic import BaseModel

from proofpatch_runner.settings.repository import Service


class Recipe(BaseModel, frozen=True):
    image: str
    directory: str = "."
    python: bool = False
    """Whether commands run with a virtual environment active."""
    setup: tuple[str, ...] = ()
    fallback: tuple[str, ...] = ()
    """A plainer set-up, for a base on which the first fails."""
    warm_up: str | None = None
    """Fills a cache that can never be stale, so what it reads does not matter."""
    test: str | None = None
    checks: tuple[str, ...] = ()
    """Lint, type and format commands."""
    env: dict[str, str] = {}
    services: dict[str, Service] = {}
