"""What each signal is worth, for knowledge, memory and tools alike.

`python -m benchmarks.weights` shows what each weight earns, and refits them.
"""

import math
from dataclasses import dataclass

import numpy as np

from cerne.search.index import Mask, Scores

WEIGHTS: dict[str, dict[str, float]] = {
    # A passage's evidence: its signals, less chance. At 0 its score is 0.5.
    "knowledge": {"meaning": 1, "words": 0.75, "best_words": 0.2, "phrases": 0.35, "code": 0.6},
    # With the default embedder: a passage's likeness to any small talk is discounted.
    # A word of a phrasing was written to find that very passage, so it counts for more than one of the passage's own.
    "knowledge.message": {"small_talk": 0.8, "phrased_words": 1.75},
    "knowledge.chance": {"base": -0.02, "items": 0.04, "item_length": 0.012, "query_length": 0.11},
    "knowledge.by_words": {"words": 1.4, "code": 0.6},
    "knowledge.by_words.chance": {"items": 0.075},
    # A turn's or a fact's relevance, from 0 to 1: its signals, scaled by chance. Each lift closes a share of the gap.
    "memory": {"meaning": 0.6, "words": 0.4, "beside": 0.8},
    "memory.chance": {"base": 0.08, "items": 0.04},
    "memory.lifts": {"named": 0.28, "asked": 0.18, "called_for": 0.4, "code": 0.7},
    # A tool's fit, which decides whether it is loaded unasked.
    "tools": {"meaning": 1, "words": 0.3, "subject": 0.25},
    "tools.by_words": {"words": 0.6, "subject": 0.4},
    # These only order the candidates of one query, and are in standard deviations among them.
    "memory.order": {"meaning": 0.5, "words": 0.5, "speaker": 3.5, "period": 4, "event": 0.8},
    "memory.around": {"question": 0.35, "nearby": 0.2, "sitting": 0.35},
    "tools.order": {
        "meaning": 1,
        "words": 0.35,
        "name": 2.5,
        "closest_word": 0.4,
        "echoed": 0.2,
        "telling_word": 0.2,
        "like_the_best": 0.2,
    },
}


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
