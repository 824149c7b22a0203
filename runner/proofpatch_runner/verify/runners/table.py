"""Every runner. A new one is a module in this folder and an entry here."""

from proofpatch_runner.verify.runners import go, javascript, junit, python, tap

RUNNERS = (python.RUNNER, javascript.RUNNER, go.RUNNER, junit.RUNNER, tap.RUNNER)
