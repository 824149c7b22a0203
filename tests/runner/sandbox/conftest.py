import contextlib
import os

import pytest

from proofpatch_runner.sandbox.backend import Spec
from proofpatch_runner.sandbox.bubblewrap import Bubblewrap
from proofpatch_runner.sandbox.choose import BACKENDS, choose_backend
from proofpatch_runner.sandbox.session import Sandbox
from tests.conftest import available

HOST_USER = 1234


@contextlib.contextmanager
def ordinary_user():
    os.setresgid(HOST_USER, HOST_USER, 0)
    os.setresuid(HOST_USER, HOST_USER, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


class BubblewrapWithoutRoot(Bubblewrap):
    def __init__(self):
        with ordinary_user():
            super().__init__()

    def start(self, spec):
        with ordinary_user():
            return super().start(spec)


@pytest.fixture(scope="session", params=[*BACKENDS, *(["bubblewrap-without-root"] if os.geteuid() == 0 else [])])
def start(request, tmp_path_factory):
    """Starts a sandbox on each backend in turn. Its arguments are those of Spec."""
    operator = available(request.param.partition("-")[0], tmp_path_factory.mktemp("home"))
    backend = choose_backend(operator) if request.param in BACKENDS else BubblewrapWithoutRoot()

    def start(**options):
        return Sandbox(backend, Spec(operator.image or "python:3.13", "contract-tests", **options))

    start.backend = backend
    return start


@pytest.fixture(scope="session")
def sandbox(start):
    """One for all tests that leave it in working order."""
    with start() as sandbox:
        yield sandbox
