"""Cells in rows and columns, some of them merged."""

from collections.abc import Iterable
from typing import NamedTuple

from cerne.knowledge.drafts import MAX_CHARACTERS
from cerne.knowledge.readers.file import File

MAX_COLUMNS = 500
MAX_MERGED = 1_000_000

Grid = list[list[str]]


class MergedCell(NamedTuple):
    """A merged cell."""

    row: int
    column: int
    height: int
    width: int


class Echo(str):
    """A merged cell's text, in a column after its first."""

    __slots__ = ()


def spread(file: File, grid: Grid, spans: Iterable[MergedCell]) -> None:
    """A merged cell holds for each place that it covers. Across a row with nothing else, it is a title, said once."""
    cells = characters = 0
    filled = [sum(map(bool, row)) for row in grid]
    for top, left, height, width in spans:
        if top >= len(grid) or left >= len(grid[top]) or not (text := grid[top][left]):
            continue
        if filled[top] == 1 and not any(row[left - 1] for row in grid[top : top + 2] if 0 < left <= len(row)):
            width = 1
        for row in grid[top : top + height]:
            covered = len(row[left : left + width])
            cells, characters = cells + covered + 1, characters + covered * len(text)
            if cells > MAX_MERGED or characters > MAX_CHARACTERS:
                limit = f"{MAX_MERGED:,} cells or {MAX_CHARACTERS:,} characters"
                raise file.refusal(f"its merged cells cover more than the limit of {limit}")
            row[left : left + covered] = [text, *[Echo(text)] * (covered - 1)][:covered]


def markdown_table(rows: Grid, header_rows: int = 1) -> str:
    """Markdown has one header row, so several become one. Titles above them become paragraphs."""
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    titles = 0
    while titles < len(rows) - 2 and len(rows[titles]) > 1 and not any(rows[titles][1:]) and all(rows[titles + 1]):
        titles += 1
    above, rows, header_rows = [row[0].strip() for row in rows[:titles]], rows[titles:], max(header_rows - titles, 1)
    if not rows:
        return ""
    if header_rows >= len(rows):
        header_rows = 1
    if len(rows) > 2 and rows[0][0] == rows[1][0] and any(isinstance(cell, Echo) for cell in rows[0]):
        header_rows = max(header_rows, 2)
    header = [" ".join(dict.fromkeys(cells)) for cells in zip(*rows[:header_rows], strict=True)]
    lines = [_line(header), "|" + "---|" * len(header), *map(_line, rows[header_rows:])]
    return "\n\n".join([*above, "\n".join(lines)])


def _line(row: list[str]) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in row) + " |"
