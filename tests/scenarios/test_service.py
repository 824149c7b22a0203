"""`proofpatch serve` and `proofpatch worker` as processes."""

import socket
import subprocess
import threading

import pytest

from tests.support import tabsplit
from tests.support.doors import PROOFPATCH, Process, Service, process_environment, wait_until
from tests.support.tabsplit import ADD_TEST, FINISH, FIX, MEND


@pytest.mark.parametrize(
    ("missing", "advice"), [("WEBHOOK_SECRET", "anybody could send commands"), ("GITHUB_TOKEN", "setup-app")]
)
def test_it_does_not_start_without_its_credentials(github, variables, missing, advice):
    environment = process_environment(github.as_user() | variables | {f"PROOFPATCH_{missing}": ""})
    done = subprocess.run([PROOFPATCH, "serve"], env=environment, capture_output=True, text=True, timeout=60)

    assert done.returncode == 2 and f"PROOFPATCH_{missing}" in done.stderr and advice in done.stderr


def test_a_delivery_that_found_it_down_is_fetched_again(github, variables, issue):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        github.webhooks.url = f"http://127.0.0.1:{port}/webhook"
        issue.comment("/agent help")
        github.webhooks.flush()

    with Service(github, github.as_app() | variables, port=port):
        assert "/agent fix" in wait_until(lambda: issue.replies)[0]


def test_a_delivery_is_kept_while_the_broker_is_down(github, variables, issue):
    variables |= github.as_app()
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        broker = {"PROOFPATCH_BROKER_URL": f"redis://127.0.0.1:{not_listening.getsockname()[1]}"}
        with Service(github, variables | broker):
            issue.comment("/agent help")
            github.webhooks.flush()
            assert github.webhooks.attempts[-1]["status_code"] == 202 and not issue.replies

    with Process(variables, "worker"):
        assert "/agent fix" in wait_until(lambda: issue.replies)[0]


def test_short_work_goes_on_beside_a_run_and_sigterm_hands_the_run_on(github, variables, model, repo, issue):
    variables |= github.as_app()
    go_on = threading.Event()
    model.extend([ADD_TEST, lambda request: go_on.wait(60) and MEND, FINISH])
    with Service(github, variables, "--runs", "1") as service:
        event = issue.label("agent:fix")
        wait_until(lambda: len(model.requests) == 2)
        github.webhooks.deliver(event)
        issue.comment("/agent status")
        wait_until(lambda: len(issue.replies) == 2)
        assert "**Executing**" in issue.replies[1]

        service.process.terminate()
        wait_until(lambda: "Handing work back" in service.log)
        go_on.set()
        assert service.process.wait() == 0 and not repo.pulls

    with Process(variables, "worker"), Process(variables, "worker"):
        wait_until(lambda: "in #2" in issue.replies[0])
    [pull] = repo.pulls
    assert pull.body.startswith("**Verified") and len(model.requests) == 3


def test_two_repositories_are_worked_on_at_once(github, variables, model):
    both = threading.Barrier(2)
    model.extend([lambda request: (both.wait(60), FIX)[1]] * 2)
    repositories = [github.create_repository(f"{owner}/tabsplit", tabsplit.FOLDER) for owner in ("acme", "other")]
    with Service(github, github.as_app() | variables) as service:
        for repository in repositories:
            repository.open_issue(tabsplit.TITLE).label("agent:fix")
        service.settle()

    assert [pull.draft for repository in repositories for pull in repository.pulls] == [False, False]
