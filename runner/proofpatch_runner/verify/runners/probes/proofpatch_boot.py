"""Starts with every Python in the sandbox, and waits for pytest or unittest to be imported. Python 3.7 and later."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


def _join_pytest(config: Any) -> None:
    if "proofpatch_pytest" not in config.default_plugins:
        config.default_plugins += ("proofpatch_pytest",)


def _join_unittest(runner: Any) -> None:
    run = runner.TextTestRunner.run
    runner.TextTestRunner.run = lambda self, test: __import__("proofpatch_unittest").watch(run, self, test)


_WAITING = {"_pytest.config": _join_pytest, "unittest.runner": _join_unittest}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> Any:
        join = _WAITING.pop(name, None)
        if not join:
            return None
        from importlib.util import find_spec

        spec: Any = find_spec(name)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_join(module: Any) -> None:
                execute(module)
                join(module)

            spec.loader.exec_module = execute_and_join
        return spec


# It can be loaded twice: by a .pth file and as sitecustomize.
if not any(getattr(finder, "__module__", "") == "proofpatch_boot" for finder in sys.meta_path):
    _home = __file__.rpartition("/")[0]
    if _home not in sys.path:
        sys.path.append(_home)
    sys.meta_path.insert(0, _Finder)
