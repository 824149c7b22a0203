"""CSV files and workbooks as rows of text."""

import csv
import io
from collections.abc import Iterator, Sequence

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", *WORKBOOKS)
SHEET_HEADING = "[sheet "
_CELL_LIMIT = 20_000_000

Rows = list[list[str]]


class UnreadableTable(ValueError):
    pass


def read_table(path: str, content: bytes) -> Rows:
    """The rows that are not blank. Of a workbook, the first sheet's."""
    if path.lower().endswith(WORKBOOKS):
        rows = next((rows for _, rows in _sheets(content)), [])
        return [texts for row in rows if any(texts := [_text(cell) for cell in row])]
    try:
        text = content.decode("utf-8-sig")
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        return [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if row]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UnreadableTable(f"it is not CSV in UTF-8 ({error})") from error


def as_text(workbook: bytes) -> str:
    """A line for each row of each sheet, blank ones too, so that a model sees what its script will meet."""
    lines = list[str]()
    for name, rows in _sheets(workbook):
        lines.append(f"{SHEET_HEADING}{name!r}: {len(rows)} rows from line {len(lines) + 2}; text cells are quoted]")
        lines += [",".join(map(_typed, row)) for row in rows]
    return "\n".join(lines)


def _sheets(workbook: bytes) -> Iterator[tuple[str, Sequence[Sequence[object]]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if (sheet.total_height + 1) * (sheet.total_width + 1) > _CELL_LIMIT:
                raise UnreadableTable(f"sheet {name!r} spans more than {_CELL_LIMIT:,} cells")
            yield name, sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UnreadableTable(f"it is not a workbook ({error})") from error


def _typed(cell: object) -> str:
    """A date or an amount that was saved as text must not look like a real one."""
    return repr(cell) if isinstance(cell, str) and cell else _text(cell)


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
