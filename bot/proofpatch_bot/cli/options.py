"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Repo = Annotated[Path, typer.Option(help="A git repository, or a .zip or .tar archive of a project.")]
Model = Annotated[str | None, typer.Option(help="Such as anthropic:claude-sonnet-5-5. Default: PROOFPATCH_MODEL.")]
ModelUrl = Annotated[str | None, typer.Option(help="An OpenAI-compatible chat endpoint. A key is optional.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Base = Annotated[str | None, typer.Option(help="What the change is compared with. Default: the default branch.")]
Head = Annotated[str, typer.Option(help="The revision that holds the change.")]
