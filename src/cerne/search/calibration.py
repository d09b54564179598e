"""Choosing a threshold from labelled questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cerne.errors import InputError

USABLE = 0.6
"""A threshold must be right this often about both kinds of question."""


@dataclass(frozen=True, slots=True)
class TradeOff:
    threshold: float
    answered: float
    """The share of the questions that have an answer and get it."""
    silent: float
    """The share of the unrelated questions that get nothing."""

    @property
    def is_usable(self) -> bool:
        return min(self.answered, self.silent) >= USABLE


@dataclass(frozen=True, slots=True)
class Scored:
    """`related` has the score of each right answer, or None where it was not found. `unrelated` has the best scores."""

    related: Sequence[float | None]
    unrelated: Sequence[float | None]

    def __post_init__(self) -> None:
        if not self.related or not self.unrelated:
            raise InputError("Calibrating needs both questions that have an answer and questions that have none.")

    def at(self, threshold: float) -> TradeOff:
        answered, noisy = (
            sum(score is not None and score >= threshold for score in scores) / len(scores)
            for scores in (self.related, self.unrelated)
        )
        return TradeOff(threshold, answered, 1 - noisy)

    def best(self) -> TradeOff:
        """The highest sum of both shares, in the middle of the widest gap that gives it. A usable one, if any is."""
        edges = sorted({0.0, 1.0, *(score for score in (*self.related, *self.unrelated) if score is not None)})
        options = [(self.at(round((low + high) / 2, 3)), high - low) for low, high in pairwise(edges)]
        return max(options, key=lambda each: (each[0].is_usable, round(each[0].answered + each[0].silent, 9), each[1]))[
            0
        ]
