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
        size, weights = math.log(items), WEIGHTS[f"{self.name}.chance"]
        each = weights["items"] + weights.get("item_length", 0) * np.log(item_terms)
        query = weights.get("query_length", 0) * math.log1p(query_terms)
        return np.asarray(weights.get("base", 0) + size * each + query, np.float32)
