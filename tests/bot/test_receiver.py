import hmac
import json
from urllib.parse import urlencode

import pytest
from fastapi.testclient import TestClient

from proofpatch_bot.jobs.deliveries import SCHEMA, Deliveries, deliveries
from proofpatch_bot.service.receiver import PAYLOAD_LIMIT, create_app
from proofpatch_runner.record import tables
from proofpatch_runner.record.database import connect
from proofpatch_runner.settings.operator import Operator
from tests.support import octokit

SECRET = "It's a Secret to Everybody"
EVENTS = "check_run issue_comment issues ping pull_request pull_request_review pull_request_review_comment workflow_run"


@pytest.fixture
def engine(tmp_path):
    return connect(Operator(home=tmp_path, database_url=None), tables.SCHEMA, SCHEMA)


@pytest.fixture
def post(engine):
    client = TestClient(create_app(SECRET, Deliveries(engine), wake=lambda: None, remember=lambda _: None))

    def post(body, event="issue_comment", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
        headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": signature} | headers
        return client.post("/webhook", content=body, headers={name: text for name, text in headers.items() if text})

    return post


def command(text="/agent fix"):
    example = octokit.webhook_examples()["issue_comment"][0]
    return example | {"comment": example["comment"] | {"body": text}}


def test_a_command_is_stored_once(post, engine):
    first, again = post(command()), post(command())

    assert (first.status_code, first.json()["status"], again.json()["status"]) == (202, "queued", "duplicate")
    with Deliveries(engine).take() as delivery:
        assert (delivery.trigger.command, delivery.trigger.sender) == ("fix", "Codertocat")


def test_a_form_is_as_good_as_json(post):
    assert post(urlencode({"payload": json.dumps(command())}).encode()).status_code == 202


def test_each_of_octokits_examples_is_understood(post, engine):
    for event in EVENTS.split():
        for example in octokit.webhook_examples()[event]:
            assert post(example, event).json() == {"status": "ignored"}
            if "label" in example and example["action"] == "labeled":
                assert post(example | {"label": {"name": "Agent:Plan"}}, event).json()["command"] == "plan"
            for part in (
                {"comment", "review"} & example.keys() if example.get("action") in ("created", "submitted") else ()
            ):
                assert post(example | {part: example[part] | {"body": "/agent help"}}, event).status_code == 202


@pytest.mark.parametrize("signature", [None, "sha256=" + "0" * 64, "sha1=abc", "é".encode()])
def test_a_bad_signature_is_refused(post, engine, signature):
    response = post(command(), **{"X-Hub-Signature-256": signature})

    assert response.status_code == 401 and "secret" in response.json()["detail"]
    assert not Deliveries(engine).count_pending()


def test_the_signature_in_githubs_manual_passes(post):
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert post(b"Hello, World!", **{"X-Hub-Signature-256": signature}).json() == {"detail": "The payload is not JSON."}


@pytest.mark.parametrize("body", [b"", b"\xff", b"[]", b"[" * 100_000, command() | {"issue": None}], ids=range(5))
def test_a_malformed_payload_is_refused(post, body):
    assert post(body).status_code == 400


def test_an_oversized_payload_is_refused(post):
    assert post(b" " * (PAYLOAD_LIMIT + 1)).status_code == 413


def test_what_cannot_be_stored_is_not_acknowledged(post, engine):
    deliveries.drop(engine)
    assert post(command()).status_code == 503
