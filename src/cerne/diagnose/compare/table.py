"""The comparison in a terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cerne.diagnose.compare import rows
from cerne.diagnose.compare.result import TITLES
from cerne.diagnose.compare.scores import Scores
from cerne.diagnose.compare.verdict import SideBySide

NARROW = 3  # columns; more must wrap to fit a terminal


def renderable(comparison: SideBySide) -> RenderableType:
    numbered = {title: f"{n}. {title}" for n, title in enumerate(TITLES.values(), 1)}
    table = _table(rows.heading(comparison), [numbered.get(title, title) for title in comparison.columns])
    for label, (full, *others) in rows.outcome_rows(comparison).items():
        table.add_row(label, full.figure, *map(_cell, others))
    parts: list[RenderableType] = [
        table,
        _text(comparison.verdict, "bold green" if comparison.helps and not comparison.loses_sight else "bold yellow"),
        *(_text(each, "bold") for each in comparison.against_baselines),
    ]
    if comparison.scores:
        parts += ["", _scores(comparison.scores), *(_text(each, "bold") for each in comparison.scores.readings)]
    return Group(*parts, *(_text(f"Note: {notice}", "dim") for notice in comparison.notices))


def _scores(scores: Scores) -> Table:
    table = _table(rows.score_heading(scores), list(rows.SCORE_COLUMNS))
    for label, cells in rows.score_rows(scores).items():
        table.add_row(label, *cells)
    return table


def _table(title: str, columns: list[str]) -> Table:
    table = Table("", title=_text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right", no_wrap=len(columns) <= NARROW, overflow="fold")
    return table


def _cell(cell: rows.Cell) -> Text:
    if cell.share is None:
        return Text(cell.figure)
    return Text.assemble(cell.figure, (f" ({cell.share:.0f}%)", "green" if cell.share < 100 else "dim"))


def _text(text: str, style: str) -> Text:
    """Names come from users' files, so nothing in them may act on the terminal."""
    return Text("".join(letter if letter.isprintable() else "\ufffd" for letter in text), style)
