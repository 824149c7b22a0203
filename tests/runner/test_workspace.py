"""Files go into a sandbox and come back as exactly the right tree, on every backend."""

import pytest

NO_SETUP = {".github/proofpatch.yml": "setup: []\n"}


@pytest.fixture
def changed(repository, each_operator):
    def run(files, command):
        project = repository(NO_SETUP | files).project(each_operator)
        with project.open() as workspace:
            workspace.watch()
            completed = workspace.sandbox.run(command, 30)
            assert completed.exit_code == 0, completed.output
            scan = workspace.scan()
            assert workspace.scan().edits == {}
        return project, project.store.graft(project.base, scan.edits), scan

    return run


def test_every_kind_of_change_gives_the_tree_that_git_would(changed):
    project, tree, _ = changed(
        {"a.txt": "a\n", "b.txt": "b\n", "run.sh": "true\n", "folder/x": "x", "file": "f"},
        """
        mv a.txt renamed.txt && echo more >> b.txt && cp b.txt copy.txt && chmod +x run.sh &&
        mkdir docs && echo hi > 'docs/naïve "file".md' && printf '\\211PNG\\0\\377' > image.png &&
        ln -s /etc/passwd link && ln -s nowhere dangling && echo x > $'new\\nline' && echo x > ./-rf &&
        rm -r folder file && echo now-a-file > folder && mkdir file && echo x > file/inside
        """,
    )
    with project.open(tree) as fresh:
        assert fresh.sandbox.run("git add -A && git write-tree", 30).output.strip() == tree
    entries = project.store.entries(tree)
    assert entries["run.sh"].mode == "100755"
    assert project.store.files(tree, ["link", "image.png"]) == {"link": b"/etc/passwd", "image.png": b"\x89PNG\0\xff"}
    assert {"a.txt", "folder/x", "file"}.isdisjoint(entries)
    assert {'docs/naïve "file".md', "new\nline", "-rf", "file/inside", "dangling"} <= entries.keys()


def test_attributes_neither_hide_nor_convert_files(changed):
    files = {".gitattributes": "tests export-ignore\n*.txt eol=crlf text\n*.bin filter=lfs\n", "tests/t.txt": "a\n"}
    _, _, scan = changed(files, "test $(wc -c < tests/t.txt) = 2")
    assert scan.edits == {}


def test_ignored_files_and_git_folders_stay_behind(changed):
    _, _, scan = changed(
        {".gitignore": "*.log\n!keep.log\n\\\n", "sub/.gitignore": "out/\n", "tracked.log": "1"},
        """
        touch a.log keep.log && echo 2 > tracked.log && mkdir -p sub/out out __pycache__ .GIT &&
        touch sub/out/x out/x __pycache__/m.pyc .GIT/config && git config core.fsmonitor marker && git init -q nested
        """,
    )
    assert scan.edits.keys() == {"keep.log", "tracked.log", "out/x"}
    assert scan.left_out.keys() == {"a.log", "sub/out/x", ".GIT/config"}


def test_checkout_moves_between_trees(repository, each_operator):
    repo = repository(NO_SETUP | {"kept": "1", "old/file": "1"})
    head = repo.commit({"kept": "2", "old/file": None, "new/file": "3"})
    with repo.project(each_operator).open(head) as workspace:
        assert workspace.sandbox.run("ls; cat kept", 30).output == "kept\nnew\n2"
        workspace.checkout(repo.base)
        assert workspace.sandbox.run("ls; cat kept; git status --short", 30).output == "kept\nold\n1"
