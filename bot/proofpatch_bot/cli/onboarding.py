"""`proofpatch init` and `proofpatch setup-app`."""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer


def init(
    repo: Annotated[Path, typer.Option(exists=True, file_okay=False, help="The repository.")] = Path(),
    action: Annotated[
        str | None, typer.Option(help="The Action as OWNER/NAME@COMMIT. By default, where this copy came from.")
    ] = None,
) -> None:
    """Write the workflow and the detected settings into a repository. Files that exist are kept."""
    from proofpatch_bot.onboarding.files import write_files

    for line in write_files(repo, action):
        print(line)


def setup_app(
    url: Annotated[str, typer.Option(help="The public address at which GitHub can reach `proofpatch serve`.")],
    org: Annotated[str | None, typer.Option(help="The organisation that owns the App. By default, you.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the local page. By default, a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Create the GitHub App, with the least permissions, and save its credentials for `proofpatch serve`."""
    from proofpatch_bot.onboarding.manifest import Registration
    from proofpatch_bot.settings import BotSettings

    with Registration(BotSettings.load(), url, org, port) as registration:
        print(f"Open {registration.url} and press Create GitHub App.", flush=True)
        if browser:
            webbrowser.open(registration.url)
        app = registration.wait()
    print(f"The credentials are in {registration.saved_at}.")
    print(f"Install the App at {app.html_url}/installations/new, then run `proofpatch serve`.")
