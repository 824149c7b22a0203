from tests.scenarios.conftest import bot, github, issue, model, pull, repo, variables  # noqa: F401
from tests.support.command import proofpatch  # noqa: F401
