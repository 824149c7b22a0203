"""Picks the kind of sandbox. There is no unsandboxed mode."""

from pkgutil import resolve_name

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import Backend
from proofpatch_runner.settings.operator import Operator

BACKENDS = {
    "docker": "proofpatch_runner.sandbox.docker:Docker",
    "bubblewrap": "proofpatch_runner.sandbox.bubblewrap:Bubblewrap",
}


def choose_backend(operator: Operator) -> Backend:
    """The one that the operator names, or else the first that is available."""
    if operator.sandbox and operator.sandbox not in BACKENDS:
        raise Blocked(f"PROOFPATCH_SANDBOX is {operator.sandbox!r}. It must be {' or '.join(BACKENDS)}.")
    refusals = []
    for name in [operator.sandbox] if operator.sandbox else BACKENDS:
        try:
            backend: Backend = resolve_name(BACKENDS[name])()
        except Blocked as refusal:
            refusals.append(f"- {refusal}")
        else:
            return backend
    advice = "Start Docker, or install bubblewrap (`apt-get install bubblewrap`)."
    raise Blocked("\n".join(["There is no sandbox to run the repository's code in.", *refusals, advice]))
