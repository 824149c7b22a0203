"""action.yml and the workflows in config/, under the tools that read them as GitHub does."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from proofpatch_runner.locking import locked
from tests.support.doors import process_environment
from tests.support.tabsplit import FIX

ROOT = Path(__file__).parents[2]
TOOLS = ("act", "actionlint", "zizmor")
ACTION = f"OWNER/proofpatch@{'0' * 40}"


@pytest.fixture(scope="session")
def tools():
    """Their paths. conda-forge has all three."""
    folder = ROOT / ".cache" / "workflow-tools"
    search = f"{os.environ['PATH']}:{folder}/bin"
    with locked(folder):
        if not all(shutil.which(tool, path=search) for tool in TOOLS):
            if not shutil.which("micromamba"):
                pytest.skip(f"needs {', '.join(TOOLS)}, or micromamba to install them")
            subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *TOOLS], check=True)
    return {tool: shutil.which(tool, path=search) for tool in TOOLS}


@pytest.fixture
def project(repository):

    workflows = {f".github/workflows/{path.name}": path.read_text() for path in ROOT.glob("config/*workflow.yml")}
    return repository(workflows | {"action.yml": (ROOT / "action.yml").read_text()})


def run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_they_pass_the_linters(tools, project):
    run([tools["zizmor"], "--offline", "."], project.path)
    for workflow in project.path.glob(".github/workflows/*"):  # actionlint checks the inputs of a local action only
        workflow.write_text(workflow.read_text().replace(ACTION, "./"))
    run([tools["actionlint"]], project.path)


def test_a_comment_cancels_no_job():
    workflow = yaml.safe_load((ROOT / "config/workflow.yml").read_text())
    [job] = workflow["jobs"].values()
    assert "concurrency" not in workflow and job["if"] and "cancel-in-progress" not in job["concurrency"]


def test_a_label_becomes_a_pull_request_under_act(tools, project, github, variables, model, repo, issue, tmp_path):
    action = tmp_path / "action"
    for name in ("bot", "runner"):
        shutil.copytree(ROOT / name, action / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("action.yml", "pyproject.toml", "requirements.lock", "README.md"):
        shutil.copy(ROOT / name, action)
    token = github.as_workflow()["PROOFPATCH_GITHUB_TOKEN"]

    def act(event):
        (tmp_path / "event.json").write_text(json.dumps(event.payload))
        options = {
            "workflows": ".github/workflows/workflow.yml",
            "eventpath": tmp_path / "event.json",
            "platform": "ubuntu-latest=-self-hosted",
            "local-repository": f"{ACTION}={action}",
            "action-cache-path": tmp_path / "act",
            "container-daemon-socket": "-",
            "secret": f"GITHUB_TOKEN={token}",
        }
        command = [tools["act"], event.name, "--action-offline-mode", "--no-cache-server"]
        command += [f"--{name}={value}" for name, value in options.items()]
        command += [f"--env={name}={value}" for name, value in (variables | {"GITHUB_API_URL": github.api_url}).items()]
        offline = {"ACT_DISABLE_VERSION_CHECK": "1"}
        return run(command, project.path, env=process_environment(offline))

    issue.comment("Any news?")
    assert "Install proofpatch" not in act(github.webhooks.events[-1])

    model.extend([FIX])
    log = act(issue.label("agent:fix"))
    [pull] = repo.pulls
    assert pull.body.startswith("**Verified") and "verdict=verified" in log and token not in log
