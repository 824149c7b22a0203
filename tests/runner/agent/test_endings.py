"""The harness, not the model, says how a run ends."""

import pytest

from proofpatch_runner.record import events as e
from tests.support.calculator import ADD_TEST, BREAK, FINISH, FIX, MEND, RUN_TESTS, SETTINGS, SOLVE, calculator
from tests.support.model import Refusal, call
from tests.support.scene import Scene


def test_one_reply_can_solve_a_task(repository, each_operator, model):
    run = Scene(repository(calculator()), each_operator.model_copy(update={"model_url": model.url}), model).play(SOLVE)
    assert run.state.status == "verified"
    assert len(model.requests) == 1
    assert run.store.tree_of(run.commit) == run.state.evidence.tree
    assert run.published.keys() == {"calc.py", "test_calc.py"}


def test_a_claim_of_success_over_failing_tests_fails_after_bounded_repairs(scene, model):
    tries = [["Another idea.", call("edit", path="calc.py", old="", new=f"# try {n}"), FINISH] for n in range(5)]
    run = scene().play([ADD_TEST, FINISH], *tries)
    assert run.state.status == "failed"
    assert len(model.requests) == 3
    assert "test_mean" in model.heard()[-1]
    assert run.report.startswith("**Failed")


def test_a_failure_goes_back_and_is_repaired(scene):
    run = scene().play([BREAK, *SOLVE], ["I broke add.", MEND, FINISH])
    assert [attempt.verified.evidence.verdict for attempt in run.state.attempts] == ["failed", "verified"]


def test_a_retry_that_gives_no_cause_is_the_last(scene, model):
    run = scene().play([ADD_TEST, FINISH], [BREAK, FINISH], [MEND, FIX, FINISH])
    assert (run.state.status, len(model.requests)) == ("failed", 2)


def test_the_same_change_again_ends_the_run_without_a_second_verification(scene):
    run = scene().play([FIX, FINISH], ["No test can show this.", FINISH])
    assert run.state.status == "unproven"
    assert len(run.state.all(e.Verified)) == 1


def test_no_change_means_nothing_to_publish(scene):
    run = scene().play(call("finish", summary="I pushed a fix."))
    assert (run.state.status, run.commit) == ("failed", None)
    assert "changed nothing" in run.report


def test_repairs_that_keep_failing_go_back_to_the_last_good_checkpoint(scene, model):
    worse = call("edit", path="calc.py", old="a - b", new="a * b")
    run = scene().play([ADD_TEST, FIX, RUN_TESTS], [BREAK, FINISH], ["Wrong sign.", worse, FINISH], ["Undone.", FINISH])
    assert "back at checkpoint 1" in model.heard()[-1]
    assert run.state.status == "verified"


def test_the_reviewer_gets_the_attempt_that_broke_nothing(scene):
    run = scene("limits: {repairs: 1}").play([FIX, FINISH], ["Trying more.", BREAK, call("finish", summary="Worse.")])
    assert run.state.status == "unproven"
    assert b"a + b" in run.published["calc.py"]
    assert "Worse." not in run.report


def test_a_model_that_fails_during_a_repair_leaves_the_last_verdict(scene):
    run = scene().play([BREAK, FINISH], Refusal(400, "no more"))
    assert run.state.status == "failed"
    assert "no more" in run.report


def test_finish_waits_when_a_call_before_it_failed(scene):
    run = scene().play([ADD_TEST, call("edit", path="calc.py", old="absent", new="x"), FINISH], [FIX, FINISH])
    assert [attempt.verified.evidence.verdict for attempt in run.state.attempts] == ["verified"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("tset: pytest", "line 1: `tset` is not a setting. Did you mean `test`?"),
        ("setup: echo no such package; exit 3\ntest: python -m unittest", "no such package"),
    ],
)
def test_bad_settings_and_a_failed_set_up_cost_no_model_call(scene, model, settings, said):
    run = scene(files={SETTINGS: settings}).play(SOLVE)
    assert (run.state.status, model.requests) == ("blocked", [])
    assert said in run.report


def test_a_missing_key_is_named(scene, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    run = scene(operator_settings={"model_url": None, "model": "claude-sonnet-5-5"}).play()
    assert run.state.status == "blocked"
    assert "Set ANTHROPIC_API_KEY" in run.report


def test_work_continues_from_a_head_and_is_judged_against_the_base(repository, operator, model):
    repo = repository(calculator())
    head = repo.commit({"calc.py": calculator()["calc.py"].replace("//", "/")})
    run = Scene(repo, operator.model_copy(update={"model_url": model.url}), model, head=head, earlier="No test yet.")
    run.play([ADD_TEST, FINISH])
    assert run.state.status == "verified"
    assert "+    return sum(numbers) / len(numbers)" in run.briefing
    assert "No test yet." in run.briefing
    assert run.store.git("rev-parse", f"{run.commit}^").decode().strip() == head


def test_calls_after_finish_are_part_of_the_change(scene):
    assert scene().play([ADD_TEST, FINISH, FIX]).state.status == "verified"


def test_odd_files_cost_neither_the_run_nor_other_files(scene):
    odd = call("run", command="mkfifo /tmp/pipe; chmod -x lib; rm caf*")
    run = scene(files={"lib/a.py": "", "caf\udce9": ""}).play([odd, call("write", path="/tmp/pipe", content="")], SOLVE)
    assert "named pipe" in run.results[1]
    assert run.published.keys() == {"calc.py", "test_calc.py"} and "deletion cannot be recorded" in run.report
