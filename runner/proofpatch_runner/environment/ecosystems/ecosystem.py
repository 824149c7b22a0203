"""What detection needs to know about a language."""

from collections.abc import Callable
from dataclasses import dataclass

from proofpatch_runner.environment.automation import Automation
from proofpatch_runner.environment.folder import Folder
from proofpatch_runner.environment.recipe import Recipe


@dataclass(frozen=True)
class Ecosystem:
    """Its texts are regular expressions, without capturing groups."""

    landmarks: str
    """Names of the files that a project has in its top folder."""
    manifests: str
    """Ends of all paths that bear on what gets installed."""
    tests: str
    """Ends of the paths of test files."""
    programs: str
    """Words by which a command shows that it belongs here."""
    plan: Callable[[Folder, Automation, str | None], Recipe]
    """The recipe for a folder, given the test command if the settings have one."""
    is_project: Callable[[Folder], bool] = lambda _: True
    """Tells a project from a folder whose landmark only configures tools."""
