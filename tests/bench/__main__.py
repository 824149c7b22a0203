"""`make bench`: every measurement in one run, as a Markdown table. Name parts to run only those."""

import importlib
import sys
import tempfile
from pathlib import Path

PARTS = ("peers", "service", "verdict", "wide", "database")

print("| What | proofpatch | Compared with | Ratio | Target | Met |\n|---|---|---|---|---|---|", flush=True)
for part in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        for row in importlib.import_module(f"tests.bench.{part}").measure(Path(folder)):
            print(f"| {' | '.join(row.cells())} |", flush=True)
