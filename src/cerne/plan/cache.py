"""What planning worked out about a conversation's entries, such as which outlive every digest, kept between calls."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cerne.dialects.base import Dialect
from cerne.log.entries import Entry
from cerne.plan.view import Shown


class PathTotals(NamedTuple):
    """Of everything that the client has sent on a path."""

    message_tokens: int = 0
    result_tokens: int = 0
    turns: int = 0
    calls: int = 0
    lasting: int = 0
    """How many of its messages outlive digests."""


@dataclass(frozen=True, slots=True)
class PlanCache:
    """By the entry's id. An empty one gives the same plan."""

    shown: dict[str, Shown] = field(default_factory=dict)
    totals: dict[str, PathTotals] = field(default_factory=dict)

    def totals_of(self, path: list[Entry]) -> PathTotals:
        known = next((at for at in range(len(path), 0, -1) if path[at - 1].id in self.totals), 0)
        totals = self.totals[path[known - 1].id] if known else PathTotals()
        for entry in (entry for entry in path[known:] if not entry.hidden):
            message, is_result = entry.message, entry.message.role == "tool"
            totals = self.totals[entry.id] = PathTotals(
                totals.message_tokens + message.tokens * (not is_result),
                totals.result_tokens + message.tokens * is_result,
                totals.turns + entry.opens_turn,
                totals.calls + len(message.calls),
                totals.lasting + message.is_lasting,
            )
        return totals


def lasting_in(path: list[Entry], dialect: Dialect) -> set[int]:
    """Their positions. Of a system message that is repeated word for word, the newest is enough."""
    found = [entry for entry in path if entry.message.is_lasting and not (entry.is_out or entry.hidden)]
    newest = {entry.message.body: entry.position for entry in found if entry.message.role == "system"}
    others = [entry for entry in found if entry.message.role != "system"]
    positions = {*newest.values(), *(entry.position for entry in others)}
    hides_calls = any(dialect.hides_calls(entry.message) for entry in others)
    if hides_calls or any(entry.is_tool_traffic for entry in others):
        for step in _steps(path):
            is_unexplained = hides_calls and not step[0].message.calls
            if is_unexplained or any(entry.position in positions for entry in step):
                positions.update(entry.position for entry in step)
    return positions


def _steps(path: list[Entry]) -> list[list[Entry]]:
    """Each reply that calls, with its results. A result without a known call is a step by itself."""
    steps: list[list[Entry]] = []
    by_call: dict[str | None, list[Entry]] = {}
    for entry in path:
        if entry.message.calls:
            steps.append([entry])
            by_call |= {call.id: steps[-1] for call in entry.message.calls}
        elif entry.message.answers in by_call:
            by_call[entry.message.answers].append(entry)
        elif entry.message.role == "tool":
            steps.append([entry])
    return steps
