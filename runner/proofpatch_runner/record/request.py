"""What every door asks of the runner."""

from typing import Literal

from pydantic import BaseModel, JsonValue

Mode = Literal["change", "explain", "review", "verify"]


class Image(BaseModel, frozen=True):
    media_type: str
    key: str
    """Where the bytes are in storage."""


class Request(BaseModel, frozen=True):
    repository: str
    """Names the store and the caches. No two repositories may share a name."""
    base: str
    """The commit that the change is judged against."""
    head: str | None = None
    """A commit to continue from, review or verify. By default the base."""
    policy: str | None = None
    """The commit that settings are read from. By default the base."""
    mode: Mode = "change"
    title: str = ""
    goal: str = ""
    instructions: tuple[str, ...] = ()
    """Constraints from people with write access, which the model is given word for word."""
    images: tuple[Image, ...] = ()
    earlier: str = ""
    """The recap of the run that this one continues."""
    approve_plan: bool = False
    requested_by: str = ""
    origin: dict[str, JsonValue] = {}
    """The door's own note of where the result goes."""

    @property
    def start(self) -> str:
        return self.head or self.base
