"""The commands, with and without a run at work."""

import pytest

from tests.support import tabsplit
from tests.support.model import call
from tests.support.tabsplit import FIX, SOURCE

PLAN = call("plan", steps=[{"text": "Hand out the remainder"}])
ASK = call("ask", question="Who pays the spare cent?")


@pytest.mark.parametrize(
    ("comment", "reply"),
    [
        ("/agent fxi", "Did you mean `/agent fix`?"),
        ("/agent status", "no run here yet"),
        ("/agent stop", "Nothing is running"),
        ("/agent approve", "No run is waiting"),
        ("/agent rollback", "nothing to roll back"),
        ("/agent verify", "works on a pull request"),
    ],
)
def test_a_command_with_nothing_to_act_on_says_so(bot, issue, comment, reply):
    command = issue.comment(comment)
    bot.settle()

    [answer] = issue.replies
    assert reply in answer and command.reactions == ["eyes"] and not bot.bot.runs.find()


def test_a_plan_waits_for_a_writers_approval(bot, model, repo, issue):
    model.extend([PLAN])
    issue.label("agent:plan")
    bot.settle()
    assert "Awaiting confirmation" in issue.replies[0]
    assert "Hand out the remainder" in issue.replies[1] and "`/agent approve`" in issue.replies[1]

    issue.comment("/agent approve", by="reader")
    issue.comment("/agent review")
    bot.settle()
    assert len(model.requests) == 1 and "waiting for a person" in issue.replies[-1]

    model.extend([FIX])
    issue.comment("/agent approve")
    bot.settle()
    assert "**Verified**" in issue.replies[0] and "] Hand out the remainder" in issue.replies[0]
    assert not repo.pulls[0].draft


def test_a_rejected_plan_is_redone_or_dropped(bot, model, repo, issue):
    model.extend([PLAN, call("plan", steps=[{"text": "Round up instead"}])])
    issue.comment("/agent plan")
    bot.settle()
    issue.comment("/agent reject Round up.")
    bot.settle()
    assert "Round up." in "".join(model.heard()) and "Round up instead" in issue.replies[-1]

    issue.comment("/agent reject")
    bot.settle()
    assert "Stopped" in issue.replies[0] and len(model.requests) == 2 and not repo.pulls


def test_an_approval_that_arrives_late_covers_nothing_newer(github, bot, model, issue):
    model.extend([PLAN])
    issue.comment("/agent plan")
    issue.comment("/agent approve")
    delayed = github.webhooks.events.pop()
    bot.settle()
    github.webhooks.events.append(delayed)
    bot.settle()

    assert "decides nothing" in issue.replies[-1] and len(model.requests) == 1


def test_free_text_starts_a_run_answers_it_and_steers_it(bot, model, repo, issue):
    def while_it_thinks(request):
        issue.comment("/agent stop using floats")
        issue.comment("/agent status")
        bot.dispatch()
        return call("read", path=SOURCE)

    model.extend([ASK, while_it_thinks, FIX])
    issue.comment("/agent make the shares add up")
    bot.settle()
    assert "make the shares add up" in model.heard(0)[0] and "Who pays the spare cent?" in issue.replies[-1]

    issue.comment("/agent The first people.")
    bot.settle()
    assert "The first people." in "".join(model.heard(1))
    assert "stop using floats" in "".join(model.heard(2))
    assert "Passed on" in issue.replies[2] and "**Planning**" in issue.replies[3]
    assert len(repo.pulls) == 1 and len(bot.bot.runs.find(limit=None)) == 1


def test_a_stopped_run_pushes_nothing_and_retry_has_its_edits(bot, model, repo, issue):
    def stopped_meanwhile(request):
        issue.comment("/agent stop")
        bot.dispatch()
        return call("read", path=SOURCE)

    model.extend([tabsplit.ADD_TEST, stopped_meanwhile])
    issue.label("agent:fix")
    bot.settle()
    assert "maintainer stopped the run" in issue.replies[-1] and list(repo.branches) == ["main"]

    moved = repo.push({"README.md": "Splits bills.\n"})
    model.extend([[tabsplit.MEND, tabsplit.FINISH]])
    issue.comment("/agent retry")
    bot.settle()
    [pull] = repo.pulls
    assert pull.body.startswith("**Verified") and repo.git("rev-parse", f"{pull.head}^") == moved


def test_retry_is_no_way_around_an_approval(bot, model, repo, issue):
    settings = repo.read("main", ".github/proofpatch.yml")
    repo.push({".github/proofpatch.yml": f"{settings}paths:\n  approve: tabsplit/\n"})
    model.extend([PLAN, PLAN, FIX, tabsplit.FINISH])
    for comment in ("plan", "stop", "retry"):
        issue.comment(f"/agent {comment}")
        bot.settle()
    assert "The plan needs approval" in issue.replies[-1]

    for comment in ("approve", "reject", "retry"):
        issue.comment(f"/agent {comment}")
        bot.settle()
    assert "The diff needs approval" in issue.replies[-1] and not repo.pulls


def test_rollback_undoes_the_latest_run_with_a_new_commit(bot, model, repo, pull):
    first = pull.head
    model.extend([[call("edit", path="README.md", old="cents", new="whole cents"), tabsplit.FINISH]])
    pull.comment("/agent say whole cents in the README")
    bot.settle()
    theirs = repo.push({"NOTES.md": "Mine\n"}, branch=pull.branch)
    bot.settle()

    pull.comment("/agent rollback 99")
    pull.comment("/agent rollback")
    bot.settle()
    assert "no such checkpoint" in pull.replies[-2]
    assert repo.git("diff", "--name-only", first, pull.head) == "NOTES.md"
    assert repo.git("rev-parse", f"{pull.head}^") == theirs
    assert pull.body.startswith(f"**Verified at {pull.head[:7]}") and len(model.requests) == 2
    assert "was rolled back" in pull.body


@pytest.mark.parametrize("command", ["explain", "review"])
def test_questions_about_a_pull_request_change_nothing(bot, model, repo, command):
    head = repo.push({"README.md": "Splits bills fairly.\n"}, branch="wording")
    pull = repo.open_pull("Reword the README", "wording")
    model.extend([call("finish", summary="README.md:1 promises fairness.")])
    pull.comment(f"/agent {command} the tone")
    bot.settle()

    assert "+Splits bills fairly." in model.heard()[0] and "the tone" in model.heard()[0]
    assert "promises fairness" in pull.replies[-1]
    assert pull.head == head and not pull.checks


def test_verify_judges_a_fork_without_a_model(bot, model, repo):
    fork = repo.fork("stranger")
    fork.push({SOURCE: repo.read("main", SOURCE).replace("people < 1", "people < 0")})
    pull = repo.open_pull("Allow nobody", "main", source=fork, by="stranger")
    pull.label("agent:verify")
    bot.settle()
    assert f"**Failed at {pull.head[:7]}" in pull.replies[-1]
    assert [check["conclusion"] for check in pull.checks] == ["failure"]

    comments = len(pull.comments)
    fork.push({SOURCE: repo.read("main", SOURCE).replace("Who pays", "Who owes")}, by="stranger")
    bot.settle()
    [check] = pull.checks
    assert check["conclusion"] == "action_required" and len(pull.comments) == comments

    repo.emit("check_run", "rerequested", "maintainer", check_run=check)
    bot.settle()
    assert len(pull.checks) == 2 and not model.requests
