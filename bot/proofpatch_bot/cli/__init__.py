"""The `proofpatch` command. A command's module is imported only when it is run."""

import atexit
import gc
import json
import sys
from pkgutil import resolve_name

import typer

from proofpatch_runner.disk import tells_of_full_disk
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.redact import load_rules_ahead

COMMANDS = {
    "fix": "working:fix",
    "explain": "working:explain",
    "review": "working:review",
    "verify": "verifying:verify",
    "resume": "continuing:resume",
    "rollback": "continuing:rollback",
    "runs": "inspecting:runs",
    "show": "inspecting:show",
    "replay": "inspecting:replay",
    "stats": "inspecting:stats",
    "eval": "evaluating:evaluate",
    "doctor": "operating:doctor",
    "schema": "operating:schema",
    "prune": "operating:prune",
    "init": "onboarding:init",
    "setup-app": "onboarding:setup_app",
    "serve": "service:serve",
    "worker": "service:worker",
    "action": "action:action",
}
_FULL_DISK = "The disk is full. Make room for PROOFPATCH_HOME and TMPDIR; `proofpatch resume` then goes on with a run."


def main() -> None:
    # Imports make many objects and little garbage. Searching them costs a quarter of start-up and most of shutdown.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    asked = sys.argv[1] if len(sys.argv) > 1 else ""
    if asked in ("fix", "explain", "review", "verify", "resume"):
        load_rules_ahead()
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_overview)
    for name in [asked] if asked in COMMANDS else COMMANDS:
        app.command(name)(resolve_name(f"{__name__}.{COMMANDS[name]}"))
    try:
        app(prog_name="proofpatch")
    except Exception as error:
        if not (reason := _explained(error)):
            raise
        if "--json" in sys.argv:
            print(json.dumps({"run_id": None, "state": "blocked", "verdict": "blocked", "reason": reason}))
        print(reason, file=sys.stderr)
        sys.exit(2)


def _explained(error: Exception) -> str | None:
    """None for a fault of our own, which deserves its traceback."""
    if isinstance(error, Blocked):
        return str(error)
    if tells_of_full_disk(str(error)):
        return _FULL_DISK
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. If it is in PROOFPATCH_HOME, set that to a folder of your own."
    return None


def _overview(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Turn an issue into a change that carries its own evidence."""
    if version:
        from importlib import metadata

        print(metadata.version("proofpatch"))
