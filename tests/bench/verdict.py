"""From a finished change to its verdict, before pinning, with the environment and baseline cached."""

import statistics
import time

from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.verify.judge import baseline, verify
from tests.bench.rows import Row
from tests.runner.verify.cases import Bench, edited, load

SAMPLE = load("python")
CHANGE = SAMPLE["right"]["a fix with a test"]["change"]
BUSY = """
def test_{0}():
    end = time.process_time() + 0.1
    while time.process_time() < end:
        assert mean([{0}]) == {0}
"""


def measure(folder):
    bench = Bench(Operator(home=folder / "home", sandbox="docker"), folder)
    busy = {"tests/test_mean.py+": "import time\n" + "".join(map(BUSY.format, range(100)))}
    project, head = _prepared(bench, busy, CHANGE)
    pairs = [(_verdict(project, head), _one_run(project)) for _ in range(3)]
    ours, floor = map(statistics.median, zip(*pairs, strict=True))
    yield Row("Finish to verdict, 10 s suite", ours, "s", floor, "one run of the suite", at_most=1.3 * floor)

    small, large = (_verdict(*_prepared(bench, _many_tests(count), CHANGE)) for count in (2000, 20_000))
    yield Row("Verdict on a suite of 20,000 tests", large, "s", small, "2,000 tests")
    small, large = (_verdict(*_prepared(bench, *_many_files(count))) for count in (50, 500))
    yield Row("Verdict on a diff of 500 files", large, "s", small, "50 files")


def _prepared(bench, additions, change):
    project, head = bench.prepare(edited(SAMPLE["files"], additions), SAMPLE["settings"], change)
    baseline(project)
    return project, head


def _verdict(project, head):
    started = time.perf_counter()
    evidence = verify(project, head)
    assert evidence.verdict == "verified", evidence.headline
    return time.perf_counter() - started


def _one_run(project):
    with project.open() as workspace:
        return workspace.sandbox.run(project.recipe.test, 600).seconds


def _many_tests(count):
    tests = "".join(f"def test_{n}():\n    assert double({n}) == {2 * n}\n" for n in range(100))
    return {f"tests/test_{n}.py": f"from calc import double\n{tests}" for n in range(count // 100)}


def _many_files(count):
    """Half of them are modules that change, and half their test files, each with a new test."""
    files, change = {}, {}
    for name in (f"module_{n}" for n in range(count // 2)):
        files[f"{name}.py"] = "def answer():\n    return 1\n" + "SETTING = 0\n" * 200
        files[f"tests/test_{name}.py"] = f"from {name} import answer\ndef test_old():\n    assert answer()\n"
        change[f"{name}.py~"] = ["return 1", "return 2"]
        change[f"tests/test_{name}.py+"] = "def test_new():\n    assert answer() == 2\n"
    return files, change
