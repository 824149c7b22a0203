"""The sample repository's bug, and a model's replies that mend it."""

from pathlib import Path

from tests.support.model import call

FOLDER = Path(__file__).parents[1] / "samples" / "tabsplit"
SOURCE, TESTS = "tabsplit/bill.py", "tests/test_bill.py"

TITLE = "Splitting a bill loses cents"
BODY = "`split(10000, 3)` gives `[3333, 3333, 3333]`, so we paid 99.99 of a bill of 100.00. The shares should add up."


def add_test(name, *lines):
    anchor = "    def test_needs_somebody(self):"
    body = "".join(f"        {line}\n" for line in lines)
    return call("edit", path=TESTS, old=anchor, new=f"    def test_{name}(self):\n{body}\n{anchor}")


ADD_TEST = add_test("no_cent_is_lost", "self.assertEqual(split(10000, 3), [3334, 3333, 3333])")
MEND = call(
    "edit",
    path=SOURCE,
    old="    return [total // people] * people",
    new="    share, spare = divmod(total, people)\n    return [share + 1] * spare + [share] * (people - spare)",
)
ACCOUNT = {
    "title": "Hand out the cents that do not divide evenly",
    "summary": "`split` rounded every share down and dropped the remainder. The spare cents now go to the first "
    "people in the list, one each, so the shares add up to the total.",
    "files": {SOURCE: "Hand out the remainder.", TESTS: "The bill from the issue."},
    "risks": ["The first people in the list always pay the extra cent."],
}
FINISH = call("finish", **ACCOUNT)
FIX = [ADD_TEST, MEND, FINISH]
"""All in one reply."""

STEP_BY_STEP = [
    call("read", path=SOURCE),
    [ADD_TEST, call("run", command="python -m unittest")],
    [MEND, call("run", command="python -m unittest")],
    FINISH,
]
