"""Tries each thing that an installation depends on, and says how to mend what does not work."""

import re
import secrets
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from proofpatch_bot.operations.permissions import check_github
from proofpatch_bot.settings import BotSettings
from proofpatch_bot.telemetry import pulse
from proofpatch_runner.environment.detect import detect_recipe
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.store import EMPTY_TREE
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.model import choose
from proofpatch_runner.model.interface import Prompt, ToolSchema
from proofpatch_runner.record import events as e
from proofpatch_runner.record import tables
from proofpatch_runner.record.database import connect
from proofpatch_runner.record.redact import Redactor
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.sandbox.backend import Spec
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.sandbox.session import Sandbox
from proofpatch_runner.settings.loading import SETTINGS_PATHS, parse_settings
from proofpatch_runner.settings.repository import Settings

OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
_MODEL_SECONDS = 30
_PING = Prompt(
    "Call the tool `ping`.", (ToolSchema("ping", "Shows that tools work.", {"type": "object", "properties": {}}),)
)


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "failed", "skipped"]
    detail: str


class NotNeeded(Exception):
    """The installation does not use this part."""


def examine(settings: BotSettings, repository: str | None) -> Iterator[Finding]:
    checks: dict[str, tuple[Callable[[BotSettings], str], str]] = {
        "git": (_git, f"Install git {'.'.join(map(str, OLDEST_GIT))} or later."),
        "sandbox": (_sandbox, "PROOFPATCH_SANDBOX chooses docker or bubblewrap, and PROOFPATCH_IMAGE the image."),
        "model": (_model, "Check PROOFPATCH_MODEL, PROOFPATCH_MODEL_URL and the provider's key."),
        "settings": (_settings, "`proofpatch schema` prints every key."),
        "database": (_database, "Check PROOFPATCH_DATABASE_URL or, without it, that PROOFPATCH_HOME can be written."),
        "storage": (_storage, "Check PROOFPATCH_STORAGE_URL and its credentials, or the room in PROOFPATCH_HOME."),
        "github": (lambda _: _github(settings, repository), "Check PROOFPATCH_GITHUB_URL and the token or App key."),
        "broker": (_broker, "Start it, or correct PROOFPATCH_BROKER_URL, as in redis://localhost:6379/0."),
        "workers": (_workers, "Start `proofpatch worker` with the same database and broker."),
    }
    redactor = Redactor()
    redactor.learn(settings.github_token or "")

    def finding(name: str) -> Finding:
        check, remedy = checks[name]
        try:
            return Finding(name, "ok", redactor.redact(check(settings)))
        except NotNeeded as why:
            return Finding(name, "skipped", str(why))
        except Exception as error:  # each library has errors of its own, and here all of them are the answer
            cause = redactor.redact(str(error).partition("\n\nDebug source")[0].strip())
            return Finding(name, "failed", f"{cause}\n{remedy}")

    with ThreadPoolExecutor(len(checks)) as pool:
        yield from pool.map(finding, checks)


def _git(_: BotSettings) -> str:
    said = subprocess.run(["git", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        raise Blocked(f"{said} is too old.")
    return said


def _sandbox(settings: BotSettings) -> str:
    backend = choose_backend(settings)
    image = detect_recipe(store_for(settings.home, "doctor"), EMPTY_TREE, Settings(), settings.image).image
    backend.identify(image)
    with Sandbox(backend, Spec(image, "doctor", settings.resources)) as sandbox:
        if (done := sandbox.run("true", timeout=60)).exit_code:
            raise Blocked(f"A command failed in {backend.name}: {done.output}")
    return f"{backend.name} runs commands"


def _model(settings: BotSettings) -> str:
    names = dict.fromkeys(choose.model_name(settings, named) for named in (None, settings.cheap_model))
    for name in names:
        with closing(choose.connect(settings, name)) as model:
            if not model.reply(_PING, [e.Briefed(text="Call it now.", model=name)], _MODEL_SECONDS).calls:
                raise Blocked(f"{name} answers, but did not call the tool that it was given. The agent needs tools.")
    return f"{' and '.join(names)}: tool calls work"


def _settings(_: BotSettings) -> str:
    if not (path := next(filter(Path.exists, map(Path, SETTINGS_PATHS)), None)):
        raise NotNeeded(f"This folder has no {SETTINGS_PATHS[0]}, so everything is detected.")
    parse_settings(path.read_bytes(), str(path))
    return f"{path} is valid"


def _database(settings: BotSettings) -> str:
    engine = connect(settings, tables.SCHEMA)
    with engine.begin() as connection:
        connection.execute(tables.runs.delete().filter_by(id=""))
    return f"{engine.url.render_as_string(hide_password=True)} can be written"


def _storage(settings: BotSettings) -> str:
    storage, content = Storage(settings, f"doctor-{secrets.token_hex(4)}"), b"proofpatch doctor"
    if storage.get(storage.put(content)) != content:
        raise Blocked("It gave back other bytes than it was given.")
    storage.clear()
    return f"{settings.storage_url or settings.home / 'storage'} can be written and read"


def _github(settings: BotSettings, repository: str | None) -> str:
    if not (settings.github_token or settings.github_app_id):
        raise NotNeeded("Local commands need no access. For the service, run `proofpatch setup-app`.")
    return check_github(settings, repository)


def _broker(settings: BotSettings) -> str:
    if settings.broker_url.startswith("memory:"):
        raise NotNeeded("`proofpatch serve` has one built in. Several machines need PROOFPATCH_BROKER_URL.")
    from proofpatch_bot.service.broker import reach

    return f"{reach(settings.broker_url)} answers"


def _workers(settings: BotSettings) -> str:
    consumed = pulse.Pulse(connect(settings, pulse.SCHEMA)).consumed()
    if idle := [queue for queue, alive in consumed.items() if not alive]:
        if settings.broker_url.startswith("memory:"):
            raise NotNeeded("`proofpatch serve` is not running. Local commands and the Action do not need it.")
        raise Blocked(f"No worker has taken a {' or '.join(idle)} job in the last {pulse.STALE_SECONDS} seconds.")
    return "jobs are being consumed"
