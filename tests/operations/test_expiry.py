import time

import sqlalchemy as sql

from proofpatch_bot.jobs.expiry import expire
from proofpatch_runner.record import tables
from tests.support import tabsplit
from tests.support.model import call


def test_old_runs_go_with_all_that_they_stored_and_their_pull_requests_still_work(bot, model, repo, pull, proofpatch):
    runs = bot.bot.runs
    model.extend([call("ask", question="Which?")])
    repo.open_issue("Another").label("agent:fix")
    bot.settle()
    waiting, finished = runs.find(limit=None)
    assert expire(runs, days=90) == 0 and (runs.operator.home / "storage" / finished.id).exists()

    bot.bot.deliveries.apply(tables.runs.update().values(updated_at=time.time() - 91 * 24 * 3600))
    assert "Deleted 1 run." in proofpatch("prune")
    with runs.engine.connect() as connection:
        assert set(connection.scalars(sql.select(tables.records.c.run_id))) == {waiting.id}
    assert not (runs.operator.home / "storage" / finished.id).exists()

    head = pull.head
    model.extend([[tabsplit.add_test("one", "self.assertEqual(split(1, 2), [1, 0])"), tabsplit.FINISH]])
    pull.review("changes_requested", "Test a single cent too.")
    bot.settle()
    assert pull.head != head and not pull.draft
