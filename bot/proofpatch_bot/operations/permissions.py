"""Whether GitHub lets this installation do all that it will try."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from proofpatch_bot.github.client import Client, Refused
from proofpatch_bot.settings import BotSettings
from proofpatch_bot.teammate.bot import credential
from proofpatch_runner.errors import Blocked


def check_github(settings: BotSettings, repository: str | None) -> str:
    """Only reads. Raises Blocked with what to change, or the client's own errors."""
    client = Client(settings.github_url, credential(settings))
    return _check_app(client, repository) if client.is_app else _check_token(client, repository)


def _check_app(client: Client, repository: str | None) -> str:
    app = client.call("GET", "/app")
    if lacking := _lacking(app):
        raise Blocked(f"The App {app['slug']} lacks {lacking}. Add them in its settings, under Permissions & events.")
    if not repository:
        if app.get("installations_count") == 0:
            raise Blocked(f"The App is installed nowhere. Install it at {app['html_url']}/installations/new.")
        return f"the App {app['slug']} has the permissions and events that it needs"
    try:
        installation = client.call("GET", f"/repos/{repository}/installation")
    except Refused as refusal:
        raise Blocked(
            f"The App is not installed on {repository}. See {app['html_url']}/installations/new."
        ) from refusal
    if installation["suspended_at"]:
        raise Blocked(f"The installation is suspended. Its owner can end that at {installation['html_url']}.")
    if lacking := _lacking(installation):
        raise Blocked(f"The installation has not been granted {lacking}. Accept them at {installation['html_url']}.")
    return f"the App {app['slug']} has all that it needs in {repository}"


def _lacking(granted: Mapping[str, Any]) -> str:
    needed = json.loads(files("proofpatch_bot.onboarding").joinpath("app-manifest.json").read_text())
    levels = needed["default_permissions"].items()
    permissions = [
        f"{name}: {level}" for name, level in levels if granted["permissions"].get(name) not in (level, "write")
    ]
    events = [f"the event {event}" for event in needed["default_events"] if event not in granted["events"]]
    return ", ".join(permissions + events)


def _check_token(client: Client, repository: str | None) -> str:
    if not repository:
        return f"the token is {client.call('GET', '/user')['login']}'s. Give --repo owner/name to check its access"
    if not client.call("GET", f"/repos/{repository}").get("permissions", {}).get("push"):
        raise Blocked(f"The token's owner may not push to {repository}. Give them the Write role.")
    return (
        f"the token's owner may push to {repository}. GitHub does not list a token's own permissions: "
        "it needs to write contents, issues, pull requests and commit statuses"
    )
