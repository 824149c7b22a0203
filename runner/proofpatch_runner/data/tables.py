"""CSV files and workbooks as rows of text."""

import csv
import io
from collections.abc import Iterator

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_CELL_LIMIT = 20_000_000

Rows = list[list[str]]


class UnreadableTable(ValueError):
    pass


def read_table(path: str, content: bytes) -> Rows:
    """The rows that are not blank. Of a workbook, the first sheet's."""
    if path.lower().endswith(WORKBOOKS):
        rows = next((rows for _, rows in _sheets(content)), [])
        return [row for row in rows if any(row)]
    try:
        text = content.decode("utf-8-sig")
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        return [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if row]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UnreadableTable(f"it is not CSV in UTF-8 ({error})") from error


def as_text(workbook: bytes) -> str:
    """Every sheet as CSV, blank rows and all, so that a model sees what its script will meet."""
    out = io.StringIO()
    for name, rows in _sheets(workbook):
        out.write(f"[sheet {name!r}: {len(rows)} rows]\n")
        csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def _sheets(workbook: bytes) -> Iterator[tuple[str, Rows]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if (sheet.total_height + 1) * (sheet.total_width + 1) > _CELL_LIMIT:
                raise UnreadableTable(f"sheet {name!r} spans more than {_CELL_LIMIT:,} cells")
            yield name, [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    except CalamineError as error:
        raise UnreadableTable(f"it is not a workbook ({error})") from error


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
