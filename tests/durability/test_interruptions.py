import math
import multiprocessing
import signal

from proofpatch_bot.jobs.schedule import due_runs
from proofpatch_runner.record import tables
from tests.durability import doomed
from tests.durability.witness import UNCAPPED, doubled, pulls_for, steady_model, step_of
from tests.support import tabsplit
from tests.support.doors import InProcess


def test_killed_after_each_record_in_turn_it_resumes_elsewhere_to_the_same_pull_request(
    github, repo, variables, tmp_path
):
    github.faults.writes_per_minute = math.inf
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["proofpatch_bot.teammate.working", "proofpatch_runner.model.client", "openai"])
    with steady_model() as model:
        here = github.as_app() | variables | UNCAPPED | {"PROOFPATCH_MODEL_URL": model.url}
        here |= {"PROOFPATCH_DATABASE_URL": f"sqlite:///{tmp_path}/db", "PROOFPATCH_STORAGE_URL": tmp_path.as_uri()}
        survivor = InProcess(github, here | {"PROOFPATCH_HOME": str(tmp_path / "elsewhere")})
        runs, trees, last_records, records = survivor.bot.runs, set(), [], 1
        while True:
            model.requests.clear()
            issue = repo.open_issue(tabsplit.TITLE, tabsplit.BODY)
            issue.label("agent:fix")
            survivor.dispatch()
            [run_id] = due_runs(runs)
            worker = processes.Process(target=doomed.work_until, args=(records, here))
            worker.start()
            worker.join()
            records = len(stored := runs.read(run_id).events)
            survivor.skip_pauses()  # as when the lease has run out
            survivor.settle()

            [pull] = pulls_for(issue)
            assert not pull.draft and not doubled(issue) and len(pull.checks) >= 1
            assert list(map(step_of, model.requests)) == [0, 1, 2, 3], "each reply is paid for once"
            assert runs.read(run_id).events[:records] == stored
            trees.add(repo.git("rev-parse", f"{pull.head}^{{tree}}"))
            if worker.exitcode != -signal.SIGKILL:
                break
            last_records.append(stored[-1].type)

    assert worker.exitcode == 0 and len(trees) == 1
    assert len(repo.pulls) == len(runs.find(tables.runs.c.status == "verified", limit=None)) == len(last_records) + 1
    assert {"configured", "measured", "replied", "edited", "finished", "verified", "ended", "noted"} <= {*last_records}
