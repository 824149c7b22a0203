"""Every stop keeps the work, and says what remains."""

import pytest

from proofpatch_runner.record import events as e
from proofpatch_runner.settings.operator import Ceilings
from tests.support.calculator import ADD_TEST, FIX, SOLVE
from tests.support.model import Call, call

BUSY = [call("run", command=f"echo {n}") for n in range(30)]
PLAN = call("plan", steps=[{"text": "Mend mean", "done": True}, {"text": "Add a test"}])


@pytest.mark.parametrize(("limit", "replies"), [("steps: 3", 3), ("tokens: 100", 1), ("cost: 0.0001", 1)])
def test_a_limit_stops_the_run_and_keeps_its_work(scene, model, limit, replies):
    run = scene(f"limits: {{{limit}}}", operator_settings={"model": "gpt-4.1"}).play([PLAN, FIX], *BUSY)
    assert (run.state.status, run.state.verdict, len(model.requests)) == ("stopped", "unproven", replies)
    assert f"`limits.{limit.partition(':')[0]}`" in run.report
    assert "- [ ] Add a test" in run.report
    assert run.published.keys() == {"calc.py"}


def test_time_runs_out_even_inside_a_command(scene):
    run = scene("limits: {minutes: 0.1}").play([FIX, call("run", command="sleep 999")], *BUSY)
    assert run.state.status == "stopped"
    assert "limits.minutes" in run.report


def test_the_operator_caps_what_a_repository_asks_for(scene, model):
    scene("limits: {steps: 25}", operator_settings={"max": Ceilings(steps=2)}).play(*BUSY)
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("replies", "most", "said"),
    [
        ([BUSY[0]] * 30, 6, "repeating"),
        (BUSY[:2] * 15, 10, "repeating"),
        ([call(f"tool{n}") for n in range(30)], 4, "no valid call"),
        ([Call("run", '{"command": "echo ' + "x" * n) for n in range(30)], 4, "no valid call"),
        ([f"Let me think ({n})." for n in range(30)], 3, "without doing anything"),
        ([""] * 30, 3, "without doing anything"),
    ],
)
def test_a_model_that_gets_nowhere_is_stopped(scene, model, replies, most, said):
    run = scene().play(*replies)
    assert (run.state.status, len(model.requests), run.commit) == ("stopped", most, None)
    assert said in run.report
    assert run.state.usage.output_tokens == 20 * most


def test_a_warning_comes_before_the_stop(scene, model):
    run = scene().play(*[BUSY[0]] * 3, SOLVE)
    assert "repeating yourself" in model.heard()[-1]
    assert run.state.status == "verified"


def test_a_person_stops_a_run_at_its_next_step(scene, model):
    run = scene()

    def reply_while_stopped(_):
        run.runs.post(run.run_id, e.Halted(by="maintainer"))
        return BUSY[0]

    run.play([ADD_TEST, FIX], reply_while_stopped, *BUSY)
    assert (run.state.status, run.state.verdict, len(model.requests)) == ("stopped", "verified", 2)
    assert not run.state.all(e.Ran)
