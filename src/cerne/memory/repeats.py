"""Turns that say the same thing are recalled once, so that twelve password resets crowd nothing out."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from cerne.lang.wording import Wording
from cerne.memory.episodes import Episode
from cerne.search.analyser import is_code, terms
from cerne.search.index import Index
from cerne.search.vectors import Vector

# Shares of their words that two turns have in common, and cosines between them.
SAME_WORDS, HALF_THE_WORDS = 0.75, 0.6
SAME_MEANING, NEAR_MEANING = 0.9, 0.75
LISTED_CODES = 5
_COMPARED_CHARACTERS = 600


class Repeats:
    def __init__(self, turns: Sequence[Episode], index: Index) -> None:
        self._turns = turns
        self._index = index
        self._words: dict[int, frozenset[str]] = {}

    def grouped(self, positions: Sequence[int]) -> Iterator[tuple[int, list[Episode]]]:
        """Each turn's position, with the turn and its near-duplicates further down. Lazy, since few fit a budget."""
        vectors = [self._index.vector(position) for position in positions]
        matrix, embedded = _stacked(vectors), np.array([vector is not None for vector in vectors])
        speakers = np.array([hash((self._turns[at].role, self._turns[at].speaker)) for at in positions])
        free = np.ones(len(positions), np.bool_)
        for at, position in enumerate(positions):
            if not free[at]:
                continue
            free[at] = False
            cosines = np.where(embedded & embedded[at], matrix @ matrix[at], NEAR_MEANING)  # else the words decide
            near = np.flatnonzero(free & (speakers == speakers[at]) & (cosines >= NEAR_MEANING)).tolist()
            needed = np.where(cosines >= SAME_MEANING, HALF_THE_WORDS, SAME_WORDS).tolist()
            twins = [other for other in near if self._overlap(position, positions[other]) >= needed[other]]
            free[twins] = False
            yield position, [self._turns[positions[each]] for each in (at, *twins)]

    def _overlap(self, one: int, other: int) -> float:
        first, second = self._words.get(one) or self._read(one), self._words.get(other) or self._read(other)
        shared = len(first & second)
        return shared / (len(first) + len(second) - shared)

    def _read(self, position: int) -> frozenset[str]:
        """Its words without its numbers or, if it has no words, the text itself."""
        text = self._turns[position].text[:_COMPARED_CHARACTERS]
        self._words[position] = frozenset(filter(str.isalpha, terms(text))) or frozenset([text])
        return self._words[position]


def remark(group: Sequence[Episode], shown: Episode, wording: Wording) -> str:
    """How often it was said, and the ids that only the others had: two refunds are two events."""
    if len(group) == 1:
        return ""
    words = (word.strip(".,;:!?()") for turn in group for word in turn.text[:_COMPARED_CHARACTERS].split())
    others = dict.fromkeys(word for word in words if not word.isalpha() and word not in shown.text)
    codes = list(islice((word for word in others if any(map(is_code, terms(word)))), LISTED_CODES + 1))
    often = wording.said_often.format(count=len(group), day=min(group, key=lambda turn: turn.at).day)
    listed = ", ".join(codes[:LISTED_CODES]) + ("…" if len(codes) > LISTED_CODES else "")
    return wording.also_with.format(often=often, codes=listed) if codes else often


def _stacked(vectors: Sequence[Vector | None]) -> np.ndarray:
    zeros = np.zeros(next((len(vector) for vector in vectors if vector is not None), 1), np.float32)
    return np.array([zeros if vector is None else vector for vector in vectors])
