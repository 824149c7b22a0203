"""One harness on one workload, with only loopback, an empty environment and a dummy key. Prints a line of JSON.

python -m tests.bench.trial PEERS HARNESS WORKLOAD
"""

import contextlib
import itertools
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
from tokenizers import Tokenizer

from tests.bench import tokens, workloads
from tests.bench.harnesses import HARNESSES, Proofpatch, engine
from tests.support.model import ScriptedModel

TIMEOUT_SECONDS = 600
THOUGHT = "I will take the next step."
SETTINGS = {
    "setup": ["pip install pytest", "ln -s $VIRTUAL_ENV .venv"],
    "test": workloads.PYTEST,
    "limits": {"repairs": 0},
}


def isolated(peers, name, workload):
    """Lay out the repository, then measure in new network and process namespaces."""
    folder = peers / "trial"
    shutil.rmtree(folder, ignore_errors=True)
    _lay_out(peers, folder, workloads.build(workload, peers / "repo").bugs)
    if isinstance(harness := HARNESSES[name](peers, folder), Proofpatch):
        with ScriptedModel([harness.finish("")]) as model:  # fills the caches, which takes the network
            command, env = harness.launch(model.url.removesuffix("/v1"), workloads.TASK)
            subprocess.run(command, cwd=harness.repo, env=os.environ | env, capture_output=True)
    namespaces = [
        "unshare",
        *(["--map-root-user"] if os.geteuid() else []),
        "--net",
        "--pid",
        "--mount-proc",
        "--kill-child",
    ]
    command = [*namespaces, sys.executable, "-m", __spec__.name, str(peers), name, workload]
    return json.loads(subprocess.check_output(command, env=engine() | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}))


def _lay_out(peers, folder, bugs):
    repo = shutil.copytree(peers / "repo", folder / "repo")
    source = repo / workloads.MORE
    for bug in bugs:
        source.write_text(source.read_text().replace(bug.good, bug.bad))
    (repo / ".github").mkdir(exist_ok=True)
    (repo / ".github/proofpatch.yml").write_text(json.dumps(SETTINGS))
    (repo / ".gitignore").write_text(".venv\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for arguments in (["init", "-b", "main"], ["add", "."], [*identity, "commit", "-m", "Import"]):
        subprocess.run(["git", *arguments], cwd=repo, check=True, capture_output=True)
    (repo / ".venv").symlink_to(peers / "tools")
    (folder / "home").mkdir()


def _measure(peers, name, workload_name):
    assert os.getpid() == 1 and [name for _, name in socket.if_nameindex()] == ["lo"], "not isolated"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    harness, workload = HARNESSES[name](peers, peers / "trial"), workloads.build(workload_name, peers / "repo")
    script = iter([getattr(harness, step.kind)(**step.args) for step in workload.steps])
    turns, arrivals = [], []

    def reply(request):
        if not request.get("tools"):
            return "A side request, such as for a title."
        arrivals.append(time.monotonic())
        turns.append(request)
        return [THOUGHT, next(script, "The script is over.")]

    with ScriptedModel([reply] * 1000) as model:
        command, env = harness.launch(model.url.removesuffix("/v1"), workloads.TASK)
        started = time.monotonic()
        peak = _supervise(command, env, harness.folder)
        harness.clean_up()
    (harness.folder / "last-request.json").write_text(json.dumps(turns[-1:], indent=1))
    assert len(turns) == len(workload.steps), f"{len(turns)} turns: {(harness.folder / 'stderr').read_text()[-2000:]}"
    assert not any(bug.bad in harness.result(workloads.MORE) for bug in workload.bugs), "a planted bug is left"
    heard = [_results(turn) for turn in turns[1:]]
    steps = list(zip(workload.steps, heard, strict=False))
    assert not [step for step, text in steps if step.expect not in text], "a step did not really run"
    gaps = [1000 * (later - earlier) for earlier, later in itertools.pairwise(arrivals)]
    return {
        "first_request_s": arrivals[0] - started,
        "step_ms": statistics.median(gaps[:30]),
        "step_10_ms": statistics.median(gaps[5:15]),
        "last_steps_ms": statistics.median(gaps[-10:]),
        "peak_mb": peak / 2**20,
        "hidden": workloads.hidden(steps, harness.repo) if isinstance(harness, Proofpatch) else None,
        **tokens.measure(turns, Tokenizer.from_file(str(peers / "gpt2.json"))),
    }


def _supervise(command, env, folder):
    """Run to the end, and return the peak of the memory that all the harness's processes hold."""
    env = {"PATH": os.defpath, "LANG": "C.UTF-8", "SHELL": "/bin/bash", "HOME": str(folder / "home")} | env
    deadline, peak = time.monotonic() + TIMEOUT_SECONDS, 0
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as errors:
        process = subprocess.Popen(
            command, cwd=folder / "repo", env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
        )
        while process.poll() is None and time.monotonic() < deadline:
            peak = max(peak, sum(map(_resident, psutil.pids()[1:])))
            time.sleep(0.05)
    return peak


def _resident(pid):
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        # A fork that has not yet started its program would count its parent's memory twice.
        if process.cmdline() != psutil.Process(process.ppid()).cmdline():
            return process.memory_info().rss
    return 0


def _results(request):
    messages = tokens.conversation(request)
    last_call = max((n for n, message in enumerate(messages) if message.get("role") == "assistant"), default=0)
    return "".join(tokens.texts(messages[last_call + 1 :]))


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]), *sys.argv[2:])))
