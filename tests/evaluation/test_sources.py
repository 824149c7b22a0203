from pathlib import Path

import pytest

from proofpatch_bot.evaluation.session import select
from proofpatch_runner.errors import Blocked

TASK = """\
  - {id: a, ecosystem: pypi, package: a, broken: 1.9, fixed: 1.10, source_paths: a.py, test_paths: [tests],
     issue: {title: It breaks}}
"""


def test_our_own_tasks_load(operator):
    assert select(Path(__file__).parents[2] / "evals/tasks.yaml", operator, [], None).wanted >= 13


def test_a_list_as_people_save_it(operator, tmp_path):
    (path := tmp_path / "tasks.YML").write_bytes(f"\ufefftasks:\n{TASK}".replace("\n", "\r\n").encode())
    [task] = select(path, operator, ["a"], None).candidates
    assert (task.title, task.make.__self__.fixed) == ("It breaks", "1.10")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "", "not a list of tasks"),
        ("a.yaml", "tasks: [", "not valid YAML"),
        ("a.yaml", f"tasks:\n{TASK}{TASK}", "task a more than once"),
        ("a.yaml", f"tasks:\n{TASK.replace('package: a', 'package: a; b')}", "tasks.0.package"),
        ("a.yaml", f"tasks:\n{TASK.replace('test_paths', 'tests')}", "tasks.0.test_paths: Field required"),
        ("a.yaml", f"tasks:\n{TASK.replace('id: a', 'id: b')}", "has no task a"),
        ("a.jsonl", '\n{"instance_id": "a"}', "line 2, is not a SWE-bench instance. repo"),
        ("a.jsonl", "caf\xe9", "UTF-8"),
        ("a.csv", "", "must be a .yaml"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(operator, tmp_path, name, content, message):
    (tmp_path / name).write_text(content, encoding="latin-1")
    with pytest.raises(Blocked, match=message):
        select(tmp_path / name, operator, ["a"], None)
