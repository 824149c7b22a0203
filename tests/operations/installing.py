"""`make test-install`: the package as a user gets it, with the newest dependencies, away from the checkout.

PYTHON names another interpreter to try.
"""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import tabsplit
from tests.support.calculator import GOAL, SOLVE, calculator
from tests.support.doors import process_environment, wait_until
from tests.support.servers import free_port

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, exits=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == exits and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout or done.stderr


@pytest.fixture
def install(tmp_path):
    def install(requirement):
        run(
            UV, "venv", "--no-python-downloads", "--python", os.environ.get("PYTHON", sys.executable), tmp_path / "venv"
        )
        run(UV, "pip", "install", "--python", tmp_path / "venv", requirement, cwd=tmp_path)
        return tmp_path / "venv/bin/proofpatch"

    return install


def test_the_wheel_holds_every_file_and_fixes_and_verifies(install, variables, model, repository, tmp_path):
    run(UV, "build", "--out-dir", tmp_path / "dist", ROOT)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    tracked = run("git", "ls-files", "bot", "runner", cwd=ROOT).splitlines()
    assert {path.partition("/")[2] for path in tracked} <= set(zipfile.ZipFile(wheel).namelist())

    proofpatch, repo = install(wheel), repository(calculator())
    here = {"cwd": repo.path, "env": process_environment(variables)}
    model.extend([SOLVE])
    fixed = json.loads(run(proofpatch, "fix", GOAL, "--json", **here))
    verified = json.loads(run(proofpatch, "verify", "--base", "main", "--head", fixed["branch"], "--json", **here))
    assert fixed["verdict"] == verified["verdict"] == "verified"
    run(proofpatch, "show", "--html", tmp_path / "run.html", **here)
    assert "eval" in run(proofpatch, "--help", **here)
    assert "`server` extra" in run(proofpatch, "serve", exits=2, **here)


def test_from_a_git_url_with_the_server_extra_it_serves(install, github, variables, model, repo, issue, tmp_path):
    proofpatch, port, log = install(f"proofpatch[server] @ git+{ROOT.as_uri()}"), free_port(), tmp_path / "log"
    github.webhooks.url = f"http://127.0.0.1:{port}/webhook"
    model.extend([tabsplit.FIX])
    options = {"cwd": tmp_path, "env": process_environment(github.as_app() | variables)}
    with (
        log.open("w") as out,
        subprocess.Popen([proofpatch, "serve", f"--port={port}"], stderr=out, **options) as serve,
    ):
        try:
            wait_until(lambda: "Listening" in log.read_text(), explain=log.read_text)
            issue.label("agent:fix")
            wait_until(lambda: "is verified" in log.read_text(), explain=log.read_text)
        finally:
            serve.terminate()
    assert len(repo.pulls) == 1 and serve.returncode == 0
