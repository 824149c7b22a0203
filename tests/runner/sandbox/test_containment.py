"""What a command cannot do, whatever the backend."""

import contextlib
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import Spec
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.settings.operator import Resources


def test_it_is_not_root_and_cannot_become_it(sandbox):
    status = dict(line.split(":\t") for line in sandbox.run("cat /proc/self/status", 30).output.splitlines())
    assert "0" not in status["Uid"].split() + status["Gid"].split()
    assert {int(status[f"Cap{kind}"], 16) for kind in ("Eff", "Prm", "Bnd")} == {0}
    assert status["NoNewPrivs"] == "1"


def test_only_folders_of_bounded_size_are_writable(sandbox):
    mounts = sandbox.run("cut -d' ' -f2 /proc/mounts | while read f; do test -d $f -a -w $f && echo $f; done", 30)
    assert set(mounts.output.split()) - {"/dev/mqueue", "/dev/pts"} == {"/sandbox", "/tmp", "/dev/shm"}
    assert sandbox.run("touch /usr/x || touch /etc/x || touch /x || touch /dev/x", 30).exit_code


def test_it_sees_nothing_of_the_host(start, tmp_path, monkeypatch):
    secret = f"dummy-{uuid.uuid4()}"
    monkeypatch.setenv("DUMMY_SECRET", secret)
    (tmp_path / "secret").write_text(secret)
    with start() as sandbox:
        seen = sandbox.run(
            f"env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline {tmp_path}/secret {__file__}", 30
        ).output
    assert "HOME=/sandbox/home" in seen
    assert secret not in seen
    assert seen.count("No such file") >= 2


def test_bubblewrap_lends_a_toolchain_without_its_configuration(operator, tmp_path, monkeypatch):
    for name in ("bin/node", "include/node/node.h", "etc/npmrc", "pip.conf"):
        (path := tmp_path / "node" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"content of {name}\n")
        path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "node/bin"), prepend=":")
    with Sandbox(choose_backend(operator), Spec("", "test")) as sandbox:
        seen = sandbox.run(f"grep -rhs content {tmp_path}/node | sort", 30).output
    assert seen == "content of bin/node\ncontent of include/node/node.h\n"


def test_it_has_only_a_loopback_of_its_own(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "refused" in sandbox.run(f": </dev/tcp/127.0.0.1/{listener.getsockname()[1]}", 30).output
    assert sandbox.run("tail -n +2 /proc/net/route", 30).output == ""


def test_sandboxes_share_no_files(start, sandbox):
    sandbox.run("touch /tmp/mine ~/mine /dev/shm/mine", 30)
    with start() as other:
        assert other.run("ls -A /tmp ~ /dev/shm . | grep -c mine", 30).output == "0\n"


def test_limits_on_memory_disk_and_processes_hold(start):
    with start(resources=Resources(memory_mb=200, disk_mb=20, processes=40)) as sandbox:
        hungry = sandbox.run("""perl -e '$x = "x" x (shift() * 2**20); print "got it"' 400""", 60)
        assert hungry.out_of_memory or "Out of memory" in hungry.output
        assert "got it" not in hungry.output

        for folder in ("/tmp", "."):
            assert "No space left" in sandbox.run(f"head -c 30M /dev/zero >{folder}/big; rm {folder}/big", 60).output
        with pytest.raises(Blocked, match=r"disk of 20 MB is full.*PROOFPATCH_RESOURCES_DISK_MB"):
            sandbox.write("big", bytes(30 * 2**20))
        sandbox.run("rm big", 30)

        forks = sandbox.run("perl -e 'for (1..100) { (fork // last) or sleep 999; $n++ } print $n'", 60)
        assert 20 < int(forks.output) < 40
        assert sandbox.run("echo next", 30).output == "next\n"


WORKER = """
import sys
from proofpatch_runner.sandbox.backend import Spec
from proofpatch_runner.sandbox.backend import Spec
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.settings.operator import Operator

operator = Operator(sandbox=sys.argv[1])
sandbox = Sandbox(choose_backend(operator), Spec(operator.image or "python:3.13", sys.argv[2]))
sandbox.run(f"{sys.argv[3]}; exec -a sleeper-{sys.argv[2]} sleep 999", 999)
"""


def is_running(name):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes().startswith(name.encode()):
                return True
    return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("resistance", ["true", "kill -STOP -1"])
def test_it_does_not_outlive_a_killed_worker(each_operator, resistance):
    run_id = uuid.uuid4().hex
    with subprocess.Popen([sys.executable, "-c", WORKER, each_operator.sandbox, run_id, resistance]) as worker:
        try:
            eventually(lambda: is_running(f"sleeper-{run_id}"))
        finally:
            worker.kill()
    if resistance != "true":
        choose_backend(each_operator).reap(run_id.__eq__)
    eventually(lambda: not is_running(f"sleeper-{run_id}"))
