"""A tiny project with one bug, and the moves that a model might make in it."""

from tests.support.model import call

SETTINGS = ".github/proofpatch.yml"
TEST_COMMAND = "python -m unittest"
FILES = {
    SETTINGS: f"setup: []\ntest: {TEST_COMMAND}\n",
    "calc.py": "def add(a, b):\n    return a + b\n\n\ndef mean(numbers):\n    return sum(numbers) // len(numbers)\n",
    "test_calc.py": (
        "import unittest\n\nfrom calc import add, mean\n\n\nclass Calc(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n"
    ),
}
GOAL = "mean([1, 2]) gives 1, not 1.5"

ADD_TEST = call(
    "edit", path="test_calc.py", old="", new="\n    def test_mean(self):\n        self.assertEqual(mean([1, 2]), 1.5)\n"
)
FIX = call("edit", path="calc.py", old="//", new="/")
BREAK = call("edit", path="calc.py", old="a + b", new="a - b")
MEND = call("edit", path="calc.py", old="a - b", new="a + b")
RUN_TESTS = call("run", command=f"{TEST_COMMAND} 2>&1 | tail -n 5")
FINISH = call("finish", summary="Fixed. All tests pass.")
SOLVE = [ADD_TEST, FIX, FINISH]


def calculator(settings="", **files):
    return FILES | {SETTINGS: FILES[SETTINGS] + settings} | files
