"""What only a Docker engine offers."""

import socket
import uuid

import docker
import pytest

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import Spec
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.sandbox.docker import RUN_LABEL
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.settings.operator import Resources
from proofpatch_runner.settings.repository import Service


@pytest.fixture
def run_id():
    return uuid.uuid4().hex


@pytest.fixture
def image(docker_operator):
    return docker_operator.image or "python:3.13"


@pytest.fixture
def open_sandbox(docker_operator, image, run_id):
    return lambda **options: Sandbox(choose_backend(docker_operator), Spec(image, run_id, **options))


def containers(run_id):
    return docker.from_env().api.containers(filters={"label": f"{RUN_LABEL}={run_id}"})


def test_more_processors_than_the_engine_has_means_all_of_them(open_sandbox, run_id):
    api = docker.from_env().api
    with open_sandbox(resources=Resources(cpus=4096)):
        [container] = containers(run_id)
        assert api.inspect_container(container)["HostConfig"]["NanoCpus"] == api.info()["NCPU"] * 10**9
    assert containers(run_id) == []


def test_an_unknown_runtime_is_never_replaced_by_the_default(open_sandbox):
    with pytest.raises(Blocked, match="no-such-runtime"):
        open_sandbox(runtime="no-such-runtime")


def test_a_service_answers_its_own_sandbox_only(open_sandbox, image, run_id):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    server = f"$s = IO::Socket::INET->new(LocalPort => {port}, Listen => 9); $s->accept->print($ENV{{WORD}}) while 1"
    service = Service(image=image, port=port, env={"WORD": "pong"}, command=f"perl -MIO::Socket -e '{server}'")
    ask = f"cat </dev/tcp/127.0.0.1/{port}"
    with open_sandbox(services={"echo": service}) as sandbox, open_sandbox() as other:
        sandbox.await_services()
        assert [sandbox.run(ask, 30).output for _ in range(2)] == ["pong", "pong"]
        assert "refused" in other.run(ask, 30).output
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))
    assert containers(run_id) == []


def test_bubblewrap_refuses_what_it_cannot_give(operator):
    for options in ({"runtime": "runsc"}, {"services": {"cache": Service(image="redis", port=6379)}}):
        with pytest.raises(Blocked, match="a Docker engine"):
            Sandbox(choose_backend(operator), Spec("", "test", **options))


def test_the_reaper_takes_only_what_is_over(docker_operator, open_sandbox, image, run_id):
    reap = choose_backend(docker_operator).reap
    with open_sandbox(services={"idle": Service(image=image, port=1, command="sleep 999")}) as sandbox:
        reap(lambda _: False)
        assert len(containers(run_id)) == 2
        assert sandbox.run("true", 30).exit_code == 0
        assert reap(run_id.__eq__) >= 2
        assert containers(run_id) == []


def test_the_reaper_takes_a_service_whose_sandbox_is_gone(docker_operator, open_sandbox, image, run_id):
    with open_sandbox(services={"idle": Service(image=image, port=1, command="sleep 999")}):
        [sandbox] = [container for container in containers(run_id) if container["Command"].startswith("bash")]
        docker.from_env().api.remove_container(sandbox, force=True)
        choose_backend(docker_operator).reap(lambda _: False)
        assert containers(run_id) == []
