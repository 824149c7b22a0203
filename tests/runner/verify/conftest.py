import os

import pytest

from tests.conftest import available
from tests.runner.verify.cases import Bench


@pytest.fixture(scope="session")
def bench_home(tmp_path_factory):
    """One for all workers, so that each environment is built once."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if os.environ.get("PYTEST_XDIST_WORKER") else own) / "verify"


@pytest.fixture
def bench(bench_home, tmp_path):
    return Bench(available("bubblewrap", bench_home), tmp_path)
