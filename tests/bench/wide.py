"""Large inputs through the terminal, each beside the same at a tenth of the size."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.bench.rows import Row
from tests.support.calculator import ADD_TEST, FINISH, FIX, GOAL, calculator
from tests.support.model import ScriptedModel, call
from tests.support.repositories import Repository

STEPS = {
    "a command": call("run", command="true"),
    "a search": call("search", pattern=r"def mean\b"),
    "finding a symbol": call("symbols", name="mean"),
    "an edit": FIX,
}


def measure(folder):
    _fix(folder, Repository(folder / "first", calculator()), [FINISH])  # what an installation does only once
    small, large = (_repository(folder, count) for count in (5000, 50_000))
    for what, seconds in large.items():
        yield Row(f"50,000 files: {what}", seconds, "s", small[what], "5,000 files")
    small, large = (_log(folder, megabytes) for megabytes in (10, 100))
    yield Row("A command that prints 100 MB", large, "s", small, "10 MB")


def _repository(folder, count):
    files = {f"lib/{n // 100}/module_{n}.py": f"def function_{n}():\n    return {n}\n" * 20 for n in range(count)}
    repo = Repository(folder / f"files-{count}", calculator() | files)
    cold = _fix(folder, repo, [FINISH])
    warm = _fix(folder, repo, [ADD_TEST, *STEPS.values(), FINISH])
    times = {"start to first request, first run": cold[0], "start to first request": warm[0]}
    return times | dict(zip(STEPS, warm[2:], strict=False)) | {"finish to branch and report": warm[-1]}


def _log(folder, megabytes):
    repo = Repository(folder / f"log-{megabytes}", calculator())
    flood = call("run", command=f"seq -f 'line %.0f of a long log that says nothing' 1e9 | head -c {megabytes}M")
    return _fix(folder, repo, [STEPS["a command"], flood, FINISH])[2]


def _fix(folder, repo, replies):
    """The seconds before each request, and from the last one to the end."""
    moments = []

    def timed(reply):
        return lambda _: moments.append(time.monotonic()) or reply

    with ScriptedModel(map(timed, replies)) as model:
        command = [Path(sys.executable).with_name("proofpatch"), "fix", GOAL, "--model-url", model.url, "--json"]
        env = os.environ | {"PROOFPATCH_HOME": str(folder / "home"), "PROOFPATCH_SANDBOX": "docker"}
        started = time.monotonic()
        result = json.loads(subprocess.run(command, cwd=repo.path, env=env, capture_output=True).stdout)
    assert result["verdict"] == ("verified" if FIX in replies else "failed"), result
    return [later - earlier for earlier, later in zip([started, *moments], [*moments, time.monotonic()], strict=True)]
