"""Changes written as data, and a way to have them judged.

In a set of edits, `path: text` writes a file, `path+: text` adds to it, `path~: [old, new, ...]` replaces text in it,
and `path: null` deletes it.
"""

import itertools
from pathlib import Path

import yaml

from proofpatch_runner.git.stores import store_for
from proofpatch_runner.verify.judge import verify
from tests.support.repositories import Repository

QUICK = {"checks": [], "limits": {"pinning_seconds": 0}}


def load(name):
    return yaml.safe_load((Path(__file__).parent / "corpus" / f"{name}.yml").read_text())


def edited(files, edits):
    files = dict(files)
    for key, value in sorted(edits.items(), key=lambda edit: edit[0].endswith("+")):
        path = key.rstrip("+~")
        if key.endswith("+"):
            files[path] = files.get(path, "") + value
        elif key.endswith("~"):
            for old, new in zip(value[::2], value[1::2], strict=True):
                assert old in files[path], f"{old!r} is not in {path}"
                files[path] = files[path].replace(old, new)
        else:
            files[path] = value
    return files


class SharingRepository(Repository):
    """Environments and baselines are kept beside the store, so one store for all builds each of them once."""

    def store(self, operator):
        store = store_for(operator.home, "shared")
        store.fetch(str(self.path), self.git("rev-parse", "HEAD"))
        return store


class Bench:
    def __init__(self, operator, folder):
        self.operator = operator
        self._folders = (folder / str(number) for number in itertools.count())

    def prepare(self, files, settings, change):
        """The project at its base, and the changed commit."""
        files = {path: text for path, text in files.items() if text is not None}
        files[".github/proofpatch.yml"] = yaml.safe_dump(QUICK | settings)
        repository = SharingRepository(next(self._folders), files)
        head = repository.commit(edited(files, change))
        return repository.project(self.operator), head

    def judge(self, sample, case, **options):
        files = edited(sample["files"], case.get("base", {}))
        project, head = self.prepare(files, sample["settings"] | case.get("settings", {}), case["change"])
        return verify(project, head, case.get("goal", ""), **options)


def said(evidence):
    lines = [evidence.headline, *(f"{each.path}: {each.text}" for each in evidence.concerns), *evidence.not_run]
    return "\n".join(lines).replace("`", "")


def check(evidence, case):
    """A wrong change must be caught for the reason that the case gives."""
    story = "\n".join([said(evidence), *(f"--- {run.stage}\n{run.completed.output}" for run in evidence.runs)])
    assert evidence.verdict == case.get("verdict", "verified"), story
    assert case.get("says", "") in said(evidence), story
    assert evidence.verdict != "unproven" or any("Judge " in each.text for each in evidence.concerns), story
    for field in ("fail_to_pass", "broken", "already_failing", "flaky"):
        if field in case:
            assert list(getattr(evidence, field)) == case[field], story
