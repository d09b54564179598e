"""The figures of each call, kept in columns so that the database can add up a period.

Only one request was sent, so Cerne's and the whole one are estimated by one rule. The provider's usage is kept apart.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from cerne.log.messages import Usage
from cerne.log.report import Report
from cerne.store.tables.conversations import COUNTS, FIGURES

MAX_MODEL = 200  # characters
MAX_COUNT = 10**12  # a provider can report anything, and a period's sum must fit the column


class Caching(Protocol):
    @property
    def cache_seconds(self) -> float: ...

    @property
    def cache_minimum(self) -> int: ...


class Sides(NamedTuple):
    everything: Usage
    """Had the client's request gone out whole."""
    cerne: Usage
    reported: Usage
    """For the request that was really sent, which in shadow mode is the original. Empty if there was no report."""

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Sides":
        """From a row that ends with the figures."""
        figures = [int(figure or 0) for figure in row[-len(FIGURES) :]]
        return cls(*(Usage(*figures[at : at + len(COUNTS)]) for at in range(0, len(FIGURES), len(COUNTS))))


def repeated_by(report: Report, previous: Any, caching: Caching) -> int:
    """A client that sends everything only appends, so a warm cache holds the whole of its previous request."""
    if previous is None or previous.model != report.model or previous.everything_input < caching.cache_minimum:
        return 0
    return int(previous.everything_input) if report.at.timestamp() - previous.at < caching.cache_seconds else 0


def columns_of(report: Report, repeated: int, caching: Caching) -> dict[str, object]:
    figures = (getattr(usage, count) for usage in _sides_of(report, repeated, caching) for count in COUNTS)
    counts = {name: max(0, min(figure, MAX_COUNT)) for name, figure in zip(FIGURES, figures, strict=True)}
    what = {"at": report.at.timestamp(), "model": report.model[:MAX_MODEL], "outcome": report.outcome}
    return what | {"status": report.status, "hidden_round": report.hidden_round} | counts


def _sides_of(report: Report, repeated: int, caching: Caching) -> Sides:
    if not report.is_billed:
        return Sides(Usage(), Usage(), Usage())
    usage = report.usage if report.usage and report.usage.input else Usage()
    cached, writes = report.cached_tokens, caching.cache_seconds > 0
    if usage.input and not usage.cache_read and (repeated if report.shadow else cached):
        # The provider missed a cache that should have been warm, so it would have missed the other one too.
        repeated, cached, writes = 0, 0, usage.cache_write > 0

    def estimate(size: int, read: int) -> Usage:
        read = min(read, size)
        return Usage(size, usage.output, read, size - read if writes and size >= caching.cache_minimum else 0)

    if report.fallback:
        whole = estimate(report.tokens_after, usage.cache_read)
        return Sides(whole, whole, usage)
    # Without Cerne there would be no hidden rounds: the client's own call would have given the last round's reply.
    everything = estimate(0 if report.hidden_round else report.tokens_before, repeated)
    return Sides(everything, estimate(report.tokens_after, cached), usage)
