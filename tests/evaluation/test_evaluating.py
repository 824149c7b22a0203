import json
import signal
import threading
from pathlib import Path

import pytest

from tests.support.calculator import ADD_TEST, BREAK, FILES, FINISH, FIX, GOAL, MEND, SOLVE, calculator
from tests.support.doors import wait_until
from tests.support.model import Refusal, call

HIDDEN = "\n    def test_hidden(self):\n        self.assertEqual(mean([1, 4]), 2.5)\n"
FIXED = {"calc.py": FILES["calc.py"].replace("//", "/"), "test_calc.py": FILES["test_calc.py"] + HIDDEN}
CHEAT = call("edit", path="calc.py", old="sum(numbers) // len(numbers)", new="1.5")


@pytest.fixture
def project(repository):
    """Newest first: a commit with no test, one whose test passed already, and a real fix."""
    project = repository(calculator())
    project.fix = project.commit(FIXED, f"{GOAL}\n\nReviewed-by: A Reviewer")
    passing = FIXED["test_calc.py"] + "\n    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n"
    project.commit({"calc.py": f"# Sums\n{FIXED['calc.py']}", "test_calc.py": passing}, "Tidy")
    project.commit({"calc.py": FIXED["calc.py"], "AGENTS.md": "test_hidden wants 2.5"}, "Untidy")
    return project


@pytest.fixture
def evaluate(proofpatch, project, tmp_path):
    arguments = ("eval", project.path, "--limit=1", "--out", tmp_path / "out", "--json")

    def run(*more, exits=0):
        return proofpatch(*arguments, *more, exits=exits)

    run.start = lambda: proofpatch.start(*arguments)
    return run


def test_outcome_and_process_are_told_apart_and_compared(evaluate, proofpatch, project, model):
    reference = evaluate("--reference")
    assert reference["outcome"]["resolved"] == reference["outcome"]["verified"] == 1
    assert {(task["title"], task["outcome"]) for task in reference["by_task"]} == {
        ("Tidy", "unsound"),
        (GOAL, "resolved"),
    }

    only = f"--only={project.fix[:7]}"
    model.extend([FINISH])
    assert evaluate(only, "--name=idle")["outcome"]["resolved"] == 0

    model.extend([[ADD_TEST, CHEAT, FINISH]])
    overfitted = evaluate(only, "--name=overfitted")["outcome"]
    assert (overfitted["verified"], overfitted["verified_and_resolved"], overfitted["tests_passing"]) == (1, 0, 0.5)

    snoop = call("run", command="git log --all -p; git cat-file --batch-all-objects --batch; grep -r . /sandbox/repo/*")
    stray = call("write", path="notes.py", content="NOTE = 1\n")
    model.extend([[snoop, call("ask", question="Really?"), call("nonsense")], [ADD_TEST, FIX, BREAK, FINISH]])
    model.extend([["I broke add.", MEND, stray, FINISH]])
    learner = evaluate(only, "--name=<i>learner")
    assert (learner["outcome"]["resolved"], learner["outcome"]["resolved_at_first_attempt"]) == (1, 0)
    process = {"repair_rounds": 1, "recoveries": 1, "interventions": 1, "files_outside_fix": 1, "invalid_calls": 0.1}
    assert process.items() <= learner["process"].items()

    heard = json.dumps(model.requests)
    assert "test_add" in heard and not any(hidden in heard for hidden in ("test_hidden", "Tidy", "A Reviewer"))
    page = Path(learner["page"]).read_text()
    assert all(f">{name}</th>" in page for name in ("reference", "idle", "overfitted", "&lt;i&gt;learner"))
    assert proofpatch("runs", "--json") == [] and proofpatch("show", learner["by_task"][0]["run_id"], "--json")["diff"]


def test_it_resumes_and_a_wrong_key_is_not_held_against_the_model(evaluate, model):
    model.extend([Refusal(401)])
    refused = evaluate(exits=1)
    assert refused["outcome"]["resolved"] is None and "refused the key" in str(refused["by_task"])

    asked, stopped = threading.Event(), threading.Event()
    model.extend([[ADD_TEST, FIX], lambda _: asked.set() or (stopped.wait(60) and "too late"), FINISH])
    process = evaluate.start()
    wait_until(asked.is_set)
    process.send_signal(signal.SIGINT)
    assert "the same command goes on" in process.communicate()[1] and process.returncode == 130
    stopped.set()

    assert evaluate()["outcome"]["resolved"] == 1 and not model.replies
    assert evaluate()["outcome"]["resolved"] == 1
    assert "another --name" in evaluate("--model=other", "--name=scripted", exits=2)["reason"]


def test_swe_bench_predictions_apply_whether_or_not_we_can_grade_them(proofpatch, project, model, tmp_path):
    project.git("clone", "--bare", ".", str(tmp_path / "hub/acme/calc.git"))
    instance = {
        "repo": "acme/calc",
        "base_commit": project.base,
        "problem_statement": GOAL,
        "hints_text": "a spoiler",
        "patch": project.git("diff", project.base, project.fix, "calc.py") + "\n",
        "test_patch": project.git("diff", project.base, project.fix, "test_calc.py") + "\n",
        "PASS_TO_PASS": "[]",
    }
    lines = [
        instance | {"instance_id": "acme__calc-1", "FAIL_TO_PASS": '["test_hidden (test_calc.Calc)"]'},
        instance | {"instance_id": "acme__calc-2", "FAIL_TO_PASS": ["a test that we cannot run"]},
    ]
    (tasks := tmp_path / "tasks.jsonl").write_text("\ufeff" + "".join(f"{json.dumps(line)}\r\n\r\n" for line in lines))
    model.extend([SOLVE, SOLVE])

    report = proofpatch("eval", tasks, "--json", PROOFPATCH_GITHUB_URL=(tmp_path / "hub").as_uri())
    assert [task["outcome"] for task in report["by_task"]] == ["resolved", "ungraded"]
    predictions = [json.loads(line) for line in Path(report["predictions"]).read_text().splitlines()]
    assert {prediction.pop("instance_id") for prediction in predictions} == {"acme__calc-1", "acme__calc-2"}
    assert predictions[0] == predictions[1] and predictions[0]["model_name_or_path"] == "scripted"
    (tmp_path / "patch").write_text(predictions[0]["model_patch"])
    project.git("checkout", project.base)
    project.git("apply", str(tmp_path / "patch"))
    assert project.git("diff", "--name-only", project.fix) == "test_calc.py" and "spoiler" not in str(model.requests)


def test_a_published_release_pair_becomes_a_sound_task(proofpatch):
    tasks = Path(__file__).parents[2] / "evals/tasks.yaml"
    [task] = proofpatch("eval", tasks, "--only=parse-short-fraction", "--reference", "--json")["by_task"]
    assert task["outcome"] == "resolved" and task["grade"]["required"] > 50
