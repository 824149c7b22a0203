"""One installation of proofpatch, and its way into a repository."""

from functools import cached_property

from proofpatch_bot.github.api import RepositoryApi
from proofpatch_bot.github.client import AppKey, Client, Installation
from proofpatch_bot.github.models import Repository
from proofpatch_bot.github.remote import Remote
from proofpatch_bot.jobs import deliveries
from proofpatch_bot.settings import BotSettings
from proofpatch_bot.telemetry import pulls, pulse
from proofpatch_bot.triggers.events import Trigger
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.store import Store
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record import tables
from proofpatch_runner.record.database import connect
from proofpatch_runner.record.runs import Runs


class Bot:
    def __init__(self, settings: BotSettings) -> None:
        self.settings = settings
        self.client = Client(settings.github_url, credential(settings))
        engine = connect(
            settings, tables.SCHEMA, deliveries.SCHEMA, pulls.SCHEMA, pulse.SCHEMA, survive_power_loss=True
        )
        self.runs, self.deliveries = Runs(settings, engine), deliveries.Deliveries(engine)
        self.pulse = pulse.Pulse(engine)
        self.runs.redactor.learn(settings.github_token or "", settings.webhook_secret or "")

    def visit(self, trigger: Trigger) -> "Visit":
        client = self.client
        if client.is_app:
            client = Installation(client, trigger.installation, trigger.repository)
        return Visit(self, RepositoryApi(client, trigger.repository))


class Visit:
    """The bot at work in one repository. GitHub is asked afresh on each visit: a default branch can change."""

    def __init__(self, bot: Bot, api: RepositoryApi) -> None:
        self.bot, self.api, self.runs, self.settings = bot, api, bot.runs, bot.settings

    @cached_property
    def repository(self) -> Repository:
        return self.api.repository()

    @cached_property
    def store(self) -> Store:
        return store_for(self.settings.home, self.api.name)

    @cached_property
    def remote(self) -> Remote:
        return Remote(self.api.client, self.repository.clone_url, self.store)


def credential(settings: BotSettings) -> str | AppKey:
    if settings.github_app_id:
        return AppKey.parse(settings.github_app_id, _private_key(settings))
    if settings.github_token:
        return settings.github_token
    raise Blocked(
        "proofpatch has no way into GitHub. Run `proofpatch setup-app` to make an App, or set PROOFPATCH_GITHUB_TOKEN."
    )


def _private_key(settings: BotSettings) -> str:
    if not (path := settings.github_app_private_key_file):
        return settings.github_app_private_key or ""
    try:
        return path.expanduser().read_text()
    except OSError as error:
        raise Blocked(f"PROOFPATCH_GITHUB_APP_PRIVATE_KEY_FILE: {path}: {error.strerror}.") from None
