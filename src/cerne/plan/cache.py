"""What planning worked out about a conversation's entries, kept between calls so that a call costs what is new."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cerne.log.entries import Entry
from cerne.plan.view import Shown


class PathTotals(NamedTuple):
    """Of everything that the client has sent on a path."""

    message_tokens: int = 0
    result_tokens: int = 0
    turns: int = 0
    calls: int = 0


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
            )
        return totals
