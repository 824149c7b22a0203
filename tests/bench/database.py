"""An installation that has been busy for 90 days, beside one with a tenth of the runs."""

import secrets
import subprocess
import time
import timeit

from proofpatch_bot.jobs.schedule import DAY, cap_reached, due_runs
from proofpatch_bot.teammate.origin import History
from proofpatch_runner.record import events as e
from proofpatch_runner.record import tables
from proofpatch_runner.record.request import Request
from tests.bench.rows import Row
from tests.support.doors import PROOFPATCH, bot_from, process_environment

REPOSITORY = "acme/app0"


def measure(folder):
    small, large = (_times(folder / str(count), count) for count in (10_000, 100_000))
    for what, seconds in large.items():
        yield Row(f"100,000 runs: {what}", 1000 * seconds, "ms", 1000 * small[what], "10,000 runs")


def _times(home, count):
    variables = {"PROOFPATCH_HOME": str(home), "PROOFPATCH_GITHUB_TOKEN": "dummy"}
    bot = bot_from(variables)
    _fill(bot.runs, count)

    def command(name):
        environment = process_environment(variables)
        return lambda: subprocess.run([PROOFPATCH, name, "--json"], env=environment, capture_output=True, check=True)

    def admit():
        cap_reached(bot.runs, bot.settings, REPOSITORY, "0", spends=True)
        History(bot.runs, REPOSITORY, 0)
        due_runs(bot.runs)

    jobs = {"`runs`": command("runs"), "`stats`": command("stats"), "caps, history and the next run": admit}
    return {what: min(timeit.repeat(job, number=1, repeat=3)) for what, job in jobs.items()}


def _fill(runs, count):
    """With copies of one real run's row, over ten repositories."""
    with runs.take(runs.create(Request(repository=REPOSITORY, base="0" * 40), "0")) as journal:
        journal.append(e.Ended(state="failed"))
        journal.settle()
    with runs.engine.begin() as connection:
        row = dict(connection.execute(tables.runs.select()).mappings().one())
        copies = [
            row
            | {"id": secrets.token_hex(6), "repository": f"acme/app{n % 10}", "subject": str(n)}
            | dict.fromkeys(("created_at", "updated_at"), time.time() - 90 * DAY * n / count)
            for n in range(1, count)
        ]
        connection.execute(tables.runs.insert(), copies)
