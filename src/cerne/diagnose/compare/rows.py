"""The comparison's tables as plain text, which the terminal and the page both show."""

from collections.abc import Callable
from typing import NamedTuple

from cerne.diagnose.compare.result import Outcome
from cerne.diagnose.compare.scores import ARMS, Scores
from cerne.diagnose.compare.verdict import SideBySide
from cerne.diagnose.cost import format_dollars

SCORE_COLUMNS = ("Replies", "Passed", "Consistent", "Median time")
_PLAN = "Agent's plan, in view"


class Cell(NamedTuple):
    figure: str
    share: float | None = None
    """As a percentage of full context."""


def heading(comparison: SideBySide) -> str:
    conversations = comparison.conversations
    calls = sum(len(runs[0].calls) for runs in conversations)
    parts = [
        _counted(len(conversations), "conversation"),
        _counted(calls, "call"),
        ", ".join(dict.fromkeys(run.model for run in comparison.runs)),
        f"budget {comparison.budget:,}" if comparison.budget else "",
    ]
    return " · ".join(filter(None, parts))


def outcome_rows(comparison: SideBySide) -> dict[str, list[Cell]]:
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
