"""Tasks from a SWE-bench data set, and predictions for its own harness."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from proofpatch_bot.evaluation.task import SOURCE_LIMIT, Material, Task, digest, explain, store_of
from proofpatch_bot.local.inputs import read_text
from proofpatch_bot.settings import BotSettings
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import Edits
from proofpatch_runner.settings.operator import Operator


def _dotted(name: str) -> str:
    """unittest prints `test_a (module.Case)` for the test that it calls module.Case.test_a."""
    return re.sub(r"^(\w+) \(([\w.]+?)(?:\.\1)?\)$", r"\2.\1", name)


# Older data sets hold each list as a string of JSON.
Ids = Annotated[
    tuple[Annotated[str, AfterValidator(_dotted)], ...],
    BeforeValidator(lambda ids: json.loads(ids) if isinstance(ids, str) else ids),
]


class Instance(BaseModel):
    instance_id: str
    repo: Annotated[str, Field(pattern=r"^\w[\w.-]*/[\w.-]+$")]
    base_commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
    problem_statement: str
    patch: str = ""
    test_patch: str = ""
    fail_to_pass: Ids | None = Field(default=None, alias="FAIL_TO_PASS")
    pass_to_pass: Ids | None = Field(default=None, alias="PASS_TO_PASS")

    def make(self, operator: Operator) -> Material:
        store, base = store_of(self.repo, operator), self.base_commit
        store.fetch(f"{BotSettings.load().github_web_url}/{self.repo}.git", base)

        def edits(patch: str) -> Edits:
            tree = store.apply(base, patch.encode()) if patch.strip() else base
            return {path: new for path, _, new in store.changes(base, tree)}

        fix, tests = edits(self.patch), edits(self.test_patch)
        return Material(self.repo, store, base, fix, tests, None, self.fail_to_pass, self.pass_to_pass)


def read(path: Path) -> list[Task]:
    tasks = []
    for number, line in enumerate(read_text(path, SOURCE_LIMIT).split("\n"), 1):
        if not line.strip():
            continue
        try:
            instance = Instance.model_validate_json(line)
        except ValidationError as error:
            raise Blocked(f"{path}, line {number}, is not a SWE-bench instance. {explain(error)}.") from None
        version = digest(instance.model_dump_json())
        tasks.append(Task(instance.instance_id, instance.problem_statement, version, instance.make, True))
    return tasks


def predictions(model: str, patches: Mapping[str, str]) -> str:
    """JSON Lines, with no blank line: the harness refuses one."""
    rows = ({"instance_id": id, "model_name_or_path": model, "model_patch": patch} for id, patch in patches.items())
    return "".join(f"{json.dumps(row)}\n" for row in rows)
