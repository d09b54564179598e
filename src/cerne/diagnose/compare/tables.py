"""The comparison's tables, for a terminal and for one page of HTML."""

from collections.abc import Callable, Sequence
from importlib import resources
from math import ceil, floor, log10
from typing import Any, NamedTuple

import jinja2
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cerne.diagnose.compare.result import ARMS, TITLES, Outcome, Run, Scores
from cerne.diagnose.compare.verdict import Comparison
from cerne.diagnose.cost import format_dollars
from cerne.text.wire import well_formed

SCORE_COLUMNS = ("Replies", "Passed", "Consistent", "Median time")
_PLAN = "Agent's plan, in view"


class Cell(NamedTuple):
    figure: str
    share: float | None = None
    """As a percentage of full context."""


def heading(comparison: Comparison) -> str:
    conversations = comparison.conversations
    calls = sum(len(runs[0].calls) for runs in conversations)
    parts = [
        _counted(len(conversations), "conversation"),
        _counted(calls, "call"),
        ", ".join(dict.fromkeys(run.model for run in comparison.runs)),
        f"budget {comparison.budget:,}" if comparison.budget else "",
    ]
    return " · ".join(filter(None, parts))


def outcome_rows(comparison: Comparison) -> dict[str, list[Cell]]:
    outcomes = list(comparison.columns.values())
    largest = "Largest call" if len(comparison.conversations) == 1 else "Largest call, on average"
    rows: dict[str, Callable[[Outcome], Cell]] = {
        "Tokens sent": lambda each: Cell(f"{each.tokens:,}", each.tokens_percent),
        largest: lambda each: Cell(f"{each.peak:,}", each.peak_percent),
        "Read from the cache": lambda each: Cell(f"{each.cached_percent:.0f}%"),
        "Input billed": lambda each: Cell(f"{each.billed_percent:.0f}%"),
        "Cost, with replies": lambda each: Cell(format_dollars(each.dollars), each.dollars_percent),
        "What replies used, in view": lambda each: _in_view(each, each.in_view_percent),
        "User's requests, in view": lambda each: _in_view(each, each.requests_in_view_percent),
        _PLAN: lambda each: _in_view(each, each.plan_in_view_percent),
        "Time added to a call": lambda each: Cell(f"{each.median_ms:g} ms"),
    }
    counts = {"over_budget": "Calls over the budget", "hidden_rounds": "Hidden rounds", "summaries": "Model summaries"}
    table = {label: [cell(outcome) for outcome in outcomes] for label, cell in rows.items()}
    if outcomes[0].plan_in_view_percent is None:
        del table[_PLAN]
    for name, label in counts.items():
        if any(numbers := [getattr(outcome, name) for outcome in outcomes]):
            table[label] = [Cell(f"{number:,}") for number in numbers]
    return table


def score_rows(scores: Scores) -> dict[str, list[str]]:
    return {
        ARMS[arm]: [
            f"{score.replies:,}",
            _percentage(score.pass_percent),
            _percentage(score.consistent_percent),
            f"{score.median_seconds:.2f} s",
        ]
        for arm, score in scores.arms.items()
    }


def score_heading(scores: Scores) -> str:
    judged = f", judged by {scores.judge}" if scores.judge else ""
    spent = "" if scores.dollars is None else f" · {format_dollars(scores.dollars)} spent"
    return f"Replies by {scores.model}{judged}{spent}"


def _in_view(outcome: Outcome, share: float | None) -> Cell:
    """A real summary would keep some of what it replaces, so without one the share is only a floor."""
    is_floor = outcome.setup == "summary" and outcome.summaries and share not in (None, 100)
    return Cell(f"{'≥ ' if is_floor else ''}{_percentage(share)}")


def _percentage(value: float | None) -> str:
    return "–" if value is None else f"{value:g}%"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


NARROW = 3  # columns; more must wrap to fit a terminal


def renderable(comparison: Comparison) -> RenderableType:
    numbered = {title: f"{n}. {title}" for n, title in enumerate(TITLES.values(), 1)}
    table = _table(heading(comparison), [numbered.get(title, title) for title in comparison.columns])
    for label, (full, *others) in outcome_rows(comparison).items():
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
    table = _table(score_heading(scores), list(SCORE_COLUMNS))
    for label, cells in score_rows(scores).items():
        table.add_row(label, *cells)
    return table


def _table(title: str, columns: list[str]) -> Table:
    table = Table("", title=_text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right", no_wrap=len(columns) <= NARROW, overflow="fold")
    return table


def _cell(cell: Cell) -> Text:
    if cell.share is None:
        return Text(cell.figure)
    return Text.assemble(cell.figure, (f" ({cell.share:.0f}%)", "green" if cell.share < 100 else "dim"))


def _text(text: str, style: str) -> Text:
    """Names come from users' files, so nothing in them may act on the terminal."""
    return Text("".join(letter if letter.isprintable() else "\ufffd" for letter in text), style)


CHARTS, LISTED = 12, 50
WIDTH, HEIGHT = 400, 150


def page(comparison: Comparison) -> str:
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"dollars": format_dollars, "number": "{:,}".format}
    largest = sorted(comparison.conversations, key=lambda runs: -runs[0].usage.input)[:CHARTS]
    lost = [(runs[-1], call) for runs in comparison.conversations for call in runs[-1].calls if call.missing]
    failed = [attempt for attempt in comparison.scores.attempts if attempt.failures] if comparison.scores else []
    failed.sort(key=lambda attempt: attempt.arm != "digested")  # the controls are expected to fail
    html = environment.from_string(source).render(
        comparison=comparison,
        heading=heading,
        outcome_rows=outcome_rows,
        score_heading=score_heading,
        score_rows=score_rows,
        SCORE_COLUMNS=SCORE_COLUMNS,
        titles=TITLES,
        arms=ARMS,
        charts=[_chart(runs) for runs in largest],
        lost=lost,
        failed=failed,
        listed=LISTED,
        width=WIDTH,
        height=HEIGHT,
    )
    return well_formed(html)


def _chart(runs: Sequence[Run]) -> dict[str, Any]:
    peak = max(run.peak for run in runs)
    unit = 10 ** floor(log10(peak)) / 2
    top, last = round(ceil(peak / unit) * unit), max(len(runs[0].calls) - 1, 1)
    lines = {
        run.setup: " ".join(
            f"{WIDTH * index / last:.1f},{HEIGHT * (1 - call.tokens / top):.1f}"
            for index, call in enumerate(run.calls if len(run.calls) > 1 else run.calls * 2)
        )
        for run in runs
    }
    outcome = Outcome.of(runs[-1:], runs[:1])
    return {"name": runs[0].conversation, "calls": len(runs[0].calls), "top": top, "lines": lines, "outcome": outcome}
