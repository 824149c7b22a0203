import pytest

from proofpatch_bot.jobs.deliveries import SCHEMA, Deliveries, deliveries
from proofpatch_bot.jobs.schedule import due_runs
from proofpatch_bot.service.intake import Intake
from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.record import tables
from proofpatch_runner.record.database import connect
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.settings.operator import Operator


@pytest.fixture
def runs(tmp_path):
    operator = Operator(home=tmp_path, database_url=None)
    return Runs(operator, connect(operator, tables.SCHEMA, SCHEMA))


@pytest.fixture
def inbox(runs):
    return Deliveries(runs.engine)


def trigger(key, number=1):
    return Trigger(key=key, repository="acme/a", sender="maintainer", command="fix", number=number)


def start(runs, repository, subject):
    return runs.create(Request(repository=repository, base="0" * 40), subject)


def test_one_conversation_goes_in_order_and_holds_no_other_up(inbox):
    for key, number in [("fix", 1), ("stop", 1), ("elsewhere", 2)]:
        inbox.add(trigger(key, number))

    with inbox.take() as first, inbox.take() as second, inbox.take() as third:
        assert (first.trigger.key, second.trigger.key, third) == ("fix", "elsewhere", None)
        inbox.apply(first.done)
    with inbox.take() as following:
        assert following.trigger.key == "stop"
    assert not inbox.add(trigger("fix"))


def test_of_many_deliveries_at_once_each_request_is_new_exactly_once(inbox):
    intake = Intake(inbox)
    stored = [intake.store(trigger(str(number % 50))) for number in range(200)]

    assert [each.result() for each in stored] == [True] * 50 + [False] * 150
    assert inbox.count_pending() == 50


def test_a_worker_whose_lease_ran_out_has_no_more_say(inbox):
    inbox.add(trigger("fix"))
    with inbox.take() as stalled:
        inbox.apply(deliveries.update().values(lease_until=0))
        with inbox.take() as successor:
            assert not inbox.apply(stalled.done) and inbox.apply(successor.done)


def test_a_delivery_waits_behind_a_run_until_that_rests(runs, inbox):
    run_id = start(runs, "acme/a", "1")
    inbox.add(trigger("verify"))
    with inbox.take() as delivery:
        inbox.apply(delivery.behind(run_id))
    assert not inbox.any_due()

    with runs.take(run_id) as journal:
        journal.settle()
    assert inbox.any_due()


def test_a_busy_repository_goes_last(runs):
    at_work, *backlog = [start(runs, "acme/busy", str(number)) for number in range(4)]
    newcomer = start(runs, "acme/quiet", "1")
    start(runs, "/a/local/checkout", None)

    with runs.take(at_work):
        assert due_runs(runs) == [newcomer, *backlog]
