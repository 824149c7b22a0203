"""With no settings, the recipe comes from what the repository has."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from proofpatch_runner.environment.detect import detect_recipe
from proofpatch_runner.git.objects import FILE, Entry, blob_id
from proofpatch_runner.git.store import EMPTY_TREE, Store
from proofpatch_runner.settings.repository import Service, Settings

PYTEST = "pip install 'pytest>=6.2.5'"
PACKAGE = '[build-system]\nrequires = ["hatchling"]\n[project]\nname = "demo"\n'
PYTHON = {"pyproject.toml": PACKAGE, "tests/test_a.py": "def test_a(): pass\n"}
NPM_QUIET = "--ignore-scripts --no-audit --no-fund"


@pytest.fixture(scope="module")
def detect(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store") / "store.git")

    def detect(files, default_image=None, **settings):
        contents = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
        store.put(contents.values())
        tree = store.graft(EMPTY_TREE, {path: Entry(FILE, blob_id(content)) for path, content in contents.items()})
        return detect_recipe(store, tree, Settings(**settings), default_image)

    return detect


def node(test=None, **package):
    scripts = package.pop("scripts", {}) | ({"test": test} if test else {})
    return {"package.json": json.dumps({"scripts": scripts, **package}), "test/a.js": "", "index.js": ""}


def workflow(*commands, **job):
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"t": {"steps": [{"run": c} for c in commands], **job}}})}


def test_plain_unittest_installs_nothing(detect):
    recipe = detect({"calc.py": "", "test_calc.py": "import unittest"}, test="python -m unittest")
    assert (recipe.setup, recipe.python, recipe.checks) == ((), True, ())


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({}, [PYTEST, "pip install -e ."]),
        ({"pyproject.toml": PACKAGE + '[project.optional-dependencies]\ntest = ["a"]\ndev = ["b"]\ndocs = ["c"]'},
         [PYTEST, "pip install -e '.[test]'"]),
        ({"pyproject.toml": PACKAGE + '[project.optional-dependencies]\ndev = ["b"]'},
         [PYTEST, "pip install -e '.[dev]'"]),
        ({"pyproject.toml": PACKAGE + '[dependency-groups]\ntests = ["a>1", "Demo[cli]", {include-group = "x"}]\n'
          'x = ["b", "tox", {include-group = "tests"}]'},
         ["pip install 'a>1' b 'pytest>=6.2.5'", "pip install -e '.[cli]'"]),
        ({"pyproject.toml": PACKAGE + '[dependency-groups]\ndev = ["a", "mypy", "ipython", "sphinx-theme"]',
          "tests/test_b.py": "import IPython"},
         ["pip install a ipython 'pytest>=6.2.5'", "pip install -e ."]),
        ({"requirements/tests.txt": "", "requirements/tests-min.txt": "", "requirements/docs.txt": ""},
         ["pip install -r requirements/tests.txt", PYTEST, "pip install -e ."]),
        ({"tox.ini": "[base]\ndeps = a  # why\n[testenv]\nextras = cli\ndeps =\n  {[base]deps}\n  py27: b\n  !min: c\n"
          "  -r{toxinidir}/more.txt\n  -r missing.txt\n", "more.txt": ""},
         ["pip install -r more.txt", "pip install a c 'pytest>=6.2.5'", "pip install -e '.[cli]'"]),
        ({"pyproject.toml": "", "setup.py": "setup(tests_require=['a[b]', 'c'], extras_require={'testing': []})"},
         ["pip install 'a[b]' c 'pytest>=6.2.5'", "pip install -e '.[testing]'"]),
        (workflow("python -m pip install -U pip a django==${{ matrix.django }}", "pip install -e .[all] && pytest"),
         ["pip install a 'pytest>=6.2.5'", "pip install -e '.[all]'"]),
        ({".devcontainer/devcontainer.json": '{\n// note\n"postCreateCommand": "pip install a",\n}'},
         ["pip install a 'pytest>=6.2.5'", "pip install -e ."]),
        ({"pytest.ini": "[pytest]\naddopts = --cov=demo", "tests/conftest.py": "import yaml\nimport unheard_of\n"},
         [f"{PYTEST} pytest-cov PyYAML", "pip install -e ."]),
        ({"pyproject.toml": '[project]\nname = "app"\ndependencies = ["a"]'}, ["pip install a 'pytest>=6.2.5'"]),
        ({"pyproject.toml": "[tool.other]", "requirements.txt": "", "requirements-dev.txt": ""},
         ["pip install -r requirements.txt", "pip install -r requirements-dev.txt", PYTEST]),
        ({"pyproject.toml": '[tool.poetry]\npackage-mode = false\n'
          '[tool.poetry.dependencies]\npython = "^3.9"\na = "^1.2"\n'
          '[tool.poetry.group.test.dependencies]\nb = {version = "~0.3.1", extras = ["x"]}\nc = "*"'},
         ["pip install 'a>=1.2,==1.*' 'b[x]>=0.3.1,==0.3.*' c 'pytest>=6.2.5'"]),
    ],
    ids=["bare", "extras", "dev extra", "groups", "tools", "files", "tox", "setup.py", "workflow", "devcontainer",
         "undeclared", "application", "requirements", "poetry"],
)  # fmt: skip
def test_python_set_up(detect, files, setup):
    assert list(detect(PYTHON | files).setup) == setup


def test_an_extra_is_installed_if_the_tests_cannot_load_without_it(detect):
    extras = '[project.optional-dependencies]\nall = ["PyYAML", "a"]\nyaml = ["PyYAML"]\nb = ["b"]\ndocs = ["c"]'
    tests = "import yaml\nimport c\ntry:\n    import b\nexcept ImportError:\n    pass\n"
    setup = detect({"pyproject.toml": PACKAGE + extras, "requirements.txt": "", "tests/test_a.py": tests}).setup
    assert (setup[0], setup[-1]) == ("pip install -r requirements.txt", "pip install -e '.[yaml]'")


def test_an_extra_is_installed_if_the_tests_use_the_module_that_needs_it(detect):
    extras = '[project.optional-dependencies]\ntoc = ["python-a"]\ngpu = ["b"]\n'
    files = {"pyproject.toml": PACKAGE + extras, "demo/ext/toc.py": "import a", "demo/ext/gpu.py": "import b"}
    assert detect(files | {"tests/test_a.py": "demo.load('toc')"}).setup[-1] == "pip install -e '.[toc]'"


def test_a_list_that_tox_names_replaces_the_one_that_only_has_the_right_name(detect):
    files = {"requirements-tests36.txt": "", "requirements-tests39.txt": ""}
    setup = detect(PYTHON | files | {"tox.ini": "[testenv]\ndeps = -r requirements-tests39.txt"}).setup
    assert setup == ("pip install -r requirements-tests39.txt", PYTEST, "pip install -e .")


def test_the_python_fallback_keeps_each_test_dependency_that_can_be_installed(detect):
    extras = '[project.optional-dependencies]\ntest = ["a", "pytest-ruff", "demo[more]"]\nmore = ["b", "demo[test]"]'
    files = {
        "requirements/test.txt": "# why\n-r base.txt\nc==1 \\\n  --hash=sha256:0\n-e .\n",
        "requirements/base.txt": "d  # why\n-r test.txt",
    }
    assert detect(PYTHON | files | {"pyproject.toml": PACKAGE + extras}).fallback == (
        "pip install d; pip install c==1 || pip install c; pip install a; pip install b; true",
        PYTEST,
        "pip install -e .",
    )


def test_a_lint_plug_in_is_installed_only_if_pytest_would_not_start_without_it(detect):
    files = {"tox.ini": "[pytest]\naddopts = --flake8\n[testenv]\ndeps =\n  pytest-flake8\n  pytest-mypy"}
    assert detect(PYTHON | files).setup[0] == f"{PYTEST} pytest-flake8"


def test_a_developers_extra_is_installed_without_its_tools(detect):
    extras = '[project.optional-dependencies]\ndev = ["a<2", "sphinx", "tox", "demo[cli]"]\ncli = ["b"]'
    setup = detect(PYTHON | {"pyproject.toml": PACKAGE + extras, "requirements.txt": "-e .[dev]"}).setup
    assert setup == ("pip install 'a<2' 'pytest>=6.2.5'", "pip install -e '.[cli]'")


def test_a_linter_stays_in_the_range_that_a_group_allows(detect):
    poetry = (
        '[tool.poetry.dev-dependencies]\nblack = {version = "22.1.0"}\nruff = "^0.0.272"\n[tool.black]\n[tool.ruff]'
    )
    setup = detect(PYTHON | {"pyproject.toml": PACKAGE + poetry}).setup
    assert setup[0] == "pip install 'ruff==0.0.272.*,>=0.0.272' black==22.1.0 || true"


def test_what_tox_varies_is_installed_if_the_tests_import_it(detect):
    tox = "[testenv]\ndeps =\n  f10: Frame==1.10.*\n  f9: frame==1.9.*\n  py27: argparse\n  pg: driver\n  min: other==1"
    setup = detect(PYTHON | {"tox.ini": tox, "tests/test_a.py": "import argparse\nimport frame\nimport other"}).setup
    assert setup[0] == "pip install 'Frame==1.10.*' other 'pytest>=6.2.5'"


def test_tests_that_commit_get_a_git_identity(detect):
    assert "user.email" in detect(PYTHON | {"tests/test_a.py": "run(['git', 'commit'])"}).setup[0]


def test_django_gets_the_settings_that_are_kept_for_tests(detect):
    files = PYTHON | {
        "tests/test_a.py": "from django.test import TestCase",
        "tests/settings.py": "COLOUR = 1",
        "tests/site/settings.py": "INSTALLED_APPS = []",
        "tests/other_settings.py": "",
    }
    recipe = detect(files)
    assert recipe.test == "python -m pytest --ds=tests.site.settings"
    assert recipe.setup[0] == f"{PYTEST} pytest-django Django tzdata"
    named = workflow("DJANGO_SETTINGS_MODULE=tests.other_settings pytest")
    assert detect(files | named).test == "python -m pytest --ds=tests.other_settings"
    for own in (
        {"tests/conftest.py": "settings.configure()"},
        {"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = a"},
        {"tox.ini": "[testenv]\nsetenv = DJANGO_SETTINGS_MODULE = a"},
    ):
        assert detect(files | own).test == "python -m pytest"


def test_files_that_only_unittest_would_find_are_run_too(detect):
    files = PYTHON | {"tests/test_a.py": "", "tests/tests.py": "class A(TestCase):\n    def test_a(self): pass"}
    assert detect(files).test == "python -m pytest -o 'python_files=test*.py *_test.py'"


def test_a_check_in_tox_may_span_lines_and_have_default_arguments(detect):
    tox = "[testenv:lint]\ncommands =\n  flake8 \\\n    {posargs:demo tests}\n  mypy --strict {posargs: demo}\n"
    assert detect(PYTHON | {"tox.ini": tox}).checks == ("flake8 demo tests", "mypy --strict demo")
    tox = "[testenv:lint]\ncommands = {envbindir}/flake8 {toxinidir}/demo\n  {envpython} -m isort --apply {toxinidir}"
    assert detect(PYTHON | {"tox.ini": tox}).checks == ("flake8 demo", "isort --check --diff .")
    tox = "[testenv:lint]\ndeps =\n  flake8 == 7.1\ncommands = flake8 --exclude=tests demo"
    assert detect(PYTHON | {"tox.ini": tox}).checks == ("flake8 --exclude=tests demo",)


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "docs:\n\tpip install sphinxy\ntest: lint\n\t@uv run --all-extras pytest tests $(ARGS)\n"},
        {"Justfile": 'docs:\n  pip install sphinxy\n\ntest *args="-x":\n  uv run --all-extras pytest tests {{args}}\n'},
    ],
    ids=["make", "just"],
)
def test_the_recipe_named_test_tells_what_the_tests_need(detect, files):
    recipe = detect(PYTHON | {"pyproject.toml": PACKAGE + '[project.optional-dependencies]\ncli = ["a"]'} | files)
    assert (recipe.setup, recipe.test) == ((PYTEST, "pip install -e '.[cli]'"), "python -m pytest tests")


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "python -m pytest"),
        ({"tox.ini": "[testenv]\ncommands = coverage run -m pytest -x --cov tests -m 'not slow' {posargs:tests}"},
         "python -m pytest -m 'not slow' tests"),
        (workflow("uv run pytest tests/test_a.py", "pytest other") | {"other/test_b.py": ""},
         "python -m pytest tests/test_a.py other"),
        ({"tests/test_a.py": "", "Makefile": "test:\n\tpython3 -m unittest discover -s tests"},
         "python -m unittest discover -s tests"),
        ({"tests/test_a.py": "", "manage.py": ""}, "python manage.py test"),
    ],
)  # fmt: skip
def test_python_test_command(detect, files, command):
    assert detect(PYTHON | files).test == command


def test_only_the_checks_that_a_repository_uses_run_and_none_rewrites_files(detect):
    hooks = "repos:\n- repo: x/ruff-pre-commit\n  rev: v0.9.6\n  hooks: [{id: ruff}, {id: ruff-format}]\n"
    files = {".pre-commit-config.yaml": hooks, "setup.cfg": "[flake8]\n"} | workflow("mypy --strict src", "pytest")
    recipe = detect(PYTHON | files)
    assert recipe.checks == ("ruff check --no-fix .", "ruff format --diff .", "mypy --strict src")
    assert recipe.setup[0] == "pip install ruff==0.9.6 mypy || true"
    assert detect(PYTHON | {"setup.cfg": "[flake8]\n"}).checks == ("flake8 .",)
    bundled = {".pre-commit-config.yaml": "repos: [{repo: x/many-hooks, rev: v2.1.0, hooks: [{id: flake8}]}]"}
    locked = {"pdm.lock": '[[package]]\nname = "flake8"\nversion = "7.1.0"\n'}
    assert detect(PYTHON | bundled | locked).setup[0] == "pip install flake8==7.1.0 || true"
    assert detect(PYTHON | files, checks=[]).checks == ()


@pytest.mark.parametrize(
    ("files", "image"),
    [
        (PYTHON, "python:3.13"),
        (PYTHON | {".python-version": "3.10.4\n"}, "python:3.10"),
        (PYTHON | {"pyproject.toml": PACKAGE + 'requires-python = ">=3.8,<3.12"'}, "python:3.11"),
        (PYTHON | {"pyproject.toml": PACKAGE + 'requires-python = ">=3.14"'}, "python:3.14"),
        (PYTHON | {"setup.py": "'Programming Language :: Python :: 3.6'"}, "python:3.9"),
        (PYTHON | workflow("pytest", strategy={"matrix": {"python-version": ["3.9", "3.10"]}}), "python:3.10"),
        (PYTHON | {".devcontainer.json": '{"image": "company/dev:1"}'}, "company/dev:1"),
        (PYTHON | workflow("pytest", container={"image": "company/ci"}), "company/ci"),
        (node("jest") | {".nvmrc": "v20.11.0"}, "node:20"),
        (node("jest", engines={"node": "^18.17 || ^20"}), "node:20"),
        (node("jest", engines={"node": ">=12"}), "node:22"),
        ({"go.mod": "module a\ngo 1.23.1\n"}, "golang:1.23"),
    ],
)
def test_image(detect, files, image):
    assert detect(files).image == image
    assert detect(files, "operators").image == "operators"
    assert detect(files, "operators", image="chosen").image == "chosen"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (node("mocha"), "npm test"),
        (node("npm run unit", scripts={"pretest": "npm run lint", "lint": "x", "unit": "tape t", "posttest": "aud"}),
         "tape t"),
        (node("run-s build test:*", scripts={"build": "tsc", "test:unit": "jest", "test:types": "tsd"}), "tsc && jest"),
        (node("xo && ava"), "ava"),
        (node('echo "Error: no test specified" && exit 1', devDependencies={"vitest": "3"}), "vitest run"),
        (node(), "node --test"),
        ({"package.json": '{"main": "dist/index.js", "scripts": {"test": "mocha", "build": "tsc"}}',
          "test/a.js": "require('..')"},
         "npm run build && npm test"),
    ],
)  # fmt: skip
def test_node_test_command(detect, files, command):
    assert detect(files).test == command


def test_node_set_up_follows_the_lock_file_and_its_checks_the_scripts(detect):
    files = node("jest", scripts={"lint": "eslint --fix ."}, devDependencies={"eslint": "9", "typescript": "5"})
    assert detect(node("node --test")).setup == ()
    assert detect(files).setup[0] == f"npm install --no-package-lock {NPM_QUIET}"
    assert detect(files | {"package-lock.json": "{}"}).setup[0] == f"npm ci {NPM_QUIET}"
    assert detect(files | {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}).setup[0] == "npm install -g pnpm@8"
    assert detect(files | {"eslint.config.js": "", "tsconfig.json": ""}).checks == ("eslint .", "tsc --noEmit")
    workspace = {"package.json": '{"workspaces": ["apps/*"]}', "package-lock.json": "{}"}
    inner = {f"apps/web/{path}": text for path, text in files.items()}
    assert detect(workspace | inner).setup[0] == f"cd ../.. && npm ci {NPM_QUIET}"


def test_a_folder_that_is_a_dependency_is_linked_and_not_copied(detect):
    assert detect(node("tape test", devDependencies={"itself": "."})).setup[0].endswith(" --install-links=false")


def test_the_node_fallback_installs_only_what_the_tests_use(detect):
    tools = dict.fromkeys(["tape", "@scope/helper", "browserify", "@babel/core"], "1")
    files = node("tape test", devDependencies=tools) | {"test/a.js": "require('@scope/helper/deep')"}
    assert detect(files).fallback[0].startswith("npm pkg delete 'devDependencies[browserify]' && npm install")


def test_go(detect):
    recipe = detect({"go.mod": "module a\nrequire b v1.0.0\n", "a_test.go": ""} | workflow("go vet ./...", "go test"))
    assert (recipe.setup, recipe.test, recipe.checks) == (("go mod download",), "go test ./...", ("go vet ./...",))


def test_the_project_is_where_the_tests_are(detect):
    backend = {f"backend/{path}": text for path, text in PYTHON.items()}
    others = {
        "package.json": '{"devDependencies": {"prettier": "3"}}',
        "docs/requirements.txt": "",
        "pyproject.toml": "",
    }
    recipe = detect(backend | others)
    assert (recipe.directory, recipe.setup) == ("backend", (PYTEST, "pip install -e ."))
    assert not detect(node("jest") | {"scripts/release.py": ""}).python
    assert detect(PYTHON | node("jest"), test="npx jest").image == "node:22"
    assert detect({"Makefile": "test:\n\t./check\n"}).test == "make test"
    assert detect({"README.md": ""}).test is None


def test_data_gets_python_and_no_test_command(detect):
    recipe = detect({"sales.XLSX": "", "costs.csv": "", "plot.py": ""})
    assert (recipe.python, recipe.setup, recipe.test) == (True, ("pip install openpyxl",), None)
    assert detect({"costs.csv": ""}).setup == ()


def test_services_come_from_the_workflow_that_tests(detect):
    services = {
        "db": {"image": "postgres:16", "ports": ["5432:5432"], "env": {"POSTGRES_PASSWORD": "x"}},
        "unknowable": {"image": "redis:${{ matrix.redis }}", "ports": ["6379:6379"]},
    }
    files = PYTHON | workflow("pytest", services=services, env={"DB": "localhost", "KEY": "${{ secrets.KEY }}"})
    recipe = detect(files)
    assert recipe.services == {"db": Service(image="postgres:16", port=5432, env={"POSTGRES_PASSWORD": "x"})}
    assert recipe.env == {"DB": "localhost"}
    assert detect(files, services={}).services == {}


def test_files_as_windows_saves_them_give_the_same_recipe(detect):
    files = PYTHON | {"tox.ini": "[testenv]\ndeps =\n  a\ncommands = pytest \\\n  tests\n", ".python-version": "3.12\n"}
    assert detect({path: text.replace("\n", "\r\n").encode("utf-8-sig") for path, text in files.items()}) == detect(
        files
    )


KEYS = st.sampled_from(
    "scripts test build devDependencies engines node main jobs steps run services ports image env container "  # noqa: SIM905
    "repos hooks id rev project name dependencies optional-dependencies dependency-groups tool poetry group "
    "hatch envs tox env_run_base commands deps requires-python".split()
)
LEAVES = st.sampled_from(["", "pytest", "npm test", "'", "1:1", "[", "^", 3, True])
SHAPES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4))


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(inner)}" for key, inner in value.items()) + "}"
    return "[" + ", ".join(map(as_toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(KEYS, SHAPES, min_size=6), st.binary(max_size=20))
def test_manifests_of_any_shape_still_give_a_recipe(detect, data, noise):
    files = dict.fromkeys(("package.json", ".github/workflows/a.yml", ".pre-commit-config.yaml"), json.dumps(data))
    files |= {"pyproject.toml": "\n".join(f"{key} = {as_toml(value)}" for key, value in data.items())}
    recipe = detect(files | {"tox.ini": noise, "setup.cfg": noise, "test_a.py": noise}, test="pytest; npm test")
    assert any("pytest" in command for command in recipe.setup)
