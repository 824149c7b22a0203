"""Real git repositories, made from a few strings."""

from proofpatch_runner.environment.detect import detect_recipe
from proofpatch_runner.environment.project import Project
from proofpatch_runner.git.command import git
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.settings.loading import load_settings

IDENTITY = {f"GIT_{role}_{key}": "tests" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


class Repository:
    def __init__(self, path, files):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--initial-branch=main")
        self.base = self.commit(files)

    def git(self, *arguments):
        return git(self.path, *arguments, env=IDENTITY).decode(errors="replace").strip()

    def commit(self, files, message="Change"):
        """A file is text, bytes, or None to delete it."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "--all", "--force")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def store(self, operator):
        store = store_for(operator.home, str(self.path))
        store.fetch(str(self.path), self.git("rev-parse", "HEAD"))
        return store

    def project(self, operator):
        """At the first commit, with its settings."""
        store = self.store(operator)
        settings = load_settings(store, self.base)
        recipe = detect_recipe(store, self.base, settings, operator.image)
        return Project(store, self.base, settings, recipe, operator, choose_backend(operator), run_id="test")
