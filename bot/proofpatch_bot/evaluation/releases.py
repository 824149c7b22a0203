"""Tasks from a YAML list of release pairs: one release has the bug, and the next has the fix and its tests."""

import io
import re
import tarfile
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from proofpatch_bot.evaluation.task import SOURCE_LIMIT, Material, Task, commit, digest, explain, files, store_of
from proofpatch_bot.local.inputs import read_text
from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import EXECUTABLE, FILE, Entry, blob_id
from proofpatch_runner.git.store import EMPTY_TREE, Store
from proofpatch_runner.sandbox.backend import REPO
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.settings.repository import Texts
from proofpatch_runner.workspace.ignore import IgnoreRules

# A file that tells detection which image is needed, and a command that leaves the archive in the current folder.
_DOWNLOADS = {
    "pypi": ("setup.py", "pip download --no-deps --no-binary {name} {name}=={version}"),
    "npm": ("package.json", "npm pack --ignore-scripts {name}@{version}"),
}
_NOT_SOURCE = re.compile(r"(^|/)(PKG-INFO|[^/]+\.egg-info|\.git|\.idea|\.\.?)(/|$)", re.IGNORECASE)
_GITIGNORE = b"__pycache__/\n*.egg-info/\n*.so\n.hypothesis/\n.venv/\nbuild/\nnode_modules/\n"
SIZE_LIMIT = 512 * 2**20

Word = Annotated[str, Field(pattern=r"^[\w@][\w@./+!-]*$")]


class Issue(BaseModel, extra="forbid"):
    title: str
    body: str = ""


class Pair(BaseModel, extra="forbid"):
    id: Word
    ecosystem: Literal["pypi", "npm"]
    package: Word
    broken: Word
    fixed: Word
    image: str | None = None
    setup: Texts | None = None
    test: str | None = None
    source_paths: Texts
    test_paths: Texts
    fail_to_pass: Texts | None = None
    already_failing: Texts = ()
    """A note for readers. Grading finds these itself."""
    issue: Issue

    def make(self, operator: Operator) -> Material:
        origin = f"{self.ecosystem}/{self.package}"
        store = store_of(origin, operator)
        broken, fixed = (self._release(version, store, operator) for version in (self.broken, self.fixed))
        kept = _as_committed(broken, store)
        base = commit(store, store.graft(EMPTY_TREE, kept), f"{self.package} {self.broken}")
        changed = {path: fixed.get(path) for path in sorted({*kept, *fixed}) if kept.get(path) != fixed.get(path)}
        fix, tests = (
            {path: entry for path, entry in changed.items() if any(Path(path).is_relative_to(p) for p in places)}
            for places in (self.source_paths, self.test_paths)
        )
        settings = self.model_dump(mode="json", include={"image", "setup", "test"}, exclude_none=True)
        return Material(origin, store, base, fix, tests, yaml.safe_dump(settings).encode(), self.fail_to_pass)

    def _release(self, version: str, store: Store, operator: Operator) -> dict[str, Entry]:
        """Downloading a Python release runs its build backend, so that happens in a sandbox, as set-up does."""
        landmark, download = _DOWNLOADS[self.ecosystem]
        command = f"mkdir release && cd release && {download.format(name=self.package, version=version)}"
        empty = commit(store, store.graft(EMPTY_TREE, files(store, {landmark: b"{}"})), "Download")
        settings = yaml.safe_dump({"image": self.image, "setup": [command]}).encode()
        try:
            with Material("", store, empty, {}, {}, settings).project(operator).open() as workspace:
                return _unpack(workspace.sandbox.script(f"cat {REPO}/release/*gz"), store)
        except SetupFailed as failure:
            raise Blocked(f"{self.package} {version} could not be downloaded.\n\n{failure.step.output}") from failure
        except (tarfile.TarError, EOFError) as error:
            raise Blocked(f"{self.package} {version} is not a tar archive: {error}") from error


class Pairs(BaseModel):
    tasks: list[Pair]


def read(path: Path) -> list[Task]:
    try:
        # Scalars stay as typed, so that version 1.10 keeps its zero.
        pairs = Pairs.model_validate(yaml.load(read_text(path, SOURCE_LIMIT), yaml.BaseLoader)).tasks
    except yaml.YAMLError as error:
        raise Blocked(f"{path} is not valid YAML: {error}") from None
    except ValidationError as error:
        raise Blocked(f"{path} is not a list of tasks. {explain(error)}.") from None
    return [
        Task(pair.id, f"{pair.issue.title}\n\n{pair.issue.body}".strip(), digest(pair.model_dump_json()), pair.make)
        for pair in pairs
    ]


def _unpack(archive: bytes, store: Store) -> dict[str, Entry]:
    """Straight into the store, without the top folder. Nothing is written under a name that the archive chose."""
    entries, contents, room = {}, [], SIZE_LIMIT
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            if (room := room - member.size) < 0:
                raise Blocked(f"The release holds more than the limit of {SIZE_LIMIT >> 20} MiB.")
            path = member.name.partition("/")[2]
            if path and member.isfile() and not _NOT_SOURCE.search(path) and (file := tar.extractfile(member)):
                contents.append(file.read())
                entries[path] = Entry(EXECUTABLE if member.mode & 0o100 else FILE, blob_id(contents[-1]))
    store.put(contents)
    return entries


def _as_committed(release: dict[str, Entry], store: Store) -> dict[str, Entry | None]:
    """Without the built files that a release ships and its repository would not hold."""
    entries = files(store, {".gitignore": _GITIGNORE}) | release
    oids = {path: entry.oid for path, entry in entries.items() if entry and Path(path).name == ".gitignore"}
    contents = store.blobs(oids.values())
    rules = IgnoreRules({path: contents[oid] for path, oid in oids.items()})
    return {path: entry for path, entry in entries.items() if not rules.ignores(path)}
