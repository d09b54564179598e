"""Finding tables among a PDF's lines. Writers draw a table cell by cell, so order and position are enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from cerne.knowledge.readers.file import File, listed
from cerne.knowledge.readers.marks import Grid, markdown_table
from cerne.knowledge.readers.pdf.pages import PageLine

LEADING = 1.5
"""The most between two lines of one cell, in font sizes."""
MAX_CELL_LINES = 12
"""More is a column of prose."""
MAX_COLUMNS = 50

Cell = list[PageLine]
Row = list[Cell]
"""Cells side by side. A line of prose is a row of one."""


@dataclass(slots=True, eq=False)
class Column:
    left: float
    right: float
    rows: set[int]


def with_tables(file: File, lines: list[PageLine]) -> list[tuple[str, int]]:
    """Each line with its font size, and each table as one text."""
    found: list[tuple[str, int]] = []
    unclear = []
    for rows in _blocks(_rows(lines)):
        if len(rows) > 1 and (grid := _grid(rows)):
            found.append((f"\n{_markdown(grid)}\n", rows[-1][0][0].size))
            continue
        unclear += [rows[0][0][0].page] if len(rows) > 2 else []
        for row in rows:
            if all(len(cell) == 1 for cell in row):
                found.append((" ".join(cell[0].text for cell in row), row[0][0].size))
            else:
                found += [(line.text, line.size) for cell in row for line in cell]
    if unclear:
        file.notice(
            "on page {unclear}, columns that do not line up were read as plain lines",
            unclear=listed(dict.fromkeys(unclear)),
        )
    return found


def _markdown(grid: Grid) -> str:
    """One name over several in the second row makes a header of two rows. With more, the rows stay as they look."""
    pairs = list(zip(grid[0], grid[min(1, len(grid) - 1)], strict=True))
    groups = [name for name, below in pairs if name and below]
    has_gap = any(below and not name for name, below in pairs)
    if pairs[0][1] or len(groups) != 1 or not has_gap or any(char.isdigit() for _, below in pairs for char in below):
        return markdown_table(grid)
    return markdown_table([[groups[0] if below else name for name, below in pairs], *grid[1:]], header_rows=2)


def _rows(lines: list[PageLine]) -> list[Row]:
    rows: list[Row] = []
    for line in lines:
        row = rows[-1] if rows and rows[-1][0][0].page == line.page and len(rows[-1]) < MAX_COLUMNS else None
        if row and len(row) > 1 and _wraps(row[-1], line) and line.left > _right(row[-2]):
            row[-1].append(line)
        elif row and _is_beside(row, line):
            if len(row) == 1:
                _gather_first_cell(rows, line)
            rows[-1].append([line])
        else:
            rows.append([[line]])
    return [each for row in rows for each in _unstacked(row)]


def _wraps(cell: Cell, line: PageLine) -> bool:
    last = cell[-1]
    is_below = 0 < last.y - line.y <= LEADING * line.size and (last.page, last.size) == (line.page, line.size)
    return is_below and line.left < last.right and last.left < line.right and len(cell) <= 10 * MAX_CELL_LINES


def _is_beside(row: Row, line: PageLine) -> bool:
    lowest = min(cell[-1].y for cell in row)
    return line.left >= _right(row[-1]) and line.y > lowest - line.size


def _gather_first_cell(rows: list[Row], beside: PageLine) -> None:
    """A first cell's lines pass for prose until a second cell turns up beside them."""
    cell = rows.pop()[0]
    top = _centred_top(rows, cell[0], beside)
    while rows and len(rows[-1]) == 1 and _wraps(rows[-1][0], cell[0]) and rows[-1][0][0].right <= beside.left:
        above = rows[-1][0][0]
        # In a cell set low, lines start above their neighbour. They are then closer together than rows are.
        room = rows[-2][-1][-1].y - above.y if len(rows) > 1 else 0
        is_set_low = len(cell) < 3 and room > 1.1 * (above.y - cell[0].y)
        if above.y > top + 0.7 * above.size and not is_set_low:
            break
        cell = [*rows.pop()[0], *cell]
    rows.append([cell])


def _centred_top(rows: list[Row], last: PageLine, beside: PageLine) -> float:
    """Where a first cell starts. A centred one has a line as far above its neighbour as its last line is below."""
    mirrored = 2 * beside.y - last.y
    for upper, lower in pairwise(rows[-MAX_CELL_LINES:]):
        line = lower[0][0]
        if line.page == last.page and abs(line.y - mirrored) < 1.5 and not _wraps(upper[0], line):
            return line.y
    return beside.y


def _unstacked(row: Row) -> list[Row]:
    """A table drawn column by column arrives as one tall row, of lines too short to be prose."""
    lines = [line for cell in row for line in cell]
    if len(row) < 2 or min(map(len, row)) < 4 or all(max(len(line.text) for line in cell) > 20 for cell in row):
        return [row]
    heights = sorted({line.y for line in lines}, reverse=True)
    return [[[line] for line in lines if line.y == y] for y in heights]


def _blocks(rows: list[Row]) -> Iterator[list[Row]]:
    """Runs of rows that may be one table, and every other row by itself."""
    tabular = [len(row) > 1 and min(map(len, row)) <= MAX_CELL_LINES for row in rows]
    block: list[Row] = []
    for at, row in enumerate(rows):
        is_inside = bool(block) and any(tabular[at + 1 : at + 2]) and _is_lone_cell(row, block[-1])
        if block and not ((tabular[at] or is_inside) and _follows(block, row)):
            yield block
            block = []
        if tabular[at] or block:
            block.append(row)
        else:
            yield [row]
    if block:
        yield block


def _is_lone_cell(row: Row, above: Row) -> bool:
    """A row whose other cells are empty, and not a heading or a sentence between two tables."""
    line = row[0][0]
    covered = sum(_overlap(row[0], cell) for cell in above)
    return len(row) == 1 and line.size == above[0][0].size and covered <= 1 and not line.text.endswith(":")


def _follows(block: list[Row], row: Row) -> bool:
    first, above = row[0][0], block[-1]
    if first.page != above[0][0].page:
        is_aligned = any(_overlap(row[0], cell) for cell in (*block[0], *above))
        return is_aligned and len(row) <= max(len(block[0]), len(above))
    return _top(row) < _top(above) and min(cell[-1].y for cell in above) - _top(row) < 4 * first.size


def _grid(rows: list[Row]) -> Grid | None:
    """None when the cells fall into no columns, as with wide spaces in justified text."""
    columns = _columns(rows)
    if len(columns) > MAX_COLUMNS or sum(len(each.rows) > 1 for each in columns) < min(2, len(rows) - 1):
        return None
    grid: Grid = []
    merged, reach, page = "", math.inf, 0
    for row in rows:
        texts = [""] * len(columns)
        for cell in row:
            for at in _covered(columns, cell):
                if texts[at]:
                    return None
                texts[at] = " ".join(line.text for line in cell)
        if texts[0]:
            merged, reach, page = texts[0], _reach(row), row[0][0].page
        elif _top(row) >= reach and row[0][0].page == page:
            texts[0] = merged
        if not grid or texts != grid[0]:  # the header is repeated on each page
            grid.append(texts)
    return grid


def _reach(row: Row) -> float:
    """How far down a first cell is merged. Set lower than all beside it, it has as much room below as above."""
    first, others = row[0], row[1:]
    if not others or first[0].y > min(cell[-1].y for cell in others) - 0.4 * first[0].size:
        return math.inf
    return first[0].y + first[-1].y - _top(others) - first[0].size / 2


def _columns(rows: list[Row]) -> list[Column]:
    """The narrowest cells go first, so that one which spans two columns does not make them one."""
    columns: list[Column] = []
    cells = ((at, cell) for at, row in enumerate(rows) for cell in row)
    for at, cell in sorted(cells, key=lambda each: _right(each[1]) - _left(each[1])):
        met = [columns[each] for each in _covered(columns, cell)]
        if len(met) == 1:
            met[0].left, met[0].right = min(met[0].left, _left(cell)), max(met[0].right, _right(cell))
            met[0].rows.add(at)
        elif not met and len(columns) <= MAX_COLUMNS:
            columns.append(Column(_left(cell), _right(cell), {at}))
    joined: list[Column] = []
    for column in sorted(columns, key=lambda each: each.left):
        # A name set to the left stands over numbers set to the right without touching them.
        if joined and joined[-1].rows == {0} and 0 not in column.rows:
            joined[-1] = Column(joined[-1].left, column.right, column.rows | {0})
        else:
            joined.append(column)
    return joined


def _covered(columns: list[Column], cell: Cell) -> list[int]:
    left, right = _left(cell), _right(cell)
    return [at for at, column in enumerate(columns) if column.left <= right and left <= column.right]


def _overlap(cell: Cell, other: Cell) -> bool:
    return _left(cell) < _right(other) and _left(other) < _right(cell)


def _top(row: Row) -> float:
    return max(cell[0].y for cell in row)


def _left(cell: Cell) -> float:
    return min(line.left for line in cell)


def _right(cell: Cell) -> float:
    return max(line.right for line in cell)
