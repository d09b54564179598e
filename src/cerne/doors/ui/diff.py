"""The words that changed between two texts."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

Kind = Literal["same", "removed", "added"]
Piece = tuple[Kind, str]

MAX_STEPS = 300_000
"""Of one comparison. It takes the square of the number of changes, and little for what stays the same."""
_WORD = re.compile(r"\s?\S+|\s")
_SENTENCE = re.compile(r"[^.!?\n]*[.!?\n]+|[^.!?\n]+")


def changes(old: str, new: str) -> list[Piece]:
    """Word by word or, if too many differ, by sentence. Nothing if the texts are the same, or hardly alike."""
    for unit in (_WORD, _SENTENCE) if old != new else ():
        if pieces := _aligned(unit.findall(old), unit.findall(new)):
            return [(kind, "".join(text for _, text in run)) for kind, run in groupby(pieces, lambda piece: piece[0])]
    return []


def _aligned(old: Sequence[str], new: Sequence[str]) -> list[Piece]:
    """Myers's search. Each front holds how far into `old` each diagonal gets with one change more."""
    fronts, steps = [{1: 0}], -len(old)
    while steps < MAX_STEPS:
        last, front = fronts[-1], {}
        for diagonal in range(1 - len(fronts), len(fronts), 2):
            x = start = _step(last, diagonal)[1]
            while x < len(old) and x - diagonal < len(new) and old[x] == new[x - diagonal]:
                x += 1
            if x >= len(old) and x - diagonal >= len(new):
                return list(_backwards(fronts, old, new))[::-1]
            front[diagonal], steps = x, steps + 1 + x - start
        fronts.append(front)
    return []


def _step(front: dict[int, int], diagonal: int) -> tuple[int, int]:
    """The neighbour from which this diagonal is best reached, and where that lands in `old`."""
    adding, removing = front.get(diagonal + 1, -1), front.get(diagonal - 1, -2) + 1
    return (diagonal + 1, adding) if adding >= removing else (diagonal - 1, removing)


def _backwards(fronts: list[dict[int, int]], old: Sequence[str], new: Sequence[str]) -> Iterator[Piece]:
    x, diagonal = len(old), len(old) - len(new)
    for front in reversed(fronts):
        origin, start = _step(front, diagonal)
        if start < x:
            yield "same", "".join(old[start:x])
        if front is not fronts[0]:
            yield ("added", new[start - diagonal - 1]) if origin > diagonal else ("removed", old[start - 1])
        x, diagonal = front[origin], origin
