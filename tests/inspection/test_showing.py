from html.parser import HTMLParser

import pytest

from tests.support.calculator import ADD_TEST, FINISH, FIX, GOAL, RUN_TESTS, calculator
from tests.support.model import call
from tests.support.scene import Scene

MARKUP = '</pre><script>document.title="x"</script><img src="logo.png">[bold]\x1b[31m'


@pytest.fixture
def play(repository, operator, model):
    acting = operator.model_copy(update={"model": "scripted", "model_url": model.url})
    return lambda *replies, settings="", **request: Scene(
        repository(calculator(settings)), acting, model, **request
    ).play(*replies)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_audit_has_who_did_what_and_what_policy_said(play, proofpatch):
    settings = "env: {MODE: quick}\ncommands: {deny: [curl], ask: [date]}\n"
    scene = play([call("run", command="curl x"), call("run", command="date; exit 3")], settings=settings)
    assert proofpatch("show", "--json")["audit"][-1]["outcome"] == "not run"
    scene.decide(True).play([ADD_TEST, FIX, FINISH])

    shown = proofpatch("show", scene.run_id[:5].upper(), "--json")
    calls = [entry for entry in shown["audit"] if entry["decision"]]
    assert [(entry["who"], entry["action"], entry["decision"]) for entry in calls] == [
        ("model", "run", "denied"),
        ("model", "run", "approved"),
        ("model", "edit", "allowed"),
        ("model", "edit", "allowed"),
        ("model", "finish", "allowed"),
    ]
    [ran] = calls[1]["commands"]
    assert (ran["completed"]["folder"], ran["completed"]["exit_code"], ran["env"]["MODE"]) == (".", 3, "quick")
    assert calls[0]["arguments"] == {"command": "curl x"} and calls[3]["files"] == ["calc.py"]
    assert ("maintainer", "approve") in [(entry["who"], entry["action"]) for entry in shown["audit"]]
    assert [entry["at"] for entry in shown["audit"]] == sorted(entry["at"] for entry in shown["audit"])
    assert shown["verdict"] == "verified" and "+    return sum(numbers) / len(numbers)" in shown["diff"]
    assert (shown["measures"]["stopped_calls"], shown["measures"]["interventions"]) == (1, 1)


def test_the_page_and_the_terminal_have_everything_and_keep_text_as_text(play, proofpatch, tmp_path):
    noisy = call("run", command="seq 10000; echo '<b>loud</b>'")
    comment = call("edit", path="calc.py", old="def add", new=f"# {MARKUP}\ndef add")
    play([MARKUP, noisy], [ADD_TEST, FIX, comment, call("finish", summary=MARKUP)], title=MARKUP)

    proofpatch("show", "--html", tmp_path / "run.html")
    page = Page(tmp_path / "run.html")
    assert not page.tags & {"script", "img", "link"} and all(address[0] == "#" for address in page.addresses)
    for expected in ("Verified", "test_mean", "sum(numbers) / len", "\n4999\n5000\n", "<b>loud</b>", "<script>"):
        assert expected in page.text
    for text in (proofpatch("show"), proofpatch("runs")):
        assert "[bold]" in text and "\x1b" not in text and "verified" in text


def test_runs_are_listed_newest_first_and_can_be_narrowed(play, proofpatch):
    assert proofpatch("runs", "--json") == [] and "no run yet" in proofpatch("show", exits=2)
    idle, asking = play(FINISH), play(call("ask", question="Which mean?"))
    assert [run["run_id"] for run in proofpatch("runs", "--json")] == [asking.run_id, idle.run_id]
    [failed] = proofpatch("runs", "--state", "failed", "--json")
    assert (failed["run_id"], failed["title"]) == (idle.run_id, GOAL)
    assert len(proofpatch("runs", "--repo", "acme/other", "--json")) == 0
    assert "must be one of queued" in proofpatch("runs", "--state", "good", exits=2)
    assert "no run %" in proofpatch("show", "%", exits=2)


def test_a_run_from_github_is_shown_on_a_machine_that_never_had_it(github, bot, pull, proofpatch, tmp_path):
    home = bot.bot.settings.home
    elsewhere = {
        "PROOFPATCH_HOME": str(tmp_path / "laptop"),
        "PROOFPATCH_DATABASE_URL": f"sqlite:///{home}/proofpatch.db",
        "PROOFPATCH_STORAGE_URL": (home / "storage").as_uri(),
        "PROOFPATCH_GITHUB_URL": github.api_url,
    }
    assert "The diff cannot be made on this machine" in proofpatch("show", **elsewhere)
    assert "divmod" in proofpatch("show", "--json", **elsewhere | github.as_app())["diff"]


def test_replay_reaches_the_same_tree_through_approvals_rollbacks_and_repairs(play, proofpatch, model):
    scene = play(
        [call("write", path="wrong.py", content="x = 1\n"), call("rollback", checkpoint=0)],
        call("explore", question="Where is mean?"),
        "In calc.py.",
        call("run", command="sed -i 's|//|/|' calc.py"),
        settings="commands: {ask: [sed]}\n",
    )
    scene.decide(True).play(FINISH, ["It needs a test.", ADD_TEST, RUN_TESTS, FINISH])
    asked, stored = len(model.requests), set((scene.operator.home / "storage").iterdir())

    replayed = proofpatch("replay", "--json")
    assert replayed["same"] and replayed["replayed_tree"] == scene.state.evidence.tree and replayed["calls"] == 8
    assert len(model.requests) == asked and len(proofpatch("runs", "--json")) == 1
    assert set((scene.operator.home / "storage").iterdir()) == stored


def test_replay_names_the_call_that_does_not_repeat(play, proofpatch):
    play([FIX, call("run", command="date +'# %s%N' >> calc.py"), ADD_TEST, FINISH])
    replayed = proofpatch("replay", "--json", exits=1)
    assert replayed["differing"] == ["calc.py"] and "date +" in replayed["first_difference"]
