"""The verdict where tests cannot run, the checks beside them, and pinning."""

from dataclasses import replace

import pytest

from proofpatch_runner.verify.evidence import Concern
from proofpatch_runner.verify.judge import baseline, verify
from proofpatch_runner.verify.lab import Lab
from tests.runner.verify.cases import check, load, said

SAMPLE = load("python")
SAMPLE["settings"]["test"] = "python -m unittest"
SAMPLE["files"] = {
    "calc.py": "def double(number):\n    return number + 2\n\n\ndef half(number):\n    return number / 2\n",
    "test_calc.py": """\
import unittest
from calc import double

class Double(unittest.TestCase):
    def test_two(self):
        self.assertEqual(double(2), 4)
""",
}
TEST = {"test_calc.py+": "    def test_three(self):\n        self.assertEqual(double(3), 6)\n"}
RIGHT = {"calc.py~": ["+ 2", "* 2"], **TEST}


def judged(bench, change=RIGHT, base=None, **settings):
    return bench.judge(SAMPLE, {"change": change, "base": base or {}, "settings": settings})


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("python -m unittest", "passed"),
        ("echo 'def test_x(): assert 0' >test_x.py; pytest", "test failed"),
        ("python -m unittest && false", "command failed"),
        ("absent", "dependency missing"),
        ("echo 'import absent' >test_calc.py; pytest", "dependency missing"),
        ("pytest -k nothing", "no tests collected"),
        ("python -m unittest discover -p nothing", "no tests collected"),
        ("python -c 'bytearray(10**12)'", "out of memory"),
        ("kill -9 $$", "out of memory"),
        ("./calc.py", "permission denied"),
        ("echo 1..2; echo ok 1; yes 'of no use' | head -c 9000000", "output cut"),
        ("sleep 60", "timed out"),
    ],
)
def test_every_outcome_has_its_name(bench, command, outcome):
    project, _ = bench.prepare(SAMPLE["files"], SAMPLE["settings"] | {"test": command}, {})
    timeout = 0.3 if outcome == "timed out" else None
    assert Lab(project).test("green", project.base, timeout=timeout).outcome == outcome


@pytest.mark.parametrize(
    ("command", "says"), [("absent", "dependency missing"), ("pytest -k nothing", "finds no tests")]
)
def test_checks_that_cannot_run_are_blocked(bench, command, says):
    check(judged(bench, test=command), {"verdict": "blocked", "says": says})


def test_without_a_test_command_it_is_unproven(bench):
    project, head = bench.prepare({"notes.txt": "a"}, {"setup": []}, {"notes.txt": "b"})
    check(verify(project, head), {"verdict": "unproven", "says": "No test command is known"})


def test_set_up_that_the_change_breaks_is_its_fault(bench):
    files, settings = {"setup.sh": "true"}, {"setup": ["sh setup.sh"], "test": "true"}
    evidence = verify(*bench.prepare(files, settings, {"setup.sh": "echo no such version; false"}))
    check(evidence, {"verdict": "failed", "says": "no such version"})
    assert "sh setup.sh" in evidence.feedback


def test_set_up_that_never_worked_is_not(bench):
    evidence = verify(*bench.prepare({"a": "a"}, {"setup": ["false"], "test": "true"}, {"a": "b"}))
    check(evidence, {"verdict": "blocked", "says": "could not run"})


def test_a_warm_baseline_opens_no_sandbox(bench):
    class Closed:
        def __getattr__(self, name):
            assert name != "start"
            return getattr(project.backend, name)

    project, _ = bench.prepare(SAMPLE["files"] | {"test_no.py": "import absent"}, SAMPLE["settings"], {})
    cold = baseline(project)
    assert (cold.passed, cold.failing) == (1, {"test_no": "ModuleNotFoundError: No module named 'absent'"})
    assert baseline(replace(project, backend=Closed())) == cold


def test_policy_caps_the_verdict(bench):
    breach = Concern(text="This path is protected.", path="calc.py", caps="failed")
    evidence = bench.judge(SAMPLE, {"change": RIGHT}, concerns=[breach])
    assert (evidence.verdict, evidence.concerns[0], len(evidence.fail_to_pass)) == ("failed", breach, 1)


def test_feedback_names_each_failure_with_its_assertion(bench):
    assert "test_calc.Double.test_three: AssertionError: 5 != 6" in judged(bench, TEST).feedback


@pytest.mark.parametrize(
    ("goal", "verdict"),
    [
        ("The tests are failing on main.", "failed"),
        ("See test_odd.", "failed"),
        ("Round the half down.", "unproven"),
        ("Round the half down. test_odd fails too, but that is unrelated.", "unproven"),
    ],
)
def test_a_failing_test_counts_only_if_it_is_the_tasks_own(bench, goal, verdict):
    base = {"test_calc.py+": "    def test_odd(self):\n        self.assertEqual(1, 2)\n"}
    case = {"base": base, "change": {"calc.py~": ["/ 2", "// 2"]}, "goal": goal, "verdict": verdict}
    check(bench.judge(SAMPLE, case), case)


LINT = "! grep -Hn TODO *.py"


def test_old_lint_findings_do_not_count_though_they_move(bench):
    evidence = judged(
        bench, RIGHT | {"calc.py~": ["+ 2", "* 2\n\n"]}, {"calc.py+": "# TODO\n"}, checks=[LINT, "absent"]
    )
    check(evidence, {"says": "absent (dependency missing)"})


def test_nor_does_the_date_in_a_formatters_diff(bench):
    """An edited file has a time with a fraction, and an untouched one does not."""
    dated = "grep -q '+ 2' calc.py || fraction=.25; echo --- calc.py:before 2020-01-01 00:00:00$fraction; false"
    check(judged(bench, RIGHT, checks=[dated]), {})


def test_a_new_lint_finding_does(bench):
    evidence = judged(bench, RIGHT | {"calc.py+": "# TODO more\n"}, {"calc.py+": "# TODO\n"}, checks=[LINT])
    check(evidence, {"verdict": "failed", "says": "1 new finding.\n- calc.py:8:# TODO more"})


@pytest.mark.parametrize("layer", ["smoke", "integration"])
def test_other_commands_must_keep_passing(bench, layer):
    evidence = judged(bench, RIGHT | {"stray": ""}, **{layer: "test ! -e stray"})
    check(evidence, {"verdict": "failed", "says": "passed before this change, and fails now"})


def test_so_must_the_rest_of_the_test_command(bench):
    evidence = judged(bench, RIGHT | {"stray": ""}, test="python -m unittest && test ! -e stray")
    check(evidence, {"verdict": "failed", "says": "not because of a test"})


def test_the_tests_run_on_a_fresh_build(bench):
    base = {"calc.py": None, "calc.in": SAMPLE["files"]["calc.py"]}
    check(judged(bench, {"calc.in~": ["+ 2", "* 2"], **TEST}, base, build="cp calc.in calc.py"), {})


def test_a_linter_in_the_test_command_does_not_trip_over_planted_tests(bench):
    evidence = judged(bench, test="! grep -q __import__ test_calc.py && python -m unittest")
    check(evidence, {"says": "a planted test that must fail"})


def test_pinning_names_the_hunks_that_no_test_notices(bench):
    change = {"calc.py~": ["def double", "# Twice.\ndef double", "+ 2", "* 2", "/ 2", "// 2"], **TEST}
    case = {"change": change, "settings": {"limits": {"pinning_seconds": 120}}}
    evidence = bench.judge(SAMPLE, case)
    assert [(each.path, each.lines) for each in evidence.concerns] == [("calc.py", (7, 7))]


def test_pinning_says_what_it_had_no_time_for(bench):
    change = {"calc.py~": ["+ 2", "* 2", "/ 2", "// 2"], **TEST}
    assert "undoing 2 of the 2 parts" in said(judged(bench, change, limits={"pinning_seconds": 1e-6}))
