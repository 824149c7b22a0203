"""The agent's part in set-up."""

from proofpatch_runner.record import events as e
from tests.support.calculator import ADD_TEST, FINISH, FIX, SETTINGS, SOLVE, TEST_COMMAND
from tests.support.model import call

UNINSTALLABLE = {SETTINGS: f"test: {TEST_COMMAND}", "requirements.txt": "./absent-folder\n"}


def test_the_model_may_propose_a_set_up_which_is_tried_and_offered(scene, model):
    run = scene(files=UNINSTALLABLE)
    run.play(call("propose", setup=["echo not this; false"]), call("propose", setup=["touch ~/ready"]), SOLVE)
    assert "absent-folder" in model.requests[0]["messages"][-1]["content"]
    assert "not this" in model.heard(1)[0]
    assert run.state.status == "verified"
    assert "```yaml\nsetup:\n- touch ~/ready\n" in run.report


def test_a_set_up_that_nobody_can_mend_blocks_the_run_but_not_an_answer(scene):
    run = scene(files=UNINSTALLABLE).play("I cannot.")
    assert run.state.status == "blocked"
    assert "absent-folder" in run.report
    assert scene(files=UNINSTALLABLE, mode="explain").play("At calc.py:6.").state.status == "answered"


def test_the_agent_never_meets_a_stale_build(scene):
    run = scene(files={SETTINGS: f"setup: cp calc.py ~/built.py\ntest: {TEST_COMMAND}"})
    run.play([ADD_TEST, FIX, call("run", command="grep -c // ~/built.py"), FINISH])
    assert run.results[2].startswith("0")
    assert "cp calc.py ~/built.py" in run.report


def test_installing_asks_first(scene):
    run = scene().play(call("run", command="pip install --help | head -3"))
    assert "**A command needs approval:** it installs dependencies." in run.report
    assert "Usage" in run.decide(True).play(FINISH).results[0]
    assert len(run.state.all(e.Ran)) == 1
