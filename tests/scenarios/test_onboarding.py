"""`proofpatch init` and `proofpatch setup-app`."""

import html
import re
import subprocess

import httpx
import yaml

from proofpatch_runner.settings.loading import parse_settings
from tests.support.doors import PROOFPATCH, Service, process_environment, wait_until
from tests.support.github.access import EVERYTHING_USUAL

ACTION = f"acme/proofpatch@{'a' * 40}"


def init(folder, *options):
    return subprocess.run([PROOFPATCH, "init", *options], cwd=folder, capture_output=True, text=True)


def test_init_writes_the_workflow_and_the_settings_and_overwrites_nothing(repository):
    project = repository(
        {
            "requirements.txt": "pytest\n",
            "tests/test_it.py": "def test_it(): pass\n",
            ".github/workflows/tests.yml": "name: 'Tests: all'\non: [push, pull_request]\n",
            ".github/workflows/nightly.yml": "name: Nightly\non: schedule\n",
        }
    )
    assert init(project.path / "tests", "--action", ACTION).returncode == 0

    settings = project.path / ".github/proofpatch.yml"
    workflow = yaml.load((project.path / ".github/workflows/proofpatch.yml").read_text(), yaml.BaseLoader)
    assert "pytest" in parse_settings(settings.read_bytes()).test
    assert workflow["on"]["workflow_run"]["workflows"] == ["Tests: all"]
    assert workflow["jobs"]["agent"]["steps"][0]["uses"] == ACTION

    settings.write_text("test: make check\n")
    assert init(project.path).stdout.count("Kept") == 2 and settings.read_text() == "test: make check\n"


def test_init_needs_a_repository(tmp_path):
    done = init(tmp_path)
    assert done.returncode == 2 and "not a git repository" in done.stderr


def test_setup_app_leaves_all_that_serve_needs(github, variables, operator, issue):
    command = [PROOFPATCH, "setup-app", "--url", "https://bot.example.com/", "--org", "acme", "--no-browser"]
    environment = process_environment(variables | {"PROOFPATCH_GITHUB_URL": github.api_url})
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        page = re.search(r"http\S+", process.stdout.readline())[0]
        assert httpx.get(page.rpartition("/")[0]).status_code == 404
        target, manifest = map(html.unescape, re.findall(r'(?:action|value)="([^"]+)"', httpx.get(page).text))
        assert target.startswith(f"{github.url}/organizations/acme/") and "https://bot.example.com/webhook" in manifest
        assert "Install it" in httpx.post(target, data={"manifest": manifest}, follow_redirects=True).text
        assert process.wait() == 0 and "installations/new" in process.stdout.read()

    assert github.app_permissions == EVERYTHING_USUAL
    assert (operator.home / "app.env").stat().st_mode & 0o077 == 0
    with Service(github, variables):
        issue.comment("/agent help")
        assert "/agent fix" in wait_until(lambda: issue.replies)[0]
