"""What each tool gives the model."""

import json

from proofpatch_runner.agent.loop import prompt
from proofpatch_runner.record import events as e
from tests.support.calculator import FINISH, SOLVE
from tests.support.model import call

BIG = "".join(f"def function_{n}(x):\n    return x + {n}\n\n" for n in range(150))


def results(scene, *calls, files=None):
    return scene(files=files).play(list(calls), call("ask", question="Done?")).results


def test_there_are_twelve_tools_at_most_and_each_says_when_not_to_use_it():
    tools = prompt().tools
    assert len(tools) <= 12
    assert all("Not " in tool.description or "never" in tool.description for tool in tools)
    assert "$ref" not in json.dumps([tool.parameters for tool in tools])


def test_read(scene):
    window, whole, past, absent, folder, binary = results(
        scene,
        call("read", path="big.py", offset=4, limit=2),
        call("read", path="/sandbox/repo/big.py"),
        call("read", path="big.py", offset=9000),
        call("read", path="src/calc.py"),
        call("read", path="lib"),
        call("read", path="lib/a.bin"),
        files={"big.py": BIG, "lib/a.bin": b"\0\1"},
    )
    assert window == "4\tdef function_1(x):\n5\t    return x + 1"
    assert "448 function_149" in whole
    assert "return" not in whole
    assert past == "[the file ends before line 9000]"
    assert absent == "There is no file src/calc.py. Did you mean calc.py?"
    assert "is a folder" in folder
    assert "is binary" in binary


def test_huge_files_are_read_through_a_window_and_not_edited(scene):
    _, lines, long_line, refusal = results(
        scene,
        call("run", command="seq 24000000 > /tmp/huge.log; head -c 5000000 /dev/zero | tr '\\0' x > /tmp/line"),
        call("read", path="/tmp/huge.log", offset=20_000_000, limit=10),
        call("read", path="/tmp/line"),
        call("edit", path="/tmp/line", old="x", new="y"),
    )
    assert lines.splitlines()[:10] == [f"{n}\t{n}" for n in range(20_000_000, 20_000_010)]
    assert len(long_line) < 2100
    assert long_line.endswith("[line cut]")
    assert "over the edit limit" in refusal


def test_search(scene):
    regex, around, plain, filtered, listing, by_name, many, none = results(
        scene,
        call("search", pattern=r"def \w+\(a, b"),
        call("search", pattern="^def mean", context=1),
        call("search", pattern="add(1"),
        call("search", pattern="needle", path="lib", glob="*.js"),
        call("search", glob="*.js"),
        call("search", pattern="b.js"),
        call("search", pattern="function_|return x"),
        call("search", pattern="-e '; absent"),
        files={"big.py": BIG, "lib/a.js": "needle\n", "lib/a.txt": "needle\n", "web/b.js": "needle\n"},
    )
    assert regex == "calc.py\n1: def add(a, b):"
    assert around == "calc.py\n4\t\n5\tdef mean(numbers):\n6\t    return sum(numbers) // len(numbers)"
    assert plain == "test_calc.py\n8: self.assertEqual(add(1, 2), 3)"
    assert filtered == "lib/a.js\n1: needle"
    assert listing == "lib/a.js\nweb/b.js"
    assert by_name.endswith("web/b.js")
    assert many.endswith("[100 more lines; narrow the search to see them: big.py (100)]")
    assert none == "No matches."


def test_symbols(scene):
    files = {
        "shapes.go": "package shapes\n\ntype Box struct{}\n\nfunc (b Box) Area() int {\n\treturn 1\n}\n",
        "ui.ts": "class A {\n  draw() {}\n}\nclass B {\n  draw() {\n  }\n}\nconst paint = () => new B().draw()\n",
    }
    function, method, outline, go = results(
        scene,
        call("symbols", name="add"),
        call("symbols", name="B.draw"),
        call("symbols", path="ui.ts"),
        call("symbols", name="Area"),
        files=files,
    )
    assert function.startswith("calc.py:1-2 add\n1\tdef add(a, b):\n2\t    return a + b\nUses:\ntest_calc.py\n3: from")
    assert method.startswith("ui.ts:5-6 B.draw\n")
    assert outline == "1 A, 2 draw\n4 B, 5 draw\n8 paint"
    assert go.startswith("shapes.go:5-7 Area")


def test_edits_report_new_syntax_errors_and_keep_the_mode(scene):
    broken, _, _, mode = results(
        scene,
        call("edit", path="calc.py", old="a + b", new="(a + b"),
        call("run", command="chmod +x calc.py"),
        call("edit", path="calc.py", old="(a + b", new="a + b"),
        call("run", command="stat -c %a calc.py"),
    )
    assert "now has a syntax error" in broken
    assert mode == "755"


def test_a_patch_applies_wholly_or_not_at_all(scene):
    good = "--- a/calc.py\n+++ b/calc.py\n@@ -1,9 +1,9 @@\n def add(a, b):\n-    return a + b\n+    return b + a\n \n"
    new = "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+X = 1"
    run = scene().play([call("patch", diff=good.replace("a + b", "absent") + new), call("run", command="ls")])
    assert run.results[0].startswith("Nothing was changed.")
    assert "new.py" not in run.results[1]
    run = scene().play(call("patch", diff=good + new))
    assert (run.file("new.py"), b"b + a" in run.file("calc.py")) == (b"X = 1\n", True)


def test_commands_cannot_hang_flood_or_garble(scene):
    paged, unattended, flood, garbled, failed = results(
        scene,
        call("run", command="git log --oneline; read x; echo ok"),
        call("run", command="sleep 999 & sleep 999", timeout=1),
        call("run", command="yes", timeout=-1),
        call("run", command=r"printf 'a\377\000\033[31mb'"),
        call("run", command='echo "quoted\\n"; exit 4'),
    )
    assert paged.endswith("ok")
    assert "stopped after 1 s" in unattended
    assert "printing too much" in flood
    assert len(flood) < 15_000
    assert garbled == "a\ufffdb"
    assert failed == "quoted\\n\n[exit code 4]"


def test_a_long_log_is_condensed_and_stays_readable_whole(scene):
    def read_the_log(request):
        name = request["messages"][-1]["content"].partition("`read` ")[2].split()[0]
        return call("read", path=name, offset=20_000, limit=1)

    run = scene().play(call("run", command="seq 30000; echo 'ValueError: the cause'; seq 30000; exit 1"), read_the_log)
    assert "ValueError: the cause" in run.results[0]
    assert len(run.results[0]) < 13_000
    assert run.results[1] == "20000\t20000"


def test_the_work_outlives_its_sandbox(scene):
    run = scene().play([*SOLVE[:2], call("run", command="rm -rf /sandbox/repo")], FINISH)
    assert "sandbox died" in run.results[2]
    assert run.state.status == "verified"


def test_invalid_calls_say_what_to_do(scene):
    unknown, incomplete, lenient = results(
        scene, call("bash", command="ls"), call("edit", path="calc.py"), call("plan", steps='["One"]', facts=None)
    )
    assert "Use one of: run, read" in unknown
    assert "old: Field required" in incomplete
    assert lenient == "Noted."


def test_the_explorer_has_its_own_context_and_cannot_write(scene, model):
    run = scene(operator_settings={"model": "strong", "cheap_model": "cheap"}).play(
        call("explore", question="Where is the division?"),
        [call("read", path="calc.py"), call("write", path="calc.py", content="")],
        "In calc.py:6.",
        call("ask", question="Done?"),
    )
    assert [tool["function"]["name"] for tool in model.requests[1]["tools"]] == ["read", "search", "symbols"]
    assert model.heard() == ["In calc.py:6."]
    assert "len(numbers)" not in json.dumps(model.requests[-1])
    assert (run.state.edits, len(run.state.all(e.Replied))) == ({}, 4)


def test_a_test_log_keeps_every_failure_and_what_was_printed_beside_it(scene):
    cases = "".join(f"    def test_case_{n}(self):\n        self.assertEqual({n}, -1)\n" for n in range(60))
    many, beside = results(
        scene,
        call("run", command="cd . && python -m unittest -v test_many 2>&1 | tail -n 2000"),
        call("run", command="python -m unittest test_calc; seq 1000"),
        files={"test_many.py": f"import unittest\nclass Many(unittest.TestCase):\n{cases}"},
    )
    assert "condensed" in many
    assert all(f"test_case_{n} " in many and f"AssertionError: {n} != -1" in many for n in range(60))
    assert "\n".join(map(str, range(1, 1001))) in beside
