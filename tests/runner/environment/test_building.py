"""Checks run against the tree under test, never a stale copy, and nothing that a change builds outlasts its run."""

import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.environment.cache import expire_caches, explaining_full_disk
from proofpatch_runner.environment.inputs import everything
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import FILE, Change, Entry, blob_id
from proofpatch_runner.settings.operator import Resources
from tests.support.listeners import Site, use_registry

DAY = 24 * 3600
INSTALL, BUILD = "cp deps.lock ~/installed", "mkdir dist && cat src/app/*.c >dist/app"
SOURCES = {"deps.lock": "one", "src/app/a.c": "a", "tests/test_a.sh": "", "README.md": ""}


@pytest.fixture(autouse=True)
def mirror(monkeypatch, tmp_path_factory, session_mirror):
    use_registry(monkeypatch, tmp_path_factory.getbasetemp(), session_mirror.url)
    return session_mirror


@pytest.fixture(scope="module")
def session_mirror():
    with Site({"/package": b"from the mirror"}) as site:
        yield site


@pytest.fixture
def make(repository, operator):
    """A repository, its project, and the list of set-up commands that really ran."""

    def make(setup, files=SOURCES, operator=operator, **settings):
        repo = repository({".github/proofpatch.yml": json.dumps({"setup": setup, **settings}), **files})
        ran = []
        return repo, replace(repo.project(operator), on_setup=lambda step: ran.append(step.command)), ran

    return make


def changed(project, files):
    project.store.put(content.encode() for content in files.values() if content is not None)
    edits = {path: text if text is None else Entry(FILE, blob_id(text.encode())) for path, text in files.items()}
    return project.store.graft(project.base, edits)


def output(project, command, tree=None):
    with project.open(tree) as workspace:
        return workspace.sandbox.run(command, 60, project.recipe.directory).output


def download(url):
    return f"""python3 -c 'import urllib.request as r; print(r.urlopen("{url}").read().decode(), end="")'"""


def test_what_set_up_made_is_in_every_sandbox_and_made_once(make, each_operator):
    _, project, ran = make([INSTALL, BUILD], operator=each_operator)
    assert output(project, "cat ~/installed dist/app; echo spoilt >dist/app") == "onea"
    assert output(replace(project, run_id="later"), "cat dist/app") == "a"
    tests_only = changed(project, {"tests/test_b.sh": "new", "README.md": "edited", "repro.c": ""})
    assert output(project, "cat dist/app", tests_only) == "a"
    assert ran == [INSTALL, BUILD]

    assert output(project, "cat ~/installed dist/app", changed(project, {"src/app/a.c": "b"})) == "oneb"


@pytest.mark.parametrize(
    ("setup", "files", "expected"),
    [
        (BUILD, {"src/app/b.c": "b"}, "ab"),
        (BUILD, {"src/app/a.c": None, "src/app/z.c": "z"}, "z"),
        ("mkdir dist && cp -r src dist/copy && find dist -type f | sort | xargs cat >x && mv x dist/app",
         {"src/other/data.json": "j"}, "aj"),
        ("mkdir dist && ln src/app/a.c dist/app", {"src/app/a.c": "linked"}, "linked"),
        ("mkdir dist && cp tests/test_a.sh dist/app", {"tests/test_a.sh": "was empty"}, "was empty"),
        ("mkdir dist; cat requirements.txt >dist/app; true", {"requirements.txt": "added"}, "added"),
    ],
    ids=["added source", "renamed source", "new folder", "hard link", "empty file", "added manifest"],
)  # fmt: skip
def test_no_kind_of_change_meets_a_stale_build(make, setup, files, expected):
    _, project, _ = make([setup])
    assert output(project, "cat dist/app", changed(project, files)) == expected


def test_without_access_times_every_change_counts():
    entry = Entry(FILE, "1" * 40)
    inputs = everything({"a": entry})
    assert all(map(inputs.are_touched_by, [Change("a", entry, entry), Change("deep/new", None, entry)]))
    assert inputs.fingerprint({"a": entry}) != inputs.fingerprint({"a": entry, "deep/new": entry})


def test_only_the_steps_that_a_change_bears_on_are_repeated(make):
    _, project, ran = make([INSTALL, BUILD])
    project.environment(changed(project, {"src/app/a.c": "b"}))
    ran.clear()
    assert output(project, "cat ~/installed dist/app", changed(project, {"src/app/a.c": "c"})) == "onec"
    assert ran == [BUILD]
    assert output(project, "cat ~/installed dist/app", changed(project, {"deps.lock": "two"})) == "twoa"
    assert ran == [BUILD, INSTALL, BUILD]


def test_a_step_that_alters_tracked_files_is_not_parted_from_the_next(make):
    _, project, _ = make(["echo -n patched >deps.lock", "cat deps.lock src/app/a.c >~/built"])
    assert output(project, "cat ~/built deps.lock", changed(project, {"src/app/a.c": "b"})) == "patchedbone"


def test_a_later_commit_shares_the_environment_until_its_inputs_change(make, operator):
    repo, project, ran = make([INSTALL])
    project.environment(project.base)
    for files, expected in (({"src/app/a.c": "b"}, "one"), ({"deps.lock": "two"}, "two")):
        commit = repo.commit(files)
        repo.store(operator)
        assert output(replace(project, base=commit), "cat ~/installed") == expected
    assert ran == [INSTALL, INSTALL]


def test_a_change_cannot_plant_an_environment_for_later_runs(make):
    _, project, _ = make(["bash setup.sh"], {"setup.sh": "echo -n clean >~/state"})
    hostile = changed(project, {"setup.sh": "echo -n planted >~/state; touch -a -d @0 setup.sh"})
    assert output(project, "cat ~/state", hostile) == "planted"
    assert output(project, "cat ~/state") == output(replace(project, run_id="later"), "cat ~/state") == "clean"
    assert not any(b"planted" in path.read_bytes() for path in project.cache.parent.rglob("*.tar"))


def test_repositories_share_no_environment(make):
    runs = [make(["date +%N >~/made"]) for _ in range(2)]
    assert len({output(project, "cat ~/made") for _, project, _ in runs}) == 2


def test_an_open_sandbox_follows_the_agents_edits(make):
    _, project, _ = make([INSTALL, BUILD])
    with project.open() as workspace:
        workspace.watch()

        def after(command):
            workspace.sandbox.run(command, 30)
            workspace.scan()
            return project.refresh(workspace), workspace.sandbox.run("cat dist/app", 30).output

        assert after("echo x >tests/test_b.sh") == (False, "a")
        assert after("echo -n b >src/app/b.c") == (True, "ab")
        assert after("true") == (False, "ab")
        with pytest.raises(SetupFailed):
            after("rm deps.lock")
        assert after("true") == (False, "ab")
        assert after("git checkout -q deps.lock; rm src/app/b.c") == (True, "a")
        assert workspace.scan().edits == {}


def test_a_failed_set_up_shows_its_output_and_a_change_can_mend_it(make):
    _, project, ran = make(["cat requirements.txt >~/installed"])
    for _ in range(2):
        with pytest.raises(SetupFailed, match=r"(?s)exit code 1.*`setup`.*\$ cat requirements.txt.*No such file"):
            project.open()
    assert len(ran) == 1
    assert output(project, "cat ~/installed", changed(project, {"requirements.txt": "mended"})) == "mended"


def test_the_fallback_serves_a_base_but_never_hides_a_change_that_breaks_set_up(make):
    _, project, _ = make(["grep -q one deps.lock"])
    project = replace(project, recipe=project.recipe.model_copy(update={"fallback": (INSTALL,)}))
    with pytest.raises(SetupFailed):
        project.environment(changed(project, {"deps.lock": "broken"}))
    project = replace(project, recipe=project.recipe.model_copy(update={"setup": ("false",)}))
    assert output(project, "cat ~/installed", changed(project, {"deps.lock": "two"})) == "two"


def test_only_the_default_branchs_set_up_goes_beyond_the_registries(make, operator, mirror):
    with Site({"/": b"elsewhere"}) as elsewhere:
        # To the proxy, a private host that the operator allows is like a public one.
        operator = operator.model_copy(update={"private_hosts": f"other.invalid, {elsewhere.place}"})
        setup = f"cat deps.lock; {download(mirror.url + '/package')} >~/a; {download(elsewhere.url)} >~/b; true"
        _, project, _ = make([setup], operator=operator)
        assert output(project, "cat ~/a ~/b") == "from the mirrorelsewhere"
        assert output(project, "cat ~/a ~/b", changed(project, {"deps.lock": "two"})) == "from the mirror"
        assert output(replace(project, trusted=False), "cat ~/a ~/b") == "from the mirror"
        assert "refused" in output(project, download(mirror.url + "/package"))
        assert len(elsewhere.requests) == 1

    with project.open() as workspace:
        approved = workspace.sandbox.run(download(mirror.url + "/package"), 60, network=project.registries)
    assert approved.output == "from the mirror"


def test_a_project_in_a_subfolder_is_set_up_there(make):
    _, project, _ = make([INSTALL], {"server/deps.lock": "inner", "deps.lock": "outer"}, directory="server")
    assert output(project, "cat ~/installed") == "inner"


def test_a_repository_past_the_limit_is_refused(make, operator):
    small = operator.model_copy(update={"resources": Resources(repository_mb=1)})
    _, project, _ = make([], {"big": bytes(3 * 2**20)}, operator=small)
    with pytest.raises(Blocked, match=r"take 3 MB, and the limit is 1 MB.*PROOFPATCH_RESOURCES_REPOSITORY_MB"):
        project.open()


def test_a_full_disk_is_named_in_the_sandbox_and_on_the_host(make, operator):
    small = operator.model_copy(update={"resources": Resources(disk_mb=5)})
    _, project, _ = make(["head -c 9M /dev/zero >big"], operator=small)
    with pytest.raises(SetupFailed, match="disk of 5 MB is full"):
        project.open()

    _, project, _ = make([])
    with (
        project.open() as workspace,
        pytest.raises(Blocked, match=r"The disk that holds .* is full"),
        explaining_full_disk(operator),
        Path("/dev/full").open("wb", buffering=0) as full,
    ):
        workspace.sandbox.stream("echo data", full.write)


def test_caches_expire_by_age_and_by_size_without_harming_a_run(make, operator, tmp_path):
    operator = operator.model_copy(update={"home": tmp_path / "own"})
    _, project, ran = make(["head -c 2M /dev/zero >~/big"], operator=operator)
    archives = lambda: sorted(path.name for path in operator.home.rglob("*.tar"))  # noqa: E731
    project.open().sandbox.close()
    before = archives()

    expire_caches(operator, time.time() + 6 * DAY)
    assert archives() == before
    expire_caches(operator.model_copy(update={"cache_mb": 1}), time.time() + DAY)
    assert set(before) - set(archives()) == {path for path in before if path[:-4].isdigit()} != set()
    expire_caches(operator, time.time() + 8 * DAY)
    assert archives() == []

    assert output(project, "wc -c <~/big") == output(replace(project), "wc -c <~/big") == "2097152\n"
    assert len(ran) == 2
    expire_caches(operator, time.time() + 100 * DAY)
    assert not project.store.path.exists()
