"""Detected recipes, run with the real package clients against the machine's registries."""

import json
import shutil

import pytest

PACKAGE = '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n[project]\nname = "demo"\n'
PACKAGE += 'version = "1"\ndescription = ""\n'


def output(project, command, tree=None):
    with project.open(tree) as workspace:
        return workspace.sandbox.run(command, 60).output.strip()


def test_a_manifest_that_the_change_adds_is_installed(repository, each_operator):
    repo = repository({".github/proofpatch.yml": "test: python -m unittest", "test_a.py": ""})
    head = repo.commit({"requirements.txt": "six==1.16.0\n"})
    project = repo.project(each_operator)
    assert "No module named 'six'" in output(project, "python -c 'import six'")
    assert output(project, "python -c 'import six; print(six.__version__)'", head) == "1.16.0"


def test_a_lock_file_pins_and_the_package_is_imported_from_the_tree(repository, operator):
    repo = repository(
        {
            ".github/proofpatch.yml": "test: python -m unittest",
            "pyproject.toml": PACKAGE + 'dependencies = ["six"]\n',
            "pdm.lock": '[[package]]\nname = "six"\nversion = "1.15.0"\n',
            "src/demo.py": "import six\nprint(six.__version__, 'old')",
        }
    )
    head = repo.commit({"src/demo.py": "import six\nprint(six.__version__, 'new')"})
    assert output(repo.project(operator), "python -c 'import demo'", head) == "1.15.0 new"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_an_installed_copy_and_a_c_extension_follow_the_change(repository, operator):
    source = (
        '#include <Python.h>\nstatic PyModuleDef m = {PyModuleDef_HEAD_INIT, "fast", "%s"};\n'
        "PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&m); }"
    )
    script = (
        "from setuptools import *\nsetup(name='demo', py_modules=['slow'], ext_modules=[Extension('fast', ['f.c'])])"
    )
    repo = repository(
        {
            ".github/proofpatch.yml": "setup: pip install .",
            "setup.py": script,
            "f.c": source % "old",
            "slow.py": "'old'",
        }
    )
    head = repo.commit({"f.c": source % "new", "slow.py": "'new'"})
    command = "cd /tmp && python -c 'import fast, slow; print(fast.__doc__, slow.__doc__)'"
    assert output(repo.project(operator), command, head) == "new new"


def test_a_changed_npm_dependency_is_installed(repository, operator):
    repo = repository({"package.json": json.dumps({"dependencies": {"is-number": "6.0.0"}})})
    head = repo.commit({"package.json": json.dumps({"dependencies": {"is-number": "7.0.0"}})})
    project, command = repo.project(operator), """node -p 'require("is-number/package.json").version'"""
    assert [output(project, command, tree) for tree in (repo.base, head)] == ["6.0.0", "7.0.0"]
