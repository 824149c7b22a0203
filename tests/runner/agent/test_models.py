"""The three wire formats, and models that misbehave."""

import itertools
import json

import pytest

from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import blob_id
from proofpatch_runner.model.choose import model_name
from proofpatch_runner.record import events as e
from proofpatch_runner.record.request import Image
from proofpatch_runner.settings.operator import Operator
from tests.support.calculator import ADD_TEST, BREAK, FINISH, FIX, GOAL, MEND, SOLVE
from tests.support.model import Call, Refusal, call

READ = call("read", path="calc.py")
TOO_LONG = Refusal(400, "This model's maximum context length is 8192 tokens", "context_length_exceeded")


@pytest.fixture
def hosted(scene, model, monkeypatch):
    for provider, url in (("ANTHROPIC", model.url.removesuffix("/v1")), ("OPENAI", model.url)):
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy-key-1234")
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
    return lambda name: scene(operator_settings={"model": name, "model_url": model.url if name == "local" else None})


def without_cache_marks(value):
    if isinstance(value, dict):
        return {key: without_cache_marks(item) for key, item in value.items() if "cache" not in key}
    return [without_cache_marks(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-5", "openai:gpt-6.1-sol", "local"])
def test_each_format_carries_a_run_with_a_history_that_only_grows(hosted, model, name):
    run = hosted(name).play(["Looking.", READ], [ADD_TEST, call("ask", question="Exact?")])
    run.tell("Yes.").play(Call("edit", '{"path": "calc.py", "old": "//'), [FIX, FINISH])
    assert run.state.status == "verified"
    assert (run.state.usage.cost is None) == (name == "local")
    assert "Not run" in run.results[3]
    requests = without_cache_marks(model.requests)
    histories = [request.pop("messages", None) or request.pop("input") for request in requests]
    assert all(request == requests[0] for request in requests)
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(histories))


def test_anthropic_gets_cache_marks_and_its_signed_thinking_back(hosted, model):
    run = hosted("claude-sonnet-5-5").play(READ, SOLVE)
    assert "cache_control" in json.dumps(model.requests[0])
    assert model.requests[1]["messages"][1]["content"][0]["signature"] == "signed-1"
    assert "50% of input cached" in run.report


def test_two_runs_share_their_instructions_and_tools(scene, model):
    scene().play(FINISH)
    scene("instructions: Be brief.", {"other.py": ""}, goal="Something else").play(FINISH)
    first, second = model.requests
    assert (first["tools"], first["messages"][0]) == (second["tools"], second["messages"][0])


def test_broken_arguments_never_return_to_the_provider(scene, model):
    scene().play(Call("write", '{"path": "a.py", "content": "x ='), FINISH)
    assert json.loads(model.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"]) == {}


def test_passing_faults_are_ridden_out(scene):
    assert scene().play(Refusal(529), Refusal(500), SOLVE).state.status == "verified"


def test_an_endless_rate_limit_ends_the_run_and_keeps_the_diff(scene):
    run = scene().play(FIX, Refusal(429, headers={"retry-after-ms": 10}), Refusal(429, headers={"retry-after": 86400}))
    assert run.state.status == "stopped"
    assert "failed 2 times" in run.report
    assert run.published.keys() == {"calc.py"}


def test_a_reply_that_cannot_be_read_is_asked_for_again_a_few_times(scene, model):
    run = scene().play(Refusal(200), [ADD_TEST, FIX], *[Refusal(200)] * 9)
    assert (run.state.status, run.state.verdict, len(model.requests)) == ("stopped", "verified", 5)


def test_a_refused_key_is_named_and_not_tried_again(scene, model):
    run = scene().play(Refusal(401), SOLVE)
    assert (run.state.status, len(model.requests)) == ("blocked", 1)
    assert "refused the key" in run.report


def test_a_context_error_is_retried_only_with_a_smaller_request(scene, model):
    run = scene().play(READ, *[TOO_LONG] * 9)
    sizes = [len(json.dumps(request)) for request in model.requests[1:]]
    assert len(sizes) == 2
    assert sizes[1] < sizes[0]
    assert "does not fit" in run.report


def test_near_the_limit_the_conversation_starts_afresh_from_the_state(scene, model):
    plan = call("plan", steps=["Mend mean"], assumptions=["floats are fine"])
    noise = call("run", command="seq 2500; echo 'Error: it still fails'; exit 1")
    run = scene(operator_settings={"context_tokens": 6000}, instructions=("Keep the name `mean`, please!",))
    run.play([plan, ADD_TEST, noise], [FIX, FINISH])
    _, restart = model.requests[1]["messages"]
    for expected in (GOAL, "Keep the name `mean`, please!", "[ ] Mend mean", "floats are fine", "it still fails"):
        assert expected in restart["content"]
    assert "Files changed:\ntest_calc.py" in restart["content"]
    assert run.state.status == "verified"


def test_the_stronger_model_takes_over_after_a_failed_verification(scene, model):
    run = scene(operator_settings={"model": "strong", "cheap_model": "cheap"}).play([BREAK, *SOLVE], [MEND, FINISH])
    assert [request["model"] for request in model.requests] == ["cheap", "strong"]
    assert "test_add" in run.state.latest(e.Briefed).text
    assert run.state.status == "verified"


def test_images_go_to_a_model_until_it_refuses_them(scene, model):
    run = scene(images=(Image(media_type="image/png", key=blob_id(b"png")),))
    run.storage.put(b"png")
    run.play(Refusal(400, "images are not supported"), SOLVE)
    assert ["data:image/png" in json.dumps(request) for request in model.requests] == [True, False]
    assert run.state.status == "verified"


def test_the_model_follows_the_key_that_is_set(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    operator = Operator(model=None, model_url=None)
    with pytest.raises(Blocked, match="no model key"):
        model_name(operator)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert model_name(operator).startswith("openai:")
    assert model_name(operator, "openai/gpt-4.1") == "openai:gpt-4.1"
