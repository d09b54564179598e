"""A report in the terminal: what fills the window, before and after, then each item's fate and reason."""

from collections.abc import Iterator
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cerne.doors.cli.common import printable
from cerne.log.report import CATEGORIES, Item, Report

BAR_WIDTH = 24
FOLD_FROM = 6  # a run of this many items with one fate and reason is shown as one row

_COLOURS = dict(
    zip(CATEGORIES, ("white", "yellow", "blue", "magenta", "green", "bright_magenta", "cyan", "red"), strict=True)
)
_FATES = {"kept": "green", "added": "cyan", "shortened": "yellow"}


def show_report(report: Report, console: Console, *, items: bool = True, fold: bool = True) -> None:
    console.print(_bars(report))
    share = f" ({report.tokens_after / report.tokens_before:.0%})" if report.tokens_before else ""
    totals = f"{report.tokens_before:,} → {report.tokens_after:,} tokens{share}"
    console.print(Text.assemble((totals, "bold"), f", with a budget of {report.budget:,}."))
    if report.epoch_reason:
        console.print(f"Epoch {report.epoch} began: {report.epoch_reason}.", style="dim")
    if report.intent:
        console.print(f"Intent: {printable(report.intent)}", style="dim")
    for notice in report.notices:
        console.print(printable(notice), style="yellow")
    if items:
        console.print()
        console.print(_items(report.items, fold))


def _bars(report: Report) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("", "before", "", "after", ""):
        table.add_column(heading, justify="right" if heading else "left", no_wrap=True)
    scale = max(*report.before.values(), *report.after.values(), 1)
    for category, colour in _COLOURS.items():
        sizes = (report.before[category], report.after[category])
        cells = (cell for size in sizes for cell in (f"{size:,}", _bar(size / scale, colour)))
        table.add_row(category.replace("_", " "), *cells, style=None if any(sizes) else "dim")
    free = (report.budget - report.tokens_before, report.budget - report.tokens_after)
    table.add_row("free", *(cell for size in free for cell in (f"{size:,}", Text("over budget" * (size < 0), "red"))))
    return table


def _bar(share: float, colour: str) -> Text:
    whole, eighths = divmod(max(round(share * BAR_WIDTH * 8), int(share > 0)), 8)
    return Text(("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip(), colour)


def _items(items: list[Item], fold: bool) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("item", ratio=1, overflow="fold")
    table.add_column("before", justify="right")
    table.add_column("after", justify="right")
    table.add_column("fate", no_wrap=True)
    table.add_column("reason", ratio=1)
    for run in _runs(items, fold):
        first = run[0]
        kind = "tools" if first.category == "tools" else "items"
        label = first.label if len(run) == 1 else f"{len(run)} {kind}, from {first.label}"
        sizes = (f"{sum(item.tokens_before for item in run):,}", f"{sum(item.tokens for item in run):,}")
        fate = Text(first.fate, _FATES.get(first.fate, "dim"))
        table.add_row(Text(printable(label)), *sizes, fate, Text(printable(first.reason)))
    return table


def _runs(items: list[Item], fold: bool) -> Iterator[list[Item]]:
    tools = sorted((item for item in items if item.category == "tools"), key=lambda item: item.fate != "kept")
    ordered = [
        *(i for i in items if i.layer == "fixed"),
        *tools,
        *(i for i in items if i.layer != "fixed" and i.category != "tools"),
    ]
    for _, group in groupby(ordered, key=lambda item: (item.fate, item.reason)):
        run = list(group)
        yield from [run] if fold and len(run) >= FOLD_FROM else ([item] for item in run)
