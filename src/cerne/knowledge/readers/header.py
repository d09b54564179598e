"""From rows of cells to a table: which rows name the columns, and which hold data."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from cerne.knowledge.readers.columns import is_known
from cerne.knowledge.readers.file import File, listed
from cerne.knowledge.readers.marks import MAX_COLUMNS, Echo
from cerne.knowledge.readers.values import FIGURE, readings
from cerne.lang.texts import say

SAMPLE = 50
_WORD = re.compile(r"[^\W_]")
_YEAR = re.compile(r"(?:19|20)\d\d")
_VALUE = re.compile(rf"{FIGURE.pattern}|https?://\S+|[^\s@]++@\S+|.{{15,}}\?")
_TOTAL = re.compile(r"(?P<plain>total:?)|(?:sub|grand )?tota(?:l|is)(?: geral)?:?", re.IGNORECASE)

Record = tuple[str, dict[str, Any]]
"""Where it is in the file, and its values by column."""


class Row(NamedTuple):
    number: int
    place: str
    cells: list[str]


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    """Of the sheet or list, in a file that has several."""
    records: list[Record]
    typed: bool = False
    """Its values are JSON's, and need no reading as numbers or dates."""
    sheet: str = ""
    """Its name, even when it is alone."""
    header_rows: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()
    """As the header has them, with the empty ones."""
    hidden: frozenset[str] = frozenset()
    """The columns that the sheet hides."""


def table_of(file: File, rows: Iterable[Row], sheet: str = "") -> Table:
    # Besides empty rows, this drops rules and fences.
    filled = [row._replace(cells=list(map(_bare, row.cells))) for row in rows if any(map(_WORD.search, row.cells))]
    stated = file.layouts.of(file.whole_name, sheet).header_row
    if len(filled) < (1 if stated == 0 else 2):
        if filled:
            file.notice("left out, as there are no rows under it", filled[0].place)
        return Table("", [], sheet=sheet)
    if any(any(row.cells[MAX_COLUMNS:]) for row in filled):
        raise file.refusal("it has more than the limit of {limit} columns", limit=MAX_COLUMNS)
    filled = [row._replace(cells=row.cells[:MAX_COLUMNS]) for row in filled]
    start, end = _guessed_header(file, filled) if stated is None else _stated_header(file, filled, stated)
    header = _names([row.cells for row in filled[start:end]]) or [""] * max(len(row.cells) for row in filled)
    if titles := [repr(" ".join(dict.fromkeys(filter(None, row.cells)))[:80]) for row in filled[:start]]:
        file.notice("left out, as it is above the header: {titles}", filled[0].place, titles=listed(titles, 3))
    names, repeated = _distinct(header), [row.cells for row in filled[start:end]]  # on each printed page
    records = [_record(file, names, header, row) for row in filled[end:] if row.cells not in repeated]
    if len(records) > 1 and _is_total(records):
        file.notice("left out, as it is the total of the rows above", records.pop()[0])
    numbers = tuple(row.number for row in filled[start:end])
    return Table("", records, sheet=sheet, header_rows=numbers, columns=tuple(names))


def _record(file: File, names: list[str], header: list[str], row: Row) -> Record:
    if any(row.cells[len(names) :]):
        raise file.refusal("it has more cells than the header. Quote any value that holds the separator", row.place)
    cells = zip(names, header, row.cells, strict=False)
    # Columns merged in the header and in the row are one column.
    return row.place, {
        name: str(cell) for name, above, cell in cells if cell and not (type(cell) is type(above) is Echo)
    }


def _bare(cell: str) -> str:
    """Without what is added to keep a spreadsheet from dropping a code's zeros."""
    bare = cell.strip()
    return type(cell)(bare[2:-1] if bare.startswith('="') and bare.endswith('"') else bare)


def _stated_header(file: File, rows: list[Row], number: int) -> tuple[int, int]:
    if not number:
        return 0, 0
    at = next((at for at, row in enumerate(rows) if row.number == number), None)
    if at is None:
        raise file.refusal("row {number} is empty or hidden, so it cannot be the header", number=number)
    return at, at + 1


def _guessed_header(file: File, rows: list[Row]) -> tuple[int, int]:
    """The first row that is nearly as full as the fullest, which a title is not, with any that group its columns."""
    sample = [row.cells for row in rows[:SAMPLE]]
    counts = [sum(map(bool, cells)) for cells in sample]
    fullest = max(counts)
    start = next(at for at, count in enumerate(counts) if count >= (fullest if fullest <= 3 else fullest * 0.7))
    if start > 1 and _groups(*sample[start - 2 : start]) and any(map(FIGURE.fullmatch, sample[start])):
        return start - 2, start  # neither row of the header is full by itself
    end = start + 1
    while start and _groups(sample[start - 1], sample[start]):
        start -= 1
    while end < len(sample) - 1 and _groups(sample[end - 1], sample[end]):
        end += 1
    if end - start == 1 and _is_data(sample[start], sample[end:]):
        fix = say("Put a row of column names above it, or give the header row: its number, or 0 for none")
        raise file.refusal("this looks like data. {fix}", rows[start].place, fix=fix)
    return start, end


def _groups(upper: list[str], lower: list[str]) -> bool:
    """Whether a name in the upper row stands over several in the lower, as "Monthly" over "price" and "seats"."""
    upper = upper + [""] * (len(lower) - len(upper))
    names = [cell for cell in lower if cell and not isinstance(cell, Echo)]
    labels = [cell for cell in upper if cell and not isinstance(cell, Echo)]
    if any(FIGURE.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in (*names, *labels)):
        return False
    if len(labels) == 1 and (len(labels[0].split()) > 2 or not any(isinstance(cell, Echo) for cell in upper)):
        return False  # a title
    spans = any(
        upper[at - 1] and upper[at] in ("", upper[at - 1]) and lower[at - 1] and lower[at] not in ("", lower[at - 1])
        for at in range(1, len(lower))
    )
    # Otherwise the lower row is data, whose first cell has a name of its own above it.
    first = next((at for at, pair in enumerate(zip(upper, lower, strict=False)) if any(pair)), 0)
    is_shared = (
        not upper[first] or lower[first] in ("", upper[first]) or Echo in map(type, upper[first + 1 : first + 2])
    )
    return spans and (is_shared or len(set(names)) < len(names))


def _is_data(header: list[str], rows: list[list[str]]) -> bool:
    """Prices, dates, addresses and questions, above more of their kind, are no column names."""
    cells = [(at, cell) for at, cell in enumerate(header) if cell]
    if all(FIGURE.fullmatch(cell) for _, cell in cells) or any(re.fullmatch(r"\d+[.,]\d\d", cell) for cell in header):
        return True
    if any(is_known(cell) for _, cell in cells):
        return False
    values = [(at, cell) for at, cell in cells if _VALUE.fullmatch(cell) and not _YEAR.fullmatch(cell)]
    steps = [int(cell) for _, cell in values if cell.isdecimal() and len(cell) < 10]
    if len(steps) > 2 and steps == sorted(set(steps)):
        return False  # sizes or quantities, such as 36, 38 and 40
    return any(
        2 * sum(at < len(row) and bool(_VALUE.fullmatch(row[at])) for row in rows) > len(rows) for at, _ in values
    )


def _names(rows: list[list[str]]) -> list[str]:
    """A column's name follows those of the groups above it, unless it is one that Cerne knows, such as "SKU"."""
    names = rows[-1] if rows else []
    for upper in rows[-2::-1]:
        width = max(len(upper), len(names))
        group, joined, is_merged = "", [], any(isinstance(cell, Echo) for cell in upper)
        for top, below in zip(upper + [""] * (width - len(upper)), names + [""] * (width - len(names)), strict=True):
            group = top or (group if below and not is_merged else "")
            joined.append(" ".join(dict.fromkeys(filter(None, (group, below)))))
        names = [
            own if is_known(own) and names.count(own) == 1 else full
            for own, full in zip_longest(names, joined, fillvalue="")
        ]
    return names


def _distinct(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, start=1):
        name = " ".join(cell.split()) or f"column {position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _is_total(records: list[Record]) -> bool:
    """A plan may be called "Total", so that word alone is not enough: the figures must add up, or be few."""
    (_, first), *figures = records[-1][1].items()
    if not (label := _TOTAL.fullmatch(first)) or not all(FIGURE.fullmatch(value) for _, value in figures):
        return False
    above = [values for _, values in records[:-1]]
    sums = [_is_sum(value, [each[name] for each in above if name in each]) for name, value in figures]
    filled, usual = len(figures) + 1, min(map(len, above))
    return not label["plain"] or 2 * filled <= usual or (any(sums) if filled < usual else bool(sums) and all(sums))


def _is_sum(total: str, parts: list[str]) -> bool:
    numbers = list(map(readings, parts))
    return any(
        math.isclose(value, sum(each.get(mark, 0) for each in numbers), abs_tol=0.011)
        for mark, value in readings(total).items()
    )
