"""Workbooks as tables. calamine reads the values, and `looks` tells how they are shown.

anydoc is not used here: it misses struck-out cells, drops the hidden columns that scope a row, and shows an ODS's.
"""

import io
import zipfile
import zlib
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

from cerne.errors import ConfigError, InputError
from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File, listed, tidy
from cerne.knowledge.readers.header import Row, Table, table_of
from cerne.knowledge.readers.marks import MergedCell, spread
from cerne.knowledge.readers.sheets.formats import formatted
from cerne.knowledge.readers.sheets.looks import Look, Position, check_size, of_ods, of_xls, of_xlsx
from cerne.lang.texts import say


def workbook(file: File) -> list[Table]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise ConfigError.missing_extra("documents", say("Reading spreadsheets")) from None
    data = file.package().getvalue()
    looks = _looks(file, data)  # first, as it refuses a sheet too large to load
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            shown = {each.name: each.visible == calamine.SheetVisibleEnum.Visible for each in book.sheets_metadata}
            tables = [
                _table(file, book.get_sheet_by_name(name), (looks or {}).get(name, Look()))
                for name in filter(shown.get, shown)
            ]
    except calamine.PasswordError:
        raise file.refusal("it is encrypted. Save a copy without a password") from None
    except calamine.CalamineError:
        raise file.refusal("not a readable spreadsheet") from None
    if looks is None:
        raise file.refusal("its formats and hidden cells cannot be read. Save it again as XLSX")
    if hidden := [repr(name) for name in shown if not shown[name]]:
        file.notice("left out as hidden: the sheet {hidden}", hidden=listed(hidden))
    filled = [table for table in tables if table.records]
    kept = [table for table in filled if any(len(values) > 1 for _, values in table.records)] or filled
    for name in sorted({table.sheet for table in filled} - {table.sheet for table in kept}):
        file.notice("the sheet '{name}' was skipped, as it holds no table", name=name)
    return [replace(table, name=table.sheet if len(kept) > 1 else "") for table in kept]


def _looks(file: File, data: bytes) -> dict[str, Look] | None:
    """By the content, since a file's extension may be wrong. None when it is damaged."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return of_xls(data)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return (of_ods if "content.xml" in archive.namelist() else of_xlsx)(file, archive)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError, RuntimeError, EOFError):
        return None


def _table(file: File, sheet: Any, look: Look) -> Table:
    check_size(file, sheet.name, sheet.height, sheet.width)
    top, left = sheet.start or (0, 0)
    grid = [
        [_cell(value, (row, column), look) for column, value in enumerate(values, start=left)]
        for row, values in enumerate(sheet.to_python(), start=top)
    ]
    corners = sheet.merged_cell_ranges or ()
    merged = [MergedCell(row, column, low - row + 1, right - column + 1) for (row, column), (low, right) in corners]
    spans = (each._replace(row=each.row - top, column=each.column - left) for each in merged or look.spans)
    spread(file, grid, (each for each in spans if each.row >= 0 and each.column >= 0))
    place, hidden = say("sheet '{name}'", name=sheet.name), {at - left for at in look.hidden_columns}
    rows = [Row(n, say("{place}, row {n}", place=place, n=n), cells) for n, cells in enumerate(grid, start=top + 1)]
    table = table_of(file, _standing(file, rows, look.hidden_rows, hidden, place), sheet.name)
    if failed := [f"{_letters(column)}{row + 1}" for row, column in look.failed]:
        file.notice(
            "no value in {failed}, where a formula failed or was saved without its result", place, failed=listed(failed)
        )
    return replace(table, hidden=frozenset(name for at, name in enumerate(table.columns) if at in hidden))


def _standing(file: File, rows: list[Row], hidden_rows: set[int], hidden_columns: set[int], place: str) -> list[Row]:
    """The rows that a person would go by."""
    kept, hidden, struck = [], [], []
    for row in rows:
        if not (shown := [cell for at, cell in enumerate(row.cells) if cell and at not in hidden_columns]):
            continue
        if row.number - 1 in hidden_rows:
            hidden.append(row.number)
        elif all(cell.startswith("~~") and cell.endswith("~~") for cell in shown):
            struck.append(row.number)
        else:
            kept.append(row)
    for why, numbers in ((say("hidden"), hidden), (say("struck out"), struck)):
        if numbers:
            file.notice("left out as {why}: row {numbers}", place, why=why, numbers=listed(numbers))
    return kept


def _cell(value: object, at: Position, look: Look) -> str:
    if value == "":
        return ""
    text = tidy(look.texts.get(at) or formatted(value, look.formats.get(at, ""))).replace("\r\n", "\n").strip()
    text = marks.linked(text, look.links[at]) if at in look.links else text
    return marks.struck(text) if at in look.struck else text


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
