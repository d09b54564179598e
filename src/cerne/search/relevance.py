"""Combining named signals by their weights, for knowledge, memory and tools alike."""

import math
from dataclasses import dataclass

import numpy as np

from cerne.search.index import Mask, Scores
from cerne.search.weights import WEIGHTS


@dataclass(frozen=True, slots=True)
class Relevance:
    name: str
    """Of its row in the table of weights."""

    def total(self, **signals: Scores | Mask | float) -> Scores:
        return np.asarray(sum(WEIGHTS[self.name][name] * signal for name, signal in signals.items()), np.float32)

    def lifted(self, relevance: Scores, **signals: Mask) -> Scores:
        """Where a signal holds, it closes its share of the gap between the relevance and 1."""
        for name, holds in signals.items():
            relevance = relevance + (1 - relevance) * holds * np.float32(WEIGHTS[f"{self.name}.lifts"][name])
        return relevance

    def chance(self, items: int, query_terms: int = 0, item_terms: Scores | int = 1) -> Scores:
        """What the best of that many items reaches for an unrelated query. It grows as texts get more and longer."""
        size = math.log(items)
        signals = {"base": 1, "items": size, "item_length": size * np.log(item_terms)}
        signals["query_length"] = math.log1p(query_terms)
        return Relevance(row := f"{self.name}.chance").total(**{name: signals[name] for name in WEIGHTS[row]})
