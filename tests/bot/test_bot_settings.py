import pytest

from proofpatch_bot.github.client import AppKey
from proofpatch_bot.settings import BotSettings
from proofpatch_runner.errors import Blocked
from tests.support.github.access import app_private_key


@pytest.mark.parametrize(
    ("typed", "api", "web"),
    [
        ("https://api.github.com/", "https://api.github.com", "https://github.com"),
        ("github.com", "https://api.github.com", "https://github.com"),
        ("https://git.example.com", "https://git.example.com/api/v3", "https://git.example.com"),
        ("https://git.example.com/api/v3/", "https://git.example.com/api/v3", "https://git.example.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("http://127.0.0.1:9000", "http://127.0.0.1:9000", "http://127.0.0.1:9000"),
    ],
)
def test_github_is_named_by_either_address(typed, api, web):
    settings = BotSettings(github_url=typed)
    assert (settings.github_url, settings.github_web_url) == (api, web)


def test_a_private_key_may_be_on_one_line():
    assert AppKey.parse("1", app_private_key().replace("\n", "\\n")).private_key == app_private_key()


def test_a_wrong_private_key_is_named():
    with pytest.raises(Blocked, match="PROOFPATCH_GITHUB_APP_PRIVATE_KEY"):
        AppKey.parse("1", "app.pem")
