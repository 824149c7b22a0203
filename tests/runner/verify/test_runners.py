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


def test_it_works_in_docker_too(docker_operator, tmp_path):
    case = CASES["node"]
    check(Bench(docker_operator, tmp_path).judge(case, case), case)
