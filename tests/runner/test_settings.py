import pytest

from proofpatch_runner.errors import Blocked
from proofpatch_runner.settings.loading import load_settings, parse_settings
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.settings.repository import Settings

CLEAN = "setup:\n  - pip install .\ntest: pytest\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        b"---\n# note\nsetup: pip install .  \ntest: pytest\nlimits:\nimage:",
    ],
)
def test_a_file_as_people_save_it(content):
    assert parse_settings(content) == Settings(setup=("pip install .",), test="pytest")


@pytest.mark.parametrize("content", [b"", b"\n", b"# nothing yet\n", b"---\n"])
def test_an_empty_file(content):
    assert parse_settings(content) == Settings()


def test_values_stay_as_typed():
    settings = parse_settings(b"test: true\nenv: {VERSION: 3.10, DEBUG: no}\napprove_plan: yes")
    assert (settings.test, settings.env, settings.approve_plan) == ("true", {"VERSION": "3.10", "DEBUG": "no"}, True)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("test: a\nlimits:\n  step: 3", "line 3: `limits.step` is not a setting. Did you mean `steps`?"),
        ("Test: a", "Did you mean `test`?"),
        ("zzz: 1", "The choices are image,"),
        ("limits:\n  cost: lots", "line 2: `limits.cost` is not valid"),
        (
            "setup:\n  - a\n  - echo x: y",
            "line 3: `setup` is not valid: it must be one piece of text; put it in quotes",
        ),
        ("test: a\ntest: b", "line 2: `test` is set twice"),
        ("setup:\n\t- a", "indent with spaces"),
        ("pytest", "`key: value`"),
        ("directory: ../x", "inside the repository"),
        ("paths: {protect: ['a\\']}", "line 1: `paths.protect` is not valid"),
        ("env: {A B: c}", "`env"),
        ("a: &a [*a]", "nested too deeply"),
        ("#" * 70_000, "limit of 64 KiB"),
    ],
)
def test_a_wrong_file_gets_its_line_and_a_suggestion(content, said):
    with pytest.raises(Blocked) as refusal:
        parse_settings(content.encode())
    assert said in str(refusal.value)


def test_either_extension_but_not_both(repository, operator):
    repo = repository({".github/proofpatch.yaml": "test: a"})
    both = repo.commit({".github/proofpatch.yml": "test: b"})
    assert load_settings(repo.store(operator), repo.base).test == "a"
    with pytest.raises(Blocked, match="Delete one"):
        load_settings(repo.store(operator), both)


def test_the_operator_sets_ceilings_by_variable(monkeypatch):
    monkeypatch.setenv("PROOFPATCH_MAX_COMMAND_SECONDS", "7")
    assert Settings().limits.within(Operator.load().max).command_seconds == 7
    monkeypatch.setenv("PROOFPATCH_MAX_COST", "free")
    with pytest.raises(Blocked, match="PROOFPATCH_MAX_COST"):
        Operator.load()
