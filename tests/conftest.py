import itertools
import os

import pytest
from hypothesis import settings

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.choose import BACKENDS, choose_backend
from proofpatch_runner.settings.operator import Operator
from tests.support.repositories import Repository

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def available(sandbox, home):
    operator = Operator(home=home, sandbox=sandbox, model=None, model_url=None, database_url=None, storage_url=None)
    try:
        choose_backend(operator)
    except Blocked as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return operator


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """Repositories have caches of their own in it. Sharing it spares each test an empty virtual environment."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def home(tmp_path, shared_cache):
    home = tmp_path / "home"
    home.mkdir()
    (home / "cache").symlink_to(shared_cache)
    return home


@pytest.fixture
def operator(home):
    """With bubblewrap, which starts fastest."""
    return available("bubblewrap", home)


@pytest.fixture
def docker_operator(home):
    return available("docker", home)


@pytest.fixture(params=BACKENDS)
def each_operator(request, home):
    return available(request.param, home)


@pytest.fixture
def repository(tmp_path):
    numbers = itertools.count()
    return lambda files: Repository(tmp_path / f"repository{next(numbers)}", files)
