import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import tabsplit
from tests.support.calculator import ADD_TEST, FINISH, FIX, GOAL, calculator
from tests.support.command import Command
from tests.support.doors import Process, wait_until
from tests.support.servers import free_port


class Disk:
    """A small file system that exists only for the commands that run `under` it."""

    def __init__(self, path, holder):
        self.path, self.under = path, ("nsenter", f"--target={holder.pid}", "--mount")
        self._ballast = Path(f"/proc/{holder.pid}/root{path}/ballast")

    def fill(self):
        with suppress(OSError), self._ballast.open("ab", buffering=0) as file:
            while file.write(bytes(2**20)):
                pass

    def free(self):
        self._ballast.unlink()


@pytest.fixture
def disk(tmp_path):
    (path := tmp_path / "disk").mkdir()
    if os.geteuid():
        pytest.skip("Mounting a file system takes root.")
    script = 'mount -t tmpfs -o size=100m tmpfs "$0" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, path], **pipes) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Disk(path, holder)


@pytest.mark.parametrize("full", ["home", "database", "storage"])
def test_a_local_run_says_that_the_disk_is_full_and_resumes_once_it_is_not(disk, variables, repository, model, full):
    places = {
        "home": {"PROOFPATCH_HOME": str(disk.path), "PROOFPATCH_DATABASE_URL": f"sqlite:///{disk.path.parent}/db"},
        "database": {"PROOFPATCH_DATABASE_URL": f"sqlite:///{disk.path}/db"},
        "storage": {"PROOFPATCH_STORAGE_URL": disk.path.as_uri()},
    }
    proofpatch, repo = Command(variables | places[full], disk.under), repository(calculator())
    model.extend([ADD_TEST, lambda _: disk.fill() or FIX, *([FIX] if full == "database" else []), FINISH])

    failure = proofpatch("fix", GOAL, "--repo", repo.path, "--json", exits=2)
    assert "disk is full" in failure["reason"] and "proofpatch resume" in failure["reason"]
    disk.free()
    assert proofpatch("resume", "--json")["verdict"] == "verified"


def test_the_service_tells_the_issue_when_its_disk_is_full(disk, github, variables, repo, issue, model):
    variables |= {"PROOFPATCH_HOME": str(disk.path), "PROOFPATCH_DATABASE_URL": f"sqlite:///{disk.path.parent}/db"}
    github.webhooks.url = f"http://127.0.0.1:{(port := free_port())}/webhook"
    model.extend([lambda _: disk.fill() or tabsplit.FIX])
    with Process(github.as_app() | variables, "serve", f"--port={port}", under=disk.under) as service:
        issue.label("agent:fix")
        wait_until(
            lambda: "No space left on device" in "".join(issue.replies), 60, lambda: f"{issue.replies}\n{service.log}"
        )
    assert not repo.pulls
