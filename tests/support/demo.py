"""`make demo`: a labelled issue goes through the real receiver, worker and sandbox, and comes out as a pull request."""

import os
import sys
import tempfile
from pathlib import Path

from tests.support import tabsplit
from tests.support.doors import Service
from tests.support.github import GitHub
from tests.support.model import ScriptedModel

OWN_CHOICES = (
    "PROOFPATCH_MODEL",
    "PROOFPATCH_MODEL_URL",
    "PROOFPATCH_SANDBOX",
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
)


def main():
    chosen = {name: os.environ[name] for name in OWN_CHOICES if os.environ.get(name)}
    with (
        tempfile.TemporaryDirectory() as scratch,
        GitHub(Path(scratch, "github")) as github,
        ScriptedModel(tabsplit.STEP_BY_STEP) as recording,
    ):
        if model := chosen.get("PROOFPATCH_MODEL"):
            say(f"The model is {model}. GitHub is a local stand-in.")
        else:
            say("PROOFPATCH_MODEL is not set, so this replays recorded model replies. GitHub is a local stand-in.")
            chosen |= {"PROOFPATCH_MODEL": "recorded", "PROOFPATCH_MODEL_URL": recording.url}
        repository = github.create_repository("acme/tabsplit", tabsplit.FOLDER)
        with Service(github, github.as_app() | chosen | {"PROOFPATCH_HOME": f"{scratch}/home"}) as service:
            issue = repository.open_issue(tabsplit.TITLE, tabsplit.BODY)
            say(f"Issue #{issue.number}: {issue.title}\n  {issue.body}")
            say("A maintainer adds the label agent:fix. The worker runs the agent, then the checks, in a sandbox...")
            issue.label("agent:fix")
            service.settle(seconds=3600)
        return show(repository, issue)


def show(repository, issue):
    if not repository.pulls:
        say(f"There is no pull request. proofpatch answered on the issue:\n\n{issue.replies[-1]}")
        return 1
    pull = repository.pulls[0]
    say(f"Pull request #{pull.number} ({'draft' if pull.draft else 'ready for review'}), from {pull.branch}")
    say(f"# {pull.title}\n\n{pull.body}")
    return int(pull.draft)


def say(text):
    print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    sys.exit(main())
