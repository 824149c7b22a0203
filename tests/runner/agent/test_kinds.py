"""Each kind of task has its own evidence."""

import io
import zipfile

import pytest

from tests.support.calculator import FIX, SETTINGS
from tests.support.model import call

ORDERS = "id;city\n1;Oslo\n2;\n2;\n3;Bern\n"
SCRIPT = """import csv
rows = list(dict.fromkeys(map(tuple, csv.reader(open("orders.csv"), delimiter=";"))))
csv.writer(open("clean.csv", "w", newline="")).writerows(rows)
"""


def data_task(scene, output, script=SCRIPT, afterwards="true"):
    job = {"command": "python clean.py", "outputs": [{"path": "clean.csv", **output}]}
    return scene(
        files={"orders.csv": ORDERS, SETTINGS: "setup: []\nlimits: {repairs: 0}\ntest: python -m unittest"}
    ).play(
        [
            call("write", path="clean.py", content=script),
            call("run", command=f"python clean.py; {afterwards}"),
            call("finish", summary="Run `python clean.py`.", data=job),
        ]
    )


def test_a_feature_across_files(scene):
    test = "import unittest\nfrom stats import median\n\nclass T(unittest.TestCase):\n    def test_median(self):\n"
    run = scene().play(
        [
            call(
                "write",
                path="stats.py",
                content="def median(numbers):\n    return sorted(numbers)[len(numbers) // 2]\n",
            ),
            call("write", path="test_stats.py", content=test + "        self.assertEqual(median([3, 1, 2]), 2)\n"),
            call("finish", summary="Adds median.", kind="feature", title="Add median"),
        ]
    )
    assert run.state.status == "verified"
    assert run.store.git("log", "-1", "--format=%s", run.commit) == b"Add median\n"


@pytest.mark.parametrize(
    ("kind", "change", "said"),
    [
        ("refactor", call("edit", path="calc.py", old="a + b", new="sum((a, b))"), "all that is known"),
        ("docs", call("write", path="README.md", content="# Calc\n"), "That was not checked"),
    ],
)
def test_work_that_no_test_can_prove_is_not_handed_back(scene, model, kind, change, said):
    run = scene().play([change, call("finish", summary="Done.", kind=kind)])
    assert (run.state.status, len(model.requests)) == ("unproven", 1)
    assert said in run.report


@pytest.mark.parametrize("answer", ["It floors, at calc.py:6.", call("finish", summary="It floors, at calc.py:6.")])
def test_an_explanation_is_read_only(scene, answer):
    run = scene(mode="explain").play(FIX, answer)
    assert "read-only" in run.results[0]
    assert (run.state.status, run.state.verdict, run.commit) == ("answered", None, None)
    assert run.report.startswith("It floors, at calc.py:6.")


def test_a_data_job_is_rerun_and_measured(scene):
    run = data_task(scene, {"columns": ["id", "city"], "key": ["id"], "rows": 3, "max_null_ratio": {"city": 0.5}})
    assert run.state.status == "unproven"
    assert run.published.keys() == {"clean.py", "clean.csv"}
    for expected in ("clean.csv: rows |  | 3", "key id |  | unique", "city 33.3%"):
        assert expected in run.report
    assert "**Artifacts:** `USAGE.md`; `clean.py`; `clean.csv`" in run.report


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (({"rows": 4},), "3 rows, not 4"),
        (({"columns": ["country"]},), "missing: country"),
        (({"max_null_ratio": {"city": 0}},), "33.3% of city is empty"),
        (({"key": ["id"]}, SCRIPT.replace("dict.fromkeys", "")), "repeats in 1 rows"),
        (({}, SCRIPT, "echo 4,Rome >> clean.csv"), "something other than this file"),
        (({}, "", "echo id > clean.csv"), "did not make it"),
        (({}, "raise SystemExit('no input')", "true"), "no input"),
    ],
)
def test_a_data_job_whose_results_do_not_hold_fails(scene, arguments, said):
    run = data_task(scene, *arguments)
    assert run.state.status == "failed"
    assert said in run.report


def workbook(sheet):
    main, links = "http://schemas.openxmlformats.org/spreadsheetml/2006/main", "http://schemas.openxmlformats.org"
    relation = f"{links}/officeDocument/2006/relationships"

    def points_to(kind, target):
        return (
            f'<Relationships xmlns="{links}/package/2006/relationships">'
            f'<Relationship Id="r1" Type="{relation}/{kind}" Target="{target}"/></Relationships>'
        )

    with zipfile.ZipFile(out := io.BytesIO(), "w") as book:
        sheets = '<sheets><sheet name="Q1" sheetId="1" r:id="r1"/></sheets>'
        book.writestr("_rels/.rels", points_to("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/workbook.xml", f'<workbook xmlns="{main}" xmlns:r="{relation}">{sheets}</workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", points_to("worksheet", "worksheets/sheet1.xml"))
        book.writestr(
            "xl/worksheets/sheet1.xml", f'<worksheet xmlns="{main}"><sheetData>{sheet}</sheetData></worksheet>'
        )
    return out.getvalue()


def test_a_workbook_is_shown_as_it_was_saved(scene):
    sheet = '<row r="1"><c r="A1" t="inlineStr"><is><t>Sales</t></is></c></row><row r="3"><c r="B3"><v>7</v></c></row>'
    run = scene(files={"a.xlsx": workbook(sheet), "b.xlsx": "text"})
    run.play([call("read", path="a.xlsx"), call("read", path="b.xlsx")])
    assert run.results[0] == "1\t[sheet 'Q1': 3 rows from line 2; text cells are quoted]\n2\t'Sales',\n3\t,\n4\t,7"
    assert "not a workbook" in run.results[1]


def test_a_long_table_shows_its_header_and_its_total(scene):
    run = scene(files={"a.csv": "n\r\n" + "1\r\n" * 900 + "Total 900\r\n"}).play([call("read", path="a.csv")])
    lines = run.results[0].split("\n")
    assert (lines[1], lines[-1], len(lines)) == ("1\tn", "902\tTotal 900", 22)
