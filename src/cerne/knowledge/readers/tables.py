"""CSV, spreadsheets and JSON as tables of text, wherever the header is and whatever separates the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from cerne.errors import InputError
from cerne.knowledge.readers.file import File, listed, tidy
from cerne.knowledge.readers.header import SAMPLE, Record, Row, Table, table_of
from cerne.knowledge.readers.sheets import workbook
from cerne.knowledge.readers.values import FIGURE
from cerne.lang.texts import say
from cerne.text import wire

_DELIMITERS = ";\t,|"


def tables_in(file: File) -> list[Table]:
    reader = READERS.get(file.path.suffix.lower())
    if reader is None:
        raise file.refusal("not a table. Save it as one of: {readers}", readers=" ".join(READERS))
    if not (tables := [table for table in reader(file) if table.records]):
        raise file.refusal("it has no rows of data")
    return tables


def _csv(file: File) -> list[Table]:
    text, skipped = file.text(), 0
    if hint := re.match(r'"?sep=(.)"?[^\n]*\n', text, re.IGNORECASE):
        text, skipped = text[hint.end() :], 1
    delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda each: _fit(text, each))
    return [table_of(file, _csv_rows(file, text, delimiter, skipped, strict=True))]


def _csv_rows(file: File, text: str, delimiter: str, skipped: int, strict: bool) -> list[Row]:
    reader, rows, line = _reader(text, delimiter, strict), [], 1 + skipped
    try:
        for cells in reader:
            rows.append(Row(line, say("line {n}", n=line), cells))
            line = reader.line_num + 1 + skipped
    except csv.Error as error:
        if "expected after" in str(error):  # spaces after a closing quote, or a quotation that opens a cell
            return _csv_rows(file, text, delimiter, skipped, strict=False)
        cause = "a quotation mark is never closed" if "end of data" in str(error) else str(error)
        raise file.refusal(cause, say("line {n}", n=line)) from None
    return rows


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows have the width of one that could be their header, and how many it splits."""
    rows = (row for row in _reader(text[:100_000], delimiter) if any(cell.strip() for cell in row))
    sample = list(islice(rows, SAMPLE))
    widths = Counter(len(row) for row in sample)
    headers = (row for row in sample[:10] if len(row) > 1 and not any(FIGURE.fullmatch(cell) for cell in row))
    return max((widths[len(row)] for row in headers), default=0), len(sample) - widths[1]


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
        if others := [repr(name) for name, each in value.items() if name not in lists and each]:
            file.notice("only its lists of items were read, and not {others}", others=listed(others))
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
    lines = [(say("line {n}", n=n), line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    return [Table("", list(_checked(file, ((place, _parse(file, line, place)) for place, line in lines))), typed=True)]


def _parse(file: File, text: str, place: str) -> Any:
    try:
        value = wire.parse(text)
        wire.check_depth(value)
    except InputError as error:
        raise file.refusal(error.text, place) from None
    return value


def _objects(file: File, name: str, values: list[Any]) -> Table:
    items = ((say("item {n}", n=at), each) for at, each in enumerate(values, start=1))
    return Table(name, list(_checked(file, items)), typed=True, sheet=name)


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
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook),
    ".json": _json,
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
}
