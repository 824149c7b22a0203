"""After the pull request is open: reviews, red CI, other people's pushes and a base that moves."""

from tests.support import tabsplit
from tests.support.doors import InProcess
from tests.support.model import call
from tests.support.tabsplit import FINISH, FIX, SOURCE, TESTS


def reword(old, new):
    return call("edit", path=SOURCE, old=old, new=new)


def test_a_review_is_one_run_with_an_answer_in_each_thread(bot, model, repo, pull):
    reviewed = pull.head
    comments = [(SOURCE, 12, "/agent call it `extra`"), (TESTS, 15, "Why these numbers?"), ("README.md", 1, "Typo?")]
    rename, why, typo = pull.review("changes_requested", "Nearly there.", comments)
    replies = {str(rename.id): "Renamed, @maintainer.", str(why.id): "They are from the issue."}
    model.extend([[reword("Who pays what.", "Who pays the extra."), call("finish", summary="Done.", replies=replies)]])
    bot.settle()

    assert len(model.requests) == 2 and repo.git("rev-parse", f"{pull.head}^") == reviewed
    for text in ("Nearly there.", "call it `extra`", f"{TESTS}:15", "Why these numbers?"):
        assert text in model.heard()[0]
    [answer] = pull.answers_to(rename)
    assert "Renamed" in answer and "@maintainer" not in answer and f"{pull.head} changes this file" in answer
    assert "from the issue" in pull.answers_to(why)[0]
    assert "does not change this file" in pull.answers_to(typo)[0]


def test_other_reviews_start_nothing(bot, model, pull):
    pull.review("changes_requested", "Rewrite it all.", by="stranger")
    pull.review("commented", "Nice.", [(SOURCE, 12, "Neat.")])
    pull.review("approved")
    bot.settle()

    assert len(model.requests) == 1 and not pull.replies


def test_red_ci_gets_a_bounded_repair(github, variables, model, repo, issue):
    bot = InProcess(github, github.as_app() | variables | {"PROOFPATCH_FOLLOW_UPS": "1"})
    model.extend([FIX, [reword("Who pays what.", "Work out who pays what."), FINISH]])
    issue.label("agent:fix")
    bot.settle()
    [pull] = repo.pulls
    red = pull.head

    log = "noise\n" * 5000 + "\x1b[31mbill.py:1 D401 use the imperative\x1b[0m\n##[error]Exit code 1.\nCleaning up\n"
    pull.fail_ci(log)
    pull.fail_ci("a second workflow, on the same commit")
    bot.settle()
    told = model.heard()[0]
    assert "\nbill.py:1 D401 use the imperative\n##[error]Exit code 1." in told and "Cleaning up" not in told
    assert repo.git("rev-parse", f"{pull.head}^") == red

    pull.fail_ci("still red")
    bot.settle()
    assert "limit on runs that nobody asked for" in pull.replies[-1] and len(model.requests) == 2


def test_somebody_elses_push_is_verified_again(bot, model, repo, pull):
    broken = repo.read(pull.head, SOURCE).replace("total + round", "total - round")
    theirs = repo.push({SOURCE: broken}, branch=pull.branch)
    pull.fail_ci("their commit, not ours")
    bot.settle()
    assert pull.head == theirs and pull.draft and len(model.requests) == 1
    assert pull.body.startswith(f"**Failed at {theirs[:7]}:**") and "Closes #1" in pull.body
    assert [check["conclusion"] for check in pull.checks] == ["failure"]

    mended = repo.push({SOURCE: broken.replace("total - round", "total + round")}, branch=pull.branch)
    bot.settle()
    assert not pull.draft and pull.body.startswith(f"**Verified at {mended[:7]}:**") and "Failed" not in pull.body


def test_a_push_in_the_middle_of_a_run_is_kept(bot, model, repo, pull):
    def pushed_meanwhile(request):
        repo.push({"NOTES.md": "Mine\n"}, branch=pull.branch, message="Add notes")
        return [reword("Who pays what.", "Who owes what."), FINISH]

    model.extend([pushed_meanwhile])
    [thread] = pull.review("changes_requested", comments=[(SOURCE, 1, "Say owes.")])
    bot.settle()

    assert repo.git("log", "-1", "--format=%s", f"{pull.head}^") == "Add notes"
    assert "Who owes what." in repo.read(pull.head, SOURCE) and len(model.requests) == 2
    [answer] = pull.answers_to(thread)
    assert pull.head in answer
    assert pull.body.startswith(f"**Verified at {pull.head[:7]}")


def test_retry_merges_a_base_that_conflicts(bot, model, repo, pull):
    ours, before = repo.read(pull.head, SOURCE), pull.head
    base = repo.push({SOURCE: repo.read("main", SOURCE).replace("] * people", "] * int(people)"), "NEW.md": "New\n"})
    model.extend([[call("write", path=SOURCE, content=ours), FINISH]])
    pull.comment("/agent retry")
    bot.settle()

    assert f"Resolve them so that both sides' intent survives: {SOURCE}" in model.heard()[0]
    assert repo.git("log", "-1", "--format=%P", pull.head).split() == [before, base]
    assert repo.git("diff", "--name-only", "main", pull.head).split() == [SOURCE, TESTS]
    assert pull.body.startswith(f"**Verified at {pull.head[:7]}")


def test_conflict_markers_are_never_pushed(bot, model, repo, pull):
    before = repo.push({"README.md": "Ours\n"}, branch=pull.branch)
    repo.push({"README.md": "Theirs\n"})
    model.extend([FINISH] * 3)
    pull.comment("/agent retry")
    bot.settle()

    assert pull.head == before and "conflict markers are left in `README.md`" in pull.replies[-1]


def test_a_merged_pull_request_gets_no_more_commits(bot, model, pull):
    pull.close(merged=True)
    pull.comment("/agent retry")
    bot.settle()

    assert "#2 is merged" in pull.replies[-1] and len(model.requests) == 1


def test_nor_does_one_that_is_closed_during_the_run(bot, model, repo, pull):
    before = pull.head
    model.extend([lambda request: pull.close() or [reword("Who pays", "Who owes"), FINISH]])
    pull.comment("/agent retry")
    bot.settle()

    assert repo.branches[pull.branch] == before and "#2 is closed" in pull.replies[-1]


def test_asking_again_on_the_issue_continues_an_open_pull_request_only(bot, model, repo, issue, pull):
    first = pull.head
    model.extend([[reword("Who pays", "Who owes"), FINISH], FIX])
    issue.comment("/agent fix")
    bot.settle()
    assert repo.pulls == [pull] and repo.git("rev-parse", f"{pull.head}^") == first

    pull.close()
    issue.comment("/agent fix")
    bot.settle()
    assert repo.pulls[1].branch != pull.branch
    assert repo.git("rev-parse", f"{repo.pulls[1].head}^") == repo.branches["main"]


def test_a_fork_is_offered_the_change(bot, model, repo):
    fork, main = repo.fork("stranger"), repo.branches["main"]
    theirs = fork.push({"README.md": "Splits bills.\n"})
    pull = repo.open_pull("Mend the cents", "main", source=fork, by="stranger")
    model.extend([FIX])
    pull.comment("/agent fix")
    bot.settle()

    assert repo.branches == {"main": main} and pull.head == theirs and not pull.checks
    [ref] = [ref for ref in repo.records if "/changes/" in ref]
    assert f"git pull {repo.url}.git {ref}" in pull.replies[-1]
    assert repo.git("rev-parse", f"{ref}^") == theirs


def test_a_persons_branch_gets_a_good_change_and_never_a_failed_one(bot, model, repo):
    branch = "feat(ui),größe/#12;$x"
    theirs = repo.push({"README.md": "Splits bills.\n"}, branch=branch)
    pull = repo.open_pull("Cents; $(exit 1)", branch, body="My own words.")
    model.extend([[tabsplit.ADD_TEST, FINISH], FINISH])
    pull.comment("/agent fix")
    bot.settle()
    assert pull.head == theirs and "not pushed to your branch" in pull.replies[-1]

    model.extend([[tabsplit.MEND, FINISH]])
    pull.comment("/agent retry")
    bot.settle()
    assert repo.git("rev-parse", f"{pull.head}^") == theirs and pull.body == "My own words."
    assert f"**Verified at {pull.head[:7]}" in pull.replies[-1] and "Closes" not in pull.replies[-1]
