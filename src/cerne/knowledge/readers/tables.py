"""CSV, spreadsheets and JSON as tables of text, wherever the header is and whatever separates the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import islice
from typing import Any

from cerne import wire
from cerne.errors import ConfigError, InputError
from cerne.knowledge.readers.file import File, tidy

MAX_COLUMNS = 500
MAX_CELLS = 20_000_000
_DELIMITERS = ";\t,|"
_SAMPLE = 50
_FIGURE = re.compile(r"[-+R$€£\s]*\d[\d.,/:%\s-]*")
_WORD = re.compile(r"[^\W_]")
_TOTAL = re.compile(r"(?:sub|grand )?tota(?:l|is)(?: geral)?:?", re.IGNORECASE)

Record = tuple[str, dict[str, Any]]
"""Where it is in the file, and its values by column."""


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    """Of the sheet or list, in a file that has several."""
    records: list[Record]
    typed: bool = False
    """Its values are JSON's, and need no reading as numbers or dates."""


def tables_in(file: File) -> list[Table]:
    reader = READERS.get(file.path.suffix.lower())
    if reader is None:
        raise file.refusal(f"not a table. Save it as one of: {' '.join(READERS)}")
    if not (tables := [table for table in reader(file) if table.records]):
        raise file.refusal("it has no rows of data")
    return tables


def _csv(file: File) -> list[Table]:
    text, skipped = file.text(), 0
    if hint := re.match(r'"?sep=(.)"?[^\n]*\n', text, re.IGNORECASE):
        text, skipped = text[hint.end() :], 1
    delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda each: _fit(text, each))
    return [Table("", _records(file, _csv_rows(file, text, delimiter, skipped, strict=True)))]


def _csv_rows(file: File, text: str, delimiter: str, skipped: int, strict: bool) -> list[tuple[str, list[str]]]:
    reader, rows, line = _reader(text, delimiter, strict), [], 1 + skipped
    try:
        for cells in reader:
            rows.append((f"line {line}", cells))
            line = reader.line_num + 1 + skipped
    except csv.Error as error:
        if "expected after" in str(error):  # spaces after a closing quote, or a quotation that opens a cell
            return _csv_rows(file, text, delimiter, skipped, strict=False)
        cause = "a quotation mark is never closed" if "end of data" in str(error) else str(error)
        raise file.refusal(cause, f"line {line}") from None
    return rows


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows have the width of one that could be their header, and how many it splits."""
    rows = (row for row in _reader(text[:100_000], delimiter) if any(cell.strip() for cell in row))
    sample = list(islice(rows, _SAMPLE))
    widths = Counter(len(row) for row in sample)
    headers = (row for row in sample[:10] if len(row) > 1 and not any(_FIGURE.fullmatch(cell) for cell in row))
    return max((widths[len(row)] for row in headers), default=0), len(sample) - widths[1]


def _workbook(file: File) -> list[Table]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise ConfigError.missing_extra("documents", "Reading spreadsheets") from None
    try:
        with calamine.CalamineWorkbook.from_filelike(file.package()) as book:
            visible = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
            sheets = {name: _records(file, _sheet_rows(file, book.get_sheet_by_name(name))) for name in visible}
    except calamine.PasswordError:
        raise file.refusal("it is encrypted. Save a copy without a password") from None
    except calamine.CalamineError:
        raise file.refusal("not a readable spreadsheet") from None
    widths = {name: max(len(values) for _, values in records) for name, records in sheets.items() if records}
    kept = [name for name, width in widths.items() if width > 1] or list(widths)
    file.notices.extend(
        f"{file.path}: the sheet '{name}' was skipped, as it holds no table." for name in widths if name not in kept
    )
    return [Table(name if len(kept) > 1 else "", sheets[name]) for name in kept]


def _sheet_rows(file: File, sheet: Any) -> list[tuple[str, list[str]]]:
    if sheet.height * sheet.width > MAX_CELLS:
        raise file.refusal(f"the sheet '{sheet.name}' spans more than the limit of {MAX_CELLS:,} cells")
    grid, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():  # a cell merged downwards holds for each row
        if first >= top and 0 <= column - left < sheet.width:
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]
    return [(f"sheet '{sheet.name}', row {at}", list(map(_cell, row))) for at, row in enumerate(grid, start=top + 1)]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    return value.isoformat() if isinstance(value, date) else tidy(str(value)).replace("\r\n", "\n")


def _records(file: File, rows: Iterable[tuple[str, list[str]]]) -> list[Record]:
    # Besides empty rows, this drops rules and fences.
    filled = [(place, list(map(_bare, row))) for place, row in rows if any(map(_WORD.search, row))]
    if len(filled) < 2:
        return []
    at = _header_row([cells for _, cells in filled[:_SAMPLE]])
    place, header = filled[at]
    if len(header) > MAX_COLUMNS and any(header[MAX_COLUMNS:]):
        raise file.refusal(f"it has more than the limit of {MAX_COLUMNS} columns")
    if all(_FIGURE.fullmatch(cell) for cell in header if cell) or any(
        re.fullmatch(r"\d+[.,]\d\d", cell) for cell in header
    ):
        raise file.refusal("this looks like data. Put a row of column names above it", place)
    names = _distinct(header)
    records = []
    for place, cells in filled[at + 1 :]:
        if any(cells[len(names) :]):
            raise file.refusal("it has more cells than the header. Quote any value that holds the separator", place)
        if cells != header:  # repeated on each printed page
            records.append((place, {name: cell for name, cell in zip(names, cells, strict=False) if cell}))
    return records[:-1] if len(records) > 1 and _is_total(records[-1][1]) else records


def _bare(cell: str) -> str:
    """Without what is added to keep a spreadsheet from dropping a code's zeros."""
    cell = cell.strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is nearly as full as the fullest, which a title or a note above it is not."""
    counts = [sum(map(bool, row)) for row in rows]
    fullest = max(counts)
    return next(at for at, count in enumerate(counts) if count >= (fullest if fullest <= 3 else fullest * 0.7))


def _distinct(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, start=1):
        name = " ".join(cell.split()) or f"column {position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _is_total(values: dict[str, str]) -> bool:
    first, *rest = values.values()
    return bool(_TOTAL.fullmatch(first)) and all(_FIGURE.fullmatch(value) for value in rest)


def _json(file: File) -> list[Table]:
    text = file.text()
    try:
        value = _parse(file, text, "")
    except InputError as error:
        if "Extra data" not in str(error):
            raise
        return _json_lines(file)
    if not isinstance(value, dict):
        return [_objects(file, "", value if isinstance(value, list) else [value])]
    lists = {
        name: each for name, each in value.items() if isinstance(each, list) and each and isinstance(each[0], dict)
    }
    if lists and "id" not in value:
        return [_objects(file, name if len(lists) > 1 else "", each) for name, each in lists.items()]
    if value and all(isinstance(each, dict) for each in value.values()):
        return [_objects(file, "", [{"id": name} | each for name, each in value.items()])]
    if value and all(name.endswith("?") for name in value):
        return [_objects(file, "", [{"question": name, "answer": each} for name, each in value.items()])]
    return [_objects(file, "", [value])]


def _json_lines(file: File) -> list[Table]:
    text = file.text()
    if text.lstrip().startswith("["):
        return [_objects(file, "", _parse(file, text, ""))]
    lines = [(f"line {number}", line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
    return [Table("", list(_checked(file, ((place, _parse(file, line, place)) for place, line in lines))), typed=True)]


def _parse(file: File, text: str, place: str) -> Any:
    try:
        value = wire.parse(text)
        wire.check_depth(value)
    except InputError as error:
        raise file.refusal(str(error).rstrip("."), place) from None
    return value


def _objects(file: File, name: str, values: list[Any]) -> Table:
    return Table(
        name, list(_checked(file, ((f"item {at}", each) for at, each in enumerate(values, start=1)))), typed=True
    )


def _checked(file: File, values: Iterable[tuple[str, Any]]) -> Iterator[Record]:
    for place, value in values:
        if not isinstance(value, dict):
            raise file.refusal('each item should be an object, such as {"question": ..., "answer": ...}', place)
        tidied = {
            tidy(name).strip(): tidy(each).strip() if isinstance(each, str) else each for name, each in value.items()
        }
        if filled := {name: each for name, each in tidied.items() if each not in (None, "", [], {})}:
            yield place, filled


READERS: dict[str, Callable[[File], list[Table]]] = {
    **dict.fromkeys((".csv", ".tsv"), _csv),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _workbook),
    ".json": _json,
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
}
