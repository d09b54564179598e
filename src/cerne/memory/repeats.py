"""Turns that say the same thing are recalled once, so that twelve password resets crowd nothing out."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from cerne.memory.episodes import Episode
from cerne.search.analyser import is_code, terms
from cerne.search.vectors import Vector

# Shares of their words that two turns have in common, and cosines between them.
SAME_WORDS, HALF_THE_WORDS = 0.75, 0.5
SAME_MEANING, NEAR_MEANING = 0.9, 0.7
LISTED_CODES = 5
_COMPARED_CHARACTERS = 600


def grouped(turns: Sequence[Episode], vectors: Sequence[Vector | None]) -> Iterator[tuple[int, list[Episode]]]:
    """Each turn's place with its later near-duplicates, itself included. Lazy, since few groups fit a budget."""
    cosines = _cosines(vectors)
    taken: set[int] = set()

    @cache
    def words(at: int) -> frozenset[str]:
        return frozenset(term for term in terms(turns[at].text[:_COMPARED_CHARACTERS]) if term.isalpha())

    def alike(one: int, other: int) -> bool:
        if other in taken or (turns[one].role, turns[one].speaker) != (turns[other].role, turns[other].speaker):
            return False
        shared = len(words(one) & words(other))
        share = shared / (len(words(one)) + len(words(other)) - shared or 1)
        return bool(share >= (HALF_THE_WORDS if cosines[one, other] >= SAME_MEANING else SAME_WORDS))

    for at, turn in enumerate(turns):
        if at not in taken:
            near = np.flatnonzero(cosines[at, at + 1 :] >= NEAR_MEANING) + at + 1
            twins = [other for other in near.tolist() if alike(at, other)]
            taken.update(twins)
            yield at, [turn, *(turns[other] for other in twins)]


def remark(group: Sequence[Episode], shown: Episode) -> str:
    """How often it was said, and the ids that only the others had: two refunds are two events."""
    if len(group) == 1:
        return ""
    texts = (turn.text[:_COMPARED_CHARACTERS] for turn in group)
    words = dict.fromkeys(word.strip(".,;:!?()") for text in texts for word in text.split() if not word.isalpha())
    codes = [word for word in words if word not in shown.text and any(map(is_code, terms(word)))]
    times = f"said {len(group)} times since {min(group, key=lambda turn: turn.at).day}"
    more = "…" if len(codes) > LISTED_CODES else ""
    return f"{times}, also with {', '.join(codes[:LISTED_CODES])}{more}" if codes else times


def _cosines(vectors: Sequence[Vector | None]) -> np.ndarray:
    """Where a vector is missing, the words alone decide."""
    cosines = np.full((len(vectors), len(vectors)), NEAR_MEANING)
    if known := {at: vector for at, vector in enumerate(vectors) if vector is not None}:
        matrix = np.stack(list(known.values()))
        cosines[np.ix_(list(known), list(known))] = np.einsum("ik,jk->ij", matrix, matrix)
    return cosines
