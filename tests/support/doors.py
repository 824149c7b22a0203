"""Three ways to put proofpatch behind the stand-in GitHub. `settle()` returns once it has nothing left to do."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

from proofpatch_bot.jobs.schedule import count_unfinished
from proofpatch_bot.settings import BotSettings
from proofpatch_bot.teammate.bot import Bot
from proofpatch_bot.teammate.dispatch import dispatch_next
from proofpatch_bot.teammate.working import Shift
from proofpatch_bot.triggers import events
from proofpatch_runner.record.tables import runs

PROOFPATCH = Path(sys.executable).with_name("proofpatch")


def wait_until(condition, seconds=120, explain=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} seconds in vain.\n{explain()}"
        time.sleep(0.05)
    return result


def process_environment(variables):
    """Ours, without the keys and settings of whoever runs the tests, except for the image."""
    personal = re.compile(r"PROOFPATCH_(?!IMAGE)|GITHUB_|.*_API_KEY")
    return {name: value for name, value in os.environ.items() if not personal.match(name)} | variables


def bot_from(variables):
    names = {name.removeprefix("PROOFPATCH_").lower(): value for name, value in variables.items()}
    unset = dict.fromkeys(["model", "model_url", "database_url", "storage_url", "github_token", "github_app_id"])
    return Bot(BotSettings(**unset | {name: names[name] for name in names.keys() & BotSettings.model_fields}))


def _is_idle(bot):
    """Deliveries make runs and runs make deliveries, so look on both sides."""
    return not (bot.deliveries.count_pending() or count_unfinished(bot.runs) or bot.deliveries.count_pending())


class InProcess:
    """The service's code without its receiver and broker: quick, and one step at a time."""

    def __init__(self, github, variables):
        self.bot, self._github, self._seen = bot_from(variables), github, len(github.webhooks.events)

    def receive(self):
        unseen = self._github.webhooks.events[self._seen :]
        self._seen += len(unseen)
        for trigger in filter(None, (events.read(event.name, event.payload) for event in unseen)):
            self.bot.deliveries.add(trigger)

    def dispatch(self):
        """Do the short work alone. A scripted model can call this to have people act in the middle of a run."""
        self.receive()
        while dispatch_next(self.bot):
            self.receive()

    def work(self):
        return Shift(self.bot).work_next()

    def skip_pauses(self):
        self.bot.deliveries.apply(runs.update().values(lease_until=0))

    def settle(self):
        wait_until(self._has_settled)

    def _has_settled(self):
        self.dispatch()
        while self.work():
            self.dispatch()
        return _is_idle(self.bot)


class Process:
    """`proofpatch serve` or `proofpatch worker`, as a process of its own."""

    def __init__(self, variables, *arguments, under=()):
        self.variables, self._command = variables, [*under, PROOFPATCH, *arguments]

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile()
        environment = process_environment(self.variables)
        self.process = subprocess.Popen(self._command, env=environment, stdout=self._log, stderr=subprocess.STDOUT)
        wait_until(
            lambda: self._is_alive() and re.search("Listening on|Working on", self.log), explain=lambda: self.log
        )
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def _is_alive(self):
        assert self.process.poll() is None, self.log
        return True


class Service(Process):
    def __init__(self, github, variables, *options, port=0):
        super().__init__(variables, "serve", "--port", str(port), *options)
        self._github = github

    def __enter__(self):
        super().__enter__()
        self.url = self._github.webhooks.url = re.search(r"Listening on (\S+)", self.log)[1]
        return self

    @cached_property
    def bot(self):
        return bot_from(self.variables)

    def settle(self, seconds=120):
        wait_until(self._has_settled, seconds, lambda: self.log)

    def _has_settled(self):
        webhooks = self._github.webhooks
        sent = len(webhooks.events)
        webhooks.flush()
        return self._is_alive() and _is_idle(self.bot) and len(webhooks.events) == sent


class Workflow:
    """`proofpatch action` once for each event, each time on what could be a new machine."""

    def __init__(self, github, variables):
        self._github, self._variables, self._seen = github, variables, len(github.webhooks.events)
        self.jobs = []

    def settle(self):
        while self._seen < len(self._github.webhooks.events):
            event = self._github.webhooks.events[self._seen]
            self._seen += 1
            by_own_token = event.payload["sender"]["login"] == "github-actions[bot]" and event.name != "workflow_run"
            if not by_own_token and events.read(event.name, event.payload):
                self.run(event)

    def run(self, event, *options):
        with Job(event, self._variables, *options) as job:
            self.jobs.append(job)
        return job


class Job:
    """Leaving it waits for its end. It then has `exit_code`, `log`, `outputs` and `summary`."""

    def __init__(self, event, variables, *options):
        self._scratch = tempfile.TemporaryDirectory()
        self._folder = folder = Path(self._scratch.name)
        (folder / "event").write_text(json.dumps(event.payload))
        (folder / "output").touch()
        (folder / "summary").touch()
        # A new machine has nothing of the repository. Only environments and baselines are kept, to save time.
        cache = Path(variables["PROOFPATCH_HOME"], "cache")
        for store in cache.glob("*/store.git"):
            shutil.rmtree(store)
        (folder / "home").mkdir()
        (folder / "home/cache").symlink_to(cache)
        variables = variables | {
            "PROOFPATCH_HOME": str(folder / "home"),
            "GITHUB_EVENT_NAME": event.name,
            "GITHUB_EVENT_PATH": str(folder / "event"),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        }
        self.process = subprocess.Popen(
            [PROOFPATCH, "action", *options],
            env=process_environment(variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._scratch:
            self.log, self.exit_code = self.process.communicate()[0], self.process.returncode
            self.outputs = dict(line.split("=", 1) for line in (self._folder / "output").read_text().splitlines())
            self.summary = (self._folder / "summary").read_text()
        assert "Traceback" not in self.log, self.log
