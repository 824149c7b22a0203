import pytest

from proofpatch_bot.operations.permissions import check_github
from proofpatch_runner.errors import Blocked
from tests.support.doors import bot_from
from tests.support.model import Refusal, call
from tests.support.servers import Postgres, Redis


def findings(report):
    return {check["name"]: (check["status"], check["detail"]) for check in report["checks"]}


def test_a_laptop_needs_only_a_sandbox_and_a_model(proofpatch, model):
    model.extend([call("ping")])
    found = findings(proofpatch("doctor", "--json"))
    skipped = [name for name, (status, _) in found.items() if status == "skipped"]
    assert skipped == ["settings", "github", "broker", "workers"]
    assert len(model.requests) == 1


def test_each_fault_comes_with_its_remedy_and_without_its_password(proofpatch, github, model, tmp_path, monkeypatch):
    model.extend([Refusal(401, "bad key")])
    (tmp_path / ".github").mkdir()
    (tmp_path / ".github/proofpatch.yml").write_text("tests: pytest")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with Postgres() as database, Redis() as broker:
        variables = github.as_user() | {
            "PROOFPATCH_DATABASE_URL": database.url.replace("@", ":dummy-password-1@"),
            "PROOFPATCH_BROKER_URL": broker.url,
        }
        found = findings(proofpatch("doctor", "--json", exits=1, **variables))
        assert [name for name, (status, _) in found.items() if status != "ok"] == ["model", "settings", "workers"]
        assert "refused the key" in found["model"][1] and "Start `proofpatch worker`" in found["workers"][1]
        assert "dummy-password-1" not in str(found)

        database.stop()
        broker.stop()
        github.expire_tokens()
        model.extend(["I cannot call tools."])
        variables |= {"PROOFPATCH_SANDBOX": "chroot", "PROOFPATCH_STORAGE_URL": (tmp_path / "file").as_uri()}
        found = findings(proofpatch("doctor", "--json", exits=1, **variables))
    for name in ("sandbox", "model", "database", "storage", "github", "broker"):
        assert found[name][0] == "failed" and f"PROOFPATCH_{name.upper()}" in found[name][1]
    assert "did not call the tool" in found["model"][1] and "Bad credentials" in found["github"][1]
    assert "dummy-password-1" not in str(found)


def test_what_github_withholds_is_named(github, repo, variables):
    def check(credentials, repository=None):
        return check_github(bot_from(credentials | variables).settings, repository)

    assert "has all that it needs" in check(github.as_app(), repo.full_name)
    assert "may push" in check(github.as_user(), repo.full_name)
    with pytest.raises(Blocked, match="not installed on acme/other"):
        check(github.as_app(), "acme/other")
    with pytest.raises(Blocked, match="may not push"):
        check(github.as_workflow(contents="read"), repo.full_name)
    github.app_permissions["checks"] = "read"
    github.app_events.remove("issue_comment")
    with pytest.raises(Blocked, match="lacks checks: write, the event issue_comment"):
        check(github.as_app())
