"""Plans, questions, approvals and instructions."""

from proofpatch_runner.record import events as e
from tests.support.calculator import ADD_TEST, BREAK, FINISH, FIX, GOAL, RUN_TESTS, SOLVE, TEST_COMMAND
from tests.support.model import call

PLAN = call("plan", steps=["Reproduce", "Mend"], facts=["mean uses //"], assumptions=["floats are wanted"])


def test_the_first_request_holds_what_a_model_would_dig_for(scene):
    failing = (
        "import unittest\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n        self.assertEqual(41, 42)\n"
    )
    files = {
        "AGENTS.md": "Use tabs.",
        "CLAUDE.md": "@AGENTS.md",
        "test_old.py": failing,
        "lib/deep/parse.py": "X = 7\n",
    }
    briefing = scene("paths: {protect: vendor/}", files, goal=f"{GOAL}. See parse.py.").play(FINISH).briefing
    for expected in (GOAL, TEST_COMMAND, "test_old", "41 != 42", "Use tabs.", "1\tX = 7", "calc.py", "vendor/"):
        assert expected in briefing
    assert "@AGENTS.md" not in briefing


def test_the_harness_runs_the_checks_of_a_plan(scene):
    done = call("plan", steps=[{"text": "Tests pass", "check": TEST_COMMAND, "done": True}])
    run = scene().play([ADD_TEST, done], [FIX, done, FINISH])
    assert "is not done" in run.results[1]
    assert [plan.steps[0].done for plan in run.state.all(e.Planned)] == [False, True, True]
    assert len(run.state.all(e.Ran)) == 2


def test_assumptions_and_risks_reach_the_reviewer_as_the_models_words(scene):
    finish = call("finish", summary="Done.", files={"calc.py": "divide exactly"}, risks=["returns a float now"])
    report = scene().play([PLAN, ADD_TEST, FIX, finish]).report
    account = report[report.index("### The agent's account") : report.index("### Evidence")]
    assert "**Assumed:** floats are wanted" in account
    assert "**Risk:** returns a float now" in account
    assert "`calc.py` +1 -1: divide exactly" in report


def test_a_question_waits_for_its_answer(scene, model):
    run = scene().play(call("ask", question="Round or keep the fraction?"))
    assert run.state.status == "awaiting_confirmation"
    assert "Round or keep the fraction?" in run.report
    run.tell("Keep it.").play(SOLVE)
    assert model.heard() == ["maintainer answers: Keep it."]
    assert run.state.status == "verified"


def test_no_file_changes_before_the_plan_is_approved(scene):
    run = scene("approve_plan: true").play(FIX, PLAN)
    assert "must approve" in run.results[0]
    assert (run.state.waiting.topic, run.state.edits) == ("plan", {})
    run.decide(False, "Add a test first.").play(PLAN)
    assert "Add a test first." in run.results[-1]
    assert run.decide(True).play(SOLVE).state.status == "verified"


def test_an_approval_covers_one_call_only(scene):
    guarded = call("run", command="date; echo ran")
    run = scene("commands: {ask: date}").play([guarded, guarded])
    first = run.state.waiting.subject
    run.decide(True).play()
    assert (len(run.state.all(e.Ran)), run.state.waiting.text) == (1, "date; echo ran")
    assert run.decide(True, subject=first).play().state.waiting
    run.decide(False).play(FINISH)
    assert [seen.decision for seen in run.state.all(e.Observed)[:2]] == ["approved", "rejected"]
    assert len(run.state.all(e.Ran)) == 1


def test_a_diff_on_guarded_paths_needs_approval_of_that_very_tree(scene):
    run = scene("paths: {approve: calc.py}").play(SOLVE)
    assert (run.state.waiting.topic, run.commit) == ("diff", None)
    first = run.state.waiting.subject
    run.tell("Add a docstring.").play([call("edit", path="calc.py", old="def add", new='"""Sums."""\ndef add'), FINISH])
    assert run.state.waiting.subject != first
    approved = run.state.waiting.subject
    assert run.store.tree_of(run.decide(True).play().commit) == approved


def test_a_rejected_diff_is_not_published(scene):
    run = scene("paths: {approve: calc.py}").play(SOLVE).decide(False).play()
    assert (run.state.status, run.commit) == ("stopped", None)


def test_an_instruction_that_comes_during_a_reply_is_heard_before_finishing(scene, model):
    run = scene()

    def solve_meanwhile(_):
        run.tell("Do not touch add().")
        return SOLVE

    run.play(solve_meanwhile, FINISH)
    assert model.heard()[-1].endswith("Do not touch add().")
    assert [message["role"] for message in model.requests[-1]["messages"][-4:]] == ["tool", "tool", "tool", "user"]
    assert run.state.status == "verified"


def test_an_instruction_that_comes_during_verification_reopens_the_run(scene):
    run = scene()

    def interject(event):
        if isinstance(event, e.Verified) and not run.state.instructions:
            run.tell("Also add a note.")

    run.play(SOLVE, [call("write", path="NOTES.md", content="Exact now.\n"), FINISH], listener=interject)
    assert "NOTES.md" in run.published


def test_the_model_and_people_can_roll_back(scene):
    show = call("run", command="cat calc.py; ls")
    extra = call("write", path="extra.py", content="")
    run = scene().play(
        [ADD_TEST, FIX, RUN_TESTS, BREAK, extra, call("rollback", checkpoint=1), show, call("ask", question="?")]
    )
    assert "a + b" in run.results[-1]
    assert "extra.py" not in run.results[-1]
    run.runs.post(run.run_id, e.RolledBack(checkpoint=0, by="maintainer"))
    run.play()
    assert run.state.edits == {}
    assert "//" in run.tell("Start again.").play(show, FINISH).results[-2]
