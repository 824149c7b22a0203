"""The installed command, run to its end."""

import json
import subprocess
from dataclasses import dataclass

import pytest

from tests.support.doors import PROOFPATCH, process_environment


@dataclass(frozen=True)
class Command:
    variables: dict
    under: tuple = ()

    def start(self, *arguments, **variables):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = process_environment(self.variables | variables)
        return subprocess.Popen([*self.under, PROOFPATCH, *map(str, arguments)], env=environment, text=True, **pipes)

    def __call__(self, *arguments, exits=0, **variables):
        """What it printed: on standard error too, unless JSON was asked for."""
        process = self.start(*arguments, **variables)
        out, errors = process.communicate()
        assert process.returncode == exits and "Traceback" not in errors, out + errors
        return json.loads(out) if "--json" in arguments else out + errors


@pytest.fixture
def proofpatch(variables):
    return Command(variables)
