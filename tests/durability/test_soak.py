from tests.durability.soak import Plan, soak


def test_a_short_soak_loses_nothing_doubles_nothing_and_leaves_nothing(operator, tmp_path):
    findings = soak(Plan(runs=8, kills=2, restarts=1, seconds=240), tmp_path)
    assert (findings.lost, findings.doubled, findings.sandboxes_left) == ([], [], [])
    assert findings.counts["runs"] == 8 and findings.counts["github_failures"] > 0
