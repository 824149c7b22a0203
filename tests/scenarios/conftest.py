import pytest

from tests.support import tabsplit
from tests.support.doors import InProcess
from tests.support.github import GitHub
from tests.support.model import ScriptedModel


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path / "github") as github:
        yield github


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def repo(github):
    return github.create_repository("acme/tabsplit", tabsplit.FOLDER)


@pytest.fixture
def issue(repo):
    return repo.open_issue(tabsplit.TITLE, tabsplit.BODY)


@pytest.fixture
def variables(operator, model):
    """proofpatch's environment, less its way into GitHub."""
    return {
        "PROOFPATCH_HOME": str(operator.home),
        "PROOFPATCH_SANDBOX": operator.sandbox,
        "PROOFPATCH_MODEL": "scripted",
        "PROOFPATCH_MODEL_URL": model.url,
    }


@pytest.fixture
def bot(github, variables):
    return InProcess(github, github.as_app() | variables)


@pytest.fixture
def pull(bot, model, repo, issue):
    """Our verified pull request for the issue."""
    model.extend([tabsplit.FIX])
    issue.label("agent:fix")
    bot.settle()
    assert repo.pulls, issue.replies
    return repo.pulls[0]
