import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofpatch_runner.verify.logs import reports_passing, telling_lines

# For each runner: a passing line, a failure, what must be kept of it, and the end of a failing and of a passing run.
RUNNERS = {
    "pytest": (
        "tests/test_a.py::test_{n} PASSED   [ 10%]",
        "____ test_bad{n} ____\n\n    def test_bad():\n>       assert f() == {n}\nE       assert 0 == {n}\n",
        ["test_bad{n}", "assert 0 == {n}"],
        ("==== 9 failed, 900 passed in 1.2s ====", "==== 900 passed in 1.2s ===="),
    ),
    "unittest": (
        "test_{n} (a.A.test_{n}) ... ok",
        "FAIL: test_bad{n} (a.A)\n-----\nTraceback (most recent call last):\nAssertionError: 0 != {n}\n",
        ["test_bad{n}", "0 != {n}"],
        ("Ran 909 tests in 1s\n\nFAILED (failures=9)", "Ran 900 tests in 1s\n\nOK"),
    ),
    "go": (
        "=== RUN   Test{n}\n--- PASS: Test{n} (0.00s)",
        "--- FAIL: TestBad{n} (0.00s)\n    a_test.go:7: got 0, want {n}",
        ["TestBad{n}", "got 0, want {n}"],
        ("FAIL\nFAIL\texample.com/a\t0.1s", "PASS\nok  \texample.com/a\t0.1s"),
    ),
    "go -v": (
        "=== RUN   Test{n}\n--- PASS: Test{n} (0.00s)",
        "=== RUN   TestBad{n}\n    a_test.go:7: got 0, want {n}\n--- FAIL: TestBad{n} (0.00s)",
        ["TestBad{n}", "got 0, want {n}"],
        ("FAIL\nFAIL\texample.com/a\t0.1s", "PASS\nok  \texample.com/a\t0.1s"),
    ),
    "jest": (
        "    ✓ case {n} (1 ms)",
        "  ● a > bad {n}\n\n    expect(received).toBe(expected)\n\n    Expected: {n}\n    Received: 0\n",
        ["bad {n}", "Expected: {n}"],
        ("Tests:       9 failed, 900 passed, 909 total", "Tests:       900 passed, 900 total"),
    ),
    "vitest": (
        " ✓ a.test.js > case {n}",
        " FAIL  a.test.js > bad {n}\nAssertionError: expected 0 to be {n}\n",
        ["bad {n}", "expected 0 to be {n}"],
        ("      Tests  9 failed | 900 passed (909)", "      Tests  900 passed (900)"),
    ),
    "mocha": (
        "    ✔ case {n}",
        "  {n}) group\n       bad {n}:\n\n      AssertionError [ERR_ASSERTION]: 0 == {n}\n      at a.js:1:1\n",
        ["bad {n}", "0 == {n}"],
        ("  900 passing (1s)\n  9 failing", "  900 passing (1s)"),
    ),
    "tap": (
        "ok {n} should be equal",
        "not ok {n} bad {n}\n  ---\n    operator: equal\n    expected: {n}\n    actual:   0\n  ...",
        ["bad {n}", "expected: {n}"],
        ("1..909\n# tests 909\n# pass  900\n# fail  9", "1..900\n# tests 900\n# pass  900\n\n# ok"),
    ),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_every_failure_keeps_its_name_and_assertion(runner):
    passing, failure, kept, (ending, _) = RUNNERS[runner]
    blocks = [(failure if n % 100 == 1 else passing).format(n=n) for n in range(900)]
    log = "\n".join([*blocks, ending])
    told = telling_lines(log, 2000)
    assert len(told) <= 2000
    assert [text.format(n=n) for n in range(1, 900, 100) for text in kept if text.format(n=n) not in told] == []
    assert told.endswith(ending.split("\n")[-1])
    assert not reports_passing(log)


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_passing_suite_becomes_a_few_lines(runner):
    passing, _, _, (_, ending) = RUNNERS[runner]
    log = "\n".join(["a script's answer: 42", *(passing.format(n=n) for n in range(900)), ending])
    told = telling_lines(log, 4000).split("\n")
    assert len(told) <= 8
    assert (told[0], told[-1]) == ("a script's answer: 42", ending.split("\n")[-1])
    assert reports_passing(log + "\n+a line of a later command" * 50)


def test_other_output_keeps_its_first_error_and_both_ends():
    lines = [f"compiling part {n}" for n in range(5000)]
    lines[2500] = "main.c:3:1: error: expected ';'"
    told = telling_lines("\n".join(lines), 1000)
    assert all(line in told.split("\n") for line in (lines[0], lines[2500], lines[-1]))


def test_a_private_key_is_not_parted_from_the_line_that_gives_it_away():
    body = "Ab1+" * 16
    log = "\n".join(["noise"] * 900 + ["-----BEGIN PRIVATE KEY-----", *[body] * 25, "-----END PRIVATE KEY-----"])
    assert body not in telling_lines(log, 600)


PIECES = st.sampled_from(["\n", "\n", " ", "FAILED a::b - ", "E   ", "not ok ", "1 passed", "word" * 60, "x", "1) "])


@given(st.lists(PIECES, max_size=200).map("".join), st.integers(60, 900))
def test_it_stays_within_the_budget_and_never_cuts_a_word(output, budget):
    told = telling_lines(output, budget)
    assert len(told) <= budget
    assert told == output or len(output) > budget
    assert all(word in output.split() or word.strip("[.]0123456789") in ("", "lines", "cut") for word in told.split())
