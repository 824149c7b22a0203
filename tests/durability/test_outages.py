import time

import docker
import httpx
import pytest
import sqlalchemy as sql

from proofpatch_bot.jobs.expiry import reap_sandboxes
from proofpatch_bot.telemetry.pulse import STALE_SECONDS, pulses
from proofpatch_runner.record.events import Noted
from proofpatch_runner.record.lease import LeaseLost
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.sandbox.backend import Spec
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.sandbox.docker import RUN_LABEL
from proofpatch_runner.sandbox.session import Sandbox
from tests.support import tabsplit
from tests.support.doors import Service, wait_until
from tests.support.model import call
from tests.support.servers import Postgres, Redis


def containers(run_id):
    return docker.from_env().api.containers(all=True, filters={"label": f"{RUN_LABEL}={run_id}"})


def test_it_is_ready_only_while_jobs_are_consumed_and_recovers_by_itself(github, variables, model, repo, issue):
    with Postgres() as database, Redis() as broker:
        variables |= {"PROOFPATCH_DATABASE_URL": database.url, "PROOFPATCH_BROKER_URL": broker.url}
        with Service(github, github.as_app() | variables) as service:

            def readiness():
                return httpx.get(service.url.replace("/webhook", "/ready")).json()

            wait_until(lambda: readiness()["status"] == "ready")
            database.stop()
            assert readiness() == {"status": "not ready", "database": False}
            database.start()

            broker.stop()
            model.extend([tabsplit.FIX])
            issue.label("agent:fix")
            github.webhooks.flush()
            service.bot.deliveries.apply(pulses.update().values(at=time.time() - STALE_SECONDS + 3))
            wait_until(lambda: readiness()["status"] == "not ready")
            assert readiness()["database"] and not issue.replies
            broker.start()
            service.settle()
            wait_until(lambda: readiness()["status"] == "ready")
    assert len(repo.pulls) == 1


def test_a_worker_that_stalls_within_a_transaction_does_not_keep_its_run(operator):
    with Postgres() as database:
        runs = Runs(operator.model_copy(update={"database_url": database.url}))
        run_id = runs.create(Request(repository="acme/app", base="0" * 40))
        with runs.take(run_id, lease_seconds=3600) as stalled, runs.engine.connect() as transaction:
            with runs.engine.begin() as connection:
                stalled.lease.renew(connection, lease_until=0)
            stalled.lease.renew(transaction)
            with runs.take(run_id) as successor:
                assert successor.lease.attempts == 2
            with pytest.raises(sql.exc.DBAPIError):
                transaction.commit()
            with pytest.raises(LeaseLost):
                stalled.append(Noted(key="late", value=True))


def test_a_killed_workers_container_ends_with_it(github, variables, model, issue, docker_operator):
    model.extend([call("run", command="sleep 999")])
    with Service(github, github.as_app() | variables | {"PROOFPATCH_SANDBOX": "docker"}) as service:
        run_id = issue.label("agent:fix") and wait_until(service.bot.runs.find)[0].id
        wait_until(lambda: model.requests)
        [container] = wait_until(lambda: [each for each in containers(run_id) if each["State"] == "running"])
        wait_until(lambda: "sleep 999" in str(docker.from_env().api.top(container)))
        service.process.kill()
    wait_until(lambda: not containers(run_id), seconds=30)


def test_a_stalled_workers_containers_are_reaped_and_nobody_elses(docker_operator):
    runs, backend = Runs(docker_operator), choose_backend(docker_operator)
    stalled, held = (runs.create(Request(repository="acme/app", base="0" * 40)) for _ in range(2))
    foreign = f"not-{held}"

    def sandbox(run_id):
        return Sandbox(backend, Spec(docker_operator.image, run_id))

    with runs.take(held), sandbox(stalled), sandbox(held), sandbox(foreign):
        reap_sandboxes(runs)
        wait_until(lambda: not containers(stalled), seconds=30)
        assert containers(held) and containers(foreign)
