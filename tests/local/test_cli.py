"""The installed command, as people and scripts use it."""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

from tests.support.calculator import ADD_TEST, BREAK, FINISH, FIX, GOAL, RUN_TESTS, SETTINGS, SOLVE, calculator
from tests.support.model import ScriptedModel, call

FIXED = {
    "calc.py": calculator()["calc.py"].replace("//", "/"),
    "test_calc.py": calculator()["test_calc.py"] + json.loads(ADD_TEST.arguments)["new"],
}


class Terminal:
    def __init__(self, home):
        self.env = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), "PROOFPATCH_HOME": str(home)}
        self.env["PROOFPATCH_SANDBOX"] = "bubblewrap"

    def start(self, *arguments):
        command = [Path(sys.executable).with_name("proofpatch"), *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.env, text=True, **pipes)

    def __call__(self, *arguments):
        process = self.start(*arguments, "--json")
        out, errors = process.communicate()
        assert "Traceback" not in errors, errors
        return json.loads(out) | {"exit": process.returncode, "progress": errors}


@pytest.fixture
def proofpatch(operator):
    return Terminal(operator.home)


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


def test_fix_leaves_a_branch_a_report_and_an_untouched_checkout(proofpatch, repository, model, tmp_path):
    repo = repository(calculator())
    (repo.path / "calc.py").write_text("work in progress")
    (hook := repo.path / ".git/hooks/reference-transaction").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ntouch hook-ran\n")
    hook.chmod(0o755)
    (issue := tmp_path / "issue.md").write_bytes(f"# {GOAL}\r\n\r\nIt floors.\r\n".encode("utf-8-sig"))
    model.extend([SOLVE])

    result = proofpatch("fix", "--repo", repo.path, "--issue-file", issue, "--model-url", model.url)

    assert (result["state"], result["verdict"], result["exit"]) == ("verified", "verified", 0)
    assert result["usage"]["output_tokens"] == 20
    assert "edit    calc.py" in result["progress"]
    assert repo.git("log", "-1", "--format=%T %P %s", result["branch"]) == f"{result['tree']} {repo.base} {GOAL}"
    assert (repo.git("status", "--short"), repo.git("rev-parse", "HEAD")) == ("M calc.py", repo.base)
    report = Path(result["report"]).read_text()
    assert report.startswith(f"**Verified at {result['commit'][:7]}:**")
    assert "not committed were not used: `calc.py`" in report
    check = next(line for line in report.splitlines() if line.startswith("proofpatch verify")).split()
    assert proofpatch(*check[1:], "--repo", repo.path)["fail_to_pass"] == result["fail_to_pass"] != []


def test_a_killed_run_resumes_at_once_without_paying_twice(proofpatch, repository, model):
    asked, killed = threading.Event(), threading.Event()
    model.extend(
        [[ADD_TEST, call("run", command="sed -i 's|//|/|' calc.py")], lambda _: asked.set() or (killed.wait() and "")]
    )
    process = proofpatch.start("fix", GOAL, "--repo", repository(calculator()).path, "--model-url", model.url)
    assert asked.wait(120)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    model.extend([FINISH])
    killed.set()

    result = proofpatch("resume")

    assert (result["verdict"], result["usage"]["replies"], len(model.requests)) == ("verified", 2, 3)
    assert proofpatch("resume", result["run_id"])["commit"] == result["commit"]
    assert "No local run is unfinished" in proofpatch("resume")["reason"]


def test_a_question_is_answered_later_and_a_checkpoint_is_recovered(proofpatch, repository, model):
    repo = repository(calculator("limits: {repairs: 0}"))
    model.extend([call("ask", question="Exact?"), [ADD_TEST, FIX, RUN_TESTS, BREAK, FINISH]])
    waiting = proofpatch("fix", GOAL, "--repo", repo.path, "--model-url", model.url)
    assert (waiting["state"], waiting["waiting"]["text"], waiting["exit"]) == ("awaiting_confirmation", "Exact?", 3)
    assert "--answer" in proofpatch("resume", "--approve")["reason"]
    failed = proofpatch("resume", "--answer", "Yes.")
    assert (failed["verdict"], failed["exit"], bool(failed["branch"])) == ("failed", 1, True)
    assert len(proofpatch("rollback", failed["run_id"])["checkpoints"]) == 2
    recovered = proofpatch("rollback", failed["run_id"], 1)
    assert recovered["verdict"] == "verified"
    assert "a + b" in repo.git("show", f"{recovered['branch']}:calc.py")


@pytest.mark.parametrize("name", ["calc.zip", "calc.tar.gz"])
def test_the_project_may_be_an_archive(proofpatch, model, tmp_path, name):
    files = {f"calc-1.0/{path}": text for path, text in calculator().items()}
    files["calc-1.0/.git/config"] = f"[core]\nfsmonitor = touch {tmp_path}/ran\n"
    if name.endswith(".zip"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for path, text in (files | {"__MACOSX/._calc": ""}).items():
                archive.writestr(path, text)
    else:
        with tarfile.open(tmp_path / name, "w:gz") as archive:
            for path, text in files.items():
                (member := tarfile.TarInfo(path)).size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
    model.extend([SOLVE])
    result = proofpatch("fix", GOAL, "--repo", tmp_path / name, "--model-url", model.url)
    assert result["verdict"] == "verified"
    assert "+++ b/calc.py" in Path(result["report"]).with_name("change.patch").read_text()
    assert not (tmp_path / "ran").exists()


def test_verify_takes_revisions_patches_and_pull_requests(proofpatch, repository, tmp_path):
    repo = repository(calculator())
    repo.git("switch", "--create", "fix/größe")
    head = repo.commit(FIXED | {SETTINGS: "test: 'false'"})
    repo.git("update-ref", "refs/pull/7/head", head)
    repo.git("switch", "main")
    (patch := tmp_path / "saved.patch").write_text(repo.git("diff", "main", head), "utf-8-sig", newline="\r\n")
    (bare := tmp_path / "bare.patch").write_text(repo.git("diff", "--no-prefix", "main", head))
    repo.commit({"test_later.py": calculator()["test_calc.py"]})
    repo.git("clone", "--quiet", "--single-branch", "--no-local", ".", str(tmp_path / "clone"))

    for folder, *how in (
        (repo.path, "--head", "fix/größe"),
        (repo.path, "--patch", patch),
        (repo.path, "--patch", bare),
        (tmp_path / "clone", "--pr", 7),
    ):
        result = proofpatch("verify", "--repo", folder, *how)
        assert (result["fail_to_pass"], result["broken"]) == (["test_calc.Calc.test_mean"], []), how


def test_a_shallow_clone_is_judged_from_the_fork_or_not_at_all(proofpatch, repository, tmp_path):
    repo, clone = repository(calculator()), tmp_path / "clone"
    repo.git("switch", "--create", "fix")
    repo.commit(FIXED)
    repo.git("switch", "main")
    repo.git("branch", "old")
    repo.commit({"test_later.py": calculator()["test_calc.py"]})
    repo.git("clone", "--quiet", "--depth=1", "--no-single-branch", "--branch=fix", repo.path.as_uri(), str(clone))
    assert proofpatch("verify", "--repo", clone, "--base", "origin/old")["verdict"] == "verified"
    assert "--unshallow" in proofpatch("verify", "--repo", clone, "--base", "origin/main")["reason"]
    repo.git("-C", str(clone), "fetch", "--unshallow")
    assert proofpatch("verify", "--repo", clone, "--base", "origin/main")["verdict"] == "verified"


def test_a_person_who_changes_a_protected_path_needs_another(proofpatch, repository):
    repo = repository(calculator("paths: {protect: migrations/}"))
    repo.commit(FIXED | {"migrations/1.sql": ""})
    assert proofpatch("verify", "--repo", repo.path, "--base", repo.base)["verdict"] == "unproven"


@pytest.mark.parametrize("names", [["../escaped"], ["link", "link/escaped"]])
def test_an_archive_writes_nothing_outside_its_folder(proofpatch, tmp_path, names):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
            archive.addfile(member)
    assert "outside the project" in proofpatch("verify", "--repo", tmp_path / "a.tar")["reason"]
    assert not list(tmp_path.rglob("escaped"))


def test_a_home_that_cannot_be_written_is_named(proofpatch, tmp_path):
    (tmp_path / "file").touch()
    proofpatch.env["PROOFPATCH_HOME"] = str(tmp_path / "file/home")
    assert "PROOFPATCH_HOME" in proofpatch("runs")["reason"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["fix"], "Say what to do"),
        (["fix", GOAL], "no model key"),
        (["fix", GOAL, "--model-url", "localhost"], "must start with http"),
        (["fix", "--issue-file", "absent.md"], "cannot be read"),
        (["verify", "--head", "absent"], "has no commit absent"),
        (["verify"], "nothing to verify"),
        (["verify", "--patch", __file__], "does not apply"),
    ],
)
def test_bad_input_gets_a_clear_refusal(proofpatch, repository, arguments, said):
    result = proofpatch(*arguments, "--repo", repository(calculator()).path)
    assert (result["verdict"], result["exit"]) == ("blocked", 2)
    assert said in result["reason"]
