"""Each real runner gives results test by test, from the command as people type it."""

import pytest

from tests.runner.verify.cases import Bench, check, load, said

CASES = load("runners")
WITHOUT_PLANTS = {"JUnit XML", "only an exit code"}


@pytest.mark.parametrize("name", CASES)
def test_a_right_change_is_verified(bench, name):
    evidence = bench.judge(CASES[name], CASES[name])
    check(evidence, CASES[name])
    assert ("a planted test" in said(evidence)) == (name in WITHOUT_PLANTS)
    assert evidence.checks[0].before.startswith("failed")
    assert "rerun" not in {run.stage for run in evidence.runs}


def test_a_proof_from_one_runner_does_not_hide_a_failure_in_the_next(bench):
    sample = CASES["AVA, and then a runner that has a probe"]
    base = {"other.spec.js": "it('is odd', () => require('assert').equal(require('./calc').double(1), 3));\n"}
    case = {"base": base, "change": sample["change"], "verdict": "failed", "broken": ["other.spec.js > is odd"]}
    check(bench.judge(sample, case), case)


def test_it_works_in_docker_too(docker_operator, tmp_path):
    case = CASES["node"]
    check(Bench(docker_operator, tmp_path).judge(case, case), case)
