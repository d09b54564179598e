"""Records as a CSV download that a spreadsheet cannot take for formulas."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from fastapi.responses import StreamingResponse

from cerne.doors.ui.rendering import HEADERS
from cerne.text.wire import well_formed

Record = Mapping[str, object]

TEXT_LENGTH = 500
ROWS_AT_ONCE = 500
# Where a cell may begin with a formula. Spreadsheets set to Portuguese also split a line at each semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")


def spreadsheet(name: str, columns: Sequence[str], records: Iterable[Record]) -> StreamingResponse:
    """A column that a record lacks is empty."""
    download = {"content-disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(_pieces(columns, iter(records)), headers=HEADERS | download, media_type="text/csv")


def _pieces(columns: Sequence[str], records: Iterator[Record]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without it, Excel misreads accents
    rows: list[Sequence[object]] = [columns]
    while rows:
        csv.writer(file := io.StringIO()).writerows(rows)
        yield well_formed(file.getvalue()).encode()
        rows = [[_cell(record.get(name)) for name in columns] for record in islice(records, ROWS_AT_ONCE)]


def _cell(value: object) -> object:
    if isinstance(value, str):
        text = value[:TEXT_LENGTH]
        return text if text.isalnum() else _FORMULA.sub("'", " ".join(text.replace("\0", " ").split()))
    return f"{value:.10f}".rstrip("0").rstrip(".") if isinstance(value, float) else value
