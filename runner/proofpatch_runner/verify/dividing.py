"""Decides which of the changed files are source, which are tests, and which serve the tests."""

import re
from collections.abc import Iterable, Sequence

from proofpatch_runner.environment.project import Project
from proofpatch_runner.git.store import Store
from proofpatch_runner.verify import harness
from proofpatch_runner.verify.edit import Edit
from proofpatch_runner.verify.grammar import family_of
from proofpatch_runner.verify.paths import ambiguous_folder, is_code, is_prose, is_test_file, is_test_path
from proofpatch_runner.verify.sides import Sides, known_only_to_tests
from proofpatch_runner.verify.suite import Result


def divide(project: Project, tree: str, old_tests: Iterable[Result]) -> Sides:
    store, commands = project.store, commands_of(project)
    edits = _edits(store, project.base, tree)
    reported = {test.file for test in old_tests}
    test_folders = _folders_with_tests(store, tree, edits)

    source, tests, support = list[Edit](), list[Edit](), list[Edit]()
    for edit in edits:
        among_tests = is_test_path(edit.path) or ambiguous_folder(edit.path) in test_folders
        runs_tests = harness.is_harness(edit.path.removeprefix(f"{project.recipe.directory}/"), commands)
        if _holds_tests(edit, among_tests, edit.path in reported):
            tests.append(edit)
        elif runs_tests or (among_tests and not _only_named_like_a_test(edit)):
            support.append(edit)
        else:
            source.append(edit)
    fixtures = _data_for_tests(store, tree, source)
    source = [edit for edit in source if edit.path not in fixtures]
    manifests = (edit for edit in source if harness.is_mixed(edit.path))
    mixed = [edit for edit in manifests if harness.with_test_settings(edit.path, edit.new, edit.old) != edit.new]
    return Sides(store, project.base, tree, source, tests, [*support, *fixtures.values()], mixed)


def _edits(store: Store, base: str, tree: str) -> list[Edit]:
    changes = store.changes(base, tree)
    versions = store.versions(changes)
    return [Edit(change, *versions[change.path]) for change in changes]


def _folders_with_tests(store: Store, tree: str, edits: Sequence[Edit]) -> set[str]:
    if not (folders := {folder for edit in edits if (folder := ambiguous_folder(edit.path))}):
        return set()
    inside = [path for path in store.entries(tree) if path.startswith(tuple(folders)) and is_test_file(path)]
    return {folder for folder in folders if any(path.startswith(folder) for path in inside)}


def _holds_tests(edit: Edit, among_tests: bool, reported: bool) -> bool:
    """Having results is not enough: source files have them too, from doctests and lint plug-ins."""
    family, named = family_of(edit.path), is_test_file(edit.path)
    if not is_code(edit.path):
        return reported and not harness.is_mixed(edit.path)
    if family not in ("python", "javascript"):
        return named
    if not (among_tests or reported):
        return False
    has_tests = bool(edit.before.of_kind("test") or edit.after.of_kind("test"))
    return (named and reported) or (has_tests and (named or reported or family == "javascript"))


def _only_named_like_a_test(edit: Edit) -> bool:
    """Such as ab_test.py in a statistics package."""
    folder, _, name = edit.path.rpartition("/")
    by_name_alone = is_test_file(name) and name.endswith(".py") and not is_test_path(f"{folder}/_".lstrip("/"))
    return by_name_alone and not re.search(rb"assert|exit|pytest|unittest|mock", edit.old + edit.new)


def _data_for_tests(store: Store, tree: str, source: Sequence[Edit]) -> dict[str, Edit]:
    """Data outside the test folders that only tests name. With no code beside it, data is the change itself."""
    others = (edit for edit in source if not (is_code(edit.path) or is_prose(edit.path) or harness.is_mixed(edit.path)))
    data = {edit.path: edit for edit in others} if any(is_code(edit.path) for edit in source) else {}
    return {
        path: data[path] for path in known_only_to_tests(store, tree, {path: path.rpartition("/")[2] for path in data})
    }


def commands_of(project: Project) -> str:
    """The test command, and those that it runs through npm or make."""
    command, folder = project.recipe.test or "", f"{project.recipe.directory}/".removeprefix("./")
    package, makefile = f"{folder}package.json", f"{folder}Makefile"
    files = project.store.files(project.base, [package, makefile])
    scripts = harness.scripts_in(files.get(package, b"")) if re.search(r"npm|yarn", command) else ""
    target = re.search(rb"(?m)^(?:test|check)\w*:.*\n((?:\t.*\n?)+)", files.get(makefile, b""))
    return "\n".join([command, scripts, target[1].decode(errors="replace") if target and "make" in command else ""])
