"""The workflow and the settings that `proofpatch init` writes."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from urllib.parse import unquote, urlsplit

import yaml

from proofpatch_runner.environment.detect import detect_recipe
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.command import GitError, git
from proofpatch_runner.git.store import Store
from proofpatch_runner.settings.loading import SETTINGS_PATHS
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.settings.repository import Settings

WORKFLOW_PATH = ".github/workflows/proofpatch.yml"
_UNKNOWN_ACTION = f"OWNER/proofpatch@{'0' * 40}"
_NEXT = """
Next:
1. Add the repository secret ANTHROPIC_API_KEY or OPENAI_API_KEY.
2. Under Settings > Actions > General, allow GitHub Actions to create pull requests.
3. Commit these files to the default branch, then comment `/agent fix` on an issue."""


def write_files(folder: Path, action: str | None) -> Iterator[str]:
    """Yields what to tell the person."""
    if action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise Blocked(f"--action must look like OWNER/NAME@COMMIT, not {action}.")
    try:
        top, head = git(folder, "rev-parse", "--show-toplevel", "HEAD").decode().splitlines()
    except GitError:
        raise Blocked(f"{folder.absolute()} is not a git repository with a commit.") from None
    root, action = Path(top), action or _own_source()

    if kept := next((path for path in SETTINGS_PATHS if (root / path).exists()), None):
        yield f"Kept {kept}"
    else:
        yield _write(root, SETTINGS_PATHS[0], _settings(root, head))
    if (root / WORKFLOW_PATH).exists():
        yield f"Kept {WORKFLOW_PATH}"
    else:
        yield _write(root, WORKFLOW_PATH, _workflow(root, action or _UNKNOWN_ACTION))
    if _UNKNOWN_ACTION.encode() in (root / WORKFLOW_PATH).read_bytes():
        yield f"The workflow has a placeholder after `uses:`. Put {action or 'OWNER/NAME@COMMIT of the Action'} there."
    yield _NEXT


def _write(root: Path, path: str, text: str) -> str:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text, encoding="utf-8")
    return f"Wrote {path}"


def _settings(root: Path, head: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch) / "store.git")
        store.fetch(str(root), head)
        recipe = detect_recipe(store, head, Settings())
    # An image in the file would outrank the one that the operator chose.
    keys = {"directory", "setup", "test"} | (set() if Operator.load().image else {"image"})
    detected = recipe.model_dump(mode="json", include=keys, exclude_defaults=True)
    missing = "" if recipe.test else "# No tests were found. Name the command that runs them:\n# test: make test\n"
    text = yaml.safe_dump(detected, sort_keys=False, width=1000)
    return f"# What proofpatch detected. Every key is optional.\n{text}{missing}"


def _workflow(root: Path, action: str) -> str:
    text = files(__package__).joinpath("workflow.yml").read_text().replace(_UNKNOWN_ACTION, action)
    return text.replace("[CI]", json.dumps(list(_ci_workflows(root)) or ["CI"], ensure_ascii=False))


def _ci_workflows(root: Path) -> Iterator[str]:
    """The names of those that a change sets off. GitHub reports a workflow's end only to those that name it."""
    for path in sorted((root / ".github/workflows").glob("*.y*ml")):
        with suppress(yaml.YAMLError):
            workflow = yaml.load(path.read_bytes(), yaml.BaseLoader)
            if isinstance(workflow, dict) and any(on in workflow.get("on", ()) for on in ("push", "pull_request")):
                yield workflow.get("name") or path.relative_to(root).as_posix()


def _own_source() -> str | None:
    """This very commit on GitHub, if we were installed from there or from a clone of it."""
    source = json.loads(distribution("proofpatch").read_text("direct_url.json") or "{}")
    url, commit = source.get("url", ""), source.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        with suppress(GitError):
            clone = Path(unquote(urlsplit(url).path))
            commit = git(clone, "rev-parse", "HEAD").decode().strip()
            url = git(clone, "remote", "get-url", "origin").decode().strip()
    found = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url)
    return f"{found[1]}@{commit}" if found and commit else None
