"""The verified tree reaches GitHub exactly, once, or is kept with a reason."""

import math

import pytest

from tests.support import tabsplit
from tests.support.doors import InProcess
from tests.support.github import git
from tests.support.github.world import SIGNED_COMMITS
from tests.support.model import call
from tests.support.tabsplit import ADD_TEST, FINISH, FIX, MEND, SOURCE, TESTS


def verified_tree(bot):
    runs = bot.bot.runs
    return runs.read(runs.find()[0].id).evidence.tree


def tree_of(repo, commit):
    return repo.git("rev-parse", f"{commit}^{{tree}}")


def test_the_default_branch_is_asked_for_and_pinned(github, bot, model):
    repo = github.create_repository("acme/tabsplit", tabsplit.FOLDER, default_branch="trunk")
    start = repo.branches["trunk"]
    repo.push({"DIVERGED": "yes\n"}, branch="main")

    def moved_meanwhile(request):
        for number in range(50):
            repo.push({"b.txt": f"{number}\n"})
        return FIX

    model.extend([moved_meanwhile])
    repo.open_issue(tabsplit.TITLE).label("agent:fix")
    bot.settle()

    [pull] = repo.pulls
    assert pull.base == "trunk" and repo.git("rev-parse", f"{pull.head}^") == start


@pytest.mark.parametrize("rule", [None, SIGNED_COMMITS])
def test_every_kind_of_entry_arrives_as_it_was_verified(bot, model, repo, issue, rule):
    with_submodule = repo.git("ls-tree", "main") + f"\n160000 commit {'1' * 40}\tvendor\n"
    tree = repo.git("mktree", "--missing", stdin=with_submodule.encode())
    repo.git("update-ref", "refs/heads/main", repo.git("commit-tree", tree, "-p", "main", "-m", "Add a submodule"))
    repo.branch_rule = rule
    script = (
        "mkdir docs; cp README.md 'docs/naïve file.md'; mv README.md ABOUT.md; echo true > run.sh; chmod +x run.sh; "
        r"ln -s nowhere dangling; printf '\211PNG\0\377' > docs/logo.png; printf 'REDIS\0' > dump.rdb"
    )
    wanted = dict.fromkeys(["docs/naïve file.md", "ABOUT.md", "run.sh", "dangling", "docs/logo.png"], "Wanted.")
    model.extend([[ADD_TEST, MEND, call("run", command=script), call("finish", summary="Done.", files=wanted)]])
    issue.label("agent:fix")
    bot.settle()

    [pull] = repo.pulls
    modes = {row.split("\t")[1]: row[:6] for row in repo.git("ls-tree", "-rz", pull.head).split("\0")[:-1]}
    assert tree_of(repo, pull.head) == verified_tree(bot)
    assert (modes["run.sh"], modes["dangling"], modes["vendor"]) == ("100755", "120000", "160000")
    assert wanted.keys() <= modes.keys() and not {"README.md", "dump.rdb"} & modes.keys()
    assert "`dump.rdb`" in pull.body and pull.head[:7] in pull.body.partition("\n")[0]
    assert (pull.head in repo.signed) == bool(rule)


def test_a_token_that_expires_is_replaced(github, bot, model, repo, issue):
    model.extend([lambda request: github.expire_tokens() or FIX])
    issue.label("agent:fix")
    bot.settle()

    assert len(repo.pulls) == 1 and len(model.requests) == 1


def test_a_workflow_file_is_never_part_of_the_change(bot, model, repo, issue):
    model.extend([[call("write", path=".github/workflows/ci.yml", content="on: push\n"), *FIX[:2]], FINISH])
    issue.label("agent:fix")
    bot.settle()

    assert ".github/workflows" in model.heard(0)[0]
    assert repo.git("diff", "--name-only", "main", repo.pulls[0].head).split() == [SOURCE, TESTS]


def test_work_moves_onto_a_base_whose_workflows_changed(bot, model, repo, issue):
    model.extend([lambda request: repo.push({".github/workflows/ci.yml": "on: push\n"}) and FIX])
    issue.label("agent:fix")
    bot.settle()

    [pull] = repo.pulls
    assert "workflow files changed during this run" in issue.replies[1]
    assert repo.git("rev-parse", f"{pull.head}^") == repo.branches["main"]
    assert tree_of(repo, pull.head) == verified_tree(bot) and not pull.draft and "Closes #1" in pull.body


def test_a_rule_that_refuses_the_push_is_named_and_the_work_kept(github, bot, model, repo, issue):
    repo.branch_rule = "Cannot create ref due to creations being restricted."
    model.extend([FIX])
    issue.label("agent:fix")
    bot.settle()
    assert "creations being restricted" in issue.replies[-1] and not repo.pulls
    assert verified_tree(bot) in [tree_of(repo, commit) for commit in git.refs(repo.path).values()]
    assert not any(token in issue.replies[-1] for token in github.tokens)

    repo.branch_rule = None
    issue.comment("/agent retry")
    bot.settle()
    assert not repo.pulls[0].draft


def test_a_branch_that_is_in_the_way_is_named(bot, model, repo, issue):
    repo.push({"NOTES.md": "Trying the bot\n"}, branch="proofpatch")
    model.extend([FIX])
    issue.label("agent:fix")
    bot.settle()

    assert "one named `proofpatch`" in issue.replies[-1]


def test_a_missing_permission_is_named(github, bot, model, repo, issue):
    github.app_permissions["pull_requests"] = "read"
    model.extend([FIX])
    issue.label("agent:fix")
    bot.settle()

    assert "`pull_requests=write`" in issue.replies[-1] and len(repo.branches) == 2


def test_where_actions_may_not_open_pull_requests_there_is_a_link(github, variables, model, repo, issue):
    bot = InProcess(github, github.as_workflow() | variables)
    repo.actions_may_open_pulls = False
    model.extend([FIX, FINISH])
    issue.label("agent:fix")
    bot.settle()
    [branch] = repo.branches.keys() - {"main"}
    assert f"({repo.url}/compare/main...{branch}?expand=1)" in issue.replies[-1]
    assert "Allow GitHub Actions to create and approve pull requests" in issue.replies[-1]

    repo.actions_may_open_pulls = True
    issue.comment("/agent retry")
    bot.settle()
    [pull] = repo.pulls
    assert pull.branch == branch and "CI may wait to be approved or started by hand" in pull.body


def test_each_write_that_fails_after_taking_effect_still_happens_once(github, bot, model, repo, issue):
    for operation in ("issues/create-comment", "git/push", "pulls/create", "checks/create"):
        github.faults.fail(operation, after=True)
    github.faults.fail("repos/get", 403, headers={"Retry-After": "1"})
    model.extend([FIX])
    issue.label("agent:fix")
    bot.settle()

    [pull] = repo.pulls
    assert len(issue.replies) == len(pull.checks) == len(repo.records) == len(model.requests) == 1
    assert repo.git("rev-list", "--count", f"main..{pull.head}") == "1"


def test_a_long_rate_limit_frees_the_worker_and_loses_nothing(github, bot, model, repo, issue):
    github.faults.fail("pulls/create", 403, times=math.inf, headers={"Retry-After": "3000"})
    model.extend([FIX])
    issue.label("agent:fix")
    bot.dispatch()

    assert bot.work() and not bot.work()
    assert not repo.pulls and github.calls.count("pulls/create") == 1

    github.faults.clear()
    bot.skip_pauses()
    bot.settle()
    assert len(repo.pulls) == len(model.requests) == 1


def test_a_repository_that_cannot_be_fetched_is_reported_without_the_token(github, bot, issue, caplog):
    del github.app_permissions["contents"]
    issue.label("agent:fix")
    bot.settle()

    assert "Nothing was started" in issue.replies[0] and "403" in issue.replies[0]
    assert not any(token in issue.replies[0] + caplog.text for token in github.tokens)
