"""How a repository is set up and tested."""

from pydantic import BaseModel


class Recipe(BaseModel, frozen=True):
    image: str
    directory: str = "."
    python: bool = False
    """Whether commands run with a virtual environment active."""
    setup: tuple[str, ...] = ()
    test: str | None = None
    checks: tuple[str, ...] = ()
    """Lint, type and format commands."""
