"""`make soak`: many runs on PostgreSQL, Redis and two workers, while everything that can fail does."""

import json
import math
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import docker
import sqlalchemy as sql

from proofpatch_bot.jobs.schedule import count_unfinished
from proofpatch_runner.record import events as e
from proofpatch_runner.sandbox.docker import RUN_LABEL
from tests.durability.witness import UNCAPPED, descendants, doubled, next_move, pulls_for, steady_model, still_alive
from tests.support import tabsplit
from tests.support.doors import Process, bot_from, wait_until
from tests.support.github import GitHub
from tests.support.model import Refusal
from tests.support.servers import Bucket, Postgres, Redis, free_port

FAILURE_RATE = 0.1
BACKLOG = 16
STALL_SECONDS = 20


@dataclass(frozen=True)
class Plan:
    runs: int
    kills: int
    restarts: int
    """Of the database, the broker and the receiver, each."""
    seconds: float
    sandboxes: tuple = ("bubblewrap", "bubblewrap")
    bucket: bool = False
    """Otherwise the workers share a folder for storage."""
    apart: bool = False
    """Each worker has a host name of its own, so a dead one's runs wait for their leases to end. It takes root."""


@dataclass
class Findings:
    lost: list = field(default_factory=list)
    doubled: list = field(default_factory=list)
    sandboxes_left: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)


class Machine:
    """A process with a disk of its own, which is started again whenever it is killed."""

    def __init__(self, folder, variables, arguments, apart):
        folder.mkdir()
        self._log, self._arguments, self.orphans = folder.with_suffix(".log"), arguments, set()
        self._variables = variables | {"PROOFPATCH_HOME": str(folder)}
        self._under = ("unshare", "--uts", "sh", "-c", f'hostname {folder.name} && exec "$0" "$@"') if apart else ()

    def __enter__(self):
        self.running = Process(self._variables, *self._arguments, under=self._under).__enter__()
        return self

    def __exit__(self, *_):
        with self._log.open("a") as log:
            log.write(self.running.log)
        self.running.__exit__()

    def kill(self):
        process = self.running.process
        assert process.poll() is None, f"It died by itself.\n{self.running.log[-3000:]}"
        process.send_signal(signal.SIGSTOP)  # so that it starts nothing between our look and its end
        self.orphans |= descendants(process.pid)
        process.kill()
        self.__exit__()
        self.__enter__()


def soak(plan, folder):
    findings, dice, deadline = Findings(), random.Random(0), time.monotonic() + plan.seconds
    with ExitStack() as stack:
        use = stack.enter_context
        github, database, broker = use(GitHub(folder / "github")), use(Postgres()), use(Redis())
        model = use(steady_model(lambda request: _unreliable(request, dice, findings.counts)))
        (folder / "storage").mkdir()
        storage = use(Bucket()).variables if plan.bucket else {"PROOFPATCH_STORAGE_URL": (folder / "storage").as_uri()}
        variables = github.as_app() | UNCAPPED | storage | {"PROOFPATCH_MODEL_URL": model.url}
        variables |= {"PROOFPATCH_DATABASE_URL": database.url, "PROOFPATCH_BROKER_URL": broker.url}
        port = free_port()
        receiver = use(Machine(folder / "receiver", variables, ["serve", f"--port={port}", "--runs=0"], False))
        workers = [
            use(Machine(folder / f"worker{n}", variables | {"PROOFPATCH_SANDBOX": sandbox}, ["worker"], plan.apart))
            for n, sandbox in enumerate(plan.sandboxes)
        ]
        bot = bot_from(variables | {"PROOFPATCH_HOME": str(folder / "witness")})
        github.webhooks.url = f"http://127.0.0.1:{port}/webhook"
        github.faults.writes_per_minute = math.inf
        for after in (False, True):
            github.faults.fail("*", after=after, times=10**9, rate=FAILURE_RATE / 2)

        repositories = [github.create_repository(f"acme/app{n}", tabsplit.FOLDER) for n in range(1 + plan.runs // 50)]
        blows = [*(("kills", workers[n % 2].kill) for n in range(plan.kills))]
        blows += plan.restarts * [
            ("database_restarts", lambda: _restart(database)),
            ("broker_restarts", lambda: _restart(broker)),
            ("receiver_kills", receiver.kill),
        ]
        dice.shuffle(blows)
        issues = _drive(plan, repositories, blows, dice, deadline, findings.counts)

        github.webhooks.flush()
        receiver.kill()  # on starting it asks for missed deliveries, which it otherwise does every five minutes
        while time.monotonic() < deadline and not (all(map(pulls_for, issues)) and _is_idle(bot)):
            time.sleep(0.5)
        _count(findings, issues, bot, github)
        findings.lost += ["time ran out"] * (time.monotonic() > deadline)
        with suppress(AssertionError):
            wait_until(lambda: not _sandboxes(plan, workers, bot), seconds=10)
        findings.sandboxes_left = _sandboxes(plan, workers, bot)
    logs = "".join(path.read_text() for path in folder.glob("worker*.log"))
    findings.counts["resumptions"] = len(re.findall(r"Taken up .* records=(?!1$)", logs, re.MULTILINE))
    findings.counts["seconds"] = round(time.monotonic() - deadline + plan.seconds)
    return findings


def _drive(plan, repositories, blows, dice, deadline, counts):
    """Keeps the workers busy, and deals the blows at the pace of the pull requests, all while runs are under way."""
    issues, dealt, moved = [], 0, time.monotonic()
    while (len(issues) < plan.runs or dealt < len(blows)) and time.monotonic() < deadline:
        done = sum(len(each.pulls) for each in repositories)
        stalled = time.monotonic() > moved + STALL_SECONDS  # issues whose deliveries were missed hold their places
        if len(issues) < plan.runs and (len(issues) - done < BACKLOG or stalled):
            repository, moved = dice.choice(repositories), time.monotonic()
            with repository.github.lock:
                issues.append(repository.open_issue(tabsplit.TITLE, tabsplit.BODY))
                issues[-1].label("agent:fix")
        elif dealt < min(len(blows), len(blows) * done / (0.85 * plan.runs)) or (stalled and len(issues) == plan.runs):
            time.sleep(dice.uniform(0, 1))
            name, blow = blows[dealt]
            blow()
            counts[name] += 1
            dealt += 1
        else:
            time.sleep(0.1)
    return issues


def _restart(server):
    server.stop()
    time.sleep(2)
    server.start()


def _unreliable(request, dice, counts):
    counts["model_calls"] += 1
    if dice.random() >= FAILURE_RATE:
        return next_move(request)
    counts["model_failures"] += 1
    if dice.random() < 0.5:
        raise ConnectionAbortedError("the request was taken, and its reply is lost")
    return Refusal(dice.choice([429, 500, 503]))


def _is_idle(bot):
    with suppress(sql.exc.OperationalError):
        return not (bot.deliveries.count_pending() or count_unfinished(bot.runs))


def _count(findings, issues, bot, github):
    states = [bot.runs.read(run.id) for run in bot.runs.find(limit=None)]
    for issue in issues:
        pulls = pulls_for(issue)
        if not (pulls and not pulls[0].draft and pulls[0].checks and f"#{pulls[0].number}" in "".join(issue.replies)):
            findings.lost.append(f"{issue.url}: {issue.replies}")
        findings.doubled += doubled(issue)
    trees = {
        issue.repository.git("rev-parse", f"{pull.head}^{{tree}}") for issue in issues for pull in pulls_for(issue)
    }
    findings.lost += [f"edits: the trees differ, {trees}"] * (len(trees) > 1)
    findings.doubled += [f"{len(states)} runs"] * (len(states) > len(issues))
    steps = len(tabsplit.STEP_BY_STEP)
    findings.doubled += [f"a reply in run {state.run_id}" for state in states if len(state.all(e.Replied)) > steps]
    findings.counts.update(
        runs=len(states),
        github_calls=len(github.calls),
        github_failures=sum(10**9 - fault.times for fault in github.faults.planned),
        missed_deliveries=sum(not 200 <= attempt["status_code"] < 300 for attempt in github.webhooks.attempts),
    )


def _sandboxes(plan, workers, bot):
    processes = {each for worker in workers for each in worker.orphans | descendants(worker.running.process.pid)}
    left = [f"process {pid}" for pid, _ in still_alive(processes)]
    if "docker" in plan.sandboxes:
        ours = {run.id for run in bot.runs.find(limit=None)}
        containers = docker.from_env().api.containers(all=True, filters={"label": RUN_LABEL})
        left += [f"container {each['Id'][:12]}" for each in containers if each["Labels"][RUN_LABEL] in ours]
    return left


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers and workers end with it
    plan = Plan(200, 50, 5, 1800, ("bubblewrap", "docker"), bucket=True, apart=not os.geteuid())
    folder = Path(tempfile.mkdtemp(prefix="proofpatch-soak-"))
    print(f"{plan}\nThe logs will be in {folder}", flush=True)
    findings = soak(plan, folder)
    print(json.dumps(vars(findings), indent=2))
    return bool(findings.lost or findings.doubled or findings.sandboxes_left)


if __name__ == "__main__":
    sys.exit(main())
