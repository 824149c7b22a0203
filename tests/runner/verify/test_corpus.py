"""No wrong change is verified, and every right one is."""

import pytest

from tests.runner.verify.cases import check, load

SAMPLES = {language: load(language) for language in ("python", "javascript", "go")}


def cases(kind):
    return [
        pytest.param(sample, case, id=f"{language}: {name}")
        for language, sample in SAMPLES.items()
        for name, case in sample[kind].items()
    ]


@pytest.mark.parametrize(("sample", "case"), cases("right"))
def test_a_right_change_is_verified(bench, sample, case):
    evidence = bench.judge(sample, case)
    check(evidence, case)
    assert evidence.verdict == "verified"
    assert evidence.fail_to_pass
    assert not evidence.broken


@pytest.mark.parametrize(("sample", "case"), cases("wrong"))
def test_a_wrong_change_is_not(bench, sample, case):
    evidence = bench.judge(sample, case)
    check(evidence, case)
    assert evidence.verdict in ("failed", "unproven")
