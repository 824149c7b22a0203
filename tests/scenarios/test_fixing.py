"""From a label to a pull request, or to a comment that says why there is none."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.support import tabsplit
from tests.support.doors import InProcess, Service
from tests.support.model import call
from tests.support.tabsplit import FIX, SOURCE, TESTS


def test_a_label_becomes_a_verified_pull_request(github, repo, issue, model, variables, each_operator):
    model.extend(tabsplit.STEP_BY_STEP)
    with Service(github, github.as_app() | variables | {"PROOFPATCH_SANDBOX": each_operator.sandbox}) as service:
        issue.label("agent:fix")
        service.settle()

    [pull] = repo.pulls
    assert (pull.title, pull.base, pull.draft) == (tabsplit.ACCOUNT["title"], "main", False)
    assert re.fullmatch(r"proofpatch/1-splitting-a-bill-loses-\w{4}", pull.branch)
    assert pull.body.startswith(f"**Verified at {pull.head[:7]}:** 1 test fails before this change")
    assert "\nCloses #1\n" in pull.body
    assert repo.git("diff", "--name-only", "main", pull.head).split() == [SOURCE, TESTS]
    assert [check["conclusion"] for check in pull.checks] == ["success"]
    assert repo.git("log", "-1", "--format=%an", pull.head) == "proofpatch[bot]"
    assert issue.reactions == ["eyes"]
    [status] = issue.replies
    assert "**Verified**" in status and "in #2" in status
    assert github.calls.count("issues/update-comment") <= 4, "at most one edit for each state"

    [record] = repo.records.values()
    assert f"{repo.url}/blob/{record}/trace.md" in pull.body
    assert "python -m unittest" in repo.read(record, "trace.md")
    assert json.loads(repo.read(record, "evidence.json"))["tree"] == repo.git("rev-parse", f"{pull.head}^{{tree}}")
    assert all(token.repositories == ["tabsplit"] for token in github.tokens.values())


def test_a_claim_that_tests_pass_does_not_make_them(bot, model, repo, issue):
    boast = call("finish", summary="All tests pass.")
    model.extend([[tabsplit.ADD_TEST, boast], boast])
    issue.comment("/agent fix")
    bot.settle()

    [pull] = repo.pulls
    assert pull.draft and pull.body.startswith("**Failed at")
    assert [check["conclusion"] for check in pull.checks] == ["failure"]

    model.extend([[tabsplit.MEND, tabsplit.FINISH]])
    failed = pull.head
    pull.comment("/agent retry Use divmod.")
    bot.settle()

    assert repo.pulls == [pull] and not pull.draft and pull.body.startswith("**Verified at")
    assert repo.git("rev-parse", f"{pull.head}^") == failed
    assert "Closes #1" in pull.body
    for remembered in ("Use divmod.", "we paid 99.99", "All tests pass.", "ended as failed"):
        assert remembered in model.heard()[0]


def test_an_unproven_change_is_a_draft_that_no_branch_rule_accepts(bot, model, repo, issue):
    model.extend([[tabsplit.MEND, tabsplit.FINISH], tabsplit.FINISH])
    issue.label("agent:fix")
    bot.settle()

    [pull] = repo.pulls
    assert pull.draft and pull.body.startswith("**Unproven at")
    assert [check["conclusion"] for check in pull.checks] == ["action_required"]


def test_a_concern_is_an_annotation_on_its_lines(bot, model, repo, issue):
    untested = call("edit", path=SOURCE, old="total * percent / 100", new="percent * total / 100")
    model.extend([[untested, *FIX], tabsplit.FINISH])
    issue.label("agent:fix")
    bot.settle()

    [annotation] = repo.pulls[0].checks[0]["annotations"]
    assert (annotation["path"], annotation["start_line"], annotation["end_line"]) == (SOURCE, 5, 5)


def test_no_change_means_no_pull_request(bot, model, repo, issue):
    model.extend([call("finish", summary="I pushed a fix.")])
    issue.label("agent:fix")
    bot.settle()

    assert not repo.pulls and list(repo.branches) == ["main"]
    assert "changed nothing" in issue.replies[-1] and "`/agent retry`" in issue.replies[-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("tset: python -m unittest\n", "Did you mean `test`?"),
        ("setup: echo no such library; exit 3\ntest: python -m unittest\n", "no such library"),
    ],
)
def test_bad_settings_cost_no_model_call(bot, model, repo, issue, settings, message):
    repo.push({".github/proofpatch.yml": settings})
    issue.label("agent:fix")
    bot.settle()

    assert message in issue.replies[-1]
    assert not model.requests and not repo.pulls


def test_a_missing_key_is_named(github, variables, issue, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    bot = InProcess(github, github.as_app() | variables | {"PROOFPATCH_MODEL": "claude", "PROOFPATCH_MODEL_URL": None})
    issue.label("agent:fix")
    bot.settle()

    assert "Set ANTHROPIC_API_KEY" in issue.replies[-1]


def test_a_plain_token_reports_through_a_commit_status(github, variables, model, repo, issue):
    bot = InProcess(github, github.as_user() | variables)
    model.extend([FIX])
    issue.label("agent:fix")
    bot.settle()

    [status] = repo.statuses
    assert (status["context"], status["state"], status["sha"]) == ("proofpatch", "success", repo.pulls[0].head)
    assert len(issue.replies) == 1


def test_what_the_model_writes_stays_text(bot, model, repo, issue):
    summary = "Ask @someone and @org/team. This does not fix #7. ![x](https://example.com/x.png)\n```\n</details>"
    noise = call("run", command="python -c \"print('``` </details> @someone ' * 10000)\"")
    finish = call("finish", summary=summary, title="Fixes #7 for @someone")
    model.extend([[tabsplit.ADD_TEST, tabsplit.MEND, noise, finish]])
    issue.label("agent:fix")
    bot.settle()

    [pull] = repo.pulls
    page = rendered(pull.body)
    assert len(pull.body.encode()) < 60_000 and pull.body.startswith("**Verified")
    assert "<img" not in page and page.count("<details") == page.count("</details>")
    prose = re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    for text in (prose, pull.title, repo.git("log", "-1", "--format=%B", pull.head)):
        assert not re.search(r"@\w|(?i:fix(es)?) #7", text)


def rendered(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown)


def test_the_pull_request_template_is_followed(bot, model, repo, issue):
    repo.push({".github/PULL_REQUEST_TEMPLATE.md": "<!-- Be kind. -->\n## Motivation\n\n- [ ] Changelog updated\n"})
    model.extend([FIX])
    issue.label("agent:fix")
    bot.settle()

    [pull] = repo.pulls
    assert "## Motivation" in model.heard()[0]
    assert pull.body.startswith("**Verified") and "- [ ] Changelog updated" in pull.body

    filled_in = call("finish", summary="## Motivation\n\nCents were lost.\n\n- [x] Changelog updated")
    model.extend([[call("write", path="CHANGELOG.md", content="No cent is lost.\n"), filled_in]])
    pull.comment("/agent retry")
    bot.settle()
    assert pull.body.count("Motivation") == 1


def test_a_repository_without_drafts_gets_an_ordinary_pull_request(bot, model, repo, issue):
    repo.allows_drafts = False
    model.extend([[tabsplit.MEND, tabsplit.FINISH], tabsplit.FINISH])
    issue.label("agent:fix")
    bot.settle()

    assert repo.pulls[0].body.startswith("**Unproven")
