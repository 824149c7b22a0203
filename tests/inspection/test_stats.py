import itertools

import pytest

from proofpatch_bot.github.models import Pull
from proofpatch_bot.inspection.figures import Figure, as_json
from proofpatch_bot.inspection.stats import statistics
from proofpatch_bot.telemetry import pulls
from proofpatch_runner.record import events as e
from proofpatch_runner.record import tables
from proofpatch_runner.record.database import connect
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.verify.evidence import Evidence
from tests.support.servers import Postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def runs(request, operator):
    if request.param == "sqlite":
        yield Runs(operator, connect(operator, tables.SCHEMA, pulls.SCHEMA))
        return
    with Postgres() as server:
        yield Runs(
            operator, connect(operator.model_copy(update={"database_url": server.url}), tables.SCHEMA, pulls.SCHEMA)
        )


def record(runs, *events, repository="acme/app", subject="1", mode="change"):
    with runs.take(runs.create(Request(repository=repository, base="0" * 40, mode=mode), subject)) as journal:
        journal.append(*events)
        journal.settle()


def reply(cost, *outcomes):
    calls = [e.Call(id=str(n), name="run", arguments={}) for n in range(len(outcomes))]
    usage = e.Usage(input_tokens=900, output_tokens=100, cache_read_tokens=450, cost=cost)
    results = [e.Observed(call_id=str(n), text="", outcome=outcome) for n, outcome in enumerate(outcomes)]
    return [e.Replied(model="m", text="", calls=calls, usage=usage, message=None), *results]


def judged(verdict):
    return e.Verified(evidence=Evidence(verdict=verdict, tree="t", headline=""), edits={"a.py": None})


def pull(number, state, at, merged=False, branch="proofpatch/issue-1"):
    side = {"sha": "0" * 40, "repo": {"full_name": "acme/app"}}
    fields = {"number": number, "state": state, "updated_at": at, "merged": merged}
    return Pull.model_validate(fields | {"head": side | {"ref": branch}, "base": side | {"ref": "main"}})


def test_the_measures_add_up(runs):
    assert as_json(statistics(runs.engine))["outcome"]["verified"] is None
    again = e.Reminded(text="", repair=True)
    record(runs, *reply(1, "ok", "invalid"), judged("verified"), e.Ended(state="verified"))
    record(runs, *reply(2, "denied", "ok"), judged("failed"), again, judged("verified"), e.Ended(state="verified"))
    record(runs, *reply(None), judged("failed"), again, judged("failed"), again, e.Ended(state="failed"))
    record(
        runs, e.Instructed(text="", by="x"), *reply(9), e.Ended(state="stopped"), repository="local:/a", subject=None
    )
    record(runs, *reply(0.5), e.Ended(state="answered"), mode="explain")
    record(runs, *reply(0.5), subject="2")
    record(runs, *reply(100), e.Ended(state="failed"), repository="eval:pypi/x", subject=None)
    for each in (
        pull(1, "closed", "1", True),
        pull(2, "closed", "1", True),
        pull(3, "closed", "1"),
        pull(4, "open", "1"),
    ):
        pulls.remember(runs.engine, each)
    pulls.remember(runs.engine, pull(5, "closed", "1", True, branch="a-persons-branch"))

    found = as_json(statistics(runs.engine))
    assert found["runs"] == {"all": 6, "changes": 4}
    assert {"verified": 0.5, "verified_at_first_attempt": 0.25, "failed": 0.25}.items() <= found["outcome"].items()
    assert found["pull_requests"] == {"open": 1, "merge_rate": 2 / 3, "cost_per_merge": 2}
    assert found["process"] == {
        "repair_rounds": 0.75,
        "recoveries": 0.5,
        "invalid_calls": 0.25,
        "risky_calls_stopped": 1,
        "interventions": 0.25,
        "files_changed": 0.75,
    }
    assert found["spending"] == {"seconds": 0, "tokens": 1000, "cached_input": 0.5, "cost": 4}
    assert as_json(statistics(runs.engine, "ACME/app", days=1))["runs"] == {"all": 5, "changes": 3}
    assert as_json(statistics(runs.engine, days=1e-9))["runs"]["all"] == 0


def test_events_of_a_pull_request_may_come_in_any_order(operator):
    engine = connect(operator, pulls.SCHEMA)
    story = [("open", "1", False), ("closed", "2", False), ("open", "3", False), ("closed", "3", True)]
    orders = [*itertools.permutations(story), *itertools.permutations(story[:3])]
    for number, order in enumerate(orders, 1):
        for event in order:
            pulls.remember(engine, pull(number, *event))
    with engine.connect() as connection:
        assert pulls.fates(connection) == {"merged": 24, "open": 6}


@pytest.mark.parametrize(("amount", "shown"), [(0, "0%"), (1, "1%"), (999, "99%"), (1000, "100%")])
def test_a_share_is_never_rounded_to_all_or_none(amount, shown):
    assert str(Figure("", "", "share", amount, 1000)).startswith(f"{shown} (")
