"""`proofpatch action`, with nothing but refs/proofpatch/ between one job and the next."""

import json
import re
import signal
import threading

import pytest

from tests.support import tabsplit
from tests.support.doors import Job, Service, Workflow, wait_until
from tests.support.github import GitHub
from tests.support.model import ScriptedModel, call
from tests.support.tabsplit import ADD_TEST, FINISH, FIX, MEND, SOURCE, add_test


@pytest.fixture
def workflow(github, variables):
    return Workflow(github, github.as_workflow() | variables)


def the_whole_story(github, model, door):
    """Label, question, answer, plan approval, pull request, review, red CI and retry."""
    repo = github.create_repository("acme/tabsplit", tabsplit.FOLDER)
    repo.push({".github/proofpatch.yml": "setup: touch ~/ready\ntest: test -e ~/ready && python -m unittest\n"})
    issue = repo.open_issue(tabsplit.TITLE, tabsplit.BODY)

    def then(action, *replies):
        model.extend(replies)
        result = action()
        door.settle()
        assert not model.replies, issue.replies
        return result

    then(lambda: issue.label("agent:plan"), call("ask", question="Who pays the spare cent?"))
    then(lambda: issue.comment("/agent The first people."), call("plan", steps=[{"text": "Hand out the remainder"}]))
    then(lambda: issue.comment("/agent approve"), FIX)
    [pull] = repo.pulls
    one_cent = add_test("one_cent", "self.assertEqual(split(1, 2), [1, 0])")
    [thread] = then(
        lambda: pull.review("changes_requested", comments=[(SOURCE, 12, "And one cent?")]), [one_cent, FINISH]
    )
    then(lambda: pull.fail_ci("D401"), [call("edit", path=SOURCE, old="Who pays", new="Say who pays"), FINISH])
    then(
        lambda: pull.comment("/agent retry Document it."), [call("write", path="README.md", content="Fair.\n"), FINISH]
    )

    assert "The first people." in model.heard()[0] and "we paid 99.99" in model.heard()[0]
    assert len(pull.answers_to(thread)) == 1 and not pull.draft and pull.body.startswith("**Verified")
    assert "$ touch ~/ready" in pull.body
    evidence = [json.loads(repo.read(record, "evidence.json")) for record in repo.records.values()]
    return {
        "trees": repo.git("log", "--format=%T", f"main..{pull.head}").split(),
        "evidence": [each | {"runs": [(run["stage"], run["outcome"]) for run in each["runs"]]} for each in evidence],
        "comments": (len(issue.replies), len(pull.replies)),
    }


def test_the_action_and_the_service_tell_the_same_story(tmp_path, github, model, variables, workflow):
    through_the_action = the_whole_story(github, model, workflow)
    with GitHub(tmp_path / "another") as other, ScriptedModel() as its_model:
        variables |= other.as_app() | {"PROOFPATCH_MODEL_URL": its_model.url}
        with Service(other, variables) as service:
            assert the_whole_story(other, its_model, service) == through_the_action

    assert len(through_the_action["trees"]) == len(through_the_action["evidence"]) == 4
    assert [job.outputs["state"] for job in workflow.jobs] == ["awaiting_confirmation"] * 2 + ["verified"] * 4
    assert {job.exit_code for job in workflow.jobs} == {0}
    opened = workflow.jobs[2]
    assert opened.outputs["pull-request"].endswith("/pull/2") and opened.summary.startswith("**Verified")


def test_a_dry_run_contacts_nobody(github, workflow, issue):
    issue.comment("/Agent fix.\r\n\r\nSee the parser.")
    issue.comment("> /agent fix")
    asked, quoted = (json.loads(workflow.run(event, "--dry-run").log) for event in github.webhooks.events[-2:])

    assert (asked["command"], asked["text"], quoted) == ("fix", "See the parser.", {"command": None})
    assert not github.calls


def test_the_gate_needs_no_model_and_no_write_access(github, repo, variables):
    read_only = dict.fromkeys(["contents", "pull_requests"], "read") | dict.fromkeys(["issues", "checks"])
    gate = Workflow(github, github.as_workflow(**read_only) | variables | {"PROOFPATCH_MODEL_URL": ""})
    fork = repo.fork("stranger")
    fork.push({SOURCE: repo.read("main", SOURCE).replace("Who pays", "Who owes")})
    pull = repo.open_pull("Reword", "main", source=fork, by="stranger")
    opened = github.webhooks.events[-1]
    assert (gate.run(opened).exit_code, gate.run(opened, "--allow-unproven").exit_code) == (1, 0)

    fork.push({SOURCE: "print('::error::mine ##[error]mine')\n"}, by="stranger")
    broken = gate.run(github.webhooks.events[-1], "--allow-unproven")
    assert (broken.exit_code, broken.outputs["verdict"]) == (1, "failed") and not pull.comments
    assert broken.summary.startswith(f"**Failed at {pull.head[:7]}")
    assert re.fullmatch(r"::stop-commands::(\w+)\n.*::\1::\n", broken.log, re.DOTALL)


def test_a_token_that_cannot_answer_fails_the_job(github, variables, issue):
    mute = Workflow(github, github.as_workflow(issues="read", pull_requests="read") | variables)
    job = mute.run(issue.label("agent:fix"))

    assert job.exit_code == 2 and re.search(r"^::error::.*issues=write", job.log, re.MULTILINE)


def test_a_comment_reaches_the_run_of_an_earlier_job_once(github, workflow, model, repo, issue):
    def steered(request):
        issue.comment("/agent use divmod")
        wait_until(lambda: "Passed on" in issue.replies[-1])
        return ADD_TEST

    model.extend([steered, [MEND, FINISH]])
    issue.label("agent:fix")
    workflow.settle()

    assert "use divmod" in "".join(model.heard()) and len(workflow.jobs) == 2
    assert len(repo.records) == 1 and len(model.requests) == 2


def test_a_cancelled_job_leaves_its_edits_to_the_next(github, variables, model, repo, issue):
    cancelled, variables = threading.Event(), github.as_workflow() | variables
    model.extend([ADD_TEST, lambda request: cancelled.wait(60) and FINISH, [MEND, FINISH]])
    with Job(issue.label("agent:fix"), variables) as job:
        wait_until(lambda: len(model.requests) == 2)
        job.process.send_signal(signal.SIGINT)
    cancelled.set()
    assert job.outputs["state"] == "stopped" and "workflow was cancelled" in issue.replies[-1]

    next_jobs = Workflow(github, variables)
    issue.comment("/agent retry")
    next_jobs.settle()
    assert repo.pulls[0].body.startswith("**Verified")


def test_caps_hold_across_jobs(github, variables, model, repo, issue):
    workflow = Workflow(github, github.as_workflow() | variables | {"PROOFPATCH_HOURLY_RUNS": "1"})
    model.extend([call("finish", summary="It rounds down.")])
    issue.comment("/agent explain")
    other = repo.open_issue("Another")
    other.comment("/agent explain")
    workflow.settle()

    assert "It rounds down." in issue.replies[-1] and "is reached" in other.replies[-1]
