"""The stand-in must not agree with our mistakes."""

import pytest

from proofpatch_bot.github.api import RepositoryApi
from proofpatch_bot.github.client import Client, Outage, Refused
from tests.support.github import GitHub


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path) as github:
        github.create_repository("acme/a", {"README.md": "a\n"}).open_issue("An issue")
        yield github


@pytest.fixture
def client(github):
    return Client(github.api_url, github.as_workflow()["PROOFPATCH_GITHUB_TOKEN"])


@pytest.mark.parametrize(
    ("method", "path", "body", "violation"),
    [
        ("POST", "/issues/1/comment", {"body": "x"}, "no such operation"),
        ("POST", "/issues/1/comments", {"text": "x"}, "'body' is a required property"),
        ("POST", "/issues/1/reactions", {"content": "wave"}, "is not one of"),
        ("PATCH", "/pulls/1", {"draft": False}, "unknown field draft"),
    ],
)
def test_a_request_that_github_does_not_describe_is_a_violation(github, client, method, path, body, violation):
    with pytest.raises(Refused):
        client.call(method, f"/repos/acme/a{path}", body)
    assert violation in github.violations.pop()
    github.violations.clear()


def test_a_query_outside_githubs_schema_is_a_violation(github, client):
    with pytest.raises(Refused):
        client.graphql("mutation { makeDraft }")
    assert "makeDraft" in github.violations.pop()


def test_long_lists_are_paged_and_a_deleted_comment_is_posted_again(github, client):
    issue, api = github.repositories["acme/a"].issues[1], RepositoryApi(client, "acme/a")
    for number in range(120):
        issue.comment(f"Comment {number}")
    api.say(1, "status", "First")
    RepositoryApi(client, "acme/a").say(1, "status", "Second")
    assert issue.replies == ["<!-- proofpatch status -->\nSecond"]

    issue.comments.pop()
    api.say(1, "status", "Third")
    assert issue.replies == ["<!-- proofpatch status -->\nThird"]


def test_too_many_writes_are_an_outage_with_a_time(github, client):
    github.faults.writes_per_minute = 1
    api = RepositoryApi(client, "acme/a")
    api.say(1, "status", "First")
    with pytest.raises(Outage) as outage:
        api.say(1, "status", "Second")
    assert outage.value.retry_after > 30
